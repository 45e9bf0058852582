"""Examples of different sizes in flat arrays, and an inverted index to find what they share."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skcourse._core.rows import count_rows, take_rows
from skcourse._core.threads import checkpoint, parallel_map, slices
from skcourse._core.types import Floats, Indices
from skcourse.kernels._base import Kernel, Prepared, require_finite
from skcourse.kernels._keys import Keys, pair_keys

_STRIPE_PAIRS = 2**19
_MATCHES_BETWEEN_CHECKS = 2**25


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

    def estranged(self) -> tuple["Ragged", "Ragged"]:
        """The examples with keys that no other shares; and the same, joined into one example.

        The kernel between the first and the second is the diagonal of the Gram matrix.
        """
        keys = pair_keys(owners_of(self.starts).astype(np.uint64), self.keys)
        whole = np.array([0, len(keys)], dtype=np.intp)
        return Ragged(self.starts, keys, self.details), Ragged(whole, keys, self.details)


def bouts(matches: Indices) -> Iterator[slice]:
    """Cut a list of entries into ranges that are short enough for Ctrl-C to be heard between."""
    done = np.cumsum(matches) // _MATCHES_BETWEEN_CHECKS
    for ends in pairwise([0, *(np.flatnonzero(np.diff(done)) + 1).tolist(), len(matches)]):
        checkpoint()
        yield slice(*ends)


class IndexedKernel(Kernel):
    """A kernel that indexes its second argument once, and looks up stripes of its first."""

    requires_vector_input = False

    @abstractmethod
    def _add_block(self, A: Prepared, B: Prepared, out: Floats) -> None:
        """Write the kernel's values into `out`, which holds zeros."""

    def block(self, A: Prepared, B: Prepared) -> Floats:
        out = np.zeros((count_rows(A), count_rows(B)))

        def fill(rows: slice) -> None:
            self._add_block(take_rows(A, rows), B, out[rows])
            require_finite(out[rows])

        parallel_map(fill, _stripes(A, B))
        return out

    def gram(self, A: Prepared, B: Prepared) -> Floats:
        return self.block(A, B)

    def weighted_sum(self, A: Prepared, B: Prepared, weights: Floats) -> Floats:
        out = np.empty((count_rows(A), *weights.shape[1:]))

        def fill(rows: slice) -> None:
            out[rows] = self.block(take_rows(A, rows), B) @ weights

        parallel_map(fill, _stripes(A, B))
        return out

    def diagonal(self, A: Prepared) -> Floats:
        out = np.zeros((len(A), 1))
        apart, joined = A.estranged()
        self._add_block(apart, joined, out)
        return out[:, 0]


def _stripes(A: Prepared, B: Prepared) -> list[slice]:
    B.index()  # before the threads would each build their own
    return slices(len(A), max(_STRIPE_PAIRS // max(len(B), 1), 1))
