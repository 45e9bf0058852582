"""Sparse features in flat arrays, and an inverted index to find those that two examples share."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from skcourse._utils.arrays import (
    Floats,
    Indices,
    Matrix,
    count_rows,
    take_rows,
)
from skcourse._utils.threads import blocks, checkpoint, map_blocks
from skcourse._utils.validation import require_finite
from skcourse.kernels._base import Kernel, Prepared
from skcourse.kernels._examples import Keys, pair_keys

_MATCHES_BETWEEN_CHECKS = 2**25

# BLAS beats a sparse product on a key that more than this share of the pairs have in common.
_DENSE_SHARE = 0.02


def starts_of(sizes: Iterable[int]) -> Indices:
    """Where each of some consecutive runs begins, and at last where they all end."""
    sizes = sizes if isinstance(sizes, np.ndarray) else np.fromiter(sizes, np.intp)
    return np.concatenate([np.zeros(1, np.intp), np.cumsum(sizes, dtype=np.intp)])


def owners_of(starts: Indices) -> Indices:
    """The run that each entry belongs to."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def cut(starts: Indices, rows: Indices | slice) -> tuple[Indices, Indices]:
    """The `starts` of some of the runs once they are put side by side, and their entries."""
    first = starts[:-1][rows]
    sizes = starts[1:][rows] - first
    new_starts = starts_of(sizes)
    return new_starts, np.arange(new_starts[-1]) + np.repeat(first - new_starts[:-1], sizes)


@dataclass(frozen=True)
class Index:
    """The entries of a `Ragged`, sorted so that those with the same key are side by side."""

    entries: Indices  # where each came from
    owners: Indices
    details: NDArray[Any]
    keys: Keys  # the distinct ones
    starts: Indices  # where the entries with each of them begin

    def find(self, keys: Keys) -> tuple[Indices, Indices]:
        """For each key, the first entry that has it and how many do."""
        if not len(self.keys):
            return np.zeros(len(keys), np.intp), np.zeros(len(keys), np.intp)
        place = np.searchsorted(self.keys[:-1], keys)
        first = self.starts[place]
        return first, np.where(self.keys[place] == keys, self.starts[place + 1] - first, 0)


@dataclass
class Ragged:
    """Example i owns the entries from ``starts[i]`` up to ``starts[i + 1]``."""

    starts: Indices
    keys: Keys
    details: NDArray[Any]  # what else the kernel knows about each entry
    _index: Index | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: Indices | slice) -> "Ragged":
        starts, entries = cut(self.starts, rows)
        return Ragged(starts, self.keys[entries], self.details.take(entries, axis=0))

    def index(self) -> Index:
        if self._index is None:
            entries = np.argsort(self.keys, kind="stable")
            keys = self.keys[entries]
            is_new = np.ones(len(keys), dtype=bool)
            is_new[1:] = keys[1:] != keys[:-1]
            starts = np.append(np.flatnonzero(is_new), len(keys))
            owners, details = owners_of(self.starts)[entries], self.details.take(entries, axis=0)
            self._index = Index(entries, owners, details, keys[is_new], starts)
        return self._index

    def with_own_keys(self) -> tuple["Ragged", "Ragged"]:
        """The examples with keys that no other shares; and the same, joined into one example.

        The kernel between the first and the second is the diagonal of the Gram matrix.
        """
        keys = pair_keys(owners_of(self.starts).astype(np.uint64), self.keys)
        whole = np.array([0, len(keys)], dtype=np.intp)
        return Ragged(self.starts, keys, self.details), Ragged(whole, keys, self.details)


def chunks(matches: Indices) -> Iterator[slice]:
    """Cut a list of entries into ranges that are short enough for Ctrl-C to be heard between."""
    done = np.cumsum(matches) // _MATCHES_BETWEEN_CHECKS
    for ends in pairwise([0, *(np.flatnonzero(np.diff(done)) + 1).tolist(), len(matches)]):
        checkpoint()
        yield slice(*ends)


class IndexedKernel(Kernel):
    """A kernel that indexes its second argument once, and looks up blocks of its first."""

    requires_vector_input = False

    @abstractmethod
    def _add_block(self, A: Prepared, B: Prepared, out: Floats) -> None:
        """Write the kernel's values into `out`, which holds zeros."""

    def block(self, A: Prepared, B: Prepared) -> Floats:
        out = np.zeros((count_rows(A), count_rows(B)))

        def fill(rows: slice) -> None:
            self._add_block(take_rows(A, rows), B, out[rows])
            require_finite(out[rows])

        _map_rows(fill, A, B)
        return out

    def gram(self, A: Prepared, B: Prepared) -> Floats:
        return self.block(A, B)

    def weighted_sum(self, A: Prepared, B: Prepared, weights: Floats) -> Floats:
        out = np.empty((count_rows(A), *weights.shape[1:]))

        def fill(rows: slice) -> None:
            out[rows] = self.block(take_rows(A, rows), B) @ weights

        _map_rows(fill, A, B)
        return out

    def diagonal(self, A: Prepared) -> Floats:
        out = np.zeros((len(A), 1))
        apart, joined = A.with_own_keys()
        self._add_block(apart, joined, out)
        return out[:, 0]


def _map_rows(work: Callable[[slice], None], A: Prepared, B: Prepared) -> None:
    B.index()  # before the threads would each build their own
    map_blocks(work, len(A), 4 * len(B), width=len(B), at_least=128)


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
    for part in chunks(matches[keys[rare]]) if len(rare) else ():
        entries = rare[part]
        left = _by_row(rows[entries], keys[entries], amounts[entries], A, B)
        out += safe_sparse_dot(left, _by_key(B), dense_output=True)
    common = np.flatnonzero(is_common)
    places = np.where(is_common, np.cumsum(is_common) - 1, -1)[keys]
    for part in blocks(len(common), width=sum(out.shape) / 2):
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
