"""The one dual problem behind classification and regression, and the check of a solution.

    maximise    tᵀβ − ε‖β‖₁ − ½ βᵀKβ
    subject to  lower ≤ β ≤ upper  and  Σβ = 0

The model is f(x) = Σ β_i K(x_i, x) + b. A classifier has t = y = ±1, ε = 0 and β_i = y_i α_i, so
that β_i lies in [0, C] or [−C, 0]. A regressor has t = y, and β_i in [−C, C].

With the residual r = t − Kβ, the objective's slope along β_i is r_i ∓ ε. The sum must stay 0, so β
is optimal when no variable that may increase (the set I_up) has a larger slope than one that may
decrease (I_low). The largest excess is the *violation* of the Karush–Kuhn–Tucker conditions, the
quantity that `tol` bounds.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from skcourse._native import smo
from skcourse._utils.arrays import EPS, Floats, Indices, take_rows
from skcourse.kernels._base import Kernel, Prepared, require_finite

# A feasible β, and its residual.
Start: TypeAlias = tuple[Floats, Floats]


@dataclass(frozen=True)
class Examples:
    """Examples with their kernel, which is all that a solver knows of K."""

    kernel: Kernel
    rows: Prepared
    diagonal: Floats  # K(x, x)
    is_linear: bool = False  # whether `rows` is a matrix F with K = FFᵀ

    @classmethod
    def of(cls, kernel: Kernel, rows: Prepared, is_linear: bool = False) -> "Examples":
        return cls(kernel, rows, require_finite(kernel.diagonal(rows)), is_linear)

    def __len__(self) -> int:
        return len(self.diagonal)

    def __getitem__(self, chosen: Indices) -> "Examples":
        rows = take_rows(self.rows, chosen)
        return Examples(self.kernel, rows, self.diagonal[chosen], self.is_linear)

    @cached_property
    def scale(self) -> float:
        """The largest K(x, x), which bounds every entry of K."""
        return float(np.abs(self.diagonal).max()) or 1.0

    def gram(self) -> Floats:
        return self.kernel.gram(self.rows, self.rows)

    def expansion(self, at: Prepared, coef: Floats) -> Floats:
        """Σ coef_i K(x_i, x) at prepared examples x."""
        support = np.flatnonzero(coef)
        return self.kernel.weighted_sum(at, take_rows(self.rows, support), coef[support])

    def noise(self, coef_norm: Any, unit: float = 1.0) -> Any:
        """About how far rounding moves an entry of the residual, given ‖β‖ and the largest |t|."""
        return 4 * EPS * (self.scale * coef_norm + unit)


@dataclass(frozen=True)
class DualProblem:
    examples: Examples
    target: Floats
    lower: Floats
    upper: Floats
    unit: float = 1.0  # the largest |t|
    epsilon: float = 0.0

    def __len__(self) -> int:
        return len(self.target)

    @property
    def cost(self) -> Floats:
        """Each example's C."""
        return np.maximum(self.upper, -self.lower)

    @property
    def is_hard(self) -> bool:
        return bool(self.upper[0] - self.lower[0] == np.inf)

    def subset(self, rows: Indices) -> "DualProblem":
        box = self.lower[rows], self.upper[rows]
        return DualProblem(self.examples[rows], self.target[rows], *box, self.unit, self.epsilon)

    def capped(self, cap: float) -> "DualProblem":
        return replace(self, lower=np.maximum(self.lower, -cap), upper=np.minimum(self.upper, cap))

    def residual(self, coef: Floats) -> Floats:
        return self.target - self.examples.expansion(self.examples.rows, coef)

    def slopes(self, coef: Floats, residual: Floats) -> Floats:
        """A row of the slopes in I_up, with −∞ for the rest, and one for I_low, with +∞."""
        return smo.slopes(coef, residual, self.lower, self.upper, self.epsilon)


@dataclass(frozen=True)
class DualSolution:
    coef: Floats  # β
    residual: Floats  # t − Kβ
    slack: Floats  # ξ
    weights: Floats | None  # w, for a linear kernel
    intercept: float  # b
    squared_norm: float  # ‖w‖²
    dual_objective: float
    duality_gap: float
    violation: float
    converged: bool
    by_qp: bool
    n_iter: int


def assess(
    problem: DualProblem,
    coef: Floats,
    residual: Floats,
    weights: Floats | None,
    *,
    tol: float,
    by_qp: bool,
    n_iter: int,
    noise: float | None = None,
) -> DualSolution:
    """Complete a feasible β with its intercept, and measure how far from optimal it is.

    Every solver's answer goes through this, which trusts nothing but β and its residual. A residual
    whose rounding `noise` exceeds `tol` proves nothing, however small a violation it shows.
    """
    slack = np.empty(len(coef))
    intercept, violation, gap, linear_term, squared_norm, coef_norm = smo.certificate(
        coef, residual, problem.target, problem.lower, problem.upper, problem.epsilon, slack
    )
    if weights is not None:
        squared_norm = float(weights @ weights)
    if noise is None:
        noise = problem.examples.noise(coef_norm, problem.unit)
    violation = np.inf if np.isnan(squared_norm) else max(violation, noise)
    attainable = max(tol, min(8 * noise, 1e-7 * problem.unit))
    return DualSolution(
        coef=coef,
        residual=residual,
        slack=slack,
        weights=weights,
        intercept=intercept,
        squared_norm=squared_norm,
        dual_objective=linear_term - squared_norm / 2,
        duality_gap=gap,
        violation=violation,
        converged=violation <= attainable,
        by_qp=by_qp,
        n_iter=n_iter,
    )


def better(problem: DualProblem, *solutions: DualSolution) -> DualSolution:
    """A converged solution if there is one, and otherwise the one that is the best model."""

    def rank(solution: DualSolution) -> tuple[bool, float]:
        primal = solution.dual_objective + solution.duality_gap
        badness = solution.violation if problem.is_hard else primal
        return not solution.converged, np.inf if np.isnan(badness) else badness

    return min(solutions, key=rank)
