"""How a score depends on a parameter, on the number of rows, and on the labels being real."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils import check_random_state, indexable

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, count_rows
from skcourse._utils.display import warn
from skcourse.model_selection._cross_validation import set_up, twin
from skcourse.model_selection._engine import evaluate
from skcourse.model_selection._executor import Executor
from skcourse.model_selection._folds import Fold, take
from skcourse.model_selection._results import FitLog, report_remarks, report_trouble, score_column
from skcourse.model_selection._scoring import Outcome, Scoring

_TRAIN_SIZES = np.linspace(0.1, 1.0, 5)


@twin(param_name=constraints.instance_of(str, "the name of a parameter"))
def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Any,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    error_score: float | str = np.nan,
    params: Mapping[str, Any] | None = None,
) -> tuple[Floats, Floats]:
    """Score the training and the held-out rows for each value of one parameter.

    The values share work as the candidates of a search do.

    Parameters
    ----------
    param_name : str
        The parameter, such as "C" or "svc__C".
    param_range : array-like of shape (n_values,)
        Its values.
    estimator, X, y, groups, cv, scoring, n_jobs, pre_dispatch, verbose, error_score, params
        As in `cross_val_score`.

    Returns
    -------
    train_scores, test_scores : ndarray of shape (n_values, n_splits)

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import validation_curve
    >>> from skcourse.svm import SVC
    >>> X, y = load_iris(return_X_y=True)
    >>> train, test = validation_curve(SVC(), X, y, param_name="C", param_range=[0.1, 1, 10])
    >>> test.mean(axis=1).round(2)
    array([0.92, 0.97, 0.98])
    """
    candidates = [{param_name: value} for value in param_range]
    if not candidates or isinstance(param_range, str):
        raise ValueError(f"param_range must list at least one value. Got {param_range!r}.")
    scorer = Scoring(estimator, scoring, error_score)
    experiment, draw = set_up(estimator, scorer, X, y, groups, cv, params)
    experiment = replace(experiment, with_train=True)
    executor = Executor("validation_curve", n_jobs, verbose, pre_dispatch)
    outcomes = evaluate(experiment, candidates, draw, executor, FitLog(verbose, experiment))
    report_remarks(outcomes)
    train, test = _tables(outcomes, ["train", "test"], len(candidates), error_score)
    return train, test


@twin(
    exploit_incremental_learning=constraints.BOOLEAN,
    shuffle=constraints.BOOLEAN,
    random_state=constraints.RANDOM_STATE,
    return_times=constraints.BOOLEAN,
)
def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    train_sizes: Any = _TRAIN_SIZES,
    cv: Any = None,
    scoring: Any = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Any = None,
    error_score: float | str = np.nan,
    return_times: bool = False,
    params: Mapping[str, Any] | None = None,
) -> tuple[Any, ...]:
    """Score models that were fitted on more and more of each fold's training rows.

    Parameters
    ----------
    train_sizes : array-like, default=five shares from 0.1 to 1
        Whole numbers count rows, and floats are shares of the first fold's training rows.
    exploit_incremental_learning : bool, default=False
        Add the further rows by `partial_fit`. scikit-learn's function then does the work.
    shuffle : bool, default=False
        Take the rows in random order. Otherwise the first ones are taken.
    random_state : int or RandomState, optional
        The seed of that order.
    return_times : bool, default=False
        Also return the seconds of fitting and of scoring.
    estimator, X, y, groups, cv, scoring, n_jobs, pre_dispatch, verbose, error_score, params
        As in `cross_val_score`.

    Returns
    -------
    sizes : ndarray of shape (n_sizes,)
    train_scores, test_scores, and on request fit_times, score_times : ndarray
        Each of shape (n_sizes, n_splits).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import learning_curve
    >>> from skcourse.svm import SVC
    >>> X, y = load_iris(return_X_y=True)
    >>> sizes, train, test = learning_curve(SVC(), X, y, shuffle=True, random_state=0)
    >>> sizes
    array([ 12,  39,  66,  93, 120])
    """
    if exploit_incremental_learning:
        return model_selection.learning_curve(**locals())
    scorer = Scoring(estimator, scoring, error_score)
    experiment, draw = set_up(estimator, scorer, X, y, groups, cv, params)
    experiment, folds = replace(experiment, with_train=True), list(draw())
    sizes = _count_sizes(train_sizes, len(folds[0].train))
    if verbose:
        print(f"[learning_curve] Training set sizes: {sizes}")
    if shuffle:
        rng = check_random_state(random_state)
        folds = [replace(fold, listed_train=rng.permutation(fold.train)) for fold in folds]
    folds = [replace(fold, listed_train=fold.train[:size]) for fold in folds for size in sizes]
    executor = Executor("learning_curve", n_jobs, verbose, pre_dispatch)
    outcomes = evaluate(experiment, [{}], folds, executor, FitLog(verbose, experiment))
    report_trouble(outcomes, error_score)
    fields = ["train", "test", "fit_time", "score_time"][: 4 if return_times else 2]
    return sizes, *_tables(outcomes, fields, len(sizes), error_score)


@twin(n_permutations=constraints.integer(1), random_state=constraints.RANDOM_STATE)
def permutation_test_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: Mapping[str, Any] | None = None,
) -> tuple[float, Floats, float]:
    """Test whether a cross-validated score beats those that shuffled targets get.

    If m of n permutations score at least as well as the real targets, the p-value is
    (m + 1) / (n + 1) (Ojala and Garriga, "Permutation Tests for Studying Classifier Performance",
    2010).

    Parameters
    ----------
    groups : array-like of shape (n_samples,), optional
        Targets are shuffled only within a group. The splitter gets the groups too.
    n_permutations : int, default=100
        The number of shuffles.
    random_state : int, RandomState or None, default=0
        Their seed.
    estimator, X, y, cv, n_jobs, verbose, scoring, params
        As in `cross_val_score`.

    Returns
    -------
    score : float
    permutation_scores : ndarray of shape (n_permutations,)
    p_value : float

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import permutation_test_score
    >>> from skcourse.svm import SVC
    >>> print(permutation_test_score(SVC(), *load_iris(return_X_y=True), n_permutations=19)[2])
    0.05
    """
    X, y, groups = indexable(X, y, groups)
    scorer = Scoring(estimator, scoring, "raise")
    experiment, draw = set_up(estimator, scorer, X, y, groups, cv, params)
    runs: list[int] = []  # which targets each fold has. A splitter may vary the number of folds.

    def draw_all() -> Iterator[Fold]:
        rng = check_random_state(random_state)
        runs.clear()
        for run in range(1 + n_permutations):
            for fold in draw(take(y, _shuffled(count_rows(y), groups, rng)) if run else y):
                runs.append(run)
                yield fold

    executor = Executor("permutation_test_score", n_jobs, verbose)
    outcomes = evaluate(experiment, [{}], draw_all, executor)
    report_remarks(outcomes)
    by_run = np.split([one.test for one in outcomes], np.flatnonzero(np.diff(runs)) + 1)
    means = np.array([scores.mean() for scores in by_run])
    return means[0], means[1:], (np.sum(means[1:] >= means[0]) + 1) / (n_permutations + 1)


def _tables(
    outcomes: Sequence[Outcome], fields: list[str], n_points: int, error_score: float | str
) -> list[Floats]:
    """A row for each point of the curve, from outcomes that come fold by fold."""
    columns = ([getattr(one, name) for one in outcomes] for name in fields)
    return [score_column(one, "score", error_score).reshape(-1, n_points).T for one in columns]


def _count_sizes(train_sizes: Any, n_rows: int) -> Indices:
    given = np.asarray(train_sizes)
    are_shares = given.dtype.kind == "f"
    most = 1 if are_shares else n_rows
    if given.ndim != 1 or not given.size or not (given.min() > 0 and given.max() <= most):
        raise ValueError(
            f"train_sizes must list shares within (0, 1], or numbers of rows within (0, {n_rows}]. "
            f"Got {train_sizes!r}."
        )
    sizes = np.unique(np.maximum((given * n_rows).astype(int), 1) if are_shares else given)
    if len(sizes) < len(given):
        message = (
            f"Only {len(sizes)} of the {len(given)} train_sizes differ, so the rest are left out."
        )
        warn(message, RuntimeWarning)
    return sizes


def _shuffled(n_rows: int, groups: Any, rng: np.random.RandomState) -> Indices:
    """The rows in random order, each within the places of its own group."""
    groups, rows = np.zeros(n_rows) if groups is None else np.asarray(groups), np.arange(n_rows)
    for group in np.unique(groups):
        rows[groups == group] = rng.permutation(rows[groups == group])
    return rows
