"""Every method of search gives the answer of the plain formula, to the last bit."""

import numpy as np
import pytest
from scipy import sparse

from skcourse.neighbors import _dense
from skcourse.neighbors._dense import DenseIndex, Method
from skcourse.neighbors._metrics import build_index
from skcourse.neighbors._search import MergedIndex
from skcourse.neighbors._sparse import SparseCosineIndex, SparseMinkowskiIndex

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
    for algorithm in ("kd_tree", "brute"):
        index = build_index(X, metric, method=Method(algorithm))
        for k in (1, 7, 40, len(X)):
            assert_found(index.query(queries, k), (distances[:, :k], rows[:, :k]))


@pytest.mark.parametrize("seed", range(20))
def test_any_shape_matches_the_formula(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_queries, width = rng.integers(1, [250, 300, 24])
    make = list(DATA.values())[seed % len(DATA)]
    X, queries = make(rng, (n_rows, width)), make(rng, (n_queries, width))
    k = min(rng.integers(1, 12), n_rows)
    for algorithm in ("auto", "kd_tree", "brute"):
        index = build_index(X, method=Method(algorithm, leaf_size=1 + seed))
        assert_found(index.query(queries, k), plain_search(X, queries, k))


@pytest.mark.parametrize("kind", DATA)
def test_long_lists_of_candidates_match_the_formula(kind):
    rng = np.random.default_rng(0)
    X, queries = DATA[kind](rng, (1501, 5)), DATA[kind](rng, (100, 5))
    index = build_index(X, method=Method("brute"))
    assert_found(index.query(queries, 120), plain_search(X, queries, 120))


@pytest.mark.parametrize("kind", ["normal", "ties", "sorted"])
def test_long_lists_are_carried_from_one_block_of_rows_to_the_next(monkeypatch, kind):
    monkeypatch.setattr(_dense, "_SCORES_AT_ONCE", 1)
    rng = np.random.default_rng(0)
    X, queries = DATA[kind](rng, (3001, 12)), DATA[kind](rng, (20, 12))
    if kind == "normal":  # a scan would make up for wrong candidates
        monkeypatch.setattr(DenseIndex, "scan", None)
    index = build_index(X, method=Method("brute"))
    assert_found(index.query(queries, 90), plain_search(X, queries, 90))


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize(("metric", "p"), [("manhattan", 1), ("euclidean", 2)])
def test_sparse_rows_match_the_formula_for_any_k(kind, metric, p):
    rng = np.random.default_rng(0)
    X = DATA[kind](rng, (1100, 9)) * (rng.random((1100, 9)) < 0.4)
    index = SparseMinkowskiIndex(sparse.csr_array(X[300:]), p)
    distances, rows = plain_search(X[300:], X[:350], 800, metric)
    for k in (1, 48, 49, 400, 401):
        assert_found(index.query(sparse.csr_array(X[:350]), k), (distances[:, :k], rows[:, :k]))


def test_the_answers_stay_the_same_when_scans_give_way_to_candidates():
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(1500, 8)), rng.normal(size=(9, 8))
    index, has_candidates = build_index(X), []
    for _ in range(5):
        assert_found(index.query(queries, 3), plain_search(X, queries, 3))
        has_candidates.append(index._source is not None)
    assert has_candidates == [False, False, False, True, True]


@pytest.mark.parametrize("k", [1, 5, 400, 3000])
def test_many_copies_are_searched_once_and_listed_in_row_order(k):
    rng = np.random.default_rng(0)
    X, queries = rng.integers(-1, 2, (3000, 3)) * 1.0, rng.integers(-2, 3, (40, 3)) / 2
    X[::2] *= -1  # 0.0 and −0.0 are equal, and their bytes differ
    index = build_index(X)
    assert isinstance(index, MergedIndex)
    assert_found(index.query(queries, k), plain_search(X, queries, k))


def test_a_sparse_matrix_of_zeros():
    for metric, distance in [("euclidean", 0), ("cosine", 1)]:
        zeros = sparse.csr_array((100, 10**4))
        distances, rows = build_index(zeros, metric).query(zeros[:1], 2)
        assert (distances.tolist(), rows.tolist()) == ([[distance] * 2], [[0, 1]])


def test_queries_come_back_in_their_own_order():
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(200, 2)), rng.normal(size=(2500, 2))
    index = build_index(X, method=Method("kd_tree"))
    assert_found(index.query(queries, 3), plain_search(X, queries, 3))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_ordinary_data_needs_no_scan(monkeypatch, metric, algorithm):
    X = 1e3 + np.random.default_rng(0).normal(size=(3000, 6))
    X[0] = 1e15
    monkeypatch.setattr(DenseIndex, "scan", None)
    rows = build_index(X, metric, method=Method(algorithm)).query(X[1:99], 5)[1]
    np.testing.assert_array_equal(rows[:, 0], np.arange(1, 99))


@pytest.mark.parametrize("scale", [1e-300, 1e-200, 1e200, 1e300])
@pytest.mark.parametrize("p", [1, 2, 3, 20, 60])
@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_powers_neither_overflow_nor_underflow(scale, p, algorithm):
    X = np.random.default_rng(0).normal(size=(150, 4))
    expected = np.sort((np.abs(X[:20, None] - X) ** p).sum(axis=2) ** (1 / p))[:, :4]
    index = build_index(X * scale, "minkowski", {"p": p}, Method(algorithm))
    np.testing.assert_allclose(index.query(X[:20] * scale, 4)[0] / scale, expected, rtol=1e-12)


@pytest.mark.parametrize("values", ["binary", "real", "tiny", "huge"])
@pytest.mark.parametrize("p", [1, 2, 3, np.inf, "cosine"])
def test_sparse_rows_match_dense_rows_to_the_last_bit(values, p):
    rng = np.random.default_rng(0)
    X = (rng.random((900, 30)) < 0.1) * (1.0 if values == "binary" else rng.normal(size=(900, 30)))
    X *= {"tiny": 1e-200, "huge": 1e200}.get(values, 1)
    X[3] = 0
    X[12:, 7] = 0  # a column that only the queries use
    if p == "cosine":
        index, dense = SparseCosineIndex(sparse.csr_array(X[12:])), build_index(X[12:], "cosine")
    else:
        index = SparseMinkowskiIndex(sparse.csr_array(X[12:]), p)
        dense = build_index(X[12:], "minkowski", {"p": p})
    assert_found(index.query(sparse.csr_array(X[:90]), 6), dense.query(X[:90], 6))


def test_very_wide_sparse_rows_stay_sparse():
    columns = [0, 10**7 - 1, 5, 10**7 - 1]
    X = sparse.csr_array(([3.0, 4, 1, 4], columns, [0, 2, 3, 4]), shape=(3, 10**7))
    distances, rows = build_index(X).query(X[[2]], 3)
    assert rows.tolist() == [[2, 0, 1]]
    np.testing.assert_allclose(distances, [[0, 3, 17**0.5]])


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_a_query_that_overflowed_is_infinitely_far_from_rows_that_exist(algorithm):
    index = build_index(np.random.default_rng(0).normal(size=(99, 2)), method=Method(algorithm))
    distances, rows = index.query(np.array([[np.nan, 0], [np.inf, -np.inf]]), 2)
    assert (distances == np.inf).all()
    assert rows.tolist() == [[0, 1]] * 2


def test_impossible_requests_are_refused():
    index = build_index(np.eye(3))
    with pytest.raises(ValueError, match="4 neighbours among 3"):
        index.query(np.eye(3), 4)
    with pytest.raises(ValueError, match="2 columns"):
        index.query(np.eye(2), 1)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_fairly_full_sparse_rows_answer_alike_before_and_after_they_are_made_dense(metric):
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.random((600, 40)) * (rng.random((600, 40)) < 0.4))
    index, expected = build_index(X, metric), build_index(X.toarray(), metric).query(X, 7)
    for n_queries in (3, 600, 3):
        found = index.query(X[:n_queries], 7)
        np.testing.assert_allclose(found[0], expected[0][:n_queries], atol=1e-15)
        np.testing.assert_array_equal(found[1], expected[1][:n_queries])
