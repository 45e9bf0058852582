"""The local parabola, the gradient and the effective number of parameters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skcourse.smoothing import LocalLinearRegressor, NadarayaWatsonRegressor
from tests.smoothing import formulas
from tests.smoothing.formulas import noisy_sine, wave


@pytest.mark.parametrize("kernel", ["gaussian", "tricube"])
@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("n_columns", [1, 3])
def test_the_fit_and_its_slopes_are_weighted_least_squares(kernel, degree, n_columns):
    (X, y), queries = wave(300, n_columns), wave(10, n_columns, seed=1)[0]
    Y, weight, h = np.c_[y, y**2], 1 + np.arange(300) % 3, np.linspace(2, 3, n_columns)
    model = LocalLinearRegressor(kernel=kernel, degree=degree, bandwidth=h, ridge=0)
    model.fit(X, Y, weight)
    for query, mean, slopes in zip(
        queries, model.predict(queries), model.gradient(queries), strict=True
    ):
        heights = weight * formulas.heights(X, query, h, kernel)
        expected = formulas.polynomial_factors(X, query, heights, degree) @ Y
        assert_allclose(mean, expected[0], atol=1e-10)
        assert_allclose(slopes, expected[1 : 1 + n_columns].T, atol=1e-10)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_the_defaults_are_exact_on_a_parabola(offset):
    X, (a, b) = wave(200, 2)[0], wave(20, 2, seed=1)[0].T / 2
    y = 3 * X[:, 0] ** 2 - X[:, 0] * X[:, 1] + X[:, 1]
    model, queries = LocalLinearRegressor(degree=2).fit(X + offset, y), np.c_[a, b] + offset
    assert_allclose(model.predict(queries), 3 * a**2 - a * b + b, atol=1e-8)
    assert_allclose(model.gradient(queries), np.c_[6 * a - b, 1 - a], atol=1e-8)


def test_the_slopes_are_statsmodels_marginal_effects():
    peer = pytest.importorskip("statsmodels.nonparametric.kernel_regression")
    (X, y), queries = wave(200, 2), wave(20, 2, seed=1)[0]
    expected = peer.KernelReg(y, X, "cc", "ll", [0.5, 0.7]).fit(queries)[1]
    model = LocalLinearRegressor(bandwidth=[0.5, 0.7], ridge=0).fit(X, y)
    assert_allclose(model.gradient(queries), expected, atol=1e-10)


@pytest.mark.parametrize("seed", range(2))
def test_the_slope_of_a_noisy_sine_is_the_cosine(seed):
    model = LocalLinearRegressor(degree=2).fit(*noisy_sine(1500, seed, lambda x: 0.1))
    grid = np.linspace(0.3, 5.7, 100)[:, None]
    assert np.abs(model.gradient(grid) - np.cos(grid)).max() < 0.1


def test_ridging_shrinks_the_slopes_that_are_reported():
    X, y = wave(30, 1)
    query, heights = np.array([2.5]), formulas.heights(X, 2.5, 0.3)
    share = formulas.shrinkage(X, query, heights / heights.sum(), 2.0)
    plain = formulas.polynomial_factors(X, query, heights, 1)[1] @ y
    assert share < 0.5
    assert LocalLinearRegressor(bandwidth=0.3).fit(X, y).gradient([query]) == pytest.approx(
        share * plain
    )


def test_the_search_finds_a_minimum_for_the_parabola():
    X, y = wave(80, 2)

    def error(h):
        rows = [
            formulas.polynomial_factors(X, x, formulas.heights(X, x, h) * others, 2)[0]
            for x, others in zip(X, 1 - np.eye(80), strict=True)
        ]
        return np.mean((y - rows @ y) ** 2)

    h = LocalLinearRegressor(degree=2, ridge=0).fit(X, y).bandwidth_
    assert all(error(h) < error(h * step) + 1e-7 for step in 1 + 0.1 * np.r_[np.eye(2), -np.eye(2)])


@pytest.mark.parametrize("kind", [NadarayaWatsonRegressor, LocalLinearRegressor])
def test_the_effective_dof_is_the_trace(kind):
    X, y = (part.repeat(1 + np.arange(50) % 2, axis=0) for part in wave(50, 2))
    model = kind(bandwidth=0.8)
    assert not hasattr(model, "effective_dof_")
    matrix = formulas.smoother_matrix(X, X, 0.8, kind is LocalLinearRegressor)
    assert model.fit(X, y).effective_dof_ == pytest.approx(np.trace(matrix))
    flat = model.set_params(bandwidth=np.inf).fit(X, y).effective_dof_
    assert flat == pytest.approx(3 if kind is LocalLinearRegressor else 1)


@pytest.mark.parametrize("degree", [0, 3, 1.0])
def test_another_degree_is_refused(degree):
    with pytest.raises(ValueError, match="must be 1 or 2"):
        LocalLinearRegressor(degree=degree).fit(*wave(9, 1))
