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
from skcourse._utils.arrays import slices
from skcourse.linear_model._centred import CentredData
from skcourse.neural_network import _backpropagation
from tests.rules.case import assert_same, naming, outputs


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
        mock.patch.object(CentredData, "row_blocks", lambda data, _=0: slices(data.n_rows, 3)),
        mock.patch.multiple(_backpropagation, _SHARD_PRODUCTS=1, _SHARD_ROWS=30),
        # L-BFGS magnifies rounding, so one thread must add up the same two shards as two do.
        mock.patch.object(_backpropagation, "thread_count", return_value=2),
        mock.patch.object(threading.Thread, "start", lambda new: started.append(new) or start(new)),
    ):
        yield started


def job(case, n_jobs=2, n_rows=60):
    return case.new(**({"n_jobs": n_jobs} if has_own_threads(case) else {})), *case.data(n_rows)


def answer_on_threads(jobs):
    """The answers of each new fit, and the number of threads that each started."""
    answers, counts = [], []
    for one in jobs:
        with threads_for_any_job() as started:
            answers.append(fit_and_answer(*one))
        counts.append(len(started))
    return answers, counts


def assert_threads_start(cases, counts):
    """In each class, if not in each case: a linear kernel may leave all the work to BLAS."""
    threaded = {type(case.estimator) for case, count in zip(cases, counts, strict=True) if count}
    assert {type(case.estimator) for case in cases if has_own_threads(case)} <= threaded


def assert_all_same(cases, answers, expected, *, exactly=False):
    for case, actual, wanted in zip(cases, answers, expected, strict=True):
        with naming(case.name):
            assert_same(actual, wanted, 0.0 if exactly else case.tolerance)


@pytest.fixture(scope="module")
def on_two_threads(cases):
    return answer_on_threads(map(job, cases))


def test_every_class_starts_threads_and_they_change_rounding_only(cases, on_two_threads):
    answers, counts = on_two_threads
    assert_threads_start(cases, counts)
    assert_all_same(cases, answers, answer_on_threads(job(case, 1) for case in cases)[0])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_thread_count_changes_rounding_only_on_many_rows(case):
    results = []
    for count in (1, 3):
        with threadpool_limits(count):
            results.append(fit_and_answer(*job(case, count, min(1200, case.many_rows))))
    assert_same(*results, case.tolerance)


def test_threads_fit_side_by_side_and_restore_the_process(cases, on_two_threads):
    def settings():
        pools = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
        return pools, np.geterr(), list(warnings.filters)

    jobs = [job(case) for case in cases for _ in range(2)]
    with threadpool_limits(2), threads_for_any_job():
        before = settings()
        # scikit-learn's own uses of catch_warnings are not safe under threads.
        with warnings.catch_warnings(), ThreadPoolExecutor(4) as executor:
            answers = list(executor.map(lambda one: fit_and_answer(*one), jobs))
        assert settings() == before
        for case in cases:
            fit_and_answer(*job(case))
            assert settings() == before, case.name
    # BLAS has one limit for the process, so a fit may round otherwise while another has lowered it.
    assert_all_same(cases, answers[::2], on_two_threads[0])
    assert_all_same(cases, answers[1::2], on_two_threads[0])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork(cases, on_two_threads):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        answers, counts = pool.apply_async(answer_on_threads, [[*map(job, cases)]]).get(300)
    assert_threads_start(cases, counts)
    assert_all_same(cases, answers, on_two_threads[0], exactly=True)


def test_loky(cases, on_two_threads):
    call = delayed(answer_on_threads)([*map(job, cases)])
    ((answers, counts),) = Parallel(n_jobs=2, backend="loky")([call])
    assert_threads_start(cases, counts)
    assert_all_same(cases, answers, on_two_threads[0])


def test_a_small_job_starts_no_thread_and_touches_no_setting(cases, monkeypatch):
    events = []
    start = threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda new: events.append(new) or start(new))
    monkeypatch.setattr(threads, "_blas", lambda: events.append("BLAS") or ThreadpoolController())
    with threadpool_limits(2):
        for case in cases:
            outputs(case.fitted(), case.queries())
            assert not events, case.name
