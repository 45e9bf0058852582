"""Choose a network for each MONK's problem without its test set, and then test it.

    SKCOURSE_DATA=folder python -m benchmarks.monks

The folder holds the original files as ``monks/monks-1.train`` and so on. Each candidate is scored
by repeated cross-validation on the training file, with a new seed for every fold. The test file
is read only once the winner is known.
"""

import argparse
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ParameterGrid, RepeatedStratifiedKFold

from benchmarks.datasets import path_of
from skcourse.datasets import read_monks
from skcourse.neural_network import MLPClassifier

# Batch backpropagation with momentum on the squared error, for a fixed number of epochs.
FIXED = {
    "activation": "tanh",
    "loss": "squared_error",
    "solver": "sgd",
    "batch_size": "full",
    "momentum": 0.9,
    "alpha": 0.0,
    "init": "fan_in",
    "max_iter": 1000,
    "n_iter_no_change": np.inf,
}
SEARCHED = {"hidden_layer_sizes": [2, 3, 4, 5], "learning_rate_init": [0.25, 1.0]}
DECAYS = [1e-4, 1e-3, 1e-2, 3e-2]
TASKS = [(1, [0.0, *DECAYS]), (2, [0.0, *DECAYS]), (3, [0.0]), (3, DECAYS)]
FOLDS = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0)
SEEDS = range(10)


def read(problem, part):
    path = path_of(f"monks/monks-{problem}.{part}")
    if path is None:
        raise SystemExit(f"Set SKCOURSE_DATA to a folder with monks/monks-{problem}.{part}.")
    return read_monks(path, one_hot=True)


def train(settings, seed, X, y):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # every run uses all its epochs
        return MLPClassifier(**FIXED, **settings, random_state=seed).fit(X, y)


def cross_validate(settings, X, y):
    """The mean accuracy and the mean squared error on the held-out rows."""
    results = []
    for seed, (fit, held_out) in enumerate(FOLDS.split(X, y)):
        chance = train(settings, seed, X[fit], y[fit]).predict_proba(X[held_out])[:, 1]
        truth = y[held_out]
        results.append([np.mean((chance > 0.5) == truth), np.mean((chance - truth) ** 2)])
    return np.mean(results, axis=0)


def select(X, y, decays):
    """The most accurate candidate and its accuracy. The squared error breaks ties."""
    candidates = list(ParameterGrid({**SEARCHED, "weight_decay": decays}))
    accuracy, error = np.transpose([cross_validate(settings, X, y) for settings in candidates])
    best = np.lexsort((error, -accuracy.round(10)))[0]
    return candidates[best], accuracy[best]


def main():
    argparse.ArgumentParser(description=__doc__.splitlines()[0]).parse_args()
    print("| Problem | Units | η | λ | Cross-validated | Test median | Lowest | Highest |")
    print("|---|---|---|---|---|---|---|---|")
    for problem, decays in TASKS:
        X, y = read(problem, "train")
        settings, validated = select(X, y, decays)
        test = read(problem, "test")
        scores = [train(settings, seed, X, y).score(*test) for seed in SEEDS]
        chosen = [f"{settings[name]:g}" for name in (*SEARCHED, "weight_decay")]
        shares = [validated, np.median(scores), min(scores), max(scores)]
        cells = [f"MONK-{problem}", *chosen, *(f"{100 * share:.1f}" for share in shares)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
