"""A solution of the dual problem, with the certificate of how good it is.

Every solver's answer goes through `assess`, which trusts nothing but β and its residual.
"""

from dataclasses import dataclass

import numpy as np

from skcourse._core.compile import compiled
from skcourse._core.types import Floats
from skcourse._qp.problem import FORBIDDEN, DualProblem, is_free, price_offsets


@dataclass(frozen=True)
class DualSolution:
    coef: Floats  # β
    residual: Floats  # t − Kβ
    intercept: float  # b
    weights: Floats | None  # w, for a linear kernel
    slack: Floats  # ξ
    squared_norm: float  # ‖w‖²
    dual_objective: float
    duality_gap: float
    violation: float
    converged: bool
    solver: str
    n_iter: int


def assess(
    problem: DualProblem,
    coef: Floats,
    residual: Floats,
    weights: Floats | None,
    *,
    tol: float,
    noise: float,
    solver: str,
    n_iter: int,
) -> DualSolution:
    """Complete a feasible β with its intercept, and measure how far from optimal it is.

    A residual whose `noise` exceeds `tol` proves nothing, however small a violation it shows.
    """
    box, slack = (problem.lower, problem.upper, problem.epsilon), np.empty(len(coef))
    intercept, violation, largest = _intercept(coef, residual, *box)
    gap, reward, squared_norm = _gap(
        coef, residual, problem.target, *box, intercept, largest, slack
    )
    if weights is not None:
        squared_norm = float(weights @ weights)
    violation = max(violation, noise)
    return DualSolution(
        coef=coef,
        residual=residual,
        intercept=intercept,
        weights=weights,
        slack=slack,
        squared_norm=squared_norm,
        dual_objective=reward - squared_norm / 2,
        duality_gap=gap,
        violation=violation,
        converged=violation <= problem.attainable(tol, noise),
        solver=solver,
        n_iter=n_iter,
    )


def better(problem: DualProblem, *solutions: DualSolution) -> DualSolution:
    """A converged solution if there is one, and otherwise the one that is the best model."""

    def rank(solution: DualSolution) -> tuple[bool, float]:
        primal = solution.dual_objective + solution.duality_gap
        return not solution.converged, solution.violation if problem.is_hard else primal

    return min(solutions, key=rank)


@compiled()
def _intercept(
    coef: Floats, residual: Floats, lower: Floats, upper: Floats, epsilon: float
) -> tuple[float, float, float]:
    """Return b, the violation, and the largest |β|.

    b is the mean price of the free variables. Without any, it is the middle of its interval.
    """
    top, bottom, largest, total, n_free = -FORBIDDEN, FORBIDDEN, 0.0, 0.0, 0
    for k in range(len(coef)):
        rise, fall = price_offsets(coef[k], lower[k], upper[k], epsilon)
        top, bottom = max(top, residual[k] + rise), min(bottom, residual[k] + fall)
        largest = max(largest, abs(coef[k]))
        if is_free(coef[k], lower[k], upper[k]):
            total += residual[k] + rise
            n_free += 1
    return total / n_free if n_free else (top + bottom) / 2, top - bottom, largest


@compiled()
def _gap(
    coef: Floats,
    residual: Floats,
    target: Floats,
    lower: Floats,
    upper: Floats,
    epsilon: float,
    intercept: float,
    largest: float,
    slack: Floats,
) -> tuple[float, float, float]:
    """Fill `slack`. Return the duality gap, tᵀβ − ε‖β‖₁, and βᵀKβ."""
    gap = reward = squared_norm = 0.0
    for k in range(len(coef)):
        error, tube = residual[k] - intercept, epsilon * abs(coef[k])
        excess = max(error if upper[k] > 0 else 0.0, -error if lower[k] < 0 else 0.0)
        slack[k] = max(excess - epsilon, 0.0)
        # A hard margin is the soft margin of any C that is as large as every multiplier.
        cost = max(upper[k], -lower[k])
        cost = largest if cost == np.inf else cost
        # Primal minus dual, as a sum of terms ≥ 0 so that nothing cancels.
        gap += max(cost * slack[k] + tube - coef[k] * error, 0.0)
        reward += target[k] * coef[k] - tube
        squared_norm += coef[k] * (target[k] - residual[k])
    return gap, reward, squared_norm
