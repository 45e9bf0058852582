"""Multilayer perceptrons. Both sides get the same settings and seed, and run the same epochs."""

import warnings
from functools import partial

import numpy as np
from sklearn import neural_network
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from benchmarks import datasets
from benchmarks.job import Job, Race, same_labels
from skcourse.datasets import make_monks
from skcourse.neural_network import MLPClassifier


def generated(n_rows, n_columns, n_classes=2):
    X, y = make_classification(
        n_rows, n_columns, n_informative=10, n_classes=n_classes, random_state=0
    )
    return scale(X), y


def monk():
    X, _, y, _ = make_monks(2, one_hot=True, random_state=0)
    return X, y


def letter():
    X, _, y, _ = datasets.load("letter")
    return X, y


def fit(model, X, y):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(X, y)


def race(data, **parameters):
    X, y = data()
    parameters |= {"n_iter_no_change": np.inf, "random_state": 0}

    def agreement(ours, theirs):
        gap = np.abs(np.divide(ours.loss_curve_, theirs.loss_curve_) - 1).max()
        return f"loss curve within {gap:.0e}, {same_labels(ours.predict(X), theirs.predict(X))}"

    built_in = partial(fit, neural_network.MLPClassifier(**parameters), X, y)
    return Race(
        partial(fit, MLPClassifier(**parameters), X, y), {"scikit-learn": built_in}, agreement
    )


def job(name, target, data, epochs, needs="", **parameters):
    prepare = partial(race, data, max_iter=epochs, **parameters)
    return Job(f"{name}, {epochs} epochs", prepare, {"scikit-learn": target}, needs=needs)


def jobs():
    small = partial(generated, 2000, 20)
    online = {"hidden_layer_sizes": (32,), "solver": "sgd", "batch_size": 1}
    yield job("online, 2,000 × 20, 32 units", 100, small, 10, **online)
    ten = partial(generated, 2000, 20, 10)
    yield job("online, 2,000 × 20, 32 units, ten classes", 150, ten, 5, **online)
    batch = {"hidden_layer_sizes": (4,), "activation": "tanh", "solver": "sgd"}
    yield job("full batch, MONK-2, 4 units", 20, monk, 1000, learning_rate_init=0.1, **batch)
    deep = {"hidden_layer_sizes": (64, 64), "batch_size": 32}
    yield job("adam, batches of 32, layers (64, 64)", 5, small, 30, **deep)
    yield job("defaults, letter", 3, letter, 30, needs="letter")
    wide = partial(generated, 6000, 784, 10)
    yield job("784 → 256, batches of 200", 1.4, wide, 8, hidden_layer_sizes=(256,))
