"""How good a bandwidth is, by leave-one-out or by the corrected AIC.

    cv   = log mean (y_i − f_{−i}(x_i))²
    aicc = log mean (y_i − f(x_i))² + (n + ν) / (n − ν − 2),   with ν = Σ_i l_i(x_i)

The second is from Hurvich, Simonoff and Tsai (1998). Each output is measured in its own standard
deviations, so that none outweighs the others by its unit.

A row and its copies are one observation. They are left out together, they count once in n, and
their leverage l_i is that of them all. It enters ν in proportion to their number, as their residual
enters the mean.
"""

from functools import partial

import numpy as np

from skcourse._core.progress import Report
from skcourse._core.threads import slices
from skcourse._core.types import Floats
from skcourse.smoothing._smooth import Answers, Smoother

# A mean squared residual below this is rounding, and must not decide between bandwidths.
_EXACT_FIT = 1e-24
# From n − ν − 2 this small, the penalty follows its tangent, and stays finite beyond its pole.
_SMALLEST_GAP = 0.1
_ANSWERS_AT_ONCE = 2**21
_LEFT_AFTER_AN_EVALUATION = 0.95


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
        values = np.full(len(scales), np.nan)
        for place, scale in enumerate(scales):
            if answers := self._smoother.at_own_rows(self._rows, scale, self._leaves_out):
                values[place] = self._values(answers)[0]
                self._progress.begin(1)(1.0)
        rest = np.flatnonzero(np.isnan(values))
        for part in slices(len(rest), max(_ANSWERS_AT_ONCE // self._targets.size, 1)):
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
