"""Double cross-validation: assessing a whole procedure, its search included, on unseen rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from skcourse._utils import constraints
from skcourse._utils.arrays import count_rows
from skcourse._utils.validation import check_sample_weight
from skcourse.model_selection._engine import evaluate
from skcourse.model_selection._executor import Executor
from skcourse.model_selection._experiment import Experiment, choice
from skcourse.model_selection._folds import (
    CV,
    Fold,
    draw_folds,
    grouped_splitter,
    is_search,
    last_step,
    routing_is_enabled,
    splittable_targets,
    weight_keywords,
)
from skcourse.model_selection._results import metric_names, report_trouble, score_column
from skcourse.model_selection._scoring import ERROR_SCORE, SCORING, Scoring

_SEARCH = constraints.Constraint(
    "a search that refits, such as GridSearchCV, or a pipeline that ends in one",
    lambda value: is_search(last_step(value)) and bool(last_step(value).refit),
)


def nested_cross_validate(
    search: Any,
    X: Any,
    y: Any = None,
    *,
    cv: Any = None,
    groups: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    verbose: int = False,
    error_score: float | str = np.nan,
    return_estimator: bool = False,
) -> dict[str, Any]:
    """Estimate how well a search's choice does on new data, by double cross-validation.

    On each outer fold, the search selects and refits on the training rows alone, and its choice
    is scored on the rest. The result is an estimate of the risk, not a model: for that, fit the
    search on all the data.

    Parameters
    ----------
    search : estimator
        A search of this module or of scikit-learn, or a pipeline that ends in one. It must refit.
    X, y
        The data, in any form that the search takes.
    cv : int, splitter or list of (train, test) pairs, optional
        The outer folds. By default 5, stratified for a classifier.
    groups : array-like of shape (n_samples,), optional
        Rows that belong together. They reach the outer and the inner splits, and where either is
        a number of folds, no group is divided.
    scoring : str, callable, list or dict, optional
        By default, what the search itself optimises.
    n_jobs : int, optional
        How many outer folds joblib runs at once.
    sample_weight : array-like of shape (n_samples,), optional
        Weights for fitting and scoring. In a pipeline, every step that takes weights gets them.
        A search of scikit-learn's weighs a pipeline's inner scores only under metadata routing.
    params : dict, optional
        Further arguments for the search's `fit`. Those with an entry for each row are cut.
    verbose : bool, default=False
        Show a progress bar.
    error_score : float or "raise", default=nan
        The score of an outer fold whose search fails, with a warning.
    return_estimator : bool, default=False
        Keep the fitted searches.

    Returns
    -------
    dict
        With an entry for each outer fold under each key: ``test_score`` (or ``test_<name>`` for
        each of several metrics), ``best_params``, ``inner_score`` (the optimistic score for
        which those parameters were chosen), ``fit_time``, ``score_time`` and, on request,
        ``estimator``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import GridSearchCV, nested_cross_validate
    >>> from skcourse.svm import SVC
    >>> search = GridSearchCV(SVC(), {"C": [0.01, 10]})
    >>> result = nested_cross_validate(search, *load_iris(return_X_y=True), cv=3)
    >>> result["best_params"]
    [{'C': 10}, {'C': 10}, {'C': 10}]
    >>> print(result["test_score"].mean().round(2))
    0.97
    """
    for name, value, constraint in [
        ("search", search, _SEARCH),
        ("cv", cv, CV),
        ("scoring", scoring, SCORING),
        ("n_jobs", n_jobs, constraints.N_JOBS),
        ("params", params, constraints.NONE | constraints.instance_of(Mapping, "a dict")),
        ("verbose", verbose, constraints.VERBOSE),
        ("error_score", error_score, ERROR_SCORE),
    ]:
        constraint.check(value, name, "nested_cross_validate")
    folds = outer_folds([search], X, y, groups, cv)
    scoring = _own_scoring(last_step(search)) if scoring is None else scoring
    experiment = prepare(search, scoring, error_score, folds[0], groups, sample_weight)
    fit_params = {**experiment.fit_params, **(params or {})}
    experiment = replace(
        experiment, fit_params=fit_params, keep=partial(_summary, return_estimator)
    )
    executor = Executor("nested_cross_validate", n_jobs, verbose, allows_threads=False)
    outcomes = evaluate(experiment, [{}], folds, executor)
    best_params, inner_scores, searches = zip(*(one.kept for one in outcomes), strict=True)
    report_trouble(outcomes, error_score)
    result: dict[str, Any] = {
        f"test_{metric}": score_column([one.test for one in outcomes], metric, error_score)
        for metric in metric_names(outcomes) or ["score"]
    }
    result["best_params"] = list(best_params)
    result["inner_score"] = np.array(inner_scores)
    result["fit_time"] = np.array([one.fit_time for one in outcomes])
    result["score_time"] = np.array([one.score_time for one in outcomes])
    return result | ({"estimator": list(searches)} if return_estimator else {})


def _own_scoring(search: Any) -> Any:
    """The scoring by which `search` chooses. Of several metrics, that is the one named `refit`."""
    scoring, refit = search.scoring, search.refit
    if isinstance(scoring, list | tuple | set | dict) and refit in scoring:
        return scoring[refit] if isinstance(scoring, dict) else refit
    return scoring


def _summary(keeps_model: bool, model: Any) -> tuple[Any, float, Any]:
    search = last_step(model)
    if not hasattr(search, "best_estimator_") or not hasattr(search, "cv_results_"):
        return None, np.nan, None
    metric = search.refit if search.multimetric_ else "score"
    means = search.cv_results_.get(f"mean_test_{metric}")
    inner_score = np.nan if means is None else means[search.best_index_]
    return search.best_params_, inner_score, model if keeps_model else None


class _ScoringOfChoice(Scoring):
    """It scores what a search chose, and not the search, whose `score` is what it optimises."""

    def __call__(self, model: Any, *arguments: Any) -> Any:
        return super().__call__(choice(model), *arguments)


def outer_folds(estimators: Sequence[Any], X: Any, y: Any, groups: Any, cv: Any) -> list[Fold]:
    X, y, groups = indexable(X, y, groups)
    y, classifier = splittable_targets(estimators[0], y), all(map(is_classifier, estimators))
    if groups is None:
        return list(draw_folds(check_cv(cv, y, classifier=classifier), X, y, {}))
    return list(draw_folds(grouped_splitter(cv, y, classifier), X, y, {"groups": groups}))


def prepare(
    estimator: Any,
    scoring: Any,
    error_score: float | str,
    fold: Fold,
    groups: Any,
    sample_weight: Any,
) -> Experiment:
    """Address the groups and the weights to the parts of `estimator` that take them."""
    estimator = clone(estimator)
    fit_params: dict[str, Any] = {}
    score_params: dict[str, Any] = {}
    if groups is not None:
        fit_params |= dict.fromkeys(_group_keywords(estimator, fold.y), groups)
    if sample_weight is not None:
        weight = check_sample_weight(sample_weight, count_rows(fold.X))
        fit_params |= dict.fromkeys(weight_keywords(estimator), weight)
        score_params["sample_weight"] = weight
    scorer = _ScoringOfChoice(estimator, scoring, error_score)
    return Experiment(estimator, scorer, fit_params, score_params, groups)


def _group_keywords(estimator: Any, y: Any) -> list[str]:
    """Make the inner splits keep groups whole, and return the keywords that lead to them."""
    if isinstance(estimator, Pipeline):
        found = [f"{n}__{key}" for n, step in estimator.steps for key in _group_keywords(step, y)]
        return ["groups"] if found and routing_is_enabled() else found
    takes_groups = hasattr(estimator, "fit") and has_fit_parameter(estimator, "groups")
    if not (is_search(estimator) or takes_groups):
        return []
    if hasattr(estimator, "cv"):
        estimator.set_params(cv=grouped_splitter(estimator.cv, y, is_classifier(estimator)))
    if routing_is_enabled():
        return list(get_routing_for_object(estimator).consumes("fit", ["groups"]))
    return ["groups"]
