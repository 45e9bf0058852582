"""Whether our engine can stand in for the tasks of a search, and with which twin and scorer."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone

import skcourse
from skcourse._compat.accelerator import density, log, neighbors, svm
from skcourse._compat.accelerator.patching import Declined, attempt, require, require_built_in
from skcourse._compat.conversions.nested import is_estimator, members_of
from skcourse._compat.conversions.parameters import conversion_of
from skcourse._compat.twins import THEIRS

# The arguments of a task that we carry out, or that are idle without callbacks.
_KNOWN = {
    *("scorer", "train", "test", "verbose", "parameters", "error_score", "split_params"),
    *("return_train_score", "return_n_test_samples", "return_times"),
    *("split_progress", "candidate_progress", "caller", "callback_ctx", "callback_params"),
}
# Through these the engine reaches a learner, by the name of their parameter.
_WRAPPERS = {"MultiOutputRegressor": "estimator", "TransformedTargetRegressor": "regressor"}
_SHARING = (
    *("SVC", "SVR", "OneClassSVM", "KNeighborsClassifier", "KNeighborsRegressor", "KernelDensity"),
    *("Ridge", "RidgeClassifier", "KernelRidge"),
)


def check(estimator: Any, task: dict[str, Any]) -> None:
    """Decline, from the first task, what the engine would not do as the built-in does."""
    for name in task.keys() - _KNOWN:
        require(not task[name], f"{name} is given")
    require(not _has_callbacks(task.get("caller")), "it has callbacks")
    require(not get_config()["array_api_dispatch"], "the array API is on")
    check_parts(estimator)
    # Outside a search, each fit starts from the state in which its split left such a generator.
    holds_generator = any(isinstance(one, np.random.RandomState) for one in members_of(estimator))
    require("candidate_progress" in task or not holds_generator, "random_state is a generator")
    is_pipeline = type(estimator).__name__ == "Pipeline" and "candidate_progress" in task
    learner = _learner(estimator)[1]
    gains = is_pipeline or _shares_work(learner) or suit_threads(estimator, [task])
    require(gains, "its fits have no work to share")
    # From scikit-learn 1.9 on, any value brings a warning. A search's refit still gives it.
    if _shares_work(learner) and getattr(learner, "probability", "deprecated") != "deprecated":
        is_deprecated = type(learner)().probability == "deprecated"
        require(not is_deprecated or getattr(task.get("caller"), "refit", 0), "probability is set")
    scoring_of(task["scorer"])


def suit_threads(estimator: Any, tasks: list[dict[str, Any]]) -> bool:
    """Whether the tasks train networks, and neither print nor draw from a common generator."""
    prefix, learner = _learner(estimator)
    if type(learner).__name__ not in ("MLPClassifier", "MLPRegressor"):
        return False
    given = estimator.get_params()
    for task in tasks:
        own = task["parameters"] or {}
        seeds = [value for key, value in (given | own).items() if key.endswith("random_state")]
        is_loud = task["verbose"] > 1 or any(key.endswith("verbose") for key in own)
        replaces_parts = any(map(is_estimator, members_of(own))) or prefix[:-2] in own
        if is_loud or replaces_parts or not all(isinstance(seed, Integral) for seed in seeds):
            return False
    return True


def _has_callbacks(estimator: Any) -> bool:
    return any(
        own for name, own in getattr(estimator, "__dict__", {}).items() if "callbacks" in name
    )


def check_parts(value: Any) -> None:
    """The user's own code could tell that fits are shared, or are made by a twin."""
    for member in members_of(value):
        module = getattr(member, "__module__", None) or ""
        if is_estimator(member):
            require(
                module.startswith(("sklearn.", "skcourse.")), f"it holds a {type(member).__name__}"
            )
            require_built_in(type(member).fit)
            is_loud = getattr(member, "verbose", 0) or getattr(member, "memory", None)
            require(not (is_loud or _has_callbacks(member)), "a part prints or caches its fits")
        elif callable(member):
            require(
                module.startswith(("sklearn", "numpy", "scipy", "builtins")), "it holds a function"
            )


def _learner(estimator: Any) -> tuple[str, Any]:
    """The part that makes the predictions, after the prefix of its parameters."""
    name = type(estimator).__name__
    if name == "Pipeline" and estimator.steps:
        key, inner = estimator.steps[-1]
    elif name in _WRAPPERS:
        key, inner = _WRAPPERS[name], getattr(estimator, _WRAPPERS[name])
    else:
        return "", estimator
    prefix, learner = _learner(inner)
    return f"{key}__{prefix}", learner


def _shares_work(learner: Any) -> bool:
    return type(learner).__name__ in _SHARING and type(learner).__module__.startswith("sklearn.")


def scoring_of(scorer: Any) -> Any:
    """What to ask the engine for. It is quickest with the names of scorers."""
    from sklearn.metrics import _scorer

    if type(scorer) is _scorer._MultimetricScorer:
        named = {name: scoring_of(one) for name, one in scorer._scorers.items()}
        if list(named) == ["score"]:  # which is how cross_val_score passes its single one
            return named["score"]
        return {name: one or scorer._scorers[name] for name, one in named.items()}
    if type(scorer) is _scorer._PassthroughScorer:
        return None
    require(type(scorer) is _scorer._Scorer, "the scorer is a function of the model")
    require_built_in(scorer._score_func)
    # Or a twin without probabilities would answer with its decision values.
    is_choice = not isinstance(methods := scorer._response_method, str)
    require(not is_choice or methods[0] != "predict_proba", "the scorer prefers probabilities")
    fields = ("_score_func", "_sign", "_response_method")
    for name, known in _scorer._SCORERS.items():
        is_same = all(getattr(scorer, field) == getattr(known, field) for field in fields)
        if is_same and repr(scorer._kwargs) == repr(known._kwargs):
            return name
    return scorer


@contextmanager
def translated(
    estimator: Any, candidates: list[Any], X: Any, y: Any, n_folds_here: int, is_search: bool = True
) -> Iterator[tuple[Any, list[Any]]]:
    """Give the twin and its candidates. Then leave the global generator as the built-in would."""
    from skcourse.model_selection._order import GlobalGenerator

    before = GlobalGenerator()
    try:
        with attempt():
            check_parts(candidates)
            model, grid, n_draws = _translate(estimator, candidates, X, y)
            yield model, grid
        # The engine draws in the order of a search, but a twin leaves out the SVM's idle draw.
        is_in_order = is_search and not n_draws
        require(is_in_order or not before.has_moved(), "a part draws from NumPy's global generator")
    except Declined:
        before.rewind()
        raise
    np.random.randint(np.iinfo("i").max, size=n_draws * n_folds_here)  # noqa: NPY002


def _translate(estimator: Any, candidates: list[Any], X: Any, y: Any) -> tuple[Any, list[Any], int]:
    """The estimator with a twin as its learner, its candidates, and one fold's idle draws."""
    from sklearn.utils._param_validation import validate_parameter_constraints

    prefix, learner = _learner(estimator)
    is_replaced = any(prefix.startswith(f"{key}__") for one in candidates for key in one)
    if is_replaced or not _shares_work(learner):
        has_steps = is_replaced or type(estimator).__name__ == "Pipeline"
        require(has_steps and len(candidates) > 1, "its fits have no work to share")
        return estimator, candidates, 0
    labels = np.asarray(y)
    is_text = labels.dtype != object or y is None or {*map(type, labels.flat)} == {str}
    require(is_text, "y holds objects")
    takes_column = type(learner).__name__.endswith(("Ridge", "Regressor"))
    require(takes_column or labels.shape[1:] != (1,), "y is a column, which brings a warning")
    may_turn_sparse = any(hasattr(part, "sparse_output") for part in members_of(estimator))
    is_dense = len(getattr(X, "shape", ())) == 2 and not (sparse.issparse(X) or may_turn_sparse)

    learner._validate_params()
    conversion: Any = conversion_of(type(learner), THEIRS)
    grid, n_draws = [], 0
    for candidate in candidates:
        own = {k.removeprefix(prefix): v for k, v in candidate.items() if k.startswith(prefix)}
        validate_parameter_constraints(learner._parameter_constraints, own, "")
        require(own.keys() <= conversion.names.keys(), "it varies a parameter that we lack")
        require("probability" not in own, "it varies probability")
        vars(variant := copy(learner)).update(own)
        _check_learner(variant, is_dense)
        n_draws += hasattr(variant, "_impl") and variant.random_state is None
        grid.append(candidate | {prefix + k: conversion.value(k, v) for k, v in own.items()})
    for part in members_of(estimator):
        if type(part).__name__ == "MultiOutputRegressor":
            require(part.n_jobs is None, "MultiOutputRegressor has n_jobs")
            n_draws *= labels.shape[1]
    if log.is_on() and hasattr(learner, "n_neighbors"):
        with suppress(ValueError, TypeError):  # only a transformer may be able to read X
            neighbors.note_ties(skcourse.NearestNeighbors().fit(X[:2000]).kneighbors()[0])
    # Ours would be other probabilities. A scorer that asks for them fails, and so we decline.
    twin = conversion.unfitted(learner.get_params(deep=False))
    if hasattr(twin, "probability"):
        twin.probability = False
    return clone(estimator).set_params(**{prefix[:-2]: twin}) if prefix else twin, grid, n_draws


def _check_learner(model: Any, is_dense: bool) -> None:
    name = type(model).__name__
    if hasattr(model, "_impl"):
        svm.check(model)
    elif name == "KernelDensity":
        density.check(model)
        require(not isinstance(model.bandwidth, str), f"bandwidth={model.bandwidth!r}")
    elif name.startswith("KNeighbors"):
        neighbors.check(model, is_dense)
    else:
        require(np.ndim(model.alpha) == 0 and model.alpha > 0, "alpha is no number > 0")
        solver = getattr(model, "solver", "svd")
        require(solver in ("auto", "cholesky", "svd") and is_dense, "the solver is iterative")
        kernel = getattr(model, "kernel", "linear")
        require(kernel in ("linear", "rbf", "poly", "polynomial"), f"kernel={kernel!r}")
