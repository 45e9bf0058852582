"""Searches through the wrappers that split or transform targets."""

import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import skcourse
from skcourse.model_selection import PathSearchCV, _experiment
from skcourse.svm._solvers.problem import Examples
from tests.model_selection.helpers import assert_like_grid_search

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
X[::7] = X[1]  # copies, which agree in the first target only
Y = 5 * np.sin(X) + [0, 1, 1] * rng.normal(size=X.shape)
OPTIONS = {"cv": 2, "return_train_score": True, "error_score": "raise", "tolerance": 1e-7}

REGRESSORS = {
    "SVR": (skcourse.SVR(tol=1e-9), {"C": [10, 0.1, 1], "gamma": ["scale", 0.5]}),
    "k-NN": (skcourse.KNeighborsRegressor(), {"n_neighbors": [4, 1, 2]}),
    "Tikhonov": (skcourse.TikhonovRegressor(), {"alpha": [1, 30]}),
}


def scaled(regressor):
    return TransformedTargetRegressor(regressor, transformer=StandardScaler())


def piped(regressor):
    return make_pipeline(StandardScaler(), regressor)


WRAPPERS = {
    "split": MultiOutputRegressor,
    "scaled, split": lambda model: scaled(MultiOutputRegressor(model)),
    "split, scaled": lambda model: MultiOutputRegressor(scaled(model)),
    "piped, scaled, split": lambda model: piped(scaled(MultiOutputRegressor(model))),
    "scaled, piped, split": lambda model: scaled(piped(MultiOutputRegressor(model))),
    "split, piped": lambda model: MultiOutputRegressor(piped(model)),
}


def grid_for(wrapper, inner, grid):
    (prefix,) = (name for name, value in wrapper.get_params().items() if value is inner)
    return {f"{prefix}__{name}": values for name, values in grid.items()}


@pytest.fixture
def ordinary_fits(monkeypatch):
    fitted, fit_on = [], _experiment.fit_on
    monkeypatch.setattr(_experiment, "fit_on", lambda *given: fitted.append(fit_on(*given)))
    return fitted


@pytest.mark.parametrize("wrap", WRAPPERS)
@pytest.mark.parametrize("name", REGRESSORS)
def test_the_path_equals_the_grid(name, wrap, ordinary_fits):
    inner, grid = REGRESSORS[name]
    model = WRAPPERS[wrap](inner)
    assert_like_grid_search(model, grid_for(model, inner, grid), X, Y, **OPTIONS)
    assert not ordinary_fits


def test_weights_and_the_wrappers_own_parameters_count(ordinary_fits):
    inner, grid = REGRESSORS["SVR"]
    model = scaled(inner)
    grid = {**grid_for(model, inner, grid), "transformer": [StandardScaler(), MinMaxScaler()]}
    results = [
        PathSearchCV(model, one, cv=2, refit=False).fit(X, Y[:, 1], sample_weight=np.arange(60) % 3)
        for one in (grid, {name: values[-1:] for name, values in grid.items()})
    ]
    assert len(ordinary_fits) == 2  # those of the single candidate
    assert results[0].cv_results_["mean_test_score"][-1] == pytest.approx(results[1].best_score_)


def test_steps_that_learn_from_the_target_are_not_shared_among_targets():
    inner, grid = REGRESSORS["SVR"]
    model = MultiOutputRegressor(make_pipeline(SelectKBest(f_regression, k=1), inner))
    assert_like_grid_search(model, grid_for(model, inner, grid), X, Y, **OPTIONS)


def test_an_invalid_candidate_fails_alone():
    model, grid = MultiOutputRegressor(REGRESSORS["SVR"][0]), {"estimator__C": [1, -1, 2]}
    with pytest.warns(FitFailedWarning, match="2 fits failed out of"):
        assert_like_grid_search(model, grid, X, Y, cv=2, error_score=-1e9, tolerance=1e-7)


def test_all_targets_of_an_svr_share_one_gram_matrix(monkeypatch):
    computed, gram = [], Examples.gram

    def counted(examples, *arguments, **options):
        computed.append(type(examples.kernel).__name__)
        return gram(examples, *arguments, **options)

    monkeypatch.setattr(Examples, "gram", counted)
    search = PathSearchCV(MultiOutputRegressor(skcourse.SVR()), {"estimator__C": [1, 2, 3]}, cv=2)
    search.set_params(refit=False).fit(X, Y)
    assert computed.count("RBF") == 2
