"""The windows' constants, against quadrature of formulas that are written out here."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.spatial.distance import cdist

from skcourse._spatial.window_sums import WindowSums
from skcourse._spatial.windows import WINDOWS, log_ball_volume
from skcourse._utils.copies import find_distinct
from skcourse._utils.weights import effective_size
from tests.density.formulas import PROFILES

every_window = pytest.mark.parametrize("name", PROFILES)
every_norm = pytest.mark.parametrize("p", [1, 2, 3, np.inf])


def along_ray(name, power, upper=None, exponent=1):
    upper = upper or (1 if WINDOWS[name].is_compact else 200)
    return integrate.quad(
        lambda t: PROFILES[name](t) ** exponent * t**power, 0, upper, epsabs=0, epsrel=1e-12
    )[0]


@every_window
def test_a_profile_follows_its_formula(name):
    t = np.append(np.arange(200) / 64, 1e100)
    np.testing.assert_allclose(np.exp(WINDOWS[name].log_profile(t)), PROFILES[name](t), rtol=1e-12)


def test_ball_volumes():
    volumes = [np.exp(log_ball_volume(3, p)) for p in (1, 2, np.inf)]
    assert volumes == pytest.approx([4 / 3, 4 * np.pi / 3, 8])


@every_window
@every_norm
@pytest.mark.parametrize("dimension", [1, 2, 5, 30])
def test_mass_and_roughness_in_any_dimension(name, p, dimension):
    window = WINDOWS[name]
    surface = dimension * np.exp(log_ball_volume(dimension, np.inf if name == "parzen" else p))
    constant = np.exp(window.log_constant(dimension, p))
    assert constant * surface * along_ray(name, dimension - 1) == pytest.approx(1, rel=1e-9)
    roughness = constant**2 * surface * along_ray(name, dimension - 1, exponent=2)
    assert window.log_roughness(dimension, p) == pytest.approx(np.log(roughness), abs=1e-9)


@every_window
def test_constants_are_finite_in_thousands_of_dimensions(name):
    assert np.isfinite([WINDOWS[name].log_constant(5000), WINDOWS[name].from_gaussian(5000)]).all()


def test_conversion_follows_the_canonical_bandwidths():
    canonical = {"tophat": 9 / 2, "linear": 24, "epanechnikov": 15, "biweight": 35}
    for name, fifth_power in canonical.items():
        expected = (fifth_power * 2 * np.sqrt(np.pi)) ** 0.2
        assert WINDOWS[name].from_gaussian() == pytest.approx(expected)
    # Silverman (1986) gives the Epanechnikov window's normal-reference constant as 2.40 in the
    # plane, where the Gaussian's is 1.
    assert WINDOWS["epanechnikov"].from_gaussian(2) == pytest.approx(2.40, abs=0.005)
    assert WINDOWS["gaussian"].from_gaussian(7) == pytest.approx(1)


@every_window
@every_norm
def test_draws_follow_the_window(name, p):
    window = WINDOWS[name]
    points = window.draw(40_000, 3, p, np.random.RandomState(0))
    radii = np.linalg.norm(points, window.norm(p), axis=1)
    levels = [0.1, 0.5, 0.9]
    masses = [
        along_ray(name, 2, upper) / along_ray(name, 2) for upper in np.quantile(radii, levels)
    ]
    assert masses == pytest.approx(levels, abs=0.01)
    assert points.var(axis=0) == pytest.approx(np.exp(window.log_variance(3, p)), rel=0.05)
    assert stats.binomtest(int((points > 0).all(axis=1).sum()), len(points), 1 / 8).pvalue > 1e-4


def test_nearest_gaps_are_those_of_the_distance_matrix():
    X = np.random.default_rng(0).normal(size=(700, 2)) * np.geomspace(1e-9, 1e9, 700)[:, None]
    sums = WindowSums(X, np.full(700, 1 / 700), WINDOWS["gaussian"], 2, np.ones(2))
    np.testing.assert_allclose(sums.nearest_gaps(), np.sort(cdist(X, X))[:, 1], rtol=1e-14)


def test_distinct_rows_are_those_of_numpy():
    for values in (2, 5, 10**6):
        table = np.random.default_rng(0).integers(values, size=(300, 4)).astype(float)
        rows, position = find_distinct(table)
        np.testing.assert_array_equal(table[rows], np.unique(table, axis=0))
        np.testing.assert_array_equal(table[rows][position], table)


def test_effective_size_of_counts_and_of_shares():
    assert effective_size(np.array([1.0, 2, 5])) == 8
    assert effective_size(np.full(10, 0.1)) == pytest.approx(10)
    assert effective_size(np.array([0.25, 0.75])) == pytest.approx(1.6)
