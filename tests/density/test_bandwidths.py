"""The bandwidth rules, against R and against their criteria written out in full."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.spatial.distance import cdist

from skcourse.density import DensityClassifier, KernelDensity
from tests.density.formulas import column, normal

RULES = ["scott", "silverman", "nrd0", "nrd", "sheather-jones", "cv-ls", "cv-ml"]
ROBUST = ["sheather-jones", "cv-ls", "cv-ml"]
IN_R = {"nrd0": "nrd0", "nrd": "nrd", "cv-ls": "ucv_fine", "sheather-jones": "SJ_ste_fine"}


def chosen(rule, X, weights=None, **options):
    return KernelDensity(bandwidth=rule, **options).fit(X, sample_weight=weights).bandwidth_


def two_modes(n_rows, n_columns=1):
    return normal(n_rows, n_columns) + 5 * (np.arange(n_rows)[:, None] % 2)


@pytest.mark.parametrize("rule", IN_R)
@pytest.mark.parametrize("series", ["faithful.eruptions", "faithful.waiting", "precip", "galaxies"])
def test_agrees_with_r(data_file, rule, series):
    name, _, heading = series.partition(".")
    table = pd.read_csv(data_file(f"smoothing/{name}.csv"))
    expected = pd.read_csv(data_file("smoothing/r_bandwidths_computed.csv"), index_col=0)
    actual = chosen(rule, table[[heading or table.columns[-1]]])
    assert actual == pytest.approx(expected.loc[series, IN_R[rule]], rel=1e-4)


@pytest.mark.parametrize("s", [1e-8, 1, 1e8])
def test_scott_is_in_the_units_of_the_data(s):
    assert chosen("scott", s * column(range(5))) / s == pytest.approx(1.146, abs=5e-4)


@pytest.mark.parametrize("rule", ["scott", "silverman"])
def test_normal_reference_is_the_diagonal_of_scipys(rule):
    X, shares = normal(80, 3) * [1, 10, 100], np.random.default_rng(1).dirichlet(np.ones(80))
    for weights in (None, shares):
        expected = np.sqrt(np.diag(stats.gaussian_kde(X.T, rule, weights).covariance))
        np.testing.assert_allclose(chosen(rule, X, weights), expected)


@pytest.mark.parametrize("rule", ["cv-ls", "cv-ml"])
@pytest.mark.parametrize("n_columns", [1, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_cross_validation_finds_the_optimum_of_its_criterion(rule, n_columns, weighted):
    X = two_modes(150, n_columns) * [1, 10, 100][:n_columns]
    w = np.random.default_rng(1).dirichlet(np.full(150, 9 if weighted else 1e30))
    found = np.atleast_1d(chosen(rule, X, w if weighted else None))
    squared = cdist(X / found, X / found, "sqeuclidean")

    def loss(factor):
        def kernel(h):
            return np.exp(-squared / (2 * h**2)) / h**n_columns

        others = (kernel(factor) * (1 - np.eye(150))) @ w
        if rule == "cv-ml":
            return -w @ np.log(others)
        return w @ kernel(np.sqrt(2) * factor) @ w - 2 * w @ others

    assert optimize.minimize_scalar(loss, bounds=(0.3, 3)).x == pytest.approx(1, abs=1e-3)


def test_large_samples_come_near_the_best_bandwidth_for_their_law():
    X = normal(6000, 1)
    best = (4 / 3 / len(X)) ** 0.2
    assert chosen("sheather-jones", X) == pytest.approx(best, rel=0.05)
    assert chosen("cv-ls", X) == pytest.approx(best, rel=0.3)


@pytest.mark.parametrize("rule", RULES)
def test_units_origin_and_weights(rule):
    X, counts = two_modes(90, 2).round(3), 1 + (np.arange(90) % 15 == 0)
    plain = chosen(rule, X)
    np.testing.assert_allclose(chosen(rule, X * [1e-8, 1e8]), plain * [1e-8, 1e8], 1e-5)
    np.testing.assert_allclose(chosen(rule, X + 1e9), plain, 1e-5)
    np.testing.assert_allclose(chosen(rule, X, np.full(90, 1 / 90)), plain, 1e-5)
    np.testing.assert_allclose(chosen(rule, X, counts), chosen(rule, X.repeat(counts, 0)), 1e-7)


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_is_converted_to_the_window(rule):
    X = two_modes(60)
    assert chosen(rule, X, kernel="epanechnikov") / chosen(rule, X) == pytest.approx(2.2138, 1e-4)


@pytest.mark.parametrize("rule", ROBUST)
def test_an_outlier_moves_a_robust_rule_little(rule):
    X = normal(200, 1)
    assert chosen(rule, np.vstack([X, [[1e9]]])) == pytest.approx(chosen(rule, X), rel=0.03)
    evenly = column([*np.linspace(0, 1, 19), 50])
    assert 0.1 < chosen(rule, evenly, kernel="epanechnikov") < 1


@pytest.mark.parametrize("rule", ROBUST)
def test_rounding_moves_a_robust_rule_little(rule):
    X = normal(300, 1)
    assert chosen(rule, X.round(1)) == pytest.approx(chosen(rule, X), rel=0.03)


@pytest.mark.parametrize("rule", ["cv-ls", "cv-ml"])
def test_heavy_ties_fall_back_to_the_plug_in_rule(rule):
    with pytest.warns(UserWarning, match="'sheather-jones' is used"):
        assert chosen(rule, normal(2000, 1).round()) == pytest.approx(0.5)


@pytest.mark.parametrize("rule", ROBUST)
@pytest.mark.parametrize("n_columns", [1, 3])
@pytest.mark.parametrize("decimals", [1, 15])
def test_repeating_every_row_changes_nothing(rule, n_columns, decimals):
    X = two_modes(200, n_columns).round(decimals)
    expected = chosen(rule, X)
    np.testing.assert_allclose(chosen(rule, X.repeat(3, axis=0)), expected, 1e-6)
    np.testing.assert_allclose(chosen(rule, X, np.full(200, 2)), expected, 1e-6)
    np.testing.assert_allclose(chosen(rule, np.vstack([X, X]), np.full(400, 0.3)), expected, 1e-6)


@pytest.mark.parametrize("rule", ROBUST)
@pytest.mark.parametrize(("n_columns", "decimals"), [(1, 15), (1, 3), (3, 1), (3, 15)])
def test_a_bootstrap_sample_has_about_the_bandwidth_of_its_distinct_rows(rule, n_columns, decimals):
    X, rng = two_modes(200, n_columns).round(decimals), np.random.default_rng(0)
    samples = X[rng.integers(200, size=(7, 200))]
    ratios = [chosen(rule, rows) / chosen(rule, np.unique(rows, axis=0)) for rows in samples]
    assert np.median(ratios) == pytest.approx(1.05, abs=0.15)


@pytest.mark.parametrize("rule", ["cv-ls", "cv-ml"])
def test_copies_leave_together(rule):
    X, counts = two_modes(100), np.random.default_rng(1).integers(1, 5, 100)
    rows = X.repeat(counts, axis=0)
    offsets = rows - rows.T

    def loss(h):
        others = np.mean(stats.norm.pdf(offsets, scale=h) * (offsets != 0), axis=1)
        if rule == "cv-ml":
            return -np.log(others).mean()
        return stats.norm.pdf(offsets, scale=np.sqrt(2) * h).mean() - 2 * others.mean()

    expected = optimize.minimize_scalar(loss, bounds=(0.2, 2)).x
    assert [chosen(rule, X, counts), chosen(rule, rows)] == pytest.approx([expected] * 2, rel=1e-3)


def test_the_classifier_leaves_copies_out_together():
    X, y = two_modes(120), np.arange(120) % 2
    model = DensityClassifier(KernelDensity(bandwidth="cv-ml"))
    found = [density.bandwidth_ for density in model.fit(X, y, np.full(120, 2)).estimators_]
    assert found == pytest.approx([chosen("cv-ml", X[y == label]) for label in (0, 1)])


@pytest.mark.parametrize("rule", [*RULES, "adaptive"])
@pytest.mark.parametrize("values", [[2], [2, 2, 2], [0.1] * 7])
def test_equal_rows_get_a_bandwidth_of_one(rule, values):
    with pytest.warns(UserWarning, match="All rows of X are equal") as caught:
        assert np.all(chosen(rule, column(values)) == 1)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("rule", RULES)
def test_a_constant_column_borrows_from_the_others(rule):
    X = pd.DataFrame(two_modes(60, 2) * [1, 100], columns=["a", "b"]).assign(c=7.0)
    with pytest.warns(UserWarning, match="constant in column 'c'"):
        a, b, c = chosen(rule, X)
    assert [a, b] == pytest.approx(chosen(rule, X[["a", "b"]]))
    assert c == pytest.approx(np.sqrt(a * b))


def test_rules_measure_the_spread_in_the_metric():
    X = normal(400, 2) / 100
    expected = np.sqrt(np.mean(chosen("scott", X) ** 2))
    assert chosen("scott", X, metric="haversine") == pytest.approx(expected, rel=0.1)
    stretched = chosen("scott", X, metric="seuclidean", metric_params={"V": [4, 4]})
    assert stretched == pytest.approx(expected / 2)
    on_sphere = chosen("adaptive", X, metric="haversine")
    np.testing.assert_allclose(on_sphere, chosen("adaptive", X), rtol=1e-3)
