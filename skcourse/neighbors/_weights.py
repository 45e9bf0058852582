"""Which rows are a query's k neighbours, and how much each of them counts.

A row of weight m asks for m places, as m copies of it would. Rows take their places nearest first,
and the last one in gets what is left.

A neighbour counts as its places times a function of its distance.
Only ratios matter, so each function is taken relative to the nearest neighbour. It then cannot
overflow or vanish everywhere, however near or far the query is.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Mask, count_rows, slices, take_rows
from skcourse._utils.windows import WINDOWS, Window
from skcourse.neighbors._search import Found, Index

_ROUNDING = 1e-9  # of a sum of weights, in places
_GROWTH = 4
_ENTRIES_AT_ONCE = 2**20

Weights: TypeAlias = str | Callable[[Floats], Any] | None

WEIGHT_CONSTRAINTS = {
    "weights": constraints.one_of("uniform", "distance", "inverse_square", *WINDOWS)
    | constraints.CALLABLE
    | constraints.NONE,
    "bandwidth": constraints.one_of("auto", "adaptive") | constraints.POSITIVE,
}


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
        self, queries: Queries, request: Request, most_queries: int
    ) -> Iterator[tuple[Indices | slice, Neighborhoods]]:
        """Yield the positions of some queries and their neighbourhoods, until all are done."""
        width, pending = self._first_width(request), np.arange(len(queries))
        parts: list[Any] = slices(len(queries), _step(width, most_queries))
        while parts:
            unsettled = []
            for part in parts:
                distances, rows = self.nearest(queries, width, part)
                if self.copies is None and not request.shares_ties:
                    yield part, _first_k(distances, rows, request)
                    continue
                asked = np.where(distances < np.inf, self._copies_of(rows), 0.0)
                done = _is_settled(distances, asked, request) | (width >= self.index.n_rows)
                unsettled.append(pending[part][~done])
                if done.any():
                    found = _allot(distances[done], rows[done], asked[done], request)
                    yield pending[part][done], found
            width *= _GROWTH
            again = np.concatenate(unsettled) if unsettled else pending[:0]
            parts = [again[part] for part in slices(len(again), _step(width, most_queries))]

    def _copies_of(self, rows: Indices) -> Floats | float:
        return 1.0 if self.copies is None else self.copies[rows]

    def _first_width(self, request: Request) -> int:
        if self.copies is None and not request.shares_ties:
            return request.k + request.needs_next
        return request.k + request.k // 2 + 2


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
    if edge.max() == np.inf:
        raise _too_few(request.k)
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


def is_adaptive(weights: Weights, bandwidth: float | str) -> bool:
    """Whether the weights are a window that reaches to the next neighbour."""
    if not isinstance(weights, str) or weights not in WINDOWS:
        return False
    return bandwidth == "adaptive" or (bandwidth == "auto" and WINDOWS[weights].is_compact)


def neighbor_weights(
    found: Neighborhoods,
    weights: Weights,
    bandwidth: float | str,
    true_distances: Callable[[Floats], Floats],
) -> Floats:
    """Finite weights ≥ 0, of which each query has at least one that is positive."""
    if weights is None or weights == "uniform":
        return found.places
    distances = true_distances(found.distances)
    if callable(weights):
        return _or_nearest(found, _from_function(distances, found.places, weights))
    if weights not in WINDOWS:
        ratios = _inverse(distances)
        return found.places * (ratios if weights == "distance" else ratios**2)
    radius: Floats | float = 1.0 if isinstance(bandwidth, str) else bandwidth
    if found.next_distance is not None and is_adaptive(weights, bandwidth):
        radius = true_distances(found.next_distance)[:, None]
    return _or_nearest(found, _windowed(distances, WINDOWS[weights], radius))


def _inverse(distances: Floats) -> Floats:
    """1 / d. Neighbours at distance 0 leave nothing to the others."""
    return np.divide(distances[:, :1], distances, out=np.ones(distances.shape), where=distances > 0)


def _windowed(distances: Floats, window: Window, radius: Floats | float) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        logs = window.log_profile(np.where(distances > 0, distances / radius, 0.0))
        return np.where(logs[:, :1] > -np.inf, np.exp(logs - logs[:, :1]), 0.0)


def _from_function(distances: Floats, places: Floats, function: Callable[[Floats], Any]) -> Floats:
    values = np.asarray(function(distances.copy()), dtype=np.float64)
    if values.shape != distances.shape:
        raise ValueError(
            f"The weights function returned shape {values.shape} for distances of shape "
            f"{distances.shape}. It must return one weight for each distance."
        )
    values = np.where(places > 0, values, 0.0)
    if not (values >= 0).all():
        raise ValueError(
            f"The weights function must return numbers ≥ 0. Got {values[~(values >= 0)][0]}."
        )
    largest = values.max(axis=1, keepdims=True)
    # A power of two scales without rounding, so that equal votes stay equal.
    return np.where(largest < np.inf, np.ldexp(values, -np.frexp(largest)[1]), values == np.inf)


def _or_nearest(found: Neighborhoods, ratios: Floats) -> Floats:
    """Where no neighbour has any weight, the nearest ones decide, as in a window just wider."""
    weights = found.places * ratios
    empty = ~weights.any(axis=1)
    distances = found.distances[empty]
    weights[empty] = found.places[empty] * (distances == distances[:, :1])
    return weights
