"""An index for data with many equal rows, whose long ties no few candidates could settle."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skcourse._core.types import Floats, Rows
from skcourse._native.neighbors import Heaps
from skcourse._search.index import Found, Index

_FEWEST_ROWS = 2000
_PLACES = np.arange(512, dtype=np.int64) ** 2 * 2654435761 % 2**32  # scattered, with no period
_MANY_COPIES = 8


def has_many_copies(X: Rows) -> bool:
    """Whether the average row has many copies, to judge by the equal pairs in a sample."""
    if not isinstance(X, np.ndarray) or X.dtype != np.float64 or len(X) < _FEWEST_ROWS:
        return False
    sample = X[np.unique(_PLACES * len(X) // 2**32)]
    # Equal rows have equal projections. If others do too, merging is only a waste of time.
    projections = np.einsum("ij,j->i", sample, np.sin(np.arange(1.0, X.shape[1] + 1)))
    counts = np.unique(projections, return_counts=True)[1]
    return bool(counts @ (counts - 1) * len(X) > _MANY_COPIES * len(sample) ** 2)


class MergedIndex(Index):
    """Searches the distinct rows, and then lists their copies.

    The distinct rows keep the order of their first copies. The k best of them therefore hold the k
    best of all rows, even where distances are equal.
    """

    def __init__(self, X: Floats, build: Callable[[Floats], Index]) -> None:
        _, firsts, group = np.unique(_as_bytes(X), return_index=True, return_inverse=True)
        first_copy, firsts = firsts[group], np.sort(firsts)
        self._copies = np.argsort(first_copy, kind="stable")
        self._starts = np.append(np.searchsorted(first_copy[self._copies], firsts), len(X))
        self._inner, self.n_rows = build(X[firsts]), len(X)

    def prepare(self, queries: Rows) -> Any:
        return self._inner.prepare(queries)

    def search(self, queries: Any, k: int) -> Found:
        distances, groups = self._inner.search(queries, min(k, self._inner.n_rows))
        heaps = Heaps(len(groups), k)
        heaps.push_copies(distances, groups, self._starts, self._copies)
        return heaps.sorted()


def _as_bytes(X: Floats) -> NDArray[np.void]:
    """Each row as a single value that can be sorted."""
    return np.ascontiguousarray(X).view(np.dtype((np.void, X[0].nbytes))).ravel()
