"""Whole experiments on real tables, with ``skcourse`` written for ``sklearn`` and all defaults."""

import io
from contextlib import redirect_stdout
from functools import partial
from types import SimpleNamespace

import numpy as np
from scipy.stats import loguniform
from sklearn import linear_model, model_selection, neighbors, neural_network, svm
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import skcourse
from benchmarks import datasets
from benchmarks.job import Job, Race, largest_difference

OURS = SimpleNamespace(
    select=skcourse.model_selection,
    SVC=skcourse.SVC,
    KNN=skcourse.KNeighborsClassifier,
    KDE=skcourse.KernelDensity,
    Ridge=skcourse.TikhonovRegressor,
    MLP=skcourse.MLPClassifier,
)
BUILT_IN = SimpleNamespace(
    select=model_selection,
    SVC=svm.SVC,
    KNN=neighbors.KNeighborsClassifier,
    KDE=neighbors.KernelDensity,
    Ridge=linear_model.Ridge,
    MLP=neural_network.MLPClassifier,
)

LOO = model_selection.LeaveOneOut()
GRID = {"C": [0.1, 1, 10, 100], "gamma": [0.001, 0.01, 0.1]}
SPACE = {"C": loguniform(0.1, 100), "gamma": loguniform(1e-3, 0.1)}
METRICS = ["accuracy", "precision_macro", "recall_macro", "f1_macro"]


def table(name, n_rows):
    loaders = {"cancer": load_breast_cancer, "digits": load_digits}
    X, y = loaders[name](return_X_y=True) if name in loaders else datasets.load(name)[::2]
    return scale(X[:n_rows]), y[:n_rows]


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def means(search, *data):
    with redirect_stdout(io.StringIO()):
        return search.fit(*data).cv_results_["mean_test_score"]


def loo_neighbours(m, X, y):
    return means(m.select.GridSearchCV(m.KNN(), {"n_neighbors": range(1, 20, 2)}, cv=LOO), X, y)


def loo_density(m, X, y):
    grid = {"bandwidth": np.geomspace(0.2, 2, 10)}
    return means(m.select.GridSearchCV(m.KDE(), grid, cv=LOO), X[:, :2])


def loo_ridge(m, X, y):
    return m.select.cross_val_score(m.Ridge(), X, y, cv=LOO, scoring="neg_mean_squared_error")


def loo_svm(m, X, y):
    return m.select.cross_val_score(m.SVC(gamma=0.02), X, y, cv=LOO).mean()


def loo_scaled_svm(m, X, y):
    return m.select.cross_val_score(scaled(m.SVC()), X, y, cv=LOO).mean()


def curve_over_k(m, X, y):
    name = "kneighborsclassifier__n_neighbors"
    return m.select.validation_curve(
        scaled(m.KNN()), X, y, param_name=name, param_range=range(1, 31)
    )


def curve_over_c(m, X, y):
    values = np.logspace(-2, 3, 10)
    return m.select.validation_curve(m.SVC(), X, y, param_name="C", param_range=values)


def folds_of_svm(m, X, y):
    return m.select.cross_val_score(scaled(m.SVC()), X, y, cv=10)


def folds_of_neighbours(m, X, y):
    return m.select.cross_validate(scaled(m.KNN()), X, y, cv=10, scoring=METRICS)["test_f1_macro"]


def folds_of_network(m, X, y):
    return m.select.cross_val_score(m.MLP(random_state=0), X, y)


def learning_curve(m, X, y):
    return m.select.learning_curve(m.SVC(), X, y)[1:]


def permutations(m, X, y):
    return m.select.permutation_test_score(m.SVC(), X, y, n_permutations=30)[1]


def nested(m, X, y):
    return m.select.cross_val_score(m.select.GridSearchCV(m.SVC(), GRID), X, y)


def random_search(m, X, y):
    return means(m.select.RandomizedSearchCV(m.SVC(), SPACE, n_iter=20, random_state=0), X, y)


def halving(m, X, y):
    return m.select.HalvingGridSearchCV(m.SVC(), GRID, random_state=0).fit(X, y).best_score_


def verbose_grid(m, X, y):
    return means(m.select.GridSearchCV(m.SVC(), GRID, verbose=3), X, y)


def grid_with_probabilities(m, X, y):
    return means(m.select.GridSearchCV(m.SVC(probability=True), GRID), X, y)


EXPERIMENTS = [
    ("leave-one-out, 10 values of k", loo_neighbours, "cancer", 569, 100),
    ("leave-one-out, 10 bandwidths", loo_density, "cancer", 569, 100),
    ("leave-one-out, Tikhonov against Ridge", loo_ridge, "california", 2000, 50),
    ("leave-one-out, SVC with a given gamma", loo_svm, "spambase", 800, 30),
    ("leave-one-out, scaler and default SVC", loo_scaled_svm, "spambase", 800, 3),
    ("validation_curve, 30 values of k behind a scaler", curve_over_k, "digits", 1797, 15),
    ("validation_curve, 10 values of C", curve_over_c, "spambase", 2000, 12),
    ("ten folds, scaler and SVC", folds_of_svm, "spambase", 2000, 4),
    ("ten folds, scaler and k-NN, four metrics", folds_of_neighbours, "satimage", 2000, 1.5),
    ("cross_val_score, MLP", folds_of_network, "digits", 1797, 8),
    ("learning_curve, SVC", learning_curve, "spambase", 2000, 6),
    ("permutation_test_score, SVC", permutations, "spambase", 1000, 6),
    ("nested search, SVC", nested, "spambase", 1000, 8),
    ("random search, SVC", random_search, "spambase", 2000, 12),
    ("halving search, SVC", halving, "spambase", 2000, 5),
    ("SVC grid, verbose=3", verbose_grid, "digits", 1797, 8),
    ("SVC grid, probability=True", grid_with_probabilities, "spambase", 1000, 7),
]


def race(experiment, name, n_rows):
    data = table(name, n_rows)
    peers = {"scikit-learn": partial(experiment, BUILT_IN, *data)}
    return Race(partial(experiment, OURS, *data), peers, largest_difference)


def jobs():
    for title, experiment, name, n_rows, target in EXPERIMENTS:
        prepare = partial(race, experiment, name, n_rows)
        needs = name if name in datasets.FILES else ""
        yield Job(f"{title}, {n_rows:,} of {name}", prepare, {"scikit-learn": target}, "all", needs)
