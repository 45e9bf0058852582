"""The unit ball of the p-norm: its volume, its spread, and directions drawn from it."""

import math

import numpy as np

from skcourse._core.types import Floats

# The p of each metric that comes from a norm, under scikit-learn's names.
NORMS = {
    "euclidean": 2.0,
    "l2": 2.0,
    "manhattan": 1.0,
    "cityblock": 1.0,
    "l1": 1.0,
    "chebyshev": math.inf,
    "infinity": math.inf,
}


def log_ball_volume(dimension: int, p: float = 2.0) -> float:
    """The log of the volume of {x : ‖x‖_p ≤ 1}. `p` may be infinite."""
    return dimension * (math.log(2) + math.lgamma(1 + 1 / p)) - math.lgamma(1 + dimension / p)


def log_direction_variance(dimension: int, p: float) -> float:
    """The log of the variance of one coordinate of x / ‖x‖, for x uniform in the ball."""
    line = math.lgamma(1 + 3 / p) - math.lgamma(1 + 1 / p) - math.log(3)
    ball = line + math.lgamma(1 + dimension / p) - math.lgamma(1 + (dimension + 2) / p)
    return ball + math.log(1 + 2 / dimension)


def draw_directions(count: int, dimension: int, p: float, rng: np.random.RandomState) -> Floats:
    """Draw x / ‖x‖ for x uniform in the ball.

    Any law that depends on ‖x‖ alone has these directions, and exp(−Σ|x_k|^p) is one whose
    coordinates are independent.
    """
    points = rng.uniform(-1.0, 1.0, (count, dimension))
    points *= rng.standard_gamma(1 + 1 / p, points.shape) ** (1 / p)
    return points / np.linalg.norm(points, p, axis=1, keepdims=True)
