"""The methods that keep their examples, and answer each query from those near it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skcourse._utils.arrays import Floats


def knn(
    X: Any, y: Any, queries: Any, k: int, weight: Callable[[Floats], Floats] = np.ones_like
) -> Floats:
    """The weighted mean of the targets of each query's k nearest examples.

    Parameters
    ----------
    X : array of shape (n, d)
    y : array of shape (n,) or (n, n_targets)
        To classify, give each class a column of 0s and 1s. The means are then shares of the vote.
    queries : array of shape (m, d)
    k : int
    weight : callable, optional
        Turns distances into weights, as ``lambda d: 1 / d**2`` does. By default all are equal.

    Examples
    --------
    >>> from skcourse.textbook import knn
    >>> knn([[0], [1], [5]], [10, 20, 90], [[0.4]], k=2)
    array([15.])
    """
    X, y = np.asarray(X, float), np.asarray(y, float)
    answers = []
    for x in np.asarray(queries, float):
        distances = np.sqrt(((X - x) ** 2).sum(axis=1))
        nearest = np.argsort(distances, kind="stable")[:k]
        w = weight(distances[nearest])
        answers.append(w @ y[nearest] / w.sum())
    return np.array(answers)


def parzen(
    X: Any, queries: Any, h: Any, window: Callable[[Floats], Floats] | None = None
) -> Floats:
    """The density estimate p(x) = (1 / n) Σ_i D((x − x_i) / h) / h^d.

    Parameters
    ----------
    X : array of shape (n, d)
    queries : array of shape (m, d)
    h : float, or array of shape (d,)
        The bandwidth.
    window : callable, optional
        D, which gives a height for each row t of an array, and has unit mass. By default it is
        Parzen's cube: (½)^d where every coordinate of t is within ±1, and otherwise 0.

    Examples
    --------
    >>> from skcourse.textbook import parzen
    >>> parzen([[0], [1]], [[0.5], [1.8], [5]], h=1)
    array([0.5 , 0.25, 0.  ])
    """
    X = np.asarray(X, float)
    n, d = X.shape

    def cube(t: Floats) -> Floats:
        return (np.abs(t).max(axis=1) <= 1) / 2**d

    D, volume = window or cube, np.prod(h * np.ones(d))
    densities = []
    for x in np.asarray(queries, float):
        densities.append(D((x - X) / h).sum() / (n * volume))
    return np.array(densities)


def nadaraya_watson(
    X: Any, y: Any, queries: Any, h: Any, window: Callable[[Floats], Floats] | None = None
) -> Floats:
    """The weighted mean f(x) = Σ_i K(x, x_i) y_i / Σ_i K(x, x_i), with K = D(‖x − x_i‖ / h).

    It is 0 / 0 where the window is empty.

    Parameters
    ----------
    X : array of shape (n, d)
    y : array of shape (n,) or (n, n_targets)
    queries : array of shape (m, d)
    h : float, or array of shape (d,)
        The bandwidth.
    window : callable, optional
        D, which gives a height for each distance t. By default it is Epanechnikov's ¾(1 − t²).

    Examples
    --------
    >>> from skcourse.textbook import nadaraya_watson
    >>> nadaraya_watson([[0], [1], [5]], [10, 20, 90], [[0.5]], h=1)
    array([15.])
    """
    X, y = np.asarray(X, float), np.asarray(y, float)

    def epanechnikov(t: Floats) -> Floats:
        return 0.75 * (1 - t**2) * (t <= 1)

    D = window or epanechnikov
    answers = []
    for x in np.asarray(queries, float):
        K = D(np.linalg.norm((x - X) / h, axis=1))
        answers.append(K @ y / K.sum())
    return np.array(answers)
