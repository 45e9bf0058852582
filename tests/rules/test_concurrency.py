"""Results depend on neither threads nor processes, and fits leave the process as it was."""

import multiprocessing
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from skcourse._utils import threads
from tests.rules.case import assert_same, outputs


def fit_and_answer(model, X, y):
    return outputs(model.fit(X, y), X)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_thread_count_changes_rounding_only(case):
    X, y = case.data(min(1200, case.many_rows))
    results = []
    for count in (1, 3):
        # A search's `n_jobs` counts joblib's processes, which `test_loky` covers.
        own = case.has("n_jobs") and not case.has("estimator")
        with threadpool_limits(count):
            results.append(fit_and_answer(case.new(**({"n_jobs": count} if own else {})), X, y))
    assert_same(*results, case.tolerance)


def test_threads_fit_side_by_side_and_restore_the_process(case):
    def settings():
        pools = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
        return pools, np.geterr(), list(warnings.filters)

    X, y = case.data()
    expected = fit_and_answer(case.new(), X, y)
    with threadpool_limits(2):
        pools, errors, _ = settings()
        with ThreadPoolExecutor(4) as executor, warnings.catch_warnings():
            results = list(executor.map(lambda _: fit_and_answer(case.new(), X, y), range(4)))
        before = settings()
        fit_and_answer(case.new(), X, y)
        assert settings() == before
        assert before[:2] == (pools, errors)
    for result in results:
        assert_same(result, expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork(case):
    X, y = case.data()
    expected = fit_and_answer(case.new(), X, y)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply_async(fit_and_answer, (case.new(), X, y)).get(120), expected)


def test_loky(case):
    X, y = case.data()
    expected = fit_and_answer(case.new(), X, y)
    (model,) = Parallel(n_jobs=2, backend="loky")([delayed(case.new().fit)(X, y)])
    assert_same(outputs(model, X), expected, case.tolerance)


def test_a_small_job_starts_no_thread_and_touches_no_setting(case, monkeypatch):
    events = []
    start = threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda new: events.append(new) or start(new))
    monkeypatch.setattr(threads, "_blas", lambda: events.append("BLAS") or ThreadpoolController())
    with threadpool_limits(2):
        outputs(case.fitted(), case.queries())
    assert not events
