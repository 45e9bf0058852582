"""Predictions and standard errors at given bandwidths, against the formulas."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

from skcourse._spatial.windows import WINDOWS
from skcourse._utils.base import cached_answer
from skcourse.smoothing import LocalLinearRegressor, NadarayaWatsonRegressor
from tests.smoothing import formulas
from tests.smoothing.formulas import wave

both = pytest.mark.parametrize("smoother", [NadarayaWatsonRegressor, LocalLinearRegressor])
every_window = pytest.mark.parametrize("kernel", WINDOWS)
LINE = np.arange(4.0)[:, None], np.arange(4.0) + 10


@both
@every_window
@pytest.mark.parametrize("bandwidth", [[0.15], [0.9, 0.9], [1.5, 1.2, 2.0]])
@pytest.mark.parametrize("weights", ["none", "counts", "shares"])
def test_agrees_with_the_formula(smoother, kernel, bandwidth, weights):
    (X, y), queries = wave(200, len(bandwidth)), wave(15, len(bandwidth), seed=1)[0]
    weight = {"none": 1.0, "counts": np.arange(200) % 4, "shares": np.arange(200) / 19_900}[weights]
    y, is_linear = np.column_stack([y, y**2]), smoother is LocalLinearRegressor
    expected = formulas.smoother_matrix(X, queries, bandwidth, is_linear, kernel, weight) @ y
    model = smoother(kernel=kernel, bandwidth=bandwidth).fit(X, y, weight)
    assert_allclose(model.predict(queries), expected, rtol=0, atol=1e-10)


@both
@every_window
def test_the_kth_neighbour_sets_the_radius(smoother, kernel):
    (X, y), queries, counts = wave(90, 2), wave(15, 2, seed=1)[0], np.arange(90) % 3
    expected = []
    for query in queries:
        radius = np.sort(formulas.distances(X.repeat(counts, axis=0) - query, kernel))[19]
        radius *= 1 + 1e-12 * (kernel in ("tophat", "parzen"))
        is_linear = smoother is LocalLinearRegressor
        expected.append(formulas.row_factors(X, query, radius, is_linear, kernel, counts) @ y)
    model = smoother(kernel=kernel, bandwidth="adaptive", n_neighbors=20).fit(X, y, counts)
    assert_allclose(model.predict(queries), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("k", [1, 7, None])
def test_a_flat_window_at_the_kth_neighbour_is_knn_regression(k):
    X, y = wave(100, 3)
    queries = np.vstack([X, X + 0.1])
    model = NadarayaWatsonRegressor(kernel="tophat", bandwidth="adaptive", n_neighbors=k).fit(X, y)
    expected = KNeighborsRegressor(k or 10).fit(X, y).predict(queries)
    assert_allclose(model.predict(queries), expected, atol=1e-12)


@pytest.mark.parametrize("bandwidth", [1e-4, 0.02, [0.3, 0.5, np.inf]])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_large_batch_equals_small_ones(bandwidth, offset):
    (X, y), queries = wave(1000, 3), wave(400, 3, seed=1)[0] + offset
    queries[:3] += [[30], [1e6], [1e200]]
    model = NadarayaWatsonRegressor(bandwidth=bandwidth).fit(X + offset, y, np.arange(1000) % 3)
    expected = np.concatenate([model.predict(part) for part in np.split(queries, 20)])
    assert_allclose(model.predict(queries), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("bandwidth", [0.003, 0.05, 0.4, 100])
def test_many_rows_in_one_column_leave_only_rounding(bandwidth):
    X, y = wave(3000, 1)
    X[X > 1] += 1
    queries, weight = np.linspace(-9, 9, 600)[:, None], np.geomspace(1e-6, 1, 3000)
    logs = np.log(weight) - ((queries - X.T) / bandwidth) ** 2 / 2
    y = np.column_stack([y, X])
    model = NadarayaWatsonRegressor(bandwidth=bandwidth).fit(X, y, weight)
    assert_allclose(model.predict(queries), softmax(logs, axis=1) @ y, rtol=0, atol=1e-11)


@pytest.mark.parametrize("kernel", ["gaussian", "exponential"])
@pytest.mark.parametrize("bandwidth", [0.1, 1e-200])
def test_far_from_the_data_the_nearest_row_answers(kernel, bandwidth):
    model = NadarayaWatsonRegressor(kernel=kernel, bandwidth=bandwidth).fit(*LINE)
    assert_allclose(model.predict([[10], [-1e6]]), [13, 10], atol=1e-4)


def test_the_tricube_is_zero_beyond_its_edge():
    model = NadarayaWatsonRegressor(kernel="tricube", bandwidth=1.5).fit(*LINE)
    assert model.predict([[0]]) == pytest.approx(10.258, abs=5e-4)


@both
@pytest.mark.parametrize("kernel", [name for name in WINDOWS if WINDOWS[name].is_compact])
def test_an_empty_window_gives_the_mean_of_the_nearest_rows(smoother, kernel):
    model = smoother(kernel=kernel, bandwidth=0.2).fit(*LINE, sample_weight=[1, 3, 1, 1])
    assert_allclose(model.predict([[0.5], [1.7], [-40]]), [10.75, 12, 10])
    X, y = [[0, 50], [1, 40], [2, 30], [9, 0]], [1, 2, 3, 4]
    assert model.fit(X, y).predict([[0, 0]]) == 4


@pytest.mark.parametrize("h", [3, 49, 0.1])
def test_the_cube_includes_its_edge_and_the_ball_does_not(h):
    X, y = [[0], [h]], [0, 1]
    assert NadarayaWatsonRegressor(kernel="parzen", bandwidth=h).fit(X, y).predict([[0]]) == 0.5
    assert NadarayaWatsonRegressor(kernel="tophat", bandwidth=h).fit(X, y).predict([[0]]) == 0


@pytest.mark.parametrize("bandwidth", [0.2, 1, 1e6])
def test_a_plane_is_reproduced_where_heights_span_many_orders(bandwidth):
    X, queries = wave(200, 2)[0] * [1, 1e-3], wave(50, 2, seed=1)[0] * [1.5, 1.5e-3]
    model = LocalLinearRegressor(bandwidth=[bandwidth, bandwidth * 1e-3], ridge=0)
    model.fit(X, X @ [3, 2e3] + 5)
    assert_allclose(model.predict(queries), queries @ [3, 2e3] + 5, rtol=0, atol=1e-8)


def test_an_infinite_bandwidth_is_least_squares():
    X, y = wave(50, 3)
    expected = LinearRegression().fit(X, y).predict(1.5 * X)
    assert_allclose(LocalLinearRegressor(bandwidth=np.inf).fit(X, y).predict(1.5 * X), expected)


def test_columns_that_add_nothing_get_no_slope():
    X, y = wave(80, 1)
    wide = np.column_stack([np.full(80, 0.1), X, 3 * X + 1])
    expected = LocalLinearRegressor(bandwidth=0.5).fit(X, y).predict(X)
    model = LocalLinearRegressor(bandwidth=[1, 0.5, np.inf]).fit(wide, y)
    assert_allclose(model.predict(wide + np.array([2, 0, 0])), expected, atol=1e-10)


@both
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("repeated", [False, True])
def test_standard_errors_agree_with_the_formula(smoother, kernel, repeated):
    (X, y), queries = wave(80, 1), wave(10, 1, seed=1)[0]
    counts, y = 1 + repeated * np.arange(80) % 3, np.column_stack([y, 1e3 * y**2])
    model = smoother(kernel=kernel, bandwidth=0.6).fit(X, y, counts)
    X, y = X.repeat(counts, axis=0), y.repeat(counts, axis=0)
    is_linear = smoother is LocalLinearRegressor
    others = formulas.leave_one_out_matrix(X, y, 0.6, is_linear, kernel)
    noise = (y - others @ y) ** 2 / (1 + np.sum(others**2, axis=1, keepdims=True))
    local = formulas.smoother_matrix(X, queries, 0.6, False, kernel) @ noise
    factors = formulas.smoother_matrix(X, queries, 0.6, is_linear, kernel)
    mean, std = model.predict(queries, return_std=True)
    assert_allclose(mean, factors @ y, rtol=1e-10)
    assert_allclose(std, np.sqrt(local * np.sum(factors**2, axis=1, keepdims=True)), rtol=1e-10)


@pytest.mark.parametrize("bandwidth", [0.15, "adaptive"])
def test_standard_errors_follow_noise_that_varies(bandwidth):
    rng, X, queries = np.random.default_rng(0), np.linspace(0, 4, 200)[:, None], [[0.5], [3], [4]]
    draws = X + (0.5 + X) * rng.normal(size=(200, 600))
    mean, std = LocalLinearRegressor(bandwidth=bandwidth).fit(X, draws).predict(queries, True)
    assert_allclose(np.sqrt(np.mean(std**2, axis=1)), mean.std(axis=1), rtol=0.15)


@both
def test_one_observation_has_an_infinite_standard_error(smoother):
    for weight in (1, 3):
        model = smoother(bandwidth=1).fit([[0]], [5], [weight])
        assert_array_equal(model.predict([[3]], True), [[5], [np.inf]])


@both
def test_the_path_equals_ordinary_fits(smoother):
    (X, y), queries, weight = wave(150, 2), wave(40, 2, seed=1)[0] * 1.3, np.arange(150) % 3
    shared = [{"kernel": k, "bandwidth": h} for k in ("gaussian", "tricube") for h in (0.1, 2, 0.5)]
    shared += [{"bandwidth": "adaptive", "n_neighbors": k} for k in (30, 5)]
    candidates, base = [*shared, {"bandwidth": "cv"}, {"bandwidth": [1, 2]}], smoother()
    found = dict(base._fit_path(candidates, X, y, [queries], sample_weight=weight))
    assert sorted(found) == list(range(len(shared)))
    for place, model in found.items():
        ordinary = clone(base).set_params(**candidates[place]).fit(X, y, weight)
        assert model.get_params() == ordinary.get_params()
        assert cached_answer(model, queries) is not None
        assert_allclose(model.predict(queries), ordinary.predict(queries), rtol=1e-8)
        assert_array_equal(model.predict(X), ordinary.predict(X))
    assert vars(base) == vars(smoother())


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"bandwidth": [1, 2]}, "bandwidth has 2 entries, and X has 1"),
        ({"bandwidth": [0]}, "'bandwidth' parameter"),
        ({"bandwidth": np.nan}, "'bandwidth' parameter"),
        ({"bandwidth": ""}, "'bandwidth' parameter"),
        ({"bandwidth": "adaptive", "n_neighbors": 5}, "n_neighbors=5.*n_samples=4"),
    ],
)
def test_bad_bandwidths_are_explained(parameters, message):
    with pytest.raises(ValueError, match=message):
        NadarayaWatsonRegressor(**parameters).fit(*LINE)


@both
@pytest.mark.parametrize(
    ("bandwidth", "edits"),
    [
        (0.5, {"bandwidth_": np.ones(1)}),
        (0.5, {"bandwidth_": np.ones((3, 1))}),
        (0.5, {"bandwidth_": np.full(3, np.nan)}),
        (0.5, {"bandwidth_": None}),
        (0.5, {"n_neighbors_": 3}),
        (0.5, {"n_features_in_": 1}),
        ("adaptive", {"n_neighbors_": 10**7}),
        ("adaptive", {"n_neighbors_": -1}),
        ("adaptive", {"n_features_in_": 1}),
    ],
)
def test_edited_attributes_are_refused(smoother, bandwidth, edits):
    X, y = wave(50, 3)
    model = smoother(bandwidth=bandwidth).fit(X, y)
    vars(model).update(edits)
    with pytest.raises(ValueError, match=r"bandwidth_|n_neighbors|features"):
        pickle.loads(pickle.dumps(model)).predict(X[:, : model.n_features_in_])


def test_a_prediction_that_overflows_is_an_error():
    model = LocalLinearRegressor(bandwidth=np.inf, ridge=0).fit([[0], [1]], [0, 1e300])
    with pytest.raises(ValueError, match="row 1 of X overflows"):
        model.predict([[0], [1e100]])


@pytest.mark.parametrize("bandwidth", [{1: 0.5, 2: 0.5}, {1, 2}])
def test_bandwidths_without_an_order_are_refused(bandwidth):
    with pytest.raises(ValueError, match="'bandwidth' parameter"):
        LocalLinearRegressor(bandwidth=bandwidth).fit(np.eye(2), [0, 1])
