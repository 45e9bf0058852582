"""A pipeline around a class-weighted SVC, tuned on real data, is scikit-learn's."""

import warnings

import numpy as np
import pytest
from sklearn import model_selection, svm
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skcourse


def rare_tumours():
    X, y = load_breast_cancer(return_X_y=True)
    kept = (y == 1) | (np.arange(len(y)) % 6 == 0)
    return X[kept], y[kept]


@pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning")
@pytest.mark.parametrize("scoring", ["balanced_accuracy", "neg_log_loss"])
@pytest.mark.parametrize("data", [rare_tumours(), load_wine(return_X_y=True)], ids=["rare", "wine"])
def test_scores_choice_and_probabilities(data, scoring):
    grid = {"svc__C": [1, 10, 100], "svc__gamma": ["scale", 0.003]}
    ours, theirs = (
        search(
            make_pipeline(
                StandardScaler(),
                kind(class_weight="balanced", probability=True, random_state=0, tol=1e-7),
            ),
            grid,
            scoring=scoring,
        ).fit(*data)
        for search, kind in [
            (skcourse.GridSearchCV, skcourse.SVC),
            (model_selection.GridSearchCV, svm.SVC),
        ]
    )
    found, expected = (search.cv_results_["mean_test_score"] for search in (ours, theirs))
    np.testing.assert_allclose(found, expected, atol=1e-9 if "accuracy" in scoring else 0.005)
    assert ours.best_params_ == theirs.best_params_
    X = data[0]
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=0.006)


def test_with_every_multiplier_at_its_bound_the_intercept_is_the_middle_of_its_interval():
    """The built-in has the same multipliers, and rounding puts its intercept at either end."""
    X, y = rare_tumours()
    X, settings = StandardScaler().fit_transform(X), {"class_weight": "balanced"}
    built_in = svm.SVC(C=0.001, **settings).fit(X, y)
    room = (2 * y - 1) - (built_in.decision_function(X) - built_in.intercept_)
    search = skcourse.GridSearchCV(skcourse.SVC(**settings), {"C": [0.0001, 0.001]}).fit(X, y)
    model = search.best_estimator_
    assert search.best_score_ == pytest.approx(model.score(X, y), abs=0.02)
    middle = (room[y == 0].max() + room[y == 1].min()) / 2
    assert model.set_params(C=0.001).fit(X, y).intercept_ == pytest.approx(middle, abs=1e-6)


@pytest.mark.parametrize("category", [FutureWarning, DeprecationWarning])
def test_the_suite_fails_where_a_dependency_warns_about_our_code(category):
    with pytest.raises(category):
        warnings.warn_explicit("old", category, "_svc.py", 1, module="skcourse.svm._svc")
