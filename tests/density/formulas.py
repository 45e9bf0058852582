"""The windows for `textbook.parzen`, with their constants found by numerical integration."""

import numpy as np
from scipy import integrate, special

from skcourse import textbook

PROFILES = {
    "gaussian": lambda t: np.exp(-(t**2) / 2),
    "exponential": lambda t: np.exp(-t),
    "tophat": lambda t: 1.0 * (t < 1),
    "parzen": lambda t: 1.0 * (t <= 1),
    "linear": lambda t: (1 - t) * (t < 1),
    "epanechnikov": lambda t: (1 - t**2) * (t < 1),
    "biweight": lambda t: (1 - np.minimum(t, 1) ** 2) ** 2,
    "tricube": lambda t: (1 - np.minimum(t, 1) ** 3) ** 3,
    "cosine": lambda t: np.cos(np.pi * t / 2) * (t < 1),
}


def density(X, queries, h, kernel="gaussian", p=2, weights=None, radii=1.0):
    """`h` is a number or one for each column, and `radii` is a factor for each row."""
    d, p, profile = X.shape[1], np.inf if kernel == "parzen" else p, PROFILES[kernel]
    ball = (2 * special.gamma(1 + 1 / p)) ** d / special.gamma(1 + d / p)
    ray = sum(
        integrate.quad(lambda t: profile(t) * t ** (d - 1), *ends, epsabs=0, epsrel=1e-13)[0]
        for ends in [(0, 1), (1, 100)]
    )
    factors = (1.0 if weights is None else weights / np.mean(weights)) / (d * ball * ray * radii**d)
    return textbook.parzen(
        X, queries, np.asarray(h), lambda t: factors * profile(np.linalg.norm(t, p, axis=1) / radii)
    )


def gaussian_log_density(X, queries, h):
    exponents = -np.sum((queries[:, None] - X) ** 2, axis=2) / (2 * h**2)
    constant = np.log(len(X)) + X.shape[1] * np.log(h * np.sqrt(2 * np.pi))
    return special.logsumexp(exponents, axis=1) - constant


def column(values):
    return np.asarray(values, dtype=float)[:, None]


def normal(n_rows, n_columns, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))


def pdf(model, queries):
    return np.exp(model.score_samples(queries))
