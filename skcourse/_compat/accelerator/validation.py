"""Searches and validation functions.

The built-in checks, splits, tabulates and refits as ever. It hands its fits to `Parallel` as tasks,
and there our engine takes them over, all at once. If it declines, the tasks run as they would have,
and each fit may still be accelerated.
"""

from collections.abc import Iterator
from contextvars import ContextVar
from itertools import chain, islice
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import clone

from skcourse._compat.accelerator import log
from skcourse._compat.accelerator.patching import (
    Declined,
    attempt,
    require,
    require_built_in,
    require_gain,
)

_MODULES = ("model_selection._search", "model_selection._validation")
# Below this many rows in all, loading the engine takes longer than the built-in does.
_FEWEST_ROWS, _ROWS_FOR_A_TASK = 4000, 200
_MOST_INDICES = 2**27  # which listing all the folds may hold
_TOO_MANY_FOLDS = "the folds are too many to list"

_is_listing = ContextVar("is_listing", default=False)


def _clone(built_in: Any, estimator: Any, **kwargs: Any) -> Any:
    """A clone for each task would take as long as the engine takes for the whole search."""
    return estimator if _is_listing.get() else built_in(estimator, **kwargs)


def _new_parallel(built_in: Any, *args: Any, **kwargs: Any) -> Any:
    return _Parallel(built_in(*args, **kwargs))


class _Parallel:
    def __init__(self, parallel: Any) -> None:
        self.parallel = parallel

    def __enter__(self) -> "_Parallel":
        self.parallel.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self.parallel.__exit__(*exception)

    def __call__(self, tasks: Any) -> Any:
        from skcourse.model_selection._order import GlobalGenerator

        tasks, before = iter(tasks), GlobalGenerator()
        listed = list(islice(tasks, 1))
        ours = {"_fit_and_score": self._fits, "_permutation_test_score": self._permutations}
        if not listed or not (run := ours.get(getattr(listed[0][0], "__name__", ""))):
            return self.parallel(chain(listed, tasks))
        estimator = listed[0][1][0]
        with log.verdict_on(self, f"cross-validation of {type(estimator).__name__}") as decline:
            try:
                # Such a splitter, or such a shuffle, may draw between one fit and the next.
                require(not before.has_moved(), "cv draws from NumPy's global generator")
                require(not self.parallel.verbose, "verbose is set")
                require_built_in(getattr(listed[0][0], "function", None))
                return run(listed, tasks)  # which moves the tasks that it draws into `listed`
            except Declined as reason:
                decline(str(reason))
            again = ((function, (clone(a[0]), *a[1:]), rest) for function, a, rest in listed[1:])
            return self.parallel(chain(listed[:1], again, tasks))

    def _fits(self, listed: list[Any], others: Iterator[Any]) -> Any:
        from skcourse._compat.accelerator.experiment import run, run_on_threads
        from skcourse._compat.accelerator.translation import check, suit_threads

        _, (estimator, X, y), first = listed[0]
        n_train, n_test = np.size(first["train"]), np.size(first["test"])
        require(n_train**2 <= _MOST_INDICES * n_test, _TOO_MANY_FOLDS)
        with attempt():
            check(estimator, first)
        listed += _listed(others)
        tasks = [settings for *_, settings in listed]
        require_gain(len(tasks) * (_ROWS_FOR_A_TASK + np.size(tasks[-1]["train"])) >= _FEWEST_ROWS)
        if effective_n_jobs(self.parallel.n_jobs) == 1 and suit_threads(estimator, tasks):
            return run_on_threads(listed)
        return run(estimator, X, y, tasks, *self._workers())

    def _permutations(self, listed: list[Any], others: Iterator[Any]) -> Any:
        from skcourse._compat.accelerator.experiment import mean_scores

        _, (estimator, X, y, cv, scorer), params = listed[0]
        require(type(cv).__name__ != "LeaveOneOut", "each permutation has a shortcut of its own")
        _check_permutation(estimator, cv, scorer, params)
        runs = [_folds(cv, X, y, params)]
        listed += _listed(others)
        require(len(listed) * len(runs[0]) * len(y) <= _MOST_INDICES, _TOO_MANY_FOLDS)
        runs += [_folds(cv, X, permuted, params) for _, (_, _, permuted, *_), _ in listed[1:]]
        return mean_scores(estimator, runs, scorer, *self._workers())

    def _workers(self) -> tuple[int | None, bool]:
        """The engine's `n_jobs`, and whether the tasks would have run in this process."""
        n_jobs = self.parallel.n_jobs
        uses_threads = getattr(self.parallel._backend, "uses_threads", False)
        return None if n_jobs == 1 else n_jobs, bool(effective_n_jobs(n_jobs) == 1 or uses_threads)


def _listed(tasks: Iterator[Any]) -> list[Any]:
    token = _is_listing.set(True)
    try:
        return list(tasks)
    finally:
        _is_listing.reset(token)


def _permutation_test_score(
    built_in: Any, estimator: Any, X: Any, y: Any, cv: Any, scorer: Any, **params: Any
) -> Any:
    """The score on one set of targets: the real ones, or permuted ones that did not go together."""
    from skcourse._compat.accelerator.experiment import mean_scores

    _check_permutation(estimator, cv, scorer, params)
    return mean_scores(estimator, [_folds(cv, X, y, params)], scorer, None, is_here=True)[0]


def _check_permutation(estimator: Any, cv: Any, scorer: Any, params: Any) -> None:
    from skcourse._compat.accelerator.translation import check

    is_seeded = isinstance(getattr(cv, "random_state", 0), int) or not getattr(cv, "shuffle", True)
    require(is_seeded, "cv draws other folds each time")
    with attempt():
        check(estimator, {"scorer": scorer, "parameters": None, "verbose": 0, **params})


def _folds(cv: Any, X: Any, y: Any, params: Any) -> list[Any]:
    from skcourse.model_selection._folds import draw_folds

    with attempt():
        return list(draw_folds(cv, X, y, params["split_params"]))


REPLACEMENTS = {
    **{f"{module}:clone": _clone for module in _MODULES},
    **{f"{module}:Parallel": _new_parallel for module in _MODULES},
    "model_selection._validation:_permutation_test_score": _permutation_test_score,
}


def probe(X: Any, y: Any) -> Any:
    from sklearn import model_selection as ms
    from sklearn.svm import SVC

    model, grid = SVC(tol=1e-8), {"C": [0.1, 10.0]}
    yield ms.GridSearchCV(model, grid, return_train_score=True, refit=False).fit(X, y).cv_results_
    yield ms.cross_validate(model, X, y, scoring=["accuracy", "f1_macro"])
    yield ms.validation_curve(model, X, y, param_name="C", param_range=grid["C"])
    yield ms.permutation_test_score(model, X, y, n_permutations=2)
