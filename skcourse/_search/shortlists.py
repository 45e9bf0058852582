"""Two quick ways to list likely neighbours, each with a floor under the distances left out."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.spatial import cKDTree

from skcourse._core.compile import ANY_ORDER, compiled
from skcourse._core.threads import parallel_map, slices
from skcourse._core.types import Floats, Indices
from skcourse._search.heaps import empty_heaps, replace_worst
from skcourse._search.product_tile import HEIGHT, LANES, lowest_bit, next_promising_tile

# Maps rows to points of about unit size, whose squares float32 can hold.
Embedding: TypeAlias = Callable[[Floats], Floats]

_CACHED_ENTRIES = 2**15
_PACKED_ENTRIES = 2**17
_MULTIPLICATIONS_IN_A_TASK = 2**33
_UNDERFLOW = 1e-30


class TreeShortlist:
    """A k-d tree, for few columns."""

    def __init__(self, X: Floats, embed: Embedding, p: float, leaf_size: int) -> None:
        self._tree = cKDTree(embed(X), leaf_size, compact_nodes=False, balanced_tree=False)
        self._p, self.batch = p, 1024 if X.shape[1] < 8 else 128
        self.longest_list = min(max(len(X) // 64, 32), len(X) - 1)

    def __call__(self, points: Floats, length: int) -> tuple[Indices, Floats]:
        distances, rows = self._tree.query(points, length, p=self._p)
        return rows, distances[:, -1]


class ProductShortlist:
    """Float32 products, for the Euclidean distance on many columns.

    ‖q − x‖² = ‖q‖² + ‖x‖² − 2q·x, and the last two terms are one inner product of length d + 1.
    In float32 it errs by less than γ(‖q‖² + ‖x‖²), where γ ≈ (d + 6) · 2⁻²³ covers the rounding of
    the inputs and of the sum. With both squares shrunk by 1 − γ, it is a sure lower bound.
    """

    def __init__(self, X: Floats, embed: Embedding) -> None:
        n_rows, width = X.shape
        self._shrink = 1 - 2 * math.expm1((width + 6) * 2.0**-24)
        self._order = _scattered(-(-n_rows // HEIGHT))
        self._panels = np.empty((len(self._order), width + 1, HEIGHT), dtype=np.float32)
        place = np.argsort(self._order)

        def pack(part: slice) -> None:
            points = embed(X[part.start * HEIGHT : part.stop * HEIGHT])
            _pack_rows(points, self._shrink, place[part], self._panels)

        parallel_map(pack, slices(len(place), max(_PACKED_ENTRIES // (width * HEIGHT), 1)))
        self.batch = int(np.clip(_MULTIPLICATIONS_IN_A_TASK // X.size // LANES * LANES, LANES, 256))
        self.longest_list = n_rows // 8

    def __call__(self, points: Floats, length: int) -> tuple[Indices, Floats]:
        groups = -(-len(points) // LANES)
        lines = np.zeros((groups * LANES, points.shape[1] + 1), dtype=np.float32)
        lines[: len(points), :-1], lines[:, -1] = -2 * points, 1.0
        queries = _aligned((groups, lines.shape[1], LANES))
        queries[:] = lines.reshape(groups, LANES, -1).transpose(0, 2, 1)
        limits = np.full((groups, LANES), -np.inf, dtype=np.float32)
        limits.ravel()[: len(points)] = np.inf
        scores, rows = empty_heaps(len(points), length)
        tile = _aligned((HEIGHT, LANES))
        _keep_lowest(self._panels, self._order, queries, limits, tile, scores, rows)
        squares = scores[:, 0] + self._shrink * np.einsum("ij,ij->i", points, points)
        return rows, np.sqrt(np.maximum(squares - _UNDERFLOW, 0.0))


def nearby_together(points: Floats) -> Indices:
    """An order in which each query finds the previous one's part of a tree still in the cache."""
    return cKDTree(points, 32, compact_nodes=False, balanced_tree=False).indices


def _scattered(count: int) -> Indices:
    """An order that samples evenly. In sorted data, each row would beat all those before it."""
    return np.argsort(np.arange(count) * ((5**0.5 - 1) / 2) % 1.0)


def _aligned(shape: tuple[int, ...]) -> Any:
    """An empty float32 array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.empty(size + 16, dtype=np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size].reshape(shape)


@compiled(ANY_ORDER)
def _pack_rows(points: Floats, shrink: float, place: Indices, panels: Any) -> None:
    """Write each point as (x, shrink · ‖x‖²). What pads the last panel scores infinity."""
    for row in range(len(place) * HEIGHT):
        panel, slot, square = place[row // HEIGHT], row % HEIGHT, 0.0
        for j in range(points.shape[1]):
            value = points[row, j] if row < len(points) else 0.0
            panels[panel, j, slot] = value
            square += value * value
        panels[panel, points.shape[1], slot] = shrink * square if row < len(points) else np.inf


@compiled()
def _keep_lowest(
    panels: Any, order: Indices, queries: Any, limits: Any, tile: Any, best: Floats, rows: Indices
) -> None:
    """Fill each query's heap with its lowest scores. All queries visit a stretch while cached."""
    stretch = max(_CACHED_ENTRIES // (panels.shape[1] * HEIGHT), 1)
    for start in range(0, len(panels), stretch):
        end = min(start + stretch, len(panels))
        for group in range(len(queries)):
            panel = start
            while panel < end:
                panel, lanes = next_promising_tile(panels, panel, end, queries, group, limits, tile)
                while lanes:
                    lane = lowest_bit(lanes)
                    lanes &= lanes - 1
                    query = group * LANES + lane
                    for slot in range(HEIGHT):
                        if tile[slot, lane] < limits[group, lane]:
                            score, row = np.float64(tile[slot, lane]), order[panel] * HEIGHT + slot
                            replace_worst(best, rows, query, best.shape[1], score, row)
                            limits[group, lane] = best[query, 0]
                panel += 1
