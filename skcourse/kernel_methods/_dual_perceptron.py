"""The perceptron's rule in dual form: whenever t_i · f(x_i) ≤ 0, add t_i to the coefficient c_i.

Here f(x) = Σ_i c_i (K(x_i, x) + 1), where the 1 carries the bias. Every row's value of f is kept up
to date, so a visit without a mistake costs nothing, and a mistake costs one row of the Gram matrix.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from skcourse._core.pairwise import as_float64
from skcourse._core.progress import Report
from skcourse._core.rows import take_rows
from skcourse._core.threads import checkpoint, slices
from skcourse._core.types import Floats, Indices
from skcourse._native.linear import dual_perceptron_epoch
from skcourse.kernel_methods._base import expand
from skcourse.kernels import Kernel
from skcourse.kernels._base import Prepared, require_finite

_BLOCK = 256
_STORED_BLOCK = 4096


@dataclass
class DualPerceptron:
    """The arrays have a row for each output, and a column for each training row."""

    kernel: Kernel
    rows: Prepared
    signs: Floats
    bias_input: float  # 1, or 0 without an intercept
    gram: Floats | None  # the whole Gram matrix, where it is kept

    def __post_init__(self) -> None:
        self.coef, self.scores = np.zeros((2, *self.signs.shape))
        self.mistakes = np.zeros(self.signs.shape, np.intp)

    def learn(
        self, epochs: Iterator[tuple[Indices, Floats]], max_iter: int, report: Report
    ) -> Indices:
        """Sweep until an epoch has no mistake. Return those of each epoch and output."""
        curve = []
        for order, steps in islice(epochs, max_iter):
            before = self.mistakes.sum(axis=1)
            if not self._errs(slice(None)):
                # Running sums drift, so the verdict is left to fresh ones.
                support = np.flatnonzero(self.coef.any(axis=0))
                self.scores = self._sums(support, self.coef[:, support])
            self._epoch(order, steps)
            require_finite(self.scores)
            curve.append(self.mistakes.sum(axis=1) - before)
            report(len(curve) / max_iter)
            if not curve[-1].any():
                break
        return np.array(curve)

    def _errs(self, rows: Indices | slice) -> bool:
        return bool((self.signs[:, rows] * self.scores[:, rows] <= 0).any())

    def _epoch(self, order: Indices, steps: Floats) -> None:
        for part in slices(len(order), _BLOCK if self.gram is None else _STORED_BLOCK):
            checkpoint()
            if self.gram is not None:
                state = self.signs, self.scores, self.coef, self.mistakes
                dual_perceptron_epoch(self.gram, self.bias_input, order[part], steps[part], *state)
            elif self._errs(order[part]):
                self._sweep_block(order[part], steps[part])

    def _sweep_block(self, visits: Indices, steps: Floats) -> None:
        """Run the rule among a few rows, and then tell the others of all its changes at once."""
        members, order = np.unique(visits, return_inverse=True)
        block = take_rows(self.rows, members)
        signs, scores = self.signs.take(members, axis=1), self.scores.take(members, axis=1)
        change, mistakes = np.zeros(signs.shape), np.zeros(signs.shape, np.intp)
        gram = as_float64(self.kernel.gram(block, block))
        dual_perceptron_epoch(gram, self.bias_input, order, steps, signs, scores, change, mistakes)
        self.coef[:, members] += change
        self.mistakes[:, members] += mistakes
        moved = np.flatnonzero(mistakes.any(axis=0))
        self.scores += self._sums(members[moved], change[:, moved])

    def _sums(self, support: Indices, coef: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            sums = expand(self.kernel, self.rows, take_rows(self.rows, support), coef.T)
        return as_float64(require_finite(sums + self.bias_input * coef.sum(axis=1)).T)
