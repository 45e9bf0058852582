"""Indexes over sparse rows. Their distances equal those of the dense rows to the last bit.

A query visits only the rows that share a column with it, as a search engine does with words.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from skcourse._core.compile import compiled
from skcourse._core.types import Floats, Indices, Matrix
from skcourse._search.dense import EPS
from skcourse._search.distances import cosine_distance, norm
from skcourse._search.heaps import empty_heaps, offer, sort_heaps
from skcourse._search.index import Found, Index, in_batches, scan, search_by_shortlist

_BATCH = 64
_PAIRS_AT_ONCE = 2**16
_UNDERFLOW = 1e-290


def _canonical(X: Matrix) -> Matrix:
    """A CSR copy with sorted columns."""
    X = sparse.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    return X


def _arrays(X: Matrix) -> tuple[Floats, Indices, Indices]:
    return X.data, X.indices.astype(np.intp, copy=False), X.indptr.astype(np.intp, copy=False)


def _power_sums(X: Matrix, p: float) -> Floats:
    """Σ |x_j|^p for each row, added in the order of the columns. p is 1 or 2."""
    rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    with np.errstate(over="ignore"):
        terms = np.abs(X.data) if p == 1 else X.data * X.data
    return np.bincount(rows, terms, X.shape[0]).astype(np.float64, copy=False)


class _Columns:
    """The rows listed by column. Columns that are not in use cost nothing, however many."""

    def __init__(self, X: Matrix, p: float) -> None:
        used, renumbered = np.unique(X.indices, return_inverse=True)
        narrow = sparse.csr_array((X.data, renumbered, X.indptr), (X.shape[0], len(used) + 1))
        self._used, self._lists = used.astype(np.intp), _arrays(narrow.tocsc())
        self._p, self.sums = p, _power_sums(X, p)

    def lowest(self, queries: Matrix, k: int, score: Callable[[Floats, Floats], None]) -> Found:
        """The k lowest scores. ``score(overlaps, own sums)`` writes them over the overlaps."""
        entries, own = _arrays(queries), _power_sums(queries, self._p)
        values, rows = empty_heaps(len(own), k)
        labels, step = np.arange(len(self.sums))[None], max(_PAIRS_AT_ONCE // len(self.sums), 1)
        for first in range(0, len(own), step):
            part = slice(first, first + step)
            block = np.zeros((len(own[part]), len(self.sums)))
            _add_overlaps(entries, first, self._used, self._lists, self._p, block)
            score(block, own[part])
            offer(values[part], rows[part], block, labels)
        sort_heaps(values, rows)
        return values, rows


class SparseMinkowskiIndex(Index):
    """(Σ |x_j − z_j|^p)^(1/p).

    For p = 1 or 2, the sum is Σ|x_j|^p + Σ|z_j|^p − 2 · overlap, which gives a shortlist.
    """

    batch = _BATCH

    def __init__(self, X: Matrix, p: float) -> None:
        X = _canonical(X)
        self._rows, self._p, self.n_rows = _arrays(X), float(p), X.shape[0]
        self._longest_row, self.longest_list = int(np.diff(X.indptr).max()), 0
        if p in (1, 2):
            self._columns = _Columns(X, self._p)
            self.longest_list = self.n_rows // 8 if np.isfinite(self._columns.sums).all() else 0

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

        def score(overlaps: Floats, own: Floats) -> None:
            _to_lower_bounds(overlaps, own, self._columns.sums, shrink)

        bounds, rows = self._columns.lowest(queries, length, score)
        return rows, np.maximum(bounds[:, -1] - _UNDERFLOW, 0.0) ** (1 / self._p)

    def _most_terms(self, queries: Matrix) -> int:
        return self._longest_row + int(np.diff(queries.indptr).max())


class SparseCosineIndex(Index):
    """1 − cos(x, z)."""

    def __init__(self, X: Matrix) -> None:
        self._columns, self.n_rows = _Columns(self.prepare(X), 2.0), X.shape[0]

    def prepare(self, queries: Matrix) -> Matrix:
        """Scale each row by a power of two, as the dense index does."""
        X = _canonical(queries)
        exponents = np.frexp(abs(X).max(axis=1).toarray().ravel())[1]
        X.data = np.ldexp(X.data, -np.repeat(exponents, np.diff(X.indptr)))
        return X

    def search(self, queries: Matrix, k: int) -> Found:
        def score(products: Floats, own: Floats) -> None:
            _to_cosine_distances(products, own, self._columns.sums)

        return in_batches(lambda batch: self._columns.lowest(batch, k, score), queries, k, _BATCH)


@compiled()
def _add_overlaps(
    queries: Any, first: int, used: Indices, lists: Any, p: float, out: Floats
) -> None:
    """Over the columns that two rows share, add x·z for p = 2, and their common part for p = 1."""
    (values, columns, starts), (entries, rows, list_starts) = queries, lists
    for query in range(len(out)):
        for a in range(starts[first + query], starts[first + query + 1]):
            low, high, x = 0, len(used), values[a]
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if used[middle] < columns[a] else (low, middle)
            if low == len(used) or used[low] != columns[a]:
                continue
            for b in range(np.uintp(list_starts[low]), np.uintp(list_starts[low + 1])):
                z = entries[b]
                common = min(abs(x), abs(z)) if (x > 0) == (z > 0) else 0.0
                out[query, np.uintp(rows[b])] += x * z if p == 2 else common


@compiled()
def _to_lower_bounds(overlaps: Floats, own: Floats, others: Floats, shrink: float) -> None:
    for i in range(len(own)):
        for j in range(len(others)):
            bound = shrink * (own[i] + others[j]) - 2 * overlaps[i, j]
            overlaps[i, j] = bound if bound < np.inf else 0.0  # an overflow proves nothing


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
