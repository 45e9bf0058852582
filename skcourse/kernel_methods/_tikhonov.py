"""Kernel ridge regression, and classification by it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import (
    Floats,
    Indices,
    Rows,
    count_rows,
    take_rows,
)
from skcourse._utils.base import (
    Candidate,
    LeftOut,
    Path,
    cache_answer,
    cached_answer,
    configured,
    fitting,
    groups,
)
from skcourse._utils.copies import DistinctRows, distinct_rows, target_keys
from skcourse._utils.display import warn
from skcourse._utils.threads import Report, progress_bar, thread_budget
from skcourse._utils.validation import check_sample_weight, check_targets, signs, weighted_classes
from skcourse.kernel_methods._nystrom import MAX_STEPS, draw_landmarks, solve_nystrom
from skcourse.kernel_methods._ridge import (
    MAX_ROWS,
    RidgeFit,
    RidgeProblem,
    too_many_rows,
)
from skcourse.kernels._base import Prepared
from skcourse.kernels._expansion import (
    KernelExpansion,
    KernelLike,
    is_precomputed,
    prepare_rows,
)

_LARGEST_DEFECT = 1e-6
_SMALLEST_DIVISOR = 1e-9  # below it, 1 minus a leverage is mostly rounding


@dataclass(frozen=True)
class _Training:
    X: Rows
    y: Floats
    distinct: DistinctRows
    prepared: Prepared
    problem: RidgeProblem
    copies: Indices  # for each distinct row, the first that is a copy of it


class KernelTikhonov(KernelExpansion):
    """A subclass turns y into numeric targets."""

    _constraints: ClassVar = {
        **KernelExpansion._constraints,
        "alpha": constraints.POSITIVE,
        "fit_intercept": constraints.BOOLEAN,
        "leave_one_out": constraints.BOOLEAN,
        "n_landmarks": constraints.integer(1) | constraints.NONE,
        "random_state": constraints.RANDOM_STATE,
        "verbose": constraints.VERBOSE,
    }
    _path_parameters: ClassVar = ("alpha",)
    _optional_work: ClassVar = {"leave_one_out": ()}
    alpha: float
    fit_intercept: bool
    leave_one_out: bool
    n_landmarks: int | None
    random_state: int | np.random.RandomState | None
    verbose: int

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve for the coefficients.

        Parameters
        ----------
        X : array-like, sparse matrix or list of objects, of length n_samples
            Whatever the kernel reads. For "precomputed", the square Gram matrix.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets, or for the classifier one label for each row.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.

        Returns
        -------
        self
        """
        with progress_bar(self.verbose, type(self).__name__) as (report,):
            data = self._check_data(X, y, sample_weight)
            if self.n_landmarks is None:
                training = self._training(*data)
                report(0.3)
                self._solve(training)
            else:
                self._solve_on_landmarks(*data, report)
        return self

    def _check_data(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Rows, Floats, Floats]:
        """The examples, their targets and their weights."""
        raise NotImplementedError

    def _outputs(self, X: Any) -> Floats:
        if (known := cached_answer(self, X)) is not None:
            return known
        check_is_fitted(self)
        values = self._evaluate(
            X, self.dual_coef_.reshape(len(self.dual_coef_), -1), self.intercept_
        )
        return values if self.dual_coef_.ndim == 2 else values[:, 0]

    def _fit_path(
        self, candidates: Sequence[Candidate], X: Any, y: Any, queries: Any, **fit_params: Any
    ) -> Path:
        """Candidates that differ in `alpha` alone share a Gram matrix, or its eigenvectors."""
        for group in groups(candidates, self._path_parameters):
            if len(group) < 2:
                continue
            first = configured(self, candidates[group[0]])
            first._check_parameters()
            if first.n_landmarks is not None:
                continue
            with thread_budget(first.n_jobs):
                training = first._training(*first._check_data(X, y, **fit_params), len(group))
            for position in group:
                model = copy(first).set_params(alpha=candidates[position].get("alpha", self.alpha))
                fitting(type(self)._solve)(model, training)
                yield position, model

    def _leave_one_out(self, candidates: Sequence[Candidate], X: Any, y: Any) -> Iterator[LeftOut]:
        """The held-out outputs from the leverages, where no setting depends on the rows."""
        for group in groups(candidates, self._path_parameters):
            models = [configured(self, candidates[at]) for at in group]
            for model in models:
                model._check_parameters()
            first = models[0]
            is_balanced = getattr(first, "class_weight", None) == "balanced"
            if first._kernel_reads_rows() or is_balanced or first.n_landmarks is not None:
                continue
            rows, targets, weight = first._check_data(X, y)
            if not weight.all():
                continue
            training = first._training(rows, targets, weight, len(group))
            distinct, merged = training.distinct, np.empty(len(weight), dtype=np.intp)
            merged[distinct.originals] = distinct.distinct_of
            share = weight / distinct.weight[merged]  # a row's copies stay in training
            for position, alpha in zip(group, (model.alpha for model in models), strict=True):
                found: Any = training.problem.fit(float(alpha), leverages=True)
                divisor = share * found.one_minus_leverage[merged] + (1 - share)
                is_exact = (divisor > _SMALLEST_DIVISOR) & (found.defect <= _LARGEST_DEFECT)
                errors = found.errors[merged] / np.where(is_exact, divisor, 1.0)[:, None]
                cache_answer(model := copy(first), X, targets - errors.reshape(targets.shape))
                yield LeftOut(position, model, is_exact)

    def _training(self, X: Rows, y: Floats, weight: Floats, n_alphas: int = 1) -> _Training:
        columns, names = y.reshape(len(y), -1), target_keys(y)
        distinct, kernel = distinct_rows(X, names, weight), self._settle_kernel(X, weight)
        if len(distinct.first) > MAX_ROWS:
            # Preparing all the objects takes long, and one shows whether there are features.
            one = prepare_rows(kernel, X, distinct.first[:1])
            if kernel.features(one) is None:
                raise too_many_rows(len(distinct.first))
        prepared = prepare_rows(kernel, X, distinct.first)
        problem = RidgeProblem(
            kernel,
            prepared,
            columns[distinct.first],
            distinct.weight,
            bool(self.fit_intercept),
            n_alphas,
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
        self._weights = result.weights
        self._store_coefficients(result.coef, result.intercept, training.y)
        if result.one_minus_leverage is not None:
            self._store_leave_one_out(training, result, result.one_minus_leverage)
        if not result.defect <= _LARGEST_DEFECT:
            warn(
                f"The equations of {type(self).__name__} hold only to {result.defect:.1g} of the "
                f"targets' size: alpha={self.alpha:g} is lost in the rounding of the kernel's "
                "values. Raise alpha, or scale X.",
                ConvergenceWarning,
            )

    def _solve_on_landmarks(self, X: Rows, y: Floats, weight: Floats, report: Report) -> None:
        kernel, distinct = self._settle_kernel(X, weight), distinct_rows(X, y, weight)
        chosen = draw_landmarks(distinct.weight, self.n_landmarks, self.random_state)
        rows, targets = (
            prepare_rows(kernel, X, distinct.first),
            y.reshape(len(y), -1)[distinct.first],
        )
        settings = float(self.alpha), bool(self.fit_intercept), report
        result = solve_nystrom(kernel, rows, targets, distinct.weight, chosen, *settings)
        used = result.landmarks
        self._store_support(X, distinct.first[used], take_rows(rows, used))
        self._weights = result.weights
        self._store_coefficients(result.coef, result.intercept, y)
        if not result.converged:
            warn(
                f"{type(self).__name__} did not converge in {MAX_STEPS} steps. Raise alpha, lower "
                "n_landmarks, or scale X.",
                ConvergenceWarning,
            )

    def _store_coefficients(self, coef: Floats, intercept: Floats, y: Floats) -> None:
        self.dual_coef_ = coef[:, 0] if y.ndim == 1 else coef
        self.intercept_ = float(intercept[0]) if y.ndim == 1 else intercept
        for stale in ("loo_residuals_", "loo_mse_"):
            self.__dict__.pop(stale, None)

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


@public
class KernelTikhonovRegressor(MultiOutputMixin, RegressorMixin, KernelTikhonov):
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
        With `n_landmarks` there are none.
    n_landmarks : int, optional
        If set, the expansion has only so many rows, drawn at random, and is fitted to all the rows
        (the Nyström method). Time and memory then grow only linearly with the rows.
    random_state : int or RandomState, optional
        Draws the landmarks.
    verbose : bool, default=False
        Whether to show a progress bar.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.

    Attributes
    ----------
    support_ : ndarray of shape (n_SV,)
        The training rows in the expansion: all that have weight, and one of any that are equal.
        With `n_landmarks`, the landmarks.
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
        n_landmarks: int | None = None,
        random_state: int | np.random.RandomState | None = None,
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
        self.n_landmarks = n_landmarks
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    def predict(self, X: Any) -> Floats:
        """Return f(x) for each row, with a column for each target if y had columns."""
        return self._outputs(X)

    def _check_data(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Rows, Floats, Floats]:
        X = self._check_training(X)
        y = check_targets(y, count_rows(X), multi_output=True)
        return X, y, check_sample_weight(sample_weight, len(y))


@public
class KernelTikhonovClassifier(ClassifierMixin, KernelTikhonov):
    """Least-squares classification with a kernel: `KernelTikhonovRegressor` on targets of ±1.

    Two classes share one function, whose sign is the answer. With more, each class gets its own,
    with the target 1 for its rows and −1 for the rest, and the largest wins.

    It is `skcourse.textbook.tikhonov` on those targets, solved with an unknown for each row. All
    the classes share one factorisation.

    Parameters
    ----------
    alpha, kernel, degree, gamma, coef0, fit_intercept, leave_one_out, n_landmarks
        As in `KernelTikhonovRegressor`.
    class_weight : dict or "balanced", optional
        Factors on the `sample_weight` of each class.
    random_state, verbose, n_jobs
        As in `KernelTikhonovRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels that have weight, sorted.
    support_, support_vectors_, dual_coef_, intercept_, loo_residuals_, loo_mse_, kernel_
        Those of the regression on ±1.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> from skcourse.kernel_methods import KernelTikhonovClassifier
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "differ", "differ"]
    >>> print(KernelTikhonovClassifier().fit(X, y).predict([[0.9, 0.1]]))
    ['differ']
    """

    _constraints: ClassVar = {
        **KernelTikhonov._constraints,
        "class_weight": constraints.CLASS_WEIGHT,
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
        n_landmarks: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        random_state: int | np.random.RandomState | None = None,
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
        self.n_landmarks = n_landmarks
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    def decision_function(self, X: Any) -> Floats:
        """Return f(x): a column for each class, or one value that favours ``classes_[1]``."""
        return self._outputs(X)

    def predict(self, X: Any) -> Any:
        """Return the class with the largest output for each row."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def _check_data(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Rows, Floats, Floats]:
        X = self._check_training(X)
        labels = weighted_classes(y, count_rows(X), sample_weight, self.class_weight, at_least=2)
        self.classes_, targets = labels.classes, signs(labels.codes, len(labels.classes))
        return X, targets if targets.shape[1] > 1 else targets[:, 0], labels.combined
