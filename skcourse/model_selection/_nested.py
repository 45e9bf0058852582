"""Double cross-validation."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from skcourse._core import parameters as rules
from skcourse.model_selection._assessment import (
    Procedure,
    is_search,
    last_step,
    outer_folds,
    prepare,
)
from skcourse.model_selection._dispatch import run_all
from skcourse.model_selection._folds import CV, Fold
from skcourse.model_selection._results import metric_names, report_trouble, score_column
from skcourse.model_selection._scoring import ERROR_SCORE, SCORING, Outcome, Scoring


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
    for name, value, rule in [
        ("search", search, _SEARCH),
        ("cv", cv, CV),
        ("scoring", scoring, SCORING),
        ("n_jobs", n_jobs, rules.N_JOBS),
        ("params", params, rules.NONE | rules.instance_of(Mapping, "a dict")),
        ("verbose", verbose, rules.VERBOSE),
        ("error_score", error_score, ERROR_SCORE),
    ]:
        rule.check(value, name, "nested_cross_validate")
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


_SEARCH = rules.Rule(
    "a search that refits, such as PathSearchCV, or a pipeline that ends in one",
    lambda value: is_search(last_step(value)) and bool(last_step(value).refit),
)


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
