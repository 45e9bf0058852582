"""The exhaustive search."""

from typing import Any

from sklearn.model_selection import ParameterGrid

from skcourse._core.estimator import public
from skcourse.model_selection._ledger import Ledger
from skcourse.model_selection._search import Search


@public
class PathSearchCV(Search):
    """A grid search that shares work among its candidates.

    It takes the arguments of scikit-learn's `GridSearchCV` and gives the same results, up to
    solver tolerance. On each fold, a pipeline's unchanged steps are fitted once, and an estimator
    that knows how fits all its candidates together. Any other is simply fitted for each. Nothing
    is shared between folds, so held-out rows never reach training.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    param_grid : dict from parameter name to a list of values, or a list of such dicts
        Every combination is tried.
    scoring : str, callable, list or dict, optional
        One metric or several. By default, the estimator's `score`.
    n_jobs : int, optional
        The number of joblib workers. By default, skcourse's estimators share the folds among as
        many threads as the BLAS pool may use, and others are fitted one at a time. An active
        joblib back end, such as Dask, takes over from either.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all the rows. With several metrics, the one to choose
        by. A callable, such as `one_standard_error`, gets `cv_results_` and returns an index.
    cv : int, splitter or list of (train, test) pairs, optional
        By default 5 folds, stratified for a classifier.
    verbose : int, default=0
        Show a progress bar.
    pre_dispatch : int or str, default="2*n_jobs"
        How many tasks joblib queues ahead.
    error_score : float or "raise", default=nan
        The score of a candidate that fails on a fold, with a warning.
    return_train_score : bool, default=False
        Score the training rows too.

    Attributes
    ----------
    cv_results_ : dict of arrays
        An entry for each candidate, under the keys of `GridSearchCV`. Along a path, the time of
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
    >>> from skcourse.model_selection import PathSearchCV
    >>> from skcourse.svm import SVC
    >>> search = PathSearchCV(SVC(), {"C": [0.1, 1, 10], "gamma": [0.01, 0.1]})
    >>> search.fit(*load_iris(return_X_y=True)).best_params_
    {'C': 1, 'gamma': 0.1}
    """

    def _explore(self, grid: ParameterGrid, ledger: Ledger) -> dict[str, Any]:
        ledger.add(list(grid))
        return {}
