"""How much each of a query's neighbours counts.

A neighbour counts as its places times a function of its distance.
Only ratios matter, so each function is taken relative to the nearest neighbour. It then cannot
overflow or vanish everywhere, however near or far the query is.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from skcourse._spatial.windows import WINDOWS, Window
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats
from skcourse.neighbors._neighborhoods import Neighborhoods

Weights: TypeAlias = str | Callable[[Floats], Any] | None

WEIGHT_CONSTRAINTS = {
    "weights": constraints.one_of("uniform", "distance", "inverse_square", *WINDOWS)
    | constraints.CALLABLE
    | constraints.NONE,
    "bandwidth": constraints.one_of("auto", "adaptive") | constraints.POSITIVE,
}


def is_adaptive(weights: Weights, bandwidth: float | str) -> bool:
    """Whether the weights are a window that reaches to the next neighbour."""
    if not isinstance(weights, str) or weights not in WINDOWS:
        return False
    return bandwidth == "adaptive" or (bandwidth == "auto" and WINDOWS[weights].is_compact)


def neighbor_weights(
    found: Neighborhoods,
    weights: Weights,
    bandwidth: float | str,
    true_distances: Callable[[Floats], Floats],
) -> Floats:
    """Finite weights, whose sum is not 0 for any query. Only a function can give negative ones."""
    if weights is None or weights == "uniform":
        return found.places
    distances = true_distances(found.distances)
    if callable(weights):
        return _or_nearest(found, _from_function(distances, found.places, weights))
    if weights not in WINDOWS:
        ratios = _inverse(distances)
        return found.places * (ratios if weights == "distance" else ratios**2)
    radius: Floats | float = 1.0 if isinstance(bandwidth, str) else bandwidth
    if found.next_distance is not None and is_adaptive(weights, bandwidth):
        radius = true_distances(found.next_distance)[:, None]
    return _or_nearest(found, _windowed(distances, WINDOWS[weights], radius))


def _inverse(distances: Floats) -> Floats:
    """1 / d. Neighbours at distance 0 leave nothing to the others."""
    nearest = distances[:, :1]
    return np.divide(nearest, distances, out=np.ones(distances.shape), where=distances > nearest)


def _windowed(distances: Floats, window: Window, radius: Floats | float) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        logs = window.log_profile(np.where(distances > 0, distances / radius, 0.0))
        return np.where(logs[:, :1] > -np.inf, np.exp(logs - logs[:, :1]), 0.0)


def _from_function(distances: Floats, places: Floats, function: Callable[[Floats], Any]) -> Floats:
    values = np.asarray(function(distances.copy()), dtype=np.float64)
    if values.shape != distances.shape:
        raise ValueError(
            f"The weights function returned shape {values.shape} for distances of shape "
            f"{distances.shape}. It must return one weight for each distance."
        )
    values = np.where(places > 0, values, 0.0)
    if not (is_valid := values > -np.inf).all():
        raise ValueError(f"The weights function must return numbers. Got {values[~is_valid][0]}.")
    largest = np.abs(values).max(axis=1, keepdims=True)
    # A power of two scales without rounding, so that equal votes stay equal.
    return np.where(largest < np.inf, np.ldexp(values, -np.frexp(largest)[1]), values == np.inf)


def _or_nearest(found: Neighborhoods, ratios: Floats) -> Floats:
    """Where no neighbour has any weight, the nearest ones decide, as in a window just wider."""
    weights = found.places * ratios
    empty = np.einsum("ij->i", weights) == 0
    distances = found.distances[empty]
    weights[empty] = found.places[empty] * (distances == distances[:, :1])
    return weights
