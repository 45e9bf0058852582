"""How much each neighbour counts: its places, times a function of its distance.

Only ratios matter, so each function is taken relative to the nearest neighbour. It then cannot
overflow or vanish everywhere, however near or far the query is.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from skcourse._core import parameters as rules
from skcourse._core.types import Floats
from skcourse._windows import WINDOWS, Window
from skcourse.neighbors._neighborhoods import Neighborhoods

Weights: TypeAlias = str | Callable[[Floats], Any] | None

WEIGHT_RULES = {
    "weights": rules.one_of("uniform", "distance", "inverse_square", *WINDOWS)
    | rules.CALLABLE
    | rules.NONE,
    "bandwidth": rules.one_of("auto", "adaptive") | rules.POSITIVE,
}


def is_adaptive(weights: Weights, bandwidth: float | str) -> bool:
    """Whether the weights are a window that reaches to the next neighbour."""
    if not isinstance(weights, str) or weights not in WINDOWS:
        return False
    return bandwidth == "adaptive" or (bandwidth == "auto" and WINDOWS[weights].is_compact)


def neighbor_weights(found: Neighborhoods, weights: Weights, bandwidth: float | str) -> Floats:
    """Finite weights ≥ 0, of which each query has at least one that is positive."""
    if weights is None or weights == "uniform":
        return found.places
    if callable(weights):
        return _from_function(found, weights)
    if weights not in WINDOWS:
        ratios = _inverse(found.distances)
        return found.places * (ratios if weights == "distance" else ratios**2)
    if found.next_distance is not None and is_adaptive(weights, bandwidth):
        return _windowed(found, WINDOWS[weights], found.next_distance[:, None])
    return _windowed(found, WINDOWS[weights], 1.0 if isinstance(bandwidth, str) else bandwidth)


def _inverse(distances: Floats) -> Floats:
    """1 / d. Neighbours at distance 0 leave nothing to the others."""
    return np.divide(distances[:, :1], distances, out=np.ones(distances.shape), where=distances > 0)


def _windowed(found: Neighborhoods, window: Window, radius: Floats | float) -> Floats:
    distances = found.distances
    with np.errstate(over="ignore", invalid="ignore"):
        logs = window.log_profile(np.where(distances > 0, distances / radius, 0.0))
        ratios = np.where(logs[:, :1] > -np.inf, np.exp(logs - logs[:, :1]), 0.0)
    return _or_nearest(found, found.places * ratios)


def _from_function(found: Neighborhoods, function: Callable[[Floats], Any]) -> Floats:
    values = np.asarray(function(found.distances.copy()), dtype=np.float64)
    if values.shape != found.distances.shape:
        raise ValueError(
            f"The weights function returned shape {values.shape} for distances of shape "
            f"{found.distances.shape}. It must return one weight for each distance."
        )
    values = np.where(found.places > 0, values, 0.0)
    if not (values >= 0).all():
        raise ValueError(
            f"The weights function must return numbers ≥ 0. Got {values[~(values >= 0)][0]}."
        )
    largest = values.max(axis=1, keepdims=True)
    # A power of two scales without rounding, so that equal votes stay equal.
    ratios = np.where(largest < np.inf, np.ldexp(values, -np.frexp(largest)[1]), values == np.inf)
    return _or_nearest(found, found.places * ratios)


def _or_nearest(found: Neighborhoods, weights: Floats) -> Floats:
    """Where no neighbour has any weight, the nearest ones decide, as in a window just wider."""
    empty = ~weights.any(axis=1)
    distances = found.distances[empty]
    weights[empty] = found.places[empty] * (distances == distances[:, :1])
    return weights
