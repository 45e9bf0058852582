"""Which rows are a query's k neighbours, given their weights and ties.

A row of weight m asks for m places, as m copies of it would. Rows take their places nearest first,
and the last one in gets what is left.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skcourse._spatial.formulas import UNDEFINED
from skcourse._spatial.index import Index
from skcourse._spatial.top_k import Found
from skcourse._utils.arrays import Floats, Indices, Mask, count_rows, take_rows
from skcourse._utils.display import warn
from skcourse._utils.threads import Report, blocks, silent

_ROUNDING = 1e-9  # of a sum of weights, in places
_GROWTH = 4


@dataclass(frozen=True)
class Queries:
    prepared: Any
    are_training_rows: bool = False  # if so, none is its own neighbour
    known: Found | None = None  # the result of an earlier search, for all of them
    search: Callable[[int], Found] | None = None  # stands in for the index, for all of them

    def __len__(self) -> int:
        return count_rows(self.prepared)


@dataclass(frozen=True)
class Request:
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

    def searched_ahead(self, queries: Queries, requests: list[Request]) -> Queries:
        """Search once, widely enough to start on any of `requests`."""
        return replace(queries, known=self.nearest(queries, max(map(self._first_width, requests))))

    def neighborhoods(
        self, queries: Queries, request: Request, answer_width: int, report: Report = silent
    ) -> Iterator[tuple[Indices | slice, Neighborhoods]]:
        """Yield the positions of some queries and their neighbourhoods, until all are done.

        An answer takes `answer_width` numbers, which limits how many queries come at a time.
        """
        first_width = self._first_width(request)
        for part in blocks(len(queries), width=max(first_width, answer_width) / 2, report=report):
            if self.copies is None and not request.shares_ties:
                yield part, _first_k(*self.nearest(queries, first_width, part), request)
            else:
                which = np.arange(part.start, part.stop)
                yield from self._widening(queries, which, request, first_width)

    def _widening(
        self, queries: Queries, which: Indices, request: Request, width: int
    ) -> Iterator[tuple[Indices, Neighborhoods]]:
        """Search more widely for the queries whose places a further row could still change."""
        distances, rows = self.nearest(queries, width, which)
        asked = np.where(distances < np.inf, self._copies_of(rows), 0.0)
        done = _is_settled(distances, asked, request) | (width >= self.index.n_rows)
        if done.any():
            yield which[done], _allot(distances[done], rows[done], asked[done], request)
        again = which[~done]
        for part in blocks(len(again), width=width * _GROWTH):
            yield from self._widening(queries, again[part], request, width * _GROWTH)

    def _copies_of(self, rows: Indices) -> Floats | float:
        return 1.0 if self.copies is None else self.copies[rows]

    def _first_width(self, request: Request) -> int:
        if self.copies is None and not request.shares_ties:
            return request.k + request.needs_next
        return request.k + request.k // 2 + 2


def require_reachable(distances: Floats, k: int) -> None:
    """Refuse a k-th neighbour that is missing or infinitely far."""
    _check_farthest(distances[:, k - 1].max() if distances.shape[1] >= k else np.inf, k)


def _check_farthest(distance: float, k: int) -> None:
    if not distance < np.inf:
        raise ValueError(
            f"Some row of X has fewer than {k} neighbours at a finite distance. Lower n_neighbors. "
            "Otherwise, scale X if its distances overflow, or store more neighbours if it is a "
            "sparse graph."
        )
    if distance == UNDEFINED:
        warn(
            f"Some row of X shares a column with fewer than {k} training rows. Its other "
            "neighbours are the first rows, at an infinite distance. Drop rows that are all NaN."
        )


def _first_k(distances: Floats, rows: Indices, request: Request) -> Neighborhoods:
    k, following = request.k, None
    require_reachable(distances, k)
    if request.needs_next:
        following = distances[:, k] if distances.shape[1] > k else np.full(len(rows), np.inf)
    return Neighborhoods(distances[:, :k], rows[:, :k], np.ones((len(rows), k)), following)


def _distance_where(distances: Floats, reached: Mask) -> Floats:
    return np.where(reached, distances, np.inf).min(axis=1)


def _is_settled(distances: Floats, asked: Floats, request: Request) -> Mask:
    """Whether no further row could change a query's neighbourhood."""
    taken, farthest = np.cumsum(asked, axis=1), distances[:, -1]
    edge = _distance_where(distances, taken >= request.k - _ROUNDING)
    settled = farthest > edge if request.shares_ties else farthest >= edge
    if request.needs_next:
        settled &= taken[:, -1] > request.k + _ROUNDING
    return settled | (farthest == np.inf)


def _allot(distances: Floats, rows: Indices, asked: Floats, request: Request) -> Neighborhoods:
    taken = np.cumsum(asked, axis=1)
    edge = _distance_where(distances, taken >= request.k - _ROUNDING)[:, None]
    _check_farthest(edge.max(), request.k)
    free = request.k - np.column_stack([np.zeros(len(taken)), taken[:, :-1]])
    places = np.where(free > _ROUNDING, np.minimum(asked, free), 0.0)
    if request.shares_ties:
        tied = distances == edge
        share = places.sum(axis=1, where=tied) / asked.sum(axis=1, where=tied)
        places = np.where(tied, asked * share[:, None], places)
    following = _distance_where(distances, taken > request.k + _ROUNDING)
    used = slice(np.flatnonzero(places.any(axis=0))[-1] + 1)
    return Neighborhoods(
        np.minimum(distances[:, used], edge), rows[:, used], places[:, used], following
    )
