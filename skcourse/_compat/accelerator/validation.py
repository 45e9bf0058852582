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
        from skcourse._compat.accelerator.experiment import check, fingerprint

        tasks, before = iter(tasks), fingerprint()
        first = list(islice(tasks, 1))
        if not first or getattr(first[0][0], "__name__", None) != "_fit_and_score":
            return self.parallel(chain(first, tasks))
        _, (estimator, X, y), settings = first[0]
        with log.verdict_on(self, f"cross-validation of {type(estimator).__name__}") as decline:
            try:
                # Such a splitter may draw between one fit and the next.
                require(fingerprint() == before, "cv draws from NumPy's global generator")
                require(not self.parallel.verbose, "verbose is set")
                n_train, n_test = np.size(settings["train"]), np.size(settings["test"])
                require(n_train**2 <= _MOST_INDICES * n_test, "the folds are too many to list")
                require_built_in(getattr(first[0][0], "function", None))
                with attempt():
                    check(estimator, settings)
                rest = _listed(tasks)
                tasks = ((function, (clone(a[0]), *a[1:]), kwargs) for function, a, kwargs in rest)
                return self._by_engine(estimator, X, y, [task[2] for task in first + rest])
            except Declined as reason:
                decline(str(reason))
            return self.parallel(chain(first, tasks))

    def _by_engine(self, estimator: Any, X: Any, y: Any, tasks: list[dict[str, Any]]) -> Any:
        from skcourse._compat.accelerator.experiment import run

        require_gain(len(tasks) * (_ROWS_FOR_A_TASK + np.size(tasks[-1]["train"])) >= _FEWEST_ROWS)
        n_jobs = self.parallel.n_jobs
        is_here = effective_n_jobs(n_jobs) == 1 or getattr(
            self.parallel._backend, "uses_threads", 0
        )
        return run(estimator, X, y, tasks, None if n_jobs == 1 else n_jobs, is_here)


def _listed(tasks: Iterator[Any]) -> list[Any]:
    token = _is_listing.set(True)
    try:
        return list(tasks)
    finally:
        _is_listing.reset(token)


def _permutation_test_score(
    built_in: Any, estimator: Any, X: Any, y: Any, cv: Any, scorer: Any, **params: Any
) -> Any:
    from skcourse._compat.accelerator.experiment import check, run

    settings = {"scorer": scorer, "parameters": None, "verbose": 0, **params}
    is_seeded = isinstance(getattr(cv, "random_state", 0), int) or not getattr(cv, "shuffle", True)
    require(is_seeded, "cv draws other folds each time")
    with attempt():
        check(estimator, settings)
    folds = cv.split(X, y, **settings.pop("split_params"))
    tasks = [{**settings, "train": train, "test": test} for train, test in folds]
    return np.mean([one["test_scores"] for one in run(estimator, X, y, tasks, None, True)])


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
