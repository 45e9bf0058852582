import numpy as np
import pytest
from sklearn import ensemble, linear_model, model_selection, neighbors, svm
from sklearn.base import is_classifier
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import skcourse
from skcourse._compat.conversions.parameters import built_in
from skcourse._compat.twins import OURS, THEIRS
from skcourse.model_selection import compare_with_sklearn
from skcourse.model_selection._counterparts import _PAIRS, counterpart

X, y = load_iris(return_X_y=True)
X = scale(X + np.random.default_rng(0).normal(0, 0.01, X.shape))
FOLDS = model_selection.KFold(3, shuffle=True, random_state=0)


@pytest.mark.parametrize("library", [skcourse.svm, svm])
def test_either_librarys_search_is_run_in_both(library):
    pipeline = make_pipeline(StandardScaler(), library.SVC(gamma=0.3))
    search = model_selection.GridSearchCV(pipeline, {"svc__C": [0.1, 10]}, cv=2)
    result = compare_with_sklearn(search, X, y, cv=FOLDS, scoring=["accuracy", "f1_macro"])
    ours, theirs = result.models.values()
    assert (type(ours.estimator[-1]), type(theirs.estimator[-1])) == (skcourse.SVC, svm.SVC)
    assert ours.estimator[-1].gamma == theirs.estimator[-1].gamma == 0.3
    expected = cross_val_score(theirs, X, y, cv=FOLDS, scoring="f1_macro")
    assert result.by("f1_macro").scores["scikit-learn"] == pytest.approx(expected)
    assert result.agreement == 1
    table = result.to_frame()
    assert table.loc["skcourse", "fit_ratio"] == result.fit_ratio
    times = [np.median(result.predict_times[name]) for name in ("scikit-learn", "skcourse")]
    assert result.predict_ratio == pytest.approx(times[0] / times[1])
    assert "Equal predictions: 100.0%" in repr(result)


def test_the_share_of_equal_predictions():
    result = compare_with_sklearn(skcourse.DensityClassifier(), X, y, cv=FOLDS)
    ours, theirs = (cross_val_predict(one, X, y, cv=FOLDS) for one in result.models.values())
    assert result.agreement == np.mean(ours == theirs) < 1


@pytest.mark.parametrize(
    "model",
    [
        linear_model.Ridge(30),
        linear_model.LinearRegression(),
        skcourse.KernelTikhonovRegressor(alpha=3, gamma=0.2, fit_intercept=False),
        neighbors.KernelDensity(bandwidth=0.7),
    ],
    ids=repr,
)
def test_counterparts_that_solve_the_same_problem_agree(model):
    assert compare_with_sklearn(model, X, y, cv=FOLDS).agreement == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "pair", [pair for pair in _PAIRS if not pair.is_exact], ids=lambda pair: pair.theirs
)
def test_every_nearest_counterpart_can_be_fitted(pair):
    classes = {OURS: getattr(skcourse, pair.ours), THEIRS: built_in(pair.theirs)}
    for source in [pair.starts_from] if pair.starts_from else classes:
        other = counterpart(classes[source]())
        assert type(other) is classes[THEIRS if source == OURS else OURS]
        other.fit(X, y if is_classifier(other) else X[:, 0])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ensemble.RandomForestClassifier(), "no counterpart of RandomForestClassifier"),
        (skcourse.FindS(), "no counterpart of FindS"),
        (skcourse.KNeighborsClassifier(distance_ties="share"), "no counterpart of distance_ties"),
        (skcourse.PathSearchCV(skcourse.SVC(), {"solver": ["qp"]}), "varies solver"),
        (skcourse.KernelPCA(), "no predictions"),
    ],
)
def test_the_lack_of_a_counterpart_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        compare_with_sklearn(model, X, y)
