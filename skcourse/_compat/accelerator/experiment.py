"""The tasks of one search or validation function, as one call of our engine."""

import io
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut

import skcourse
from skcourse._compat.accelerator.patching import require
from skcourse._compat.accelerator.translation import check_parts, scoring_of, translated


def run(
    estimator: Any, X: Any, y: Any, tasks: list[dict[str, Any]], n_jobs: int | None, is_here: bool
) -> list[dict[str, Any]]:
    """The result of each task. If they would have run here, they use the global generator."""
    from skcourse._utils.base import identity

    settings = [task["parameters"] or {} for task in tasks]
    keys = [tuple((name, identity(value)) for name, value in one.items()) for one in settings]
    candidates, rows = _distinct(settings, keys)
    splits = [(task["train"], task["test"]) for task in tasks]
    folds, columns = _distinct(splits, [(id(train), id(test)) for train, test in splits])
    require(len(candidates) * len(folds) == len(tasks), "candidates or folds are repeated")

    n_folds_here, is_search = len(folds) * is_here, rows == sorted(rows)
    with translated(estimator, candidates, X, y, n_folds_here, is_search) as (model, grid):
        if tasks[0]["verbose"] > 1:  # whose lines come at the end, and show the twin's values
            require(model is not estimator and repr(grid) == repr(candidates), "verbose is set")
        table, printed = _evaluate(model, grid, X, y, folds, tasks[0], n_jobs)
    print(printed, end="")
    return [_result(table, *cell) for cell in zip(tasks, rows, columns, strict=True)]


def mean_scores(
    estimator: Any, runs: list[list[Any]], scorer: Any, n_jobs: int | None, is_here: bool
) -> list[Any]:
    """The mean score over each list of `Fold`s. They have the same X, and may differ in y."""
    from skcourse.model_selection._engine import evaluate
    from skcourse.model_selection._executor import Executor
    from skcourse.model_selection._experiment import Experiment
    from skcourse.model_selection._results import report_remarks
    from skcourse.model_selection._scoring import Scoring

    folds = list(chain(*runs))
    with translated(estimator, [{}], folds[0].X, folds[0].y, len(folds) * is_here) as (model, _):
        experiment = Experiment(model, Scoring(model, scoring_of(scorer), "raise"))
        outcomes = evaluate(experiment, [{}], folds, Executor("permutation_test_score", n_jobs))
        report_remarks(outcomes)
    scores = (outcome.test for outcome in outcomes)
    return [np.mean(list(islice(scores, len(own)))) for own in runs]


def run_on_threads(tasks: list[Any]) -> list[dict[str, Any]]:
    """The built-in's own tasks, side by side. Networks have no work to share."""
    from skcourse.model_selection._executor import Executor

    check_parts([settings["parameters"] for *_, settings in tasks])
    calls = [
        partial(one.function, clone(model), *data, **rest) for one, (model, *data), rest in tasks
    ]
    return Executor("networks").run_on_threads(calls)


def _distinct(values: list[Any], keys: list[Any]) -> tuple[list[Any], list[int]]:
    """The values that differ by their keys, and the position of each value among them."""
    distinct = dict(zip(keys, values, strict=True))
    positions = {key: position for position, key in enumerate(distinct)}
    return list(distinct.values()), [positions[key] for key in keys]


def _evaluate(
    model: Any, grid: list[Any], X: Any, y: Any, folds: list[Any], task: dict[str, Any], n_jobs: Any
) -> tuple[dict[str, Any], str]:
    """Tables with a row for each candidate and a column for each fold, and the lines to print."""
    cv = LeaveOneOut() if _leaves_one_out(folds, X) else folds  # which has routes of its own
    options = {"cv": cv, "scoring": scoring_of(task["scorer"]), "n_jobs": n_jobs}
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
