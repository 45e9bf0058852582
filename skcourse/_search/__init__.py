"""The exact neighbour search. Equal distances go by row order."""

import numpy as np
from scipy.spatial.distance import cdist

from skcourse._core.threads import slices
from skcourse._core.types import Floats, Indices

__all__ = ["Index", "build_index"]


class Index:
    def __init__(self, X: Floats, metric: str) -> None:
        self._rows, self._metric = X, "cityblock" if metric == "manhattan" else metric

    def query(self, queries: Floats, k: int) -> tuple[Floats, Indices]:
        """The distances and positions of the k nearest rows, nearest first."""
        distances, rows = np.empty((len(queries), k)), np.empty((len(queries), k), dtype=np.intp)
        for part in slices(len(queries), max(2**20 // len(self._rows), 1)):
            block = cdist(queries[part], self._rows, self._metric)
            rows[part] = np.argsort(block, axis=1, kind="stable")[:, :k]
            distances[part] = np.take_along_axis(block, rows[part], axis=1)
        return distances, rows


def build_index(X: Floats, metric: str = "euclidean") -> Index:
    return Index(X, metric)
