"""Several estimators on the same folds."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from skcourse._core import parameters as rules
from skcourse.model_selection._assessment import Procedure, outer_folds, prepare
from skcourse.model_selection._comparison import Comparison
from skcourse.model_selection._dispatch import run_all
from skcourse.model_selection._folds import CV, Fold
from skcourse.model_selection._results import metric_names, report_trouble, score_column
from skcourse.model_selection._scoring import ERROR_SCORE, ONE_SCORING, Outcome, Scoring

_CONFIDENCE = rules.number("a number between 0 and 1", lambda value: 0 < value < 1)


def compare(
    estimators: Mapping[str, Any] | Sequence[Any],
    X: Any,
    y: Any = None,
    *,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    scoring: Any = None,
    confidence: float = 0.95,
    n_jobs: int | None = None,
    verbose: int = False,
    error_score: float | str = np.nan,
    return_estimator: bool = False,
) -> "Comparison":
    """Cross-validate several estimators on the same folds, and say which differences are real.

    An estimator may be a search. It then selects on the training rows of each fold alone, so its
    score is that of a double cross-validation.

    Parameters
    ----------
    estimators : dict from name to estimator, or list
        A list holds (name, estimator) pairs, or estimators, which are named after their class.
    X, y
        The data, in any form that the estimators take.
    cv : int, splitter or list of (train, test) pairs, optional
        By default 5 folds, stratified for classifiers. Repeated folds give narrower intervals.
    groups : array-like of shape (n_samples,), optional
        Rows that belong together. They reach `cv` and the splits of each search, and where either
        is a number of folds, no group is divided.
    sample_weight : array-like of shape (n_samples,), optional
        Weights for fitting and scoring. In a pipeline, every step that takes weights gets them.
    scoring : str or callable, optional
        By default accuracy for classifiers, R² for regressors, and otherwise their own `score`.
    confidence : float, default=0.95
        The level of the intervals.
    n_jobs : int, optional
        How many fits joblib runs at once. By default they take turns, which keeps times fair.
    verbose : bool, default=False
        Show a progress bar.
    error_score : float or "raise", default=nan
        The score of a fit that fails, with a warning.
    return_estimator : bool, default=False
        Keep the fitted model of every fold, in `Comparison.estimators`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.dummy import DummyClassifier
    >>> from skcourse.model_selection import compare
    >>> from skcourse.svm import SVC
    >>> result = compare({"guess": DummyClassifier(), "SVM": SVC()}, *load_iris(return_X_y=True))
    >>> result.best, result.difference("SVM", "guess").significant
    ('SVM', True)
    """
    for name, value, rule in [
        ("cv", cv, CV),
        ("scoring", scoring, ONE_SCORING),
        ("confidence", confidence, _CONFIDENCE),
        ("n_jobs", n_jobs, rules.N_JOBS),
        ("verbose", verbose, rules.VERBOSE),
        ("error_score", error_score, ERROR_SCORE),
    ]:
        rule.check(value, name, "compare")
    named = _name(estimators)
    scoring = _common_scoring(named) if scoring is None else scoring
    folds = outer_folds(list(named.values()), X, y, groups, cv)
    procedures = [
        prepare(one, Scoring(one, scoring, error_score), folds[0], groups, sample_weight)
        for one in named.values()
    ]
    tasks = [partial(_assess, one, fold, return_estimator) for one in procedures for fold in folds]
    outcomes, models = zip(
        *run_all(tasks, n_jobs=n_jobs, verbose=verbose, title="compare"), strict=True
    )

    def by_name(values: Any) -> dict[str, Any]:
        return {name: values[i * len(folds) : (i + 1) * len(folds)] for i, name in enumerate(named)}

    for name, own in by_name(outcomes).items():
        for outcome in own:
            outcome.failure = outcome.failure and f"In {name!r}: {outcome.failure}"
    report_trouble(outcomes, error_score)
    if metric_names(outcomes):
        raise ValueError("compare needs a scoring that returns one number, and this gave a dict.")
    return Comparison(
        scores=by_name(score_column([one.test for one in outcomes], "score", error_score)),
        fit_times=by_name(np.array([one.fit_time for one in outcomes])),
        score_times=by_name(np.array([one.score_time for one in outcomes])),
        splits=[(fold.train, fold.test) for fold in folds],
        metric=scoring if isinstance(scoring, str) else "score",
        confidence=confidence,
        estimators=by_name(list(models)) if return_estimator else None,
    )


def _assess(procedure: Procedure, fold: Fold, keep_model: bool) -> tuple[Outcome, Any]:
    outcome, model = procedure.assess(fold)
    return outcome, model if keep_model else None


def _name(estimators: Any) -> dict[str, Any]:
    if not isinstance(estimators, Mapping | list | tuple) or not estimators:
        raise ValueError(
            f"estimators must be a dict from name to estimator, or a list. Got {estimators!r}."
        )
    named = {}
    for entry in estimators.items() if isinstance(estimators, Mapping) else estimators:
        name, estimator = entry if isinstance(entry, tuple) else (type(entry).__name__, entry)
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise TypeError(f"estimators must hold estimator objects. Got {estimator!r}.")
        if name in named:
            raise ValueError(f"Two estimators are named {name!r}. Name them in a dict.")
        named[name] = estimator
    return named


def _common_scoring(named: Mapping[str, Any]) -> str | None:
    """One yardstick for all. The `score` of a search is whatever that search optimises."""
    for is_kind, scoring in ((is_classifier, "accuracy"), (is_regressor, "r2")):
        others = [name for name, estimator in named.items() if not is_kind(estimator)]
        if not others:
            return scoring
        if len(others) < len(named):
            raise ValueError(
                f"The scores of {others} would not be comparable with the rest, which are of "
                "another kind. Compare classifiers and regressors apart, or pass scoring."
            )
    return None
