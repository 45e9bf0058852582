import numpy as np
import pytest
import sklearn
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skcourse.model_selection import (
    CoarseToFineSearchCV,
    CoordinateSearchCV,
    PathSearchCV,
    nested_cross_validate,
)
from skcourse.neighbors import KNeighborsClassifier
from skcourse.svm import SVC
from tests.model_selection.helpers import Log, PathShrinker, Shift, numbered_rows

X, y = numbered_rows()
ALPHAS = {"alpha": [0.1, 10, 100]}


@pytest.mark.parametrize("scoring", [None, "neg_max_error"])
def test_equals_cross_validating_a_grid_search(scoring):
    options = {"scoring": ["neg_mean_absolute_error", "r2"], "refit": "neg_mean_absolute_error"}
    ours = nested_cross_validate(
        PathSearchCV(Ridge(), ALPHAS, cv=2, **options), X, y, cv=3, scoring=scoring
    )
    search = GridSearchCV(Ridge(), ALPHAS, cv=2, **options)
    theirs = cross_validate(search, X, y, cv=3, scoring=scoring, return_estimator=True)
    assert ours["test_score"] == pytest.approx(theirs["test_score"])
    assert ours["best_params"] == [one.best_params_ for one in theirs["estimator"]]
    assert ours["inner_score"] == pytest.approx([one.best_score_ for one in theirs["estimator"]])


@pytest.mark.parametrize("kind", [PathSearchCV, CoarseToFineSearchCV, CoordinateSearchCV])
def test_test_rows_never_reach_selection(kind):
    log, (split, *_) = Log(), KFold(4, shuffle=True, random_state=0).split(X)
    pipeline = Pipeline([("shift", Shift(log=log)), ("model", PathShrinker(log=log))])
    search = kind(pipeline, {"model__factor": [0.5, 0.8, 1.0]}, cv=3)
    nested_cross_validate(search, X, y, cv=[split])
    *selection, refit, assessment = log
    assert {kind for kind, _ in selection} >= {"shift", "path", "query", "fit", "predict"}
    assert set().union(*(rows for _, rows in selection)) == set(split[0])
    assert (refit, assessment) == (("fit", set(split[0])), ("predict", set(split[1])))


def test_random_labels_score_at_chance_though_the_inner_score_is_optimistic():
    search = PathSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 16)}, cv=3)
    outer, inner = [], []
    for rng in map(np.random.default_rng, range(20)):
        noise, labels = rng.normal(size=(60, 3)), rng.permutation(60) % 2
        found = nested_cross_validate(search, noise, labels, cv=3)
        outer.append(found["test_score"])
        inner.append(found["inner_score"])
    assert np.mean(outer) == pytest.approx(0.5, abs=0.05)
    assert np.mean(inner) > np.mean(outer) + 0.06


@pytest.mark.parametrize("kind", [PathSearchCV, GridSearchCV])
@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize("routing", [False, True])
def test_no_group_is_divided_inside_or_outside(kind, cv, in_pipeline, routing):
    log, groups = Log(), np.arange(40) % 10
    search = kind(PathShrinker(log=log), {"factor": [1.0]}, cv=cv)
    with sklearn.config_context(enable_metadata_routing=routing):
        model = make_pipeline(Shift(), search) if in_pipeline else search
        nested_cross_validate(model, X, y, cv=2, groups=groups.tolist())
    assert len(log) == 2 * (3 + 1) * 2
    for _, rows in log:
        assert len(rows) == 4 * len({groups[int(row)] for row in rows})
    assert search.cv is cv


@pytest.mark.parametrize("kind", [PathSearchCV, GridSearchCV])
def test_weights_reach_every_step_and_the_outer_score(kind):
    weight, pipeline = np.arange(40) % 3, make_pipeline(StandardScaler(), Ridge())
    search = kind(pipeline, {"ridge__alpha": [30]}, cv=2)
    found = nested_cross_validate(search, X, y, cv=2, sample_weight=weight)
    train, test = np.arange(20, 40).repeat(weight[20:]), np.arange(20).repeat(weight[:20])
    pipeline.set_params(ridge__alpha=30).fit(X[train], y[train])
    assert found["test_score"][0] == pytest.approx(pipeline.score(X[test], y[test]))


def test_params_are_cut_and_several_metrics_and_searches_are_returned():
    weight, search = np.arange(40) % 3 + 1, PathSearchCV(Ridge(), {"alpha": [5]}, cv=2)
    options = {"scoring": ["r2", "neg_max_error"], "return_estimator": True, "cv": 2}
    found = nested_cross_validate(search, X, y, params={"sample_weight": weight}, **options)
    expected = Ridge(5).fit(X[20:], y[20:], weight[20:])
    assert found["estimator"][0].best_estimator_.coef_ == pytest.approx(expected.coef_)
    assert found["test_r2"][0] == pytest.approx(expected.score(X[:20], y[:20]))
    assert found["test_neg_max_error"].shape == found["fit_time"].shape == (2,)


def test_a_precomputed_kernel_is_cut_at_both_levels():
    rows, labels = (part[::2] for part in load_iris(return_X_y=True))
    scores = [
        nested_cross_validate(
            PathSearchCV(SVC(kernel=kernel), {"C": [0.01, 1]}), data, labels, cv=3
        )
        for kernel, data in [("linear", rows), ("precomputed", rows @ rows.T)]
    ]
    assert scores[0]["test_score"].tolist() == scores[1]["test_score"].tolist()


def test_a_failed_outer_fold_gets_the_error_score():
    splits = [(np.arange(30), np.arange(30, 40)), (np.arange(3), np.arange(30, 40))]
    with pytest.warns(FitFailedWarning, match="1 fits failed out of 2"):
        found = nested_cross_validate(
            PathSearchCV(Ridge(), ALPHAS), X, y, cv=splits, error_score=-5
        )
    assert (found["test_score"][1], found["best_params"][1]) == (-5, None)


@pytest.mark.parametrize("search", [Ridge(), PathSearchCV(Ridge(), ALPHAS, refit=False)])
def test_needs_a_search_that_refits(search):
    with pytest.raises(ValueError, match="a search that refits"):
        nested_cross_validate(search, X, y)


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_weights_reach_the_inner_scores_of_a_pipeline(scoring):
    weight, pipeline = np.arange(40) % 3, make_pipeline(StandardScaler(), Ridge())
    search = PathSearchCV(pipeline, {"ridge__alpha": [5]}, cv=2, scoring=scoring)
    found = nested_cross_validate(search, X, y, cv=2, sample_weight=weight)
    halves = [np.arange(start, start + 10).repeat(weight[start : start + 10]) for start in (20, 30)]
    pipeline.set_params(ridge__alpha=5)
    expected = cross_validate(pipeline, X, y, cv=[halves, halves[::-1]], scoring=scoring)
    assert found["inner_score"][0] == pytest.approx(expected["test_score"].mean())


def test_a_pipeline_that_takes_weights_itself_gets_them_as_they_are():
    class Squaring(Pipeline):
        def fit(self, X, y, sample_weight):
            return super().fit(X, y, ridge__sample_weight=sample_weight**2)

    weight, pipeline = np.arange(40) % 3, Squaring([("ridge", Ridge())])
    search = PathSearchCV(pipeline, {"ridge__alpha": [5]}, cv=2).fit(X, y, sample_weight=weight)
    np.testing.assert_allclose(search.predict(X), Ridge(5).fit(X, y, weight**2).predict(X))
