"""Where to put Gaussian basis functions, and how wide to make them."""

import numpy as np
from scipy import sparse

from skcourse._core.pairwise import scaled_squared_distances
from skcourse._core.rows import distinct_rows, to_dense
from skcourse._core.threads import checkpoint, slices
from skcourse._core.types import Floats, Matrix

_STRIPE = 256


def choose_centers(X: Matrix, weight: Floats, count: int, rng: np.random.RandomState) -> Floats:
    """At most `count` centres that cover the rows."""
    distinct = distinct_rows(X, np.zeros(len(weight)), weight)
    X, weight = X[distinct.first], distinct.weight
    count = min(count, len(weight))
    if X.shape[1] == 1 and count > 1:
        return np.linspace(X.min(), X.max(), count)[:, None]
    if count == 1:
        return to_dense(X[:1]) if len(weight) == 1 else (X.T @ (weight / weight.sum()))[None]
    return to_dense(X[_spread_out(X, weight, count, rng)])


def _spread_out(X: Matrix, weight: Floats, count: int, rng: np.random.RandomState) -> list[int]:
    """Draw each row with odds that grow as its squared distance from those already drawn."""
    X = _in_own_unit(X)[0]
    chosen: list[int] = []
    nearest, odds = np.full(len(weight), np.inf), weight
    while len(chosen) < count and odds.any():
        checkpoint()
        chosen.append(rng.choice(len(odds), p=odds / odds.sum()))
        nearest = np.minimum(nearest, _squared_distances(X[chosen[-1:]], X)[0])
        nearest[chosen[-1]] = 0.0
        odds = weight * nearest
    return chosen


def typical_spacing(centers: Floats, X: Matrix, weight: Floats) -> float:
    """The mean distance from a centre to the next, or from a lone centre to the rows."""
    centers = np.unique(centers, axis=0)
    if len(centers) == 1:
        stack = sparse.vstack if sparse.issparse(X) else np.vstack
        both = stack([centers, X[weight > 0]])
        both, unit = _in_own_unit(sparse.csr_array(both) if sparse.issparse(X) else both)
        distances = np.sqrt(_squared_distances(both[:1], both[1:])[0])
        return unit * float(np.average(distances, weights=weight[weight > 0]))
    centers, unit = _in_own_unit(centers)
    total = 0.0
    for rows in slices(len(centers), _STRIPE):
        squares = _squared_distances(centers[rows], centers)
        np.fill_diagonal(squares[:, rows], np.inf)
        total += np.sqrt(squares.min(axis=1)).sum()
    return unit * float(total) / len(centers)


def _in_own_unit(X: Matrix) -> tuple[Matrix, float]:
    """The rows, moved and scaled to lie within ±1, and the unit that did it."""
    moved = X if sparse.issparse(X) else X - X[0]
    unit = float(abs(moved).max()) or 1.0
    return moved / unit, unit


def _squared_distances(X: Matrix, Z: Matrix) -> Floats:
    # The scale sets the absolute accuracy, and an outlier makes all the other distances tiny.
    return scaled_squared_distances(X, Z, 2.0**40).clip(min=0) / 2.0**40
