"""Exact densities, distribution functions and samples."""

import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import haversine_distances

from skcourse.density import KernelDensity
from tests.density.formulas import PROFILES, column, density, gaussian_log_density, normal, pdf

NORMS = {"manhattan": 1, "euclidean": 2, "chebyshev": np.inf}
COVARIANCE = np.array([[0.5, -0.3], [-0.3, 0.8]])

every_window = pytest.mark.parametrize("kernel", PROFILES)
every_norm = pytest.mark.parametrize("metric", NORMS)


@every_window
@every_norm
@pytest.mark.parametrize(("n_columns", "h"), [(1, 0.05), (2, [0.3, 0.6]), (5, 2.5)])
def test_follows_the_formula(kernel, metric, n_columns, h):
    X, queries = normal(1100, n_columns), normal(30, n_columns, 1)
    weights = np.random.default_rng(2).exponential(size=len(X)) * (np.arange(len(X)) % 7 > 0)
    model = KernelDensity(kernel=kernel, metric=metric, bandwidth=h)
    for weight in (None, weights):
        expected = density(X, queries, h, kernel, NORMS[metric], weight)
        assert np.count_nonzero(expected) > 10
        actual = pdf(model.fit(X, sample_weight=weight), queries)
        np.testing.assert_allclose(actual, expected, rtol=1e-10)


@every_window
@every_norm
@pytest.mark.parametrize("bandwidth", [0.7, COVARIANCE, "adaptive"], ids=["h", "matrix", "knn"])
def test_has_unit_mass_by_quadrature(kernel, metric, bandwidth):
    X = np.array([[0, 0], [0.53, 0.31], [-0.42, 0.57]])
    model = KernelDensity(kernel=kernel, metric=metric, bandwidth=bandwidth, n_neighbors=1).fit(X)
    # A scrambled net has no rows of points for the edge of a window to line up with.
    half = {"gaussian": 7, "exponential": 14}.get(kernel, 2)
    points = (2 * stats.qmc.Sobol(2, seed=0).random(2**14) - 1) * half
    assert pdf(model, points).mean() * (2 * half) ** 2 == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("kernel", ["gaussian", "tophat", "epanechnikov", "exponential", "linear"])
def test_agrees_with_the_built_in_where_that_is_right(kernel):
    X, queries, weights = normal(300, 2), normal(30, 2, 1) / 2, np.arange(300) % 3 + 0.5
    ours = KernelDensity(kernel=kernel, bandwidth=0.8).fit(X, sample_weight=weights)
    theirs = neighbors.KernelDensity(kernel=kernel, bandwidth=0.8).fit(X, sample_weight=weights)
    np.testing.assert_allclose(pdf(ours, queries), pdf(theirs, queries), rtol=1e-9)
    assert ours.score(queries) == pytest.approx(theirs.score(queries))
    np.testing.assert_array_equal(ours.tree_.data, X)
    np.testing.assert_allclose(ours.tree_.sample_weight, weights)


def test_tails_in_ten_dimensions():
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(100, 10)), rng.normal(size=(20, 10))
    scores = KernelDensity(bandwidth=0.2).fit(X).score_samples(queries)
    assert scores[5] == pytest.approx(-126.96, abs=0.005)
    np.testing.assert_allclose(scores, gaussian_log_density(X, queries, 0.2), rtol=1e-12)


@pytest.mark.parametrize("h", [0.003, 0.3, 30.0])
@pytest.mark.parametrize("n_columns", [1, 3, 40])
def test_tails_far_below_the_smallest_float(h, n_columns):
    X = normal(700, n_columns)
    queries = normal(40, n_columns, 1) * np.geomspace(0.1, 1e7, 40)[:, None]
    scores = KernelDensity(bandwidth=h).fit(X).score_samples(queries)
    np.testing.assert_allclose(scores, gaussian_log_density(X, queries, h), 1e-12, 1e-10)


def test_many_queries_of_a_large_tree_keep_their_order():
    model = KernelDensity(kernel="linear", bandwidth=0.1).fit(X := normal(40_000, 2))
    queries = normal(300, 2, 1)
    np.testing.assert_allclose(pdf(model, queries)[::20], density(X, queries[::20], 0.1, "linear"))


def test_exponential_tails():
    model = KernelDensity(kernel="exponential").fit(column([0, 1]))
    expected = -4999 + np.log((1 + np.exp(-1)) / 4)
    assert model.score_samples([[5000]]) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_a_row_with_a_minute_weight_still_counts_near_it(kernel):
    X, weights = column([0, 1000]), [1, 1e-300]
    scores = KernelDensity(kernel=kernel).fit(X, sample_weight=weights).score_samples(X)
    assert scores[1] - scores[0] == pytest.approx(np.log(1e-300))


@pytest.mark.parametrize("h", [3, 49, 0.75])
@pytest.mark.parametrize("as_vector", [False, True])
def test_the_edge_is_inside_the_cube_and_outside_the_top_hat(h, as_vector):
    X, bandwidth = column([0]), [h] if as_vector else h
    assert pdf(KernelDensity(kernel="tophat", bandwidth=bandwidth).fit(X), [[h]]) == 0
    cube = KernelDensity(kernel="parzen", bandwidth=bandwidth).fit(X)
    assert pdf(cube, [[h]]) == pytest.approx(0.5 / h)


def test_epanechnikov_between_and_beyond_the_rows():
    model = KernelDensity(kernel="epanechnikov").fit(column([0, 1, 2]))
    assert pdf(model, column([0.5, 1.5, 5])) == pytest.approx([0.375, 0.375, 0])


@pytest.mark.parametrize("s", [1e-200, 1, 2000, 1e200])
def test_mass_is_one_in_any_unit(s):
    model, t = KernelDensity(bandwidth=s).fit(column([0, s])), np.linspace(-9, 10, 400)
    assert np.trapezoid(pdf(model, column(t * s)) * s, t) == pytest.approx(1, rel=1e-10)


def test_a_matrix_is_the_covariance_of_a_gaussian_window():
    X, queries = normal(200, 2) @ [[1, 2], [0, 1]], normal(20, 2, 1)
    peer = stats.gaussian_kde(X.T)
    model = KernelDensity(bandwidth=peer.covariance).fit(X)
    np.testing.assert_allclose(model.score_samples(queries), peer.logpdf(queries.T), rtol=1e-11)
    np.testing.assert_array_equal(model.bandwidth_, peer.covariance)


@pytest.mark.parametrize(
    ("metric", "parameters", "bandwidth"),
    [
        ("mahalanobis", {"V": COVARIANCE}, 4 * COVARIANCE),
        ("mahalanobis", {"VI": np.linalg.inv(COVARIANCE)}, 4 * COVARIANCE),
        ("seuclidean", {"V": [4, 9]}, [4, 6]),
        ("minkowski", {"w": [4, 1]}, [1, 2]),
    ],
)
def test_a_stretched_norm_is_a_stretched_window(metric, parameters, bandwidth):
    X, queries = normal(50, 2), normal(9, 2, 1)
    model = KernelDensity(bandwidth=2, metric=metric, metric_params=parameters).fit(X)
    expected = pdf(KernelDensity(bandwidth=bandwidth).fit(X), queries)
    np.testing.assert_allclose(pdf(model, queries), expected, rtol=1e-11)


@every_window
@pytest.mark.parametrize("p", [0.5, 1.5, 3])
def test_any_minkowski_norm(kernel, p):
    X, queries = normal(150, 2), normal(9, 2, 1)
    model = KernelDensity(kernel=kernel, metric="minkowski", metric_params={"p": p}).fit(X)
    np.testing.assert_allclose(pdf(model, queries), density(X, queries, 1, kernel, p), rtol=1e-10)


@pytest.mark.parametrize("h", [1e-4, 0.05, 3])
def test_arcs_across_the_poles_and_the_date_line(h):
    places = np.random.default_rng(0).uniform(-1, 1, (400, 2)) * [np.pi / 2, np.pi]
    X, queries = places[:370], np.vstack([places[370:], [[np.pi / 2, 0], [0, np.pi]]])
    exponents = -0.5 * (haversine_distances(queries, X) / h) ** 2
    expected = special.logsumexp(exponents, axis=1) - np.log(370 * 2 * np.pi * h**2)
    model = KernelDensity(bandwidth=h, metric="haversine").fit(X)
    np.testing.assert_allclose(model.score_samples(queries), expected, rtol=1e-11)


@pytest.mark.parametrize("h", [0.08, 0.5, 50])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_many_rows_in_one_column_leave_only_rounding(h, offset):
    X, queries = normal(8000, 1) + offset, column(np.linspace(-9, 9, 900)) + offset
    scores = KernelDensity(bandwidth=h).fit(X).score_samples(queries)
    np.testing.assert_allclose(scores[::9], gaussian_log_density(X, queries[::9], h), 1e-13, 1e-11)


@pytest.mark.parametrize("metric", ["haversine", "canberra"])
def test_metrics_that_are_no_norms_follow_the_built_in(metric):
    X, queries = normal(30, 2) / 4, normal(9, 2, 1) / 4
    ours = KernelDensity(bandwidth=0.5, metric=metric).fit(X)
    theirs = neighbors.KernelDensity(bandwidth=0.5, metric=metric).fit(X)
    np.testing.assert_allclose(pdf(ours, queries), pdf(theirs, queries), rtol=1e-9)
    assert isinstance(ours.tree_, neighbors.BallTree)
    assert pickle.loads(pickle.dumps(ours)).score(queries) == ours.score(queries)
    with pytest.warns(UserWarning, match="is a norm"):
        np.testing.assert_allclose(ours.sample(9, 0), theirs.sample(9, 0))


@pytest.mark.parametrize("kernel", ["gaussian", "tophat"])
@pytest.mark.parametrize("n_columns", [1, 3])
def test_one_seed_draws_the_rows_of_the_built_in(kernel, n_columns):
    X, kinds = normal(30, n_columns), (KernelDensity, neighbors.KernelDensity)
    drawn = [kind(bandwidth=0.3, kernel=kernel).fit(X).sample(50, 4) for kind in kinds]
    np.testing.assert_allclose(*drawn)


def test_two_empty_sets_are_at_distance_zero():
    model = KernelDensity(metric="dice").fit([[0, 0]])
    assert pdf(model, [[0, 0]]) == pytest.approx(1 / (2 * np.pi))


@every_window
@every_norm
def test_adaptive_windows_reach_the_kth_neighbour(kernel, metric):
    X, queries = normal(600, 2), normal(20, 2, 1)
    p = np.inf if kernel == "parzen" else NORMS[metric]
    radii = np.sort(cdist(X, X, "minkowski", p=p), axis=1)[:, 7]
    model = KernelDensity(bandwidth="adaptive", n_neighbors=7, kernel=kernel, metric=metric).fit(X)
    np.testing.assert_allclose(model.bandwidth_, radii, rtol=1e-12)
    expected = density(X, queries, 1, kernel, p, radii=radii)
    np.testing.assert_allclose(pdf(model, queries), expected, rtol=1e-10)


def test_adaptive_radii_pass_over_copies_and_count_weights():
    model = KernelDensity(bandwidth="adaptive", n_neighbors=2)
    model.fit(column([0, 0, 0, 1, 2, 5]), sample_weight=[1, 1, 1, 1, 0, 2])
    assert model.bandwidth_.tolist() == [5, 5, 5, 1, 0, 5]


def test_adaptive_volumes_that_no_float_holds():
    X = np.vstack([normal(6, 500) / 100, normal(6, 500, 1) + 50])
    model = KernelDensity(bandwidth="adaptive", n_neighbors=2).fit(X)
    h = model.bandwidth_
    terms = -0.5 * (cdist(X, X) / h) ** 2 - 500 * np.log(h * np.sqrt(2 * np.pi))
    np.testing.assert_allclose(model.score_samples(X), special.logsumexp(terms, 1, 1 / 12))


@every_window
@pytest.mark.parametrize("bandwidth", [0.7, [[0.49]], "adaptive"])
def test_cdf_and_samples_follow_the_density(kernel, bandwidth):
    model = KernelDensity(kernel=kernel, bandwidth=bandwidth, n_neighbors=1)
    model.fit(column([0, 1, 3]), sample_weight=[1, 2, 3])
    x = np.linspace(-1, 4.5, 20_001)
    areas = integrate.cumulative_trapezoid(pdf(model, column(x)), x, initial=0)
    np.testing.assert_allclose(model.cdf(column(x)) - model.cdf([[-1]]), areas, atol=2e-4)
    assert model.cdf(column([-1e9, 1e9])) == pytest.approx([0, 1], abs=1e-15)
    drawn = model.sample(5000, random_state=0)[:, 0]
    assert stats.kstest(drawn, lambda x: model.cdf(column(x))).pvalue > 1e-3


def test_cdf_keeps_its_digits_in_the_left_tail():
    assert KernelDensity().fit([[0]]).cdf([[-30]]) == pytest.approx(special.ndtr(-30), 1e-12, 0)


def test_samples_from_a_matrix_window_have_its_covariance():
    drawn = KernelDensity(bandwidth=COVARIANCE).fit([[5, 7]]).sample(50_000, random_state=0)
    np.testing.assert_allclose(np.cov(drawn.T), COVARIANCE, atol=0.02)
    np.testing.assert_allclose(drawn.mean(axis=0), [5, 7], atol=0.02)


def test_gaussian_samples_are_those_of_the_built_in():
    X = normal(20, 2)
    expected = neighbors.KernelDensity(bandwidth=0.3).fit(X).sample(300_001, random_state=4)
    np.testing.assert_allclose(KernelDensity(bandwidth=0.3).fit(X).sample(300_001, 4), expected)


@every_window
def test_a_path_gives_the_models_of_ordinary_fits(kernel):
    X, queries, weights = normal(900, 2), normal(50, 2, 1) * 3, np.arange(900) % 3
    values = [2, 0.01, "scott", 0.3, -1, 0.3, 40.0]
    candidates = [{"bandwidth": h, "metric": metric} for h in values for metric in ("l1", "l2")]
    base = KernelDensity(kernel=kernel)
    path = dict(base._fit_path(candidates, X, None, [queries], sample_weight=weights))
    assert sorted(path) == [0, 1, 2, 3, 6, 7, 10, 11, 12, 13]
    assert not hasattr(base, "bandwidth_")
    for position, model in path.items():
        expected = clone(base).set_params(**candidates[position]).fit(X, sample_weight=weights)
        assert model.get_params() == expected.get_params()
        assert model.bandwidth_ == expected.bandwidth_
        for rows in (queries, queries.copy()):
            scores = expected.score_samples(rows)
            np.testing.assert_allclose(model.score_samples(rows), scores, 1e-12, 1e-10)


def test_a_path_leaves_bounded_models_to_ordinary_fits():
    candidates = [{"bandwidth": 1}, {"bandwidth": 2}]
    assert not list(KernelDensity(bounds=(0, 3))._fit_path(candidates, [[1]], None, []))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"bandwidth": [1, 2, 3]}, r"bandwidth has shape \(3,\)"),
        ({"bandwidth": [1, 0]}, "bandwidth must be positive"),
        ({"bandwidth": [1, np.nan]}, "bandwidth must be finite"),
        ({"bandwidth": ["a", "b"]}, "bandwidth must hold numbers"),
        ({"bandwidth": [[1, 1], [1, 1]]}, "positive definite"),
        ({"bandwidth": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({"bandwidth": [1, 2], "metric": "haversine"}, "plain norm"),
        ({"bandwidth": "cv-ls", "metric": "haversine"}, "plain norm"),
        ({"bandwidth": "adaptive", "n_neighbors": 11}, "n_neighbors=11"),
        ({"metric": "mahalanobis"}, "needs.*'V'.* or .*'VI'"),
        ({"metric": "minkowski", "metric_params": {"p": 0}}, "> 0"),
        ({"metric": "minkowski", "metric_params": {"w": [1, -1]}}, "negative"),
        ({"metric": "mahalanobis", "metric_params": {"VI": [[1, 2], [2, 1]]}}, "semi-definite"),
        ({"metric": "mahalanobis", "metric_params": {"V": [[1, 1], [1, 1]]}}, "definite"),
        ({"metric_params": {"p": 1}}, "does not take"),
        ({"metric": "haversine", "algorithm": "kd_tree"}, "kd_tree"),
        ({"metric": "haversine", "kernel": "parzen"}, "is a norm"),
    ],
)
def test_bad_settings_are_explained(parameters, message):
    with pytest.raises(ValueError, match=message):
        KernelDensity(**parameters).fit(normal(10, 2))


def test_methods_that_do_not_apply_say_so():
    with pytest.raises(NotFittedError):
        KernelDensity().sample()
    assert not hasattr(KernelDensity(), "tree_")
    model = KernelDensity().fit(normal(10, 2))
    with pytest.raises(ValueError, match="one column"):
        model.cdf(normal(3, 2))
    with pytest.raises(ValueError, match="n_samples"):
        model.sample(-1)
