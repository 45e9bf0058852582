"""What `plot_smoother` shades, for our models and for scikit-learn's."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn import linear_model, mixture, neighbors, svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skcourse
from skcourse.plotting import plot_density, plot_smoother
from tests.smoothing.formulas import noisy_sine

X, y = noisy_sine(60)
GRID = np.linspace(X.min(), X.max(), 9)[:, None]


def drawn(model, rows=X, **options):
    ax = plot_smoother(model, rows, y, resolution=9, ax=Figure().subplots(), **options)
    return {area.get_label(): area for area in ax.collections[1:]}


def edges(area):
    x, heights = area.get_paths()[0].vertices.T
    return np.transpose([np.sort(heights[x == at])[[0, -1]] for at in np.unique(x)])


def test_the_band_and_the_quantiles_have_the_level_that_is_asked_for():
    smoother, density = skcourse.LocalLinearRegressor(), skcourse.ConditionalDensity()
    band = drawn(smoother.fit(X, y), level=0.8)["80 % confidence band"]
    assert_allclose(edges(band), smoother.confidence_band(GRID, 0.8))
    interval = drawn(density.fit(X, y), level=0.8)["80 % prediction interval"]
    assert_allclose(edges(interval), density.predict_quantiles(GRID, [0.1, 0.9]).T)
    with pytest.raises(ValueError, match="'level'"):
        drawn(smoother, level=95)


@pytest.mark.parametrize("kind", [skcourse.SVR, svm.SVR])
def test_the_tube_and_the_support_vectors(kind):
    model = make_pipeline(StandardScaler(), kind(epsilon=0.25)).fit(X, y)
    artists, curve = drawn(model), model.predict(GRID)
    assert_allclose(edges(artists["ε-tube"]), [curve - 0.25, curve + 0.25])
    assert_allclose(artists["support vector"].get_offsets(), np.c_[X, y][model[-1].support_])
    assert list(drawn(model, X + 1)) == ["ε-tube"]
    assert not drawn(model, band=False)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (svm.LinearSVR(epsilon=0.2, C=0.1, random_state=0), ["ε-tube"]),
        (svm.NuSVR(), ["support vector"]),
        (linear_model.HuberRegressor(), []),  # its epsilon is no tube
        (neighbors.KNeighborsRegressor(), []),
    ],
)
def test_a_built_in_shows_what_it_has(model, expected):
    assert list(drawn(model.fit(X, y))) == expected


def test_a_standard_deviation_becomes_a_normal_interval():
    model = linear_model.BayesianRidge().fit(X, y)
    mean, error = model.predict(GRID, return_std=True)
    expected = [mean - 1.959964 * error, mean + 1.959964 * error]
    assert_allclose(edges(drawn(model)["95 % interval"]), expected, atol=1e-6)


@pytest.mark.parametrize("model", [neighbors.KernelDensity(), mixture.GaussianMixture()])
def test_a_built_in_density(model):
    grid, heights = plot_density(model.fit(X), X, ax=Figure().subplots()).lines[0].get_data()
    assert_allclose(heights, np.exp(model.score_samples(grid[:, None])))
