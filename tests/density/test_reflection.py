"""Densities on bounded domains."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from skcourse.density import KernelDensity
from tests.density.formulas import PROFILES, column, density, gaussian_log_density, pdf

X = column([0, 0.15, 0.4, 0.93])


@pytest.mark.parametrize("kernel", PROFILES)
@pytest.mark.parametrize("h", [0.22, 2.3])
def test_is_the_sum_over_all_mirror_images(kernel, h):
    queries = column(np.linspace(0.003, 0.997, 23))
    shifts = 2 * np.arange(-60, 61)
    images = {
        (0, None): np.vstack([X, -X]),
        (None, 1): np.vstack([X, 2 - X]),
        (0, 1): column(np.ravel([X + shifts, shifts - X])),
    }
    for bounds, rows in images.items():
        model = KernelDensity(kernel=kernel, bandwidth=h, bounds=bounds).fit(X)
        expected = density(rows, queries, h, kernel) * len(rows) / len(X)
        np.testing.assert_allclose(pdf(model, queries), expected, rtol=1e-10)


@pytest.mark.parametrize("kernel", ["gaussian", "exponential", "epanechnikov"])
@pytest.mark.parametrize("bandwidth", [0.2, 1.3, 2.3, "adaptive"])
@pytest.mark.parametrize("bounds", [(0, 1), (0, None), (-np.inf, 1)])
def test_mass_cdf_and_samples_agree(kernel, bandwidth, bounds):
    model = KernelDensity(kernel=kernel, bandwidth=bandwidth, bounds=bounds).fit(X)
    x = np.linspace(0, 1, 501)
    areas = integrate.cumulative_trapezoid(pdf(model, column(x)), x, initial=0)
    np.testing.assert_allclose(model.cdf(column(x)) - model.cdf([[0]]), areas, atol=5e-5)
    assert model.cdf(column([-1e3, 1e3])) == pytest.approx([0, 1], abs=1e-14)
    drawn = model.sample(1000, random_state=0)
    assert np.all(pdf(model, drawn) > 0)
    assert stats.kstest(drawn[:, 0], lambda x: model.cdf(column(x))).pvalue > 1e-3


@pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
@pytest.mark.parametrize("bandwidth", [[0.3, 0.5], [[0.2, 0.15], [0.15, 0.3]]])
def test_a_box_holds_unit_mass(kernel, bandwidth):
    model = KernelDensity(kernel=kernel, bandwidth=bandwidth, bounds=[(0, 1), (-1, 1)])
    model.fit([[0, -1], [0.2, 0.9], [0.9, 0.1]])
    middles = (np.arange(80) + 0.5) / 80
    points = np.stack(np.meshgrid(middles, 2 * middles - 1), axis=-1).reshape(-1, 2)
    assert 2 * pdf(model, points).mean() == pytest.approx(1, abs=1e-4)
    assert pdf(model, [[-0.01, 0], [0.5, 1.01]]).tolist() == [0, 0]


def test_far_tails_count_their_images():
    model = KernelDensity(bandwidth=0.01, bounds=(0, 1)).fit([[1]])
    expected = gaussian_log_density(column([1]), column([0]), 0.01) + np.log(4)
    assert model.score_samples([[0]]) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("bounds", [(1, 0), (0, 1, 2), [0], [(0, 1)] * 3, ("a", 1), (np.nan, 1)])
def test_malformed_bounds_are_explained(bounds):
    with pytest.raises(ValueError, match="bounds must be"):
        KernelDensity(bounds=bounds).fit([[0.5, 0.5]])


def test_a_row_outside_the_bounds_is_named_unless_it_has_no_weight():
    table, model = pd.DataFrame({"age": [3, -2]}), KernelDensity(bounds=(0, None))
    with pytest.raises(ValueError, match=r"-2.0 in column 'age'"):
        model.fit(table)
    assert model.fit(table, sample_weight=[1, 0]).cdf(table)[0] == pytest.approx(0.5)


def test_too_many_walls_are_refused_before_a_bandwidth_is_sought(monkeypatch):
    monkeypatch.delattr(KernelDensity, "_choose_bandwidth")
    with pytest.raises(ValueError, match="mirror images"):
        KernelDensity(bandwidth="cv-ml", bounds=(0, 1)).fit(np.eye(11))
