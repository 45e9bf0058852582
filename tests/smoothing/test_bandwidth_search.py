"""The bandwidth search, against published figures and the criteria written out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from skcourse._spatial.windows import WINDOWS
from skcourse._utils.threads import silent
from skcourse.density import KernelDensity
from skcourse.smoothing import LocalLinearRegressor, NadarayaWatsonRegressor, _bandwidth
from skcourse.smoothing._bandwidth import Criterion, Progress
from skcourse.smoothing._local_fit import Smoother, make_sample
from tests.smoothing import formulas
from tests.smoothing.formulas import wave

both = pytest.mark.parametrize("smoother", [NadarayaWatsonRegressor, LocalLinearRegressor])
both_criteria = pytest.mark.parametrize("name", ["cv", "aicc"])


@pytest.fixture
def wages(data_file):
    """The published figures take the three duplicate rows for other people, so they are parted."""
    table = pd.read_csv(data_file("smoothing/cps71.csv"))
    return table[["age"]], table["logwage"] + 1e-12 * np.arange(len(table))


def test_the_duplicate_wages_leave_together(data_file):
    table = pd.read_csv(data_file("smoothing/cps71.csv"))
    model = NadarayaWatsonRegressor().fit(table[["age"]], table["logwage"])
    assert model.bandwidth_ == pytest.approx(1.899838, rel=5e-4)


@pytest.mark.parametrize(
    ("smoother", "expected"),
    [(NadarayaWatsonRegressor, 1.892169), (LocalLinearRegressor, 3.268414)],
)
def test_leave_one_out_on_canadian_wages(wages, smoother, expected):
    assert smoother().fit(*wages).bandwidth_ == pytest.approx(expected, rel=5e-4)


def test_corrected_aic_gives_the_figures_of_hayfield_and_racine(wages):
    model = LocalLinearRegressor(bandwidth="aicc").fit(*wages)
    assert model.bandwidth_ == pytest.approx(2.81, rel=5e-3)
    assert model.score(*wages) == pytest.approx(0.3251639, rel=5e-3)


@both
@both_criteria
@pytest.mark.parametrize("n_columns", [1, 2])
@pytest.mark.parametrize("variant", ["plain", "repeated rows", "shares", "two outputs"])
def test_no_nearby_bandwidth_is_better(smoother, name, n_columns, variant):
    (X, y), weight = wave(70, n_columns), 1.0
    if variant == "repeated rows":
        X, y = np.vstack([X, X[:6]]), np.append(y, y[:6])
    elif variant == "shares":
        weight = np.linspace(0.2, 3, 70)
    elif variant == "two outputs":
        y = np.column_stack([y, 1e6 * np.abs(y)])
    found = smoother(bandwidth=name).fit(X, y, weight).bandwidth_
    steps = np.exp(0.01 * np.vstack([np.zeros(n_columns), np.eye(n_columns), -np.eye(n_columns)]))
    is_linear = smoother is LocalLinearRegressor
    values = [formulas.criterion(name, X, y, found * s, is_linear, weight=weight) for s in steps]
    assert np.argmin(values) == 0


def test_weights_of_two_leave_the_default_bandwidth_alone():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 6, (100, 1))
    y = np.sin(X[:, 0]) + 0.3 * rng.normal(size=100)
    model = NadarayaWatsonRegressor().fit(X, y, np.full(100, 2))
    assert model.bandwidth_ == pytest.approx(0.26, abs=0.005)


@both
@both_criteria
@pytest.mark.parametrize(("kernel", "n_columns"), [("gaussian", 2), ("epanechnikov", 1)])
def test_repeating_every_row_changes_nothing(smoother, name, kernel, n_columns):
    (X, y), model = wave(80, n_columns), smoother(kernel=kernel, bandwidth=name)
    expected = model.fit(X, y).bandwidth_
    assert_allclose(model.fit(X, y, np.full(80, 5)).bandwidth_, expected, rtol=1e-6)
    for weight in (None, np.full(160, 0.3)):
        assert_allclose(model.fit(np.vstack([X, X]), [*y, *y], weight).bandwidth_, expected, 1e-6)


@both
@both_criteria
def test_a_bootstrap_sample_keeps_the_bandwidth(smoother, name):
    (X, y), model, rng = wave(200, 1), smoother(bandwidth=name), np.random.default_rng(0)
    found = [model.fit(X[rows], y[rows]).bandwidth_ for rows in rng.integers(200, size=(7, 200))]
    assert np.median(found) / model.fit(X, y).bandwidth_ == pytest.approx(1.1, abs=0.25)


@both
@both_criteria
def test_rows_that_tie_by_chance_are_separate_observations(smoother, name):
    """With whole ages and answers of yes or no, equal rows are different people."""
    rng, model = np.random.default_rng(0), smoother(bandwidth=name)
    X = rng.integers(20, 60, (1500, 1))
    y = rng.uniform(size=1500) < 0.5 + 0.4 * np.sin(X[:, 0] / 3)
    parted = model.fit(X, y + 1e-12 * np.arange(1500)).bandwidth_
    assert model.fit(X, y).bandwidth_ == pytest.approx(parted, rel=2e-3)


@both_criteria
@pytest.mark.parametrize("kernel", formulas.PROFILES)
def test_every_window_comes_close_to_the_best_on_a_grid(name, kernel):
    X = np.linspace(-2, 2, 60)[:, None] + 0.01 * wave(60, 1)[0]
    y = np.sin(2 * X[:, 0]) + 0.4 * np.random.default_rng(1).normal(size=60)
    found = NadarayaWatsonRegressor(kernel=kernel, bandwidth=name).fit(X, y).bandwidth_
    grid = [found * (1 + 1e-9), *np.geomspace(0.12, 1.5, 15)]
    values = [formulas.criterion(name, X, y, h, False, kernel) for h in grid]
    assert values[0] < min(values) + 0.01


@both
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_an_irrelevant_column_is_smoothed_away_whatever_its_unit(smoother, kernel):
    X, y = wave(400, 1)
    X = np.column_stack([1e-5 * wave(400, 1, seed=5)[0], X])
    both_columns, one_column = (smoother(kernel=kernel).fit(rows, y) for rows in (X, X[:, 1:]))
    assert both_columns.bandwidth_[0] / 1e-5 > 5 * both_columns.bandwidth_[1]
    assert both_columns.score(X, y) == pytest.approx(one_column.score(X[:, 1:], y), abs=0.01)


@both_criteria
@pytest.mark.parametrize("ties", ["none", "copies", "chance"])
def test_nodes_that_stand_in_for_many_rows_give_the_same_criterion(name, ties):
    X, y = wave(1500, 1)
    X[0], weight = 6, 1 + (ties == "copies") * np.arange(1500.0) % 3
    if ties == "chance":
        X, y = X.round(2), (3 * y).round()
    sample, scales = make_sample(X, y, weight), np.array([0.7, 3.0])
    assert (sample.observations() > 1).any() == (ties == "chance")
    smoother = Smoother(sample, WINDOWS["gaussian"], False, np.ones(1))
    assert smoother.choose_route(len(sample.weights), 0.7) == "nodes"
    criterion = Criterion(smoother, name, None, Progress(silent))
    by_tree = [criterion.with_gradient(np.array([scale]))[0] for scale in scales]
    assert_allclose(criterion.along(scales), by_tree, rtol=0, atol=1e-12)


@both
def test_fine_structure_is_found(smoother):
    X = wave(1500, 1)[0]
    y = np.sin(120 * X[:, 0]) + 0.1 * np.random.default_rng(1).normal(size=1500)
    assert smoother().fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("seed", range(8))
def test_a_straight_trend_widens_the_local_line_to_a_global_one(seed):
    X = wave(100, 1, seed)[0]
    model = LocalLinearRegressor().fit(X, 2 * X[:, 0] + 1)
    assert model.predict([[3]]) == pytest.approx(7)
    assert model.set_params(ridge=0).fit(X, 2 * X[:, 0] + 1).predict([[10]]) == pytest.approx(21)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_an_outlier_does_not_set_the_bandwidth(kernel):
    (X, y), model = wave(200, 1), NadarayaWatsonRegressor(kernel=kernel)
    expected = model.fit(X, y).bandwidth_
    model.fit(np.vstack([X, [1e8]]), np.append(y, y[X.argmax()]))
    assert model.bandwidth_ == pytest.approx(expected, rel=0.1)


@both_criteria
def test_the_scale_of_fractional_weights_and_of_y_does_not_matter(name):
    (X, y), model = wave(100, 1), LocalLinearRegressor(bandwidth=name)
    expected = model.fit(X, y).bandwidth_
    for share in (0.01, 1000.5):
        assert_allclose(model.fit(X, y, np.full(100, share)).bandwidth_, expected, rtol=1e-6)
    for target in (y * 1e200, y * 1e-200, y + 1e9):
        assert_allclose(model.fit(X, target).bandwidth_, expected, rtol=1e-3)


@both_criteria
def test_a_subsample_of_the_errors_gives_nearly_the_same_fit(name):
    X, y = wave(2000, 1)
    some, every = (
        LocalLinearRegressor(bandwidth=name, subsample=size).fit(X, y).predict(X)
        for size in (700, None)
    )
    assert 0 < np.mean(np.abs(some - every)) < 0.01


@pytest.mark.parametrize("rule", ["scott", "silverman"])
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_rules_are_those_of_the_density_estimate(rule, kernel):
    X, y = wave(100, 1)
    expected = KernelDensity(kernel=kernel, bandwidth=rule).fit(X).bandwidth_
    model = NadarayaWatsonRegressor(kernel=kernel, bandwidth=rule).fit(X, y)
    assert_allclose(model.bandwidth_, expected)


@both
@pytest.mark.parametrize("rule", ["cv", "aicc", "scott"])
def test_a_constant_column_is_ignored_with_a_warning(smoother, rule):
    X, y = wave(50, 1)
    table, model = pd.DataFrame({"year": 2009, "x": X[:, 0]}), smoother(bandwidth=rule)
    expected = model.fit(X, y).predict(X)
    with pytest.warns(UserWarning, match="constant in column 'year'"):
        model.fit(table, y)
    assert_allclose(model.predict(table.assign(year=2030)), expected, atol=1e-10)
    with pytest.warns(UserWarning, match="constant in column 0"):
        assert model.fit([[2], [2], [2]], [1, 2, 6]).predict([[9]]) == pytest.approx(3)


def test_a_search_that_runs_out_of_steps_warns(monkeypatch):
    monkeypatch.setattr(_bandwidth, "_MAX_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="ran out of steps"):
        NadarayaWatsonRegressor().fit(*wave(100, 3))
