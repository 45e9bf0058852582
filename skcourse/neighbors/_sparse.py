"""Indexes over sparse rows. Their sums run over the columns in order, as those of dense rows do."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from skcourse._native import neighbors as native
from skcourse._utils.arrays import (
    EPS,
    Floats,
    Indices,
    Matrix,
    as_float64,
    canonical,
    dense_if_cheaper,
)
from skcourse.neighbors._dense import (
    cosine_distances,
    is_safe_to_square,
    steps_in_a_pair,
    unit_scales,
)
from skcourse.neighbors._search import (
    STEPS_BETWEEN_CHECKS,
    Found,
    Index,
    in_batches,
    k_lowest,
    kth_lowest,
    nearest_candidates,
    scan,
)

_STEPS_IN_A_TASK = 2**23
_PAIRS_AT_ONCE = 2**18
_QUERIES_TO_REPAY = 8  # fewer than this look up their own columns sooner than all are indexed
_QUERIES_TO_REPAY_A_TABLE = 128
_FILLED_FOR_A_TABLE = 0.12  # the share of stored entries from which a table is searched faster
_NARROW = 2**17  # columns
_LARGEST_SIZE, _UNDERFLOW = 1e280, 1e-280  # of a sum of powers


@dataclass(frozen=True)
class _InvertedIndex:
    """For each of some columns of X, the rows that have it. An empty last line is for the rest."""

    columns: Indices | None  # None for all
    lines: Matrix

    @classmethod
    def of(cls, X: Matrix, columns: Indices | None = None) -> "_InvertedIndex":
        # A line takes memory even if it is empty, as nearly all those of hashed features are.
        if X.shape[1] > max(X.nnz, _NARROW):
            columns, places = np.unique(X.indices, return_inverse=True)
            X = sparse.csr_array((X.data, places, X.indptr), (X.shape[0], len(columns)))
        elif columns is not None:
            X = X[:, columns]
        widened = sparse.csr_array((X.data, X.indices, X.indptr), (X.shape[0], X.shape[1] + 1))
        return cls(columns, widened.T.tocsr())

    def lines_of(self, queries: Matrix) -> Indices:
        """The line for each entry of the queries."""
        if self.columns is None:
            return queries.indices.astype(np.intp)
        places = np.searchsorted(self.columns, queries.indices)
        is_known = np.append(self.columns, -1)[places] == queries.indices
        return np.where(is_known, places, len(self.columns))


def _row_sums(X: Matrix, values: Floats) -> Floats:
    """Of one value for each entry, in the order of the columns."""
    shape, zeros = (X.shape[0], 1), np.zeros(len(values), X.indices.dtype)
    return sparse.csr_array((values, zeros, X.indptr), shape) @ np.ones(1)


class _SparseIndex(Index):
    def __init__(self, X: Matrix, p: float) -> None:
        self._X, self._p, self.n_rows = X, float(p), X.shape[0]
        self._queries_seen = 0
        self._inverted: _InvertedIndex | None = None
        self._sizes = self._sizes_of(X) if p in (1, 2) else np.empty(0)

    def _sizes_of(self, X: Matrix) -> Floats:
        with np.errstate(over="ignore"):
            return _row_sums(X, X.data * X.data if self._p == 2 else np.abs(X.data))

    def _inverted_for(self, queries: Matrix) -> _InvertedIndex:
        self._queries_seen += queries.shape[0]
        if self._inverted is None and self._queries_seen >= _QUERIES_TO_REPAY:
            self._inverted = _InvertedIndex.of(self._X)
        return self._inverted or _InvertedIndex.of(self._X, np.unique(queries.indices))


class SparseMinkowskiIndex(_SparseIndex):
    """(Σ |x_j − z_j|^p)^(1/p)."""

    def __init__(self, X: Matrix, p: float) -> None:
        super().__init__(canonical(X), p)
        self._rows = native.SparseRows(self._X)

    def prepare(self, queries: Matrix) -> Matrix:
        return canonical(queries)

    def search(self, queries: Matrix, k: int) -> Found:
        entries = self._X.nnz // self.n_rows + queries.nnz // max(queries.shape[0], 1)
        steps = 4 * steps_in_a_pair(entries, self._p)
        can_estimate = self._p in (1, 2) and 2 * k <= self.n_rows
        sizes = self._sizes_of(queries) if can_estimate else np.empty(0)
        if not can_estimate or max(sizes.max(initial=0), self._sizes.max()) > _LARGEST_SIZE:
            return scan(self._block, queries, self.n_rows, k, steps)
        inverted = self._inverted_for(queries)
        by_column = native.SparseRows(inverted.lines)

        def search(part: Indices) -> Found:
            batch = queries[part[0] : part[-1] + 1] if len(part) < len(sizes) else queries
            own, lines = native.SparseRows(batch), inverted.lines_of(batch)
            estimates = native.sparse_estimates(own, by_column, self._sizes, self._p, lines)
            # An estimate errs by a few roundings of the two rows' sizes for each entry, and the
            # size of a row is at most twice the query's plus twice the sum that is estimated.
            edge, rounding = kth_lowest(estimates, k), (own.longest + self._rows.longest + 8) * EPS
            slack = 32 * rounding * (np.abs(edge) + 2 * sizes[part, None]) + _UNDERFLOW
            return nearest_candidates(self._measure, own, _listed(estimates <= edge + slack), k)

        step = min(_PAIRS_AT_ONCE // self.n_rows, 2 * STEPS_BETWEEN_CHECKS // (self.n_rows * steps))
        step = min(step, _STEPS_IN_A_TASK // (8 * self.n_rows + k * steps))
        return in_batches(search, np.arange(len(sizes)), k, max(step, 1))

    def _measure(self, queries: native.SparseRows, rows: Indices) -> Floats:
        return native.sparse_minkowski(queries, self._rows, rows, self._p)

    def _block(self, queries: Matrix, part: slice) -> Floats:
        return self._measure(native.SparseRows(queries), np.arange(part.start, part.stop)[None])


def _listed(chosen: NDArray[np.bool_]) -> Indices:
    """The chosen places of each line. Short lists are filled up with the place after the last."""
    (n_lines, width), cells = chosen.shape, np.flatnonzero(chosen)
    counts = np.diff(np.searchsorted(cells, width * np.arange(n_lines + 1)))
    places = np.full((n_lines, counts.max()), width)
    places[np.arange(places.shape[1]) < counts[:, None]] = cells % width
    return places


class SparseCosineIndex(_SparseIndex):
    """1 − cos(x, z)."""

    def __init__(self, X: Matrix) -> None:
        super().__init__(self.prepare(X), 2)

    def prepare(self, queries: Matrix) -> Matrix:
        """Scale each row by a power of two where need be, as the dense index does."""
        X = canonical(queries)
        magnitudes, lengths = np.abs(X.data), np.diff(X.indptr)
        if is_safe_to_square(magnitudes):
            return X
        largest = np.maximum.reduceat(magnitudes, X.indptr[:-1][lengths > 0])
        values = X.data * np.repeat(unit_scales(largest), lengths[lengths > 0])
        return sparse.csr_array((values, X.indices, X.indptr), X.shape)

    def search(self, queries: Matrix, k: int) -> Found:
        inverted = self._inverted_for(queries)

        def search(batch: Matrix) -> Found:
            entries = batch.data, inverted.lines_of(batch), batch.indptr
            narrowed = sparse.csr_array(entries, (batch.shape[0], inverted.lines.shape[0]))
            products = as_float64(safe_sparse_dot(narrowed, inverted.lines, dense_output=True))
            return k_lowest(cosine_distances(products, self._sizes_of(batch), self._sizes), k)

        step = min(_PAIRS_AT_ONCE // self.n_rows, STEPS_BETWEEN_CHECKS // (self._X.nnz + 1))
        return in_batches(search, queries, k, max(step, 1))


class DenseOnceRepaid(Index):
    """Rows that are not very sparse are searched faster as a dense table, once that is made."""

    def __init__(self, X: Matrix, build: Callable[[Matrix], Index]) -> None:
        self._X, self._build, self.n_rows = X, build, X.shape[0]
        self._sparse: Index = build(X)
        self._inner: Index | None = None
        self._queries_seen = 0

    def search(self, queries: Matrix, k: int) -> Found:
        self._queries_seen += queries.shape[0]
        if self._inner is None and self._queries_seen >= _QUERIES_TO_REPAY_A_TABLE:
            rows = dense_if_cheaper(self._X, always_up_to=0, share=_FILLED_FOR_A_TABLE)
            self._inner = self._sparse if rows is self._X else self._build(rows)
        return (self._inner or self._sparse).query(queries, k)
