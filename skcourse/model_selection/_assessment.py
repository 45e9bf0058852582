"""Assessing a whole learning procedure, its own search included, on rows that it never sees."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from skcourse._core.rows import count_rows
from skcourse._core.targets import check_sample_weight
from skcourse.model_selection._folds import (
    Fold,
    fit_on,
    grouped_splitter,
    is_pairwise,
    make_folds,
    routing_is_enabled,
    splittable_targets,
)
from skcourse.model_selection._scoring import Outcome, Scoring, tolerate
from skcourse.model_selection._wrapper import Wrapper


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


def last_step(estimator: Any) -> Any:
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def is_search(estimator: Any) -> bool:
    marks = ("estimator", "cv", "refit", "scoring", "return_train_score")
    return all(hasattr(estimator, name) for name in marks)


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


def weight_keywords(estimator: Any) -> list[str]:
    """The keywords under which `fit` takes weights. Our wrappers pass them on by themselves."""
    if routing_is_enabled() or isinstance(estimator, Wrapper):
        return ["sample_weight"]
    if is_search(estimator):
        return weight_keywords(estimator.estimator)
    if not isinstance(estimator, Pipeline) or has_fit_parameter(estimator, "sample_weight"):
        return ["sample_weight"]
    *transformers, (last, predictor) = estimator.steps
    weighing = [
        name
        for name, step in transformers
        if hasattr(step, "fit") and has_fit_parameter(step, "sample_weight")
    ]
    return [f"{name}__sample_weight" for name in weighing] + [
        f"{last}__{keyword}" for keyword in weight_keywords(predictor)
    ]
