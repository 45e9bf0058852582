"""Regularised least squares in closed form, with a given alpha or one chosen by leave-one-out."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices
from skcourse._utils.base import (
    Candidate,
    LeftOut,
    Path,
    cache_answer,
    configured,
    fitting,
    groups,
    variant,
)
from skcourse._utils.copies import distinct_rows
from skcourse._utils.display import warn
from skcourse._utils.threads import progress_bar, thread_budget
from skcourse.linear_model._base import LinearClassifier, LinearModel, LinearRegressor, Training
from skcourse.linear_model._centred import CentredData
from skcourse.linear_model._leave_one_out import score_alphas
from skcourse.linear_model._penalty import PENALTY, check_penalty
from skcourse.linear_model._tikhonov_solvers import DirectProblem, Solution, choose_route, solve

_ALPHA = constraints.Constraint(
    "a finite number ≥ 0 (factors for the columns go in 'penalty')",
    constraints.NON_NEGATIVE.accepts,
)


def _narrowed(rows: Training, penalty: Any) -> Training:
    """A penalty of the user's own may tie an empty column's weight to others."""
    return rows.without_empty_columns() if penalty is None else rows


class _Tikhonov(LinearModel):
    alpha: float
    penalty: Any

    _constraints: ClassVar = {
        **LinearModel._constraints,
        "alpha": _ALPHA,
        "penalty": PENALTY,
    }

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve for the coefficients.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            The targets or labels. A regressor also takes a column for each of several targets.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.

        Returns
        -------
        self
        """
        (solution,), columns = self._solve([self.alpha], X, y, sample_weight)
        self._adopt(solution, columns)
        return self

    def _fit_path(
        self,
        candidates: Sequence[Candidate],
        X: Any,
        y: Any,
        queries: Sequence[Any],
        sample_weight: Any = None,
    ) -> Path:
        """Candidates that differ only in alpha share one factorisation."""
        for positions in groups(candidates, {"alpha"}):
            shared = configured(self, candidates[positions[0]])
            alphas = {at: candidates[at].get("alpha", self.alpha) for at in positions}
            alphas = {at: alpha for at, alpha in alphas.items() if _ALPHA.accepts(alpha)}
            if len(alphas) < 2:
                continue
            shared.alpha = 0.0
            shared._check_parameters()
            with thread_budget(shared.n_jobs):
                solutions, columns = shared._solve(list(alphas.values()), X, y, sample_weight)
            for (position, alpha), solution in zip(alphas.items(), solutions, strict=True):
                model = variant(shared, alpha=alpha, _cache=None)
                model._adopt(solution, columns)
                yield position, model

    def _leave_one_out(self, candidates: Sequence[Candidate], X: Any, y: Any) -> Iterator[LeftOut]:
        """The held-out outputs for all alphas, from the leverages of one factorisation."""
        for positions in groups(candidates, {"alpha"}):
            models = [configured(self, candidates[at]) for at in positions]
            for model in models:
                model._check_parameters()
            first = models[0]
            rows = _narrowed(first._training(X, y, None), first.penalty)
            penalty = check_penalty(first.penalty, rows.X.shape[1])
            route = choose_route(rows.X, penalty, may_iterate=True)
            is_balanced = getattr(first, "class_weight", None) == "balanced"
            if route == "iterations" or is_balanced or len(rows.rows) < rows.n_given:
                continue
            alphas = np.array([model.alpha for model in models], dtype=float)
            data = CentredData(rows.X, rows.Y, rows.weight, first.fit_intercept)
            problem = DirectProblem(data, penalty, alphas.min(), route)
            errors: Any = score_alphas(problem.data, problem.penalty, alphas, by_row=True)[2]
            for position, own in zip(positions, np.moveaxis(errors, 2, 0), strict=True):
                model, is_exact = variant(first), np.isfinite(own).all(axis=1)
                outputs = rows.Y - np.where(is_exact[:, None], own, 0.0)
                cache_answer(model, X, outputs[:, 0] if vars(model).get("_y_is_flat") else outputs)
                yield LeftOut(position, model, is_exact)

    def _solve(
        self, alphas: list[float], X: Any, y: Any, sample_weight: Any
    ) -> tuple[list[Solution], Indices | None]:
        """A solution for each alpha, and its columns if it lacks some."""
        rows = _narrowed(self._training(X, y, sample_weight), self.penalty)
        penalty, values = check_penalty(self.penalty, rows.X.shape[1]), np.array(alphas, float)
        with progress_bar(self.verbose, type(self).__name__) as (report,):
            found = solve(rows.X, rows.Y, rows.weight, penalty, values, self.fit_intercept, report)
        return found, rows.columns

    def _adopt(self, solution: Solution, columns: Indices | None) -> None:
        self._store(solution.coef, solution.intercept, columns)
        if not solution.converged:
            warn(
                f"{type(self).__name__} solves a wide sparse X by iteration, which did not "
                "converge. Raise alpha, scale the columns, or pass X as a dense array.",
                ConvergenceWarning,
            )


@public
class TikhonovRegressor(LinearRegressor, _Tikhonov):
    """Least squares with a Tikhonov (ridge) penalty, in closed form.

    Minimises Σ s_i (y_i − w·x_i − b)² + α‖Γw‖² for each target, where s are the sample weights.
    The errors are summed, so `alpha` means what it does in `sklearn.linear_model.Ridge`. The
    intercept b is never penalised.

    A well-conditioned problem is solved through its normal equations, and any other by QR, so
    columns may have very different units. A sparse X with over 1,000 columns is solved by LSQR.

    `skcourse.textbook.tikhonov` always solves the normal equations, which lose twice as many digits
    as the problem requires. This class centres the columns first, and checks those equations before
    it trusts them.

    Parameters
    ----------
    alpha : float, default=1.0
        α. At 0 the result is the least-squares solution, and where there are many, the one with
        the smallest ‖Γw‖.
    penalty : array-like of shape (n_features,) or (n_rules, n_features), optional
        A vector p makes the penalty α Σ p_j w_j², and a factor of 0 leaves its column free. A
        matrix, dense or sparse, is Γ itself. By default Γ is the identity.
    fit_intercept : bool, default=True
        Whether to fit b, or hold it at 0.
    verbose : bool, default=False
        Whether to show a progress bar.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        w.
    intercept_ : float or ndarray of shape (n_targets,)
        b.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Notes
    -----
    A factorisation takes 10,000 unknowns, unless X stores more values than their square. They are
    the columns, or the rows of a wide X whose penalty is the default or a positive vector. From
    about 1,000 of them, Ctrl-C may wait over a second in an ill-conditioned fit, a search or
    leave-one-out.

    LSQR takes at most 20,000 steps, and issues a `ConvergenceWarning` if its result fails the
    check. Alphas then share no work. Where a penalty matrix or zero factors leave many solutions,
    it returns the one with the smallest ‖w‖.

    In a dense X with more than 256 columns and fewer rows than columns, the units may differ by a
    factor of about 1e12. Smaller directions count as rounding.

    Examples
    --------
    >>> from skcourse.linear_model import TikhonovRegressor
    >>> X, y = [[0, 0], [1e7, 0], [0, 1], [1e7, 1]], [0, 1, 1, 2]
    >>> print(TikhonovRegressor(alpha=0).fit(X, y).coef_)
    [1.e-07 1.e+00]
    """

    _constraints: ClassVar = _Tikhonov._constraints

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        penalty: Any = None,
        fit_intercept: bool = True,
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.penalty = penalty
        self.fit_intercept = fit_intercept
        self.verbose = verbose
        self.n_jobs = n_jobs


@public
class TikhonovClassifier(LinearClassifier, _Tikhonov):
    """Classification by regularised least squares on targets of ±1.

    Minimises Σ s_i (t_i − w·x_i − b)² + α‖Γw‖², where t_i is +1 for one class and −1 for the rest.
    Two classes need one such output, and more need one each. They all share one factorisation.

    It is `skcourse.textbook.tikhonov` on those targets. Like `TikhonovRegressor`, it turns to QR
    where the normal equations would lose digits.

    Parameters
    ----------
    alpha, penalty, fit_intercept
        As in `TikhonovRegressor`.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows. "balanced" gives the classes equal totals.
    verbose, n_jobs
        As in `TikhonovRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        w for each output.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        b for each output.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> from skcourse.linear_model import TikhonovClassifier
    >>> model = TikhonovClassifier().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"])
    >>> print(model.predict([[2], [3]]))
    ['low' 'high']
    """

    _constraints: ClassVar = {
        **_Tikhonov._constraints,
        "class_weight": constraints.CLASS_WEIGHT,
    }

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        penalty: Any = None,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.penalty = penalty
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.verbose = verbose
        self.n_jobs = n_jobs


def _are_alphas(value: Any) -> bool:
    values = np.atleast_1d(np.asarray(value, dtype=object))
    return (
        values.ndim == 1 and len(values) > 0 and all(map(constraints.NON_NEGATIVE.accepts, values))
    )


def _without_copies(rows: Training) -> tuple[Training, Indices]:
    """Merge equal rows into one with their total weight, and say where each has gone."""
    Y, merged_row = rows.Y, np.arange(len(rows.weight))
    if len(np.unique(Y[:, 0])) == len(Y):  # no two targets agree, as is usual in regression
        return rows, merged_row
    distinct = distinct_rows(rows.X, Y, rows.weight)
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

    `skcourse.textbook.tikhonov` takes its penalty as given, and would need a fit for each row and
    value to choose one. This class gets the same errors from the one factorisation.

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

    Notes
    -----
    Only rows that are exactly equal count as copies. For near copies, search with `GroupKFold`.

    A wide sparse X with dependent rows is made dense for an alpha near 0, and is refused beyond 2²⁷
    entries. Use larger alphas then, or `GridSearchCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skcourse.linear_model import TikhonovRegressorCV
    >>> model = TikhonovRegressorCV([0, 0.01, 1]).fit(*load_diabetes(return_X_y=True))
    >>> print(model.alpha_, model.mse_path_.round())
    0.01 [3002. 3000. 3328.]
    """

    _constraints: ClassVar = {
        **LinearRegressor._constraints,
        "alphas": constraints.Constraint("one or more finite numbers ≥ 0", _are_alphas),
        "penalty": PENALTY,
        "alpha_per_target": constraints.BOOLEAN,
        "store_cv_results": constraints.BOOLEAN,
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
        given = _narrowed(self._training(X, y, sample_weight), self.penalty)
        rows, merged_row = _without_copies(given)
        if len(rows.weight) == 1:
            raise ValueError(
                "Leave-one-out needs at least 2 different rows with weight. Got 1 sample, or only "
                "copies of one."
            )
        alphas = np.atleast_1d(np.asarray(self.alphas, dtype=float))
        penalty = check_penalty(self.penalty, rows.X.shape[1])
        route = choose_route(rows.X, penalty, may_iterate=False)
        with progress_bar(self.verbose, type(self).__name__) as (report,):
            data = CentredData(rows.X, rows.Y, rows.weight, self.fit_intercept, report)
            problem = DirectProblem(data, penalty, alphas.min(), route)
            errors, coefs, by_row = score_alphas(
                problem.data, problem.penalty, alphas, self.store_cv_results
            )
        self.__dict__.pop("cv_results_", None)
        if by_row is not None:
            stored = np.zeros((given.n_given, *errors.shape))
            with np.errstate(over="ignore"):
                stored[given.rows] = by_row[merged_row] ** 2
            self.cv_results_ = stored[:, 0] if self._y_is_flat else stored
        best = self._choose(errors, alphas)
        solution = problem.solution(coefs[best, :, np.arange(len(best))].T)
        self._store(solution.coef, solution.intercept, given.columns)
        return self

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
