"""The compiled parts of the neighbour search against NumPy, at sizes that leave remainders."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skcourse._native import neighbors as native
from skcourse._native.sparse_neighbors import SparseRows, sparse_minkowski
from skcourse._spatial.index import Index
from skcourse._spatial.metrics import Metric
from skcourse._spatial.top_k import lowest
from tests.neighbors.routes import forced


def best(values, k):
    rows = np.argsort(values, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(values, rows, axis=1), rows


@pytest.mark.parametrize("k", [1, 2, 7, 48, 49, 130])
@pytest.mark.parametrize("n_queries", [0, 5])
def test_heaps_keep_the_lowest_values_and_then_the_first_rows(k, n_queries):
    rng = np.random.default_rng(k)
    values = rng.choice([*range(20), np.inf, np.nan], (n_queries, 130))
    expected = best(np.where(np.isnan(values), np.inf, values), k)
    by_blocks, shuffled = native.Heaps(n_queries, k), native.Heaps(n_queries, k)
    for start, stop in [(61, 130), (0, 0), (0, 61)]:
        by_blocks.push_block(values[:, start:stop].copy(), start)
    rows = rng.permuted(np.tile(np.arange(130), (n_queries, 1)), axis=1)
    shuffled.push_candidates(np.take_along_axis(values, rows, axis=1), rows)
    assert_array_equal(by_blocks.sorted(), expected)
    assert_array_equal(shuffled.sorted(), expected)
    assert_array_equal(lowest(values, k), expected)


def test_copies_of_tied_groups_interleave():
    heaps, starts, copies = native.Heaps(1, 4), np.array([0, 3, 5, 6]), np.array([0, 3, 5, 1, 4, 2])
    heaps.push_copies(np.array([[0.0, 1, 1]]), np.array([[2, 0, 1]]), starts, copies)
    assert_array_equal(heaps.sorted(), ([[0, 1, 1, 1]], [[2, 0, 1, 3]]))


@pytest.mark.parametrize("width", [1, 5, 128, 261])
@pytest.mark.parametrize("shape", [(1, 0), (1, 16), (1, 37), (3, 1), (3, 19)])
def test_sums_over_the_columns(width, shape):
    rng = np.random.default_rng(width)
    queries, X, weights = (
        rng.normal(size=(3, width)),
        rng.normal(size=(9, width)),
        rng.random(width),
    )
    rows = rng.integers(0, 9, shape)
    gaps = np.abs(queries[:, None] - X[rows])
    for p in (0.5, 1, 2, 3, 4, 4.5):
        expected = (gaps**p @ weights) ** (1 / p)
        assert_allclose(native.minkowski(queries, X, rows, weights, p), expected, 1e-13)
    assert_array_equal(native.minkowski(queries, X, rows, weights, np.inf), gaps.max(axis=2))
    assert_allclose(
        native.products(queries, X, rows), (queries[:, None] * X[rows]).sum(2), 0, 1e-12
    )
    assert_allclose(native.squared_norms(X), (X**2).sum(axis=1), 1e-13)
    X[X > 1], queries[queries > 1] = np.nan, np.nan
    expected = np.nansum((queries[:, None] - X[rows]) ** 2, axis=2)
    assert_allclose(native.known_squares(queries, X, rows), expected, 1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_a_pair_has_one_distance_whether_or_not_queries_share_their_rows(dtype, p):
    rng = np.random.default_rng(0)
    queries, X = rng.normal(size=(5, 300)), rng.normal(size=(21, 300)).astype(dtype)
    rows, weights = np.tile(np.arange(21), (5, 1)), rng.random(300)
    shared, own = (native.minkowski(queries, X, lines, weights, p) for lines in (rows[:1], rows))
    assert_array_equal(shared, own)
    assert_array_equal(native.products(queries, X, rows[:1]), native.products(queries, X, rows))


def test_no_queries():
    X, rows = np.ones((2, 3)), np.array([[0, 1]])
    assert native.minkowski(X[:0], X, rows, X[0], 2).shape == (0, 2)
    assert native.standardise(X[:0], X[0], X[0], 1).shape == (0, 3)


@pytest.mark.parametrize("p", [1, 2, 2.5, np.inf])
@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_sparse_distances(p, share):
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(12, 5)) * (rng.random((12, 5)) < share), rng.integers(0, 12, (12, 7))
    stored = SparseRows(sparse.csr_array(X))
    expected = np.linalg.norm(X[:, None] - X[rows], p, axis=2)
    assert_allclose(sparse_minkowski(stored, stored, rows, p), expected, 1e-14)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("k", [1, 9])
@pytest.mark.parametrize("n_queries", [1, 20])
@pytest.mark.parametrize("n_columns", [12, 2**18])
def test_the_inverted_index_keeps_small_distances_and_row_order(p, k, n_queries, n_columns):
    rng = np.random.default_rng(0)
    rows = rng.integers(-2, 3, (80, 12)) * (rng.random((80, 12)) < 0.3)
    rows[::2, 0] += 10**9  # the expansion of a distance into norms and a product would cancel
    stored = sparse.csr_array(rows.astype(float))
    stored.resize((80, n_columns))
    with forced("inverted"):
        found = Index(stored[20:], Metric(p)).query(stored[:n_queries], k)
    expected = best(np.linalg.norm(rows[:n_queries, None] - rows[20:], p, axis=2), k)
    assert_allclose(found[0], expected[0], 1e-14)
    assert_array_equal(found[1], expected[1])


def test_standardising_clips():
    X = np.array([[3, -np.inf, np.nan, 1e300, -9]])
    points = native.standardise(X, np.ones(5), np.full(5, 2.0), 10)
    assert points.tolist() == [[4, -10, 10, 10, -10]]


def packed(points, last, height):
    panels = np.empty((-(-len(points) // height), points.shape[1] + 1, height), np.float32)
    native.pack(points, last, panels, np.arange(len(panels)))
    return panels


@pytest.mark.parametrize(("n_rows", "width"), [(1, 1), (6, 2), (203, 9), (61, 700)])
@pytest.mark.parametrize("n_queries", [0, 1, 45])
@pytest.mark.parametrize("count", [1, 11])
def test_the_lowest_float32_scores(n_rows, width, n_queries, count):
    rng, count = np.random.default_rng(0), min(count, n_rows)
    # Small whole numbers have exact sums, and many ties.
    X, queries = (rng.integers(-3, 4, (n, width)).astype(float) for n in (n_rows, n_queries))
    last = rng.integers(0, 9, n_rows).astype(float)
    panels = packed(X, last, native.TILE_ROWS)
    groups = packed(queries, np.ones(n_queries), native.TILE_QUERIES)
    scores = np.full((len(groups), count, native.TILE_QUERIES), np.inf, np.float32)
    places = np.zeros(scores.shape, np.int32)
    for start, stop in [(0, len(panels) // 2), (len(panels) // 2, len(panels))]:
        native.keep_lowest(groups, panels, start, stop, scores, places)
    found = [array.transpose(0, 2, 1).reshape(-1, count)[:n_queries] for array in (scores, places)]
    assert_array_equal(found, best(queries @ X.T + last, count))

    limits = np.full((len(groups), native.TILE_QUERIES), -np.inf, np.float32)
    limits.ravel()[:n_queries] = 2
    expected = np.argwhere(queries @ X.T + last < 2).tolist()
    for room in (1, len(expected) + 1):
        pairs = np.empty((room, 2), np.int32)
        assert native.list_below(groups, panels, limits, pairs) == len(expected)
    assert sorted(pairs[:-1].tolist()) == expected
