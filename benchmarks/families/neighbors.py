"""k-NN. A race is one fit and one prediction with k=5, and scikit-learn gets n_jobs=-1."""

from functools import partial

import numpy as np
from sklearn import neighbors
from sklearn.datasets import make_classification

import skcourse.neighbors
from benchmarks import datasets
from benchmarks.job import Job, Race, optional, same_labels

K = 5


def generated(n_rows, n_queries, n_columns):
    """Every column is informative, as redundant ones would lower the true dimension."""
    X, y = make_classification(
        n_rows + n_queries, n_columns, n_informative=n_columns, n_redundant=0, random_state=0
    )
    X = np.ascontiguousarray(X)
    return X[:n_rows], X[n_rows:], y[:n_rows], y[n_rows:]


def classify(module, data, **parameters):
    X, queries, y, _ = data
    return module.KNeighborsClassifier(K, **parameters).fit(X, y).predict(queries)


def classify_with_faiss(faiss, X, queries, y):
    """A flat index on float32 copies, which are made before the clock starts."""
    index = faiss.IndexFlatL2(X.shape[1])
    index.add(X)
    labels = y[index.search(queries, K)[1]]
    return np.eye(y.max() + 1)[labels].sum(axis=1).argmax(axis=1)


def race(load, with_specialists):
    data = X, queries, y, _ = load()
    peers = {"scikit-learn": partial(classify, neighbors, data, n_jobs=-1)}
    if with_specialists and (faiss := optional("faiss")):
        narrowed = X.astype(np.float32), queries.astype(np.float32)
        peers["faiss"] = partial(classify_with_faiss, faiss, *narrowed, y)
    if with_specialists and (intelex := optional("sklearnex.neighbors")):
        peers["intelex"] = partial(classify, intelex, data)
    return Race(partial(classify, skcourse.neighbors, data), peers, same_labels)


def search_race(method):
    X, queries, _, _ = generated(50_000, 10_000, 30)
    # About ten rows lie within this radius of a typical query.
    radius = np.median(skcourse.NearestNeighbors().fit(X).kneighbors(queries, 10)[0][:, -1])

    def search(module, **parameters):
        model = module.NearestNeighbors(radius=radius, **parameters).fit(X)
        return getattr(model, method)(queries)[1]

    def agreement(*found):
        return same_labels(*(np.concatenate([np.sort(rows) for rows in one]) for one in found))

    peers = {"scikit-learn": partial(search, neighbors, n_jobs=-1)}
    return Race(partial(search, skcourse.neighbors), peers, agreement)


def memory_race():
    data = generated(200_000, 50_000, 20)
    return Race(
        partial(classify, skcourse.neighbors, data),
        outcome=lambda labels: f"{np.mean(labels == data[3]):.1%} right",
    )


def jobs():
    wide = {"scikit-learn": 4, "faiss": 1, "intelex": 1}
    for n_columns in (10, 30, 100):
        load = partial(generated, 50_000, 10_000, n_columns)
        yield Job(f"k-NN, 50,000 × {n_columns}, 10,000 queries", partial(race, load, True), wide)
    letter = partial(race, partial(datasets.load, "letter"), True)
    yield Job("k-NN, letter", letter, wide, needs="letter")
    square = partial(race, partial(generated, 7400, 7400, 20), False)
    yield Job("k-NN, 7,400 × 20, as many queries", square, {"scikit-learn": 5})
    narrow = partial(race, partial(generated, 50_000, 10_000, 3), False)
    yield Job("k-NN, 50,000 × 3, 10,000 queries", narrow, {"scikit-learn": 2})
    for method in ("kneighbors", "radius_neighbors"):
        name = f"NearestNeighbors.{method}, 50,000 × 30, 10,000 queries"
        yield Job(name, partial(search_race, method), {"scikit-learn": 8})
    yield Job("k-NN memory, 200,000 × 20, 50,000 queries", memory_race)
