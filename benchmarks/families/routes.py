"""What each route earns: ordinary work with it, against the same work with it switched off.

A route stays only if the work takes 1.5 times as long without it, and at least 50 ms more.
"""

from functools import partial
from unittest import mock

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.preprocessing import normalize

import skcourse as sk
from benchmarks.job import Job, Race, largest_difference
from skcourse._spatial import index, radius, window_sums
from skcourse.svm._solvers import route
from skcourse.svm._solvers.route import Route


def table(n_rows, n_columns, n_classes=2, separation=1.0):
    informative = min(n_columns, 12)
    return make_classification(
        *(n_rows, n_columns),
        n_informative=informative,
        n_redundant=0,
        n_classes=n_classes,
        n_clusters_per_class=1,
        class_sep=separation,
        flip_y=0.01 * (separation < 3),
        random_state=0,
    )


def texts(n_rows):
    rng = np.random.default_rng(0)
    rows, words = np.arange(n_rows).repeat(60), rng.zipf(1.2, 60 * n_rows) % 30_000
    X = normalize(sparse.csr_array((np.ones(len(rows)), (rows, words))))
    scores = X @ rng.normal(size=X.shape[1])
    return X, scores > np.median(scores)


def grades(n_rows):
    X = np.random.default_rng(0).integers(0, 4, (n_rows, 4)).astype(float)
    return X, X[:, 0] > 1


def rerouted(module, old, new):
    """Take the route `new` wherever `module` would have chosen `old`."""
    choose = module.choose_route

    def other(*job):
        chosen = choose(*job)
        if module in (index, radius):
            return (new, chosen[1]) if chosen[0] == old else chosen
        return new if chosen == old else chosen

    return mock.patch.object(module, "choose_route", other)


def setting(module, name, value):
    return mock.patch.object(module, name, value)


def one_by_one():
    choose = route.choose_route
    return setting(
        route,
        "choose_route",
        lambda problem, options: (
            Route("one_by_one") if problem.n_machines > 1 else choose(problem, options)
        ),
    )


def fit(model, X, y):
    return model.fit(X, y).decision_function(X[:200])


def search(model, X, y):
    return model.fit(X).kneighbors(X[:5000])[0]


def within(model, X, y):
    return np.concatenate(model.fit(X).radius_neighbors(X[:5000])[0])


def density(model, X, y):
    return model.fit(X).score_samples(X[:20_000])


LINEAR, SEARCH, KDE = sk.SVC(kernel="linear"), sk.NearestNeighbors(), sk.KernelDensity
SMO, GRAM, ROUNDS = Route("smo"), Route("gram_smo"), Route("decomposition")

# The route and the work; the work's function, model and data; what switches the route off.
ROUTES = {
    "SVM, all pairs in one call: 100 classes": (
        (fit, sk.SVC(), partial(table, 2000, 20, 100)),
        one_by_one,
    ),
    "SVM, rows on demand: 10 classes, 8,000 × 16": (
        (fit, sk.SVC(), partial(table, 8000, 16, 10, 2.0)),
        partial(rerouted, route, SMO, GRAM),
    ),
    "SVM, whole Gram matrix: 2,000 × 2,000": (
        (fit, sk.SVC(), partial(table, 2000, 2000)),
        partial(rerouted, route, GRAM, SMO),
    ),
    "SVM, decomposition: 15,000 × 20": (
        (fit, sk.SVC(), partial(table, 15_000, 20)),
        partial(rerouted, route, ROUNDS, SMO),
    ),
    "SVM, Newton's start: linear, 20,000 × 30": (
        (fit, LINEAR, partial(table, 20_000, 30)),
        partial(setting, route, "_MOST_NEWTON_FEATURES", 0),
    ),
    "SVM, SMO before Newton: separable, 20,000 × 300": (
        (fit, LINEAR, partial(table, 20_000, 300, 2, 8.0)),
        partial(setting, route, "_work_of_trial", lambda problem: 0),
    ),
    "SVM, coordinate descent: 6,000 texts": (
        (fit, LINEAR, partial(texts, 6000)),
        partial(setting, route, "_FEWEST_COORDINATES", np.inf),
    ),
    "SVM, QP on features: 3,000 × 20": (
        (fit, sk.SVC(kernel="linear", solver="qp"), partial(table, 3000, 20)),
        partial(rerouted, route, Route("feature_qp"), Route("gram_qp")),
    ),
    "Neighbours, tree: 100,000 × 3": (
        (search, SEARCH, partial(table, 100_000, 3)),
        partial(rerouted, index, "tree", "products"),
    ),
    "Neighbours, products: 20,000 × 50": (
        (search, SEARCH, partial(table, 20_000, 50)),
        partial(rerouted, index, "products", "scan"),
    ),
    "Neighbours, inverted index: 3,000 texts": (
        (search, SEARCH, partial(texts, 3000)),
        partial(rerouted, index, "inverted", "scan"),
    ),
    "Neighbours, merged copies: 30,000 rows of 4 grades": (
        (search, SEARCH, partial(grades, 30_000)),
        partial(setting, index, "_MANY_COPIES", np.inf),
    ),
    "Radius, one pass: 20,000 × 12": (
        (within, sk.NearestNeighbors(radius=5), partial(table, 20_000, 12)),
        partial(rerouted, radius, "products", "scan"),
    ),
    "Density, all pairs: 20,000 × 10": (
        (density, KDE(), partial(table, 20_000, 10)),
        partial(rerouted, window_sums, "all_pairs", "tree"),
    ),
    "Density, nodes: 50,000 × 1": (
        (density, KDE(bandwidth=0.2), partial(table, 50_000, 1)),
        partial(rerouted, window_sums, "nodes", "tree"),
    ),
    "Density, grid: 100,000 × 2, rtol=1e-3": (
        (density, KDE(bandwidth=0.2, rtol=1e-3), partial(table, 100_000, 2)),
        partial(rerouted, window_sums, "grid", "tree"),
    ),
}


def race(work, switch_off):
    function, model, data = work
    run = partial(function, model, *data())

    def without():
        with switch_off():
            return run()

    return Race(run, {"without it": without}, largest_difference)


def jobs():
    return [Job(name, partial(race, *row), {"without it": 1.5}) for name, row in ROUTES.items()]
