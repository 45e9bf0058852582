"""The binned path keeps its tolerance, and its error bound is true."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from skcourse._spatial.binned import build_grid
from skcourse._spatial.windows import WINDOWS
from skcourse.density import KernelDensity
from tests.density.formulas import PROFILES, normal, pdf


@pytest.mark.parametrize("kernel", PROFILES)
@pytest.mark.parametrize(("n_columns", "p"), [(1, 2), (2, 1), (2, 2), (2, np.inf)])
def test_the_bound_holds_where_no_errors_cancel(kernel, n_columns, p):
    """Nearly all the weight lies on one point, which falls anywhere within its cell."""
    rng, window = np.random.default_rng(0), WINDOWS[kernel]
    atoms, shares = rng.uniform(0, 0.2, (3, n_columns)), np.array([1e-9, 1e-9, 1 - 2e-9])
    points, weights = atoms.repeat(4096, 0), shares.repeat(4096) / 4096
    tolerance = 1e-2 if n_columns == 1 else 2.0
    grid = build_grid(points, weights, np.ones(n_columns), window, p, tolerance)
    queries = rng.uniform(-1.5, 1.5, (20_000, n_columns)) * min(window.reach(), 6)
    sums, bounds = grid.read(queries)
    exact = PROFILES[kernel](cdist(queries, atoms, "minkowski", p=p)) @ shares
    assert np.all(np.abs(sums - exact) <= bounds)
    assert np.isfinite(bounds).mean() > 0.3


def exact_and_binned(X, queries, weights=None, rtol=0, atol=0, **options):
    exact = pdf(KernelDensity(**options).fit(X, sample_weight=weights), queries)
    model = KernelDensity(rtol=rtol, atol=atol, **options).fit(X, sample_weight=weights)
    found = pdf(model, queries)
    assert model._cache.mixture._sums._last_grid[1] is not None
    assert np.all(np.abs(found - exact) <= atol + rtol * exact)
    np.testing.assert_array_equal(found > 0, exact > 0)
    return exact, found


@pytest.mark.parametrize("kernel", PROFILES)
@pytest.mark.parametrize("tolerance", [{"rtol": 1e-2}, {"atol": 1e-2}])
def test_one_column_keeps_the_tolerance_into_the_tails(kernel, tolerance):
    X, queries = normal(5000, 1).round(2) + 1e6, normal(400, 1, 1) * 4 + 1e6
    weights = np.arange(5000) % 5 + 0.5
    exact, found = exact_and_binned(X, queries, weights, kernel=kernel, bandwidth=0.4, **tolerance)
    assert np.any(found != exact)


@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": [0.4, 0.8], "rtol": 1e-3},
        {"bandwidth": [[0.4, 0.2], [0.2, 0.5]], "atol": 1e-4},
        {"bandwidth": 0.5, "rtol": 1e-3, "bounds": (-5, 5)},
        {"bandwidth": 1.5, "rtol": 0.05, "kernel": "biweight"},
    ],
)
def test_two_columns_keep_the_tolerance(options):
    exact_and_binned(normal(5000, 2), normal(300, 2, 1) * 3, **options)


def test_a_tight_tolerance_in_one_column():
    exact_and_binned(normal(5000, 1), normal(300, 1, 1) * 3, bandwidth=0.2, rtol=1e-8)


@pytest.mark.parametrize("n_columns", [1, 2, 3])
def test_data_that_no_grid_can_hold_keep_the_tolerance(n_columns):
    X, queries = np.vstack([normal(5000, n_columns), [[1e12] * n_columns]]), normal(50, n_columns)
    exact = pdf(KernelDensity(bandwidth=0.1).fit(X), queries)
    found = pdf(KernelDensity(bandwidth=0.1, rtol=1e-3).fit(X), queries)
    np.testing.assert_allclose(found, exact, rtol=1e-3)
