"""Where independent fits run: on joblib's workers, on threads, or one after another."""

import warnings
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, TypeVar

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from skcourse._core.estimator import Component
from skcourse._core.progress import Report, progress_bar
from skcourse._core.threads import parallel_map, thread_budget, thread_count

Result = TypeVar("Result")

_SMALL_JOB = 20_000  # in rows visited


def run_all(
    tasks: Sequence[Callable[[], Result]],
    *,
    n_jobs: int | None,
    verbose: int,
    title: str,
    threads: bool = False,
    pre_dispatch: int | str = "2*n_jobs",
) -> list[Result]:
    """Return each task's result. They may share `threads` unless the user has asked for joblib.

    A task carries its own data. Dask would scatter an array that came as an argument, and cannot
    recover scattered data from a lost worker, whereas it simply runs a lost task again.
    """
    with progress_bar(verbose, title, len(tasks)) as reports:
        if threads and _asked_of_joblib(n_jobs) is None:
            return _on_threads(tasks, reports)
        streams = verbose and getattr(get_active_backend()[0], "supports_return_generator", False)
        parallel = Parallel(
            n_jobs, pre_dispatch=pre_dispatch, return_as="generator" if streams else "list"
        )
        results = []
        for result, report in zip(parallel(delayed(t)() for t in tasks), reports, strict=True):
            results.append(result)
            report(1.0)
        return results


def count_workers(n_jobs: int | None) -> int:
    return effective_n_jobs(_asked_of_joblib(n_jobs) or 1)


def suits_threads(estimator: Any) -> bool:
    """Whether copies of `estimator` can be fitted side by side with unchanged results.

    Predictors from elsewhere are not trusted to: liblinear and LIBSVM, for two, draw from one
    generator for the whole process.
    """
    parts = [estimator, *estimator.get_params().values()]
    learners = [part for part in parts if hasattr(part, "fit") and not isinstance(part, Pipeline)]
    predictors = [part for part in learners if not hasattr(part, "transform")]
    return bool(predictors) and all(isinstance(part, Component) for part in predictors)


def repays_threads(estimator: Any, n_rows: int, n_fits: int) -> bool:
    """Short fits run mostly in the interpreter, where threads only wait for one another."""
    limits = [value for name, value in estimator.get_params().items() if name.endswith("max_iter")]
    epochs = max([1, *(limit for limit in limits if isinstance(limit, Integral))])
    return n_rows * n_fits * epochs >= _SMALL_JOB


def _asked_of_joblib(n_jobs: int | None) -> int | None:
    """The workers that the user wants: by `n_jobs`, by joblib's settings, or by using a cluster."""
    backend, configured = get_active_backend()
    of_cluster = None if backend.default_n_jobs == 1 else backend.default_n_jobs
    return n_jobs or configured or of_cluster


def _on_threads(tasks: Sequence[Callable[[], Result]], reports: list[Report]) -> list[Result]:
    settings = get_config()  # scikit-learn keeps them for each thread

    def run(position: int) -> Result:
        with config_context(**settings):
            result = tasks[position]()
        reports[position](1.0)
        return result

    # scikit-learn's input checks swap the warning filters, and threads can leave them swapped.
    with thread_budget(), warnings.catch_warnings():
        positions = range(len(tasks))
        # A task that would be left to run alone gets all the threads for its own use.
        shared = len(tasks) - (len(tasks) % thread_count() == 1)
        return parallel_map(run, positions[:shared]) + parallel_map(run, positions[shared:])
