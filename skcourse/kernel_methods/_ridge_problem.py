"""The part of a kernel ridge regression that does not depend on α, and the choice of a solver."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skcourse._core.rows import count_rows, distinct_rows, to_dense
from skcourse._core.threads import blas_budget, checkpoint, slices
from skcourse._core.types import Floats, Indices, Matrix
from skcourse.kernel_methods._ridge_systems import ByCholesky, ByEigenvectors, ResidualMaker, solve
from skcourse.kernels import Kernel, Linear
from skcourse.kernels._base import Prepared, require_finite
from skcourse.kernels._resolve import require_symmetric

MAX_ROWS = 15_000
MAX_EIGEN_ROWS = 4_000
_MAX_FEATURE_ENTRIES = 2**27
_ROUNDING = 1e-14  # of a kernel value


@dataclass(frozen=True)
class RidgeFit:
    """Each array has a column for each target, and `freedom` is 1 minus each row's leverage."""

    coef: Floats
    intercept: Floats
    weights: Floats | None  # w, where the kernel has explicit features
    errors: Floats  # y − f(x)
    freedom: Floats | None
    defect: float  # how far the linear system is from holding, as a share of the targets


class RidgeProblem:
    def __init__(
        self, kernel: Kernel, rows: Prepared, y: Floats, weight: Floats, fit_intercept: bool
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
        if isinstance(self.features, np.ndarray) and rows.shape[1] < len(y) - 1:
            with blas_budget(rows.size * rows.shape[1]):
                left, singular, self.right = np.linalg.svd(self.roots[:, None] * rows, False)
            self.spectrum = left, singular**2
        else:
            self.gram = self._weighted_gram(kernel, rows)

    def _centre_features(self, share: Floats) -> None:
        features: Matrix = self.features
        n_rows, width = features.shape
        is_small = n_rows * width <= _MAX_FEATURE_ENTRIES and width < n_rows
        if sparse.issparse(features) and not is_small:
            self.centre = np.zeros(width)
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
        for rows in slices(len(labels), 64):
            checkpoint()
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
        return RidgeFit(coef, intercept, weights, errors, solution.freedom, defect)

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
        f"KernelTikhonovRegressor holds the whole Gram matrix, and takes at most {MAX_ROWS:,} "
        f"distinct rows. X has {n_rows:,}. Use MercerFeatures followed by TikhonovRegressor, "
        "or SVR."
    )


def _unsolvable(alpha: float) -> ValueError:
    return ValueError(
        f"With alpha={alpha:g}, the Gram matrix of X plus alpha·I is not positive definite. Raise "
        "alpha or scale X, and check the kernel with skcourse.kernels.diagnose."
    )
