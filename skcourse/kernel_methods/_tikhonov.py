"""Kernel ridge regression."""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import MultiOutputMixin, RegressorMixin, clone
from sklearn.exceptions import ConvergenceWarning

from skcourse._core import parameters as rules
from skcourse._core.estimator import fitting, public
from skcourse._core.path import Candidate, Path, groups
from skcourse._core.progress import progress_bar
from skcourse._core.rows import DistinctRows, count_rows, distinct_rows
from skcourse._core.targets import check_sample_weight, check_targets
from skcourse._core.threads import thread_budget
from skcourse._core.types import Floats, Indices, Rows
from skcourse.kernel_methods._base import KernelExpansion
from skcourse.kernel_methods._ridge_problem import (
    MAX_EIGEN_ROWS,
    MAX_ROWS,
    RidgeFit,
    RidgeProblem,
    too_many_rows,
)
from skcourse.kernels._base import Prepared
from skcourse.kernels._resolve import KernelLike, is_precomputed, prepare_rows

_LARGEST_DEFECT = 1e-6
_ALPHAS_THAT_REPAY_EIGENVECTORS = 10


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

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **KernelExpansion._rules,
        "alpha": rules.POSITIVE,
        "fit_intercept": rules.BOOLEAN,
        "leave_one_out": rules.BOOLEAN,
        "verbose": rules.VERBOSE,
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
        values = self._evaluate(X)
        return values if self.dual_coef_.ndim == 2 else values[:, 0]

    def _terms(self) -> tuple[Floats, Floats]:
        return self.dual_coef_.reshape(len(self.support_), -1), np.asarray(self.intercept_)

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
        names = y if y.ndim == 1 else np.unique(y, axis=0, return_inverse=True)[1].ravel()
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
        if result.freedom is not None:
            self._store_leave_one_out(training, result, result.freedom)
        if not result.defect <= _LARGEST_DEFECT:
            warnings.warn(
                f"The equations of {type(self).__name__} hold only to {result.defect:.1g} of the "
                f"targets' size: alpha={self.alpha:g} is lost in the rounding of the kernel's "
                "values. Raise alpha, or scale X.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _store_leave_one_out(self, training: _Training, result: RidgeFit, freedom: Floats) -> None:
        distinct, group = training.distinct, training.copies
        # The leverages of copies add up to that of the one row into which they could be merged.
        divisor = (np.bincount(group, freedom) - (np.bincount(group) - 1))[group, None]
        errors = np.full_like(result.errors, np.inf)
        is_alone = self.fit_intercept and np.ptp(group) == 0
        np.divide(result.errors, divisor, out=errors, where=(divisor != 0) & (not is_alone))
        errors = errors[distinct.distinct_of]
        residuals = np.zeros((len(training.y), errors.shape[1]))
        residuals[distinct.originals] = errors
        self.loo_residuals_ = residuals.reshape(training.y.shape)
        with np.errstate(over="ignore"):
            self.loo_mse_ = float(np.average((errors**2).mean(axis=1), weights=distinct.own_weight))
