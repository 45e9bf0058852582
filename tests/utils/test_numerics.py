"""The compiled building blocks against NumPy's plain formulas."""

import numpy as np
import pytest
from scipy import sparse

from skcourse._utils.cholesky import cholesky, cholesky_solve
from skcourse._utils.copies import distinct_rows
from skcourse._utils.threads import thread_budget
from skcourse.kernels import RBF
from skcourse.kernels._vectors import scaled_squared_distances


def squared_distances(X, Z):
    return ((X[:, None] - Z) ** 2).sum(axis=2)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("layout", ["centred", "far from the origin", "two far clusters"])
@pytest.mark.parametrize(("n", "m", "width"), [(1, 1, 1), (130, 257, 3), (700, 520, 9)])
def test_pairwise_work_equals_plain_differences(n, m, width, layout, convert):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(n + m, width))
    if layout != "centred":
        points += 1e9 if layout == "far from the origin" else rng.choice([0, 1e7], (n + m, 1))
    X, Z, weights = points[:n], points[n:], rng.normal(size=(m, 3))
    expected = squared_distances(X, Z)
    gram, X, Z = np.exp(-0.3 * expected), convert(X), convert(Z)
    with thread_budget(2):
        np.testing.assert_allclose(scaled_squared_distances(X, Z, 2.0), 2 * expected, 1e-11, 1e-11)
        np.testing.assert_allclose(RBF(0.3).gram(X, Z), gram, 0, 1e-12)
        for columns in (weights, weights[:, 0]):
            np.testing.assert_allclose(
                RBF(0.3).weighted_sum(X, Z, columns), gram @ columns, 0, 1e-11
            )


@pytest.mark.parametrize("n_columns", [20, 40])  # only wide rows are mirrored
def test_a_gram_matrix_is_filled_whole(n_columns):
    X = np.random.default_rng(0).normal(size=(900, n_columns))
    with thread_budget(2):
        gram = RBF(0.1).gram(X, X)
    np.testing.assert_allclose(gram, np.exp(-0.1 * squared_distances(X, X)), 0, 1e-13)


@pytest.mark.parametrize("n", [1, 128, 450])
def test_cholesky(n, monkeypatch):
    monkeypatch.setattr("skcourse._utils.cholesky._LARGEST_CALL", 200)
    rng = np.random.default_rng(0)
    root, shift, rhs = rng.normal(size=(n, n)), rng.uniform(1, 2, n), rng.normal(size=n)
    with thread_budget(2):
        solution = cholesky_solve(cholesky(root @ root.T, shift), rhs)
    np.testing.assert_allclose((root @ root.T + np.diag(shift)) @ solution, rhs, atol=1e-10)
    with pytest.raises(np.linalg.LinAlgError):
        cholesky(-root @ root.T, 0.0)


def test_distinct_rows_depend_on_content_alone():
    rng = np.random.default_rng(0)
    table, weight = rng.integers(0, 3, (200, 4)).astype(float), rng.integers(0, 3, 200) * 1.0
    results = []
    for order in (np.arange(200), rng.permutation(200)):
        merged = distinct_rows(table[order, :3], table[order, 3], weight[order])
        results.append(np.column_stack([table[order][merged.first], merged.weight]))
    np.testing.assert_array_equal(*results)
    rows, counts = np.unique(table.repeat(weight.astype(int), axis=0), axis=0, return_counts=True)
    np.testing.assert_array_equal(np.unique(results[0], axis=0), np.column_stack([rows, counts]))
