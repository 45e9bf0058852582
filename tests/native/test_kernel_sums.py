"""Kernel tiles and sums, and through them the shared primitives, against NumPy's formulas."""

import numpy as np
import pytest

from skcourse._native.kernel_sums import (
    Formula,
    Shape,
    gather,
    kernel_block,
    kernel_gram,
    kernel_sums,
    stored_sums,
)


def squared_distances(Z, X):
    return ((Z[:, None] - X) ** 2).sum(axis=2)


FORMULAS = {
    "linear": (Formula(Shape.POLYNOMIAL, 1), lambda Z, X: Z @ X.T),
    "constant": (Formula(Shape.POLYNOMIAL, 1, 0, 0), lambda Z, X: np.ones((len(Z), len(X)))),
    "quintic": (Formula(Shape.POLYNOMIAL, 0.3, -1, 5), lambda Z, X: (0.3 * Z @ X.T - 1) ** 5),
    "sigmoid": (Formula(Shape.SIGMOID, 3, -0.5), lambda Z, X: np.tanh(3 * Z @ X.T - 0.5)),
    "distance": (Formula(Shape.DISTANCE, 2), lambda Z, X: 2 * squared_distances(Z, X)),
    "gaussian": (Formula(Shape.GAUSSIAN, -0.7), lambda Z, X: 2 ** (-0.7 * squared_distances(Z, X))),
}
SHAPES = [
    (0, 3, 2),
    (3, 0, 2),
    (1, 1, 1),
    (5, 3, 7),
    (9, 4, 2),
    (57, 175, 3),
    (13, 31, 300),
    (7, 2100, 2),
]


@pytest.mark.parametrize(("m", "n", "width"), SHAPES)
@pytest.mark.parametrize("name", FORMULAS)
def test_blocks_and_sums(name, m, n, width):
    rng, (formula, plain) = np.random.default_rng(0), FORMULAS[name]
    Z, X = (rng.normal(size=(count, width)) / width**0.5 for count in (m, n))
    expected, out = plain(Z, X), np.full((m, n + 1), 7.0)
    kernel_block(formula, Z, X, out[:, :n])
    np.testing.assert_allclose(out[:, :n], expected, 1e-12, 1e-13)
    assert (out[:, n] == 7).all()

    weights, cut = rng.normal(size=(9, m)).T, m // 3
    sums = kernel_sums(formula, X, Z, weights, np.array([0, cut, cut, m]))
    parts = [weights[rows].T @ expected[rows] for rows in np.s_[:cut, :0, cut:]]
    np.testing.assert_allclose(sums, parts, 1e-10, 1e-10)


@pytest.mark.parametrize(("n", "width"), [(1, 1), (3, 2), (49, 3), (175, 3), (430, 90)])
@pytest.mark.parametrize("name", FORMULAS)
def test_a_gram_matrix_from_its_lower_half(name, n, width):
    formula, plain = FORMULAS[name]
    X, out = np.random.default_rng(0).normal(size=(n, width)) / width**0.5, np.full((n, n), np.nan)
    kernel_gram(formula, X, slice(n // 7, n), out)
    assert np.isnan(out[: n // 7]).all()  # another thread may be writing there
    assert np.isnan(out[:, : n // 7]).all()
    if n // 7:
        kernel_gram(formula, X, slice(0, n // 7), out)
    np.testing.assert_allclose(out, plain(X, X), 1e-12, 1e-13)
    np.testing.assert_array_equal(out, out.T)


def test_the_exponential_is_right_to_the_last_digit():
    roots = np.concatenate([np.arange(0, 2044) / 64, [32.0, 1e150, 1e300]])[:, None]
    out = np.empty((len(roots), 1))
    kernel_block(Formula(Shape.GAUSSIAN, -1), roots, np.zeros((1, 1)), out)
    np.testing.assert_allclose(out[:-3], np.exp2(-(roots[:-3] ** 2)), rtol=1e-15)
    assert not out[-3:].any()


def test_stored_values():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(9, 9)), rng.normal(size=4)
    rows, columns, out = np.array([8, 0, 3, 3]), np.array([5, 1]), np.empty((4, 2))
    gather(values, rows, columns, out)
    np.testing.assert_array_equal(out, values[np.ix_(rows, columns)])
    np.testing.assert_allclose(stored_sums(values, rows, columns, weights), weights @ out)
