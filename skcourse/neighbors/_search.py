"""The exact neighbour search: over all pairs, or over candidates with a proof.

Equal distances go by row order, and the answer is the same whichever method finds it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skcourse._native.neighbors import Heaps
from skcourse._utils.arrays import (
    Floats,
    Indices,
    Matrix,
    Rows,
    as_float64,
    count_rows,
    row_blocks,
    slices,
    take_rows,
)
from skcourse._utils.copies import first_copies, projection
from skcourse._utils.threads import checkpoint, parallel_map, thread_count
from skcourse._utils.weights import COUNT_ROUNDING

# Distances and rows, each of shape (n_queries, k), with the nearest first.
Found: TypeAlias = tuple[Floats, Indices]

# Returns the distances from some prepared queries to a slice of the indexed rows.
Block: TypeAlias = Callable[[Any, slice], Floats]

# Work is counted in steps of about a nanosecond, and cut so that Ctrl-C is heard between pieces.
STEPS_BETWEEN_CHECKS = 2**27
STEPS_IN_A_POWER = 32

_BLOCK_QUERIES = 128
_BLOCK_PAIRS = 2**17
_FEWEST_QUERIES = 8  # that a block is sized for, as each of its rows may be copied
_SMALLEST_TASK = 2**22  # in steps; less does not repay waking a thread

_GROWTH = 6
_STEPS_IN_A_RANKING = 64  # for each candidate
_SHORT_LIST = 48
_CANDIDATES_AT_ONCE = 2**18

# Shares of K(x, x) + K(z, z): a squared distance this small is rounding, and this negative is not.
_ROUNDING = 2.0**-48
_INDEFINITE = -1e-4

_FEWEST_ROWS = 2000
_PLACES = np.arange(512, dtype=np.int64) ** 2 * 2654435761 % 2**32  # scattered, with no period
_MANY_COPIES = 8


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
    n_queries = max(count_rows(queries), 1)
    height = max(min(_BLOCK_QUERIES, n_queries), _SMALLEST_TASK // (n_rows * steps))
    # Few queries are not shared among the threads, as each would then have to read all the rows.
    is_whole = _prefers_selection(n_rows, k) or n_queries * n_rows <= 4 * _BLOCK_PAIRS
    if is_whole:
        height = min(height, max(4 * _BLOCK_PAIRS // n_rows, 1))
    pairs = min(_BLOCK_PAIRS, STEPS_BETWEEN_CHECKS // steps)
    width = max(pairs // max(min(height, n_queries), _FEWEST_QUERIES), 1)

    def by_heaps(batch: Any) -> Found:
        heaps = Heaps(count_rows(batch), k)
        for part in slices(n_rows, width):
            checkpoint()
            heaps.push_block(as_float64(block(batch, part)), part.start)
        return heaps.sorted()

    def at_once(batch: Any) -> Found:
        distances = np.empty((count_rows(batch), n_rows))

        def fill(part: slice) -> None:
            distances[:, part] = block(batch, part)

        if distances.size * steps >= 2 * _SMALLEST_TASK:
            parallel_map(fill, slices(n_rows, min(width, -(-n_rows // 2))))
        else:
            for part in slices(n_rows, width):
                fill(part)
        return k_lowest(distances, k)

    return in_batches(at_once if is_whole else by_heaps, queries, k, height)


def _prefers_selection(n_rows: int, k: int) -> bool:
    """A heap takes in k · log(n / k) rows, each of which costs as much as selecting among 30."""
    return k > max(_SHORT_LIST, n_rows // 128)


def kth_lowest(values: Floats, k: int) -> Floats:
    """The k-th lowest of each line, as a column."""
    if _prefers_selection(values.shape[1], k):
        return np.partition(values, k - 1, axis=1)[:, k - 1, None]
    return k_lowest(values, k)[0][:, -1:]


def lowest_cells(values: NDArray[np.floating], k: int) -> Indices:
    """Where the k lowest of each line stand in the flattened table, from left to right."""
    edge = np.partition(values, k - 1, axis=1)[:, k - 1, None]
    chosen = values <= edge
    if np.count_nonzero(chosen) > k * len(values):
        tied = np.flatnonzero(np.count_nonzero(chosen, axis=1) > k)
        below = values[tied] < edge[tied]
        room = k - np.count_nonzero(below, axis=1, keepdims=True)
        chosen[tied] &= below | ((values[tied] == edge[tied]).cumsum(axis=1) <= room)
    return np.flatnonzero(chosen).reshape(-1, k)


def k_lowest(values: Floats, k: int) -> Found:
    """The k lowest of each line, and their positions. NaN counts as infinity."""
    if not _prefers_selection(values.shape[1], k):
        heaps = Heaps(len(values), k)
        heaps.push_block(values, 0)
        return heaps.sorted()
    cells = lowest_cells(np.fmin(values, np.inf, out=values), k)
    lines = np.arange(len(values))[:, None]
    cells = cells.take(np.argsort(values.take(cells), axis=1) + k * lines)
    lowest = values.take(cells)
    # That sort is fast and not stable, so each run of equal values is put back in row order.
    is_new = lowest[:, 1:] != lowest[:, :-1]
    if not is_new.all():
        offsets = np.pad(is_new, ((0, 0), (1, 0))).cumsum(axis=1) * values.size
        cells = np.sort(cells + offsets, axis=1) - offsets
    return lowest, cells - values.shape[1] * lines


class HasCandidates(Protocol):
    """An index with a quick, inexact way to find likely neighbours."""

    batch: int  # queries in one task
    most_candidates: int  # beyond this, a scan is cheaper
    steps: int  # in measuring one pair
    filter_steps: int  # in finding the candidates of one query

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


def nearest_candidates(
    measure: Callable[[Any, Indices], Floats], queries: Any, candidates: Indices, k: int
) -> Found:
    """The k nearest of each query's candidates."""
    if k <= _SHORT_LIST:
        heaps = Heaps(len(candidates), k)
        heaps.push_candidates(measure(queries, candidates), candidates)
        return heaps.sorted()
    candidates = np.sort(candidates, axis=1)  # so that equal distances go by row order
    distances, places = k_lowest(measure(queries, candidates), k)
    return distances, np.take_along_axis(candidates, places, axis=1)


def _rank(index: HasCandidates, queries: Any, k: int, count: int, most: int) -> Found:
    if count > most:
        return index.scan(queries, k)

    def search(batch: Any) -> Found:
        candidates, lower_bound = index.candidates(batch, count)
        distances, rows = nearest_candidates(index.measure, batch, candidates, k)
        rows[~(distances[:, -1] < lower_bound), 0] = -1
        return distances, rows

    pairs = min(_CANDIDATES_AT_ONCE, STEPS_BETWEEN_CHECKS // index.steps)
    step = max(min(index.batch, pairs // count), 1)
    work = len(queries) * (index.filter_steps + count * (index.steps + _STEPS_IN_A_RANKING))
    if work >= 2 * _SMALLEST_TASK:  # give the threads equal shares
        n_tasks = -(-len(queries) // (step * thread_count())) * thread_count()
        step = -(-len(queries) // n_tasks)
    distances, rows = in_batches(search, queries, k, step)
    unproven = np.flatnonzero(rows[:, 0] < 0)
    if len(unproven):
        # Another try may fail too, so it must cost far less than the scan.
        again = _rank(index, queries[unproven], k, count * _GROWTH, index.most_candidates // 4)
        distances[unproven], rows[unproven] = again
    return distances, rows


class FunctionIndex(Index):
    """Scans with ``pairwise(A, B)``, which returns the distances between two sets of rows."""

    def __init__(self, X: Rows, pairwise: Callable[[Rows, Rows], Floats]) -> None:
        self._rows, self._pairwise, self.n_rows = X, pairwise, count_rows(X)
        is_table = isinstance(X, np.ndarray) and X.ndim == 2
        self._steps = STEPS_IN_A_POWER * X.shape[1] if is_table else 1  # for the slowest metrics

    def search(self, queries: Rows, k: int) -> Found:
        def block(batch: Rows, part: slice) -> Floats:
            distances = self._pairwise(batch, take_rows(self._rows, part))
            if np.isnan(distances).any():
                raise ValueError("The metric gave NaN for two rows of X. It must give a number.")
            return distances

        return scan(block, queries, self.n_rows, k, self._steps)


@runtime_checkable
class KernelValues(Protocol):
    """All that a search asks of a kernel."""

    def prepare(self, X: Rows) -> Any: ...
    def gram(self, A: Any, B: Any) -> Floats: ...
    def diagonal(self, A: Any) -> Floats: ...
    def features(self, A: Any) -> Matrix | None: ...


@dataclass(frozen=True)
class _Examples:
    """Prepared examples, with K(x, x) for each."""

    prepared: Any
    squares: Floats

    def __len__(self) -> int:
        return len(self.squares)

    def __getitem__(self, rows: Indices | slice) -> "_Examples":
        return _Examples(take_rows(self.prepared, rows), self.squares[rows])


class KernelIndex(FunctionIndex):
    """‖φ(x) − φ(z)‖ = √(K(x, x) − 2K(x, z) + K(z, z))."""

    def __init__(self, prepared: Any, kernel: KernelValues) -> None:
        self._kernel = kernel
        super().__init__(_Examples(prepared, kernel.diagonal(prepared)), self._distances)

    def prepare(self, queries: Rows) -> _Examples:
        prepared = self._kernel.prepare(queries)
        return _Examples(prepared, self._kernel.diagonal(prepared))

    def _distances(self, A: _Examples, B: _Examples) -> Floats:
        gram = self._kernel.gram(A.prepared, B.prepared)
        with np.errstate(over="ignore", invalid="ignore"):
            lengths = A.squares[:, None] + B.squares
            squares = lengths - 2 * gram
        if not np.isfinite(squares).all():
            raise ValueError("The kernel gave NaN or infinity. If it overflowed, scale X.")
        if (squares < _INDEFINITE * np.abs(lengths)).any():
            raise ValueError(
                "This kernel gives no distance on X: K(x, x) − 2K(x, z) + K(z, z) is negative. "
                "Use a positive semi-definite kernel as the metric."
            )
        squares[squares <= _ROUNDING * np.abs(lengths)] = 0.0
        return np.sqrt(squares, out=squares)


class PrecomputedIndex(Index):
    """Each query is its own list of distances, of which only `columns` take part."""

    def __init__(self, columns: Indices) -> None:
        self._columns, self.n_rows = columns, len(columns)

    def search(self, queries: Matrix, k: int) -> Found:
        if sparse.issparse(queries):
            return _nearest_stored(queries[:, self._columns], k)
        return scan(lambda batch, part: batch[:, self._columns[part]], queries, self.n_rows, k)


def _nearest_stored(graph: Matrix, k: int) -> Found:
    """The k smallest stored entries of each row. What is not stored is infinitely far."""
    query = np.repeat(np.arange(graph.shape[0]), np.diff(graph.indptr))
    order = np.lexsort((graph.indices, graph.data, query))
    rank = np.arange(len(order)) - graph.indptr[query]
    places, chosen = (query[rank < k], rank[rank < k]), order[rank < k]
    distances = np.full((graph.shape[0], k), np.inf)
    rows = np.zeros(distances.shape, dtype=np.intp)
    distances[places], rows[places] = graph.data[chosen], graph.indices[chosen]
    return distances, rows


def has_many_copies(X: Rows) -> bool:
    """Whether the average row has many copies, to judge by the equal pairs in a sample."""
    if not isinstance(X, np.ndarray) or X.dtype.kind != "f" or len(X) < _FEWEST_ROWS:
        return False
    sample = X[np.unique(_PLACES * len(X) // 2**32)]
    # Equal rows have equal projections. If others do too, merging is only a waste of time.
    counts = np.unique(projection(sample), return_counts=True)[1]
    return bool(counts @ (counts - 1) * len(X) > _MANY_COPIES * len(sample) ** 2)


class MergedIndex(Index):
    """Searches the distinct rows, and then lists their copies.

    The distinct rows keep the order of their first copies. The k best of them therefore hold the k
    best of all rows, even where distances are equal.
    """

    def __init__(self, X: Floats, build: Callable[[Floats], Index]) -> None:
        firsts, group = first_copies(X)
        self._copies = np.argsort(group, kind="stable")
        self._starts = np.append(0, np.cumsum(np.bincount(group)))
        self._inner, self.n_rows = build(X[firsts]), len(X)

    def prepare(self, queries: Rows) -> Any:
        return self._inner.prepare(queries)

    def search(self, queries: Any, k: int) -> Found:
        distances, groups = self._inner.search(queries, min(k, self._inner.n_rows))
        heaps = Heaps(len(groups), k)
        heaps.push_copies(distances, groups, self._starts, self._copies)
        return heaps.sorted()


def ranked_distances(index: Any, queries: Floats, counts: Floats, ranks: Sequence[int]) -> Floats:
    """The distance from each query to its k-th neighbour, with a column for each k in `ranks`.

    `index` is a neighbour search over the rows that `counts` describes.
    """
    radii = np.empty((len(queries), len(ranks)))
    pending, depth = np.arange(len(queries)), math.ceil(max(ranks) / min(counts.mean(), 1.0))
    while len(pending):
        depth = min(depth, len(counts))
        reached = np.empty(len(pending))
        for part in row_blocks(len(pending), depth):
            checkpoint()
            distances, rows = index.query(queries[pending[part]], depth)
            totals = np.cumsum(counts[rows], axis=1) * (1 + COUNT_ROUNDING)
            places = [(totals[:, :-1] < rank).sum(axis=1) for rank in ranks]
            radii[pending[part]] = np.take_along_axis(distances, np.transpose(places), axis=1)
            reached[part] = totals[:, -1]
        pending = pending[(reached < max(ranks)) & (depth < len(counts))]
        depth *= 2
    return radii
