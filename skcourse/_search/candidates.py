"""Two quick ways to find likely neighbours, each with a lower bound on the distances left out."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.spatial import cKDTree

from skcourse._core.threads import checkpoint, parallel_map, slices
from skcourse._core.types import Floats, Indices
from skcourse._native.neighbors import TILE_QUERIES, TILE_ROWS, Heaps, keep_lowest, pack
from skcourse._search.index import STEPS_BETWEEN_CHECKS

# Maps rows to points of about unit size, whose squares float32 can hold.
Embedding: TypeAlias = Callable[[Floats], Floats]

_PACKED_ENTRIES = 2**15
_ENTRIES_WORTH_THREADS = 2**19
_STEPS_IN_A_VISIT = 200
_PRODUCTS_IN_A_STEP = 16
_LONGEST_SORTED_LIST = 80
_SCORES_AT_ONCE = 2**17
_UNDERFLOW = 1e-30


class TreeCandidates:
    """A k-d tree, for few columns. One pair of points costs it `steps` steps."""

    def __init__(self, X: Floats, embed: Embedding, p: float, leaf_size: int, steps: int) -> None:
        self._tree = cKDTree(embed(X), leaf_size, compact_nodes=False, balanced_tree=False)
        self._p, self.batch = p, 2048 if X.shape[1] < 8 or len(X) < 4096 else 256
        self.most = min(max(len(X) // 16, 32), len(X) - 1)
        self._steps = steps

    def __call__(self, points: Floats, count: int) -> tuple[Indices, Floats]:
        # SciPy cannot be interrupted. At worst a query measures every row, and those that it
        # usually visits lie scattered in memory.
        n_rows, width = self._tree.n, min(self._tree.m, 32)
        visited = min(n_rows, 2**width * (count + self._tree.leafsize))
        steps = n_rows * self._steps + visited * _STEPS_IN_A_VISIT
        rows, bounds = np.empty((len(points), count), np.intp), np.empty(len(points))
        for part in slices(len(points), max(STEPS_BETWEEN_CHECKS // steps, 1)):
            checkpoint()
            distances, rows[part] = self._tree.query(points[part], count, p=self._p)
            bounds[part] = distances[:, -1]
        return rows, bounds


class ProductCandidates:
    """Float32 products, for the Euclidean distance on many columns.

    ‖q − x‖² = ‖q‖² + ‖x‖² − 2q·x, and the last two terms are one inner product of length d + 1.
    In float32 it errs by less than γ(‖q‖² + ‖x‖²), where γ ≈ (d + 6) · 2⁻²³ covers the rounding of
    the inputs and of the sum. With both squares shrunk by 1 − γ, it is a sure lower bound.

    The rows are stored in panels of `TILE_ROWS`, column by column, as the native tile reads them.
    """

    def __init__(self, X: Floats, embed: Embedding) -> None:
        n_rows, width = X.shape
        self._shrink = 1 - 2 * math.expm1((width + 6) * 2.0**-24)
        order = _scattered(-(-n_rows // TILE_ROWS))
        place = np.argsort(order)
        self._row_at = (order[:, None] * TILE_ROWS + np.arange(TILE_ROWS)).ravel()
        self._panels = np.empty((len(order), width + 1, TILE_ROWS), dtype=np.float32)

        def fill(part: slice) -> None:
            points = embed(X[part.start * TILE_ROWS : part.stop * TILE_ROWS])
            pack(points, self._shrunk_squares(points), self._panels, place[part])

        parts = slices(len(order), max(_PACKED_ENTRIES // (width * TILE_ROWS), 1))
        if X.size < _ENTRIES_WORTH_THREADS:
            for part in parts:
                fill(part)
        else:
            parallel_map(fill, parts)
        products = STEPS_BETWEEN_CHECKS * _PRODUCTS_IN_A_STEP
        self.batch = min(max(2**26 // X.size, 256), 2048) // TILE_QUERIES * TILE_QUERIES
        self._panels_at_once = max(products // (self.batch * self._panels[0].size), 1)
        self.most = n_rows // 8 if len(self._row_at) < 2**31 else 0  # places have 32 bits

    def __call__(self, points: Floats, count: int) -> tuple[Indices, Floats]:
        select = self._in_sorted_lists if count <= _LONGEST_SORTED_LIST else self._in_heaps
        places, highest = select(-2 * points, count)
        squares = highest + self._shrunk_squares(points)
        return self._row_at.take(places), np.sqrt(np.maximum(squares - _UNDERFLOW, 0.0))

    def _in_sorted_lists(self, factors: Floats, count: int) -> tuple[Indices, Floats]:
        """The places of the `count` lowest scores for each query, and the highest of those."""
        n_queries, n_groups = len(factors), -(-len(factors) // TILE_QUERIES)
        queries = _aligned((n_groups, self._panels.shape[1], TILE_QUERIES), np.float32)
        pack(factors, np.ones(n_queries), queries, np.arange(n_groups))
        shape = n_groups, count, TILE_QUERIES
        scores, places = _aligned(shape, np.float32), _aligned(shape, np.int32)
        scores[:], places[:] = np.inf, 0
        scores[-1, :, n_queries - (n_groups - 1) * TILE_QUERIES :] = -np.inf  # padding keeps none
        for part in slices(len(self._panels), self._panels_at_once):
            checkpoint()
            keep_lowest(queries, self._panels, part.start, part.stop, scores, places)
        places = places.transpose(0, 2, 1).reshape(-1, count)
        return places[:n_queries], scores[:, -1].ravel()[:n_queries]

    def _in_heaps(self, factors: Floats, count: int) -> tuple[Indices, Floats]:
        """The same for long lists, in which an insertion would move too many entries."""
        queries = np.column_stack([factors, np.ones(len(factors))]).astype(np.float32)
        heaps = Heaps(len(queries), count)
        step = max(_SCORES_AT_ONCE // (len(queries) * TILE_ROWS), 1)
        for part in slices(len(self._panels), min(step, self._panels_at_once)):
            checkpoint()
            columns = self._panels[part].transpose(1, 0, 2).reshape(queries.shape[1], -1)
            with np.errstate(invalid="ignore"):  # some BLAS raise this flag on the padding
                heaps.push_block((queries @ columns).astype(np.float64), part.start * TILE_ROWS)
        return heaps.rows, heaps.values[:, 0]

    def _shrunk_squares(self, points: Floats) -> Floats:
        return self._shrink * np.einsum("ij,ij->i", points, points)


def nearby_together(points: Floats) -> Indices:
    """An order in which each query finds the previous one's part of a tree still in the cache."""
    return cKDTree(points, 32, compact_nodes=False, balanced_tree=False).indices


def _scattered(count: int) -> Indices:
    """An order that samples evenly. In sorted data, each row would beat all those before it."""
    return np.argsort(np.arange(count) * ((5**0.5 - 1) / 2) % 1.0)


def _aligned(shape: tuple[int, ...], dtype: Any) -> Any:
    """Room for 32-bit numbers that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.empty(size + 16, dtype)
    return room[-room.ctypes.data % 64 // 4 :][:size].reshape(shape)
