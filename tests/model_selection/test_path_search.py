"""PathSearchCV against GridSearchCV, with scikit-learn's estimators and every kind of argument."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    KernelCenterer,
    MinMaxScaler,
    OneHotEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVC

from skcourse.model_selection import PathSearchCV
from tests.model_selection.helpers import (
    PathShrinker,
    Shrinker,
    assert_like_grid_search,
    numbered_rows,
)

X, y = load_iris(return_X_y=True)
ROWS, TARGET = numbered_rows()
WEIGHT = np.arange(len(ROWS)) % 3 + 0.5
FACTORS = {"factor": [0.5, 1, 0.8]}


def test_takes_the_arguments_of_grid_search():
    ours, theirs = (
        kind(Ridge(), {}).get_params(deep=False) for kind in (PathSearchCV, GridSearchCV)
    )
    assert repr(ours) == repr(theirs)


def test_several_grids_with_values_of_every_kind():
    grids = [
        {"C": [1, 0.1], "gamma": ["scale", 0.5]},
        {"kernel": ["linear"], "class_weight": [None, {0: 2, 1: 1, 2: 3}], "shrinking": [False]},
        {},
    ]
    search = assert_like_grid_search(SVC(), grids, X, y, return_train_score=True, cv=3)
    loaded = pickle.loads(pickle.dumps(search))
    assert loaded.score(X, y) == search.best_estimator_.score(X, y)


@pytest.mark.parametrize(
    ("scoring", "refit"),
    [
        ("r2", True),
        ("neg_mean_squared_error", False),
        ("neg_mean_absolute_error", lambda results: 2),
        (["r2", "neg_max_error"], "r2"),
        ({"a": "r2", "b": make_scorer(mean_absolute_error)}, False),
        (lambda model, X, y: -np.abs(model.predict(X) - y).max(), True),
        (lambda model, X, y: {"n": X.shape[1], "fit": model.score(X, y)}, "fit"),
    ],
)
def test_every_form_of_scoring_and_refit(scoring, refit):
    pipeline = Pipeline([("pca", PCA(3)), ("model", PathShrinker())])
    grid = {"model__factor": [0.5, 1, 0.8]}
    options = {"scoring": scoring, "refit": refit, "cv": 3, "return_train_score": True}
    search = assert_like_grid_search(pipeline, grid, ROWS, TARGET, **options)
    assert hasattr(search, "predict") == bool(refit)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(list("abc"))[y],
        pd.Series(np.array(list("abc"))[y]),
        pd.Series(y, dtype="category"),
        y.astype(float),
        y > 0,
        np.column_stack([y == 0, y > 1]),
    ],
)
def test_labels_of_every_kind(labels):
    assert_like_grid_search(KNeighborsClassifier(), {"n_neighbors": [1, 40]}, X, labels, cv=3)


@pytest.mark.parametrize("target", [np.ones(40), np.column_stack([TARGET, ROWS[:, 1]])])
def test_constant_and_multiple_targets(target):
    assert_like_grid_search(Ridge(), {"alpha": [1.0, 9.0]}, ROWS, target, cv=2)


@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, pd.DataFrame, pl.DataFrame, sparse.coo_array]
)
def test_containers(convert):
    assert_like_grid_search(SVC(), {"C": [0.1, 1]}, convert(X), y.tolist(), cv=2)


def test_steps_are_tuned_swapped_and_skipped():
    pipeline = Pipeline([("scale", StandardScaler()), ("pca", PCA()), ("model", SVC())])
    grids = [
        {"scale": [MinMaxScaler(), "passthrough"], "pca__n_components": [1, 3], "model__C": [1, 9]},
        {"pca": [None], "model": [KNeighborsClassifier()], "model__n_neighbors": [1, 9]},
        {"steps": [[("model", SVC(C=0.1))]]},
    ]
    assert_like_grid_search(pipeline, grids, X, y, cv=2)
    assert grids[1]["model"][0].n_neighbors == 5


def test_training_scores_use_transform_where_fit_transform_differs():
    class Halved(TargetEncoder):
        def fit_transform(self, X, y):
            return self.fit(X, y).transform(X) / 2

    pipeline = make_pipeline(Halved(), Ridge())
    grid = {"ridge__alpha": [1, 9]}
    assert_like_grid_search(pipeline, grid, ROWS.round(), TARGET, cv=2, return_train_score=True)


def test_lists_of_objects():
    texts = [f"word{label} other{row % 4}" for row, label in enumerate(y)]
    grid = {"countvectorizer__min_df": [1, 20], "multinomialnb__alpha": [0.1, 1]}
    assert_like_grid_search(make_pipeline(CountVectorizer(), MultinomialNB()), grid, texts, y, cv=2)


def test_precomputed_kernels():
    gram = X @ X.T
    assert_like_grid_search(
        SVC(), {"kernel": ["precomputed", "rbf"], "C": [0.01, 1]}, gram, y, cv=2
    )
    pipeline = make_pipeline(KernelCenterer(), SVC(kernel="precomputed"))
    assert_like_grid_search(pipeline, {"svc__C": [0.01, 1]}, gram, y, return_train_score=True)
    with pytest.raises(ValueError, match="square"):
        PathSearchCV(SVC(kernel="precomputed"), {}).fit(X, y)


def test_no_targets():
    model = KMeans(n_init=1, random_state=0)
    search = assert_like_grid_search(model, {"n_clusters": [2, 3]}, X, cv=2)
    assert search.transform(X).shape == (150, 3)


def test_groups_and_listed_splits():
    params = {"groups": np.arange(40) // 7}
    assert_like_grid_search(PathShrinker(), FACTORS, ROWS, TARGET, params, cv=GroupKFold(3))
    splits = [([*range(30)], [*range(30, 40)]), (ROWS[:, 0] > 9, ROWS[:, 0] <= 9)]
    assert_like_grid_search(PathShrinker(), FACTORS, ROWS, TARGET, cv=splits)


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error", ["r2", "explained_variance"]])
def test_weights_reach_fits_and_scores(scoring):
    search = PathSearchCV(PathShrinker(), FACTORS, cv=2, scoring=scoring, refit=False)
    results = search.fit(ROWS, TARGET, sample_weight=WEIGHT.tolist()).cv_results_
    model = Shrinker(0.5).fit(ROWS[20:], TARGET[20:], WEIGHT[20:])
    name, key = ("r2", "r2") if isinstance(scoring, list) else (scoring or "r2", "score")
    scorer = sklearn.metrics.get_scorer(name)
    expected = scorer(model, ROWS[:20], TARGET[:20], sample_weight=WEIGHT[:20])
    assert results[f"split0_test_{key}"][0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("scoring", ["neg_max_error", lambda model, X, y: model.score(X, y)])
def test_a_scorer_without_weights_says_so(scoring):
    search = PathSearchCV(PathShrinker(), FACTORS, scoring=scoring, error_score="raise")
    with pytest.warns(UserWarning, match="does not support sample_weight") as caught:
        search.fit(ROWS, TARGET, sample_weight=WEIGHT)
    assert len(caught) == 1


def test_weights_addressed_to_steps():
    pipeline = Pipeline([("scale", StandardScaler()), ("model", PathShrinker())])
    params = {"scale__sample_weight": WEIGHT[::-1], "model__sample_weight": WEIGHT}
    assert_like_grid_search(pipeline, {"model__factor": [0.5, 1]}, ROWS, TARGET, params)


@pytest.mark.parametrize("weighs_scores", [False, "v"])
def test_metadata_routing(weighs_scores):
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight="v")
        model = PathShrinker().set_fit_request(sample_weight="w")
        scorer = make_scorer(mean_absolute_error).set_score_request(sample_weight=weighs_scores)
        pipeline = Pipeline([("scale", scaler), ("model", model)])
        params = {"w": WEIGHT, "v": WEIGHT[::-1], "groups": np.arange(40) // 7}
        grid = {"model__factor": [0.5, 1, 0.8]}
        options = {"cv": GroupKFold(3), "scoring": scorer}
        assert_like_grid_search(pipeline, grid, ROWS, TARGET, params, **options)


@pytest.mark.filterwarnings("ignore:One or more of the")
@pytest.mark.parametrize("estimator", [Shrinker(), PathShrinker()])
@pytest.mark.parametrize("scoring", [None, ["r2", "neg_max_error"]])
@pytest.mark.parametrize("error_score", [np.nan, -7])
def test_a_failing_candidate_gets_the_error_score(estimator, scoring, error_score):
    options = {"error_score": error_score, "scoring": scoring, "refit": "r2", "cv": 2}
    with pytest.warns(FitFailedWarning) as caught:
        search = assert_like_grid_search(
            estimator, {"factor": [0.5, -1, 0.8]}, ROWS, TARGET, return_train_score=True, **options
        )
    assert "2 fits failed out of 6" in str(caught[0].message)
    assert "must not be negative" in str(caught[0].message)
    means = search.cv_results_["mean_test_r2" if scoring else "mean_test_score"]
    np.testing.assert_equal(means[1], error_score)


def test_failures_are_raised_on_request_or_when_nothing_is_left():
    search = PathSearchCV(PathShrinker(), {"factor": [0.5, -1]}, error_score="raise")
    with pytest.raises(ValueError, match=r"^factor must not"):
        search.fit(ROWS, TARGET)
    with pytest.raises(NotFittedError):
        search.predict(ROWS)
    with pytest.raises(ValueError, match=r"(?s)All the 10 fits failed.*factor must not"):
        PathSearchCV(PathShrinker(), {"factor": [-2, -1]}).fit(ROWS, TARGET)


def test_a_shared_step_that_fails_in_fit_or_on_held_out_rows():
    pipeline = make_pipeline(OneHotEncoder(), Ridge())
    grid = {"onehotencoder__handle_unknown": ["error", "ignore", "?"], "ridge__alpha": [1, 2]}
    with pytest.warns(Warning) as caught:  # noqa: PT030
        search = assert_like_grid_search(pipeline, grid, ROWS, TARGET, cv=2, error_score=-9)
    assert (search.cv_results_["mean_test_score"] == -9).tolist() == [1, 1, 0, 0, 1, 1]
    assert "Scoring failed" in str(caught[0].message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"param_grid": {"factr": [1]}}, "factr"),
        ({"param_grid": {"factor": 1}}, "factor"),
        ({"scoring": "acuracy"}, "scoring"),
        ({"scoring": ["r2", "neg_max_error"]}, "refit must be one of"),
        ({"scoring": lambda *_: "good"}, "must return a number"),
        ({"refit": lambda results: 0.5}, "index"),
        ({"refit": lambda results: 3}, "index"),
        ({"cv": []}, "no splits"),
    ],
)
def test_mistakes_are_named(options, message):
    search = PathSearchCV(PathShrinker(), FACTORS).set_params(**options)
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        search.fit(ROWS, TARGET)


def test_numbers_in_an_object_array_are_labels():
    search = PathSearchCV(SVC(), {"C": [0.1, 1]}, cv=2)
    assert clone(search).fit(X, y.astype(object)).best_score_ == search.fit(X, y).best_score_


def test_a_second_fit_leaves_nothing_of_the_first():
    search = PathSearchCV(Ridge(), {"alpha": [1, 2]}, cv=KFold(2))
    search.fit(pd.DataFrame(ROWS, columns=list("abcd")), TARGET)
    search.set_params(refit=False).fit(ROWS, TARGET)
    assert vars(search).keys() == vars(clone(search).fit(ROWS, TARGET)).keys()
