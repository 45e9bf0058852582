"""The quadratic term of the dual in its two forms: a Gram matrix, or explicit features.

Both are centred in feature space, which Σβ = 0 allows, and scaled to radius 1. With u = β / max C
and targets of size 1, the whole scale of a problem is then one number, the *scaled C*, written S:

    Gram form      minimise ½ S uᵀKu − tᵀu     subject to Σu = 0
    feature form   minimise ½ ‖w‖²/S − tᵀu     subject to Σu = 0 and Fᵀu = w/S

The second keeps w as a variable. Computing it as S·Fᵀu instead would cancel away all its digits
when S is large, as it is on unscaled data.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.linalg.blas import dsymv

from skcourse._utils.arrays import EPS, Floats, Indices, to_dense
from skcourse._utils.cholesky import cholesky, cholesky_solve
from skcourse._utils.threads import map_blocks
from skcourse.kernels import RBF, Linear
from skcourse.svm._solvers.problem import DualProblem

# Takes the right-hand sides for u, w and the equalities, and returns their three steps.
FormSolver: TypeAlias = Callable[[Floats, Floats, Floats], tuple[Floats, Floats, Floats]]

_NO_WEIGHTS = np.empty(0)


class GramForm:
    """Each Newton step factorises an n × n matrix."""

    n_weights = 0
    stages = (1e7, 1e10, 1e13)  # the values of S to try in turn on the way to a larger one
    largest_scaled_c = 1e13  # beyond this, rounding in K hides the solution
    resolution = 3e-7  # the thinnest margin that rounding leaves visible, at radius 1

    def __init__(self, problem: DualProblem) -> None:
        gram = problem.examples.gram()
        means = gram.mean(axis=1)
        gram -= means - means.mean() / 2
        gram -= (means - means.mean() / 2)[:, None]
        self.scale = max(gram.max(), -gram.min(), EPS * problem.examples.scale)
        gram /= self.scale
        # Centring makes the matrix singular along (1, …, 1). A constant cures that, as Σu = 0.
        gram += 1.0
        self.gram, self._factor = gram, np.empty_like(gram)
        self.scaled_c = 1.0
        self.ridge = EPS * np.sqrt(len(gram)) * max(problem.examples.scale / self.scale, 1.0)
        is_definite = type(problem.examples.kernel) in (Linear, RBF)
        self.shift = 0.0 if is_definite else self._shift_to_convex()

    def _shift_to_convex(self) -> float:
        """What to add to the diagonal of an indefinite kernel for cvxopt to accept it."""
        shift = 100 * self.ridge
        while True:
            try:
                cholesky(self.gram, shift, self._factor)
            except np.linalg.LinAlgError:
                shift *= 30
            else:
                return shift if shift > 100 * self.ridge else 0.0

    def expansion(self, u: Floats, w: Floats) -> Floats:
        # SciPy's BLAS, as in the factorisation: NumPy's own threads would compete with it.
        return dsymv(self.scaled_c, self.gram.T, u)

    def hessian(self, u: Floats, w: Floats) -> tuple[Floats, Floats]:
        return self.expansion(u, w) + self.scaled_c * self.shift * u, w

    def constraints(self, u: Floats, w: Floats) -> Floats:
        return u.sum(keepdims=True)

    def constraints_transposed(self, y: Floats) -> tuple[Floats, Floats]:
        return np.full(len(self.gram), y[0]), _NO_WEIGHTS

    def factorise(self, barrier: Floats) -> FormSolver:
        diagonal = barrier / self.scaled_c + self.shift
        factor = _ridged_cholesky(self.gram, diagonal, self.ridge, self._factor)
        return self._bordered(partial(cholesky_solve, factor), len(diagonal))

    def free_step(
        self, free: Indices, slope: Floats, u: Floats, w: Floats
    ) -> tuple[Floats, Floats]:
        """The change of the `free` variables that levels their `slope` and makes Σu = 0."""
        block = self.gram[np.ix_(free, free)]
        factor = _ridged_cholesky(block, np.zeros(len(free)), self.ridge, None)
        solve = self._bordered(partial(cholesky_solve, factor), len(free))
        return solve(slope - slope.mean(), w, -u.sum(keepdims=True))[:2]

    def _bordered(self, inverse: Callable[[Floats], Floats], n: int) -> FormSolver:
        """Add the constraint on Σu to a system of n unknowns."""
        border = inverse(np.ones(n))

        def solve(for_u: Floats, for_w: Floats, total: Floats) -> tuple[Floats, Floats, Floats]:
            step = inverse(for_u / self.scaled_c)
            excess = (step.sum() - total) / border.sum()
            return step - excess * border, for_w, excess * self.scaled_c

        return solve


class FeatureForm:
    """Each Newton step costs O(n·d²), by the Sherman–Morrison–Woodbury identity."""

    stages = (1e12, 1e24)
    largest_scaled_c = 1e60
    resolution = 1e-11
    shift = 0.0

    def __init__(self, problem: DualProblem) -> None:
        features = to_dense(problem.examples.rows)
        # The column of ones stands for Σu = 0, and its multiplier is the intercept.
        self.augmented = np.ones((len(features), features.shape[1] + 1), order="F")
        self.features = self.augmented[:, 1:]
        np.subtract(features, features.mean(axis=0), out=self.features)
        self.scale = float(np.einsum("ij,ij->i", self.features, self.features).max()) or 1.0
        self.features /= np.sqrt(self.scale)
        self.n_weights = features.shape[1]
        self.scaled_c = 1.0

    def expansion(self, u: Floats, w: Floats) -> Floats:
        return self.features @ w

    def hessian(self, u: Floats, w: Floats) -> tuple[Floats, Floats]:
        return np.zeros(len(u)), w / self.scaled_c

    def constraints(self, u: Floats, w: Floats) -> Floats:
        values = u @ self.augmented
        values[1:] -= w / self.scaled_c
        return values

    def constraints_transposed(self, y: Floats) -> tuple[Floats, Floats]:
        return self.augmented @ y, -y[1:] / self.scaled_c

    def factorise(self, barrier: Floats) -> FormSolver:
        inverse_barrier = 1 / barrier
        normal = self._weighted_scatter(np.sqrt(inverse_barrier))
        diagonal = np.append(0.0, np.full(self.n_weights, 1 / self.scaled_c))
        factor = _ridged_cholesky(normal, diagonal, EPS * normal.diagonal(), None)

        def solve(for_u: Floats, for_w: Floats, for_y: Floats) -> tuple[Floats, Floats, Floats]:
            rhs = (inverse_barrier * for_u) @ self.augmented - for_y
            rhs[1:] -= for_w
            y = cholesky_solve(factor, rhs)
            return inverse_barrier * (for_u - self.augmented @ y), self.scaled_c * for_w + y[1:], y

        return solve

    def _weighted_scatter(self, root: Floats) -> Floats:
        def scatter(rows: slice) -> Floats:
            scaled = self.augmented[rows] * root[rows, None]
            return scaled.T @ scaled

        width = self.n_weights + 1
        parts = map_blocks(scatter, len(root), width**2 / 16, width=width, at_least=4 * width)
        return sum(parts, np.zeros((width, width)))

    def mismatch(self, u: Floats, w: Floats) -> tuple[Floats, Floats]:
        """Fᵀu − w/S, and how much of it rounding explains."""
        support = np.flatnonzero(u)
        rounding = 16 * EPS * (np.abs(u[support]) @ np.abs(self.features[support]))
        return self.constraints(u, w)[1:], rounding

    def free_step(
        self, free: Indices, slope: Floats, u: Floats, w: Floats
    ) -> tuple[Floats, Floats]:
        """The change of the `free` variables that levels their `slope` and makes u feasible."""
        centre = self.features[free].mean(axis=0)
        left, values, right = np.linalg.svd(
            self.features[free] - centre, full_matrices=len(free) < self.n_weights
        )
        rank = np.count_nonzero(values > 1e-14)
        left, values, spanned, unspanned = left[:, :rank], values[:rank], right[:rank], right[rank:]
        mismatch, rounding = self.mismatch(u, w)
        mismatch -= centre * u.sum()
        slope = slope - slope.mean()

        # The free examples fix w along the directions that they span, and w = S·Fᵀu does the rest.
        remainder = unspanned @ mismatch
        remainder[np.abs(remainder) <= np.abs(unspanned) @ rounding] = 0.0
        w_step = (slope @ left / values) @ spanned + self.scaled_c * remainder @ unspanned
        u_step = left @ (spanned @ (w_step / self.scaled_c - mismatch) / values)

        # With too many free examples, some slope cannot be levelled: follow it to a bound.
        downhill = slope - left @ (slope @ left)
        if np.abs(downhill).max() > 1e-11:
            u_step += downhill * (1e3 / np.abs(downhill).max())
        return u_step, w_step


Form: TypeAlias = GramForm | FeatureForm


def _ridged_cholesky(
    matrix: Floats, diagonal: Floats, ridge: Floats | float, out: Floats | None
) -> Floats:
    """Factorise with as small a ridge as rounding allows. An inexact step is still a step."""
    for growth in 100.0 ** np.arange(10):
        try:
            return cholesky(matrix, diagonal + growth * ridge, out)
        except np.linalg.LinAlgError:
            continue
    raise ArithmeticError("singular Newton system")  # on which cvxopt returns its last iterate
