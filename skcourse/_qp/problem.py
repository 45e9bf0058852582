"""The one dual problem behind classification and regression.

    maximise    tᵀβ − ε‖β‖₁ − ½ βᵀKβ
    subject to  lower ≤ β ≤ upper  and  Σβ = 0

The model is f(x) = Σ β_i K(x_i, x) + b. A classifier has t = y = ±1, ε = 0 and β_i = y_i α_i, so
that β_i lies in [0, C] or [−C, 0]. A regressor has t = y, and β_i in [−C, C].

With the residual r = t − Kβ, raising β_i gains r_i ∓ ε and lowering β_j costs r_j ± ε. The sum
must stay 0, so β is optimal when no rise gains more than some fall costs. The largest excess is
the *violation* of the Karush–Kuhn–Tucker conditions, the quantity that `tol` bounds.
"""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from skcourse._core.compile import compiled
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
    unit: float = 1.0  # the largest |t|
    epsilon: float = 0.0
    is_linear: bool = False  # whether `rows` is a matrix F with K = FFᵀ
    gram: Floats | None = None  # K itself, where it is already in memory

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
        return replace(
            self,
            rows=take_rows(self.rows, rows),
            target=self.target[rows],
            lower=self.lower[rows],
            upper=self.upper[rows],
            gram=None,
        )

    def capped(self, cap: float) -> "DualProblem":
        return replace(self, lower=np.maximum(self.lower, -cap), upper=np.minimum(self.upper, cap))

    def expansion(self, at: Matrix, coef: Floats) -> Floats:
        """Σ coef_i K(x_i, x) at prepared examples x."""
        support = np.flatnonzero(coef)
        return self.kernel.weighted_sum(at, take_rows(self.rows, support), coef[support])

    def noise(self, coef_norm: float) -> float:
        """About how far rounding moves an entry of the residual, given ‖β‖."""
        return 4 * EPS * (self.kernel_scale * coef_norm + self.unit)

    def attainable(self, tol: float, noise: float) -> float:
        """`tol`, raised above the rounding noise as long as that stays negligible."""
        return max(tol, min(8 * noise, 1e-7 * self.unit))


@compiled()
def price_offsets(coef: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """What to add to a variable's residual for the gain of a rise, and for the cost of a fall."""
    rise = -FORBIDDEN if coef >= upper else epsilon if coef < 0 else -epsilon
    fall = FORBIDDEN if coef <= lower else -epsilon if coef > 0 else epsilon
    return rise, fall


@compiled()
def is_free(coef: float, lower: float, upper: float) -> bool:
    """Whether a variable can move both ways at one price. At the optimum that price is b."""
    return coef != 0 and lower < coef < upper
