"""Windowed sums in one or two dimensions through a grid and the FFT, with a bound on their error.

Each row is spread over the four nearest nodes of each axis, with the weights of cubic
interpolation. One convolution gives the sums at the nodes, and a query reads them back with the
same weights. For one row and one query this interpolates the window twice, and the error is bounded
through the window's fourth differences near their offset. A second convolution adds up those
bounds, so every answer comes with its own.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from skcourse._native import binning
from skcourse._spatial.windows import GAUSSIAN, LOG_NEGLIGIBLE, Window
from skcourse._utils.arrays import EPS, Floats
from skcourse._utils.threads import checkpoint

MOST_CELLS = 2**22
# Beyond so many cells for each row, in one and in two dimensions, exact sums are cheaper.
_CELLS_PER_ROW = {1: 4, 2: 64}
_ALWAYS_AFFORDABLE = 2**17

# The weights of the four nodes as polynomials in the position within a cell, lowest power first.
_LAGRANGE = np.array([[0, -2, 3, -1], [6, -3, -6, 3], [0, 6, 3, -3], [0, -1, 0, 1]]) / 6

_COARSEST = 4.0  # cells to a bandwidth
_MARGIN = 4  # cells around a window, for the stencils of a row and of a query
# The error for each unit of fourth difference. A smooth window errs by 3/128 in each of the two
# interpolations. One with a corner or a step can err by nearly the whole difference.
_SMOOTH_ERROR, _ROUGH_ERROR = 0.1, 1.0
# The tails have the largest relative error. Cells for them are cheap in one dimension only.
_REFINEMENT = {1: 4.0, 2: 1.4}


@dataclass(frozen=True)
class Grid:
    origin: Floats
    step: Floats
    sums: Floats  # at each node; one dimension is stored as a single column
    errors: Floats  # the bound for a query in each cell
    rounding: float  # a bound on the relative error from adding up the rows

    def read(self, queries: Floats) -> tuple[Floats, Floats]:
        """The sums, and bounds on their errors. The bound is infinite off the grid."""
        sums, errors = np.zeros(len(queries)), np.full(len(queries), np.inf)
        grid = (self.origin, 1 / self.step, self.sums, self.errors)
        binning.interpolate(queries, *grid, sums, errors)
        return sums, errors + self.rounding * np.abs(sums)


def build_grid(
    points: Floats, shares: Floats, widths: Floats, window: Window, p: float, tolerance: float
) -> Grid | None:
    """A grid that keeps most relative errors below `tolerance`, or None if it would not pay."""
    low, high = np.array([(column.min(), column.max()) for column in points.T]).T
    with np.errstate(over="ignore"):
        span = (high - low) / widths
    fineness = _choose_fineness(span, window, p, tolerance, len(points))
    if fineness is None:
        return None
    heights, bounds = _tabulate(window, p, fineness, len(span))
    step, border = widths / fineness, len(heights) // 2
    shape = [fft.next_fast_len(int(cells) + 2 * border + 2, real=True) for cells in span * fineness]
    origin = low - border * step
    # Far from 0, the rounding of `origin` could eat up the border that keeps the stencils inside.
    if not np.all(np.abs((low - origin) / step - border) < 0.5):
        return None
    spread, counts = _bin(points, shares, origin, 1 / step, shape)
    noise = 16 * EPS * np.linalg.norm(spread) * np.linalg.norm(heights)
    errors = np.abs(_convolve(counts, bounds)) + noise + 2 * math.exp(LOG_NEGLIGIBLE)
    return Grid(origin, step, _convolve(spread, heights), errors, EPS * (len(points) + max(shape)))


def _choose_fineness(
    span: Floats, window: Window, p: float, tolerance: float, n_rows: int
) -> float | None:
    """How many cells make a bandwidth."""
    dimension = len(span)
    cells = min(MOST_CELLS, max(_CELLS_PER_ROW[dimension] * n_rows, _ALWAYS_AFFORDABLE))
    finest = math.prod((cells ** (1 / dimension) / (span + 2 * window.reach())).tolist())
    finest **= 1 / dimension
    fineness = _COARSEST
    while fineness <= finest and span.max() * fineness < cells / 16 ** (dimension - 1):
        heights, bounds = _tabulate(window, p, fineness, dimension)
        excess = bounds.sum() / heights.sum() / tolerance
        if excess <= 1:
            return min(fineness * _REFINEMENT[dimension], finest)
        fineness *= max(excess**0.25, 1.1)  # no window's error falls faster than the fourth power
    return None


def _tabulate(window: Window, p: float, fineness: float, dimension: int) -> tuple[Floats, Floats]:
    """The window at each offset between nodes, and the largest error at each between cells."""
    half = math.ceil(window.reach() * fineness) + _MARGIN
    line = np.abs(np.arange(-half, half + 1.0)) / fineness
    offsets = np.meshgrid(line, line if dimension == 2 else [0.0], indexing="ij")
    heights = np.exp(window.log_profile(np.asarray(np.linalg.norm(offsets, p, axis=0))))
    is_smooth = window.code == GAUSSIAN and (p == 2 or dimension == 1)
    bounds = np.zeros_like(heights)
    for axis in range(dimension):
        differences = np.abs(ndimage.convolve1d(heights, [1.0, -4.0, 6.0, -4.0, 1.0], axis))
        # Two stencils reach three nodes each way, and a corner may lie at any of them. Along its
        # own axis, a difference covers two of the three.
        cells = [3 if is_smooth or other == axis else 7 for other in range(2)]
        bounds += ndimage.maximum_filter(differences, cells)
    return heights, bounds * (_SMOOTH_ERROR if is_smooth else _ROUGH_ERROR)


def _convolve(grid: Floats, table: Floats) -> Floats:
    """Convolve with a table whose centre is offset 0. The grid's empty border stops any wrap."""
    checkpoint()
    axes = (0,) if grid.shape[1] == 1 else (0, 1)
    shape = grid.shape[: len(axes)]
    product = fft.rfftn(grid, shape, axes) * fft.rfftn(table, shape, axes)
    centre = [-(length // 2) for length in table.shape]
    return np.ascontiguousarray(np.roll(fft.irfftn(product, shape, axes), centre, (0, 1)))


def _bin(
    points: Floats, shares: Floats, origin: Floats, inverse: Floats, shape: list[int]
) -> tuple[Floats, Floats]:
    """The weight that the rows spread to each node, and the weight that lies in each cell."""
    if len(shape) == 2:
        spread, counts = np.zeros((2, *shape))
        binning.scatter(points, shares, origin, inverse, spread, counts)
        return spread, counts
    # The stencil is a cubic in the position within a cell, so four sums of powers determine it.
    powers = np.zeros((shape[0], 4))
    binning.sum_powers(points[:, 0], shares, origin[0], inverse[0], powers)
    spread = sum(np.roll(powers @ cubic, node) for node, cubic in enumerate(_LAGRANGE, -1))
    return np.reshape(spread, (-1, 1)), powers[:, :1]
