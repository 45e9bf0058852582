import xml.etree.ElementTree as ElementTree

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import svm
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_score
from sklearn.neighbors import KernelDensity

import skcourse
from skcourse.model_selection import Comparison, PathSearchCV, compare
from tests.model_selection.helpers import Log, Shrinker, numbered_rows

X, y = numbered_rows()
MODELS = {"mean": DummyRegressor(), "ridge": Ridge()}


def by_hand(scores, **options):
    times = {name: np.full(4, 0.25) for name in scores}
    scores = {name: np.array(values) for name, values in scores.items()}
    return Comparison(scores, times, times, list(KFold(4).split(X)), **options)


def test_scores_are_those_of_cross_validation_on_the_same_folds():
    splitter = KFold(4, shuffle=True, random_state=np.random.RandomState(0))
    result = compare(MODELS, X, y, cv=splitter, return_estimator=True)
    for name, model in MODELS.items():
        assert result.scores[name] == pytest.approx(cross_val_score(model, X, y, cv=result.splits))
        assert (result.fit_times[name] > 0).all()
        assert (result.score_times[name] > 0).all()
    train = result.splits[2][0]
    assert result.estimators["ridge"][2].coef_ == pytest.approx(
        Ridge().fit(X[train], y[train]).coef_
    )
    assert (result.ranking, result.metric) == (["ridge", "mean"], "r2")


def test_the_interval_is_the_paired_t_interval_widened_for_overlap():
    a, b = [0.9, 0.8, 0.85, 0.95], [0.8, 0.78, 0.7, 0.9]
    gap = by_hand({"a": a, "b": b}, confidence=0.9).difference("b")
    plain, widening = stats.ttest_rel(b, a), np.sqrt(1 + 4 * 10 / 30)
    low, high = plain.confidence_interval(0.9)
    assert gap.mean == pytest.approx(-0.08)
    assert [gap.low, gap.high] == pytest.approx(-0.08 + widening * (np.array([low, high]) + 0.08))
    assert gap.p_value == pytest.approx(2 * stats.t(3).cdf(plain.statistic / widening))
    assert high < 0
    assert not gap.significant


def test_equal_scores_constant_gaps_and_single_splits():
    result = by_hand({"a": [1.0] * 4, "b": [1.0] * 4, "c": [0.5] * 4})
    assert (result.difference("b").p_value, result.difference("b").significant) == (1, False)
    assert (result.difference("c").p_value, result.difference("c").significant) == (0, True)
    single = compare(MODELS, X, y, cv=ShuffleSplit(1)).difference("mean", "ridge")
    assert np.isnan(single.low)
    assert not single.significant
    with pytest.raises(KeyError, match="No estimator is named"):
        result.difference("d")


def test_prints_as_a_table_and_converts_to_frames():
    result = by_hand({"low": [0.5, 0.6, 0.5, 0.6], "high": [0.9] * 4}, metric="accuracy")
    assert str(result).splitlines() == [
        "      accuracy     std  vs best        95% interval  fit (s)  score (s)",
        "high    0.9000  0.0000                                 0.250      0.250",
        "low     0.5500  0.0577  -0.3500  [-0.4903, -0.2097]    0.250      0.250",
    ]
    assert result.to_frame().loc["low", "difference"] == pytest.approx(-0.35)
    assert pl.DataFrame(result.to_dict())["name"].to_list() == ["high", "low"]


def test_names_are_plain_text_in_html():
    name = "<b>$5 & $6</b>"
    table = ElementTree.fromstring(by_hand({name: [1.0] * 4}, metric="<i>")._repr_html_())
    assert "".join(table.find("tbody/tr/th").itertext()) == name
    assert {text for text in table.itertext() if "$" in text} == {"$"}
    assert not {"b", "i"} & {element.tag for element in table.iter()}


def test_a_search_is_scored_like_the_rest_and_gets_the_groups():
    log, groups = Log(), np.arange(40) % 10
    search = PathSearchCV(Shrinker(log=log), {}, cv=2, scoring="neg_max_error")
    result = compare({"search": search, "plain": Shrinker()}, X, y, cv=2, groups=groups)
    assert result.scores["search"].tolist() == result.scores["plain"].tolist()
    assert all(len(rows) == 4 * len({groups[int(row)] for row in rows}) for _, rows in log)


def test_weights_are_repeats():
    weight = np.arange(40) % 3
    weighted = compare([Ridge()], X, y, cv=2, sample_weight=weight)
    splits = [[rows.repeat(weight[rows]) for rows in split] for split in weighted.splits]
    assert weighted.scores["Ridge"] == pytest.approx(cross_val_score(Ridge(), X, y, cv=splits))


def test_classifiers_get_stratified_folds_and_densities_their_own_score():
    rows, labels = load_iris(return_X_y=True)
    assert (
        compare([DummyClassifier()], rows, labels).scores["DummyClassifier"].tolist() == [1 / 3] * 5
    )
    result = compare([("kde", KernelDensity())], rows)
    assert result.scores["kde"] == pytest.approx(cross_val_score(KernelDensity(), rows))


def test_a_failing_estimator_is_named_and_comes_last():
    with pytest.warns(FitFailedWarning, match="In 'bad'"):
        result = compare({"bad": Shrinker(-1), **MODELS}, X, y, return_estimator=True)
    assert result.ranking[-1] == "bad"
    assert str(result).splitlines()[-1].split()[:2] == ["bad", "nan"]
    assert result.estimators["bad"] == [None] * 5


def test_verbose_shows_a_bar_and_nothing_else_does(terminal):
    assert compare(MODELS, X, y).estimators is None
    assert terminal.readouterr() == ("", "")
    compare(MODELS, X, y, verbose=True)
    assert "100%|" in terminal.readouterr().err


@pytest.mark.parametrize(
    ("estimators", "options", "message"),
    [
        ({}, {}, "estimators must be"),
        ([Ridge], {}, "estimator objects"),
        ([Ridge(), Ridge(2)], {}, "Two estimators"),
        ([Ridge(), DummyClassifier()], {}, "not be comparable"),
        (MODELS, {"confidence": 95}, "confidence"),
        (MODELS, {"scoring": 2}, "scoring"),
        (MODELS, {"scoring": lambda *_: [1, 2]}, "must return a number"),
    ],
)
def test_mistakes_are_named(estimators, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(estimators, X, y, **options)


def test_several_metrics_equal_each_alone():
    metrics = ["r2", "neg_mean_absolute_error"]
    both = compare(MODELS, X, y, scoring=metrics)
    assert both.metrics == metrics
    for metric in metrics:
        expected = cross_val_score(Ridge(), X, y, cv=both.splits, scoring=metric)
        assert both.by(metric).scores["ridge"] == pytest.approx(expected)
        assert both.to_frame().loc["ridge", f"mean_{metric}"] == pytest.approx(expected.mean())
        assert metric in repr(both)
    with pytest.raises(ValueError, match="metric"):
        both.by("f1")


def test_namesakes_are_named_apart():
    result = compare([skcourse.SVR(), svm.SVR(), Ridge()], X, y)
    assert list(result.scores) == ["skcourse.SVR", "sklearn.SVR", "Ridge"]
