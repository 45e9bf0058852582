"""Candidates for the Euclidean distance on many columns, from products in float32.

‖q − x‖² = ‖q‖² + ‖x‖² − 2q·x, and the last two terms are one inner product of length d + 1. In
float32 it errs by less than γ(‖q‖² + ‖x‖²), where γ ≈ (d + 6) · 2⁻²³ covers the rounding of the
inputs and of the sum. With both squares shrunk by 1 − γ, it is a sure lower bound.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from skcourse._native.neighbors import TILE_QUERIES, TILE_ROWS, keep_lowest, list_below, pack
from skcourse._spatial.candidates import Candidates
from skcourse._spatial.distances import DenseRows
from skcourse._utils.arrays import Floats, Indices
from skcourse._utils.copies import scattered
from skcourse._utils.threads import blocks, map_blocks

_UNDERFLOW = 1e-30


class ProductCandidates(Candidates):
    """The rows are stored in panels of `TILE_ROWS`, column by column, as the native tile reads."""

    is_rough = True
    batch = 2 * TILE_QUERIES

    def __init__(self, rows: DenseRows) -> None:
        super().__init__(rows)
        self._shrink = 1 - 2 * math.expm1((rows.width + 6) * 2.0**-24)
        self.cost = rows.n_rows * (rows.width + 8) / 48
        # In sorted data, each row would beat all those before it.
        order = np.argsort(scattered(-(-rows.n_rows // TILE_ROWS)))
        place = np.argsort(order)
        self._row_at = (order[:, None] * TILE_ROWS + np.arange(TILE_ROWS)).ravel()
        self._panels = np.empty((len(order), rows.width + 1, TILE_ROWS), dtype=np.float32)

        def fill(part: slice) -> None:
            points = self.points(rows.X[part.start * TILE_ROWS : part.stop * TILE_ROWS])
            pack(points, self._shrunk_squares(points), self._panels, place[part])

        entries = rows.width * TILE_ROWS
        map_blocks(fill, len(order), 2 * entries, width=8 * entries)

    def nearest(self, points: Floats, count: int) -> tuple[Indices, Floats]:
        queries = self._packed(-2 * points)
        n_queries, n_groups = len(points), len(queries)
        shape = n_groups, count, TILE_QUERIES
        scores, places = _aligned(shape, np.float32), _aligned(shape, np.int32)
        scores[:], places[:] = np.inf, 0
        scores[-1, :, n_queries - (n_groups - 1) * TILE_QUERIES :] = -np.inf  # padding keeps none
        for part in self._blocks_of_panels(n_queries):
            keep_lowest(queries, self._panels, part.start, part.stop, scores, places)
        places = places.transpose(0, 2, 1).reshape(-1, count)[:n_queries]
        squares = scores[:, -1].ravel()[:n_queries] + self._shrunk_squares(points)
        return self._row_at.take(places), np.sqrt(np.maximum(squares - _UNDERFLOW, 0.0))

    def within(self, points: Floats, reach: Floats) -> tuple[Indices, Indices]:
        """Pairs of a point and a row, sorted, among which are all those within its `reach`."""
        queries = self._packed(-2 * points)
        limits = np.full((len(queries), TILE_QUERIES), -np.inf, np.float32)
        highest = reach**2 + _UNDERFLOW - self._shrunk_squares(points)
        limits.ravel()[: len(points)] = np.nextafter(highest.astype(np.float32), np.inf)
        pairs, keys = np.empty((256 * len(points), 2), np.int32), []
        for part in self._blocks_of_panels(len(points)):
            while (n_found := list_below(queries, self._panels[part], limits, pairs)) > len(pairs):
                pairs = np.empty((n_found, 2), np.int32)
            which, places = pairs[:n_found].T.astype(np.intp)
            keys.append(which << 32 | self._row_at[places + part.start * TILE_ROWS])
        ordered = np.sort(np.concatenate(keys))
        return ordered >> 32, ordered & (2**32 - 1)

    def _packed(self, factors: Floats) -> Any:
        n_groups = -(-len(factors) // TILE_QUERIES)
        queries = _aligned((n_groups, self._panels.shape[1], TILE_QUERIES), np.float32)
        pack(factors, np.ones(len(factors)), queries, np.arange(n_groups))
        return queries

    def _blocks_of_panels(self, n_queries: int) -> Iterator[slice]:
        return blocks(len(self._panels), n_queries * self.cost / len(self._panels))

    def _shrunk_squares(self, points: Floats) -> Floats:
        return self._shrink * np.einsum("ij,ij->i", points, points)


def _aligned(shape: tuple[int, ...], dtype: Any) -> Any:
    """Room for 32-bit numbers that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    room = np.empty(size + 16, dtype)
    return room[-room.ctypes.data % 64 // 4 :][:size].reshape(shape)
