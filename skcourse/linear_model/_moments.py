"""The means and variances of columns, for a whole table or a stream of tables."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcourse._core.threads import slices
from skcourse._core.types import Floats, Matrix
from skcourse.linear_model._centred import STRIPE_ENTRIES, fold_stripes

_ROUNDING = 1e-15  # a column whose spread is this share of its mean is a constant
_SMALLEST_SQUARE = 1e-280


class Moments(NamedTuple):
    total_weight: float
    mean: Floats
    variance: Floats

    def merged(self, other: "Moments") -> "Moments":
        total = self.total_weight + other.total_weight
        share, shift = other.total_weight / total, other.mean - self.mean
        within = (1 - share) * self.variance + share * other.variance
        return Moments(total, self.mean + share * shift, within + share * (1 - share) * shift**2)


def moments(
    table: Matrix, weight: Floats, mean: Floats, name: str, squares: Floats | None = None
) -> Moments:
    """The mean squares of the columns about `mean`. Their weighted sums may be known already."""
    share = weight / weight.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        if squares is not None:
            variance, rounding = squares / weight.sum(), _ROUNDING
        elif sparse.issparse(table):
            variance, rounding = _sparse_variance(table, share, mean), _ROUNDING * len(share)
        else:
            variance, rounding = _dense_variance(table, share, mean), _ROUNDING
        too_large = ~np.isfinite(variance + mean**2)
    if too_large.any() or _underflows(table, mean, variance):
        raise ValueError(
            f"{name} has values too {'large' if too_large.any() else 'small'} to square. "
            "Bring its columns nearer to unit scale."
        )
    variance[variance <= (rounding * mean) ** 2] = 0.0
    return Moments(float(weight.sum()), mean, variance)


def _dense_variance(table: Floats, share: Floats, mean: Floats) -> Floats:
    def work(rows: slice) -> Floats:
        centred = table[rows] - mean
        return share[rows] @ np.square(centred, out=centred)

    return fold_stripes(work, slices(len(table), STRIPE_ENTRIES // len(mean) + 1), len(mean))


def _sparse_variance(table: Matrix, share: Floats, mean: Floats) -> Floats:
    columns, shares = table.indices, share.repeat(np.diff(table.indptr))
    stored = np.bincount(columns, shares * (table.data - mean[columns]) ** 2, len(mean))
    has_zeros = np.bincount(columns, minlength=len(mean)) < len(share)
    zeros = has_zeros * (1 - np.bincount(columns, shares, len(mean))).clip(min=0)
    return stored + zeros * mean**2


def _underflows(table: Matrix, mean: Floats, variance: Floats) -> bool:
    suspects = np.flatnonzero((variance < _SMALLEST_SQUARE) & (mean**2 < _SMALLEST_SQUARE))
    return len(suspects) > 0 and bool(abs(table[:, suspects]).max() > 0)
