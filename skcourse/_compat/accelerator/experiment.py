"""The tasks of one search or validation function, as one call of our engine."""

import io
import pickle
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout, suppress
from copy import copy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut

import skcourse
from skcourse._compat.accelerator import density, log, neighbors, svm
from skcourse._compat.accelerator.patching import (
    Declined,
    attempt,
    require,
    require_built_in,
)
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


def fingerprint() -> Any:
    """Something that changes whenever NumPy's global generator is used."""
    return pickle.dumps(np.random.get_state(legacy=False))  # noqa: NPY002


def check(estimator: Any, task: dict[str, Any]) -> None:
    """Decline, from the first task, what the engine would not do as the built-in does."""
    for name in task.keys() - _KNOWN:
        require(not task[name], f"{name} is given")
    require(not _has_callbacks(task.get("caller")), "it has callbacks")
    require(not get_config()["array_api_dispatch"], "the array API is on")
    _check_parts(estimator)
    is_pipeline = type(estimator).__name__ == "Pipeline" and "candidate_progress" in task
    learner = _learner(estimator)[1]
    require(is_pipeline or _shares_work(learner), "its fits have no work to share")
    # From scikit-learn 1.9 on, any value brings a warning. A search's refit still gives it.
    if _shares_work(learner) and getattr(learner, "probability", "deprecated") != "deprecated":
        is_deprecated = type(learner)().probability == "deprecated"
        require(not is_deprecated or getattr(task.get("caller"), "refit", 0), "probability is set")
    _scoring(task["scorer"])


def _has_callbacks(estimator: Any) -> bool:
    return any(
        own for name, own in getattr(estimator, "__dict__", {}).items() if "callbacks" in name
    )


def _check_parts(value: Any) -> None:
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


def _scoring(scorer: Any) -> Any:
    """What to ask the engine for. It is quickest with the names of scorers."""
    from sklearn.metrics import _scorer

    if type(scorer) is _scorer._MultimetricScorer:
        named = {name: _scoring(one) for name, one in scorer._scorers.items()}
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


def run(
    estimator: Any, X: Any, y: Any, tasks: list[dict[str, Any]], n_jobs: int | None, is_here: bool
) -> list[dict[str, Any]]:
    """The result of each task. If they would have run here, they use the global generator."""
    from skcourse._utils.base import identity
    from skcourse.model_selection._order import GlobalGenerator

    settings = [task["parameters"] or {} for task in tasks]
    keys = [tuple((name, identity(value)) for name, value in one.items()) for one in settings]
    candidates, rows = _distinct(settings, keys)
    splits = [(task["train"], task["test"]) for task in tasks]
    folds, columns = _distinct(splits, [(id(train), id(test)) for train, test in splits])
    require(len(candidates) * len(folds) == len(tasks), "candidates or folds are repeated")

    before = GlobalGenerator()
    try:
        with attempt():
            _check_parts(candidates)
            model, grid, n_draws = _translate(estimator, candidates, X, y)
            if tasks[0]["verbose"] > 1:  # whose lines come at the end, and show the twin's values
                require(model is not estimator and repr(grid) == repr(candidates), "verbose is set")
            table, printed = _evaluate(model, grid, X, y, folds, tasks[0], n_jobs)
        # The engine draws in the order of a search, but a twin leaves out the SVM's idle draw.
        is_in_order = not n_draws and rows == sorted(rows)
        require(is_in_order or not before.has_moved(), "a part draws from NumPy's global generator")
    except Declined:
        before.rewind()
        raise
    if is_here and n_draws:
        np.random.randint(np.iinfo("i").max, size=n_draws * len(folds))  # noqa: NPY002
    print(printed, end="")
    return [_result(table, *cell) for cell in zip(tasks, rows, columns, strict=True)]


def _distinct(values: list[Any], keys: list[Any]) -> tuple[list[Any], list[int]]:
    """The values that differ by their keys, and the position of each value among them."""
    distinct = dict(zip(keys, values, strict=True))
    positions = {key: position for position, key in enumerate(distinct)}
    return list(distinct.values()), [positions[key] for key in keys]


def _translate(estimator: Any, candidates: list[Any], X: Any, y: Any) -> tuple[Any, list[Any], int]:
    """The estimator with a twin as its learner, its candidates, and one fold's idle draws."""
    from sklearn.utils._param_validation import validate_parameter_constraints

    prefix, learner = _learner(estimator)
    is_replaced = any(prefix.startswith(f"{key}__") for one in candidates for key in one)
    if is_replaced or not _shares_work(learner):
        require(len(candidates) > 1, "its fits have no work to share")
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


def _evaluate(
    model: Any, grid: list[Any], X: Any, y: Any, folds: list[Any], task: dict[str, Any], n_jobs: Any
) -> tuple[dict[str, Any], str]:
    """Tables with a row for each candidate and a column for each fold, and the lines to print."""
    cv = LeaveOneOut() if _leaves_one_out(folds, X) else folds  # which has routes of its own
    options = {"cv": cv, "scoring": _scoring(task["scorer"]), "n_jobs": n_jobs}
    options |= {"error_score": "raise", "return_train_score": task.get("return_train_score", False)}
    if grid == [{}] and task["verbose"] < 2:
        found = skcourse.model_selection.cross_validate(model, X, y, **options)
        return {name: column[None] for name, column in found.items()}, ""
    lists = [{name: [value] for name, value in candidate.items()} for candidate in grid]
    verbose, printed = task["verbose"] if task["verbose"] > 1 else 0, io.StringIO()
    with ExitStack() as stack:
        if verbose:  # Its lines are the built-in's, but for the heading and the progress bar.
            stack.enter_context(redirect_stdout(printed))
            stack.enter_context(redirect_stderr(_WithoutBar(sys.stderr)))
        search = skcourse.GridSearchCV(model, lists, refit=False, verbose=verbose, **options)
        found = search.fit(X, y).cv_results_
    table = {}
    for name in (key.removeprefix("mean_") for key in found if key.startswith("mean_")):
        keys = (f"split{fold}_{name}" for fold in range(len(folds)))
        table[name] = np.column_stack([found.get(key, found[f"mean_{name}"]) for key in keys])
    return table, printed.getvalue().partition("\n")[2]


def _leaves_one_out(folds: list[Any], X: Any) -> bool:
    from skcourse._utils.arrays import count_rows

    if len(folds) != count_rows(X):
        return False
    rest = np.arange(1, len(folds))
    for row, (train, test) in enumerate(folds):
        rest[row - 1 : row] = row - 1  # the row before is back in, and this one is out
        if not (np.array_equal(test, [row]) and np.array_equal(train, rest)):
            return False
    return True


class _WithoutBar(io.StringIO):
    """Passes on warnings, and drops what tqdm writes."""

    def __init__(self, stream: Any) -> None:
        super().__init__()
        self.stream = stream

    def write(self, text: str) -> int:
        return len(text) if text.startswith("\r") or text == "\n" else self.stream.write(text)


def _result(table: dict[str, Any], task: dict[str, Any], row: int, column: int) -> dict[str, Any]:
    """What the built-in's `_fit_and_score` returns."""
    result: dict[str, Any] = {"fit_error": None}
    for part in ("test", "train")[: 1 + bool(task.get("return_train_score"))]:
        names = getattr(task["scorer"], "_scorers", None)
        scores = {name: table[f"{part}_{name}"][row, column].item() for name in names or ["score"]}
        result[f"{part}_scores"] = scores if names else scores["score"]
    if task.get("return_n_test_samples"):
        result["n_test_samples"] = np.size(task["test"])
    if task.get("return_times"):
        result |= {name: table[name][row, column].item() for name in ("fit_time", "score_time")}
    return result
