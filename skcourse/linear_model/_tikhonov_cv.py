"""Tikhonov regression that chooses its own alpha."""

from typing import Any, ClassVar, Self

import numpy as np

from skcourse._core import parameters as rules
from skcourse._core.estimator import fitting, public
from skcourse._core.progress import progress_bar
from skcourse._core.rows import distinct_rows
from skcourse._core.types import Floats, Indices
from skcourse.linear_model._base import LinearRegressor, Training
from skcourse.linear_model._centred import CentredData
from skcourse.linear_model._factorisation import factorisations
from skcourse.linear_model._leave_one_out import LeaveOneOut
from skcourse.linear_model._penalty import PENALTY, check_penalty
from skcourse.linear_model._problem import DirectProblem


def _are_alphas(value: Any) -> bool:
    values = np.atleast_1d(np.asarray(value, dtype=object))
    return values.ndim == 1 and len(values) > 0 and all(map(rules.NON_NEGATIVE.accepts, values))


def _without_copies(rows: Training) -> tuple[Training, Indices]:
    """Merge equal rows into one with their total weight, and say where each has gone."""
    merged_row = np.arange(len(rows.weight))
    if len(np.unique(rows.Y[:, 0])) == len(
        rows.Y
    ):  # no two targets agree, as is usual in regression
        return rows, merged_row
    Y = rows.Y
    names = Y[:, 0] if Y.shape[1] == 1 else np.unique(Y, axis=0, return_inverse=True)[1].ravel()
    distinct = distinct_rows(rows.X, names, rows.weight)
    if len(first := distinct.first) == len(Y):
        return rows, merged_row
    merged_row[distinct.originals] = distinct.distinct_of
    merged = Training(rows.X[first], Y[first], distinct.weight, rows.rows[first], rows.n_given)
    return merged, merged_row


@public
class TikhonovRegressorCV(LinearRegressor):
    """Tikhonov regression, with alpha chosen by exact leave-one-out.

    Chooses the α with the smallest mean of (e_i / (1 − H_ii))², where e are the residuals and H is
    the matrix that maps y to the fitted values. That equals refitting without each row in turn,
    intercept included, and costs one factorisation for all rows and all alphas.

    Rows that agree in X and y are left out together. A copy that stayed in training would reward
    fitting the noise, and alpha would collapse on duplicates and bootstrap samples.

    Parameters
    ----------
    alphas : array-like of shape (n_alphas,), default=(0.1, 1.0, 10.0)
        The values to try, on the scale of `TikhonovRegressor`. They may include 0.
    penalty, fit_intercept
        As in `TikhonovRegressor`.
    alpha_per_target : bool, default=False
        Whether each column of y gets its own alpha.
    store_cv_results : bool, default=False
        Whether to keep `cv_results_`.
    verbose, n_jobs
        As in `TikhonovRegressor`.

    Attributes
    ----------
    alpha_ : float or ndarray of shape (n_targets,)
        The chosen value. Of equally good ones, it is the largest.
    mse_path_ : ndarray of shape (n_alphas,) or (n_targets, n_alphas)
        The weighted mean squared leave-one-out error at each of `alphas`.
    best_score_ : float or ndarray of shape (n_targets,)
        Minus that error at `alpha_`.
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        The squared leave-one-out error of each row, and 0 for a row with no weight.
    coef_, intercept_, n_features_in_, feature_names_in_
        As in `TikhonovRegressor`, fitted on all rows with `alpha_`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skcourse.linear_model import TikhonovRegressorCV
    >>> model = TikhonovRegressorCV([0, 0.01, 1]).fit(*load_diabetes(return_X_y=True))
    >>> print(model.alpha_, model.mse_path_.round())
    0.01 [3002. 3000. 3328.]
    """

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **LinearRegressor._rules,
        "alphas": rules.Rule("one or more finite numbers ≥ 0", _are_alphas),
        "penalty": PENALTY,
        "alpha_per_target": rules.BOOLEAN,
        "store_cv_results": rules.BOOLEAN,
    }

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        penalty: Any = None,
        fit_intercept: bool = True,
        alpha_per_target: bool = False,
        store_cv_results: bool = False,
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.penalty = penalty
        self.fit_intercept = fit_intercept
        self.alpha_per_target = alpha_per_target
        self.store_cv_results = store_cv_results
        self.verbose = verbose
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Score every alpha, and keep the model with the best.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row, which are left out together.

        Returns
        -------
        self
        """
        given = self._training(X, y, sample_weight)
        rows, merged_row = _without_copies(given)
        if len(rows.weight) == 1:
            raise ValueError(
                "Leave-one-out needs at least 2 different rows with weight. Got 1 sample, or only "
                "copies of one."
            )
        alphas = np.atleast_1d(np.asarray(self.alphas, dtype=float))
        penalty = check_penalty(self.penalty, rows.X.shape[1])
        with progress_bar(self.verbose, type(self).__name__) as (report,):
            data = CentredData(rows.X, rows.Y, rows.weight, self.fit_intercept, report)
            problem = DirectProblem(data, penalty, alphas.min())
            errors, coefs, squares = self._score_alphas(problem, alphas)
        self.__dict__.pop("cv_results_", None)
        if squares is not None:
            stored = np.zeros((given.n_given, *errors.shape))
            stored[given.rows] = squares[merged_row]
            self.cv_results_ = stored[:, 0] if self._y_is_flat else stored
        best = self._choose(errors, alphas)
        solution = problem.solution(coefs[best, :, np.arange(len(best))].T)
        self._store(solution.coef, solution.intercept)
        return self

    def _score_alphas(
        self, problem: DirectProblem, alphas: Floats
    ) -> tuple[Floats, Floats, Floats | None]:
        """For each alpha: each target's error, the coefficients and, if asked, each row's error."""
        data, n_targets = problem.data, problem.data.Y.shape[1]
        errors = np.empty((n_targets, len(alphas)))
        coefs = np.empty((len(alphas), data.n_columns, n_targets))
        stored = np.empty((data.n_rows, *errors.shape)) if self.store_cv_results else None
        for served, found in factorisations(data, problem.penalty, alphas, rotated=True):
            squares = None if stored is None else np.empty((data.n_rows, n_targets, len(served)))
            with np.errstate(over="ignore"):
                errors[:, served] = LeaveOneOut(data, found, alphas[served]).mean_squares(squares)
            coefs[served] = found.coefficients(alphas[served])
            if stored is not None:
                stored[:, :, served] = squares
        return errors, coefs, stored

    def _choose(self, errors: Floats, alphas: Floats) -> Any:
        """Record the scores, and return the position of each target's alpha."""
        separately = self.alpha_per_target and not self._y_is_flat
        criterion = errors if separately else errors.mean(axis=0, keepdims=True)
        lowest = criterion.min(axis=1)
        if not np.isfinite(lowest).all():
            raise ValueError(
                "No alpha has a finite leave-one-out error. Either y is too large to square, or "
                "one row alone determines a coefficient that the penalty leaves free."
            )
        best = np.where(criterion == lowest[:, None], alphas, -1.0).argmax(axis=1)
        self.mse_path_ = errors[0] if self._y_is_flat else errors
        self.alpha_ = alphas[best] if separately else float(alphas[best[0]])
        self.best_score_ = -lowest if separately else -float(lowest[0])
        return np.broadcast_to(best, len(errors))
