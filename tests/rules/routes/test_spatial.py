"""Every route of the searches and the window sums, forced on the same degenerate tables."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

import skcourse as sk
from skcourse._spatial import window_sums
from skcourse.smoothing._local_fit import Smoother
from tests.neighbors.routes import forced
from tests.rules.routes.tables import TABLES, labels, targets

on_tables = pytest.mark.parametrize("table", TABLES)


def neighbour_answers(route, X, metric, radius):
    y, weight = labels(X, 3), np.arange(len(X)) % 3
    rows = sparse.csr_array(X) if route == "inverted" else X
    with forced(route):
        search = sk.NearestNeighbors(metric=metric).fit(rows)
        voter = sk.KNeighborsClassifier(metric=metric, distance_ties="share").fit(rows, y, weight)
        within = [np.concatenate(part) for part in search.radius_neighbors(rows, radius)]
        return *search.kneighbors(), *within, voter.predict_proba(rows)


@on_tables
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "sqeuclidean"])
def test_every_search_finds_the_same_neighbours_to_the_last_bit(table, metric):
    X = TABLES[table]
    radius = sk.NearestNeighbors(metric=metric).fit(X).kneighbors()[0][0, -1]  # rows lie on it
    expected = neighbour_answers("scan", X, metric, radius)
    for route in ["tree", "merged", "inverted", *["products"] * (metric != "manhattan")]:
        for found, wanted in zip(
            neighbour_answers(route, X, metric, radius), expected, strict=True
        ):
            assert_array_equal(found, wanted, err_msg=route)


def with_far_queries(X):
    return np.vstack([X, X[:9] + 0.05, X[:3] + 30])


@on_tables
@pytest.mark.parametrize("bandwidth", [0.1, 3.0])
@pytest.mark.parametrize(
    ("route", "n_columns"),
    [
        ("formula", None),
        ("tree", None),
        ("all_pairs", None),
        ("nodes", 1),
        ("grid", 1),
        ("grid", 2),
    ],
)
def test_every_window_sum_gives_the_gaussian_density(table, bandwidth, route, n_columns):
    X, rtol = TABLES[table][:, :n_columns], 1e-2 if route == "grid" else 0
    queries = with_far_queries(X)
    logs = logsumexp(-cdist(queries, X, "sqeuclidean") / (2 * bandwidth**2), axis=1)
    expected = logs - np.log(len(X)) - X.shape[1] / 2 * np.log(2 * np.pi * bandwidth**2)
    with (
        mock.patch.object(window_sums, "choose_route", return_value=route) as chosen,
        mock.patch.object(window_sums.WindowSums, "suits_tree", route != "formula"),
    ):
        found = sk.KernelDensity(bandwidth=bandwidth, rtol=rtol).fit(X).score_samples(queries)
    assert chosen.called
    assert_allclose(found, expected, 1e-12, rtol + 1e-10)


@on_tables
@pytest.mark.parametrize("bandwidth", [0.1, 3.0])
@pytest.mark.parametrize(
    ("route", "n_columns"), [("tree", None), ("all_pairs", None), ("nodes", 1)]
)
def test_every_window_sum_gives_the_weighted_mean(table, bandwidth, route, n_columns):
    X, y = TABLES[table][:, :n_columns], targets(TABLES[table])
    queries = with_far_queries(X)
    logs = -cdist(queries, X, "sqeuclidean") / (2 * bandwidth**2)
    with mock.patch.object(Smoother, "choose_route", return_value=route) as chosen:
        found = sk.NadarayaWatsonRegressor(bandwidth=bandwidth).fit(X, y).predict(queries)
    assert chosen.called
    assert_allclose(found, np.exp(logs - logsumexp(logs, axis=1, keepdims=True)) @ y, 0, 1e-8)
