"""KNeighborsDensity against k / (n V), written out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist

from skcourse.density import KNeighborsDensity

BALLS_IN_SPACE = {"euclidean": 4 / 3 * np.pi, "cityblock": 4 / 3, "chebyshev": 8}


def normal(n_rows, n_columns, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))


@pytest.mark.parametrize("metric", BALLS_IN_SPACE)
@pytest.mark.parametrize("k", [1, 7, 120])
def test_agrees_with_the_formula_on_repeated_rows(metric, k):
    X, queries, counts = normal(80, 3), normal(30, 3, seed=1), np.arange(80) % 4
    radius = np.sort(cdist(queries, X.repeat(counts, axis=0), metric))[:, k - 1]
    expected = k / (120 * BALLS_IN_SPACE[metric] * radius**3)
    model = KNeighborsDensity(k, metric=metric).fit(X, sample_weight=counts)
    assert_allclose(np.exp(model.score_samples(queries)), expected, rtol=1e-10)
    assert model.score(queries) == pytest.approx(np.log(expected).sum())


def test_equal_shares_act_as_no_weights():
    X = normal(49, 2)
    shares = KNeighborsDensity().fit(X, sample_weight=np.full(49, 1 / 49))
    assert shares.n_neighbors_ == 7
    assert_allclose(shares.score_samples(X), KNeighborsDensity(7).fit(X).score_samples(X))


def test_the_ball_grows_past_any_number_of_light_rows():
    X, weight = np.arange(102.0)[:, None], np.append(np.full(100, 0.001), [100, 100])
    model = KNeighborsDensity(2).fit(X, sample_weight=weight)
    assert np.exp(model.score([[0]])) == pytest.approx(2 / (200.1 * 200))


def test_converges_to_the_true_density():
    model, queries = KNeighborsDensity(1000).fit(normal(20_000, 1)), np.array([[-1], [0], [0.5]])
    assert_allclose(np.exp(model.score_samples(queries)), stats.norm.pdf(queries[:, 0]), rtol=0.1)


def test_copies_at_the_query_give_a_finite_density():
    model = KNeighborsDensity(2).fit([[0], [0], [0], [4]])
    assert np.exp(model.score([[0]])) == pytest.approx(3 / (4 * 8))
    with pytest.warns(UserWarning, match="all equal"):
        model.fit([[2], [2], [2]])
    assert np.exp(model.score([[2]])) == pytest.approx(1 / 2)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_volumes_beyond_the_range_of_floats(scale):
    X = normal(40, 30)
    expected = KNeighborsDensity().fit(X).score_samples(X) - 30 * np.log(scale)
    assert_allclose(KNeighborsDensity().fit(X * scale).score_samples(X * scale), expected)


def test_more_neighbours_than_rows_is_explained():
    with pytest.raises(ValueError, match=r"n_neighbors=5.*n_samples=3"):
        KNeighborsDensity(5).fit(normal(3, 2))
