"""The one dual problem behind classification and regression, and the check of a solution.

    maximise    tᵀβ − ε‖β‖₁ − ½ βᵀKβ
    subject to  lower ≤ β ≤ upper  and  Σβ = 0

The model is f(x) = Σ β_i K(x_i, x) + b. A classifier has t = y = ±1, ε = 0 and β_i = y_i α_i, so
that β_i lies in [0, C] or [−C, 0]. A regressor has t = y, and β_i in [−C, C].

With the residual r = t − Kβ, raising β_i gains r_i ∓ ε and lowering β_j costs r_j ± ε. The sum
must stay 0, so β is optimal when no rise gains more than some fall costs. The largest excess is
the *violation* of the Karush–Kuhn–Tucker conditions, the quantity that `tol` bounds.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.linalg.blas import dnrm2

from skcourse._core.rows import take_rows
from skcourse._core.types import Floats, Indices, Matrix

EPS = float(np.finfo(np.float64).eps)

# The price of a move that a bound forbids. It is finite so that compiled maxima may be vectorised.
FORBIDDEN = 1e300


class KernelBlocks(Protocol):
    """All that a solver asks of a kernel."""

    def gram(self, A: Any, B: Any) -> Floats: ...
    def weighted_sum(self, A: Any, B: Any, weights: Floats) -> Floats: ...


@dataclass(frozen=True)
class DualProblem:
    kernel: KernelBlocks
    rows: Any  # the examples, as the kernel prepared them
    target: Floats
    lower: Floats
    upper: Floats
    kernel_scale: float  # the largest K(x, x), which bounds every entry of K
    epsilon: float = 0.0
    is_linear: bool = False  # whether `rows` is a matrix F with K = FFᵀ

    def __len__(self) -> int:
        return len(self.target)

    @property
    def cost(self) -> Floats:
        """Each example's C."""
        return np.maximum(self.upper, -self.lower)

    @cached_property
    def unit(self) -> float:
        """The size of the targets."""
        return float(np.abs(self.target).max()) or 1.0

    @property
    def is_hard(self) -> bool:
        return bool(np.isinf(self.cost).any())

    def subset(self, rows: Indices) -> "DualProblem":
        return replace(
            self,
            rows=take_rows(self.rows, rows),
            target=self.target[rows],
            lower=self.lower[rows],
            upper=self.upper[rows],
        )

    def capped(self, cap: float) -> "DualProblem":
        return replace(self, lower=np.maximum(self.lower, -cap), upper=np.minimum(self.upper, cap))

    def expansion(self, at: Matrix, coef: Floats) -> Floats:
        """Σ coef_i K(x_i, x) at prepared examples x."""
        support = np.flatnonzero(coef)
        return self.kernel.weighted_sum(at, take_rows(self.rows, support), coef[support])

    def prices(self, coef: Floats, residual: Floats) -> tuple[Floats, Floats]:
        """What raising each variable gains, and what lowering it costs."""
        rise = np.where(coef < 0, residual + self.epsilon, residual - self.epsilon)
        fall = np.where(coef > 0, residual - self.epsilon, residual + self.epsilon)
        rise[coef >= self.upper] = -FORBIDDEN
        fall[coef <= self.lower] = FORBIDDEN
        return rise, fall

    def noise(self, coef: Floats) -> float:
        """About how far rounding moves an entry of the residual."""
        return 4 * EPS * (self.kernel_scale * float(dnrm2(coef)) + self.unit)

    def attainable(self, tol: float, noise: float) -> float:
        """`tol`, raised above the rounding noise as long as that stays negligible."""
        return max(tol, min(8 * noise, 1e-7 * self.unit))


@dataclass(frozen=True)
class DualSolution:
    coef: Floats  # β
    intercept: float  # b
    weights: Floats | None  # w, for a linear kernel
    slack: Floats  # ξ
    squared_norm: float  # ‖w‖²
    dual_objective: float
    duality_gap: float
    violation: float
    converged: bool
    solver: str = ""
    n_iter: int = 0

    @property
    def primal_objective(self) -> float:
        return self.dual_objective + self.duality_gap


def assess(
    problem: DualProblem,
    coef: Floats,
    residual: Floats,
    weights: Floats | None,
    tol: float,
    noise: float,
) -> DualSolution:
    """Complete a feasible β with its intercept, and measure how far from optimal it is.

    A residual whose `noise` exceeds `tol` proves nothing, however small a violation it shows.
    """
    rise, fall = problem.prices(coef, residual)
    top, bottom = rise.max(), fall.min()
    violation = float(max(top - bottom, noise))
    # A free variable, one strictly inside its bounds, has a single price, and that price is b.
    free = (coef != 0) & (coef > problem.lower) & (coef < problem.upper)
    intercept = float(rise[free].mean() if free.any() else (top + bottom) / 2)

    error = residual - intercept
    excess = np.maximum(error * (problem.upper > 0), -error * (problem.lower < 0))
    slack = np.maximum(excess - problem.epsilon, 0.0)
    squared_norm = coef @ (problem.target - residual) if weights is None else weights @ weights
    tube = problem.epsilon * np.abs(coef)
    # A hard margin is the soft margin of any C that is at least as large as every multiplier.
    cost = np.abs(coef).max() if problem.is_hard else problem.cost
    return DualSolution(
        coef=coef,
        intercept=intercept,
        weights=weights,
        slack=slack,
        squared_norm=float(squared_norm),
        dual_objective=float(problem.target @ coef - tube.sum() - squared_norm / 2),
        # Primal minus dual, written as a sum of terms ≥ 0 so that nothing cancels.
        duality_gap=float(np.maximum(cost * slack + tube - coef * error, 0.0).sum()),
        violation=violation,
        converged=violation <= problem.attainable(tol, noise),
    )
