"""Kernel ridge regression.

It is penalised least squares in dual form, with an unpenalised intercept and exact leave-one-out.
Let s hold the square roots of the weights, G = diag(s) · K · diag(s) and t = s · y. Everything
follows from R = α (G + αI)⁻¹, which turns targets into residuals::

    b = sᵀRt / sᵀRs        r = R (t − s·b)        c = s · r / α

and 1 minus the leverage of row i is R_ii − (Rs)_i² / sᵀRs. There are two ways to apply R.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from sklearn.base import MultiOutputMixin, RegressorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Matrix, Rows, count_rows, slices, to_dense
from skcourse._utils.base import Candidate, Path, fitting, groups
from skcourse._utils.cholesky import cholesky
from skcourse._utils.copies import DistinctRows, distinct_rows, target_keys
from skcourse._utils.display import progress_bar
from skcourse._utils.threads import blas_budget, checkpoint, parallel_map, thread_budget
from skcourse._utils.validation import check_sample_weight, check_targets
from skcourse.kernels import Kernel, Linear
from skcourse.kernels._base import Prepared, require_finite
from skcourse.kernels._expansion import (
    KernelExpansion,
    KernelLike,
    is_precomputed,
    prepare_rows,
    require_symmetric,
)

_LARGEST_DEFECT = 1e-6
_ALPHAS_THAT_REPAY_EIGENVECTORS = 10

MAX_ROWS = 15_000
MAX_EIGEN_ROWS = 4_000
_MAX_FEATURE_ENTRIES = 2**27
_ROUNDING = 1e-14  # of a kernel value

_PANEL = 256
_PANELS_FOR_THREADS = 4


@dataclass(frozen=True)
class _Training:
    X: Rows
    y: Floats
    distinct: DistinctRows
    prepared: Prepared
    problem: RidgeProblem
    copies: Indices  # for each distinct row, the first that is a copy of it


@public
class KernelTikhonovRegressor(MultiOutputMixin, RegressorMixin, KernelExpansion):
    """Least squares in a kernel's feature space, also known as kernel ridge regression.

    Minimises Σ (y_i − f(x_i))² + α‖w‖² for f(x) = ⟨w, φ(x)⟩ + b = Σ c_i K(x_i, x) + b. The
    intercept b is not penalised, so adding a constant to y adds it to every prediction.

    `skcourse.textbook.tikhonov` solves for w, with an unknown for each feature. This class solves
    for c, with one for each row, so that any kernel will do.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty, a number > 0.
    kernel, degree, gamma, coef0
        The kernel, as in `SVC`.
    fit_intercept : bool, default=True
        Whether to learn b, or hold it at 0.
    leave_one_out : bool, default=True
        Whether to work out the leave-one-out errors, which takes about as long as the fit itself.
    verbose : bool, default=False
        Whether to show a progress bar.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.

    Attributes
    ----------
    support_ : ndarray of shape (n_SV,)
        The training rows in the expansion: all that have weight, and one of any that are equal.
    support_vectors_ : array or sparse matrix of length n_SV
        Those rows themselves. It is empty for "precomputed".
    dual_coef_ : ndarray of shape (n_SV,) or (n_SV, n_targets)
        c for each.
    intercept_ : float, or ndarray of shape (n_targets,)
        b.
    loo_residuals_ : ndarray of the shape of y
        y_i minus what a fit without row i and its copies, and with the same `kernel_`, predicts for
        it. It is 0 for a row with no weight, and infinite if no other row could settle the
        intercept.
    loo_mse_ : float
        The weighted mean of their squares.
    kernel_ : Kernel, callable or "precomputed"
        The kernel that was used, with `gamma` worked out.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> from skcourse.kernel_methods import KernelTikhonovRegressor
    >>> model = KernelTikhonovRegressor(alpha=2, kernel="linear").fit([[0], [1], [2]], [5, 7, 9])
    >>> print(model.predict([[3]]).round(6), model.loo_residuals_[[0, 2]].round(6))
    [9.] [-2.4  2.4]
    """

    _constraints: ClassVar = {
        **KernelExpansion._constraints,
        "alpha": constraints.POSITIVE,
        "fit_intercept": constraints.BOOLEAN,
        "leave_one_out": constraints.BOOLEAN,
        "verbose": constraints.VERBOSE,
    }

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        leave_one_out: bool = True,
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.leave_one_out = leave_one_out
        self.verbose = verbose
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve for the coefficients.

        Parameters
        ----------
        X : array-like, sparse matrix or list of objects, of length n_samples
            Whatever the kernel reads. For "precomputed", the square Gram matrix.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.

        Returns
        -------
        self
        """
        with progress_bar(self.verbose, type(self).__name__) as (report,):
            training = self._training(X, y, sample_weight)
            report(0.3)
            self._solve(training)
        return self

    def predict(self, X: Any) -> Floats:
        """Return f(x) for each row, with a column for each target if y had columns."""
        check_is_fitted(self)
        values = self._evaluate(X, self.dual_coef_.reshape(len(self.support_), -1), self.intercept_)
        return values if self.dual_coef_.ndim == 2 else values[:, 0]

    def _fit_path(
        self, candidates: Sequence[Candidate], X: Any, y: Any, queries: Any, **fit_params: Any
    ) -> Path:
        """Candidates that differ in `alpha` alone share a Gram matrix, or its eigenvectors."""
        for group in groups(candidates, {"alpha"}):
            if len(group) < 2:
                continue
            first = clone(self).set_params(**clone(dict(candidates[group[0]]), safe=False))
            first._check_parameters()
            with thread_budget(first.n_jobs):
                training = first._training(X, y, **fit_params)
                is_small = len(training.distinct.first) <= MAX_EIGEN_ROWS
                if is_small and len(group) >= _ALPHAS_THAT_REPAY_EIGENVECTORS:
                    training.problem.diagonalise()
            for position in group:
                model = copy(first).set_params(alpha=candidates[position].get("alpha", self.alpha))
                fitting(type(self)._solve)(model, training)
                yield position, model

    def _training(self, X: Any, y: Any, sample_weight: Any = None) -> _Training:
        X = self._check_training(X)
        y = check_targets(y, count_rows(X), multi_output=True)
        weight, columns = check_sample_weight(sample_weight, len(y)), y.reshape(len(y), -1)
        names = target_keys(y)
        distinct, kernel = distinct_rows(X, names, weight), self._settle_kernel(X, weight)
        if len(distinct.first) > MAX_ROWS:
            # Preparing all the objects takes long, and one shows whether there are features.
            one = prepare_rows(kernel, X, distinct.first[:1])
            if kernel.features(one) is None:
                raise too_many_rows(len(distinct.first))
        prepared = prepare_rows(kernel, X, distinct.first)
        problem = RidgeProblem(
            kernel, prepared, columns[distinct.first], distinct.weight, bool(self.fit_intercept)
        )
        # `distinct_rows` cannot compare objects, nor allow for rounding in a precomputed matrix.
        is_numeric = sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf")
        copies = np.arange(len(distinct.first))
        if self.leave_one_out and (is_precomputed(self.kernel) or not is_numeric):
            copies = problem.copies(names[distinct.first])
        return _Training(X, y, distinct, prepared, problem, copies)

    def _solve(self, training: _Training) -> None:
        result = training.problem.fit(float(self.alpha), bool(self.leave_one_out))
        self._store_support(training.X, training.distinct.first, training.prepared)
        self._weights, is_flat = result.weights, training.y.ndim == 1
        self.dual_coef_ = result.coef[:, 0] if is_flat else result.coef
        self.intercept_ = float(result.intercept[0]) if is_flat else result.intercept
        for stale in ("loo_residuals_", "loo_mse_"):
            self.__dict__.pop(stale, None)
        if result.one_minus_leverage is not None:
            self._store_leave_one_out(training, result, result.one_minus_leverage)
        if not result.defect <= _LARGEST_DEFECT:
            warnings.warn(
                f"The equations of {type(self).__name__} hold only to {result.defect:.1g} of the "
                f"targets' size: alpha={self.alpha:g} is lost in the rounding of the kernel's "
                "values. Raise alpha, or scale X.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _store_leave_one_out(
        self, training: _Training, result: RidgeFit, one_minus_leverage: Floats
    ) -> None:
        distinct, group = training.distinct, training.copies
        # The leverages of copies add up to that of the one row into which they could be merged.
        divisor = (np.bincount(group, one_minus_leverage) - (np.bincount(group) - 1))[group, None]
        errors = np.full_like(result.errors, np.inf)
        is_alone = self.fit_intercept and np.ptp(group) == 0
        np.divide(result.errors, divisor, out=errors, where=(divisor != 0) & (not is_alone))
        errors = errors[distinct.distinct_of]
        residuals = np.zeros((len(training.y), errors.shape[1]))
        residuals[distinct.originals] = errors
        self.loo_residuals_ = residuals.reshape(training.y.shape)
        with np.errstate(over="ignore"):
            self.loo_mse_ = float(np.average((errors**2).mean(axis=1), weights=distinct.own_weight))


@dataclass(frozen=True)
class RidgeFit:
    """Each array but the last has a column for each target."""

    coef: Floats
    intercept: Floats
    weights: Floats | None  # w, where the kernel has explicit features
    errors: Floats  # y − f(x)
    one_minus_leverage: Floats | None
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
        f"KernelTikhonovRegressor holds the whole Gram matrix, and takes at most {MAX_ROWS:,} "
        f"distinct rows. X has {n_rows:,}. Use MercerFeatures followed by TikhonovRegressor, "
        "or SVR."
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

        run = parallel_map if len(panels) > _PANELS_FOR_THREADS else map
        return self.alpha * np.concatenate([*run(squared_lengths, range(len(panels)))])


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
