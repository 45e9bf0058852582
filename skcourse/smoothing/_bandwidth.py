"""The search for the bandwidths that minimise a criterion.

A criterion may have several minima, so a scan over a common factor comes first. Brent's method then
refines that factor. With several columns, L-BFGS sets their proportions under the Gaussian window,
the one whose criterion is smooth, and any other window then finds its own common factor.
L-BFGS also sets the bandwidths of categorical columns, to which no common factor applies.

The criterion is leave-one-out, or the corrected AIC:

    cv   = log mean (y_i − f_{−i}(x_i))²
    aicc = log mean (y_i − f(x_i))² + (n + ν) / (n − ν − 2),   with ν = Σ_i l_i(x_i)

The second is from Hurvich, Simonoff and Tsai (1998). Each output is measured in its own standard
deviations, so that none outweighs the others by its unit.

A row and its copies are one observation. They are left out together, they count once in n, and
their leverage l_i is that of them all. It enters ν in proportion to their number, as their residual
enters the mean.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import optimize

from skcourse._spatial.windows import WINDOWS
from skcourse._utils.arrays import Floats, Mask
from skcourse._utils.threads import Report, blocks
from skcourse._utils.weights import robust_spread, standard_deviations
from skcourse.smoothing._local_fit import Answers, Sample, Smoother

_MAX_STEPS = 500

# The search works in octaves: the log₂ of a bandwidth over its column's spread.
_LIMIT = 40
_FIRST_TOP = 1
_WORTH_EXTENDING = 1e-7
_PRECISION = 1e-3
# Under a compact window the criterion has a kink or a step wherever the edge meets a row.
_COMPACT_STEP = 1 / 4
# A categorical column is searched in its bandwidth itself, whose log would flatten the criterion.
_FIRST_FACTOR, _LEAST_FACTOR = 0.25, 1e-6

# A mean squared residual below this is rounding, and must not decide between bandwidths.
_EXACT_FIT = 1e-24
# From n − ν − 2 this small, the penalty follows its tangent, and stays finite beyond its pole.
_SMALLEST_GAP = 0.1
_LEFT_AFTER_AN_EVALUATION = 0.95


@dataclass(frozen=True)
class Selection:
    bandwidths: Floats
    converged: bool


def column_spreads(sample: Sample) -> Floats:
    """Each column's standard deviation, or less where outliers inflate it. 0 if it is constant."""
    # Repeating every row must not move the search, so these add up to the distinct rows.
    counts = sample.counts * (len(sample.copies) / sample.copies.sum())
    deviations = standard_deviations(sample.columns.T, counts)
    robust = np.array([robust_spread(column, counts) for column in sample.columns])
    return np.where(robust > deviations * 2.0**-_LIMIT, robust, deviations)


def select_bandwidths(
    smoother: Smoother, name: str, subsample: int | None, report: Report
) -> Selection:
    """Minimise the criterion `name`. The smoother's `widths` are the columns' spreads, all > 0."""
    sample, window, spreads = smoother.sample, smoother.window, smoother.widths
    is_numeric, converged, progress = sample.is_numeric, True, Progress(report)
    dimension, spreads = max(int(is_numeric.sum()), 1), np.where(is_numeric, spreads, _FIRST_FACTOR)
    # The scan reaches down to the spacing of the rows.
    bottom = math.floor(-math.log2(len(sample.weights)) / dimension) - 1
    if dimension > 1 or not is_numeric.all():
        gaussian = replace(smoother, window=WINDOWS["gaussian"], widths=spreads)
        criterion = Criterion(gaussian, name, subsample, progress)
        octaves = np.arange(bottom, _FIRST_TOP + 1.0)
        start = octaves[_best(criterion.along(2**octaves))]
        found = _descend(criterion, spreads, start, is_numeric)
        if window == gaussian.window:
            return found
        spreads, converged, bottom = found.bandwidths, found.converged, -2
    spreads = spreads * window.from_gaussian(dimension) ** is_numeric
    criterion = Criterion(replace(smoother, widths=spreads), name, subsample, progress)
    step = _COMPACT_STEP if window.is_compact else 1.0
    octaves, values = _scan(criterion, bottom, step)
    if window.is_compact:
        octaves = octaves[_best(values)] + np.linspace(-step, step, 17)
        values = criterion.along(2**octaves)
    return Selection(spreads * 2 ** (_refine(criterion, octaves, values) * is_numeric), converged)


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


def _descend(criterion: Criterion, spreads: Floats, start: float, is_numeric: Mask) -> Selection:
    """Give each column its own bandwidth, starting from a common octave."""

    def bandwidths(point: Floats) -> Floats:
        return np.where(is_numeric, spreads * 2**point, point)

    def evaluate(point: Floats) -> tuple[float, Floats]:
        value, gradient = criterion.with_gradient(bandwidths(point))
        return value, gradient / np.where(is_numeric, 1 / math.log(2), point)

    result = optimize.minimize(
        evaluate,
        np.where(is_numeric, start, spreads),
        jac=True,
        method="L-BFGS-B",
        bounds=np.where(is_numeric[:, None], (-_LIMIT, _LIMIT), (_LEAST_FACTOR, 1)),
        options={"maxiter": _MAX_STEPS, "ftol": 1e-7, "gtol": 1e-5},
    )
    return Selection(bandwidths(result.x), result.nit < _MAX_STEPS)


class Progress:
    """Progress through a number of evaluations that is not known ahead."""

    def __init__(self, report: Report) -> None:
        self._report, self._evaluations = report, 0

    def begin(self, count: int) -> Report:
        """The report for the next `count` evaluations."""
        self._evaluations += count
        return partial(self._advance, self._evaluations - count, count)

    def _advance(self, before: int, count: int, done: float) -> None:
        self._report(1 - _LEFT_AFTER_AN_EVALUATION ** (before + count * done))


class Criterion:
    """The criterion `name`, averaged over at most `subsample` rows. All rows help to predict."""

    def __init__(
        self, smoother: Smoother, name: str, subsample: int | None, progress: Progress
    ) -> None:
        sample, n = smoother.sample, len(smoother.sample.weights)
        targets = sample.targets - sample.targets[:, [np.argmax(sample.weights)]]
        targets /= sample.target_spreads()[:, None]
        self._smoother, self._progress = smoother.with_targets(targets), progress
        self._leaves_out, observations = name == "cv", self._smoother.observations
        chosen = min(subsample or n, n)
        self._rows = (2 * np.arange(chosen, dtype=np.intp) + 1) * n // (2 * chosen)
        self._targets = targets.T[self._rows, None]
        self._shares = sample.weights[self._rows] / sample.weights[self._rows].sum()
        self._size, copies = float(observations.sum()), sample.copies[self._rows]
        self._in_trace = self._size * copies / copies.sum() / observations[self._rows]

    def along(self, scales: Floats) -> Floats:
        """The criterion at the smoother's bandwidths times each of `scales`."""
        smoother, values = self._smoother, np.empty(len(scales))
        routes = np.array([smoother.choose_route(len(self._rows), scale) for scale in scales])
        for place in np.flatnonzero(routes == "nodes"):
            answers = smoother.by_nodes(self._rows, scales[place], self._leaves_out)
            values[place] = self._values(answers)[0]
            self._progress.begin(1)(1.0)
        rest = np.flatnonzero(routes != "nodes")
        for part in blocks(len(rest), width=self._targets.size / 4):
            values[rest[part]] = self._values(self._smooth(None, scales[rest[part]]))
        return values

    def with_gradient(self, widths: Floats) -> tuple[float, Floats]:
        """The criterion and its slope in the log of each bandwidth, for the Gaussian window."""
        answers = self._smooth(widths, np.ones(1), gradients=True)
        (error,), (penalty, slope) = self._errors(answers), self._penalty(answers)
        gradient = self._shares @ answers.gradients[:, 0, 0] / (self._targets.shape[2] * error)
        gradient += slope[0] * (self._in_trace @ answers.gradients[:, 0, 1])
        return float(np.log(error) + penalty[0]), gradient

    def _smooth(self, widths: Floats | None, scales: Floats, gradients: bool = False) -> Answers:
        return self._smoother.smooth(
            self._rows,
            scales,
            widths=widths,
            leaves_out=self._leaves_out,
            gradients=gradients,
            report=self._progress.begin(len(scales)),
        )

    def _values(self, answers: Answers) -> Floats:
        return np.log(self._errors(answers)) + self._penalty(answers)[0]

    def _errors(self, answers: Answers) -> Floats:
        squares = np.mean((answers.means - self._targets) ** 2, axis=2)
        return np.maximum(self._shares @ squares, _EXACT_FIT)

    def _penalty(self, answers: Answers) -> tuple[Floats, Floats]:
        """The second term of the corrected AIC, and its slope in ν."""
        if self._leaves_out:
            return np.zeros(1), np.zeros(1)
        gap = self._size - self._in_trace @ answers.leverages - 2
        safe = np.maximum(gap, _SMALLEST_GAP)
        slope = 2 * (self._size - 1) / safe**2
        return slope * (2 * safe - gap) - 1, slope
