"""Cubic binning keeps the moments of the rows, and reading back is exact for a cubic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcourse._native import binning

ORIGIN, INVERSE = np.array([-1.0, 2.0]), np.array([2.0, 0.5])


def cubic(x, y):
    return (x**3 - 2 * x + 1) * (y**3 + y**2 + 3)


@pytest.mark.parametrize("n", [0, 1, 37])
def test_binning_keeps_the_moments(n):
    rng = np.random.default_rng(0)
    cells, shares = rng.uniform(1, 7, (n, 2)), rng.uniform(size=n)
    points, (at_nodes, in_cells) = ORIGIN + cells / INVERSE, np.zeros((2, 9, 9))
    binning.scatter(points, shares, ORIGIN, INVERSE, at_nodes, in_cells)
    assert_allclose(np.sum(at_nodes * cubic(*np.indices((9, 9)))), shares @ cubic(*cells.T))
    assert_allclose(in_cells, np.histogram2d(*cells.T, [range(10)] * 2, weights=shares)[0])
    powers = np.zeros((9, 4))
    binning.sum_powers(points[:, 0].copy(), shares, ORIGIN[0], INVERSE[0], powers)
    for k in range(4):
        terms = shares * (cells[:, 0] % 1) ** k
        assert_allclose(powers[:, k], np.bincount(cells[:, 0].astype(int), terms, 9))


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("n", [0, 200])
def test_interpolation_is_exact_for_a_cubic_and_skips_what_is_off_the_grid(d, n):
    cells = np.random.default_rng(0).uniform(-2, 11, (n, 2)) * [1, d - 1]
    grid = cubic(*np.indices((9, 9 if d == 2 else 1))).astype(float)
    queries, (values, of_cells) = (ORIGIN + cells / INVERSE)[:, :d].copy(), np.zeros((2, n))
    binning.interpolate(queries, ORIGIN[:d], INVERSE[:d], grid, grid, values, of_cells)
    inside = ((cells >= 1) & (cells < 7))[:, :d].all(axis=1)
    assert_allclose(values, cubic(*cells.T) * inside, atol=1e-9)
    assert_array_equal(of_cells, cubic(*np.floor(cells.T)) * inside)
