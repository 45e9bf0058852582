"""Regularised least squares in closed form."""

import warnings
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skcourse._core import parameters as rules
from skcourse._core.estimator import fitting, public
from skcourse._core.path import Candidate, Path, groups
from skcourse._core.progress import progress_bar
from skcourse._core.threads import thread_budget
from skcourse.linear_model._base import LinearClassifier, LinearModel, LinearRegressor
from skcourse.linear_model._penalty import PENALTY, check_penalty
from skcourse.linear_model._problem import Solution, solve

_ALPHA = rules.Rule(
    "a finite number ≥ 0 (factors for the columns go in 'penalty')", rules.NON_NEGATIVE.accepts
)


class _Tikhonov(LinearModel):
    alpha: float
    penalty: Any

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **LinearModel._rules,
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
        (solution,) = self._solve([self.alpha], X, y, sample_weight)
        self._adopt(solution)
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
            shared = clone(self).set_params(**candidates[positions[0]])
            alphas = {at: candidates[at].get("alpha", self.alpha) for at in positions}
            alphas = {at: alpha for at, alpha in alphas.items() if _ALPHA.accepts(alpha)}
            if len(alphas) < 2:
                continue
            shared.alpha = 0.0
            shared._check_parameters()
            with thread_budget(shared.n_jobs):
                solutions = shared._solve(list(alphas.values()), X, y, sample_weight)
            for (position, alpha), solution in zip(alphas.items(), solutions, strict=True):
                model = deepcopy(shared)
                model.alpha, model._cache = alpha, None
                model._adopt(solution)
                yield position, model

    def _solve(self, alphas: list[float], X: Any, y: Any, sample_weight: Any) -> list[Solution]:
        rows = self._training(X, y, sample_weight)
        penalty, values = check_penalty(self.penalty, rows.X.shape[1]), np.array(alphas, float)
        with progress_bar(self.verbose, type(self).__name__) as (report,):
            return solve(rows.X, rows.Y, rows.weight, penalty, values, self.fit_intercept, report)

    def _adopt(self, solution: Solution) -> None:
        self._store(solution.coef, solution.intercept)
        if not solution.converged:
            warnings.warn(
                f"{type(self).__name__} solves a wide sparse X by iteration, which did not "
                "converge. Raise alpha, scale the columns, or pass X as a dense array.",
                ConvergenceWarning,
                stacklevel=4,
            )


@public
class TikhonovRegressor(LinearRegressor, _Tikhonov):
    """Least squares with a Tikhonov (ridge) penalty, in closed form.

    Minimises Σ s_i (y_i − w·x_i − b)² + α‖Γw‖² for each target, where s are the sample weights.
    The errors are summed, so `alpha` means what it does in `sklearn.linear_model.Ridge`. The
    intercept b is never penalised.

    A well-conditioned problem is solved through its normal equations, and any other by QR, so
    columns may have very different units. A sparse X with over 1,000 columns is solved by LSQR.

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

    Examples
    --------
    >>> from skcourse.linear_model import TikhonovRegressor
    >>> X, y = [[0, 0], [1e7, 0], [0, 1], [1e7, 1]], [0, 1, 1, 2]
    >>> print(TikhonovRegressor(alpha=0).fit(X, y).coef_)
    [1.e-07 1.e+00]
    """

    _rules: ClassVar[dict[str, rules.Rule]] = _Tikhonov._rules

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

    _rules: ClassVar[dict[str, rules.Rule]] = {
        **_Tikhonov._rules,
        "class_weight": rules.CLASS_WEIGHT,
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
