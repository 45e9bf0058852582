"""Every method of search gives the answer of the plain formula, to the last bit."""

from contextlib import nullcontext

import numpy as np
import pytest
from scipy import sparse

from skcourse._spatial import candidates
from skcourse._spatial.index import Index, choose_route
from skcourse._spatial.metrics import read_metric
from tests.neighbors.routes import forced

FORMULAS = {
    "euclidean": lambda gaps: np.sqrt(sum(gap * gap for gap in gaps)),
    "manhattan": lambda gaps: sum(gaps),
    "chebyshev": lambda gaps: gaps.max(axis=0),
}

DATA = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "ties": lambda rng, shape: rng.integers(0, 3, shape).astype(float),
    "few distinct rows": lambda rng, shape: np.sin(
        np.arange(shape[1]) * rng.integers(0, 4, (shape[0], 1))
    ),
    "all equal": lambda rng, shape: np.full(shape, 0.1),
    "far from the origin": lambda rng, shape: 1.7e9 + rng.normal(size=shape),
    "clusters that float32 cannot resolve": lambda rng, shape: (
        1e7 * rng.integers(0, 8, (shape[0], 1)) + rng.normal(size=shape)
    ),
    "ties that only float64 breaks": lambda rng, shape: (
        rng.integers(0, 2, shape) + 1e-9 * rng.normal(size=shape)
    ),
    "outliers": lambda rng, shape: (
        rng.normal(size=shape) * rng.choice([1, 1, 1, 1e30], (shape[0], 1))
    ),
    "mixed units": lambda rng, shape: rng.normal(size=shape) * np.geomspace(1e-8, 1e8, shape[1]),
    "sorted": lambda rng, shape: np.sort(rng.normal(size=shape), axis=0),
}


def plain_search(X, queries, k, metric="euclidean"):
    distances = FORMULAS[metric](np.abs(queries.T[:, :, None] - X.T[:, None]))
    rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, rows, axis=1), rows


def build_index(X, metric="euclidean", parameters=None, **options):
    return Index(X, read_metric(metric, parameters or {}, X), **options)


def search(route, X, queries, k, *metric, **options):
    with forced(route):
        return build_index(X, *metric, **options).query(queries, k)


def assert_found(actual, expected):
    np.testing.assert_array_equal(actual[1], expected[1])
    np.testing.assert_array_equal(actual[0], expected[0])


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize("metric", FORMULAS)
@pytest.mark.parametrize("width", [1, 3, 17])
def test_every_method_matches_the_formula(kind, metric, width):
    rng = np.random.default_rng(width)
    X, queries = DATA[kind](rng, (523, width)), DATA[kind](rng, (35, width))
    queries[:5] = X[:5]
    distances, rows = plain_search(X, queries, len(X), metric)
    for route in ("scan", "tree", "merged", *["products"] * (metric == "euclidean")):
        for k in (1, 7, 40, len(X)):
            assert_found(search(route, X, queries, k, metric), (distances[:, :k], rows[:, :k]))


@pytest.mark.parametrize("seed", range(20))
def test_any_shape_matches_the_formula(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_queries, width = rng.integers(1, [250, 300, 24])
    make = list(DATA.values())[seed % len(DATA)]
    X, queries = make(rng, (n_rows, width)), make(rng, (n_queries, width))
    k = min(rng.integers(1, 12), n_rows)
    expected = plain_search(X, queries, k)
    assert_found(build_index(X).query(queries, k), expected)
    for route in ("tree", "products"):
        assert_found(search(route, X, queries, k, leaf_size=1 + seed), expected)


@pytest.mark.parametrize("kind", DATA)
def test_long_lists_of_candidates_match_the_formula(kind):
    rng = np.random.default_rng(0)
    X, queries = DATA[kind](rng, (1501, 5)), DATA[kind](rng, (100, 5))
    assert_found(search("products", X, queries, 120), plain_search(X, queries, 120))


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize("metric", ["manhattan", "euclidean"])
def test_sparse_rows_match_the_formula_for_any_k(kind, metric):
    rng = np.random.default_rng(0)
    X = DATA[kind](rng, (1100, 9)) * (rng.random((1100, 9)) < 0.4)
    stored = sparse.csr_array(X)
    distances, rows = plain_search(X[300:], X[:350], 800, metric)
    for route, k in [("inverted", 1), ("inverted", 49), ("inverted", 400), ("scan", 401)]:
        found = search(route, stored[300:], stored[:350], k, metric)
        assert_found(found, (distances[:, :k], rows[:, :k]))


@pytest.mark.parametrize(
    ("shape", "metric", "n_queries", "route"),
    [
        ((150, 4), "euclidean", 150, "scan"),
        ((9000, 3), "euclidean", 1, "tree"),
        ((9000, 20), "euclidean", 1, "scan"),
        ((9000, 20), "cosine", 100, "products"),
        ((9000, 20), "manhattan", 100, "scan"),
    ],
)
def test_the_route_follows_the_shape_and_no_earlier_call(shape, metric, n_queries, route):
    X = np.random.default_rng(0).normal(size=shape)
    index = build_index(X, metric)
    before = dict(vars(index))
    index.query(X[:150], 3)
    assert choose_route(index.rows, "auto", n_queries, 3)[0] == route
    assert vars(index) == before


@pytest.mark.parametrize("k", [1, 5, 400, 3000])
def test_many_copies_are_searched_once_and_listed_in_row_order(k):
    rng = np.random.default_rng(0)
    X, queries = rng.integers(-1, 2, (3000, 3)) * 1.0, rng.integers(-2, 3, (40, 3)) / 2
    X[::2] *= -1  # 0.0 and −0.0 are equal, and their bytes differ
    index = build_index(X)
    assert index.rows.n_rows == 27
    assert_found(index.query(queries, k), plain_search(X, queries, k))


def test_a_sparse_matrix_of_zeros():
    for metric, distance in [("euclidean", 0), ("cosine", 1)]:
        zeros = sparse.csr_array((100, 10**4))
        distances, rows = build_index(zeros, metric).query(zeros[:1], 2)
        assert (distances.tolist(), rows.tolist()) == ([[distance] * 2], [[0, 1]])


def test_queries_come_back_in_their_own_order():
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(200, 2)), rng.normal(size=(2500, 2))
    index = build_index(X, algorithm="kd_tree")
    assert_found(index.query(queries, 3), plain_search(X, queries, 3))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_ordinary_data_needs_no_scan(monkeypatch, metric, algorithm):
    X = 1e3 + np.random.default_rng(0).normal(size=(3000, 6))
    X[0] = 1e15
    monkeypatch.setattr(candidates, "scan", None)
    monkeypatch.setattr("skcourse._spatial.index.scan", None)
    rows = build_index(X, metric, algorithm=algorithm).query(X[1:99], 5)[1]
    np.testing.assert_array_equal(rows[:, 0], np.arange(1, 99))


@pytest.mark.parametrize("scale", [1e-300, 1e-200, 1e200, 1e300])
@pytest.mark.parametrize("p", [1, 2, 3, 20, 60])
@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_powers_neither_overflow_nor_underflow(scale, p, algorithm):
    X = np.random.default_rng(0).normal(size=(150, 4))
    expected = np.sort((np.abs(X[:20, None] - X) ** p).sum(axis=2) ** (1 / p))[:, :4]
    with forced("products") if (p, algorithm) == (2, "brute") else nullcontext():
        index = build_index(X * scale, "minkowski", {"p": p}, algorithm=algorithm)
        np.testing.assert_allclose(index.query(X[:20] * scale, 4)[0] / scale, expected, rtol=1e-12)


@pytest.mark.parametrize("values", ["binary", "real", "tiny", "huge"])
@pytest.mark.parametrize("p", [1, 2, 3, np.inf, "cosine"])
def test_sparse_rows_match_dense_rows_to_the_last_bit(values, p):
    rng = np.random.default_rng(0)
    X = (rng.random((900, 30)) < 0.1) * (1.0 if values == "binary" else rng.normal(size=(900, 30)))
    X *= {"tiny": 1e-200, "huge": 1e200}.get(values, 1)
    X[3] = 0
    X[12:, 7] = 0  # a column that only the queries use
    metric, stored = ["cosine"] if p == "cosine" else ["minkowski", {"p": p}], sparse.csr_array(X)
    found = search("scan" if p in (3, np.inf) else "inverted", stored[12:], stored[:90], 6, *metric)
    assert_found(found, build_index(X[12:], *metric).query(X[:90], 6))


def test_very_wide_sparse_rows_stay_sparse():
    columns = [0, 10**7 - 1, 5, 10**7 - 1]
    X = sparse.csr_array(([3.0, 4, 1, 4], columns, [0, 2, 3, 4]), shape=(3, 10**7))
    distances, rows = build_index(X).query(X[[2]], 3)
    assert rows.tolist() == [[2, 0, 1]]
    np.testing.assert_allclose(distances, [[0, 3, 17**0.5]])


@pytest.mark.parametrize("route", ["scan", "tree", "products"])
def test_a_query_that_overflowed_is_infinitely_far_from_rows_that_exist(route):
    X = np.random.default_rng(0).normal(size=(99, 2))
    distances, rows = search(route, X, np.array([[np.nan, 0], [np.inf, -np.inf]]), 2)
    assert (distances == np.inf).all()
    assert rows.tolist() == [[0, 1]] * 2


def test_impossible_requests_are_refused():
    index = build_index(np.eye(3))
    with pytest.raises(ValueError, match="4 neighbours among 3"):
        index.query(np.eye(3), 4)
    with pytest.raises(ValueError, match="2 columns"):
        index.query(np.eye(2), 1)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_fairly_full_sparse_rows_are_searched_as_a_table(metric):
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.random((600, 40)) * (rng.random((600, 40)) < 0.4))
    index = build_index(X, metric)
    assert isinstance(index.rows.X, np.ndarray)
    assert_found(index.query(X, 7), search("inverted", X, X, 7, metric))
