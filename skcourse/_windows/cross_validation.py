"""Gaussian bandwidths by leave-one-out cross-validation.

Each column is measured in its own spread, and one factor h on all of them is chosen. With f the
estimate and f₋ᵢ the estimate without row i and its copies,

    least squares minimises   ∫f² − (2/n) Σ f₋ᵢ(x_i),
    likelihood maximises      Σ log f₋ᵢ(x_i).

Ties from rounding can make both criteria improve without end as h falls. So the search stops short
of the resolution of the data, and takes only a true turning point. An outlier would drag the
likelihood's h up until it is reached, so isolated rows are not scored there.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import optimize, special

from skcourse._core.progress import Report
from skcourse._core.types import Floats
from skcourse._windows.reference import robust_spread
from skcourse._windows.shapes import WINDOWS
from skcourse._windows.sums import WindowSums

_LOG_STEP = math.log(2) / 2  # ∫f² needs the sums at √2·h, which are then the next point's
_ISOLATED = 3.0  # times the larger of the spread and the usual gap between neighbours
_WIDEST = 6.0  # likewise
_SMALLEST_GAP = 1e-30  # in spreads
_TOLERANCE = 1e-6  # of each sum, which lets large data in one or two dimensions use a grid
_HOPELESS = 1e10  # the least-squares loss of an estimate that is worse than f = 0


def cross_validated(
    rows: Floats, counts: Floats, observations: Floats, likelihood: bool, report: Report
) -> Floats | None:
    """One bandwidth for each column, or None if ties leave the criterion no turning point.

    The `rows` are distinct. Each weighs `counts`, and is made of so many separate `observations`.
    """
    sample, dimension = _Sample(rows, counts, observations), rows.shape[1]
    loss = sample.likelihood_loss if likelihood else sample.squares_loss
    # A Gaussian of width h reaches about h·√d, and smooths out a lattice from half its spacing.
    floor = math.log(sample.usual_gap / (2 * math.sqrt(dimension)))
    ceiling = math.log(_WIDEST * max(1.0, sample.usual_gap / math.sqrt(dimension)))
    grid = np.arange(floor, ceiling + _LOG_STEP, _LOG_STEP)
    losses = np.empty(len(grid))
    for place, log_h in enumerate(grid):
        losses[place] = loss(log_h)
        report(place / len(grid) / 2)
    best = _turning_point(losses)
    if best is None:
        return None
    ends = grid[best - 1], grid[min(best + 1, len(grid) - 1)]
    # About the grid point, as the search's tolerance has a part relative to its variable.
    found = optimize.minimize_scalar(
        lambda offset: loss(grid[best] + offset),
        bounds=np.subtract(ends, grid[best]),
        options={"xatol": 1e-4},
    )
    return math.exp(grid[best] + found.x) * sample.spreads


def _turning_point(losses: Floats) -> int | None:
    """The least loss, unless that is at the floor; then the last local minimum, if any."""
    if best := int(np.argmin(losses)):
        return best
    dips = np.flatnonzero((losses[1:-1] < losses[:-2]) & (losses[1:-1] <= losses[2:]))
    return int(dips[-1]) + 1 if len(dips) else None


class _Sample:
    """The distinct rows with their `shares` of the weight, of which `tied` is never left out."""

    def __init__(self, rows: Floats, counts: Floats, observations: Floats) -> None:
        self.shares = counts / counts.sum()
        self.tied = self.shares * (1 - 1 / observations)
        self.spreads = np.array([robust_spread(column, counts) for column in rows.T])
        self.rows = (rows - rows[len(rows) // 2]) / self.spreads
        unit = np.ones(rows.shape[1])
        self._sums = WindowSums(self.rows, self.shares, WINDOWS["gaussian"], 2, unit)
        gaps = self._sums.nearest_gaps()
        self.usual_gap = max(float(np.median(gaps)), _SMALLEST_GAP)
        self.is_scored = gaps <= _ISOLATED * max(1.0, self.usual_gap)
        self._recent = lru_cache(maxsize=2)(self._compute_others)

    def likelihood_loss(self, log_h: float) -> float:
        logs, shares = self._log_sums(log_h, self.tied), self.shares * self.is_scored
        return self.rows.shape[1] * log_h - np.where(shares, logs, 0.0) @ shares / shares.sum()

    def squares_loss(self, log_h: float) -> float:
        """−log(−criterion), as the criterion itself can overflow in high dimensions.

        Both terms are divided by n², after Scott and Terrell (1987), as in R's ``bw.ucv``.
        """
        dimension = self.rows.shape[1]
        fit = special.logsumexp(self._log_sums(log_h, self.tied), b=self.shares)
        square = special.logsumexp(self._log_sums(log_h + _LOG_STEP, self.shares), b=self.shares)
        excess = square - dimension * _LOG_STEP - fit - math.log(2)
        if not excess < 0:
            return _HOPELESS
        return dimension * log_h - fit - math.log(-math.expm1(excess))

    def _log_sums(self, log_h: float, own: Floats) -> Floats:
        """At each row, the log of `own` plus the sum over the other distinct rows."""
        with np.errstate(divide="ignore"):
            return np.logaddexp(self._recent(round(log_h, 12)), np.log(own))

    def _compute_others(self, log_h: float) -> Floats:
        return self._sums.log_sums(self.rows, math.exp(log_h), _TOLERANCE, copies=self.shares)
