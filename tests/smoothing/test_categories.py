"""Categorical columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from skcourse.model_selection import GridSearchCV
from skcourse.smoothing import LocalLinearRegressor, NadarayaWatsonRegressor
from tests.smoothing import formulas

both = pytest.mark.parametrize("kind", [NadarayaWatsonRegressor, LocalLinearRegressor])
TOWNS, GRADES = np.array(["Bari", "Pisa", "Rome"]), np.array(["low", "fair", "good", "top"])
KINDS = {1: "unordered", 2: "ordered"}


def coded(n_rows, seed=0):
    (X, y), rng = formulas.noisy_sine(n_rows, seed), np.random.default_rng(seed + 99)
    town, grade = rng.integers(0, [3, 4], (n_rows, 2)).T
    return np.c_[X, town, grade], y + 0.3 * (town == 1) + 0.15 * grade


def framed(X):
    town, grade = X[:, 1:].T.astype(int)
    grades = pd.Categorical.from_codes(grade, GRADES, ordered=True)
    return pd.DataFrame({"x": X[:, 0], "town": pd.Categorical(TOWNS[town]), "grade": grades})


def factors(X, query, h, kind, kernel="gaussian", weight=1.0):
    heights = weight * formulas.heights(X[:, :1], query[:1], h[0], kernel)
    heights *= np.where(X[:, 1] == query[1], 1 - h[1], h[1] / 2) * h[2] ** abs(X[:, 2] - query[2])
    return formulas.polynomial_factors(X[:, :1], query[:1], heights, kind is LocalLinearRegressor)


def plain(kind, **settings):
    return kind(**settings, **({"ridge": 0} if kind is LocalLinearRegressor else {}))


@both
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "parzen"])
@pytest.mark.parametrize("h", [[0.9, 0.2, 0.4], [1.5, 0, 1], [1.5, 2 / 3, 0]])
def test_the_weights_are_a_product_of_kernels(kind, kernel, h):
    (X, y), queries = coded(400), coded(15, seed=1)[0]
    model = plain(kind, kernel=kernel, bandwidth=h).fit(framed(X), y)
    expected = np.array([factors(X, query, h, kind, kernel) @ y for query in queries])
    assert_allclose(model.predict(framed(queries)), expected[:, 0], atol=1e-10)
    if kind is LocalLinearRegressor:
        slopes = np.outer(expected[:, 1], [1, 0, 0])
        assert_allclose(model.gradient(framed(queries)), slopes, atol=1e-10)


def test_every_way_to_name_the_columns():
    X, y = coded(60)
    frame, settings = framed(X), {"bandwidth": [0.5, 0.2, 0.3]}
    expected = NadarayaWatsonRegressor(**settings).fit(frame, y).predict(frame)
    columns = {name: frame[name].tolist() for name in frame}
    polars = pl.DataFrame(columns).cast({"town": pl.Categorical, "grade": pl.Enum(GRADES.tolist())})
    for table, choice in [
        (X, KINDS),
        ([[x, TOWNS[int(town)], 10 * grade] for x, town, grade in X], KINDS),
        (frame, [False, True, True]),
        (frame, [1, -1]),
        (frame.astype({"town": str}), ["town", "grade"]),
        (polars, {"town": "unordered", "grade": "ordered"}),
    ]:
        model = NadarayaWatsonRegressor(**settings, categorical_features=choice).fit(table, y)
        assert_allclose(model.predict(table), expected, atol=1e-12)
    unordered = NadarayaWatsonRegressor(**settings, categorical_features=[1, 2]).fit(X, y)
    found = NadarayaWatsonRegressor(**settings).fit(polars, y).predict(polars)
    assert_allclose(found, unordered.predict(X), atol=1e-12)
    assert frame.equals(framed(X))


def test_prestige_with_its_type_is_as_in_statsmodels(data_file):
    peer = pytest.importorskip("statsmodels.nonparametric.kernel_regression")
    table = pd.read_csv(data_file("smoothing/Prestige.csv")).dropna().astype({"type": "category"})
    X, y = table[["education", "income", "type"]], table["prestige"]
    model = NadarayaWatsonRegressor().fit(X, y)
    codes = X.assign(type=X["type"].cat.codes).to_numpy()
    theirs = peer.KernelReg(y, codes, "ccu", "lc", model.bandwidth_)
    assert_allclose(model.predict(X), theirs.fit()[0], rtol=1e-10)
    steps = 1 + 0.05 * np.r_[np.zeros((1, 3)), np.eye(3), -np.eye(3)]
    errors = [theirs.cv_loo(model.bandwidth_ * step, theirs.est["lc"]) for step in steps]
    assert np.argmin(errors) == 0


@both
def test_the_search_finds_a_minimum(kind):
    X, y = coded(120)

    def error(h):
        pairs = zip(X, 1 - np.eye(len(X)), strict=True)
        return np.mean((y - [factors(X, x, h, kind, weight=w)[0] @ y for x, w in pairs]) ** 2)

    h = plain(kind).fit(framed(X), y).bandwidth_
    assert all(error(h) < error(h * step) for step in 1 + 0.1 * np.r_[np.eye(3), -np.eye(3)])


@both
@pytest.mark.parametrize(
    "options", [{}, {"kernel": "tricube"}, {"bandwidth": "aicc"}, {"robust": True}]
)
def test_an_irrelevant_category_is_smoothed_away(kind, options):
    X, y = coded(300)[0], formulas.noisy_sine(300)[1]
    _, town, grade = kind(**options).fit(framed(X), y + X[:, 2]).bandwidth_
    assert town > 0.85 * 2 / 3
    assert grade < 0.05


@both
def test_an_unseen_category_leaves_its_column_out(kind):
    X, y = coded(80)
    model = kind(bandwidth=[0.5, 0.1, 0.3]).fit(framed(X), y)
    without = kind(bandwidth=[0.5, 0.3]).fit(framed(X).drop(columns="town"), y)
    expected = without.predict(framed(X).drop(columns="town"))
    assert_allclose(model.predict(framed(X).assign(town="Lecce")), expected, atol=1e-12)


@both
def test_categories_alone_give_their_means(kind):
    model = kind(bandwidth=[0], categorical_features=[0]).fit([["a"], ["a"], ["b"]], [1, 2, 6])
    assert_allclose(model.predict([["a"], ["b"], ["c"]]), [1.5, 6, 3])


def test_a_match_counts_however_far_its_rivals_are_outweighed():
    model = NadarayaWatsonRegressor(bandwidth=[1, 0], categorical_features=[1])
    assert model.fit([[0, 0], [10, 1]], [0, 1]).predict([[0, 1]]) == pytest.approx(1)


def test_a_frame_goes_through_a_search():
    X, y = coded(150)
    grid = {"bandwidth": ["cv", [9, 0.6, 1]], "degree": [1, 2]}
    search = GridSearchCV(LocalLinearRegressor(), grid, cv=3, error_score="raise").fit(framed(X), y)
    assert search.best_params_["bandwidth"] == "cv"
    assert search.best_score_ > 0.8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bandwidth": 0.5}, "cannot weigh the categories in column 'town'"),
        ({"bandwidth": "adaptive"}, "cannot weigh the categories"),
        ({"bandwidth": "scott"}, "cannot weigh the categories"),
        ({"bandwidth": [1, 2, 0]}, "'town'.* from 0 to 1"),
        ({"categorical_features": ["city"]}, "holds 'city'"),
        ({"categorical_features": [3]}, "holds 3"),
        ({"categorical_features": [True]}, "A mask needs"),
        ({"categorical_features": {"town": "sorted"}}, "'ordered' or 'unordered'"),
        ({"categorical_features": None}, "must hold numbers"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    X, y = coded(20)
    with pytest.raises(ValueError, match=message):
        NadarayaWatsonRegressor(**settings).fit(framed(X), y)


def test_a_missing_category_is_named():
    X, y = coded(20)
    frame = framed(X)
    frame.loc[4, "town"] = None
    with pytest.raises(ValueError, match="NaN in column 'town', first at row 4"):
        NadarayaWatsonRegressor().fit(frame, y)
