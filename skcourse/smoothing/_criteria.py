"""How good a bandwidth is, by leave-one-out or by the corrected AIC.

    cv   = log mean (y_i − f_{−i}(x_i))²
    aicc = log mean (y_i − f(x_i))² + (n + ν) / (n − ν − 2),   with ν = Σ_i l_i(x_i)

The second is from Hurvich, Simonoff and Tsai (1998). Each output is measured in its own standard
deviations, so that none outweighs the others by its unit.
"""

from functools import partial

import numpy as np

from skcourse._core.pairwise import plain
from skcourse._core.progress import Report
from skcourse._core.types import Floats
from skcourse.smoothing._sample import Sample
from skcourse.smoothing._smooth import smooth
from skcourse.smoothing._sweep import Answers, Method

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
        self, sample: Sample, method: Method, name: str, subsample: int | None, progress: Progress
    ) -> None:
        self._progress = progress
        targets = sample.targets - sample.targets[:, [np.argmax(sample.weights)]]
        self._sample = sample._replace(targets=plain(targets / sample.target_spreads()[:, None]))
        self._method = method._replace(leaves_out=name == "cv")
        n = len(sample.weights)
        chosen = min(subsample or n, n)
        self._rows = (2 * np.arange(chosen, dtype=np.intp) + 1) * n // (2 * chosen)
        self._shares = sample.weights[self._rows] / sample.weights[self._rows].sum()
        self._size = float(sample.copies.sum())

    def along(self, bandwidths: Floats, scales: Floats) -> Floats:
        """The criterion at the bandwidths times each of `scales`."""
        parts = 1 + len(scales) * len(self._rows) * len(self._sample.targets) // _ANSWERS_AT_ONCE
        values = []
        for part in np.array_split(scales, min(parts, len(scales))):
            report = self._progress.begin(len(part))
            answers = smooth(
                self._sample, self._method, bandwidths, self._rows, part, report=report
            )
            values.append(np.log(self._errors(answers)) + self._penalty(answers)[0])
        return np.concatenate(values)

    def with_gradient(self, bandwidths: Floats) -> tuple[float, Floats]:
        """The criterion and its slope in the log of each bandwidth, for the Gaussian window."""
        problem = (self._sample, self._method, bandwidths, self._rows)
        answers = smooth(*problem, gradients=True, report=self._progress.begin(1))
        (error,), (penalty, slope) = self._errors(answers), self._penalty(answers)
        gradient = self._shares @ answers.gradients[:, 0, 0] / (len(self._sample.targets) * error)
        gradient += slope[0] * self._over_all_rows(answers.gradients[:, 0, 1])
        return float(np.log(error) + penalty[0]), gradient

    def _errors(self, answers: Answers) -> Floats:
        residuals = answers.means - self._sample.targets.T[self._rows, None]
        return self._shares @ np.mean(residuals**2, axis=2) + _EXACT_FIT

    def _penalty(self, answers: Answers) -> tuple[Floats, Floats]:
        """The second term of the corrected AIC, and its slope in ν."""
        if self._method.leaves_out:
            return np.zeros(1), np.zeros(1)
        gap = self._size - self._over_all_rows(answers.leverages) - 2
        safe = np.maximum(gap, _SMALLEST_GAP)
        slope = 2 * (self._size - 1) / safe**2
        return slope * (2 * safe - gap) - 1, slope

    def _over_all_rows(self, values: Floats) -> Floats:
        return values.mean(axis=0) * len(self._sample.weights)
