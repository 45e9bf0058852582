"""An estimator is never silently wrong: it answers, warns, or raises an error with the cause."""

import _thread
import threading
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from tests.rules.case import assert_same, outputs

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
# An explanation speaks of the user's data or settings, where an accident speaks of internals.
EXPLAINS = r"\b(X|y|class(es)?|rows?|columns?|n_samples|samples?|bandwidth)\b"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_data_gives_numbers_or_an_explanation(case, kind):
    X, y = AWKWARD[kind](*case.data())
    try:
        results = outputs(case.new().fit(X, y), X)
    except ValueError:
        with pytest.raises(ValueError, match=EXPLAINS):
            outputs(case.new().fit(X, y), X)
    else:
        assert not any(np.isnan(values).any() for values in results.values())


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


@pytest.mark.where(test=lambda case: case.slow_fit)
def test_ctrl_c_is_heard_and_leaves_no_model(case):
    case.fitted()
    model, X, y = case.slow_fit()
    threads, sent = threading.active_count(), []
    timer = threading.Timer(0.5, lambda: (sent.append(time.monotonic()), _thread.interrupt_main()))
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        timer.cancel()
        timer.join()
    # The fit takes minutes, so this tells heard from unheard even on a crowded machine.
    assert time.monotonic() - sent[0] < 15
    assert threading.active_count() <= threads
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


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
