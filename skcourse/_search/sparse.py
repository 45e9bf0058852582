"""Indexes over sparse rows. Their distances equal those of the dense rows to the last bit."""

from typing import Any

import numpy as np
from scipy import sparse

from skcourse._core.compile import compiled
from skcourse._core.types import Floats, Indices, Matrix
from skcourse._search.dense import EPS
from skcourse._search.distances import cosine_distance, norm
from skcourse._search.index import Found, Index, scan, search_by_shortlist

_TILE_ROWS = 4096
_UNDERFLOW = 1e-290


def _canonical(X: Matrix) -> Matrix:
    """A CSR copy with sorted columns."""
    X = sparse.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    return X


def _arrays(X: Matrix) -> tuple[Floats, Indices, Indices]:
    return X.data, X.indices.astype(np.intp, copy=False), X.indptr.astype(np.intp, copy=False)


def _squares(X: Matrix) -> Floats:
    """‖x‖² for each row, summed in the order of the columns."""
    with np.errstate(over="ignore"):
        return X.power(2) @ np.ones(X.shape[1])


class _Products:
    """Inner products with a stretch of rows, which is transposed once for all queries."""

    def __init__(self, X: Matrix) -> None:
        # Only the columns in use are kept, or hashed features would cost memory in every tile.
        self._used = np.unique(X.indices)
        starts = range(0, X.shape[0], _TILE_ROWS)
        narrow = X[:, self._used]
        self._tiles = [narrow[start : start + _TILE_ROWS].T.tocsr() for start in starts]

    def __call__(self, queries: Matrix, part: slice) -> Floats:
        return (queries[:, self._used] @ self._tiles[part.start // _TILE_ROWS]).toarray()


class SparseMinkowskiIndex(Index):
    """(Σ |x_j − z_j|^p)^(1/p). For p = 2, sparse products draw up a shortlist."""

    batch = 128

    def __init__(self, X: Matrix, p: float) -> None:
        X = _canonical(X)
        self._rows, self._p, self.n_rows = _arrays(X), float(p), X.shape[0]
        self._longest_row = int(np.diff(X.indptr).max())
        self._squares = _squares(X)
        self.longest_list = self.n_rows // 8 if p == 2 and np.isfinite(self._squares).all() else 0
        if self.longest_list:
            self._products = _Products(X)

    def prepare(self, queries: Matrix) -> Matrix:
        return _canonical(queries)

    def search(self, queries: Matrix, k: int) -> Found:
        return search_by_shortlist(self, queries, k)

    def scan(self, queries: Matrix, k: int) -> Found:
        def block(batch: Matrix, part: slice) -> Floats:
            return self.measure(batch, np.arange(part.start, part.stop)[None])

        return scan(block, queries, self.n_rows, k)

    def measure(self, queries: Matrix, rows: Indices) -> Floats:
        out = np.empty((queries.shape[0], rows.shape[1]))
        ones = np.ones(self._most_terms(queries))
        _sparse_distances(_arrays(queries), self._rows, rows, ones, self._p, out)
        return out

    def shortlist(self, queries: Matrix, length: int) -> tuple[Indices, Floats]:
        shrink = 1 - 4 * (self._most_terms(queries) + 4) * EPS

        def scores(batch: Matrix, part: slice) -> Floats:
            with np.errstate(over="ignore", invalid="ignore"):
                return shrink * self._squares[part] - 2 * self._products(batch, part)

        lowest, rows = scan(scores, queries, self.n_rows, length, _TILE_ROWS)
        with np.errstate(over="ignore", invalid="ignore"):
            squares = lowest[:, -1] + shrink * _squares(queries) - _UNDERFLOW
        floor = np.sqrt(np.where((squares > 0) & (squares < np.inf), squares, 0.0))
        return np.minimum(rows, self.n_rows - 1), floor

    def _most_terms(self, queries: Matrix) -> int:
        return self._longest_row + int(np.diff(queries.indptr).max())


class SparseCosineIndex(Index):
    """1 − cos(x, z)."""

    def __init__(self, X: Matrix) -> None:
        X = self.prepare(X)
        self._products, self._squares, self.n_rows = _Products(X), _squares(X), X.shape[0]

    def prepare(self, queries: Matrix) -> Matrix:
        """Scale each row by a power of two, as the dense index does."""
        X = _canonical(queries)
        exponents = np.frexp(abs(X).max(axis=1).toarray().ravel())[1]
        X.data = np.ldexp(X.data, -np.repeat(exponents, np.diff(X.indptr)))
        return X

    def search(self, queries: Matrix, k: int) -> Found:
        def block(batch: Matrix, part: slice) -> Floats:
            products = self._products(batch, part)
            _to_cosine_distances(products, _squares(batch), self._squares[part])
            return products

        return scan(block, queries, self.n_rows, k, _TILE_ROWS)


@compiled()
def _to_cosine_distances(products: Floats, own: Floats, others: Floats) -> None:
    for i in range(len(own)):
        for j in range(len(others)):
            products[i, j] = cosine_distance(products[i, j], own[i] * others[j])


@compiled()
def _sparse_distances(
    queries: Any, X: Any, rows: Indices, ones: Floats, p: float, out: Floats
) -> None:
    """Walk two rows in step, list their gaps in the order of the columns, and take the norm."""
    (left, left_columns, left_starts), (right, right_columns, right_starts) = queries, X
    gaps = np.empty(len(ones))
    for query in range(len(out)):
        for place in range(out.shape[1]):
            row = rows[min(query, len(rows) - 1), place]
            a, a_end = left_starts[query], left_starts[query + 1]
            b, b_end = right_starts[row], right_starts[row + 1]
            count = 0
            while a < a_end or b < b_end:
                from_a = a < a_end and (b == b_end or left_columns[a] <= right_columns[b])
                from_b = b < b_end and (a == a_end or right_columns[b] <= left_columns[a])
                gaps[count] = abs((left[a] if from_a else 0.0) - (right[b] if from_b else 0.0))
                a, b, count = a + from_a, b + from_b, count + 1
            out[query, place] = norm(gaps, count, ones, p)
