"""A start for SMO on many rows of few columns, from Newton's method on the primal problem.

Rounding off the hinge over a width h makes the loss smooth (Chapelle, 2007). With the errors
e = t − Fw − b, the minimum of ½‖w‖² + Σ loss(e_i) then has

    w = Fᵀβ,    Σβ = 0,    β_i = C_i · (e_i ∓ ε) / h, clipped to its bounds.

That β is feasible for the dual, and violates its KKT conditions by at most 2h. So h is lowered in
stages. Only the few rows on the rounded part of the loss enter the Hessian.
"""

from collections.abc import Callable

import numpy as np

from skcourse._utils.arrays import Floats, Indices, to_dense
from skcourse._utils.display import Report, silent
from skcourse._utils.threads import blas_budget, checkpoint
from skcourse.svm._dual import DualProblem, Start
from skcourse.svm._qp import balanced, has_low_rank

_MOST_COLUMNS = 512
_NARROWING = 4.0
_STEPS_A_STAGE = 100


def suits_primal(problem: DualProblem) -> bool:
    is_tall = has_low_rank(problem.examples, len(problem) // 4)
    return is_tall and problem.examples.rows.shape[1] <= _MOST_COLUMNS and not problem.is_hard


def primal_start(problem: DualProblem, tol: float, report: Report = silent) -> Start | None:
    """The solution for the narrowest h that was solved, if any was."""
    features = problem.examples.rows
    weights, errors = np.zeros(features.shape[1]), problem.target.copy()
    coef, width = None, 2 * problem.unit
    narrowest = max(tol / (2 * _NARROWING), 1e-6 * problem.unit)
    with blas_budget(features.size * features.shape[1]), np.errstate(all="ignore"):
        while width > narrowest:
            report(0.9 * np.log(2 * problem.unit / width) / np.log(2 * problem.unit / narrowest))
            loss = _RoundedHinge(problem, width)
            try:
                if coef is not None:
                    # Most rounded rows stay so, though for now they lie outside the narrower part.
                    rounded = loss.rounded(coef)
                    coef_ahead = coef.copy()
                    coef_ahead[rounded] *= _NARROWING
                    step, change, _ = loss.newton_step(weights, coef_ahead, rounded)
                    weights, errors = weights + step, errors - change
                if not _minimise(loss, weights, errors):
                    break
            except np.linalg.LinAlgError:
                break
            coef, width = balanced(loss.coef(errors), errors), width / _NARROWING
    return None if coef is None else (coef, problem.residual(coef))


class _RoundedHinge:
    def __init__(self, problem: DualProblem, width: float) -> None:
        self.problem, self.curvature = problem, problem.cost / width

    def coef(self, errors: Floats) -> Floats:
        """β, which is the derivative of the loss."""
        if epsilon := self.problem.epsilon:
            errors = errors - errors.clip(-epsilon, epsilon)
        coef = errors * self.curvature
        return np.minimum(np.maximum(coef, self.problem.lower, out=coef), self.problem.upper)

    def rounded(self, coef: Floats) -> Indices:
        return np.flatnonzero(
            (coef > self.problem.lower) & (coef < self.problem.upper) & (coef != 0)
        )

    def newton_step(
        self, weights: Floats, coef: Floats, rounded: Indices
    ) -> tuple[Floats, Floats, float]:
        """The change of w, that of each f(x), and the rate at which the objective falls."""
        features = self.problem.examples.rows
        rows = np.column_stack([to_dense(features[rounded]), np.ones(len(rounded))])
        rows *= np.sqrt(self.curvature[rounded])[:, None]
        hessian = rows.T @ rows
        # The intercept has no penalty, and without a rounded row no curvature either.
        hessian.flat[:: len(hessian) + 1] += np.append(np.ones(len(weights)), not len(rounded))
        downhill = np.append(features.T @ coef - weights, coef.sum())
        step = np.linalg.solve(hessian, downhill)
        return step[:-1], features @ step[:-1] + step[-1], float(downhill @ step)


def _minimise(loss: _RoundedHinge, weights: Floats, errors: Floats) -> bool:
    """Move w and the errors to the minimum, in place. Return whether they reached it."""
    for _ in range(_STEPS_A_STAGE):
        checkpoint()
        coef = loss.coef(errors)
        step, change, gain = loss.newton_step(weights, coef, loss.rounded(coef))
        if not np.abs(change).max() > 1e-11 * loss.problem.unit:
            return bool(np.isfinite(change).all())
        length = step_length(loss.coef, weights, errors, step, change, gain)
        weights += length * step
        errors -= length * change
    return False


def step_length(
    coef_of: Callable[[Floats], Floats],
    weights: Floats,
    errors: Floats,
    step: Floats,
    change: Floats,
    gain: float,
) -> float:
    """Where the slope along the step, −`gain` at first, is nearly 0. It rises all the way."""
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(60):
        slope = float((weights + length * step) @ step - coef_of(errors - length * change) @ change)
        if abs(slope) <= 0.2 * gain:
            break
        low, high = (low, length) if slope > 0 else (length, high)
        # The secant from 0 while every trial has overshot, and doubling or bisection otherwise.
        length = min((low + high) / 2, 2 * low) if low else length * gain / (gain + slope)
    return length
