"""Double cross-validation: assessing a whole procedure, its search included, on unseen rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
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
from skcourse.model_selection._folds import (
    CV,
    Fold,
    fit_on,
    grouped_splitter,
    is_pairwise,
    is_search,
    last_step,
    make_folds,
    routing_is_enabled,
    run_all,
    splittable_targets,
    weight_keywords,
)
from skcourse.model_selection._scoring import (
    ERROR_SCORE,
    SCORING,
    Outcome,
    Scoring,
    metric_names,
    report_trouble,
    score_column,
    tolerate,
)

_SEARCH = constraints.Constraint(
    "a search that refits, such as PathSearchCV, or a pipeline that ends in one",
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
    >>> from skcourse.model_selection import PathSearchCV, nested_cross_validate
    >>> from skcourse.svm import SVC
    >>> search = PathSearchCV(SVC(), {"C": [0.01, 10]})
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
    scorer = Scoring(search, scoring, error_score)
    procedure = prepare(search, scorer, folds[0], groups, sample_weight)
    procedure = replace(procedure, fit_params={**procedure.fit_params, **(params or {})})
    tasks = [partial(_assess, procedure, fold, return_estimator) for fold in folds]
    outcomes, best_params, inner_scores, searches = zip(
        *run_all(tasks, n_jobs=n_jobs, verbose=verbose, title="nested_cross_validate"), strict=True
    )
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


def _assess(procedure: Procedure, fold: Fold, keep_model: bool) -> tuple[Outcome, Any, float, Any]:
    outcome, model = procedure.assess(fold)
    if model is None:
        return outcome, None, np.nan, None
    search = last_step(model)
    metric = search.refit if search.multimetric_ else "score"
    means = search.cv_results_.get(f"mean_test_{metric}")
    inner_score = np.nan if means is None else means[search.best_index_]
    return outcome, search.best_params_, inner_score, model if keep_model else None


@dataclass(frozen=True)
class Procedure:
    """An unfitted estimator, with all that its `fit` and its scorer are told about the rows."""

    estimator: Any
    fit_params: Mapping[str, Any]
    scoring: Scoring
    score_params: Mapping[str, Any]

    def assess(self, fold: Fold) -> tuple[Outcome, Any]:
        """Return the outcome on one fold, and the model, which is None if its fit failed."""
        model, outcome = clone(self.estimator), Outcome()
        X, X_test = (fold.inputs(rows, is_pairwise(model)) for rows in (fold.train, fold.test))
        start = perf_counter()
        try:
            fit_on(model, X, fold.targets(fold.train), fold.metadata(self.fit_params, fold.train))
        except Exception as error:
            outcome.failure = tolerate(error, self.scoring.error_score)
        outcome.fit_time = perf_counter() - start
        if outcome.failure:
            return outcome, None
        params = fold.metadata(self.score_params, fold.test)
        y_test = fold.targets(fold.test)
        outcome.test = self.scoring(_choice(model), X_test, y_test, params, outcome.remarks)
        outcome.score_time = perf_counter() - start - outcome.fit_time
        return outcome, model


def outer_folds(estimators: Sequence[Any], X: Any, y: Any, groups: Any, cv: Any) -> list[Fold]:
    X, y, groups = indexable(X, y, groups)
    y, classifier = splittable_targets(estimators[0], y), all(map(is_classifier, estimators))
    if groups is None:
        return make_folds(check_cv(cv, y, classifier=classifier), X, y, {})
    return make_folds(grouped_splitter(cv, y, classifier), X, y, {"groups": groups})


def prepare(
    estimator: Any, scoring: Scoring, fold: Fold, groups: Any, sample_weight: Any
) -> Procedure:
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
    return Procedure(estimator, fit_params, scoring, score_params)


def _choice(model: Any) -> Any:
    """`model` with its search replaced by what that chose, whose `score` can take weights."""
    if isinstance(model, Pipeline) and is_search(last_step(model)):
        chosen = copy(model)
        chosen.steps = [*model.steps[:-1], (model.steps[-1][0], _choice(model[-1]))]
        return chosen
    return getattr(model, "best_estimator_", model) if is_search(model) else model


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
