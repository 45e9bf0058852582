"""Indexes over dense rows of numbers."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from skcourse._core.pairwise import plain
from skcourse._core.types import Floats, Indices, Matrix
from skcourse._search.distances import COSINE, MINKOWSKI, dense_distances
from skcourse._search.index import Found, Index, scan, search_by_shortlist
from skcourse._search.shortlists import ProductShortlist, TreeShortlist

EPS = float(np.finfo(np.float64).eps)

_SAMPLE = 64
_FARTHEST = 1e12
_TREE_ROUNDING = 1e-10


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
        self._rows, self._kind, self._p, self.n_rows = self.prepare(X), kind, float(p), X.shape[0]
        self._weights = np.ones(X.shape[1]) if weights is None else plain(weights)

    def prepare(self, queries: Matrix) -> Floats:
        return plain(queries)

    def search(self, queries: Floats, k: int) -> Found:
        return self.scan(queries, k)

    def scan(self, queries: Floats, k: int) -> Found:
        def block(batch: Floats, part: slice) -> Floats:
            return self.measure(batch, np.arange(part.start, part.stop)[None])

        return scan(block, queries, self.n_rows, k)

    def measure(self, queries: Floats, rows: Indices) -> Floats:
        if queries.shape[1] != self._rows.shape[1]:
            raise ValueError(f"X has {queries.shape[1]} columns, not {self._rows.shape[1]}.")
        out = np.zeros((len(queries), rows.shape[1]))
        dense_distances(self._kind, self._p, self._weights, queries, self._rows, rows, out)
        return out


class EmbeddedIndex(DenseIndex):
    """Draws up shortlists among points whose p-norm distances bound the true ones from below."""

    _lister: TreeShortlist | ProductShortlist

    def _choose_shortlist(self, method: Method) -> None:
        self.batch = self.longest_list = 0
        if self._p >= 1 and method.wants_tree(*self._rows.shape, self._p):
            self._lister = TreeShortlist(self._rows, self._embed, self._p, method.leaf_size)
        elif self._p == 2:
            self._lister = ProductShortlist(self._rows, self._embed)
        else:
            return
        self.batch, self.longest_list = self._lister.batch, self._lister.longest_list

    @abstractmethod
    def _embed(self, X: Floats) -> Floats: ...

    @abstractmethod
    def _true_floor(self, floor: Floats) -> Floats:
        """The least distance between two rows whose points are this far apart."""

    def search(self, queries: Floats, k: int) -> Found:
        return search_by_shortlist(self, queries, k)

    def shortlist(self, queries: Floats, length: int) -> tuple[Indices, Floats]:
        points = self._embed(queries)
        rows, floor = self._lister(points, length)
        # Embedding rounds each coordinate, and the tree rounds its sums.
        floor = floor * (1 - _TREE_ROUNDING) - 16 * EPS * np.einsum("ij->i", np.abs(points))
        with np.errstate(over="ignore"):
            return rows, self._true_floor(np.maximum(floor, 0.0))


class MinkowskiIndex(EmbeddedIndex):
    """(Σ w_j |x_j − z_j|^p)^(1/p), for positive weights."""

    def __init__(self, X: Matrix, p: float, method: Method, weights: Floats | None = None) -> None:
        super().__init__(X, MINKOWSKI, p, weights)
        sample = np.sort(self._rows[:: -(-self.n_rows // _SAMPLE)], axis=0)
        self._centre = sample[len(sample) // 2]
        with np.errstate(over="ignore"):
            stretch = self._weights ** (1 / max(p, 1))
            sizes = (np.abs(sample - self._centre) * stretch).max(axis=1)
        sizes = np.sort(sizes[sizes > 0])
        self._unit = np.clip(sizes[len(sizes) // 2], 1e-250, 1e250) if len(sizes) else 1.0
        self._factors = stretch / self._unit
        self._choose_shortlist(method)

    def _embed(self, X: Floats) -> Floats:
        with np.errstate(over="ignore"):
            points = X - self._centre
            points *= self._factors
        # Clipping an outlier only brings points closer, so every floor stays a floor.
        return points.clip(-_FARTHEST, _FARTHEST, out=points)

    def _true_floor(self, floor: Floats) -> Floats:
        return floor * self._unit


class CosineIndex(EmbeddedIndex):
    """1 − cos(x, z), which is half the squared distance between the two directions."""

    def __init__(self, X: Matrix, method: Method) -> None:
        super().__init__(X, COSINE)
        self._choose_shortlist(method)

    def prepare(self, queries: Matrix) -> Floats:
        """Scale each row by a power of two: that rounds nothing, and keeps its square in range."""
        rows = plain(queries)
        return np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1])

    def _embed(self, X: Floats) -> Floats:
        lengths = np.sqrt(np.einsum("ij,ij->i", X, X))
        return X / np.where(lengths > 0, lengths, 1.0)[:, None]

    def _true_floor(self, floor: Floats) -> Floats:
        return floor**2 / 2 - 8 * (self._rows.shape[1] + 2) * EPS
