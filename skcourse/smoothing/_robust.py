"""Cleveland's (1979) reweighting against outliers, for one output.

Smooth, multiply each row's own weight by δ = (1 − u²)², and smooth again. Here u is the row's
residual over six times the median absolute residual, and δ is 0 from |u| = 1 on.
"""

from dataclasses import replace

import numpy as np

from skcourse._utils.arrays import Floats, as_float64
from skcourse._utils.weights import quantiles, robust_spread
from skcourse.smoothing._local_fit import Sample, Smoother

_ROUNDS, _MEDIANS = 3, 6.0
# Even if most rows are fitted exactly, a residual within this share of y's spread is no outlier.
_LEAST_LIMIT = 1e-3
_LEAST_SLOPE = 0.1  # a mean of ψ′ over a few rows can be 0 by chance


def robustness_weights(smoother: Smoother, scales: Floats | float) -> Floats:
    """δ for each row of the sample, whose windows have these `scales`."""
    sample, current = smoother.sample, smoother
    least = max(_LEAST_LIMIT * robust_spread(sample.targets[0], sample.counts), 1e-300)
    for _ in range(_ROUNDS):
        sizes = np.abs(_residuals(current, sample, scales))
        limit = max(_MEDIANS * quantiles(sizes, sample.counts, [0.5])[0], least)
        factors = (1 - (np.minimum(sizes, limit) / limit) ** 2) ** 2
        current = replace(smoother, sample=sample.reweighted(factors))
    return factors


def linearised(
    robust: Smoother, sample: Sample, factors: Floats, scales: Floats | float
) -> Smoother:
    """A plain smoother of the whole sample that errs as the robust one does, to first order.

    Taking δ for fixed would understate the error, as δ moves with the noise. So the targets are
    Huber's pseudo-observations f + ψ(r) / mean ψ′, where ψ(r) = δ r and ψ′ = 5δ − 4√δ. The mean is
    that of the window, as it is lower where the noise is larger.
    """
    residuals = _residuals(robust, sample, scales)
    plain = replace(robust, sample=sample)
    mean = replace(plain, degree=0).with_targets((5 * factors - 4 * np.sqrt(factors))[None])
    slopes = np.maximum(mean.predict(as_float64(sample.columns.T), scales)[:, 0], _LEAST_SLOPE)
    return plain.with_targets(sample.targets - residuals + factors * residuals / slopes)


def _residuals(smoother: Smoother, sample: Sample, scales: Floats | float) -> Floats:
    return sample.targets[0] - smoother.predict(as_float64(sample.columns.T), scales)[:, 0]
