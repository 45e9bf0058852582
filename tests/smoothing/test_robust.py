"""Cleveland's reweighting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection

from skcourse.model_selection import GridSearchCV
from skcourse.smoothing import LocalLinearRegressor, NadarayaWatsonRegressor
from tests.smoothing import formulas
from tests.smoothing.formulas import noisy_sine

both = pytest.mark.parametrize("kind", [NadarayaWatsonRegressor, LocalLinearRegressor])
GRID = np.linspace(0, 6, 100)[:, None]


def spoiled(n_rows, size=10.0):
    X, y = noisy_sine(n_rows)
    return X, y + size * (np.arange(n_rows) < 0.03 * n_rows)


@both
def test_three_rounds_of_the_bisquare(kind):
    (X, y), factors, settings = spoiled(100), np.ones(100), (0.5, kind is LocalLinearRegressor)
    for _ in range(3):
        residuals = y - formulas.smoother_matrix(X, X, *settings, weight=factors) @ y
        factors = np.maximum(1 - (residuals / (6 * np.median(np.abs(residuals)))) ** 2, 0) ** 2
    expected = formulas.smoother_matrix(X, GRID, *settings, weight=factors) @ y
    model = kind(bandwidth=0.5, robust=True).fit(X, y)
    assert_allclose(model.predict(GRID), expected, atol=1e-10)
    assert_allclose(model.predict(GRID, return_std=True)[0], expected, atol=1e-10)


@both
@pytest.mark.parametrize("size", [3, 10, 1e6])
def test_outliers_cost_little_and_do_not_choose_the_bandwidth(kind, size):
    def error(model):
        return np.sqrt(np.mean((model.predict(GRID) - np.sin(GRID[:, 0])) ** 2))

    clean, robust = kind().fit(*noisy_sine(500)), kind(robust=True).fit(*spoiled(500, size))
    assert error(kind().fit(*spoiled(500, size))) > 3 * error(clean)
    assert error(robust) < 1.5 * error(clean)
    assert robust.bandwidth_ == pytest.approx(clean.bandwidth_, rel=0.2)
    ratios = robust.predict(GRID, True)[1] / clean.predict(GRID, True)[1]
    assert 0.9 < np.median(ratios) < 1.3


@pytest.mark.parametrize("share", [0.2, 2 / 3])
def test_its_settings_give_the_curve_of_lowess(share):
    lowess = pytest.importorskip("statsmodels.nonparametric.smoothers_lowess").lowess
    X, y = spoiled(300)
    model = LocalLinearRegressor(
        kernel="tricube", bandwidth="adaptive", n_neighbors=int(share * 300), ridge=0, robust=True
    )
    expected = lowess(y, X[:, 0], share, return_sorted=False)
    assert_allclose(model.fit(X, y).predict(X), expected, atol=1e-10)


@pytest.mark.parametrize("k", [1, 2, 7, 40, 59])
def test_the_radii_on_a_line_are_those_of_the_neighbour_search(k):
    (X, y), weight = noisy_sine(30), 1 + np.arange(30) % 3
    X, queries = X.round(), np.arange(-2, 9, 0.25)[:, None]
    model = NadarayaWatsonRegressor(kernel="exponential", bandwidth="adaptive", n_neighbors=k)
    expected = model.fit(np.c_[X, 0 * X], y, weight).predict(np.c_[queries, 0 * queries])
    assert_allclose(model.fit(X, y, weight).predict(queries), expected, atol=1e-12)


def test_one_outlier_on_an_exact_line():
    y = 2 * GRID[:, 0] + 100 * (np.arange(100) == 40)
    model = LocalLinearRegressor(robust=True).fit(GRID, y)
    assert_allclose(model.predict(GRID), 2 * GRID[:, 0], atol=1e-8)


def test_each_candidate_of_a_search_has_its_own_outliers():
    settings = LocalLinearRegressor(robust=True), {"bandwidth": [0.2, 0.5, 2.0]}
    ours, theirs = (
        search(*settings).fit(*spoiled(100)).cv_results_["mean_test_score"]
        for search in (GridSearchCV, model_selection.GridSearchCV)
    )
    assert_allclose(ours, theirs)


def test_several_outputs_are_refused():
    with pytest.raises(ValueError, match="robust=True takes one output"):
        NadarayaWatsonRegressor(robust=True).fit(GRID, np.c_[GRID, GRID])
