"""Kernels whose feature vectors are sparse enough to write down: bags of keys with amounts."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from skcourse._core.threads import checkpoint, slices
from skcourse._core.types import Floats, Indices, Matrix
from skcourse.kernels._keys import Keys
from skcourse.kernels._ragged import IndexedKernel, Ragged, bouts, cut, owners_of, starts_of

# BLAS beats a sparse product on a key that more than this share of the pairs have in common.
_DENSE_SHARE = 0.02
_DENSE_ENTRIES = 2**20


def count_keys(keys: Keys, owners: Indices, n_rows: int) -> Ragged:
    """A bag for each row, with the number of times that it owns each key."""
    distinct, codes = np.unique(keys, return_inverse=True)
    width = max(len(distinct), 1)
    cells, counts = np.unique(owners * width + codes, return_counts=True)
    rows, columns = np.divmod(cells, width)
    starts = starts_of(np.bincount(rows, minlength=n_rows))
    return Ragged(starts, distinct[columns], counts.astype(np.float64))


def add_products(A: Ragged, B: Ragged, out: Floats) -> None:
    """Add the inner product of each pair of bags, visiting only the keys that the two share."""
    index, (rows, keys, amounts) = B.index(), _shared_entries(A, B)
    matches = np.diff(index.starts)
    is_common = np.bincount(keys, minlength=len(matches)) * matches > _DENSE_SHARE * out.size
    rare = np.flatnonzero(~is_common[keys])
    for part in bouts(matches[keys[rare]]) if len(rare) else ():
        entries = rare[part]
        left = _by_row(rows[entries], keys[entries], amounts[entries], A, B)
        out += safe_sparse_dot(left, _by_key(B), dense_output=True)
    common = np.flatnonzero(is_common)
    places = np.where(is_common, np.cumsum(is_common) - 1, -1)[keys]
    for part in slices(len(common), max(_DENSE_ENTRIES // max(sum(out.shape), 1), 1)):
        checkpoint()
        left, right = (np.zeros((part.stop - part.start, size)) for size in out.shape)
        ours = np.flatnonzero((places >= part.start) & (places < part.stop))
        left[places[ours] - part.start, rows[ours]] = amounts[ours]
        starts, theirs = cut(index.starts, common[part])
        right[owners_of(starts), index.owners[theirs]] = index.details[theirs]
        out += left.T @ right


def _shared_entries(A: Ragged, B: Ragged) -> tuple[Indices, Indices, Floats]:
    """The row, the place among the keys of `B` and the amount of each entry of `A` that has one."""
    keys = B.index().keys
    places = np.searchsorted(keys[:-1], A.keys)
    found = np.flatnonzero(keys[places] == A.keys) if len(keys) else places[:0]
    return owners_of(A.starts)[found], places[found], A.details[found]


def _by_row(rows: Indices, keys: Indices, amounts: Floats, A: Ragged, B: Ragged) -> Matrix:
    """Shared entries in a matrix: a row for each bag of `A` and a column for each key of `B`."""
    starts = np.searchsorted(rows, np.arange(len(A) + 1))
    return sparse.csr_array((amounts, keys, starts), (len(A), len(B.index().keys)))


def _by_key(B: Ragged) -> Matrix:
    """The bags as the columns of a matrix, with a row for each of their keys."""
    index = B.index()
    return sparse.csr_array((index.details, index.owners, index.starts), (len(index.keys), len(B)))


class BagKernel(IndexedKernel):
    """The inner product of the bags that `prepare` returns."""

    def _add_block(self, A: Ragged, B: Ragged, out: Floats) -> None:
        add_products(A, B, out)

    def weighted_sum(self, A: Ragged, B: Ragged, weights: Floats) -> Floats:
        """Sum the bags of `B` first, so that the cost does not grow with the number of pairs."""
        return _by_row(*_shared_entries(A, B), A, B) @ (_by_key(B) @ weights)
