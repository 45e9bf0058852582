"""What every index offers, and the two ways to fill it in: all pairs, or a proven shortlist."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np

from skcourse._core.pairwise import plain
from skcourse._core.rows import count_rows, take_rows
from skcourse._core.threads import checkpoint, parallel_map, slices
from skcourse._core.types import Floats, Indices, Rows
from skcourse._search.heaps import empty_heaps, offer, sort_heaps

# Distances and rows, each of shape (n_queries, k), with the nearest first.
Found: TypeAlias = tuple[Floats, Indices]

# Returns the distances from some prepared queries to a slice of the indexed rows.
Block: TypeAlias = Callable[[Any, slice], Floats]

_SCAN_QUERIES = 128
_SCAN_ROWS = 1024

_SPARE_PLACES = 2
_GROWTH = 6
_LISTED_AT_ONCE = 2**18


class Index(ABC):
    """Finds the nearest of `n_rows` rows. Equal distances go by row order."""

    n_rows: int

    def query(self, queries: Rows, k: int) -> Found:
        """The distances and positions of the k nearest rows to each query, nearest first."""
        if not 1 <= k <= self.n_rows:
            raise ValueError(f"Cannot find {k} neighbours among {self.n_rows} rows.")
        return self.search(self.prepare(queries), int(k))

    def prepare(self, queries: Rows) -> Any:
        """Do the work that concerns one query at a time. `take_rows` can cut the result."""
        return queries

    @abstractmethod
    def search(self, queries: Any, k: int) -> Found:
        """`query` for prepared queries. A row that cannot be reached is infinitely far."""


class Converted(Index):
    """Another index, with a map before it and an increasing function of the distance after it."""

    def __init__(
        self,
        inner: Index,
        before: Callable[[Rows], Rows] | None = None,
        after: Callable[[Floats], Floats] | None = None,
    ) -> None:
        self._inner, self._before, self._after, self.n_rows = inner, before, after, inner.n_rows

    def prepare(self, queries: Rows) -> Any:
        return self._inner.prepare(self._before(queries) if self._before else queries)

    def search(self, queries: Any, k: int) -> Found:
        distances, rows = self._inner.search(queries, k)
        with np.errstate(over="ignore"):
            return self._after(distances) if self._after else distances, rows


def in_batches(search: Callable[[Any], Found], queries: Any, k: int, step: int) -> Found:
    """Search `step` queries at a time, on the budget's threads."""
    n_queries = count_rows(queries)
    distances, rows = np.empty((n_queries, k)), np.empty((n_queries, k), dtype=np.intp)

    def fill(part: slice) -> None:
        distances[part], rows[part] = search(take_rows(queries, part))

    parallel_map(fill, slices(n_queries, step))
    return distances, rows


def scan(block: Block, queries: Any, n_rows: int, k: int) -> Found:
    """Measure the distance from every query to every row, one tile at a time."""

    def search(batch: Any) -> Found:
        best = empty_heaps(count_rows(batch), k)
        for part in slices(n_rows, _SCAN_ROWS):
            checkpoint()
            offer(*best, plain(block(batch, part)), np.arange(part.start, part.stop)[None])
        sort_heaps(*best)
        return best

    return in_batches(search, queries, k, _SCAN_QUERIES)


class Shortlisted(Protocol):
    """An index with a quick, inexact way to find likely neighbours."""

    n_rows: int
    batch: int  # queries in one task
    longest_list: int  # beyond this, a scan is cheaper

    def shortlist(self, queries: Any, length: int) -> tuple[Indices, Floats]:
        """Likely rows for each query, and a *floor*: no row left out is nearer than that."""

    def measure(self, queries: Any, rows: Indices) -> Floats:
        """The exact distance from query i to each of rows[i]."""

    def scan(self, queries: Any, k: int) -> Found:
        """The answer without a shortlist."""


def search_by_shortlist(index: Shortlisted, queries: Any, k: int, length: int = 0) -> Found:
    """Rank a shortlist by exact distance, and lengthen it until it provably holds the k nearest.

    The proof is that the k-th distance lies strictly below the floor. A row left out can then
    neither beat nor tie it, so the answer owes nothing to how the list was drawn up.
    """
    length = length or k + _SPARE_PLACES + k // 8
    if length > index.longest_list:
        return index.scan(queries, k)

    def search(batch: Any) -> Found:
        listed, floor = index.shortlist(batch, length)
        distances, rows = empty_heaps(len(listed), k)
        offer(distances, rows, index.measure(batch, listed), listed)
        sort_heaps(distances, rows)
        rows[~(distances[:, -1] < floor), 0] = -1
        return distances, rows

    step = max(min(index.batch, _LISTED_AT_ONCE // length), 1)
    distances, rows = in_batches(search, queries, k, step)
    unproven = np.flatnonzero(rows[:, 0] < 0)
    if len(unproven):
        longer = search_by_shortlist(index, queries[unproven], k, length * _GROWTH)
        distances[unproven], rows[unproven] = longer
    return distances, rows
