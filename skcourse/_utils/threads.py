"""Long work: how it is cut into blocks, shared among threads, interrupted and reported.

A caller of `map_blocks` says only what one item costs. Threads cost nothing until work comes in
several blocks. Only then is BLAS asked how many it may use, and held to one while ours run, so that
the two kinds do not multiply.
"""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache, cached_property, partial
from typing import Any, TypeAlias, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the pools are listed)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

Report: TypeAlias = Callable[[float], None]  # takes the share of a job that is done so far

# In nanoseconds. A shorter block does not repay waking a thread, and a longer one delays Ctrl-C.
_SHORTEST_BLOCK, _LONGEST_BLOCK = 5e5, 1e8
_BLOCKS_WANTED = 16  # so that the threads end at about the same time
_NUMBERS_IN_A_BLOCK = 2**19  # of temporary tables
_ITEMS_IN_A_REPORT = 1024
_LARGE_CALL = 2**24  # in multiplications

_BAR_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
_TICKS = 1000


def silent(done: float) -> None:
    """The report that nobody reads."""


def map_blocks(
    function: Callable[[slice], Result],
    n_items: int,
    cost: float,
    *,
    width: float = 0,
    at_least: int = 1,
    report: Report = silent,
) -> list[Result]:
    """Call `function` on consecutive blocks of ``range(n_items)``, side by side. List the results.

    One item takes about `cost` nanoseconds, and temporary tables of `width` numbers. A block has
    `at_least` so many items, where it must repay some work of its own. The blocks do not depend on
    the number of threads, and a small job is one block, which starts no thread.
    """
    n_wanted = min(n_items * cost / _SHORTEST_BLOCK, _BLOCKS_WANTED)
    parts = _cut(n_items, cost, width, at_least, 2 ** int(math.log2(max(n_wanted, 1))))
    reports = in_parts(report, len(parts))

    def run(place: int) -> Result:
        result = function(parts[place])
        reports[place](1.0)
        return result

    return parallel_map(run, range(len(parts)), math.inf if n_wanted >= 2 else 0)


def blocks(
    n_items: int, cost: float = 0, *, width: float = 0, at_least: int = 1, report: Report = silent
) -> Iterator[slice]:
    """The blocks of `map_blocks` one after another, for a loop whose order matters."""
    n_reports = 1 if report is silent else min(n_items // _ITEMS_IN_A_REPORT, _TICKS // 10)
    for part in _cut(n_items, cost, width, at_least, n_reports):
        checkpoint()
        yield part
        report(part.stop / n_items)


def _cut(n_items: int, cost: float, width: float, at_least: int, n_wanted: int) -> list[slice]:
    """Blocks of nearly equal size: `n_wanted` of them, or more if they would be too large."""
    largest = min(_LONGEST_BLOCK / max(cost, 1e-9), _NUMBERS_IN_A_BLOCK / max(width, 1e-9))
    count = max(n_wanted, math.ceil(n_items / max(int(largest), 1)))
    count = min(count, max(n_items // at_least, 1), n_items)
    return [slice(k * n_items // count, (k + 1) * n_items // count) for k in range(count)]


@cache
def _blas() -> Any:
    pools = ThreadpoolController().select(user_api="blas")
    # A BLAS that was built without threads, as cvxopt's is, says nothing of the user's limit.
    threaded = [pool for pool in pools.info() if pool.get("threading_layer") != "disabled"]
    return pools.select(filepath=[pool["filepath"] for pool in threaded])


def _blas_sizes() -> list[int]:
    return [pool.num_threads or 1 for pool in _blas().lib_controllers]


def _limit_this_thread(size: int) -> Any:
    """MKL keeps a limit for each thread, so each of ours sets its own."""
    return _blas().limit(limits=size) if max(_blas_sizes(), default=0) > size else nullcontext()


class _BlasLimit:
    """OpenBLAS has one limit for the process, so only one caller at a time may change it.

    A second one would find the lowered limit, and might put that back after the first had left.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._limiter: Any = None

    @contextmanager
    def at_most(self, size: int) -> Iterator[bool]:
        """Lower the limit if no other caller has it, and say whether that was so."""
        if not (lock := self._lock).acquire(blocking=False):
            yield False
            return
        try:
            with _limit_this_thread(size) as self._limiter:
                yield True
        finally:
            self._limiter = None
            lock.release()

    def reset(self) -> None:
        """A forked child inherits the limit, but not the thread that would lift it."""
        if self._limiter is not None:
            self._limiter.restore_original_limits()
        self._lock, self._limiter = threading.Lock(), None


class _Budget:
    """The threads of one call to an estimator. Helpers start on first need and end with it."""

    def __init__(self, n_jobs: int | None, stop: threading.Event | None = None) -> None:
        self.n_jobs = n_jobs
        self.stop = stop
        self.helpers: ThreadPoolExecutor | None = None

    @cached_property
    def size(self) -> int:
        if self.n_jobs is not None:
            return self.n_jobs if self.n_jobs > 0 else max(joblib.cpu_count() + 1 + self.n_jobs, 1)
        if sizes := _blas_sizes():
            return min(sizes)
        # Apple's Accelerate has no pool to ask. joblib's workers announce their limit here too.
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return max(int(limit), 1) if limit.isdigit() else joblib.cpu_count()


_budget: ContextVar[_Budget | None] = ContextVar("budget", default=None)
_blas_limit = _BlasLimit()


def _reset_after_fork() -> None:
    _blas_limit.reset()
    _budget.set(None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


@contextmanager
def thread_budget(n_jobs: int | None = None) -> Iterator[None]:
    """Let `parallel_map` use `n_jobs` threads; by default, as many as the BLAS pool may.

    Inside another budget this does nothing, so nested estimators share the outer one's threads.
    """
    if _budget.get() is not None:
        yield
        return
    budget = _Budget(n_jobs)
    token = _budget.set(budget)
    try:
        yield
    finally:
        _budget.reset(token)
        if budget.helpers is not None:
            budget.helpers.shutdown()


def blas_budget(multiplications: float) -> Any:
    """A context for work that runs on BLAS's own threads. If it is large, `n_jobs` bounds them."""
    budget = _budget.get()
    if budget is None:
        return nullcontext()
    if multiplications < _LARGE_CALL:
        # Once woken, BLAS's threads spin for a while, and would take the cores from our helpers.
        return nullcontext() if budget.helpers is None else _blas_limit.at_most(1)
    return nullcontext() if budget.n_jobs is None else _blas_limit.at_most(budget.size)


def thread_count() -> int:
    """How many threads `parallel_map` would use here."""
    budget = _budget.get()
    return 1 if budget is None else budget.size


class _Abandoned(Exception):
    """Ends a task whose result is no longer wanted."""


def checkpoint() -> None:
    """Call this in long loops: only the main thread hears Ctrl-C, and helpers learn of it here."""
    budget = _budget.get()
    if budget is not None and budget.stop is not None and budget.stop.is_set():
        raise _Abandoned


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], cost: float = math.inf
) -> list[Result]:
    """Return ``[function(item) for item in items]``, computed on the budget's threads.

    Items that take only `cost` nanoseconds each may be too short to repay that.
    """
    budget = _budget.get()
    if len(items) < 2 or cost < _SHORTEST_BLOCK or budget is None or budget.stop is not None:
        return _in_turn(function, items)
    size = budget.size  # read before BLAS is limited
    with _blas_limit.at_most(1) as owns_blas:
        if size == 1:
            return _in_turn(function, items)
        return _side_by_side(budget, function, items, owns_blas)


def _in_turn(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    results = []
    for item in items:
        checkpoint()
        results.append(function(item))
    return results


def _side_by_side(
    budget: _Budget, function: Callable[[Item], Result], items: Sequence[Item], owns_blas: bool
) -> list[Result]:
    results: list[Any] = [None] * len(items)
    queue, queue_lock = enumerate(items), threading.Lock()
    stop = threading.Event()

    def work() -> None:
        _budget.set(_Budget(1, stop))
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

    def help_out() -> None:
        with _limit_this_thread(1) if owns_blas else nullcontext():
            work()

    budget.helpers = budget.helpers or ThreadPoolExecutor(budget.size - 1, "skcourse")
    helping = []
    try:
        for _ in range(min(budget.size, len(items)) - 1):
            helping.append(budget.helpers.submit(copy_context().run, help_out))
        copy_context().run(work)
        for future in helping:
            if not future.cancel():
                future.result()
    except BaseException:
        stop.set()  # also ends a helper that Ctrl-C caught starting, which nothing can wait for
        wait([future for future in helping if not future.cancel()])
        raise
    return results


def in_parts(report: Report, n_parts: int) -> list[Report]:
    """A report for each of the equal parts of a job, which any thread may call."""
    if report is silent:
        return [silent] * n_parts
    shares, lock, total = [0.0] * n_parts, threading.Lock(), 0.0

    def report_part(part: int, done: float) -> None:
        nonlocal total
        with lock:
            gained = max(min(done, 1.0) - shares[part], 0.0)
            shares[part], total = shares[part] + gained, total + gained
            report(total / n_parts)

    return [partial(report_part, part) for part in range(n_parts)]


@contextmanager
def progress_bar(verbose: int, title: str, n_parts: int = 1) -> Iterator[list[Report]]:
    """Show one bar, and give each of its equal parts a report that any thread may call."""
    # A terminal or a notebook redraws the line, where a log would keep every version of it.
    if not (verbose and sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        yield [silent] * n_parts
        return
    from tqdm import tqdm

    with tqdm(total=_TICKS, desc=title, bar_format=_BAR_FORMAT, miniters=0) as bar:
        yield in_parts(lambda done: bar.update(int(done * _TICKS) - bar.n), n_parts)
        bar.update(bar.total - bar.n)
