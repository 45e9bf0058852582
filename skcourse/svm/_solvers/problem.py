"""The one dual problem behind classification and regression, and the check of a solution.

    maximise    tᵀβ − ε‖β‖₁ − ½ βᵀKβ
    subject to  lower ≤ β ≤ upper  and  Σβ = 0

The model is f(x) = Σ β_i K(x_i, x) + b. A classifier has t = y = ±1, ε = 0 and β_i = y_i α_i, so
that β_i lies in [0, C] or [−C, 0]. A regressor has t = y, and β_i in [−C, C].

With the residual r = t − Kβ, the objective's slope along β_i is r_i ∓ ε. The sum must stay 0, so β
is optimal when no variable that may increase (the set I_up) has a larger slope than one that may
decrease (I_low). The largest excess is the *violation* of the Karush–Kuhn–Tucker conditions, the
quantity that `tol` bounds.

One `DualProblem` may hold several such *machines* end to end, as a classifier has one for each pair
of classes. Hundreds of small ones then cost one call of a solver.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skcourse._native import smo
from skcourse._utils.arrays import EPS, Floats, Indices, Mask, take_rows, to_dense
from skcourse._utils.validation import require_finite
from skcourse.exceptions import NotSeparableError
from skcourse.kernels._base import Kernel, Prepared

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

    def squared_radius(self) -> float:
        """The largest squared distance from the first example, in feature space."""
        products = self.kernel.gram(take_rows(self.rows, slice(1)), self.rows)[0]
        return float(np.abs((self.diagonal - products) + (self.diagonal[0] - products)).max())

    def gram(self) -> Floats:
        return self.kernel.gram(self.rows, self.rows)

    def expansion(self, at: Prepared, coef: Floats) -> Floats:
        """Σ coef_i K(x_i, x) at prepared examples x."""
        support = np.flatnonzero(coef)
        return self.kernel.weighted_sum(at, take_rows(self.rows, support), coef[support])


@dataclass(frozen=True)
class DualProblem:
    examples: Examples
    members: Indices  # the example of each variable
    starts: Indices  # machine m has the variables from starts[m] to starts[m + 1]
    target: Floats
    lower: Floats
    upper: Floats
    unit: float = 1.0  # the largest |t|
    epsilon: float = 0.0

    @classmethod
    def single(
        cls,
        examples: Examples,
        target: Floats,
        lower: Floats,
        upper: Floats,
        unit: float = 1.0,
        epsilon: float = 0.0,
    ) -> "DualProblem":
        """One machine, with a variable for each example."""
        layout = np.arange(len(target)), np.array([0, len(target)], dtype=np.intp)
        return cls(examples, *layout, target, lower, upper, unit, epsilon)

    def __len__(self) -> int:
        return len(self.target)

    @property
    def n_machines(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def size(self) -> int:
        """The number of variables in the largest machine."""
        return int((self.starts[1:] - self.starts[:-1]).max())

    @cached_property
    def cost(self) -> Floats:
        """Each variable's C."""
        return np.maximum(self.upper, -self.lower)

    @cached_property
    def is_hard(self) -> bool:
        return bool(self.cost.max() == np.inf)

    def variables_of(self, machine: int) -> slice:
        return slice(*self.starts[machine : machine + 2])

    def machine(self, machine: int) -> "DualProblem":
        return self if self.n_machines == 1 else self.subset(self.variables_of(machine))

    def subset(self, variables: Indices | slice) -> "DualProblem":
        examples, target = self.examples[self.members[variables]], self.target[variables]
        box = self.lower[variables], self.upper[variables]
        return DualProblem.single(examples, target, *box, self.unit, self.epsilon)

    def capped(self, cap: float) -> "DualProblem":
        return replace(self, lower=np.maximum(self.lower, -cap), upper=np.minimum(self.upper, cap))

    def residual(self, coef: Floats) -> Floats:
        """t − Kβ, for a single machine."""
        return self.target - self.examples.expansion(self.examples.rows, coef)

    def slopes(self, coef: Floats, residual: Floats) -> Floats:
        """A row of the slopes in I_up, with −∞ for the rest, and one for I_low, with +∞."""
        return smo.slopes(coef, residual, self.lower, self.upper, self.epsilon)

    def weights(self, coef: Floats) -> Floats | None:
        """w = Σ β_i x_i with a row for each machine, if the kernel is linear."""
        if not self.examples.is_linear:
            return None
        shape = self.n_machines, len(self.examples)
        by_machine = sparse.csr_array((coef, self.members, self.starts), shape)
        return to_dense(by_machine @ self.examples.rows)

    def noise(self, coef_norm: Any) -> Any:
        """About how far rounding moves an entry of the residual, given ‖β‖."""
        return 4 * EPS * (self.examples.scale * coef_norm + self.unit)

    def scaled_tolerance(self, tol: float) -> float:
        """`tol`, shrunk in proportion if f can vary by less than 1 over the examples.

        That is so with tiny targets, or a tiny C, ν or gamma. Any feasible β would then meet `tol`
        itself, and the model would be wherever its solver happened to start.
        """
        with np.errstate(over="ignore"):
            squares = np.add.reduceat(np.square([self.lower, self.upper]), self.starts[:-1], axis=1)
        spread = math.sqrt(squares.min()) * (self.examples.squared_radius() or EPS)
        return tol * min(max(spread, 1e-6 * self.unit), self.unit, 1.0)


@dataclass(frozen=True)
class DualSolution:
    # An entry for each variable:
    coef: Floats  # β
    residual: Floats  # t − Kβ
    slack: Floats  # ξ
    # An entry for each machine:
    weights: Floats | None  # w, for a linear kernel
    intercept: Floats  # b
    squared_norm: Floats  # ‖w‖²
    dual_objective: Floats
    duality_gap: Floats
    violation: Floats
    converged: Mask
    by_qp: Mask
    n_iter: NDArray[np.int64]

    def machine(self, problem: DualProblem, machine: int) -> "DualSolution":
        values = list(vars(self).values())
        own: list[Any] = [value[problem.variables_of(machine)] for value in values[:3]]
        own += [None if value is None else value[[machine]] for value in values[3:]]
        return DualSolution(*own)

    @classmethod
    def joined(cls, machines: Sequence["DualSolution"]) -> "DualSolution":
        fields = zip(*(vars(machine).values() for machine in machines), strict=True)
        values: list[Any] = [None if own[0] is None else np.concatenate(own) for own in fields]
        return cls(*values)


class NoMargin(NotSeparableError):
    """A machine has no solution with an infinite C. Its estimator words the error for the user."""

    machine = 0


def assess(
    problem: DualProblem,
    coef: Floats,
    residual: Floats,
    tol: float,
    n_iter: Any,
    *,
    by_qp: bool = False,
    weights: Floats | None = None,
    noise: float | None = None,
) -> DualSolution:
    """Complete a feasible β with its intercept, and measure how far from optimal it is.

    Every solver's answer goes through this, which trusts nothing but β and its residual. A residual
    whose rounding `noise` exceeds `tol` proves nothing, however small a violation it shows. Pass
    the `weights` and their noise if they are known better than β gives them.
    """
    slack = np.empty(len(coef))
    intercept, violation, gap, linear_term, squared_norm, coef_norm = smo.certificate(
        problem, coef, residual, slack
    ).T
    weights = problem.weights(coef) if weights is None else weights
    if weights is not None:
        squared_norm = np.einsum("ij,ij->i", weights, weights)
    rounding = problem.noise(coef_norm) if noise is None else noise
    violation = np.where(np.isnan(squared_norm), np.inf, np.maximum(violation, rounding))
    attainable = np.maximum(tol, np.minimum(8 * rounding, 1e-7 * problem.unit))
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
        by_qp=np.full(problem.n_machines, by_qp),
        n_iter=np.full(problem.n_machines, n_iter, dtype=np.int64),
    )


def better(problem: DualProblem, *solutions: DualSolution) -> DualSolution:
    """For a single machine, a converged solution if there is one, and otherwise the best model."""

    def rank(solution: DualSolution) -> tuple[bool, float]:
        primal = solution.dual_objective + solution.duality_gap
        (badness,) = solution.violation if problem.is_hard else primal
        return not solution.converged.all(), np.inf if np.isnan(badness) else badness

    return min(solutions, key=rank)


def balanced(u: Floats, error: Floats) -> Floats:
    """Make Σu = 0 by shrinking the variables of the heavier sign that are nearest the margin."""
    excess = u.sum()
    if abs(excess) <= 64 * EPS * np.abs(u).sum():
        return u
    heavy = np.flatnonzero(u * excess > 0)
    heavy = heavy[np.argsort(np.abs(error[heavy]), kind="stable")]
    sizes = np.abs(u[heavy])
    u[heavy] -= np.sign(excess) * (abs(excess) - (sizes.cumsum() - sizes)).clip(0.0, sizes)
    return u
