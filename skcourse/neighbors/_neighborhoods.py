"""Select the k neighbours of a query, given weights and ties.

A row of weight m asks for m places, as m copies of it would. Rows take their places nearest first,
and the last one in gets what is left.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skcourse._core.rows import count_rows, take_rows
from skcourse._core.threads import slices
from skcourse._core.types import Floats, Indices, Mask
from skcourse._search import Found, Index

_ROUNDING = 1e-9  # of a sum of weights, in places
_GROWTH = 4
_ENTRIES_AT_ONCE = 2**20


def as_copies(weight: Floats) -> Floats | None:
    """How many copies each row stands for, or None if it is one each.

    Weights that average less than 1 are scaled up to that average. Otherwise weights that sum to 1
    would let all the rows together fill a single place.
    """
    positive = weight[weight > 0]
    if positive.max() <= 1 and positive.min() == positive.max():
        return None if len(positive) == len(weight) else (weight > 0).astype(np.float64)
    return weight / min((positive / len(positive)).sum(), 1.0)


@dataclass(frozen=True)
class Queries:
    prepared: Any
    are_training_rows: bool = False  # if so, none is its own neighbour
    known: Found | None = None  # the result of an earlier search, for all of them
    search: Callable[[int], Found] | None = None  # stands in for the index, for all of them

    def __len__(self) -> int:
        return count_rows(self.prepared)


@dataclass(frozen=True)
class Demand:
    k: int
    shares_ties: bool = False  # whether all rows at the k-th distance share the places left
    needs_next: bool = False  # whether the distance of place k + 1 is wanted


@dataclass(frozen=True)
class Neighborhoods:
    """A line for each query, nearest first. Padding has no place, and repeats the last distance."""

    distances: Floats
    rows: Indices
    places: Floats  # each line sums to k
    next_distance: Floats | None = None  # infinite where the rows have run out


@dataclass(frozen=True)
class Finder:
    """Searches the training rows that have weight, and reports them by their original numbers."""

    index: Index
    indexed: Indices | None  # the rows in the index, unless it has all
    copies: Floats | None

    def nearest(self, queries: Queries, width: int, which: Indices | slice = slice(None)) -> Found:
        """The `width` nearest rows to some of the queries, or all rows if there are fewer."""
        width = min(width, self.index.n_rows)
        if queries.known is not None and width <= queries.known[0].shape[1]:
            return queries.known[0][which, :width], queries.known[1][which, :width]
        if queries.search is not None:
            distances, rows = queries.search(width)
            return distances[which], rows[which]
        wanted = min(width + queries.are_training_rows, self.index.n_rows)
        distances, rows = self.index.search(take_rows(queries.prepared, which), wanted)
        rows = rows if self.indexed is None else self.indexed[rows]
        if not queries.are_training_rows:
            return distances, rows
        is_own = rows == np.arange(len(queries))[which, None]
        distances[is_own] = np.inf
        order = np.argsort(is_own, axis=1, kind="stable")[:, :width]
        return np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)

    def searched_ahead(self, queries: Queries, demands: list[Demand]) -> Queries:
        """Search once, widely enough to start on any of `demands`."""
        return replace(queries, known=self.nearest(queries, max(map(self._first_width, demands))))

    def neighborhoods(
        self, queries: Queries, demand: Demand, most_queries: int
    ) -> Iterator[tuple[Indices | slice, Neighborhoods]]:
        """Yield the positions of some queries and their neighbourhoods, until all are done."""
        width, pending = self._first_width(demand), np.arange(len(queries))
        parts: list[Any] = slices(len(queries), _step(width, most_queries))
        while parts:
            unsettled = []
            for part in parts:
                distances, rows = self.nearest(queries, width, part)
                if self.copies is None and not demand.shares_ties:
                    yield part, _first_k(distances, rows, demand)
                    continue
                asked = np.where(distances < np.inf, self._copies_of(rows), 0.0)
                done = _is_settled(distances, asked, demand) | (width >= self.index.n_rows)
                unsettled.append(pending[part][~done])
                if done.any():
                    found = _allot(distances[done], rows[done], asked[done], demand)
                    yield pending[part][done], found
            width *= _GROWTH
            again = np.concatenate(unsettled) if unsettled else pending[:0]
            parts = [again[part] for part in slices(len(again), _step(width, most_queries))]

    def _copies_of(self, rows: Indices) -> Floats | float:
        return 1.0 if self.copies is None else self.copies[rows]

    def _first_width(self, demand: Demand) -> int:
        if self.copies is None and not demand.shares_ties:
            return demand.k + demand.needs_next
        return demand.k + demand.k // 2 + 2


def require_reachable(distances: Floats, k: int) -> None:
    """Refuse a k-th neighbour that is missing or infinitely far."""
    if distances.shape[1] < k or not distances[:, k - 1].max() < np.inf:
        raise _too_few(k)


def _too_few(k: int) -> ValueError:
    return ValueError(
        f"Some row of X has fewer than {k} neighbours at a finite distance. Lower n_neighbors. "
        "Otherwise, scale X if its distances overflow, store more neighbours if it is a sparse "
        "graph, or drop its rows that are all NaN."
    )


def _step(width: int, most_queries: int) -> int:
    return max(min(_ENTRIES_AT_ONCE // width, most_queries), 1)


def _first_k(distances: Floats, rows: Indices, demand: Demand) -> Neighborhoods:
    k, following = demand.k, None
    require_reachable(distances, k)
    if demand.needs_next:
        following = distances[:, k] if distances.shape[1] > k else np.full(len(rows), np.inf)
    return Neighborhoods(distances[:, :k], rows[:, :k], np.ones((len(rows), k)), following)


def _distance_where(distances: Floats, reached: Mask) -> Floats:
    return np.where(reached, distances, np.inf).min(axis=1)


def _is_settled(distances: Floats, asked: Floats, demand: Demand) -> Mask:
    """Whether no further row could change a query's neighbourhood."""
    taken, farthest = np.cumsum(asked, axis=1), distances[:, -1]
    edge = _distance_where(distances, taken >= demand.k - _ROUNDING)
    settled = farthest > edge if demand.shares_ties else farthest >= edge
    if demand.needs_next:
        settled &= taken[:, -1] > demand.k + _ROUNDING
    return settled | (farthest == np.inf)


def _allot(distances: Floats, rows: Indices, asked: Floats, demand: Demand) -> Neighborhoods:
    taken = np.cumsum(asked, axis=1)
    edge = _distance_where(distances, taken >= demand.k - _ROUNDING)[:, None]
    if edge.max() == np.inf:
        raise _too_few(demand.k)
    free = demand.k - np.column_stack([np.zeros(len(taken)), taken[:, :-1]])
    places = np.where(free > _ROUNDING, np.minimum(asked, free), 0.0)
    if demand.shares_ties:
        tied = distances == edge
        share = places.sum(axis=1, where=tied) / asked.sum(axis=1, where=tied)
        places = np.where(tied, asked * share[:, None], places)
    following = _distance_where(distances, taken > demand.k + _ROUNDING)
    used = slice(np.flatnonzero(places.any(axis=0))[-1] + 1)
    return Neighborhoods(
        np.minimum(distances[:, used], edge), rows[:, used], places[:, used], following
    )
