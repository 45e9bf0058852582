"""Searches over sparse rows. Their sums run over the columns in order, as dense ones do."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from skcourse._native import sparse_neighbors as native
from skcourse._spatial.distances import (
    IndexedRows,
    cosine_distances,
    is_safe_to_square,
    minkowski_cost,
    unit_scales,
)
from skcourse._spatial.metrics import Metric
from skcourse._spatial.top_k import Found, in_batches, lowest, nearest_among, scan
from skcourse._utils.arrays import (
    EPS,
    Floats,
    Indices,
    Matrix,
    as_float64,
    canonical,
    row_sums,
    used_indices,
)

_LARGEST_SIZE, _UNDERFLOW = 1e280, 1e-280  # of a sum of powers


class SparseRows(IndexedRows):
    """`block` merges pairs of rows, under a Minkowski distance. Cosines need `InvertedIndex`."""

    def __init__(self, X: Matrix, metric: Metric) -> None:
        self.p, self.is_cosine, self.n_rows = metric.p, metric.is_cosine, X.shape[0]
        self.X = self.prepare(X)
        self.native = native.SparseRows(self.X)
        self.cost = 32 * minkowski_cost(self.X.nnz // self.n_rows, self.p)

    def prepare(self, queries: Matrix) -> Matrix:
        """For cosines, scale each row by a power of two where need be, as dense rows are."""
        X = canonical(queries)
        if not self.is_cosine or is_safe_to_square(magnitudes := np.abs(X.data)):
            return X
        lengths = np.diff(X.indptr)
        largest = np.maximum.reduceat(magnitudes, X.indptr[:-1][lengths > 0])
        values = X.data * np.repeat(unit_scales(largest), lengths[lengths > 0])
        return sparse.csr_array((values, X.indices, X.indptr), X.shape)

    def block(self, queries: Matrix, part: slice) -> Floats:
        line = np.arange(part.start, part.stop)[None]
        return native.sparse_minkowski(native.SparseRows(queries), self.native, line, self.p)


class InvertedIndex:
    """For each column, a line of the rows that have it. It serves cosines, and p = 1 or 2."""

    def __init__(self, rows: SparseRows) -> None:
        self.rows, X = rows, rows.X
        # A line takes memory even if it is empty, as nearly all those of hashed features are. So
        # the columns that no row has share the last one.
        self._columns, places = used_indices(X)
        narrow = sparse.csr_array((X.data, places, X.indptr), (X.shape[0], len(self._columns) + 1))
        self._lines = narrow.T.tocsr()
        self._native_lines, self._sizes = native.SparseRows(self._lines), self._sizes_of(X)
        # A query that is like the rows meets this many entries.
        met = np.square(np.diff(self._lines.indptr), dtype=np.float64).sum() / rows.n_rows
        self._cost = 8 * rows.n_rows + 4 * met

    def search(self, queries: Matrix, k: int) -> Found:
        search = self._by_products if self.rows.is_cosine else self._by_estimates
        cost = self._cost + k * self.rows.cost
        return in_batches(
            lambda batch: search(batch, k), queries, k, cost, width=2 * len(self._sizes)
        )

    def _by_products(self, queries: Matrix, k: int) -> Found:
        entries = queries.data, self._lines_of(queries), queries.indptr
        narrow = sparse.csr_array(entries, (queries.shape[0], self._lines.shape[0]))
        products = as_float64(safe_sparse_dot(narrow, self._lines, dense_output=True))
        return lowest(cosine_distances(products, self._sizes_of(queries), self._sizes), k)

    def _by_estimates(self, queries: Matrix, k: int) -> Found:
        """Measure only the rows whose estimate is within its rounding of the k-th lowest."""
        rows, own, sizes = self.rows, native.SparseRows(queries), self._sizes_of(queries)
        if max(sizes.max(), self._sizes.max()) > _LARGEST_SIZE:
            return scan(rows, queries, k)
        lines = self._lines_of(queries)
        estimates = native.sparse_estimates(own, self._native_lines, self._sizes, rows.p, lines)
        # An estimate errs by a few roundings of the two rows' sizes for each entry, and the size of
        # a row is at most twice the query's plus twice the sum that is estimated.
        edge, rounding = (
            lowest(estimates, k)[0][:, -1:],
            (own.longest + rows.native.longest + 8) * EPS,
        )
        slack = 32 * rounding * (np.abs(edge) + 2 * sizes[:, None]) + _UNDERFLOW
        candidates = _listed(estimates <= edge + slack)
        return nearest_among(
            native.sparse_minkowski(own, rows.native, candidates, rows.p), candidates, k
        )

    def _lines_of(self, queries: Matrix) -> Indices:
        """The line for each entry of the queries."""
        places = np.searchsorted(self._columns, queries.indices)
        is_known = np.concatenate([self._columns, [-1]])[places] == queries.indices
        return np.where(is_known, places, len(self._columns))

    def _sizes_of(self, X: Matrix) -> Floats:
        with np.errstate(over="ignore"):
            return row_sums(X, X.data * X.data if self.rows.p == 2 else np.abs(X.data))


def _listed(chosen: NDArray[np.bool_]) -> Indices:
    """The chosen places of each line. Short lists are filled up with the place after the last."""
    (n_lines, width), cells = chosen.shape, np.flatnonzero(chosen)
    counts = np.diff(np.searchsorted(cells, width * np.arange(n_lines + 1)))
    places = np.full((n_lines, counts.max()), width)
    places[np.arange(places.shape[1]) < counts[:, None]] = cells % width
    return places


def nearest_stored(graph: Matrix, k: int) -> Found:
    """The k smallest stored entries of each row. What is not stored is infinitely far."""
    query = np.repeat(np.arange(graph.shape[0]), np.diff(graph.indptr))
    order = np.lexsort((graph.indices, graph.data, query))
    rank = np.arange(len(order)) - graph.indptr[query]
    places, chosen = (query[rank < k], rank[rank < k]), order[rank < k]
    distances = np.full((graph.shape[0], k), np.inf)
    rows = np.zeros(distances.shape, dtype=np.intp)
    distances[places], rows[places] = graph.data[chosen], graph.indices[chosen]
    return distances, rows
