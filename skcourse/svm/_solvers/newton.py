"""Newton's method on the primal problem, for many rows of few features F.

Rounding off the hinge over a width h makes the loss smooth (Chapelle, 2007). With β the negative
slope of the loss along each f_i, the minimum of ½‖w‖² + loss(Fw) then has w = Fᵀβ. That β is
feasible for the dual, and violates its KKT conditions by at most 2h. So h is lowered in stages.
Only the few terms on the rounded part of the loss enter the Hessian.
"""

import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from skcourse._utils.arrays import Floats, Matrix, to_dense
from skcourse._utils.threads import Report, blas_budget, checkpoint, silent
from skcourse.svm._solvers.problem import DualProblem, Start, balanced

_NARROWING = 4.0
_STEPS_A_STAGE = 100


class RoundedLoss(Protocol):
    """A sum of hinges of f, each rounded over `width`."""

    def coef(self, f: Floats, width: float) -> Floats:
        """β."""

    def rounded_coef(self, f: Floats, width: float) -> Floats:
        """The part of β that comes from the hinges on their rounded part."""

    def hessian(self, f: Floats, width: float) -> Floats:
        """The second derivatives along w, and then along the intercept if there is one."""


class Newton:
    """Minimises ½‖w‖² + loss(f), where f = Fw, or Fw + b with an intercept."""

    def __init__(self, features: Matrix, loss: RoundedLoss, has_intercept: bool) -> None:
        self.features, self.loss, self.has_intercept = features, loss, has_intercept
        self.w, self.f = np.zeros(features.shape[1]), np.zeros(features.shape[0])
        self.n_iter = 0

    def stages(self, width: float, narrowest: float) -> Iterator[float]:
        """Yield ever smaller widths, and start on each from the minimum for the one before."""
        while True:
            yield width
            if not width / _NARROWING > narrowest:
                return
            # Most rounded hinges stay so, though for now they lie outside the narrower part.
            growth = (_NARROWING - 1) * self.loss.rounded_coef(self.f, width)
            coef = self.loss.coef(self.f, width) + growth
            step, change, _ = self._step(coef, _NARROWING * self.loss.hessian(self.f, width))
            self.w, self.f, width = self.w + step, self.f + change, width / _NARROWING

    def minimise(self, width: float, least_change: float, least_slope: float = 0.0) -> bool:
        """Go on until f changes by less than `least_change`, or the squared gradient is below
        `least_slope`. Return whether either happened.
        """
        for _ in range(_STEPS_A_STAGE):
            coef = self.loss.coef(self.f, width)
            if least_slope and np.square(self.features.T @ coef - self.w).sum() <= least_slope:
                return True
            step, change, gain = self._step(coef, self.loss.hessian(self.f, width))
            if not np.abs(change).max() > least_change:
                return bool(np.isfinite(change).all())
            length = self._step_length(width, step, change, gain)
            self.w, self.f = self.w + length * step, self.f + length * change
        return False

    def _step(self, coef: Floats, hessian: Floats) -> tuple[Floats, Floats, float]:
        """The change of w, that of f, and the rate at which the objective falls along them."""
        checkpoint()
        self.n_iter += 1
        downhill, penalty = self.features.T @ coef - self.w, np.ones(len(self.w))
        if self.has_intercept:  # it has no penalty, and without a rounded hinge no curvature
            downhill = np.append(downhill, coef.sum())
            penalty = np.append(penalty, float(not hessian[-1, -1]))
        hessian.flat[:: len(hessian) + 1] += penalty + 1e-14 * hessian.diagonal()
        step = np.linalg.solve(hessian, downhill)
        of_w, of_intercept = step[: len(self.w)], step[len(self.w) :].sum()
        return of_w, self.features @ of_w + of_intercept, float(downhill @ step)

    def _step_length(self, width: float, step: Floats, change: Floats, gain: float) -> float:
        """Where the slope along the step, −`gain` at first, is nearly 0. It rises all the way."""
        low, high, length = 0.0, np.inf, 1.0
        for _ in range(60):
            coef = self.loss.coef(self.f + length * change, width)
            slope = float((self.w + length * step) @ step - coef @ change)
            if abs(slope) <= 0.2 * gain:
                break
            low, high = (low, length) if slope > 0 else (length, high)
            # The secant from 0 while every trial has overshot, and doubling or bisection otherwise.
            length = min((low + high) / 2, 2 * low) if low else length * gain / (gain + slope)
        return length


def newton_start(problem: DualProblem, tol: float, report: Report = silent) -> Start | None:
    """A start for SMO: the solution for the narrowest h that was solved, if any was."""
    features, loss, coef = problem.examples.rows, _RoundedHinges(problem), None
    newton, widest = Newton(features, loss, has_intercept=True), 2 * problem.unit
    narrowest = min(max(tol / (2 * _NARROWING), 1e-6 * problem.unit), problem.unit)
    with blas_budget(features.size * features.shape[1]), np.errstate(all="ignore"):
        try:
            for width in newton.stages(widest, narrowest):
                report(0.9 * math.log(widest / width) / math.log(widest / narrowest))
                if not newton.minimise(width, 1e-11 * problem.unit):
                    break
                coef = balanced(loss.coef(newton.f, width), problem.target - newton.f)
        except np.linalg.LinAlgError:
            pass  # SMO goes on from the last stage
    return None if coef is None else (coef, problem.residual(coef))


class _RoundedHinges:
    """One for each row: β_i = C_i · (t_i − f_i ∓ ε) / h, clipped to its bounds."""

    def __init__(self, problem: DualProblem) -> None:
        self.problem = problem

    def coef(self, f: Floats, width: float) -> Floats:
        problem, errors = self.problem, self.problem.target - f
        if problem.epsilon:
            errors -= errors.clip(-problem.epsilon, problem.epsilon)
        errors *= problem.cost / width
        return np.minimum(np.maximum(errors, problem.lower, out=errors), problem.upper, out=errors)

    def rounded_coef(self, f: Floats, width: float) -> Floats:
        coef = self.coef(f, width)
        return coef * ((coef > self.problem.lower) & (coef < self.problem.upper))

    def hessian(self, f: Floats, width: float) -> Floats:
        rounded = np.flatnonzero(self.rounded_coef(f, width))
        features = to_dense(self.problem.examples.rows[rounded])
        rows = np.column_stack([features, np.ones(len(rounded))])
        rows *= np.sqrt(self.problem.cost[rounded] / width)[:, None]
        return rows.T @ rows
