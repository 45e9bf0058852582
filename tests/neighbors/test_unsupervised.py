import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.cluster import DBSCAN

from skcourse import NearestNeighbors

rng = np.random.default_rng(0)
X, QUERIES = rng.normal(size=(300, 4)), rng.normal(size=(90, 4))


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev", "cosine", "canberra"])
@pytest.mark.parametrize("share", [0, 0.01, 0.4, 1])
def test_a_radius_holds_the_rows_within_it(algorithm, metric, share):
    table = cdist(QUERIES, X, metric)
    radius = np.quantile(table, share) * (1 + 1e-9)
    model = NearestNeighbors(radius=radius, metric=metric, algorithm=algorithm).fit(X)
    for line, distances, rows in zip(table, *model.radius_neighbors(QUERIES), strict=True):
        assert rows.tolist() == np.flatnonzero(line <= radius).tolist()
        np.testing.assert_allclose(distances, line[rows], atol=1e-12)


@pytest.mark.parametrize("queries", [None, QUERIES])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_the_graphs_are_the_built_ins(queries, form, mode):
    ours, theirs = (kind().fit(form(X)) for kind in (NearestNeighbors, neighbors.NearestNeighbors))
    for method in ("kneighbors_graph", "radius_neighbors_graph"):
        found, expected = (getattr(one, method)(queries, mode=mode) for one in (ours, theirs))
        np.testing.assert_allclose(found.toarray(), expected.toarray(), atol=1e-9)


def test_results_can_be_sorted_and_each_query_can_have_its_radius():
    radii = np.linspace(0, 2, len(QUERIES))
    found = NearestNeighbors().fit(X).radius_neighbors(QUERIES, radii, sort_results=True)[0]
    for line, radius, distances in zip(cdist(QUERIES, X), radii, found, strict=True):
        np.testing.assert_allclose(distances, np.sort(line[line <= radius]))


def test_a_row_exactly_on_the_radius_is_inside():
    model = NearestNeighbors(radius=5).fit([[3, 4], [0, 6], [0, 0]])
    assert model.radius_neighbors([[0, 0]], return_distance=False)[0].tolist() == [0, 2]


@pytest.mark.parametrize("p", [1, 2, 3, 4, 5, 7, 10])
@pytest.mark.parametrize("unit", [1, 0.25])
@pytest.mark.parametrize(
    ("algorithm", "store"), [("brute", np.array), ("kd_tree", np.array), ("auto", sparse.csr_array)]
)
def test_no_root_moves_a_row_off_the_radius(p, unit, algorithm, store):
    grid = np.indices((8, 8, 8)).reshape(3, -1).T
    model = NearestNeighbors(p=p, algorithm=algorithm).fit(store(grid * float(unit)))
    powers = (grid**p).sum(axis=1)
    for radius in range(1, 8):
        distances, rows = model.radius_neighbors(store(np.zeros((1, 3))), radius * unit)
        assert sorted(rows[0]) == np.flatnonzero(powers <= radius**p).tolist()
        assert distances[0].max() == radius * unit


def test_its_graph_feeds_scikit_learn():
    graph = NearestNeighbors(radius=0.9).fit(X).radius_neighbors_graph(X, None, "distance", True)
    clusters = DBSCAN(0.9, metric="precomputed").fit_predict(graph)
    assert clusters.tolist() == DBSCAN(0.9).fit_predict(X).tolist()


@pytest.mark.parametrize("radius", [-1, np.nan, "far", [1, 2]])
def test_a_bad_radius_is_named(radius):
    with pytest.raises(ValueError, match="radius"):
        NearestNeighbors().fit(X).radius_neighbors(QUERIES, radius)


def test_negative_precomputed_distances_are_refused():
    model = NearestNeighbors(n_neighbors=1, metric="precomputed").fit(cdist(X[:3], X[:3]))
    with pytest.raises(ValueError, match=r"(?i)negative"):
        model.kneighbors(sparse.csr_array([[1, -2, 3.0]]))


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("radius", [0, 3, 5, 1e200, np.inf])
def test_float32_products_lose_no_row_on_the_radius(offset, radius):
    rows = np.random.default_rng(1).integers(0, 3, (601, 20)).astype(float)
    rows[5], rows[9, 0] = rows[6], 1e15
    model = NearestNeighbors(radius=radius, algorithm="brute").fit(rows + offset)
    table = cdist(rows, rows) + np.diag(np.full(len(rows), np.nan))
    found = model.radius_neighbors(sort_results=True, return_distance=False)
    for line, own in zip(table, found, strict=True):
        assert own.tolist() == np.argsort(line, kind="stable")[: np.sum(line <= radius)].tolist()
