"""Where the window holds few rows or none: ridging, and the standard error far from the data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcourse._spatial.windows import WINDOWS
from skcourse._utils.threads import silent
from skcourse.smoothing import LocalLinearRegressor, NadarayaWatsonRegressor
from skcourse.smoothing._bandwidth import Criterion, Progress
from skcourse.smoothing._local_fit import Smoother, make_sample
from tests.smoothing import formulas
from tests.smoothing.formulas import wave

both = pytest.mark.parametrize("smoother", [NadarayaWatsonRegressor, LocalLinearRegressor])
CLOSE_PAIR = np.append(np.linspace(0, 1, 20), [3, 3.001])[:, None], np.arange(22) // 21


@pytest.mark.parametrize("ridge", ["auto", 0, 0.3, 20])
@pytest.mark.parametrize("n_columns", [1, 3])
@pytest.mark.parametrize("weight", [1.0, np.arange(60) % 4, np.linspace(0.1, 2, 60)])
def test_agrees_with_the_formula(ridge, n_columns, weight):
    (X, y), queries = wave(60, n_columns), 1.6 * wave(40, n_columns, seed=1)[0]
    h, strength = 0.25 * n_columns, 2 if ridge == "auto" else ridge
    expected, plain = (
        formulas.smoother_matrix(X, queries, h, True, weight=weight, ridge=r) @ y
        for r in (strength, 0)
    )
    model = LocalLinearRegressor(bandwidth=h, ridge=ridge).fit(X, y, weight)
    assert_allclose(model.predict(queries), expected, rtol=0, atol=1e-8)
    assert (np.abs(expected - plain).max() > 0.1) == bool(ridge)


@pytest.mark.parametrize("kernel", WINDOWS)
@pytest.mark.parametrize("n_columns", [1, 2])
def test_well_filled_windows_are_left_as_they_are_up_to_the_edge(kernel, n_columns):
    X, y = wave(2000, n_columns)
    queries = np.clip(1.2 * X[:400], -2, 2)
    auto, plain = (LocalLinearRegressor(kernel=kernel, bandwidth=1, ridge=r) for r in ("auto", 0))
    assert_array_equal(auto.fit(X, y).predict(queries), plain.fit(X, y).predict(queries))


def test_two_close_rows_do_not_set_a_slope():
    model, queries = LocalLinearRegressor(bandwidth=0.2), [[2.8], [3.2]]
    assert_allclose(model.fit(*CLOSE_PAIR).predict(queries), 0.5, atol=0.01)
    assert_allclose(model.set_params(ridge=0).fit(*CLOSE_PAIR).predict(queries), [-200, 200], 1e-4)


@pytest.mark.slow
def test_house_prices_stay_near_their_range(data_file):
    table = pd.read_csv(data_file("tabular/california_housing.csv")).sample(frac=1, random_state=0)
    X, y = table[["longitude", "latitude", "median_income"]], table["median_house_value"]
    prices = LocalLinearRegressor().fit(X[:2000], y[:2000]).predict(X[2000:])
    assert 0 < prices.min() < prices.max() < 1.1 * y.max()


def largest_steps(model, start, end):
    """Of the curve and of its error. Each round zooms in tenfold, which leaves only a jump."""
    steps = []
    for part in range(2):
        ends = start, end
        for count in (2001, 11, 11, 11, 11, 11):
            line = np.linspace(*ends, count)
            changes = np.abs(np.diff(model.predict(line, return_std=True)[part]))
            ends = line[changes.argmax() :][:2]
        steps.append(changes.max())
    return steps


def test_the_motorcycle_curve_has_no_jump_beyond_its_end(data_file):
    table = pd.read_csv(data_file("smoothing/mcycle.csv"))
    model = LocalLinearRegressor().fit(table[["times"]].to_numpy(), table["accel"])
    mean, std = model.predict([[140], [150]], return_std=True)
    assert_allclose(mean, 10.7, atol=1e-6)
    assert_allclose(std, table["accel"].std(), rtol=0.05)
    assert max(largest_steps(model, [-100], [300])) < 1e-3


@pytest.mark.parametrize(("kernel", "bandwidth"), [("gaussian", 0.1), ("epanechnikov", 0.9)])
def test_no_jump_where_a_column_loses_its_slope(kernel, bandwidth):
    x = np.linspace(0, 4, 30)
    X = np.column_stack([np.append(x, 1.0), np.append(0 * x, 0.2)])
    model = LocalLinearRegressor(kernel=kernel, bandwidth=bandwidth)
    model.fit(X, X[:, 0] ** 2 + 9 * X[:, 1])
    assert max(largest_steps(model, [0, 0.05], [4.3, 0.05])) < 1e-4


@both
@pytest.mark.parametrize("kernel", ["gaussian", "tricube"])
@pytest.mark.parametrize("bandwidth", [0.3, "adaptive"])
def test_far_from_the_data_the_error_is_at_least_the_spread_of_y(smoother, kernel, bandwidth):
    X, y = wave(200, 1)
    model = smoother(kernel=kernel, bandwidth=bandwidth).fit(X, np.column_stack([y, 0 * y]))
    std = model.predict([[0], [-1e3], [1e3], [1e200]], return_std=True)[1]
    assert std[0, 0] < 0.2 * y.std()
    assert_allclose(std[1:, 0], 1.1 * y.std(), rtol=0.1)
    assert not std[:, 1].any()


def test_the_error_beyond_two_bandwidths_agrees_with_the_formula():
    X, y = np.arange(4.0)[:, None], np.array([1, 4, 2, 8])
    queries, gaps = np.array([[4.5], [6], [13]]), np.array([1.5, 3, 10])
    others = formulas.leave_one_out_matrix(X, y, 1, False)
    noise = (y - others @ y) ** 2 / (1 + np.sum(others**2, axis=1))
    factors = formulas.smoother_matrix(X, queries, 1, False)
    expected = factors @ noise * np.sum(factors**2, axis=1)
    expected += y.var(ddof=1) * np.maximum(1 - 2 / gaps, 0) ** 2
    model = NadarayaWatsonRegressor(bandwidth=1).fit(X, y)
    assert_allclose(model.predict(queries, return_std=True)[1], np.sqrt(expected))


@pytest.mark.parametrize("name", ["cv", "aicc"])
@pytest.mark.parametrize("ties", [False, True])
def test_the_search_follows_the_gradient_of_the_ridged_criterion(name, ties):
    X, y = wave(300 if ties else 60, 2)
    X, y = ((1.5 * X).round(), y > 0.5) if ties else (X, y)
    sample, widths = make_sample(X, y, np.ones(len(y))), np.array([0.45, 0.6])
    assert (sample.observations() > 1).any() == ties
    ridged, plain = (
        Criterion(
            Smoother(sample, WINDOWS["gaussian"], True, widths, ridge=r),
            name,
            None,
            Progress(silent),
        ).with_gradient
        for r in (30.0, 0.0)
    )
    steps = np.exp(1e-6 * np.eye(2))
    expected = [(ridged(widths * step)[0] - ridged(widths / step)[0]) / 2e-6 for step in steps]
    assert_allclose(ridged(widths)[1], expected, rtol=1e-5, atol=1e-8)
    assert not np.allclose(plain(widths)[1], expected, rtol=1e-3)


def test_a_model_saved_without_a_ridge_keeps_the_plain_formula():
    state = LocalLinearRegressor(bandwidth=0.2).fit(*CLOSE_PAIR).__getstate__()
    del state["ridge"], state["_ridge"]
    model = LocalLinearRegressor.__new__(LocalLinearRegressor)
    model.__setstate__(state)
    assert model.ridge == 0
    assert model.predict([[3.2]]) == pytest.approx(200, rel=1e-4)


@pytest.mark.parametrize("ridge", [-1, np.nan, "none"])
def test_a_bad_ridge_is_refused(ridge):
    with pytest.raises(ValueError, match="'ridge' parameter"):
        LocalLinearRegressor(ridge=ridge).fit(*CLOSE_PAIR)
