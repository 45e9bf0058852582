"""HistogramDensity against NumPy's histograms and the formula n_j / (n Δ_j)."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from skcourse.density import HistogramDensity


def normal(n_rows, n_columns=1, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))


def test_unequal_bins_divide_each_count_by_its_own_width():
    model = HistogramDensity([0, 1, 3, 10]).fit([[0], [0.5], [1], [3], [10]])
    queries = [[-0.1], [0], [1], [2.9], [3], [10], [10.1]]
    expected = [0, 2 / 5, 1 / 10, 1 / 10, 2 / 35, 2 / 35, 0]
    assert_allclose(np.exp(model.score_samples(queries)), expected)
    assert model.score([[0], [1]]) == pytest.approx(np.log(0.04))


@pytest.mark.parametrize("bins", [4, [3, 5, 2], [3, [-9, -1, 0, 0.2, 9], 2]])
def test_several_axes_agree_with_numpy(bins):
    X, weight = normal(400, 3), np.random.default_rng(1).uniform(size=400)
    density, edges = np.histogramdd(X, bins, weights=weight, density=True)
    model = HistogramDensity(bins).fit(X, sample_weight=weight)
    assert_allclose(model.density_, density, rtol=1e-10)
    assert_allclose(np.concatenate(model.bin_edges_), np.concatenate(edges), atol=1e-12)
    centres = np.meshgrid(*[(e[1:] + e[:-1]) / 2 for e in edges], indexing="ij")
    scores = model.score_samples(np.reshape(centres, (3, -1)).T)
    assert_allclose(np.exp(scores), density.ravel(), rtol=1e-10)


@pytest.mark.parametrize("rule", ["scott", "fd", "sturges", "sqrt"])
@pytest.mark.parametrize("n_rows", [300, 5000])
def test_rules_agree_with_numpy(rule, n_rows):
    X = np.exp(normal(n_rows) / 2)
    assert_allclose(HistogramDensity(rule).fit(X).bin_edges_[0], np.histogram_bin_edges(X, rule))


def test_scotts_rule_widens_with_the_dimension():
    X = normal(10_000, 2)
    expected = np.ceil(np.ptp(X, axis=0) / (3.504 * X.std(axis=0) * 10_000**-0.25))
    assert_array_equal(HistogramDensity().fit(X).counts_.shape, expected)


@pytest.mark.parametrize("rule", ["scott", "fd", "sturges", "sqrt"])
@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_weights_are_repeats_and_shares_are_rows(rule, strategy):
    X, counts = normal(64, 2), np.arange(64) % 4

    def density(X, weight=None):
        return HistogramDensity(rule, strategy=strategy).fit(X, sample_weight=weight).density_

    assert_allclose(density(X, counts), density(X.repeat(counts, axis=0)))
    assert_allclose(density(X[:49], np.full(49, 1 / 49)), density(X[:49]))


def test_quantile_bins_hold_equal_shares_and_merge_at_ties():
    X = normal(100)
    model = HistogramDensity(4, strategy="quantile").fit(X)
    assert_allclose(model.bin_edges_[0], np.quantile(X, [0, 0.25, 0.5, 0.75, 1]))
    assert_array_equal(model.counts_, 25)
    tied = HistogramDensity(4, strategy="quantile").fit([[0]] * 9 + [[2]])
    assert_array_equal(tied.bin_edges_[0], [0, 2])


@pytest.mark.parametrize("gap", [1e-14, 0])
def test_a_tiny_interquartile_range_gives_few_bins(gap):
    X = np.array([0, 5, 5, 5, 5 + gap, 5 + gap, 5 + gap, 10])[:, None]
    model = HistogramDensity("fd").fit(X)
    assert 1 < len(model.counts_) <= 8
    assert model.density_ @ np.diff(model.bin_edges_[0]) == pytest.approx(1)


def test_rows_outside_the_range_count_in_n():
    model = HistogramDensity(2, range=(0, 2)).fit([[0.5], [1.5], [1.6], [7]])
    assert_allclose(model.density_, [0.25, 0.5])
    assert (model.n_samples_seen_, model.n_samples_outside_) == (4, 1)


def test_each_column_may_have_its_own_range():
    model = HistogramDensity(1, range=[(-5, 5), None]).fit([[0, 1], [1, 3]])
    assert_array_equal(model.bin_edges_, [[-5, 5], [1, 3]])


def test_alpha_fills_empty_cells_and_lets_a_search_choose_the_bins():
    model = HistogramDensity([0, 1, 3], alpha=1).fit([[0.5], [0.6]])
    assert_allclose(np.exp(model.score_samples([[0.5], [2]])), [3 / 4, 1 / 8])
    search = GridSearchCV(HistogramDensity(range=(-5, 5), alpha=0.5), {"bins": [2, 20, 2000]})
    assert search.fit(normal(1000)).best_params_ == {"bins": 20}


@pytest.mark.filterwarnings("error")
def test_batches_add_up_to_one_fit():
    X, weight = normal(300, 2), np.arange(300) % 3
    whole = HistogramDensity(5, range=(-2, 2)).fit(X, sample_weight=weight)
    stream = HistogramDensity(5, range=(-2, 2))
    for batch in np.array_split(np.arange(300), 7):
        stream.partial_fit(X[batch], sample_weight=weight[batch])
    assert_array_equal(stream.density_, whole.density_)
    assert stream.n_samples_outside_ == whole.n_samples_outside_ > 0
    assert stream.fit(X[:10]).n_samples_seen_ == 10


def test_a_batch_beyond_the_first_warns_and_a_bad_one_changes_nothing():
    model = HistogramDensity(2).partial_fit(pd.DataFrame({"age": [0, 2]}))
    with pytest.warns(UserWarning, match="'age'.*Set range"):
        model.partial_fit(pd.DataFrame({"age": [1, 3]}))
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(pd.DataFrame({"age": [1, np.nan]}))
    assert_array_equal(model.counts_, [1, 2])


def test_samples_follow_the_counts():
    model = HistogramDensity([[0, 1, 4], [0, 2]]).fit([[0.5, 1], [2, 1], [3, 1], [3.5, 1]])
    drawn = model.sample(20_000, random_state=0)
    shares = np.histogramdd(drawn, [[0, 1, 2.5, 4], [0, 1, 2]])[0] / 20_000
    assert_allclose(shares, [[1 / 8] * 2, [3 / 16] * 2, [3 / 16] * 2], atol=0.01)
    with pytest.raises(ValueError, match="No row lies inside"):
        HistogramDensity(range=(5, 6)).fit([[0]]).sample()


def test_a_constant_column_gets_one_bin_of_width_one():
    with pytest.warns(UserWarning, match="column 0 of X are all equal"):
        model = HistogramDensity().fit([[2], [2], [2]])
    assert_array_equal(model.bin_edges_, [[1.5, 2.5]])


def test_a_rule_is_cut_down_to_a_grid_that_fits():
    with pytest.warns(UserWarning, match="was cut"):
        model = HistogramDensity("sturges").fit(normal(100, 10))
    assert 2**18 < model.counts_.size <= 2**20


@pytest.mark.parametrize(
    ("parameters", "n_columns", "message"),
    [
        ({"bins": 10}, 12, "limit is 16,777,216"),
        ({"bins": 10**12}, 1, "limit is 16,777,216"),
        ({"bins": 1}, 33, "at most 32"),
        ({"bins": [2, 3, 4]}, 2, "3 entries"),
        ({"bins": [0, 2, 1]}, 1, "increasing"),
        ({"bins": [[0, np.inf], 2]}, 2, "finite"),
        ({"bins": ["many", 2]}, 2, "entry of bins"),
        ({"range": (1, 1)}, 1, "low < high"),
        ({"range": [(0, 1)]}, 2, "each of the 2 columns"),
    ],
)
def test_bad_grids_are_explained(parameters, n_columns, message):
    with pytest.raises(ValueError, match=message):
        HistogramDensity(**parameters).fit(normal(20, n_columns))


def test_pandas_may_give_the_range():
    table = pd.DataFrame({"a": [0.0, 1, 4], "b": [2.0, 3, 8]})
    both = HistogramDensity(2, range=table.agg(["min", "max"]).T).fit(table)
    assert_array_equal(both.bin_edges_, [[0, 2, 4], [2, 5, 8]])
    one = HistogramDensity(1, range=table["a"].quantile([0.5, 1])).fit(table[["a"]])
    assert_array_equal(one.bin_edges_, [[1, 4]])
