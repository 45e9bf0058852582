"""Threads and imports."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_info, threadpool_limits

import skcourse
from skcourse._utils import threads
from skcourse._utils.base import groups
from skcourse._utils.threads import (
    blas_budget,
    checkpoint,
    parallel_map,
    thread_budget,
    thread_count,
)


def run(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, **options
    ).stdout.strip()


def test_the_default_budget_follows_the_blas_limit_and_n_jobs_overrides_it():
    if not any(pool["user_api"] == "blas" for pool in threadpool_info()):
        pytest.skip("this BLAS has no pool")
    for limit, n_jobs, expected in [(1, None, 1), (2, None, 2), (1, 3, 3)]:
        with threadpool_limits(limit), thread_budget(n_jobs), thread_budget(7):
            assert thread_count() == expected


def test_the_serial_blas_of_cvxopt_does_not_lower_the_budget():
    code = """
import cvxopt.blas, scipy.linalg, threadpoolctl
from skcourse._utils.threads import thread_budget, thread_count
with threadpoolctl.threadpool_limits(2), thread_budget():
    print(thread_count())
"""
    assert int(run(code)) >= 2


def test_tasks_run_side_by_side_and_keep_their_order():
    meeting = threading.Barrier(3, timeout=60)
    with thread_budget(3):
        assert parallel_map(lambda item: (meeting.wait(), item)[1], range(6)) == list(range(6))


def test_a_failing_task_stops_the_others():
    meeting, workers = threading.Barrier(2, timeout=60), []

    def task(item):
        workers.append(threading.current_thread())
        meeting.wait()
        while item:
            checkpoint()
        raise KeyError("first")

    with pytest.raises(KeyError, match="first"), thread_budget(2):
        parallel_map(task, [0, 1])
    assert [worker for worker in workers if worker.is_alive()] == [threading.current_thread()]


def test_a_helper_ends_if_ctrl_c_comes_before_the_executor_has_recorded_it(monkeypatch):
    start, is_working, helpers = threading.Thread.start, threading.Event(), []

    def interrupted_start(thread):
        helpers.append(thread)
        start(thread)
        is_working.wait(60)
        raise KeyboardInterrupt

    def task(_):
        is_working.set()
        while helpers:
            checkpoint()

    before = blas_sizes()
    monkeypatch.setattr(threading.Thread, "start", interrupted_start)
    with pytest.raises(KeyboardInterrupt), thread_budget(2):
        parallel_map(task, [0, 1])
    helpers[0].join(60)
    has_ended = not helpers[0].is_alive()
    helpers.clear()  # or a helper that never heard would keep Python from exiting
    assert has_ended
    assert blas_sizes() == before


def blas_sizes():
    return {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}


@pytest.mark.parametrize("first_to_leave", [0, 1])
def test_callers_that_overlap_leave_blas_as_it_was(first_to_leave):
    inside, leave = threading.Semaphore(0), [threading.Event(), threading.Event()]

    def call(caller):
        with thread_budget(1):
            parallel_map(lambda item: item or (inside.release(), leave[caller].wait(60)), [0, 1])

    with threadpool_limits(2), ThreadPoolExecutor(2) as executor:
        before = blas_sizes()
        calls = [(executor.submit(call, caller), inside.acquire())[0] for caller in (0, 1)]
        for caller in (first_to_leave, 1 - first_to_leave):
            leave[caller].set()
            calls[caller].result()
        assert blas_sizes() == before


def test_cross_validation_on_threads_leaves_blas_as_it_was():
    X = np.random.default_rng(0).normal(size=(3000, 300))
    with threadpool_limits(2), parallel_config("threading"):
        before = blas_sizes()
        for model in (skcourse.TikhonovRegressor(), skcourse.KNeighborsRegressor()):
            cross_val_score(model, X, X[:, 0], n_jobs=2)
        assert blas_sizes() == before


def test_a_blas_with_a_limit_for_each_thread_is_limited_in_each(monkeypatch):
    class PerThreadBlas(threading.local):
        """Behaves as MKL does."""

        num_threads = 4
        lib_controllers = property(lambda self: [self])

        @contextmanager
        def limit(self, limits):
            self.num_threads = limits
            yield
            self.num_threads = 4

    blas, meeting = PerThreadBlas(), threading.Barrier(4, timeout=60)
    monkeypatch.setattr(threads, "_blas", lambda: blas)
    with thread_budget():
        assert parallel_map(lambda _: (meeting.wait(), blas.num_threads)[1], range(4)) == [1] * 4
    with thread_budget(2), blas_budget(1e9):
        assert blas.num_threads == 2
    with thread_budget(2), blas_budget(100):
        assert blas.num_threads == 4


@pytest.mark.slow
def test_importing_defers_heavy_libraries():
    code = """
import sys, skcourse
assert "sklearn" not in sys.modules
for name in skcourse.__all__:
    getattr(skcourse, name)
print(sorted({"cvxopt", "matplotlib", "networkx", "polars"} & set(sys.modules)))
"""
    assert run(code) == "[]"


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="LinearSVC"):
        skcourse.LinearSVC  # noqa: B018


def test_candidates_are_grouped_by_what_stays_fixed():
    candidates = [{"C": 1, "d": 1}, {"C": 1, "d": 1.0}, {"d": 1, "C": 2}, {"C": 3}, {"d": [1]}]
    assert groups(candidates, {"C"}) == [[0, 2], [1], [3], [4]]
