"""Indexes over sparse rows. Their sums run over the columns in order, as those of dense rows do."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from skcourse._native import neighbors as native
from skcourse._utils.arrays import EPS, Floats, Indices, Matrix, as_csr, slices
from skcourse._utils.threads import checkpoint
from skcourse.neighbors._dense import cosine_distances, steps_in_a_pair, unit_scales
from skcourse.neighbors._search import (
    STEPS_BETWEEN_CHECKS,
    Found,
    Index,
    in_batches,
    scan,
    search_candidates,
)

_BATCH = 256
_PAIRS_AT_ONCE = 2**18
_QUERIES_TO_REPAY = 4  # the products take as long to prepare as a scan for so many queries
_NARROW = 2**17  # columns
_UNDERFLOW = 1e-290


def _canonical(X: Matrix) -> Matrix:
    """CSR with sorted columns, each at most once in a row."""
    X = as_csr(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _with_values(X: Matrix, values: Floats) -> Matrix:
    return sparse.csr_array((values, X.indices, X.indptr), X.shape)


def _squared_norms(X: Matrix) -> Floats:
    rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    with np.errstate(over="ignore"):
        return np.bincount(rows, X.data * X.data, X.shape[0]).astype(np.float64, copy=False)


class _Products:
    """The inner products of queries with the rows of X."""

    def __init__(self, X: Matrix) -> None:
        # The transpose takes memory for each column, and hashed features leave most of them empty.
        self._used = np.unique(X.indices) if X.nnz and X.shape[1] > max(X.nnz, _NARROW) else None
        self._transposed = self._narrowed(X).T.tocsr()
        self.squares = _squared_norms(X)
        self._step = max(min(_PAIRS_AT_ONCE // X.shape[0], STEPS_BETWEEN_CHECKS // (X.nnz + 1)), 1)

    def lowest(self, queries: Matrix, k: int, score: Callable[[Floats, Floats], Floats]) -> Found:
        """The k rows with the lowest ``score(products, squared norms of the queries)``."""
        own, queries = _squared_norms(queries), self._narrowed(queries)
        values, rows = np.empty((len(own), k)), np.empty((len(own), k), dtype=np.intp)
        for part in slices(len(own), self._step):
            checkpoint()
            batch = queries if len(own) <= self._step else queries[part]
            products = safe_sparse_dot(batch, self._transposed, dense_output=True)
            heaps = native.Heaps(len(products), k)
            heaps.push_block(score(np.ascontiguousarray(products), own[part]), 0)
            values[part], rows[part] = heaps.sorted()
        return values, rows

    def _narrowed(self, X: Matrix) -> Matrix:
        if self._used is None:
            return X
        columns = np.searchsorted(self._used[:-1], X.indices).astype(X.indices.dtype)
        values = np.where(self._used[columns] == X.indices, X.data, 0.0)
        return sparse.csr_array((values, columns, X.indptr), (X.shape[0], len(self._used)))


class SparseMinkowskiIndex(Index):
    """(Σ |x_j − z_j|^p)^(1/p).

    For p = 2, the sum is ‖x‖² + ‖z‖² − 2x·z, and a sparse product finds candidates. For p = 1 the
    same serves on square roots, since |a − b| ≥ (√|a| − √|b|)².
    """

    batch = _BATCH

    def __init__(self, X: Matrix, p: float) -> None:
        X = _canonical(X)
        self._rows, self._p, self.n_rows = native.SparseRows(X), float(p), X.shape[0]
        self._X, self._queries_seen, self.most_candidates = X, 0, self.n_rows - 1
        self.steps = 4 * steps_in_a_pair(X.nnz // self.n_rows, p)

    @cached_property
    def _products(self) -> _Products:
        return _Products(self._embedded(self._X))

    def prepare(self, queries: Matrix) -> Matrix:
        return _canonical(queries)

    def search(self, queries: Matrix, k: int) -> Found:
        self._queries_seen += queries.shape[0]
        is_due = self._p in (1, 2) and self._queries_seen >= _QUERIES_TO_REPAY
        if is_due and np.isfinite(self._products.squares).all():
            return search_candidates(self, queries, k)
        return self.scan(queries, k)

    def scan(self, queries: Matrix, k: int) -> Found:
        def block(batch: Matrix, part: slice) -> Floats:
            return self.measure(batch, np.arange(part.start, part.stop)[None])

        own_steps = 4 * steps_in_a_pair(queries.nnz // max(queries.shape[0], 1), self._p)
        return scan(block, queries, self.n_rows, k, self.steps + own_steps)

    def measure(self, queries: Matrix, rows: Indices) -> Floats:
        return native.sparse_minkowski(native.SparseRows(queries), self._rows, rows, self._p)

    def candidates(self, queries: Matrix, count: int) -> tuple[Indices, Floats]:
        most_terms = self._rows.longest + int(np.diff(queries.indptr).max())
        shrink = 1 - 4 * (most_terms + 8) * EPS
        halves = shrink / 2 * self._products.squares
        points = self._embedded(queries)
        with np.errstate(over="ignore", invalid="ignore"):
            scores, rows = self._products.lowest(
                points, count, lambda products, _: np.subtract(halves, products, out=products)
            )
            sums = 2 * scores[:, -1] + shrink * _squared_norms(points) - _UNDERFLOW
        # An overflow proves nothing.
        return rows, np.where((sums > 0) & (sums < np.inf), sums, 0.0) ** (1 / self._p)

    def _embedded(self, X: Matrix) -> Matrix:
        return X if self._p == 2 else _with_values(X, np.sqrt(np.abs(X.data)))


class SparseCosineIndex(Index):
    """1 − cos(x, z)."""

    def __init__(self, X: Matrix) -> None:
        self._products, self.n_rows = _Products(self.prepare(X)), X.shape[0]

    def prepare(self, queries: Matrix) -> Matrix:
        """Scale each row by a power of two, as the dense index does."""
        X = _canonical(queries)
        sizes = np.diff(X.indptr)
        largest = np.maximum.reduceat(np.abs(X.data), X.indptr[:-1][sizes > 0])
        return _with_values(X, X.data * np.repeat(unit_scales(largest), sizes[sizes > 0]))

    def search(self, queries: Matrix, k: int) -> Found:
        def score(products: Floats, own_squares: Floats) -> Floats:
            return cosine_distances(products, own_squares, self._products.squares)

        return in_batches(lambda batch: self._products.lowest(batch, k, score), queries, k, _BATCH)
