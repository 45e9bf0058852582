"""Linear models. The online learners run equal numbers of epochs, with no early stop."""

import warnings
from functools import cache, partial

import numpy as np
from sklearn import linear_model as theirs
from sklearn.exceptions import ConvergenceWarning

from benchmarks.job import Job, Race, largest_difference
from skcourse import linear_model as ours

ROWS, COLUMNS = 100_000, 100
EPOCHS = 10
ALPHAS = np.logspace(-3, 3, 13)


@cache
def table():
    """Correlated columns of unit variance, and a noisy linear target."""
    rng = np.random.default_rng(0)
    X = 0.9 * rng.normal(size=(ROWS, COLUMNS)) + 0.19**0.5 * rng.normal(size=(ROWS, 1))
    return X, X @ rng.normal(size=COLUMNS) / COLUMNS**0.5 + 0.5 * rng.normal(size=ROWS)


def fit(model, X, y):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(X, y)


def same_coefficients(first, second):
    return f"coefficients {largest_difference(first.coef_, second.coef_)}"


def race(model, peer, n_classes=0, exact=False):
    X, y = table()
    if n_classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))

    def scores(first, second):
        measure = "accuracy" if n_classes else "R²"
        return f"{measure} {first.score(X, y):.4f} against {second.score(X, y):.4f}"

    peers = {"scikit-learn": partial(fit, peer, X, y)}
    return Race(partial(fit, model, X, y), peers, same_coefficients if exact else scores)


def jobs():
    epochs = {"max_iter": EPOCHS, "random_state": 0}
    races = {
        "Tikhonov against Ridge": partial(
            race, ours.TikhonovRegressor(), theirs.Ridge(), exact=True
        ),
        "Tikhonov against RidgeClassifier, 5 classes": partial(
            race, ours.TikhonovClassifier(), theirs.RidgeClassifier(), n_classes=5, exact=True
        ),
        f"leave-one-out against RidgeCV, {len(ALPHAS)} alphas": partial(
            race, ours.TikhonovRegressorCV(ALPHAS), theirs.RidgeCV(ALPHAS), exact=True
        ),
        f"online LMS against SGDRegressor, {EPOCHS} epochs": partial(
            race,
            ours.LMSRegressor(batch_size=1, learning_rate="invscaling", tol=None, **epochs),
            theirs.SGDRegressor(penalty=None, tol=None, **epochs),
        ),
        "LMS against SGDRegressor, both with their defaults": partial(
            race, ours.LMSRegressor(), theirs.SGDRegressor(random_state=0)
        ),
        f"perceptron, {EPOCHS} epochs": partial(
            race,
            ours.PerceptronClassifier(**epochs),
            theirs.Perceptron(tol=None, **epochs),
            n_classes=2,
        ),
    }
    for name, prepare in races.items():
        yield Job(f"{name}, {ROWS:,} × {COLUMNS}", prepare, {"scikit-learn": 1})
