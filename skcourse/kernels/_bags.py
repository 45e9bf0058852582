"""Kernels whose feature vectors are sparse enough to write down: bags of keys with amounts."""

import numpy as np
from scipy import sparse

from skcourse._core.compile import compiled
from skcourse._core.types import Floats, Indices
from skcourse.kernels._keys import Keys
from skcourse.kernels._ragged import IndexedKernel, Ragged, bouts, owners_of, starts_of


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
    index, owners = B.index(), owners_of(A.starts)
    first, matches = index.find(A.keys)
    for bout in bouts(matches):
        found = first[bout], matches[bout], index.owners, index.details
        _scatter(owners[bout], A.details[bout], *found, out)


@compiled()
def _scatter(
    rows: Indices,
    amounts: Floats,
    first: Indices,
    matches: Indices,
    columns: Indices,
    their_amounts: Floats,
    out: Floats,
) -> None:
    for entry in range(len(rows)):
        row, amount = out[rows[entry]], amounts[entry]
        found = slice(first[entry], first[entry] + matches[entry])
        owners, theirs = columns[found], their_amounts[found]
        if len(theirs) == len(row):  # every bag has this key, and a plain loop vectorises
            for match in range(len(theirs)):
                row[match] += amount * theirs[match]
        else:
            for match in range(len(theirs)):
                row[np.uintp(owners[match])] += amount * theirs[match]


class BagKernel(IndexedKernel):
    """The inner product of the bags that `prepare` returns."""

    def _add_block(self, A: Ragged, B: Ragged, out: Floats) -> None:
        add_products(A, B, out)

    def weighted_sum(self, A: Ragged, B: Ragged, weights: Floats) -> Floats:
        """Sum the bags of `B` first, so that the cost does not grow with the number of pairs."""
        index = B.index()
        first, matches = index.find(A.keys)
        found = matches > 0
        shape = len(index.keys), len(B)
        totals = sparse.csr_array((index.details, index.owners, index.starts), shape) @ weights
        places = owners_of(A.starts)[found], np.searchsorted(index.starts, first[found])
        return sparse.coo_array((A.details[found], places), (len(A), len(totals))).tocsr() @ totals
