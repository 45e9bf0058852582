"""Shapes and settings on which a fast path is easily lost. The target is to be level at least."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn import datasets, linear_model, svm
from sklearn.feature_extraction.text import TfidfTransformer

import skcourse
from benchmarks.job import Job, Race, largest_difference, same_labels
from benchmarks.workloads import BUILT_INS, documents


def blobs(n_rows, n_columns, n_classes=2, spread=4.0, dtype=np.float64):
    X, y = datasets.make_blobs(
        n_rows, n_columns, centers=n_classes, cluster_std=spread, random_state=0
    )
    return (X / X.std()).astype(dtype), y


def overlapping(n_rows, n_columns):
    return datasets.make_classification(n_rows, n_columns, n_informative=10, random_state=0)


def text(n_rows, n_columns):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 2
    counts = sum(documents(rng, y, n_columns, is_noisy=True) for _ in range(3))
    return sparse.csr_array(TfidfTransformer().fit_transform(counts)), y


def linear(n_rows, n_columns):
    return datasets.make_regression(n_rows, n_columns, noise=1.0, random_state=0)


def places():
    return np.random.default_rng(0).uniform(-1.5, 1.5, (20_000, 2)), None


def answers(model, X):
    return (getattr(model, "score_samples", None) or model.predict)(X)


def pair(name, parameters):
    return getattr(skcourse, name)(**parameters), BUILT_INS[name](**parameters)


def whole(name, data, n_queries, **parameters):
    """Fit, and answer for some rows."""
    X, y = data()
    ours, theirs = (
        partial(lambda model: answers(model.fit(X, y), X[:n_queries]), model)
        for model in pair(name, parameters)
    )
    return Race(ours, {"scikit-learn": theirs}, largest_difference if y is None else same_labels)


def one_row(name, data, **parameters):
    X, y = data()
    ours, theirs = (partial(model.fit(X, y).predict, X[:1]) for model in pair(name, parameters))
    return Race(ours, {"scikit-learn": theirs}, same_labels)


def nearest(model, peer, data, method="fit", n_rows=None):
    """Beside a built-in of another name."""
    X, y = data()
    ours, theirs = (partial(getattr(one, method), X[:n_rows], y[:n_rows]) for one in (model, peer))

    def scores(first, second):
        return "" if n_rows else f"score {first.score(X, y):.4f} against {second.score(X, y):.4f}"

    return Race(ours, {"scikit-learn": theirs}, scores)


def jobs():
    kde = partial(whole, "KernelDensity", places, 20_000, bandwidth=0.01)
    svc, knn = partial(whole, "SVC"), partial(whole, "KNeighborsClassifier")
    mlp = partial(one_row, "MLPClassifier", max_iter=1, random_state=0)
    cancer = partial(datasets.load_breast_cancer, return_X_y=True)
    many, single = partial(blobs, 2000, 20, 100), partial(blobs, 10_000, 784, 10, 40, np.float32)
    lms, sgd = skcourse.LMSRegressor, partial(linear_model.SGDRegressor, random_state=0)
    ridge = partial(nearest, skcourse.TikhonovRegressor(), linear_model.Ridge())
    races = {
        "KDE, 20,000 × 2, narrow, p=3": partial(kde, metric="minkowski", metric_params={"p": 3}),
        "KDE, 20,000 × 2, narrow, haversine": partial(kde, metric="haversine"),
        "SVC with probabilities, 100 classes": partial(svc, many, 100, probability=True),
        "SVC, 300 classes": partial(svc, partial(blobs, 3000, 20, 300), 100),
        "SVC, unscaled breast cancer, C=1e5": partial(svc, cancer, 569, C=1e5),
        "one row, SVC": partial(one_row, "SVC", partial(overlapping, 1000, 20)),
        "one row, SVC, 100 classes": partial(one_row, "SVC", many),
        "one row, SVC, 2²⁴ sparse columns": partial(one_row, "SVC", partial(text, 500, 2**24)),
        "one row, MLP 784-512-512": partial(
            mlp, partial(blobs, 200, 784, 10), hidden_layer_sizes=(512, 512)
        ),
        "one row, MLP, 30,000 sparse columns": partial(mlp, partial(text, 200, 30_000)),
        "MLP, float32, 10,000 × 784": partial(
            whole, "MLPClassifier", single, 1000, max_iter=3, random_state=0
        ),
        "k-NN, 100 × 10,000": partial(knn, partial(blobs, 100, 10_000), 100),
        "k-NN, k=2,000": partial(knn, partial(overlapping, 10_000, 20), 1000, n_neighbors=2000),
        "k-NN, float32, 10,000 × 784, 20 queries": partial(knn, single, 20),
        "k-NN, sparse, 5,000 × 30,000": partial(knn, partial(text, 5000, 30_000), 1000),
        "LMS against SGDRegressor, 1,000 × 1,000": partial(
            nearest, lms(), sgd(), partial(linear, 1000, 1000)
        ),
        "LMS against SGDRegressor, partial_fit of one row": partial(
            nearest, lms(), sgd(), partial(linear, 100, 20), "partial_fit", 1
        ),
        "Tikhonov against Ridge, sparse, 5,000 × 30,000": partial(
            ridge, partial(text, 5000, 30_000)
        ),
        "Tikhonov against Ridge, 500 × 5,000": partial(ridge, partial(linear, 500, 5000)),
        "Tikhonov against Ridge, 1,500 × 1,500": partial(ridge, partial(linear, 1500, 1500)),
    }
    for name, prepare in races.items():
        yield Job(name, prepare, {"scikit-learn": 1})
    models = skcourse.SVC(kernel="linear"), svm.LinearSVC(loss="hinge", random_state=0)
    for name, data in {
        "sparse, 5,000 × 30,000": partial(text, 5000, 30_000),
        "20,000 × 20": partial(overlapping, 20_000, 20),
    }.items():
        prepare = partial(nearest, *models, data)
        yield Job(f"linear SVC against LinearSVC, {name}", prepare, {"scikit-learn": 0.5})
