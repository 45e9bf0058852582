"""Conditional densities, and the quantiles of a plain one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

from skcourse._spatial.windows import WINDOWS
from skcourse.density import ConditionalDensity, KernelDensity
from tests.smoothing.formulas import heights, noisy_sine, wave

LEVELS = np.array([1e-9, 0.01, 0.3, 0.5, 0.77, 0.999])


def shares(X, queries, h, weight=1.0):
    table = weight * np.array([heights(X, query, h) for query in queries])
    return table / table.sum(axis=1, keepdims=True)


def test_every_answer_is_that_of_the_mixture():
    (X, y), (queries, targets), weight = wave(90, 2), wave(20, 2, seed=1), np.arange(90) % 3
    model = ConditionalDensity(bandwidth=[0.4, 0.7, 0.2]).fit(X, y, weight)
    table, windows = shares(X, queries, [0.4, 0.7], weight), stats.norm(y, 0.2)
    logs = np.log(np.sum(table * windows.pdf(targets[:, None]), axis=1))
    assert_allclose(model.score_samples(queries, targets), logs, atol=1e-10)
    assert model.score(queries, targets) == pytest.approx(logs.sum())
    assert_allclose(model.cdf(queries, targets), np.sum(table * windows.cdf(targets[:, None]), 1))
    assert_allclose(model.predict(queries), table @ y)
    quantiles = model.predict_quantiles(queries, LEVELS)
    masses = np.sum(table * windows.cdf(quantiles.T[..., None]), axis=2).T
    assert_allclose(masses, np.tile(LEVELS, (20, 1)), rtol=1e-8)
    assert_array_equal(model.predict_quantiles(queries, 0.5), quantiles[:, 3])
    assert model.predict_quantiles(queries[:1], [0, 1]).tolist() == [[-np.inf, np.inf]]
    alone = KernelDensity(bandwidth=[0.4, 0.7]).fit(X, sample_weight=weight)
    assert_allclose(model.score_samples(queries), alone.score_samples(queries))


def test_the_values_and_the_search_are_as_in_statsmodels():
    peer = pytest.importorskip("statsmodels.nonparametric.kernel_density")
    (X, y), (queries, targets) = noisy_sine(60), noisy_sine(20, seed=1)
    model = ConditionalDensity().fit(X, y)
    theirs = peer.KDEMultivariateConditional([y], [X[:, 0]], "c", "c", model.bandwidth_[::-1])
    steps = 1 + 0.01 * np.r_[np.zeros((1, 2)), np.eye(2), -np.eye(2)]
    assert np.argmin([theirs.loo_likelihood(theirs.bw * step, np.log) for step in steps]) == 0
    assert_allclose(np.exp(model.score_samples(queries, targets)), theirs.pdf(targets, queries))
    assert_allclose(model.cdf(queries, targets), theirs.cdf(targets, queries))


def test_the_search_maximises_the_left_out_likelihood():
    (X, y), weight = wave(300, 2), 1 + np.arange(300) % 2

    def likelihood(h):
        table = shares(X, X, h[:2], weight * (1 - np.eye(300)))
        return weight @ np.log(np.sum(table * stats.norm.pdf(y[:, None], y, h[2]), axis=1))

    h = ConditionalDensity().fit(X, y, weight).bandwidth_
    steps = 1 + 0.02 * np.r_[np.eye(3), -np.eye(3)]
    assert all(likelihood(h) > likelihood(h * step) for step in steps)


def test_one_unusual_target_does_not_trap_the_search():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 60, 400)
    bumps = np.exp(-(((t[:, None] - [32, 21, 32]) / [5, 4.5, 14]) ** 2))
    y = bumps @ [40, -120, 0] + (3 + 25 * bumps[:, 2]) * rng.normal(size=400)
    # There is a lower maximum at (2.5, 3.6).
    assert ConditionalDensity().fit(t[:, None], y).bandwidth_ == pytest.approx([1, 5], rel=0.2)


@pytest.mark.parametrize("rule", ["scott", "silverman", 0.3])
def test_a_rule_is_that_of_the_joint_density(rule):
    X, y = wave(50, 2)
    expected = KernelDensity(bandwidth=rule).fit(np.c_[X, y]).bandwidth_
    assert_allclose(ConditionalDensity(bandwidth=rule).fit(X, y).bandwidth_, expected)


def test_ties_and_an_outlier_do_not_choose_the_bandwidth():
    X, y = noisy_sine(300)
    clean = ConditionalDensity().fit(X, y).bandwidth_
    wild = ConditionalDensity().fit(X, np.append(1e4, y[1:])).bandwidth_
    assert_allclose(wild, clean, rtol=0.1)
    assert ConditionalDensity().fit(X, (4 * y).round()).bandwidth_[1] >= 0.499


@pytest.mark.parametrize("noise", [lambda x: 0.2, lambda x: 0.05 + x / 10])
def test_an_interval_covers_held_out_rows(noise):
    model, (X, y) = ConditionalDensity().fit(*noisy_sine(500, 0, noise)), noisy_sine(2000, 1, noise)
    lower, upper = model.predict_quantiles(X, [0.05, 0.95]).T
    assert 0.87 <= np.mean((lower < y) & (y < upper)) <= 0.93


def test_a_long_wait_for_the_geyser_has_two_modes(data_file):
    table = pd.read_csv(data_file("smoothing/geyser.csv"))
    model = ConditionalDensity().fit(table[["waiting"]].to_numpy(), table["duration"])
    grid = np.linspace(0.5, 6, 200)
    for wait, expected in [(55, [4.2]), (80, [2, 4])]:
        density = np.exp(model.score_samples(np.full((200, 1), wait), grid))
        peaks = signal.find_peaks(density, prominence=0.25 * density.max())[0]
        assert grid[peaks] == pytest.approx(expected, abs=0.3)


def test_samples_follow_the_cdf():
    model = ConditionalDensity(bandwidth=[1, 0.3]).fit(*noisy_sine(40))
    draws = model.sample([[1], [4]], 3000, random_state=0)
    assert_array_equal(draws, model.sample([[1], [4]], 3000, random_state=0))
    for x, row in zip([1, 4], draws, strict=True):
        assert stats.kstest(model.cdf(np.full((3000, 1), x), row), "uniform").pvalue > 0.01


def test_a_far_query_gets_the_nearest_row():
    model = ConditionalDensity(bandwidth=0.1).fit([[0], [1]], [5, 7])
    assert model.predict([[100]]) == model.predict_quantiles([[100]], 0.5) == pytest.approx(7)
    assert model.score_samples([[100]], [7]) == pytest.approx(stats.norm.logpdf(0, 0, 0.1))


def test_bad_input_is_explained():
    X, y = wave(20, 2)
    with pytest.raises(ValueError, match="bandwidth, for X and then y"):
        ConditionalDensity(bandwidth=[1, 1]).fit(X, y)
    with pytest.warns(UserWarning, match="y is constant"):
        model = ConditionalDensity().fit(X, 0 * y)
    with pytest.raises(ValueError, match="requires y"):
        model.score(X, None)
    for levels in (95, [0.5, np.nan], "median"):
        with pytest.raises(ValueError, match="levels must be probabilities"):
            model.predict_quantiles(X, levels)
    with pytest.raises(ValueError, match="ppf needs X with one column"):
        KernelDensity().fit(X).ppf(0.5)


@pytest.mark.parametrize("kernel", WINDOWS)
@pytest.mark.parametrize("bounds", [None, (0, None), (0, 6)])
@pytest.mark.parametrize("bandwidth", [0.01, 2.0, "adaptive"])
def test_ppf_inverts_the_cdf(kernel, bounds, bandwidth):
    X, weight = noisy_sine(25)[0], 1 + np.arange(25) % 3
    model = KernelDensity(kernel=kernel, bounds=bounds, bandwidth=bandwidth).fit(X, None, weight)
    assert_allclose(model.cdf(model.ppf(LEVELS)[:, None]), LEVELS, rtol=1e-9, atol=1e-12)


def test_ppf_at_the_ends_and_in_a_gap():
    assert_allclose(
        KernelDensity().fit([[3]]).ppf([0, 1e-200, 1]), stats.norm(3).ppf([0, 1e-200, 1])
    )
    model = KernelDensity(kernel="tophat", bounds=(-0.5, None)).fit([[0], [10]])
    assert_allclose(model.ppf([[0, 0.5, 1]]), [[-0.5, 1, 11]])
