"""Threads: how many an estimator may use, and one way to use them.

Work is cut into tasks by its shape alone, never by the number of threads, and BLAS runs each call
on one thread. That is why results agree to the last bit whatever the thread count.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the pools are listed)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _blas_pools() -> list[Any]:
    pools = ThreadpoolController().select(user_api="blas").lib_controllers
    # A BLAS that was built without threads, as cvxopt's is, says nothing of the user's limit.
    return [pool for pool in pools if getattr(pool, "threading_layer", "") != "disabled"]


class _SerialBlas:
    """Holds BLAS to one thread while any estimator works. The last to leave restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._sizes: list[int] = []

    def __enter__(self) -> int:
        """Return the number of threads that BLAS was allowed."""
        with self._lock:
            if not self._holders:
                self._sizes = [pool.num_threads or 1 for pool in _blas_pools()]
                self._resize([1] * len(self._sizes))
            self._holders += 1
            return min(self._sizes, default=0) or _threads_without_blas()

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            if self._holders == 1:
                self._resize(self._sizes)
            self._holders = max(self._holders - 1, 0)

    def forget_holders(self) -> None:
        """A forked child inherits the hold, but not the threads that would release it."""
        if self._holders:
            self._resize(self._sizes)
        self._lock, self._holders = threading.Lock(), 0

    @staticmethod
    def _resize(sizes: list[int]) -> None:
        for pool, size in zip(_blas_pools(), sizes, strict=True):
            pool.set_num_threads(size)


def _threads_without_blas() -> int:
    """Apple's Accelerate has no pool to ask. joblib's workers announce their limit here too."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(limit), 1) if limit.isdigit() else joblib.cpu_count()


class _Team:
    """The threads of one call to an estimator. Helpers start on first need and end with it."""

    def __init__(self, size: int, stop: threading.Event | None = None) -> None:
        self.size = size
        self.stop = stop
        self.helpers: ThreadPoolExecutor | None = None


_team: ContextVar[_Team | None] = ContextVar("team", default=None)
_serial_blas = _SerialBlas()


def _reset_after_fork() -> None:
    _serial_blas.forget_holders()
    _team.set(None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


@contextmanager
def thread_budget(n_jobs: int | None = None) -> Iterator[None]:
    """Let `parallel_map` use `n_jobs` threads; by default, as many as the BLAS pool may.

    Inside another budget this does nothing, so nested estimators share the outer one's threads.
    """
    if _team.get() is not None:
        yield
        return
    with _serial_blas as blas_threads:
        if n_jobs is not None and n_jobs < 0:
            n_jobs = max(joblib.cpu_count() + 1 + n_jobs, 1)
        team = _Team(n_jobs or blas_threads)
        token = _team.set(team)
        try:
            yield
        except SystemError as error:
            unmask_interrupt(error)
            raise
        finally:
            _team.reset(token)
            if team.helpers is not None:
                team.helpers.shutdown()


def unmask_interrupt(error: BaseException | None) -> None:
    """numba reports a Ctrl-C that arrives while it returns an array as a `SystemError`."""
    while error is not None:
        if isinstance(error, KeyboardInterrupt):
            raise error from None
        error = error.__cause__


def thread_count() -> int:
    """How many threads `parallel_map` would use here."""
    team = _team.get()
    return 1 if team is None else team.size


class _Abandoned(Exception):
    """Ends a task whose result is no longer wanted."""


def checkpoint() -> None:
    """Call this in long loops: only the main thread hears Ctrl-C, and helpers learn of it here."""
    team = _team.get()
    if team is not None and team.stop is not None and team.stop.is_set():
        raise _Abandoned


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return ``[function(item) for item in items]``, computed on the budget's threads."""
    team = _team.get()
    if team is not None and team.size > 1 and len(items) > 1:
        return _share_out(team, function, items)
    results = []
    for item in items:
        checkpoint()
        results.append(function(item))
    return results


def _share_out(
    team: _Team, function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    results: list[Any] = [None] * len(items)
    queue, queue_lock = enumerate(items), threading.Lock()
    stop = threading.Event()

    def work() -> None:
        _team.set(_Team(1, stop))
        try:
            while not stop.is_set():
                with queue_lock:
                    task = next(queue, None)
                if task is None:
                    return
                results[task[0]] = function(task[1])
        except _Abandoned:
            pass
        except BaseException:
            stop.set()
            raise

    team.helpers = team.helpers or ThreadPoolExecutor(team.size - 1, "skcourse")
    helping = []
    try:
        for _ in range(min(team.size, len(items)) - 1):
            helping.append(team.helpers.submit(copy_context().run, work))
        copy_context().run(work)
        for future in helping:
            if not future.cancel():
                future.result()
    except BaseException:
        stop.set()
        wait([future for future in helping if not future.cancel()])
        raise
    return results


def slices(length: int, step: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive pieces of at most `step`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
