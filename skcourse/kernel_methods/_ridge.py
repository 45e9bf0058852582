"""The exact solver of kernel ridge regression.

It is penalised least squares in dual form, with an unpenalised intercept and exact leave-one-out.
Let s hold the square roots of the weights, G = diag(s) · K · diag(s) and t = s · y. Everything
follows from R = α (G + αI)⁻¹, which turns targets into residuals::

    b = sᵀRt / sᵀRs        r = R (t − s·b)        c = s · r / α

and 1 minus the leverage of row i is R_ii − (Rs)_i² / sᵀRs. There are two ways to apply R.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from skcourse._utils.arrays import Floats, Indices, Matrix, count_rows, slices, to_dense
from skcourse._utils.cholesky import cholesky
from skcourse._utils.copies import distinct_rows
from skcourse._utils.threads import blas_budget, blocks, checkpoint, parallel_map
from skcourse._utils.validation import require_finite
from skcourse.kernels import Kernel, Linear
from skcourse.kernels._base import Prepared
from skcourse.kernels._expansion import (
    require_symmetric,
)
from skcourse.kernels._origin import shifted_features

MAX_ROWS = 15_000
MAX_EIGEN_ROWS = 4_000
_ALPHAS_THAT_REPAY_EIGENVECTORS = 10
_MAX_FEATURE_ENTRIES = 2**27
_ROUNDING = 1e-14  # of a kernel value

_PANEL = 256


@dataclass(frozen=True)
class RidgeFit:
    """Each array but the last has a column for each target."""

    coef: Floats
    intercept: Floats
    weights: Floats | None  # w, where the kernel has explicit features
    errors: Floats  # y − f(x)
    one_minus_leverage: Floats | None
    defect: float  # how far the linear system is from holding, as a share of the targets


def choose_route(features: Matrix | None, n_rows: int, n_alphas: int) -> str:
    """How to solve for so many values of α.

    - "svd": of dense features that are fewer than the rows, with no Gram matrix.
    - "eigenvectors": of the Gram matrix, once for all α.
    - "cholesky": of the Gram matrix, for each α. Where that fails, the eigenvectors take over.
    """
    if isinstance(features, np.ndarray) and features.shape[1] < n_rows - 1:
        return "svd"
    if n_alphas >= _ALPHAS_THAT_REPAY_EIGENVECTORS and n_rows <= MAX_EIGEN_ROWS:
        return "eigenvectors"
    return "cholesky"


class RidgeProblem:
    def __init__(
        self,
        kernel: Kernel,
        rows: Prepared,
        y: Floats,
        weight: Floats,
        fit_intercept: bool,
        n_alphas: int = 1,
    ) -> None:
        self.fit_intercept, self.roots = fit_intercept, np.sqrt(weight)
        # Shifts of y and of explicit features change only b, and what is far from 0 cancels.
        share = weight / weight.sum() * fit_intercept
        self.y_centre = share @ y
        self.targets = self.roots[:, None] * (y - self.y_centre)
        self.features: Matrix | None = kernel.features(rows)
        self.gram: Floats | None = None
        self.spectrum: tuple[Floats, Floats] | None = None
        if self.features is not None:
            self._centre_features(share)
            kernel, rows = Linear(), self.features
            require_finite(kernel.diagonal(rows))
        route = choose_route(self.features, len(y), n_alphas)
        if route == "svd":
            with blas_budget(rows.size * rows.shape[1]):
                left, singular, self.right = np.linalg.svd(self.roots[:, None] * rows, False)
            self.spectrum = left, singular**2
        else:
            self.gram = self._weighted_gram(kernel, rows)
        if route == "eigenvectors":
            self.diagonalise()

    def _centre_features(self, share: Floats) -> None:
        features: Matrix = self.features
        n_rows, width = features.shape
        is_small = n_rows * width <= _MAX_FEATURE_ENTRIES and width < n_rows
        if sparse.issparse(features) and not is_small:
            _, self.features, origin = shifted_features(Linear(), features, share)
            self.centre = np.zeros(width) if origin is None else origin
        else:
            self.centre = share @ to_dense(features)
            self.features = to_dense(features) - self.centre

    def _weighted_gram(self, kernel: Kernel, rows: Prepared) -> Floats:
        if count_rows(rows) > MAX_ROWS:
            raise too_many_rows(count_rows(rows))
        require_symmetric(kernel, rows)
        gram = kernel.gram(rows, rows)
        if (self.roots != 1).any():
            gram *= self.roots[:, None]
            gram *= self.roots
        return require_finite(gram)

    def copies(self, labels: Floats | Indices) -> Indices:
        """For each row, the first with the same label and the same point in feature space."""
        first = np.arange(len(labels))
        if len(np.unique(labels)) == len(labels):
            return first
        if self.gram is None:
            distinct = distinct_rows(self.features, labels, np.ones(len(labels)))
            first[distinct.originals] = distinct.first[distinct.distinct_of]
            return first
        own = self.gram.diagonal() / self.roots / self.roots
        for rows in blocks(len(labels), width=8 * len(labels)):
            i, j = np.nonzero(labels[rows, None] == labels[: rows.stop])
            i += rows.start
            shared, slack = self.gram[i, j] / self.roots[i] / self.roots[j], _ROUNDING * abs(own[i])
            with np.errstate(over="ignore"):
                is_copy = (abs(shared - own[i]) <= slack) & (abs(shared - own[j]) <= slack)
            np.minimum.at(first, i[is_copy], j[is_copy])
        return first

    def diagonalise(self) -> None:
        """Spend the time of about ten fits, after which each α costs almost nothing."""
        if self.spectrum is None and self.gram is not None:
            with blas_budget(len(self.gram) ** 3):
                values, vectors = np.linalg.eigh(self.gram)
            self.spectrum = vectors, values

    def fit(self, alpha: float, leverages: bool) -> RidgeFit:
        maker = self._residual_maker(alpha)
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            solution = solve(maker, self.roots, self.targets, self.fit_intercept, leverages)
            scaled = solution.residuals / alpha
            wanted = self.targets - np.outer(self.roots, solution.intercept)
            coef, intercept = self.roots[:, None] * scaled, solution.intercept + self.y_centre
            weights = self._weights(coef, wanted, alpha)
        if not np.isfinite(coef).all():
            raise _unsolvable(alpha)
        if weights is not None:
            intercept = intercept - self.centre @ weights
        defect = 0.0
        if self.gram is not None:
            gaps = np.abs(self.gram @ scaled + solution.residuals - wanted).max(axis=0)
            sizes = np.abs(self.targets).max(axis=0)
            defect = float(np.max(gaps / np.where(sizes > 0, sizes, 1.0)))
        errors = solution.residuals / self.roots[:, None]
        return RidgeFit(coef, intercept, weights, errors, solution.one_minus_leverage, defect)

    def _residual_maker(self, alpha: float) -> ResidualMaker:
        if self.spectrum is None and self.gram is not None:
            try:
                return ByCholesky(self.gram, alpha)
            except np.linalg.LinAlgError:
                if len(self.gram) > MAX_EIGEN_ROWS:
                    raise _unsolvable(alpha) from None
                self.diagonalise()
        assert self.spectrum is not None
        return ByEigenvectors(*self.spectrum, alpha)

    def _weights(self, coef: Floats, wanted: Floats, alpha: float) -> Floats | None:
        if self.features is None:
            return None
        if self.gram is not None or self.spectrum is None:
            return np.asarray(self.features.T @ coef)
        # Most of `coef` is orthogonal to the features, and would only add its rounding errors.
        left, squares = self.spectrum
        return self.right.T @ ((np.sqrt(squares) / (squares + alpha))[:, None] * (left.T @ wanted))


def too_many_rows(n_rows: int) -> ValueError:
    return ValueError(
        f"The exact solution holds the whole Gram matrix, and takes at most {MAX_ROWS:,} distinct "
        f"rows. X has {n_rows:,}. Use n_landmarks, for example n_landmarks=2000, which takes any "
        "number of rows."
    )


def _unsolvable(alpha: float) -> ValueError:
    return ValueError(
        f"With alpha={alpha:g}, the Gram matrix of X plus alpha·I is not positive definite. Raise "
        "alpha or scale X, and check the kernel with skcourse.kernels.diagnose."
    )


class ResidualMaker(Protocol):
    def apply(self, columns: Floats) -> Floats: ...
    def diagonal(self) -> Floats: ...


class ByCholesky:
    """For one α. It raises `LinAlgError` unless G + αI is positive definite."""

    def __init__(self, gram: Floats, alpha: float) -> None:
        self.factor, self.alpha = cholesky(gram, alpha), alpha

    def apply(self, columns: Floats) -> Floats:
        with blas_budget(self.factor.size * columns.shape[1]):
            # The transpose is in Fortran order, so LAPACK reads it without a copy.
            return self.alpha * lapack.dpotrs(self.factor.T, columns)[0]

    def diagonal(self) -> Floats:
        """(LLᵀ)⁻¹ has the squared lengths of the columns of L⁻¹ on its diagonal."""
        panels = slices(len(self.factor), _PANEL)
        corners = [_invert_lower(self.factor[panel, panel]) for panel in panels]

        def squared_lengths(first: int) -> Floats:
            top = panels[first].start
            inverse = np.empty((len(self.factor), len(corners[first])))
            inverse[panels[first]] = corners[first]
            for panel, corner in zip(panels[first + 1 :], corners[first + 1 :], strict=True):
                checkpoint()
                above = slice(top, panel.start)
                inverse[panel] = -corner @ (self.factor[panel, above] @ inverse[above])
            return np.einsum("ij,ij->j", inverse[top:], inverse[top:])

        cost = len(self.factor) ** 2 * _PANEL / 256
        return self.alpha * np.concatenate(parallel_map(squared_lengths, range(len(panels)), cost))


def _invert_lower(corner: Floats) -> Floats:
    return lapack.dtrtri(np.tril(corner).T)[0].T


@dataclass(frozen=True)
class ByEigenvectors:
    """For any α, once G = U · diag(λ) · Uᵀ is known. U may lack the columns for which λ is 0."""

    vectors: Floats
    values: Floats
    alpha: float

    def _split(self) -> tuple[float, Floats]:
        """R as a multiple of I plus U · diag(·) · Uᵀ, in the form that cancels least."""
        if len(self.values) == len(self.vectors):
            return 0.0, self.alpha / (self.values + self.alpha)
        return 1.0, -self.values / (self.values + self.alpha)

    def apply(self, columns: Floats) -> Floats:
        identity, factors = self._split()
        return identity * columns + self.vectors @ (factors[:, None] * (self.vectors.T @ columns))

    def diagonal(self) -> Floats:
        identity, factors = self._split()
        return identity + np.einsum("ij,ij,j->i", self.vectors, self.vectors, factors)


@dataclass(frozen=True)
class RidgeSolution:
    residuals: Floats  # r, with a column for each target
    intercept: Floats
    one_minus_leverage: Floats | None


def solve(
    maker: ResidualMaker, roots: Floats, targets: Floats, fit_intercept: bool, leverages: bool
) -> RidgeSolution:
    """`roots` is s, and `targets` is t."""
    both = maker.apply(np.column_stack([roots, targets]))
    of_roots, residuals, intercept = both[:, 0], both[:, 1:], np.zeros(targets.shape[1])
    one_minus_leverage = maker.diagonal() if leverages else None
    if fit_intercept:
        direction = of_roots / (roots @ of_roots)
        intercept = direction @ targets
        residuals = residuals - np.outer(of_roots, intercept)
        one_minus_leverage = (
            None if one_minus_leverage is None else one_minus_leverage - of_roots * direction
        )
    return RidgeSolution(residuals, intercept, one_minus_leverage)
