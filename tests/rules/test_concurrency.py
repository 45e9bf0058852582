"""Results depend on neither threads nor processes, and fits leave the process as it was."""

import multiprocessing
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from skcourse._utils import threads
from tests.rules.case import assert_same, outputs


def fit_and_answer(model, X, y):
    return outputs(model.fit(X, y), X)


def has_own_threads(case):
    """A search's `n_jobs` counts joblib's processes."""
    return case.has("n_jobs") and not case.has("estimator")


@contextmanager
def threads_for_any_job():
    """Cut even the smallest work into several blocks. Yields the list of the threads that start."""
    cut, start, started = threads._cut, threading.Thread.start, []
    with (
        mock.patch.object(threads, "_SHORTEST_BLOCK", 1e-3),
        mock.patch.object(threads, "_cut", lambda *job: cut(*job[:3], 1, min(job[4], 2))),
        mock.patch.object(threading.Thread, "start", lambda new: started.append(new) or start(new)),
    ):
        yield started


def threaded(case):
    return case.new(**({"n_jobs": 2} if has_own_threads(case) else {}))


def answer_on_threads(model, X, y):
    """The answers of a new fit, and the number of threads that it started."""
    with threads_for_any_job() as started:
        return fit_and_answer(model, X, y), len(started)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_thread_count_changes_rounding_only(case):
    X, y = case.data(min(1200, case.many_rows))
    results = []
    for count in (1, 3):
        own = has_own_threads(case)
        with threadpool_limits(count):
            results.append(fit_and_answer(case.new(**({"n_jobs": count} if own else {})), X, y))
    assert_same(*results, case.tolerance)


def test_threads_fit_side_by_side_and_restore_the_process(case):
    def settings():
        pools = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
        return pools, np.geterr(), list(warnings.filters)

    X, y = case.data()
    expected, n_threads = answer_on_threads(threaded(case), X, y)
    assert n_threads or not has_own_threads(case)
    with threadpool_limits(2), threads_for_any_job():
        pools, errors, _ = settings()
        with ThreadPoolExecutor(4) as executor, warnings.catch_warnings():
            results = list(executor.map(lambda _: fit_and_answer(threaded(case), X, y), range(4)))
        before = settings()
        fit_and_answer(threaded(case), X, y)
        assert settings() == before
        assert before[:2] == (pools, errors)
    for result in results:
        assert_same(result, expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork(case):
    job = threaded(case), *case.data()
    expected, _ = answer_on_threads(*job)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found, n_threads = pool.apply_async(answer_on_threads, job).get(120)
    assert n_threads or not has_own_threads(case)
    assert_same(found, expected)


def test_loky(case):
    job = threaded(case), *case.data()
    expected, _ = answer_on_threads(*job)
    ((found, n_threads),) = Parallel(n_jobs=2, backend="loky")([delayed(answer_on_threads)(*job)])
    assert n_threads or not has_own_threads(case)
    assert_same(found, expected, case.tolerance)


def test_a_small_job_starts_no_thread_and_touches_no_setting(case, monkeypatch):
    events = []
    start = threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda new: events.append(new) or start(new))
    monkeypatch.setattr(threads, "_blas", lambda: events.append("BLAS") or ThreadpoolController())
    with threadpool_limits(2):
        outputs(case.fitted(), case.queries())
    assert not events
