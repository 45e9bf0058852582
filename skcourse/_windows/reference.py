"""Bandwidths that would suit normal data of the same spread, for the Gaussian window."""

import numpy as np

from skcourse._core.ranks import quantiles
from skcourse._core.types import Floats


def effective_size(weights: Floats) -> float:
    """How many rows the weights stand for.

    Counts stand for their sum. Shares, such as weights that sum to 1, stand for Kish's
    (Σw)² / Σw². The larger of the two is the right one in both cases.
    """
    total = float(weights.sum())
    return max(total, 1 / float(np.sum((weights / total) ** 2)))


def standard_deviations(X: Floats, weights: Floats) -> Floats:
    """The sample standard deviation of each column. It is exactly 0 for a constant one."""
    shares, size = weights / weights.sum(), effective_size(weights)
    offsets = X - X[np.argmax(weights)]
    offsets -= shares @ offsets
    unit = np.maximum(np.abs(offsets).max(axis=0), np.finfo(float).tiny)
    correction = size / (size - 1) if size > 1 else 1.0
    return unit * np.sqrt(correction * (shares @ (offsets / unit) ** 2))


def reference_factor(size: float, dimension: int, rule: str = "scott") -> float:
    """Scott's n^(−1/(d+4)), or Silverman's (n (d+2) / 4)^(−1/(d+4))."""
    return (size if rule == "scott" else size * (dimension + 2) / 4) ** (-1 / (dimension + 4))


def normal_reference(X: Floats, weights: Floats, rule: str = "scott") -> Floats:
    """One Gaussian bandwidth for each column, by "scott" or "silverman". 0 if it is constant."""
    factor = reference_factor(effective_size(weights), X.shape[1], rule)
    return factor * standard_deviations(X, weights)


def robust_spread(column: Floats, weights: Floats, normal_range: float = 1.349) -> float:
    """The smaller of the standard deviation and the interquartile range over `normal_range`.

    Where the quartiles coincide, it is the standard deviation.
    """
    counts = weights * (effective_size(weights) / weights.sum())
    lower, upper = quantiles(column - np.median(column), counts, [0.25, 0.75])
    deviation = float(standard_deviations(column[:, None], weights)[0])
    return min(deviation, float(upper - lower) / normal_range or deviation)
