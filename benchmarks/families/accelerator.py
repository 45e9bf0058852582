"""scikit-learn's own estimators, and libraries built on them, with the accelerator and without."""

from functools import partial

import numpy as np
from sklearn import cluster, model_selection, neighbors
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import skcourse
from benchmarks.job import Job, Race, largest_difference, optional, same_labels
from skcourse._compat.accelerator.patching import accelerating

BUILT_IN = "scikit-learn"
TWINS = "the twins, imported"


def table(n_rows):
    """Rows of 10 columns, a number for each, and a class that a fifth of them have."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 10))
    numbers = X[:, 0] + X[:, 1] * X[:, 2] / 2 + rng.normal(0, 0.3, n_rows)
    return X, numbers, (numbers > np.quantile(numbers, 0.8)).astype(int)


def accelerated(work):
    with skcourse.accelerate(), accelerating("faster"):
        return work()


def race(work, agreement=largest_difference, **peers):
    return Race(partial(accelerated, work), {BUILT_IN: work, **peers}, agreement)


def outliers():
    X = table(7000)[0]
    return race(lambda: neighbors.LocalOutlierFactor().fit(X).negative_outlier_factor_)


def graph():
    X = table(7000)[0]
    return race(lambda: neighbors.kneighbors_graph(X, 10).indices, same_labels)


def clusters():
    return race(partial(cluster.DBSCAN(eps=1.8).fit_predict, table(7000)[0]), same_labels)


def oversampling():
    X, numbers, _ = table(7000)
    smote = optional("imblearn.over_sampling").SMOTE(random_state=0)
    return race(lambda: smote.fit_resample(X, numbers > np.quantile(numbers, 0.55))[0])


def search(library, model, grid, X, y, cv=5):
    return library.GridSearchCV(model, grid, cv=cv).fit(X, y).cv_results_["mean_test_score"]


def ridge_grid():
    model, grid = make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": np.logspace(-3, 3, 30)}
    return race(partial(search, model_selection, model, grid, *table(7000)[:2]))


def kernel_ridge_grid():
    grid = {"alpha": np.logspace(-3, 1, 10), "gamma": [0.03, 0.1]}
    return race(partial(search, model_selection, KernelRidge(kernel="rbf"), grid, *table(1500)[:2]))


def scaled(model):
    return make_pipeline(StandardScaler(), model)


LEAVE_ONE_OUT = model_selection.LeaveOneOut()
# Each takes a module of model selection, an estimator, X and y.
EXPERIMENTS = {
    "Leave-one-out, k-NN grid": (
        neighbors.KNeighborsClassifier(),
        lambda ms, model, X, y: search(ms, model, {"n_neighbors": [1, 5, 9]}, X, y, LEAVE_ONE_OUT),
    ),
    "Leave-one-out, SVC": (
        SVC(gamma=0.1),
        lambda ms, *given: ms.cross_val_score(*given, cv=LEAVE_ONE_OUT),
    ),
    "validation_curve over C": (
        SVC(),
        lambda ms, *given: ms.validation_curve(
            *given, param_name="C", param_range=np.logspace(-1, 2, 8)
        ),
    ),
    "Ten folds, scaler and SVC": (
        scaled(SVC()),
        lambda ms, *given: ms.cross_val_score(*given, cv=10),
    ),
    "cross_val_score, MLP": (
        MLPClassifier(max_iter=50, random_state=0),
        lambda ms, *given: ms.cross_val_score(*given),
    ),
    "learning_curve, SVC": (SVC(), lambda ms, *given: ms.learning_curve(*given)[2]),
    "permutation_test_score, SVC": (
        SVC(),
        lambda ms, *given: ms.permutation_test_score(*given, n_permutations=10)[1],
    ),
    "Grid search, scaler and SVC": (
        scaled(SVC()),
        lambda ms, model, X, y: search(ms, model, {"svc__C": np.logspace(-1, 2, 8)}, X, y),
    ),
}


def experiment(model, run):
    X, _, y = table(1000)
    imported = partial(run, skcourse.model_selection, skcourse.from_sklearn(model), X, y)
    return race(partial(run, model_selection, clone(model), X, y), **{TWINS: imported})


def jobs():
    yield Job("LocalOutlierFactor, 7,000 × 10", outliers, {BUILT_IN: 10})
    yield Job("kneighbors_graph, 7,000 × 10", graph, {BUILT_IN: 10})
    yield Job("DBSCAN, 7,000 × 10", clusters, {BUILT_IN: 10})
    if optional("imblearn"):
        yield Job("SMOTE, 7,000 × 10", oversampling, {BUILT_IN: 6})
    yield Job("Scaler and Ridge, 30 alphas, 7,000 × 10", ridge_grid, {BUILT_IN: 10})
    yield Job("KernelRidge, 10 alphas × 2 gamma, 1,500 × 10", kernel_ridge_grid, {BUILT_IN: 1.5})
    for name, given in EXPERIMENTS.items():
        yield Job(f"{name}, 1,000 × 10", partial(experiment, *given), {TWINS: 0.8})
