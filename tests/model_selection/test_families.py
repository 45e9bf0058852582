"""PathSearchCV gives what GridSearchCV gives for every family, and really takes their paths."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.base import clone, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.ensemble import VotingRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skcourse
from skcourse import kernels
from skcourse._utils.base import offers
from skcourse.model_selection import PathSearchCV, _experiment
from tests.model_selection.helpers import assert_like_grid_search

X, LABELS = make_classification(90, 4, n_informative=3, n_redundant=0, n_classes=3, random_state=0)
TARGET = np.sin(X[:, 0]) + X[:, 1] + 0.3 * np.random.default_rng(0).normal(size=90)
WEIGHT = np.arange(90) % 4

COSTS = {"C": [10, 0.1, 1], "gamma": ["scale", 0.5]}
NEIGHBOURS = {"n_neighbors": [1, 2, 9], "weights": ["uniform", "distance"], "p": [1, 2]}
ALPHAS = {"alpha": [30, 0.01, 1], "fit_intercept": [True, False]}
WIDTHS = {"bandwidth": [4.0, 1.5, 2.5], "kernel": ["gaussian", "exponential"]}

ON_A_PATH = {
    "SVC": (skcourse.SVC(tol=1e-9), COSTS),
    "SVR": (skcourse.SVR(tol=1e-9), COSTS),
    "KNeighborsClassifier": (skcourse.KNeighborsClassifier(), NEIGHBOURS),
    "KNeighborsRegressor": (skcourse.KNeighborsRegressor(), NEIGHBOURS),
    "TikhonovClassifier": (skcourse.TikhonovClassifier(), ALPHAS),
    "TikhonovRegressor": (skcourse.TikhonovRegressor(), ALPHAS),
    "KernelTikhonovRegressor": (skcourse.KernelTikhonovRegressor(), ALPHAS),
    "KernelTikhonovClassifier": (skcourse.KernelTikhonovClassifier(), ALPHAS),
    "KernelDensity": (skcourse.KernelDensity(), WIDTHS),
    "NadarayaWatsonRegressor": (skcourse.NadarayaWatsonRegressor(), {"bandwidth": [2, 0.5, 1]}),
    "LocalLinearRegressor": (skcourse.LocalLinearRegressor(), {"bandwidth": [2, 0.8, 1]}),
}
FITTED_ONE_BY_ONE = {
    "MLP": (skcourse.MLPClassifier(3, tol=0.05, random_state=0), {"alpha": [1e-4, 1]}),
    "LMS": (skcourse.LMSRegressor(random_state=0), {"fit_intercept": [True, False]}),
    "ID3": (skcourse.ID3Classifier(), {"max_depth": [1, 2]}),
}


def targets_for(estimator):
    return TARGET if is_regressor(estimator) else LABELS


@pytest.fixture
def ordinary_fits(monkeypatch):
    """The models that a search fitted outside any path, its refit apart."""
    fitted, fit_on = [], _experiment.fit_on
    monkeypatch.setattr(_experiment, "fit_on", lambda *given: fitted.append(fit_on(*given)))
    return fitted


def test_every_estimator_with_a_path_is_listed():
    blanks = {name: object.__new__(getattr(skcourse, name)) for name in skcourse.__all__}
    assert {name for name, blank in blanks.items() if offers(blank, "_fit_path")} == set(ON_A_PATH)


@pytest.mark.parametrize("name", ON_A_PATH)
def test_a_path_equals_the_grid(name, ordinary_fits):
    estimator, grid = ON_A_PATH[name]
    options = {"cv": 2, "return_train_score": True, "error_score": "raise", "tolerance": 1e-7}
    assert_like_grid_search(estimator, grid, X, targets_for(estimator), **options)
    assert not ordinary_fits


@pytest.mark.parametrize("name", ON_A_PATH)
def test_a_weighted_path_in_a_pipeline_equals_the_grid(name, ordinary_fits):
    estimator, grid = ON_A_PATH[name]
    pipeline = make_pipeline(StandardScaler(), estimator)
    first = next(iter(grid))
    grid = {f"{name.lower()}__{first}": grid[first]}
    params = {f"{name.lower()}__sample_weight": WEIGHT}
    options = {"cv": 2, "error_score": "raise", "tolerance": 1e-7}
    assert_like_grid_search(pipeline, grid, X, targets_for(estimator), params, **options)
    assert not ordinary_fits


@pytest.mark.parametrize("name", FITTED_ONE_BY_ONE)
def test_the_other_families_equal_the_grid(name):
    estimator, grid = FITTED_ONE_BY_ONE[name]
    assert_like_grid_search(estimator, grid, X.round(), targets_for(estimator), cv=2)


@pytest.mark.parametrize("name", ON_A_PATH)
def test_an_invalid_candidate_on_a_path_fails_alone(name):
    estimator, grid = ON_A_PATH[name]
    first = next(iter(grid))
    grid = {first: [*grid[first], -1]}
    with pytest.warns(FitFailedWarning, match="2 fits failed out of"):
        assert_like_grid_search(
            estimator, grid, X, targets_for(estimator), cv=2, error_score=-1e9, tolerance=1e-7
        )


@pytest.mark.parametrize("name", ON_A_PATH)
def test_a_wild_held_out_row_changes_no_other_answer(name):
    """It would, if gamma="scale" or any other statistic were taken over all the rows."""
    estimator, grid = ON_A_PATH[name]
    method = "score_samples" if name == "KernelDensity" else "predict"
    method = "decision_function" if name == "SVC" else method

    def scoring(model, X, y):
        return getattr(model, method)(X)[1:].sum()

    wild = np.vstack([X[:1] + 50, X[1:]])
    search = PathSearchCV(
        estimator, grid, cv=[next(KFold(3).split(X))], scoring=scoring, refit=False
    )
    tame, disturbed = (clone(search).fit(rows, targets_for(estimator)) for rows in (X, wild))
    expected = tame.cv_results_["mean_test_score"]
    assert disturbed.cv_results_["mean_test_score"] == pytest.approx(expected, rel=1e-9)


def test_kernel_objects_are_searched_and_left_as_they_were(ordinary_fits):
    kernel = kernels.RBF(gamma=0.2)
    plain = {"kernel": [kernel], "C": [0.1, 1]}
    grids = [{**plain, "kernel__gamma": [0.05, 2]}, plain]
    assert_like_grid_search(skcourse.SVR(tol=1e-9), grids, X, TARGET, cv=2, tolerance=1e-7)
    assert kernel.gamma == 0.2
    assert not ordinary_fits


def test_precomputed_kernels_and_lists_of_strings(ordinary_fits):
    words = ["".join("abcd"[int(2 * abs(value)) % 4] for value in row) for row in X]
    grid, options = {"C": [0.1, 1]}, {"cv": 2, "tolerance": 1e-7}
    for kernel, data in [(kernels.Spectrum(2), words), ("precomputed", X @ X.T)]:
        assert_like_grid_search(
            skcourse.SVR(kernel=kernel, tol=1e-9), grid, data, TARGET, **options
        )
    assert not ordinary_fits


WRAPPERS = {
    "estimator__C": MultiOutputRegressor,
    "regressor__C": TransformedTargetRegressor,
    "a__C": lambda model: VotingRegressor([("a", model), ("b", "drop")]),
    "svr__C": lambda model: make_pipeline("passthrough", model),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_precomputed_kernel_is_cut_inside_wrappers_that_hide_it(name):
    y = np.column_stack([TARGET, X[:, 2]]) if name == "estimator__C" else TARGET
    stored, linear = (
        PathSearchCV(WRAPPERS[name](skcourse.SVR(kernel=kernel, tol=1e-9)), {name: [0.1, 1]}, cv=2)
        for kernel in ("precomputed", "linear")
    )
    expected = linear.fit(X, y).cv_results_["mean_test_score"]
    assert stored.fit(X @ X.T, y).cv_results_["mean_test_score"] == pytest.approx(expected)
    expected = cross_val_score(linear, X, y, cv=2)
    assert cross_val_score(stored, X @ X.T, y, cv=2) == pytest.approx(expected)


def test_spambase_at_the_default_tolerance(data_file):
    table = np.loadtxt(data_file("tabular/spambase.data"), delimiter=",")[::8]
    grid = {"svc__C": [0.3, 3, 30], "svc__gamma": ["scale", 0.003]}
    ours, theirs = (
        kind(make_pipeline(StandardScaler(), module.SVC()), grid).fit(table[:, :-1], table[:, -1])
        for kind, module in [(PathSearchCV, skcourse), (GridSearchCV, svm)]
    )
    expected = theirs.cv_results_["mean_test_score"]
    assert ours.cv_results_["mean_test_score"] == pytest.approx(expected, abs=1.5 / len(table))
    assert ours.best_params_ == theirs.best_params_
