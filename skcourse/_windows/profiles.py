"""The height of each window at a squared distance, as one compiled loop that vectorises."""

import math

import numpy as np

from skcourse._core.compile import FUSED, compiled
from skcourse._core.exponential import LOG2_E, exp2
from skcourse._core.types import Floats

GAUSSIAN, EXPONENTIAL, TOPHAT, PARZEN, EPANECHNIKOV, BIWEIGHT, LINEAR, TRICUBE, COSINE = range(9)

# cos(πt/2) / (1 − t²) in powers of t², highest first. With its root divided out, the cosine keeps
# its relative accuracy up to the edge of the window.
_TAYLOR = [(-(math.pi**2) / 4) ** k / math.factorial(2 * k) for k in range(20)]
_COSINE = (*(-math.fsum(_TAYLOR[k + 1 :]) for k in range(10, 0, -1)), 1.0)


@compiled(FUSED)
def apply_window(code: int, values: Floats, squared_bandwidth: float) -> None:
    """Replace each squared distance in the flat array `values` by the window's height there.

    The height is 1 at distance 0. A squared distance may be infinite, but not negative.
    """
    inverse = 1.0 / squared_bandwidth
    if code == GAUSSIAN:
        for k in range(len(values)):
            values[k] = exp2(values[k] * (-0.5 * LOG2_E * inverse))
    elif code == EXPONENTIAL:
        for k in range(len(values)):
            values[k] = exp2(-LOG2_E * np.sqrt(values[k] * inverse))
    elif code == TOPHAT:
        for k in range(len(values)):
            values[k] = 1.0 if values[k] < squared_bandwidth else 0.0
    elif code == PARZEN:
        for k in range(len(values)):
            values[k] = 1.0 if values[k] <= squared_bandwidth else 0.0
    elif code == LINEAR:
        for k in range(len(values)):
            height = 1.0 - np.sqrt(values[k] * inverse)
            values[k] = max(height, 0.0) if values[k] < squared_bandwidth else 0.0
    elif code == TRICUBE:
        for k in range(len(values)):
            square = values[k] * inverse
            base = max(1.0 - square * np.sqrt(square), 0.0)
            values[k] = base * base * base if values[k] < squared_bandwidth else 0.0
    else:
        _apply_parabola(code, values, squared_bandwidth)


@compiled(FUSED)
def _apply_parabola(code: int, values: Floats, squared_bandwidth: float) -> None:
    """The windows that are functions of 1 − t². Subtracting first gives exactly 0 on the edge."""
    inverse = 1.0 / squared_bandwidth
    for k in range(len(values)):
        gap = squared_bandwidth - values[k]
        values[k] = gap * inverse if gap > 0.0 else 0.0
    if code == BIWEIGHT:
        for k in range(len(values)):
            values[k] *= values[k]
    elif code == COSINE:
        for k in range(len(values)):
            square, quotient = 1.0 - values[k], 0.0
            for power in range(len(_COSINE)):
                quotient = quotient * square + _COSINE[power]
            values[k] *= quotient
