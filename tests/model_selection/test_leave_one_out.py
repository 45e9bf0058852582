"""Leave-one-out against n real fits, which scikit-learn's functions make."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection as built_in
from sklearn.base import clone, is_classifier
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skcourse as sk
from skcourse import model_selection as ours
from skcourse.model_selection._experiment import Experiment

LOO = built_in.LeaveOneOut()
N = 24
TIGHT = {"tol": 1e-9}

# None of these needs a fit for each row.
CLASSIFIERS = [
    sk.SVC(gamma=0.5, **TIGHT),
    sk.SVC(gamma=0.5, C=1e-3, **TIGHT),  # every multiplier is at its bound
    sk.SVC(kernel="linear", C=3, class_weight={0: 4.0}, decision_function_shape="ovo", **TIGHT),
    sk.KNeighborsClassifier(3),
    sk.KNeighborsClassifier(4, weights="epanechnikov", distance_ties="share", p=1),
    sk.TikhonovClassifier(0.3, class_weight={1: 2.0}),
    sk.KernelTikhonovClassifier(0.3, gamma=0.5, class_weight={1: 2.0}),
]
REGRESSORS = [
    sk.SVR(gamma=0.5, **TIGHT),
    sk.SVR(kernel="poly", gamma=0.5, coef0=1, degree=2, C=0.01, epsilon=0.5, **TIGHT),
    sk.KNeighborsRegressor(3, weights="distance"),
    sk.TikhonovRegressor(),
    sk.TikhonovRegressor(0.0, fit_intercept=False),
    sk.KernelTikhonovRegressor(0.1, gamma=0.5),
    sk.KernelTikhonovRegressor(kernel="linear", fit_intercept=False),
    sk.NadarayaWatsonRegressor(bandwidth=0.7),
    sk.NadarayaWatsonRegressor(kernel="epanechnikov", bandwidth=[0.5, 1, 1.5]),
    sk.LocalLinearRegressor(bandwidth=1.5, ridge=0),
]
# In these, a setting depends on the rows.
REFITTED = [
    sk.SVC(**TIGHT),
    sk.SVC(gamma=0.5, class_weight="balanced", **TIGHT),
    sk.SVC(gamma=0.5, probability=True, random_state=0, **TIGHT),
    sk.KNeighborsClassifier(3, class_weight="balanced"),
    sk.TikhonovClassifier(class_weight="balanced"),
    sk.KernelTikhonovClassifier(),
    make_pipeline(StandardScaler(), sk.SVC(gamma=0.5, **TIGHT)),
]


def table(kind, n_classes=None):
    """The targets are random, so that any leak of a held-out row shows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 3))
    y = rng.normal(size=N) if n_classes is None else rng.permutation(N) % n_classes
    if kind == "copies":
        X[:9], y[:7] = X[[9, 9, 9, 10, 10, 11, 12, 13, 14]], y[[9, 9, 9, 10, 10, 11, 12]]
    return (rng.integers(0, 3, X.shape).astype(float) if kind == "lattice" else X), y


@pytest.fixture
def real_fits(monkeypatch):
    """The held-out row of each fit that the engine makes on a fold."""
    rows, fit = [], Experiment.fit

    def logged(self, candidate, fold):
        rows.append(int(fold.test[0]))
        return fit(self, candidate, fold)

    monkeypatch.setattr(Experiment, "fit", logged)
    return rows


def assert_same_answers(model, X, y, method=None):
    wanted = ("predict_proba", "decision_function", "predict")
    method = method or next(name for name in wanted if hasattr(model, name))
    found, expected = (
        module.cross_val_predict(model, X, y, cv=LOO, method=method) for module in (ours, built_in)
    )
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["random", "copies", "lattice"])
@pytest.mark.parametrize("model", CLASSIFIERS + REGRESSORS, ids=repr)
def test_the_answers_are_those_of_n_fits_and_take_none(model, kind, real_fits):
    for n_classes in (2, 3) if is_classifier(model) else (None,):
        assert_same_answers(model, *table(kind, n_classes))
    assert not real_fits


@pytest.mark.parametrize("model", REFITTED, ids=repr)
def test_what_depends_on_the_rows_is_worked_out_for_each_fold(model):
    assert_same_answers(model, *table("copies", 2))


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_only_the_single_row_of_a_class_gets_a_real_fit(model, real_fits):
    X, y = table("random", 2)
    y[5] = 2
    assert_same_answers(model, X, y, "predict")
    assert real_fits == [5]


@pytest.mark.parametrize("model", [CLASSIFIERS[0], *CLASSIFIERS[3::2]], ids=repr)
@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_matrix, np.ndarray.tolist])
def test_any_container_and_text_labels(model, container, real_fits):
    X, y = table("random", 2)
    model, y = clone(model), np.array(["no", "yes"])[y]
    model.set_params(class_weight=None)
    found = ours.cross_val_score(model, container(X), pd.Series(y), cv=LOO)
    np.testing.assert_array_equal(found, built_in.cross_val_score(model, X, y, cv=LOO))
    assert not real_fits


@pytest.mark.parametrize("degree", [1, 2])
def test_ridged_smoothers(degree, real_fits):
    model, (X, y) = sk.LocalLinearRegressor(bandwidth=0.8, degree=degree), table("random")
    X[:, 2] = np.arange(N) == 4
    assert_same_answers(model, X, y)
    assert real_fits == [4]
    assert_same_answers(model, *table("copies"))
    assert_same_answers(sk.LocalLinearRegressor(degree=degree), X[:8, :1], y[:8])


@pytest.mark.filterwarnings("ignore:.*non-finite", "ignore:invalid value:RuntimeWarning")
@pytest.mark.parametrize("kind", ["random", "copies", "lattice"])
@pytest.mark.parametrize(
    "settings",
    [{}, {"kernel": "tophat"}, {"kernel": "exponential", "metric": "manhattan"}],
    ids=str,
)
def test_a_grid_of_densities(settings, kind, real_fits):
    X, grid = table(kind)[0], {"bandwidth": [3, 0.05, 1]}
    found, expected = (
        module.GridSearchCV(sk.KernelDensity(**settings), grid, cv=LOO).fit(X).cv_results_
        for module in (ours, built_in)
    )
    for name in (f"split{row}_test_score" for row in range(N)):
        np.testing.assert_allclose(found[name], expected[name], atol=1e-10)
    assert not real_fits


def test_a_precomputed_kernel_and_precomputed_distances(real_fits):
    X, y = table("random", 3)
    assert_same_answers(sk.SVC(kernel="precomputed", **TIGHT), X @ X.T, y)
    distances = np.abs(X[:, None] - X).sum(axis=2)
    assert_same_answers(sk.KNeighborsClassifier(metric="precomputed"), distances, y)
    assert not real_fits


def test_more_columns_than_rows_and_no_penalty():
    X = np.random.default_rng(0).normal(size=(8, 300))
    assert_same_answers(sk.TikhonovRegressor(0.0), X, X[:, 0])


ERRORS = [f"neg_{name}_error" for name in ("mean_squared", "root_mean_squared", "mean_absolute")]


@pytest.mark.parametrize("n_targets", [1, 3])
@pytest.mark.parametrize(
    "scoring",
    [
        ERRORS[0],
        [*ERRORS, "neg_median_absolute_error"],
        {"own": make_scorer(lambda y, found: np.sum(found - y)), "usual": ERRORS[2]},
    ],
)
def test_a_grid_has_the_scores_of_real_fits(scoring, n_targets, real_fits):
    X, y = table("copies")
    y = y if n_targets == 1 else np.column_stack([y, y**2, X[:, 0]])
    arguments = {"param_grid": {"alpha": [0.1, 3]}, "scoring": scoring, "cv": LOO, "refit": False}
    found, expected = (
        module.GridSearchCV(sk.TikhonovRegressor(), **arguments).fit(X, y).cv_results_
        for module in (ours, built_in)
    )
    assert list(found) == list(expected)
    for name in (name for name in expected if "_test_" in name):
        np.testing.assert_allclose(found[name], expected[name], atol=1e-10)
    assert not real_fits


def test_candidates_that_need_real_fits_stand_beside_those_that_do_not():
    X, y = table("random", 2)
    grid = {"gamma": [0.5, "scale", 2.0], "C": [1, 10]}
    found, expected = (
        module.GridSearchCV(sk.SVC(**TIGHT), grid, cv=LOO).fit(X, y).cv_results_
        for module in (ours, built_in)
    )
    for row in range(N):
        assert list(found[f"split{row}_test_score"]) == list(expected[f"split{row}_test_score"])


def test_too_many_neighbours_fail_as_in_real_fits():
    X, y = table("random", 2)
    search = ours.GridSearchCV(sk.KNeighborsClassifier(), {"n_neighbors": [N - 1, N]}, cv=LOO)
    with pytest.warns(UserWarning, match="Scoring failed|non-finite"):
        scores = search.fit(X, y).cv_results_["mean_test_score"]
    assert scores[0] == 0
    assert np.isnan(scores[1])


def test_a_hook_that_fails_is_reported(monkeypatch):
    monkeypatch.setattr("skcourse.svm._folds._shifts", lambda *arguments: 1 / 0)
    with pytest.warns(UserWarning, match="(?s)together failed.*ZeroDivisionError"):
        assert_same_answers(CLASSIFIERS[0], *table("random", 2))
