"""Kernels whose feature vectors are sparse enough to write down: bags of keys with amounts."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from skcourse._core.threads import checkpoint, slices
from skcourse._core.types import Floats, Indices, Matrix
from skcourse.kernels._keys import Keys
from skcourse.kernels._ragged import IndexedKernel, Ragged, bouts, starts_of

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
    left, right = _on_keys_of(B, A).tocsc(), _by_key(B)
    pairs = np.diff(left.indptr).astype(np.intp) * np.diff(right.indptr)
    is_common = pairs > _DENSE_SHARE * out.size
    rare = np.flatnonzero(~is_common & (pairs > 0))
    for part in bouts(pairs[rare]) if len(rare) else ():
        keys = rare[part]
        out += safe_sparse_dot(left[:, keys].tocsr(), right[keys], dense_output=True)
    common = np.flatnonzero(is_common)
    for part in slices(len(common), max(_DENSE_ENTRIES // max(sum(out.shape), 1), 1)):
        checkpoint()
        out += left[:, common[part]].toarray() @ right[common[part]].toarray()


def _by_key(B: Ragged) -> Matrix:
    """The bags as the columns of a matrix, with a row for each of their keys."""
    index = B.index()
    return sparse.csr_array((index.details, index.owners, index.starts), (len(index.keys), len(B)))


def _on_keys_of(B: Ragged, A: Ragged) -> Matrix:
    """The bags of `A` as the rows of a matrix, with a column for each key of `B`."""
    keys = B.index().keys
    columns = np.searchsorted(keys[:-1], A.keys)
    found = np.flatnonzero(keys[columns] == A.keys) if len(keys) else columns[:0]
    starts = np.searchsorted(found, A.starts)
    return sparse.csr_array((A.details[found], columns[found], starts), (len(A), len(keys)))


class BagKernel(IndexedKernel):
    """The inner product of the bags that `prepare` returns."""

    def _add_block(self, A: Ragged, B: Ragged, out: Floats) -> None:
        add_products(A, B, out)

    def weighted_sum(self, A: Ragged, B: Ragged, weights: Floats) -> Floats:
        """Sum the bags of `B` first, so that the cost does not grow with the number of pairs."""
        return _on_keys_of(B, A) @ (_by_key(B) @ weights)
