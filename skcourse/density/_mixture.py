"""A fitted kernel density: one window on each row, over the whole space or folded into a box.

Mass that would leave a box is folded back at the walls, as often as it takes. The density at x is
then the sum of the unbounded density over all mirror images of x, and its mass is exactly 1.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from skcourse._spatial.metrics import Metric, inverse_transpose
from skcourse._spatial.window_sums import WindowSums
from skcourse._spatial.windows import LOG_NEGLIGIBLE, PARZEN, TOPHAT, Window
from skcourse._utils.arrays import Floats, Indices
from skcourse._utils.copies import find_distinct
from skcourse._utils.threads import blocks, map_blocks
from skcourse._utils.validation import column_name

# A row exactly on the edge is outside the top hat and inside Parzen's cube. Where distances are
# divided before they are compared, rounding must not decide that.
_EDGE_FACTORS = {TOPHAT: 1 - 2.0**-49, PARZEN: 1 + 2.0**-49}

MOST_IMAGES = 100_000


class Mixture:
    """The density of x_j + r_j · u @ shape, with row j drawn by `shares` and u from the window.

    `bandwidth` is a number, one for each column, or the Cholesky factor of a matrix. `radii` are
    the r_j, which are 1 by default.
    """

    def __init__(
        self,
        rows: Floats,
        shares: Floats,
        window: Window,
        metric: Metric,
        bandwidth: float | Floats,
        radii: Floats | None,
    ) -> None:
        self.rows, self.shares, self.window, self.metric = rows, shares, window, metric
        self.dimension, self.p = rows.shape[1], window.norm(metric.norm)
        self._radii, self._whitening = radii, metric.stretch
        unit, self._factor = np.ones(self.dimension), 1.0
        if np.ndim(bandwidth) == 2:
            self._whitening = inverse_transpose(np.asarray(bandwidth))
        elif np.ndim(bandwidth) == 1:
            unit = np.asarray(bandwidth)
        else:
            # Dividing by a power of 2 is exact, and keeps the squares of distances in range.
            typical = float(bandwidth if radii is None else np.median(radii))
            unit *= math.ldexp(0.5, math.frexp(typical)[1])
            self._factor = float(bandwidth / unit[0]) if radii is None else 1.0
        if radii is not None:
            self._radii = radii / unit[0]
        if np.ndim(bandwidth) or radii is not None:
            self._factor *= _EDGE_FACTORS.get(window.code, 1.0)
        distances = None if metric.is_norm else metric.distances
        settings = (window, self.p, unit, self._radii, distances, metric.on_sphere)
        self._sums = WindowSums(self.whitened(rows), shares, *settings)
        self._log_constant = window.log_constant(self.dimension, self.p) - np.log(unit).sum()
        if self._whitening is not None:
            self._log_constant += np.linalg.slogdet(self._whitening)[1]

    def whitened(self, X: Floats) -> Floats:
        return X if self._whitening is None else (X - self.rows[0]) @ self._whitening

    @property
    def log_peak(self) -> float:
        """A bound on the log of the density anywhere."""
        narrowest = self._factor * (1.0 if self._radii is None else self._radii.min())
        return self._log_constant - self.dimension * math.log(narrowest)

    def extents(self) -> Floats:
        """How far along each column a point at t = 1 can lie from its row."""
        dual = math.inf if self.p <= 1 else 1 / (1 - 1 / self.p)
        widest = 1.0 if self._radii is None else self._radii.max()
        if self._whitening is None:
            return widest * self._factor * self._sums.unit
        return widest * np.linalg.norm(self._unwhitened(np.eye(self.dimension)), dual, axis=0)

    def log_density(self, X: Floats, rtol: float = 0.0, atol: float = 0.0) -> Floats:
        log_height = self._log_constant - self.dimension * math.log(self._factor)
        atol = math.exp(min(math.log(atol) - log_height, 0.0)) if atol else 0.0
        return log_height + self._sums.log_sums(self.whitened(X), self._factor, rtol, atol)

    def log_densities(self, X: Floats, bandwidths: Floats) -> Floats:
        """A column for each of the rising `bandwidths`, in place of this mixture's single one."""
        factors = bandwidths / self._sums.unit[0]
        log_heights = self._log_constant - self.dimension * np.log(factors)
        return log_heights + self._sums.log_table(self.whitened(X), factors)

    def left_out_log_densities(self, bandwidths: Floats) -> Floats:
        """The same at each of the equally weighted rows, without that row. Its copies stay."""
        factors, points, n = bandwidths / self._sums.unit[0], self._sums.points, len(self.rows)
        kind = find_distinct(points)[1]
        with np.errstate(divide="ignore"):
            of_copies = np.log((np.bincount(kind)[kind, None] - 1) / n)
        sums = np.logaddexp(self._sums.log_table(points, factors, skip_copies=True), of_copies)
        return self._log_constant - self.dimension * np.log(factors) + sums + math.log(n / (n - 1))

    def widths(self) -> Floats:
        """In one dimension, the bandwidth of each row or of them all, in the units of the data."""
        return self._unwhitened(np.ones((1, 1)))[0] * (1.0 if self._radii is None else self._radii)

    def ends(self, log_heights: Floats) -> Floats:
        """In one dimension, the lows and the highs beyond which all windows are below these."""
        x, widths = self.rows[:, 0], self.widths()
        if self.window.is_compact:
            return np.outer([np.min(x - widths), np.max(x + widths)], np.ones(len(log_heights)))
        reach = self.window.reach(log_heights) * widths.max()
        return np.array([x.min() - reach, x.max() + reach])

    def cdf(self, x: Floats) -> Floats:
        """In one dimension, the mass to the left of each x."""
        widths = self.widths()

        def block(part: slice) -> Floats:
            with np.errstate(over="ignore"):
                t = (x[part, None] - self.rows[:, 0]) / widths
                tails = self.window.tail(np.abs(t))
            return np.where(t > 0, 1 - tails, tails) @ self.shares

        return np.concatenate(
            map_blocks(block, len(x), 20 * len(self.rows), width=4 * len(self.rows))
        )

    def draw(self, count: int, rng: np.random.RandomState) -> Floats:
        ends = np.cumsum(self.shares)
        places, points = rng.uniform(size=count) * ends[-1], np.empty((count, self.dimension))
        for part in blocks(count, width=self.dimension):
            chosen = np.searchsorted(ends[:-1], places[part], side="right")
            offsets = self._unwhitened(self.window.draw(len(chosen), self.dimension, self.p, rng))
            if self._radii is not None:
                offsets *= self._radii[chosen, None]
            points[part] = self.rows[chosen] + offsets
        return points

    def _unwhitened(self, offsets: Floats) -> Floats:
        """Turn offsets in bandwidths into offsets in the units of the data."""
        offsets = offsets * (self._factor * self._sums.unit)
        return offsets if self._whitening is None else offsets @ np.linalg.inv(self._whitening)


def check_bounds(bounds: Any, rows: Floats, original: Any) -> Floats:
    """Return (low, high) for each column, with infinities at the open ends."""
    try:
        pairs = np.broadcast_to(np.array(bounds, dtype=object), (rows.shape[1], 2))
        box = np.where(np.equal(pairs, np.array(None)), [-np.inf, np.inf], pairs).astype(float)
        is_valid = np.shape(bounds)[-1] == 2 and bool(np.all(box[:, 0] < box[:, 1]))
    except (ValueError, TypeError):
        is_valid = False
    if not is_valid:
        raise ValueError(
            f"bounds must be one pair (low, high), or a pair for each of the {rows.shape[1]} "
            f"columns of X, with low < high and None for an open end. Got {bounds!r}."
        )
    for column, (low, high) in enumerate(box):
        values = rows[:, column]
        if len(outside := values[(values < low) | (values > high)]):
            raise ValueError(
                f"X holds {outside[0]} in {column_name(original, column)}, outside its bounds "
                f"({low}, {high}). Widen the bounds, or drop such rows."
            )
    # Each wall gives an image at any bandwidth, so this need not wait for one to be chosen.
    _refuse_too_many(math.prod((1.0 + np.isfinite(box).sum(axis=1)).tolist()))
    return box


def _refuse_too_many(images: float) -> None:
    if images > MOST_IMAGES:
        raise ValueError(
            f"These bounds need at least {images:.3g} mirror images of each point, and the limit "
            f"is {MOST_IMAGES}. Use fewer bounds, or if the window is wider than the box, a "
            "compact kernel or a smaller bandwidth."
        )


class Reflected:
    """A mixture folded into a box."""

    def __init__(self, mixture: Mixture, box: Floats) -> None:
        self._mixture, self._box, self._extents = mixture, box, mixture.extents()
        with np.errstate(over="ignore"):
            boxes = mixture.window.reach() * self._extents / (box[:, 1] - box[:, 0])
        # How many mirrored boxes a window reaches on each side of a column.
        walls, self._folds = np.isfinite(box).sum(axis=1), np.floor(boxes) + 1
        _refuse_too_many(math.prod((1 + self._folds * walls).tolist()))
        # In the far tails, the nearest row may itself be a whole box away.
        self._folds += (walls == 2) * (not mixture.window.is_compact)
        self._n_images = math.prod((1 + self._folds * walls).tolist())

    def log_density(self, X: Floats, rtol: float = 0.0, atol: float = 0.0) -> Floats:
        mixture, atol = self._mixture, atol / self._n_images
        inside = np.flatnonzero(np.all((self._box[:, 0] <= X) & (self._box[:, 1] >= X), axis=1))
        result = np.full(len(X), -np.inf)
        result[inside] = mixture.log_density(X[inside], rtol, atol)
        # An image further than this from the box adds nothing to what its point already has.
        reach = mixture.window.reach(result - mixture.log_peak + LOG_NEGLIGIBLE)
        for owners, images in self._images(inside, X[inside], reach, 0):
            result[owners] = np.logaddexp(result[owners], mixture.log_density(images, rtol, atol))
        return result

    def cdf(self, x: Floats) -> Floats:
        (low, high), cdf = self._box[0], self._mixture.cdf
        x = np.clip(x, low, high)
        mass = cdf(x)
        # Each image of x ends an image of (−∞, x]: at its right end, or mirrored, at its left.
        for fold, image in self._mirrors(x, 0):
            mass += -cdf(image) if fold % 2 else cdf(image)
        mass += np.isfinite(high) and self._folds[0] % 2
        return np.where(x == low, 0.0, np.where(x == high, 1.0, mass))

    def draw(self, count: int, rng: np.random.RandomState) -> Floats:
        points = self._mixture.draw(count, rng)
        for x, (low, high) in zip(points.T, self._box, strict=True):
            if np.isfinite(low) and np.isfinite(high):
                x[:] = high - np.abs((x - low) % (2 * (high - low)) - (high - low))
            else:
                x[:] = np.where(x < low, low + (low - x), np.where(x > high, high + (high - x), x))
        return np.clip(points, *self._box.T)

    def _images(
        self, owners: Indices, points: Floats, reach: Floats, first_column: int
    ) -> Iterator[tuple[Indices, Floats]]:
        """All images that mirror `points` in one or more of the columns from `first_column` on."""
        for column in range(first_column, points.shape[1]):
            (low, high), extent = self._box[column], self._extents[column]
            for _, image in self._mirrors(points[:, column], column):
                near = np.maximum(low - image, image - high) <= reach[owners] * extent
                if near.any():
                    mirrored = points[near]
                    mirrored[:, column] = image[near]
                    yield owners[near], mirrored
                    yield from self._images(owners[near], mirrored, reach, column + 1)

    def _mirrors(self, x: Floats, column: int) -> Iterator[tuple[int, Floats]]:
        """The images of `x` along one column, each with the number of walls that it has crossed."""
        low, high = self._box[column]
        for wall, step in ((low, low - high), (high, high - low)):
            image = x
            for fold in range(1, int(self._folds[column]) + 1 if np.isfinite(wall) else 0):
                image = wall + (wall - image)
                yield fold, image
                wall += step
