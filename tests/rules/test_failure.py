"""An estimator is never silently wrong: it answers, warns, or raises an error with the cause."""

import re
import signal
import threading
import time
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from tests.rules.case import assert_same, naming, outputs
from tests.rules.discovery import cases_in, estimators_in

AWKWARD = {
    "one row": lambda X, y: (X[:1], y[:1]),
    "one column": lambda X, y: (X[:, :1], y),
    "one target": lambda X, y: (X, np.full_like(y, y[0])),
    "equal rows": lambda X, y: (np.ones_like(X), y),
    "constant column": lambda X, y: (np.column_stack([X, np.full(len(X), 7)]), y),
    "duplicate columns": lambda X, y: (np.hstack([X, X]), y),
    "more columns than rows": lambda X, y: (np.tile(X[:6], 4), y[:6]),
    "huge": lambda X, y: (X * 1e200, y),
    "tiny": lambda X, y: (X * 1e-200, y),
}
# What a refusal of each must name. Data of any other kind must be taken.
CAUSES = {
    "one row": r"\b(1|one) (class|sample|row)|n_samples ?= ?1\b",
    "one target": r"\b1 class|\bone class",
    "equal rows": r"equal|same",
    "more columns than rows": r"n_samples|\bmembers\b",
    "huge": r"(?s)(overflow|too large|infinity|squared).*[Ss]cale",
    "tiny": r"(?s)(too small|squared).*[Ss]cale",
}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_awkward_data_gives_finite_numbers_or_names_its_cause(case):
    for kind, spoil in AWKWARD.items():
        X, y = spoil(*case.data())
        with naming(kind):
            try:
                results = outputs(case.new().fit(X, y), X)
            except ValueError as error:
                if not (kind in CAUSES and re.search(CAUSES[kind], str(error))):
                    raise
            else:
                assert all(np.isfinite(values).all() for values in results.values())


@pytest.mark.where(test=lambda case: not get_tags(case.estimator).input_tags.allow_nan)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_is_named_by_its_column(case, value):
    X, y = case.data()
    good = pd.DataFrame(X.astype(float)).add_prefix("size")
    bad = good.copy()
    bad.iloc[5, 1] = value
    with pytest.raises(ValueError, match="size1"):
        case.new().fit(bad, y)
    with pytest.raises(ValueError, match="size1"):
        outputs(case.new().fit(good, y), bad)


def test_each_invalid_parameter_is_named(case):
    class Nonsense:
        pass

    X, y = case.data()
    for name in case.estimator.get_params(deep=False):
        model = case.new()
        setattr(model, name, Nonsense())
        with pytest.raises((ValueError, TypeError), match=name):
            model.fit(X, y)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_failed_fit_changes_nothing(case):
    X, y = case.data()
    bad = np.column_stack([X, np.full(len(X), np.inf)])
    fresh, fitted = case.new(), case.fitted()
    before = outputs(fitted, X)
    for model in (fresh, fitted):
        with pytest.raises(ValueError, match="inf"):
            model.fit(bad, y)
    with pytest.raises(NotFittedError):
        check_is_fitted(fresh)
    assert_same(outputs(fitted, X), before)


@contextmanager
def interrupt_after(seconds, again):
    """Act as Ctrl-C does, after some processor time, which a crowded machine does not stretch.

    SIGINT itself would not do: it is ignored in a process that was started in the background.
    Python drops an interrupt that lands in a finaliser, so this presses again, as a user would.
    """
    before = signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, seconds, again)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def others_end(threads):
    """Wait until only these threads are left. One that has not begun to run cannot be joined."""
    deadline = time.monotonic() + 30
    while (others := set(threading.enumerate()) - threads) and time.monotonic() < deadline:
        time.sleep(0.001)
    return not others


def test_every_estimator_has_long_work_to_interrupt(family):
    covered = {type(case.estimator) for case in cases_in(family) if case.slow_fit}
    assert covered >= set(estimators_in(family))


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.where(test=lambda case: case.slow_fit)
def test_ctrl_c_is_heard_within_a_second_and_leaves_no_half_model(case):
    case.fitted()
    unfitted, X, y = case.slow_fit()
    for n_threads in (1, 2):
        model, threads, finished = clone(unfitted), set(threading.enumerate()), []
        with threadpool_limits(n_threads), pytest.raises(KeyboardInterrupt):  # noqa: PT012
            start = time.process_time()
            with interrupt_after(0.3, again=n_threads):
                finished.append(model.fit(X, y))
                outputs(model, X)
        # A helper that was just starting ends by itself. Its work counts towards the limit.
        assert others_end(threads)
        assert time.process_time() - start - 0.3 < 1.2 * n_threads
        assert finished or vars(model).keys() == vars(unfitted).keys()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_memory_stays_far_below_a_matrix_of_all_pairs(case):
    outputs(case.fitted(), case.queries())
    X, y = case.data(case.many_rows)
    tracemalloc.start()
    try:
        outputs(case.new().fit(X, y), case.data(5000, seed=1)[0])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 80e6


@pytest.mark.where(test=lambda case: case.too_large)
def test_a_job_beyond_a_limit_is_refused(case):
    model, X, y = case.too_large()
    with pytest.raises(ValueError, match=r"(?s)(at most|limit).*\b[Uu]se\b"):
        model.fit(X, y)
