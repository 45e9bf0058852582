"""The smoothers and their criteria, written out one query at a time."""

from itertools import combinations_with_replacement

import numpy as np

from tests.density.formulas import PROFILES


def distances(offsets, kernel):
    return np.linalg.norm(offsets, np.inf if kernel == "parzen" else 2, axis=1)


def row_factors(X, query, bandwidth, is_linear, kernel="gaussian", weight=1.0, ridge=2.0):
    """The l for which the smoother's answer at `query` is l @ y."""
    heights = weight * PROFILES[kernel](distances((X - query) / bandwidth, kernel))
    design = np.column_stack([np.ones(len(X)), X - query])[:, : None if is_linear else 1]
    plain = np.linalg.pinv(np.sqrt(heights)[:, None] * design)[0] * np.sqrt(heights)
    if not (is_linear and ridge):
        return plain
    shares = heights / heights.sum()
    return shares + shrinkage(X, query, shares, ridge) * (plain - shares)


def shrinkage(X, query, shares, ridge):
    """Rows with the same first column are taken for copies, which are one observation."""
    n_effective = 1 / np.sum(np.bincount(np.unique(X[:, 0], return_inverse=True)[1], shares) ** 2)
    centre = shares @ X
    covariance = (X - centre).T * shares @ (X - centre)
    squared_distance = (query - centre) @ np.linalg.solve(covariance, query - centre)
    return n_effective / max(ridge * squared_distance, n_effective)


def smoother_matrix(X, queries, *arguments, **options):
    return np.array([row_factors(X, query, *arguments, **options) for query in queries])


def are_copies(X, y):
    table = np.column_stack([X, y])
    return (table[:, None] == table).all(axis=2)


def leave_one_out_matrix(X, y, bandwidth, is_linear, kernel="gaussian", weight=1.0):
    others = ~are_copies(X, y) * weight
    return np.array(
        [row_factors(X, x, bandwidth, is_linear, kernel, w) for x, w in zip(X, others, strict=True)]
    )


def criterion(name, X, y, bandwidth, is_linear, kernel="gaussian", weight=1.0):
    y = y.reshape(len(X), -1)
    if name == "cv":
        matrix, penalty = leave_one_out_matrix(X, y, bandwidth, is_linear, kernel, weight), 0
    else:
        matrix = smoother_matrix(X, X, bandwidth, is_linear, kernel, weight)
        leverage, n = (matrix * are_copies(X, y)).sum() / len(X), len(np.unique(X, axis=0))
        penalty = (1 + leverage) / (1 - leverage - 2 / n)
    squares = np.mean((y - matrix @ y) ** 2 / y.var(axis=0, ddof=1), axis=1)
    return np.log(np.average(squares, weights=weight * np.ones(len(X)))) + penalty


def wave(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, n_columns))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] ** 2 / 3 + 0.2 * rng.normal(size=n_rows)


def noisy_sine(n_rows, seed=0, noise=lambda x: 0.2):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 6, n_rows)
    return x[:, None], np.sin(x) + noise(x) * rng.normal(size=n_rows)


def polynomial_factors(X, query, heights, degree):
    """Row 0 times y is the local polynomial at `query`, and the next rows give its gradient."""
    terms = [
        (X - query)[:, list(columns)].prod(axis=1)
        for power in range(degree + 1)
        for columns in combinations_with_replacement(range(X.shape[1]), power)
    ]
    return np.linalg.pinv(np.sqrt(heights)[:, None] * np.transpose(terms)) * np.sqrt(heights)


def heights(X, query, bandwidth, kernel="gaussian"):
    return PROFILES[kernel](distances((X - query) / bandwidth, kernel))
