"""A fitted kernel density over the whole space: one window on each row."""

import math

import numpy as np

from skcourse._core.threads import checkpoint, parallel_map, slices
from skcourse._core.types import Floats
from skcourse._windows import Window
from skcourse._windows.shapes import PARZEN, TOPHAT
from skcourse._windows.sums import WindowSums
from skcourse.density._metric import Metric, inverse_transpose

_PAIRS_IN_A_BLOCK = 2**17
_ENTRIES_IN_A_DRAW = 2**19  # more would delay Ctrl-C

# A row exactly on the edge is outside the top hat and inside Parzen's cube. Where distances are
# divided before they are compared, rounding must not decide that.
_EDGE_FACTORS = {TOPHAT: 1 - 2.0**-49, PARZEN: 1 + 2.0**-49}


class Mixture:
    """The law of x_j + r_j · u @ shape, with row j drawn by `shares` and u from the window.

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
        self.dimension, self.p = rows.shape[1], window.norm(metric.p)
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
        settings = (window, self.p, unit, self._radii, metric.distances, metric.on_sphere)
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

    def cdf(self, x: Floats) -> Floats:
        """In one dimension, the mass to the left of each x."""
        widths = self._unwhitened(np.ones((1, 1)))[0] * (
            1.0 if self._radii is None else self._radii
        )

        def block(part: slice) -> Floats:
            with np.errstate(over="ignore"):
                t = (x[part, None] - self.rows[:, 0]) / widths
                tails = self.window.tail(np.abs(t))
            return np.where(t > 0, 1 - tails, tails) @ self.shares

        step = max(_PAIRS_IN_A_BLOCK // len(self.rows), 1)
        return np.concatenate(parallel_map(block, slices(len(x), step)))

    def draw(self, count: int, rng: np.random.RandomState) -> Floats:
        ends = np.cumsum(self.shares)
        places, points = rng.uniform(size=count) * ends[-1], np.empty((count, self.dimension))
        for part in slices(count, max(_ENTRIES_IN_A_DRAW // self.dimension, 1)):
            checkpoint()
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
