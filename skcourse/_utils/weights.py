"""What sample weights mean: how many rows they stand for, and statistics that count them so."""

import math
from collections.abc import Sequence

import numpy as np

from skcourse._utils.arrays import Floats

_MAX_REPEATED_ENTRIES = 2**26

# Fractional counts that should add up to a whole number may fall short of it by rounding.
COUNT_ROUNDING = 1e-9


def effective_size(weights: Floats) -> float:
    """How many rows the weights stand for.

    Counts stand for their sum. Shares, such as weights that sum to 1, stand for Kish's
    (Σw)² / Σw². The larger of the two is the right one in both cases.
    """
    total = float(weights.sum())
    return max(total, 1 / float(np.sum((weights / total) ** 2)))


def as_counts(weights: Floats) -> Floats:
    """The weights, scaled to add up to the number of rows that they stand for."""
    return weights * (effective_size(weights) / weights.sum())


def as_copies(weight: Floats) -> Floats | None:
    """How many copies each row stands for, or None if it is one each.

    Weights that average less than 1 are scaled up to that average. Otherwise weights that sum to 1
    would let all the rows together fill a single place.
    """
    positive = weight[weight > 0]
    if positive.max() <= 1 and positive.min() == positive.max():
        return None if len(positive) == len(weight) else (weight > 0).astype(np.float64)
    return weight / min((positive / len(positive)).sum(), 1.0)


def repeat_rows(X: Floats, weight: Floats, name: str) -> Floats:
    """The rows with their weights as copies, for the estimator `name`, which takes no weights."""
    if (weight % 1).any() or weight.sum() * X.shape[1] > _MAX_REPEATED_ENTRIES:
        raise ValueError(
            f"{name} takes no sample_weight, so rows are repeated for it. That needs whole weights "
            f"and at most {_MAX_REPEATED_ENTRIES:,} entries. Use an estimator that takes weights."
        )
    return X.repeat(weight.astype(np.intp), axis=0)


def quantiles(values: Floats, counts: Floats, levels: Floats | Sequence[float]) -> Floats:
    """What ``np.quantile`` gives when each value is repeated `counts` times."""
    order = np.argsort(values)
    ends = np.cumsum(counts[order])
    places = np.asarray(levels) * max(ends[-1] - 1, 0.0)
    places = np.where(
        np.isclose(places, np.rint(places), COUNT_ROUNDING, 0), np.rint(places), places
    )
    whole = np.floor(places)
    below, above = (
        values[order[np.searchsorted(ends[:-1], whole + middle, "right")]] for middle in (0.5, 1.5)
    )
    return below + (places - whole) * (above - below)


def choose_rank(n_neighbors: int | None, size: float) -> int:
    """The k for data that stand for `size` rows: `n_neighbors`, or by default √size."""
    if n_neighbors is None:
        return round(math.sqrt(size))
    if n_neighbors > size * (1 + COUNT_ROUNDING):
        raise ValueError(
            f"n_neighbors={n_neighbors} is more than the rows of X, n_samples={size:g}. "
            "Lower it, or leave it as None."
        )
    return int(n_neighbors)


def standard_deviations(X: Floats, weights: Floats) -> Floats:
    """The sample standard deviation of each column. It is exactly 0 for a constant one."""
    shares, size = weights / weights.sum(), effective_size(weights)
    offsets = X - X[np.argmax(weights)]
    offsets -= shares @ offsets
    unit = np.maximum(np.abs(offsets).max(axis=0), np.finfo(float).tiny)
    correction = size / (size - 1) if size > 1 else 1.0
    return unit * np.sqrt(correction * (shares @ (offsets / unit) ** 2))


def robust_spread(column: Floats, weights: Floats, normal_range: float = 1.349) -> float:
    """The smaller of the standard deviation and the interquartile range over `normal_range`.

    Where the quartiles coincide, it is the standard deviation.
    """
    lower, upper = quantiles(column - np.median(column), as_counts(weights), [0.25, 0.75])
    deviation = float(standard_deviations(column[:, None], weights)[0])
    return min(deviation, float(upper - lower) / normal_range or deviation)
