"""The search for the bandwidths that minimise a criterion.

A criterion may have several minima, so a scan over a common factor comes first. Brent's method then
refines that factor. With several columns, L-BFGS sets their proportions under the Gaussian window,
the one whose criterion is smooth, and any other window then finds its own common factor.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from skcourse._core.progress import Report
from skcourse._core.ranks import quantiles
from skcourse._core.types import Floats
from skcourse._windows import WINDOWS, standard_deviations
from skcourse.smoothing._criteria import Criterion, Progress
from skcourse.smoothing._sample import Sample
from skcourse.smoothing._smooth import Smoother

_NORMAL_IQR = 1.349
_MAX_STEPS = 500

# The search works in octaves: the log₂ of a bandwidth over its column's spread.
_LIMIT = 40
_FIRST_TOP = 1
_WORTH_EXTENDING = 1e-7
_PRECISION = 1e-3
# Under a compact window the criterion has a kink or a step wherever the edge meets a row.
_COMPACT_STEP = 1 / 4


@dataclass(frozen=True)
class Selection:
    bandwidths: Floats
    converged: bool


def column_spreads(sample: Sample) -> Floats:
    """Each column's standard deviation, or less where outliers inflate it. 0 if it is constant."""
    # Repeating every row must not move the search, so these add up to the distinct rows.
    counts = sample.counts * (len(sample.copies) / sample.copies.sum())
    deviations = standard_deviations(sample.columns.T, counts)
    middles = [np.ptp(quantiles(column, counts, [0.25, 0.75])) for column in sample.columns]
    robust = np.array(middles) / _NORMAL_IQR
    return np.where(robust > deviations * 2.0**-_LIMIT, np.minimum(robust, deviations), deviations)


def select_bandwidths(
    smoother: Smoother, name: str, subsample: int | None, report: Report
) -> Selection:
    """Minimise the criterion `name`. The smoother's `widths` are the columns' spreads, all > 0."""
    sample, window, spreads = smoother.sample, smoother.window, smoother.widths
    dimension, converged, progress = len(spreads), True, Progress(report)
    # The scan reaches down to the spacing of the rows.
    bottom = math.floor(-math.log2(len(sample.weights)) / dimension) - 1
    if dimension > 1:
        gaussian = replace(smoother, window=WINDOWS["gaussian"])
        criterion = Criterion(gaussian, name, subsample, progress)
        octaves = np.arange(bottom, _FIRST_TOP + 1.0)
        start = octaves[_best(criterion.along(2**octaves))]
        found = _descend(criterion, spreads, start)
        if window == gaussian.window:
            return found
        spreads, converged, bottom = found.bandwidths, found.converged, -2
    spreads = spreads * window.from_gaussian(dimension)
    criterion = Criterion(replace(smoother, widths=spreads), name, subsample, progress)
    step = _COMPACT_STEP if window.is_compact else 1.0
    octaves, values = _scan(criterion, bottom, step)
    if window.is_compact:
        octaves = octaves[_best(values)] + np.linspace(-step, step, 17)
        values = criterion.along(2**octaves)
    return Selection(spreads * 2 ** _refine(criterion, octaves, values), converged)


def _best(values: Floats) -> int:
    """Of values that are equal but for rounding, the last: the smoothest fit."""
    return int(np.flatnonzero(values <= values.min() + 1e-10)[-1])


def _scan(criterion: Criterion, bottom: int, step: float) -> tuple[Floats, Floats]:
    """The criterion on a grid of octaves, which grows while an end of it is clearly the best."""
    octaves = np.arange(bottom, _FIRST_TOP + step, step, dtype=float)
    values = criterion.along(2**octaves)
    for end, inner, outward in ((0, slice(1, None), -step), (-1, slice(-1), step)):
        while abs(octaves[end]) < _LIMIT and values[end] < values[inner].min() - _WORTH_EXTENDING:
            more = octaves[end] + outward * np.arange(1, 3)
            values = np.append(values, criterion.along(2**more))
            octaves = np.append(octaves, more)
            order = np.argsort(octaves)
            octaves, values = octaves[order], values[order]
    return octaves, values


def _refine(criterion: Criterion, octaves: Floats, values: Floats) -> float:
    """The best octave between the neighbours of the grid's best."""
    best = _best(values)
    if best in (0, len(values) - 1):
        return float(octaves[best])
    result = optimize.minimize_scalar(
        lambda octave: criterion.along(np.array([2**octave]))[0],
        bounds=(octaves[best - 1], octaves[best + 1]),
        options={"xatol": _PRECISION},
    )
    return float(result.x if result.fun < values[best] else octaves[best])


def _descend(criterion: Criterion, spreads: Floats, start: float) -> Selection:
    """Give each column its own bandwidth, starting from a common octave."""

    def evaluate(octaves: Floats) -> tuple[float, Floats]:
        value, gradient = criterion.with_gradient(spreads * 2**octaves)
        return value, gradient * math.log(2)

    result = optimize.minimize(
        evaluate,
        np.full(len(spreads), start),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-_LIMIT, _LIMIT)] * len(spreads),
        options={"maxiter": _MAX_STEPS, "ftol": 1e-7, "gtol": 1e-5},
    )
    return Selection(spreads * 2**result.x, result.nit < _MAX_STEPS)
