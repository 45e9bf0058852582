"""What every index offers, and the two ways to search: all pairs, or candidates with a proof."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

import numpy as np

from skcourse._core.pairwise import as_float64
from skcourse._core.rows import count_rows, take_rows
from skcourse._core.threads import checkpoint, parallel_map, slices
from skcourse._core.types import Floats, Indices, Rows
from skcourse._native.neighbors import Heaps

# Distances and rows, each of shape (n_queries, k), with the nearest first.
Found: TypeAlias = tuple[Floats, Indices]

# Returns the distances from some prepared queries to a slice of the indexed rows.
Block: TypeAlias = Callable[[Any, slice], Floats]

# Work is counted in steps of about a nanosecond, and cut so that Ctrl-C is heard between pieces.
STEPS_BETWEEN_CHECKS = 2**27
STEPS_IN_A_POWER = 32

_BLOCK_QUERIES = 128
_BLOCK_ROWS = 1024
_SMALLEST_TASK = 2**22  # in steps; less does not repay waking a thread

_GROWTH = 6
_CANDIDATES_AT_ONCE = 2**18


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
    if 0 < n_queries <= step:
        return search(queries)
    distances, rows = np.empty((n_queries, k)), np.empty((n_queries, k), dtype=np.intp)

    def fill(part: slice) -> None:
        distances[part], rows[part] = search(take_rows(queries, part))

    parallel_map(fill, slices(n_queries, step))
    return distances, rows


def scan(block: Block, queries: Any, n_rows: int, k: int, steps: int = 1) -> Found:
    """Measure the distance from every query to every row, at about `steps` steps for each pair."""
    steps += 8  # for the root and the heap
    height = max(_BLOCK_QUERIES, _SMALLEST_TASK // (n_rows * steps))
    width = max(min(_BLOCK_ROWS, STEPS_BETWEEN_CHECKS // (height * steps)), 1)

    def search(batch: Any) -> Found:
        heaps = Heaps(count_rows(batch), k)
        for part in slices(n_rows, width):
            checkpoint()
            heaps.push_block(as_float64(block(batch, part)), part.start)
        return heaps.sorted()

    return in_batches(search, queries, k, height)


class HasCandidates(Protocol):
    """An index with a quick, inexact way to find likely neighbours."""

    batch: int  # queries in one task
    most_candidates: int  # beyond this, a scan is cheaper
    steps: int  # in measuring one pair

    def candidates(self, queries: Any, count: int) -> tuple[Indices, Floats]:
        """Likely rows for each query, and a lower bound on the distance of every other row."""

    def measure(self, queries: Any, rows: Indices) -> Floats:
        """The exact distance from query i to each of rows[i]."""

    def scan(self, queries: Any, k: int) -> Found:
        """The answer without candidates."""


def search_candidates(index: HasCandidates, queries: Any, k: int, is_rough: bool = True) -> Found:
    """Rank candidates by exact distance, and take more until they provably hold the k nearest.

    The proof is that the k-th distance lies strictly below the lower bound. A row left out can then
    neither beat nor tie it, so the answer owes nothing to how the candidates were chosen. A bound
    that `is_rough` needs more spare candidates.
    """
    count = k + 2 + k // 8 if is_rough else k + 1
    return _rank(index, queries, k, count, index.most_candidates)


def _rank(index: HasCandidates, queries: Any, k: int, count: int, most: int) -> Found:
    if count > most:
        return index.scan(queries, k)

    def search(batch: Any) -> Found:
        candidates, lower_bound = index.candidates(batch, count)
        heaps = Heaps(len(candidates), k)
        heaps.push_candidates(index.measure(batch, candidates), candidates)
        distances, rows = heaps.sorted()
        rows[~(distances[:, -1] < lower_bound), 0] = -1
        return distances, rows

    pairs = min(_CANDIDATES_AT_ONCE, STEPS_BETWEEN_CHECKS // index.steps)
    distances, rows = in_batches(search, queries, k, max(min(index.batch, pairs // count), 1))
    unproven = np.flatnonzero(rows[:, 0] < 0)
    if len(unproven):
        # Another try may fail too, so it must cost far less than the scan.
        again = _rank(index, queries[unproven], k, count * _GROWTH, index.most_candidates // 4)
        distances[unproven], rows[unproven] = again
    return distances, rows
