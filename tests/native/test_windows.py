"""The sums over a tree against NumPy, at sizes that leave every remainder in a vector loop."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skcourse._native import windows as native
from skcourse._native.local_fit import LocalFit
from skcourse._spatial.tree import build_tree
from skcourse._spatial.windows import WINDOWS
from tests.density.formulas import PROFILES

SIZES = [1, 2, 3, 7, 8, 9, 17, 33, 131]
DEPTH = 80.0


def log_sums(tree, queries, widths, p, name, scales, **options):
    out = np.empty((len(queries), len(scales)))
    near = native.Neighbourhood(tree, widths, p, WINDOWS[name].code, DEPTH, **options)
    native.log_sums(near, queries, np.array(scales), out)
    return out


@pytest.mark.parametrize("name", PROFILES)
def test_each_profile_follows_its_formula_up_to_its_edge(name):
    t, rows = np.append(np.arange(200) / 64, 1e100), np.zeros((523, 1))
    tree = build_tree(rows, np.full(523, 1 / 523), np.ones(1), leaf_size=523)
    found = log_sums(tree, 3 * t[:, None], np.ones(1), 2, name, [3.0])
    assert_allclose(np.exp(found[:, 0]), PROFILES[name](t), rtol=1e-12)


@pytest.mark.parametrize("name", PROFILES)
@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize("d", [1, 3])
def test_sums_with_radii_and_without_copies(name, p, d):
    rng, scales = np.random.default_rng(0), [0.7, 2.0]
    for n in SIZES:
        X, widths = rng.normal(size=(n, d)), rng.uniform(1, 2, d)
        weights, radii = rng.uniform(1, 2, (2, n))
        queries = np.vstack([X[:2], rng.normal(size=(3, d))])
        t = np.linalg.norm((queries[:, None] - X) / widths, p, axis=2) / radii
        tree = build_tree(X, weights, widths, radii, leaf_size=19)
        for skips in (False, True):
            heights = [PROFILES[name](t / h) * ((t > 0) | (not skips)) for h in scales]
            found = log_sums(tree, queries, widths, p, name, scales, skips_copies=skips)
            assert_allclose(np.exp(found), (heights @ weights).T, rtol=1e-11)
    assert log_sums(tree, queries[:0], widths, p, name, scales).shape == (0, 2)


@pytest.mark.parametrize("name", ["tophat", "parzen"])
@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@pytest.mark.parametrize("leaf_size", [1, 8, 500])
@pytest.mark.parametrize("scales", [[1.0], [2.0, 3.0], [50.0]])
def test_a_flat_window_counts_the_boxes_inside_it_and_keeps_its_edge(name, p, leaf_size, scales):
    rng = np.random.default_rng(0)
    X, weights = rng.integers(-3, 4, (131, 2)) * 1.0, rng.uniform(1, 2, 131)
    # Whole powers are exact, and roots are not: with AVX-512, NumPy's cube root of 27 is below 3.
    sizes = np.abs(X[:, None] - X).astype(int)
    powers, degree = (sizes.max(axis=2), 1) if p == np.inf else ((sizes**p).sum(axis=2), p)
    tree = build_tree(X, weights, np.ones(2), leaf_size=leaf_size)
    for skips in (False, True):
        counts = (powers > 0) | (not skips)
        heights = [PROFILES[name](powers / int(h) ** degree) * counts for h in scales]
        found = log_sums(tree, X, np.ones(2), p, name, scales, skips_copies=skips)
        assert_allclose(np.exp(found), (heights @ weights).T, rtol=1e-13)


def test_a_tree_holds_each_row_once_even_where_a_leaf_is_empty():
    X = np.random.default_rng(0).normal(size=(33, 2))
    tree = build_tree(X, np.ones(33), np.ones(2), leaf_size=1)
    assert sorted(tree.order) == list(range(33))
    assert (np.diff(tree.starts) == 0).any()
    expected = np.exp(-0.5 * np.square(X[:, None] - X).sum(axis=2)).sum(axis=1)
    assert_allclose(np.exp(log_sums(tree, X, np.ones(2), 2, "gaussian", [1.0]))[:, 0], expected)


def by_least_squares(X, y, weights, copies, own, kept, widths, is_linear):
    """f, the own row's leverage and the variance, from the pseudo-inverse."""
    heights = weights * np.exp(-0.5 * np.square((X - X[own]) / widths).sum(axis=1))
    heights[own] *= kept
    design = np.column_stack([np.ones(len(X)), X - X[own]])[:, : None if is_linear else 1]
    kernel = np.linalg.pinv(np.sqrt(heights)[:, None] * design)[0] * np.sqrt(heights)
    return y @ kernel, kernel[own], kernel**2 @ (1 / copies)


@pytest.mark.parametrize("is_linear", [False, True])
@pytest.mark.parametrize("kept", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("n", SIZES[3:])
def test_local_fits_and_their_gradients(is_linear, kept, n):
    rng, widths, own = np.random.default_rng(n), np.array([1.0, 1.5]), n // 2
    tree = build_tree(rng.normal(size=(n, 2)), rng.uniform(1, 2, n), widths, leaf_size=19)
    X, y, copies = tree.columns.T.copy(), rng.normal(size=(2, n)), rng.uniform(1, 3, n)
    near = native.Neighbourhood(tree, widths, 2, WINDOWS["gaussian"].code, DEPTH)
    out = [np.empty((1, 1, *shape)) for shape in [(2,), (), (), (2, 2)]] + [np.empty(1)]
    powers = np.eye(2, dtype=np.intp)[: 2 * is_linear]
    fit = LocalFit(near, y, copies, copies, np.ones(2), powers, 0, np.zeros(2), np.zeros(2))
    inputs = [X[[own]], np.ones((1, 1)), np.array([own], dtype=np.intp), np.array([kept])]
    fit.answer(*(array[:0] for array in inputs + out))
    fit.answer(*inputs, *out)
    problem = (X, y, tree.weights, copies, own, kept)
    for found, expected in zip(out, by_least_squares(*problem, widths, is_linear), strict=False):
        assert_allclose(found[0, 0], expected, atol=1e-11)

    def loss_and_leverage(step):
        means, leverage, _ = by_least_squares(*problem, widths * np.exp(step), is_linear)
        return np.array([np.sum((means - y[:, own]) ** 2), leverage])

    slopes = [(loss_and_leverage(s) - loss_and_leverage(-s)) / 2e-5 for s in 1e-5 * np.eye(2)]
    assert_allclose(out[3][0, 0], np.transpose(slopes), rtol=1e-6, atol=1e-8)
