"""Indexes over dense rows of numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skcourse._core.compile import compiled
from skcourse._core.pairwise import plain
from skcourse._core.types import Floats, Indices, Matrix
from skcourse._search.distances import COSINE, MINKOWSKI, dense_distances
from skcourse._search.index import Found, Index, scan, search_by_shortlist
from skcourse._search.shortlists import ProductShortlist, TreeShortlist, nearby_together

EPS = float(np.finfo(np.float64).eps)

_SAMPLE = 64
_FARTHEST = 1e12
_TREE_ROUNDING = 1e-10

# Up to this power no gap between points overflows in the tree, and only those below 1e-15 vanish.
_HIGHEST_POWER = 20


@dataclass(frozen=True)
class Method:
    """How to search. It decides the speed, and never the answer."""

    algorithm: str = "auto"
    leaf_size: int = 30

    def wants_tree(self, n_rows: int, width: int, p: float) -> bool:
        if self.algorithm != "auto":
            return self.algorithm != "brute"
        # A tree's work doubles with each column. Its rival is much faster when p is 2.
        return width <= 3 or (width < 32 and n_rows >= 2**width * (400 if p == 2 else 20))


class DenseIndex(Index):
    """Measures all pairs, by one of the kinds in `skcourse._search.distances`."""

    def __init__(self, X: Matrix, kind: int, p: float = 2.0, weights: Floats | None = None) -> None:
        self._weights = np.ones(X.shape[1]) if weights is None else plain(weights)
        self._rows, self._kind, self._p, self.n_rows = self.prepare(X), kind, float(p), X.shape[0]

    def prepare(self, queries: Matrix) -> Floats:
        if queries.shape[1] != len(self._weights):
            raise ValueError(f"X has {queries.shape[1]} columns, not {len(self._weights)}.")
        return plain(queries)

    def search(self, queries: Floats, k: int) -> Found:
        return self.scan(queries, k)

    def scan(self, queries: Floats, k: int) -> Found:
        def block(batch: Floats, part: slice) -> Floats:
            return self.measure(batch, np.arange(part.start, part.stop)[None])

        return scan(block, queries, self.n_rows, k)

    def measure(self, queries: Floats, rows: Indices) -> Floats:
        out = np.zeros((len(queries), rows.shape[1]))
        dense_distances(self._kind, self._p, self._weights, queries, self._rows, rows, out)
        return out


class MinkowskiIndex(DenseIndex):
    """(Σ w_j |x_j − z_j|^p)^(1/p), for positive weights.

    Shortlists are drawn up among *points*: the rows centred, weighted and scaled to about size 1.
    """

    _kind = MINKOWSKI

    def __init__(self, X: Matrix, p: float, method: Method, weights: Floats | None = None) -> None:
        super().__init__(X, self._kind, p, weights)
        stretch = self._weights ** (1 / max(p, 1))
        sample = self._coordinates(self._rows[:: -(-self.n_rows // _SAMPLE)])
        self._centre, self._unit = _centre_and_size(sample, stretch)
        self._factors = stretch / self._unit
        self._lister: Any = None
        if (1 <= p <= _HIGHEST_POWER or p == np.inf) and method.wants_tree(
            self.n_rows, len(stretch), p
        ):
            self._lister = TreeShortlist(self._rows, self._points, p, method.leaf_size)
        elif p == 2:
            self._lister = ProductShortlist(self._rows, self._points)
        self.batch = self._lister.batch if self._lister else 0
        self.longest_list = self._lister.longest_list if self._lister else 0

    def search(self, queries: Floats, k: int) -> Found:
        if not isinstance(self._lister, TreeShortlist) or len(queries) < self.batch:
            return search_by_shortlist(self, queries, k)
        order = nearby_together(self._points(queries))
        distances, rows = search_by_shortlist(self, queries.take(order, axis=0), k)
        back = np.argsort(order)
        return distances.take(back, axis=0), rows.take(back, axis=0)

    def shortlist(self, queries: Floats, length: int) -> tuple[Indices, Floats]:
        points = self._points(queries)
        rows, floor = self._lister(points, length)
        # Each coordinate of a point is rounded, and so are the tree's sums.
        floor = floor * (1 - _TREE_ROUNDING) - 16 * EPS * (1 + np.einsum("ij->i", np.abs(points)))
        with np.errstate(over="ignore"):
            return rows, np.maximum(floor, 0.0) * self._unit

    def _coordinates(self, X: Floats) -> Floats:
        return X

    def _points(self, X: Floats) -> Floats:
        points = np.empty(X.shape)
        _standardise(self._coordinates(X), self._centre, self._factors, points)
        return points


class CosineIndex(MinkowskiIndex):
    """1 − cos(x, z), which is half the squared Euclidean distance between the two directions."""

    _kind = COSINE

    def __init__(self, X: Matrix, method: Method) -> None:
        super().__init__(X, 2.0, method)

    def prepare(self, queries: Matrix) -> Floats:
        """Scale each row by a power of two: that rounds nothing, and keeps its square in range."""
        rows = super().prepare(queries)
        return np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1])

    def shortlist(self, queries: Floats, length: int) -> tuple[Indices, Floats]:
        rows, floor = super().shortlist(queries, length)
        return rows, floor**2 / 2 - 8 * (queries.shape[1] + 2) * EPS

    def _coordinates(self, X: Floats) -> Floats:
        lengths = np.sqrt(np.einsum("ij,ij->i", X, X))
        return X / np.where(lengths > 0, lengths, 1.0)[:, None]


def _centre_and_size(sample: Floats, stretch: Floats) -> tuple[Floats, float]:
    """Medians, which an outlier cannot move."""
    centre = np.sort(sample, axis=0)[len(sample) // 2]
    with np.errstate(over="ignore"):
        sizes = (np.abs(sample - centre) * stretch).max(axis=1)
    sizes = np.sort(sizes[sizes > 0])
    return centre, min(max(sizes[len(sizes) // 2], 1e-250), 1e250) if len(sizes) else 1.0


@compiled()
def _standardise(X: Floats, centre: Floats, factors: Floats, points: Floats) -> None:
    for i in range(len(X)):
        for j in range(len(centre)):
            # Clipping an outlier only brings points closer, so every floor stays a floor.
            value = (X[i, j] - centre[j]) * factors[j]
            value = value if value < _FARTHEST else _FARTHEST  # NaN too
            points[i, j] = value if value > -_FARTHEST else -_FARTHEST
