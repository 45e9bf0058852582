"""Where fits run: in turn, on threads, in joblib's processes, or on a Dask cluster."""

import pickle
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from skcourse._utils.threads import (
    checkpoint as checkpoint,
    parallel_map,
    progress_bar,
    thread_budget,
    thread_count,
)

Result = TypeVar("Result")


@dataclass(frozen=True)
class Executor:
    """The user's wishes for running tasks, and what a cluster has been sent so far."""

    title: str
    n_jobs: int | None = None
    verbose: int = 0
    pre_dispatch: int | str | None = None
    allows_threads: bool = True
    shows_bar: bool = True  # if it is verbose
    sent: dict[int, Any] = field(default_factory=dict)

    @property
    def n_workers(self) -> int:
        return effective_n_jobs(self.n_jobs or _configured_workers() or 1)

    @property
    def is_local(self) -> bool:
        """Whether `run` takes the tasks in turn, in the calling thread."""
        return self.n_workers == 1 and _dask_client() is None

    @property
    def offers_threads(self) -> bool:
        """A joblib back end that the user has set up takes over from our threads."""
        return self.allows_threads and _configured_workers() is None

    def run(self, tasks: Iterable[partial[Result]], n_tasks: int) -> Generator[Result, None, None]:
        """Yield each task's result, in order. A local task starts only when it is asked for."""
        with progress_bar(self.verbose and self.shows_bar, self.title, n_tasks) as reports:
            results = (task() for task in tasks) if self.is_local else self._by_joblib([*tasks])
            for result, report in zip(results, reports, strict=True):
                report(1.0)
                yield result

    def run_on_threads(self, tasks: Sequence[partial[Result]]) -> list[Result]:
        """Return each task's result, from `n_jobs` threads, or as many as BLAS may use."""

        def run(position: int) -> Result:
            result = tasks[position]()
            reports[position](1.0)
            return result

        with (
            progress_bar(self.verbose, self.title, len(tasks)) as reports,
            thread_budget(self.n_jobs),
            # scikit-learn's input checks swap the filters, and threads can leave them swapped.
            warnings.catch_warnings(),
        ):
            positions = range(len(tasks))
            # A task that would be left to run alone gets all the threads for its own use.
            shared = len(tasks) - (len(tasks) % thread_count() == 1)
            return thread_map(run, positions[:shared]) + thread_map(run, positions[shared:])

    def _by_joblib(self, tasks: Sequence[partial[Result]]) -> Iterable[Result]:
        streams = self.verbose and getattr(get_active_backend()[0], "supports_return_generator", 0)
        parallel = Parallel(
            self.n_jobs,
            pre_dispatch=self.pre_dispatch or "2*n_jobs",
            return_as="generator" if streams else "list",
        )
        if (client := _dask_client()) is None or self.n_workers == 1:
            return parallel(delayed(task)() for task in tasks)
        return parallel(_jobs_for_dask(tasks, client, self.sent, len(tasks) >= self.n_workers))


def thread_map(function: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
    """Apply `function` to each item, on any threads that the running task has been granted."""
    if len(items) < 2 or thread_count() == 1:
        return parallel_map(function, items)
    settings = get_config()  # scikit-learn keeps them for each thread

    def apply(item: Any) -> Result:
        with config_context(**settings):
            return function(item)

    return parallel_map(apply, items)


def _configured_workers() -> int | None:
    """The workers that the user asks for by joblib's settings, or by using a cluster."""
    backend, configured = get_active_backend()
    return configured or (None if backend.default_n_jobs == 1 else backend.default_n_jobs)


def _dask_client() -> Any:
    client = getattr(get_active_backend()[0], "client", None)
    return client if hasattr(client, "scatter") else None


def _jobs_for_dask(
    tasks: Sequence[partial[Any]], client: Any, sent: dict[int, Any], fills_cluster: bool
) -> list[Any]:
    """Send the arguments of all the tasks together, so that the X which they share goes once.

    They go as the result of a task, which Dask runs again if its worker is lost. Scattered data
    would be lost with the worker.
    """
    import cloudpickle  # comes with Dask

    new = {id(value): value for task in tasks for value in task.args if id(value) not in sent}
    if new:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            parcel = client.submit(pickle.loads, cloudpickle.dumps([*new.values()]), pure=False)
        # Each value is kept, so that no other can take its id.
        sent |= {key: (parcel, place, value) for place, (key, value) in enumerate(new.items())}
    jobs = []
    for task in tasks:
        parcels, places, _ = zip(*(sent[id(value)] for value in task.args), strict=True)
        jobs.append(delayed(_call_on_parcels)(task.func, fills_cluster, places, *parcels))
    return jobs


def _call_on_parcels(
    function: Callable[..., Result], stays_local: bool, places: Sequence[int], *parcels: Any
) -> Result:
    """If every worker has a task, a search inside one gains nothing from the cluster."""
    with parallel_config(backend="sequential") if stays_local else nullcontext():
        return function(*(parcel[place] for parcel, place in zip(parcels, places, strict=True)))
