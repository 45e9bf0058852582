"""The grid search and the random search, as subclasses of scikit-learn's."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sklearn import model_selection

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse.model_selection._search import Rounds, Search

GRID = constraints.Constraint(
    "a dict from parameter name to a list of values, or a list of such dicts",
    lambda grid: isinstance(grid, Mapping) or (isinstance(grid, list | tuple) and len(grid) > 0),
)


@public
class GridSearchCV(Search, model_selection.GridSearchCV):
    """Try every combination of some parameter values, and refit the best.

    It takes the arguments of scikit-learn's `GridSearchCV` and gives the same results, up to
    solver tolerance. On each fold, a pipeline's unchanged steps are fitted once, and an estimator
    that knows how fits all its candidates together. Where that would show, as with a step of your
    own or one that draws from NumPy's global generator, each candidate is fitted whole, in
    scikit-learn's order.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    param_grid : dict from parameter name to a list of values, or a list of such dicts
        Every combination is tried.
    scoring : str, callable, list or dict, optional
        One metric or several. By default, the estimator's `score`.
    n_jobs : int, optional
        The number of threads for skcourse's estimators, and of joblib's processes for others. By
        default the first use as many threads as the BLAS pool may, and others are fitted one at a
        time. An active joblib back end, such as Dask, takes over from either.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all the rows. With several metrics, the one to choose
        by. A callable, such as `one_standard_error`, gets `cv_results_` and returns an index.
    cv : int, splitter or list of (train, test) pairs, optional
        By default 5 folds, stratified for a classifier.
    verbose : int, default=0
        1 shows a progress bar. 2 prints a line for each fit, and 3 adds its score.
    pre_dispatch : int or str, default="2*n_jobs"
        How many tasks joblib queues ahead.
    error_score : float or "raise", default=nan
        The score of a candidate that fails on a fold, with a warning.
    return_train_score : bool, default=False
        Score the training rows too.

    Attributes
    ----------
    cv_results_ : dict of arrays
        An entry for each candidate, under scikit-learn's keys. Along a path, the time of
        shared work counts for the first candidate that needs it.
    best_params_, best_index_, best_score_
        The chosen candidate, its position and its mean score. A callable `refit` leaves no score.
    best_estimator_ : estimator
        That candidate, fitted on all the rows. It answers `predict` and the like.
    refit_time_ : float
        The seconds which that took.
    scorer_, multimetric_, n_splits_
        The scorer or the dict of scorers, whether there are several, and the number of folds.
    classes_, n_features_in_, feature_names_in_
        Those of `best_estimator_`, where it has them.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import GridSearchCV
    >>> from skcourse.svm import SVC
    >>> search = GridSearchCV(SVC(), {"C": [0.1, 1, 10], "gamma": [0.01, 0.1]})
    >>> search.fit(*load_iris(return_X_y=True)).best_params_
    {'C': 1, 'gamma': 0.1}
    """

    _constraints: ClassVar = {**Search._constraints, "param_grid": GRID}

    def _explore(self, rounds: Rounds) -> dict[str, Any]:
        rounds.add(list(model_selection.ParameterGrid(self.param_grid)))
        return {}


@public
class PathSearchCV(GridSearchCV):
    """Another name for `GridSearchCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import PathSearchCV
    >>> from skcourse.svm import SVC
    >>> PathSearchCV(SVC(), {"C": [0.1, 1, 10]}).fit(*load_iris(return_X_y=True)).best_params_
    {'C': 10}
    """


@public
class RandomizedSearchCV(Search, model_selection.RandomizedSearchCV):
    """scikit-learn's search over sampled candidates, which shares work as `GridSearchCV` does.

    It is a subclass of the built-in, and draws the same candidates from the same `random_state`.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import RandomizedSearchCV
    >>> from skcourse.svm import SVC
    >>> search = RandomizedSearchCV(SVC(), {"C": loguniform(0.1, 100)}, random_state=0)
    >>> print(search.fit(*load_iris(return_X_y=True)).best_score_.round(2))
    0.99
    """

    _constraints: ClassVar = {
        **Search._constraints,
        "param_distributions": GRID,
        "n_iter": constraints.integer(1),
        "random_state": constraints.RANDOM_STATE,
    }

    def _explore(self, rounds: Rounds) -> dict[str, Any]:
        sampler = model_selection.ParameterSampler(
            self.param_distributions, self.n_iter, random_state=self.random_state
        )
        rounds.add(list(sampler))
        return {}
