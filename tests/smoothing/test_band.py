"""The confidence band."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skcourse.smoothing import LocalLinearRegressor, NadarayaWatsonRegressor
from skcourse.smoothing._band import correct_bias
from tests.smoothing import formulas
from tests.smoothing.formulas import noisy_sine, wave

GRID = np.linspace(0, 6, 100)[:, None]
NOISES = {"even": lambda x: 0.2, "growing": lambda x: 0.05 + x / 10}
MODELS = {
    "mean": NadarayaWatsonRegressor(),
    "line": LocalLinearRegressor(),
    "parabola": LocalLinearRegressor(degree=2),
    "compact": LocalLinearRegressor(kernel="epanechnikov"),
    "robust": LocalLinearRegressor(robust=True),
}


def higher_factors(X, queries, h, degree):
    return np.array(
        [formulas.polynomial_factors(X, q, formulas.heights(X, q, h), degree)[0] for q in queries]
    )


@pytest.mark.parametrize(
    ("model", "degree"),
    [
        (NadarayaWatsonRegressor(bandwidth=0.9), 2),
        (LocalLinearRegressor(bandwidth=0.9), 2),
        (LocalLinearRegressor(bandwidth=0.9, degree=2), 4),
    ],
)
def test_the_band_is_centred_on_a_fit_of_higher_degree(model, degree):
    (X, y), queries = wave(150, 2), wave(30, 2, seed=1)[0]
    lower, upper = model.fit(X, np.c_[y, 5 * y]).confidence_band(queries)
    expected = higher_factors(X, queries, 0.9, degree) @ np.c_[y, 5 * y]
    assert_allclose((lower + upper) / 2, expected, atol=1e-9)
    assert_allclose(upper[:, 1], 5 * upper[:, 0])


def test_at_one_query_it_is_students_interval():
    (X, y), query = noisy_sine(80), GRID[[40]]
    left_out = formulas.leave_one_out_matrix(X, y, 0.5, True)
    squares = (y - left_out @ y) ** 2 / (1 + np.sum(left_out**2, axis=1))
    (shares,), (factors,) = (higher_factors(X, query, 0.5, degree) for degree in (0, 2))
    error = np.sqrt(shares @ squares * (factors @ factors))
    expected = stats.t.interval(0.9, 1 / (shares @ shares), factors @ y, error)
    band = LocalLinearRegressor(bandwidth=0.5).fit(X, y).confidence_band(query, 0.9)
    assert_allclose(np.ravel(band), expected)


@pytest.mark.parametrize(("n_columns", "highest"), [(1, 0.965), (2, 0.995)])
def test_the_critical_value_bounds_the_largest_error(n_columns, highest):
    (X, y), queries = wave(200, n_columns), wave(300, n_columns, seed=1)[0]
    smoother = LocalLinearRegressor(bandwidth=0.5).fit(X, y)._cache.smoother
    critical = stats.norm.isf(correct_bias(smoother, queries, 1.0, 0.95).tail)
    factors = higher_factors(X, queries, 0.5, 2)
    factors /= np.linalg.norm(factors, axis=1, keepdims=True)
    largest = np.abs(factors @ np.random.default_rng(0).normal(size=(200, 5000))).max(axis=0)
    assert 0.945 < np.mean(largest < critical) < highest


@pytest.mark.parametrize("settings", [{}, {"bandwidth": "adaptive"}, {"categorical_features": [1]}])
def test_the_order_and_the_copies_of_queries_do_not_matter(settings):
    (X, y), queries = wave(200, 2), wave(60, 2, seed=1)[0]
    X[:, 1], queries[:, 1] = X[:, 1].round(), queries[:, 1].round()
    model = LocalLinearRegressor(**settings).fit(X, y)
    order = np.random.default_rng(0).permutation(120) % 60
    expected = np.array(model.confidence_band(queries))[:, order]
    assert_allclose(model.confidence_band(queries[order]), expected)


def test_where_the_rows_say_little_the_band_is_wide():
    X, y = noisy_sine(200)
    for kernel in ("gaussian", "tricube"):
        lower, upper = LocalLinearRegressor(kernel=kernel).fit(X, y).confidence_band([[3], [9]])
        assert upper[0] - lower[0] < 0.5 < 2 < upper[1] - lower[1]
    alone = NadarayaWatsonRegressor(bandwidth=1).fit([[0]], [1])
    assert np.ravel(alone.confidence_band([[0]])).tolist() == [-np.inf, np.inf]
    with pytest.raises(ValueError, match="'level' parameter"):
        alone.confidence_band([[0]], 95)


@pytest.mark.slow
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("name", MODELS)
def test_the_band_covers_the_whole_curve(name, noise):
    def covers(seed):
        lower, upper = MODELS[name].fit(*noisy_sine(500, seed, NOISES[noise])).confidence_band(GRID)
        return np.all((lower < np.sin(GRID[:, 0])) & (np.sin(GRID[:, 0]) < upper))

    assert 0.90 <= np.mean([covers(seed) for seed in range(200)]) <= 0.98
