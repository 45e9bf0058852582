"""Grid searches over 5 folds, with the refit. The built-in search has ``n_jobs=-1``."""

from functools import partial

import numpy as np
from sklearn import neighbors, svm
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor

import skcourse
from benchmarks import datasets
from benchmarks.job import Job, Race

BUILT_IN = "scikit-learn"
PLAIN = "ours in the built-in search"


def agreement(ours, theirs):
    found, expected = (search.cv_results_["mean_test_score"] for search in (ours, theirs))
    choice = "same choice" if ours.best_params_ == theirs.best_params_ else "another choice"
    return f"{choice}, scores within {np.max(np.abs(found / expected - 1)):.0e} of their size"


def race(ours, theirs, grid, *data):
    peers = {
        name: partial(GridSearchCV(estimator, grid, n_jobs=-1).fit, *data)
        for name, estimator in [(BUILT_IN, theirs), (PLAIN, ours)]
    }
    return Race(partial(skcourse.GridSearchCV(ours, grid).fit, *data), peers, agreement)


def svm_race():
    X, _, y, _ = datasets.load("spambase")
    grid = {"C": np.logspace(-1, 3, 9), "gamma": np.logspace(-3, -1, 5)}
    return race(skcourse.SVC(), svm.SVC(), grid, X[:2000], y[:2000])


def dense_race():
    """Most of these rows become support vectors."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 20))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=len(X)) > 0
    grid = {"C": np.logspace(-1, 2, 7), "gamma": np.logspace(-2, -0.5, 4)}
    return race(skcourse.SVC(), svm.SVC(), grid, X, y)


def targets_race():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 10))
    Y = np.tanh(X @ rng.normal(size=(10, 3)) / 2) + rng.normal(0, 0.1, (900, 3))
    grid = {"estimator__C": np.logspace(-1, 2, 8), "estimator__gamma": [0.03, 0.1]}
    return race(MultiOutputRegressor(skcourse.SVR()), MultiOutputRegressor(svm.SVR()), grid, X, Y)


def neighbours_race():
    X, X_rest, y, y_rest = datasets.load("satimage")
    grid = {"n_neighbors": range(1, 26), "weights": ["uniform", "distance"]}
    models = skcourse.KNeighborsClassifier(), neighbors.KNeighborsClassifier()
    return race(*models, grid, np.vstack([X, X_rest]), np.append(y, y_rest))


def density_race():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 2)) + 3 * rng.integers(0, 2, (5000, 2))
    grid = {"bandwidth": np.geomspace(0.1, 2, 20)}
    return race(skcourse.KernelDensity(), neighbors.KernelDensity(), grid, X)


def jobs():
    yield Job("SVC, 9 C × 5 gamma, 2,000 of spambase", svm_race, {BUILT_IN: 20}, needs="spambase")
    yield Job("SVC, 7 C × 4 gamma, noisy 2,000 × 20", dense_race, {BUILT_IN: 20})
    yield Job("SVR, 8 C × 2 gamma, 900 × 10, three targets", targets_race, {BUILT_IN: 8})
    yield Job("k-NN, 25 k × 2 weights, satimage", neighbours_race, {BUILT_IN: 20}, needs="satimage")
    yield Job("KDE, 20 bandwidths, 5,000 × 2", density_race, {BUILT_IN: 50})
