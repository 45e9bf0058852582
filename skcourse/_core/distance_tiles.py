"""Compiled loops over tiles of squared distances, small enough to stay in cache.

A tile holds t[i, j] = scale · ‖x_i − z_j‖². One matrix product gives it, through the expansion
‖x‖² − 2x·z + ‖z‖² about the middle of the x. That expansion cancels for an x far from the middle,
so such a row is computed again from plain differences.
"""

import numpy as np

from skcourse._core.compile import ANY_ORDER, FUSED, compiled
from skcourse._core.exponential import exp2
from skcourse._core.types import Floats
from skcourse._core.wide_vectors import use_wide_vectors

TILE_ROWS = 128
TILE_COLUMNS = 256

# The expansion errs by a few ε · |scale| · ‖x − middle‖². Up to here that is about 1e-12.
CANCELLATION_LIMIT = 2048.0

# What `sweep` makes of each tile.
DISTANCES = 0  # out[i, j] = t[i, j]
GAUSSIANS = 1  # out[i, j] = 2^t[i, j]
GAUSSIAN_SUMS = 2  # out[c, j] += Σ_i weights[i, c] · 2^t[i, j]


@compiled()
def _middle(points: Floats) -> Floats:
    """The median of three points: near enough to the mean, and unmoved by an outlier."""
    middle = np.empty(points.shape[1])
    for k in range(len(middle)):
        a, b, c = points[0, k], points[len(points) // 2, k], points[-1, k]
        middle[k] = max(min(a, b), min(max(a, b), c))
    return middle


@compiled(ANY_ORDER)
def _squared_distance(x: Floats, z: Floats) -> float:
    total = 0.0
    for k in range(len(x)):
        total += (x[k] - z[k]) * (x[k] - z[k])
    return total


@compiled(ANY_ORDER)
def _expand(
    points: Floats, middle: Floats, factor: float, scale: float, swap: np.intp, out: Floats
) -> None:
    """Write (factor · u, ‖u‖², scale) for each u = point − middle. `swap` trades the last two."""
    width = len(middle)
    for i in range(len(points)):
        norm = 0.0
        for k in range(width):
            offset = points[i, k] - middle[k]
            out[i, k] = factor * offset
            norm += offset * offset
        out[i, width + swap], out[i, width + 1 - swap] = norm, scale


@compiled(FUSED)
def _consume(tile: Floats, top: int, first: int, result: int, weights: Floats, out: Floats) -> None:
    use_wide_vectors()
    if result != DISTANCES:
        # One long loop over the tile runs a third faster than a loop for each row.
        entries = tile.reshape(tile.size)
        for k in range(len(entries)):
            entries[k] = exp2(entries[k])
    if result != GAUSSIAN_SUMS:
        for i in range(len(tile)):
            row = out[top + i, first:]
            for j in range(tile.shape[1]):
                row[j] = tile[i, j]
        return
    one_column = len(out) == 1
    if not one_column:
        sums = np.empty((len(out), tile.shape[1]))
        tile = np.dot(weights[top : top + len(tile)].T, tile, sums)
    for i in range(len(tile)):
        row, weight = (out[0, first:], weights[top + i, 0]) if one_column else (out[i, first:], 1.0)
        for j in range(tile.shape[1]):
            row[j] += weight * tile[i, j]


@compiled()
def _even_step(length: int, largest: np.intp) -> int:
    """A step that cuts `length` into nearly equal pieces, as a thin last tile is slow."""
    pieces = max(-(-length // int(largest)), 1)
    return max(-(-length // (8 * pieces)) * 8, 8)


@compiled(FUSED)
def sweep(X: Floats, Z: Floats, scale: float, result: int, weights: Floats, out: Floats) -> None:
    """Go through all pairs of an x and a z, and write the chosen `result` to `out`."""
    use_wide_vectors()
    if len(X) == 0:
        return
    middle = _middle(X)
    left = np.empty((min(len(X), TILE_ROWS), len(middle) + 2))  # rows of (−2·scale·x, ‖x‖², scale)
    right = np.empty((len(Z), len(middle) + 2))  # rows of (z, scale, ‖z‖²)
    buffer = np.empty(TILE_ROWS * TILE_COLUMNS)
    # Constants go through np.intp, or numba would compile the callee once for each value.
    _expand(Z, middle, 1.0, scale, np.intp(1), right)
    down, across = _even_step(len(X), np.intp(TILE_ROWS)), _even_step(len(Z), np.intp(TILE_COLUMNS))
    for top in range(0, len(X), down):
        height = min(down, len(X) - top)
        _expand(X[top : top + height], middle, -2.0 * scale, scale, np.intp(0), left)
        for first in range(0, len(Z), across):
            width = min(across, len(Z) - first)
            tile = buffer[: height * width].reshape(height, width)
            np.dot(left[:height], right[first : first + width].T, tile)
            for i in range(height):
                if not abs(scale) * left[i, -2] <= CANCELLATION_LIMIT:
                    for j in range(width):
                        tile[i, j] = scale * _squared_distance(X[top + i], Z[first + j])
            _consume(tile, top, first, result, weights, out)
