"""Small, seeded tables on which two routes to one answer are most likely to part."""

import itertools

import numpy as np


def _tables():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(72, 2))
    return {
        "normal": rng.normal(size=(96, 4)),
        "copies": rng.permutation(np.repeat(rng.normal(size=(18, 3)), 4, axis=0)),
        # These two are symmetric, so their distances tie and their eigenvalues repeat.
        "lattice": np.array(list(itertools.product(range(6), range(6), range(3)))) / 10,
        "cube": np.array(list(itertools.product([0.0, 1.0], repeat=7))),
        "far": rng.normal(size=(84, 3)) + 1e8,
        # Rank 2, with a repeated and a constant column.
        "collinear": np.column_stack([factors, factors @ [2, -1], factors[:, 0], np.ones(72)]),
        "wide": rng.normal(size=(48, 150)),
    }


TABLES = _tables()


def targets(X):
    """A noisy, nearly linear function of the rows, of about unit scale wherever they lie."""
    rng = np.random.default_rng(1)
    signal = (X - X.mean(axis=0)) @ rng.normal(size=X.shape[1])
    signal /= signal.std()
    return signal + 0.3 * np.sin(3 * signal) + 0.5 * rng.normal(size=len(X))


def labels(X, n_classes=2):
    """Overlapping classes of equal size, or within one row where that is impossible."""
    ranks = np.argsort(np.argsort(targets(X)))
    return ranks * n_classes // len(X)
