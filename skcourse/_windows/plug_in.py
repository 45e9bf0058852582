"""The solve-the-equation bandwidth of Sheather and Jones (1991), for one column.

The best Gaussian bandwidth is (2√π · n · ∫f″²)^(−1/5). The integral is estimated with a pilot
bandwidth that is itself tied to h, and the resulting equation is solved for h.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import fft, optimize, special

from skcourse._core.types import Floats
from skcourse._windows.reference import effective_size, robust_spread

_CELLS_IN_A_PILOT = 2000
_MOST_CELLS = 2**21
_REACH = 12  # in bandwidths; further out, even the sixth derivative of a Gaussian is nothing
_STEP = 1.25


def sheather_jones(column: Floats, weights: Floats) -> float:
    """The Gaussian bandwidth for a column that is not constant."""
    spread, size = robust_spread(column, weights), max(effective_size(weights), 2.0)
    values, position = np.unique(column, return_inverse=True)
    gaps, shares = np.diff(values) / spread, np.bincount(position, weights) / weights.sum()
    first_pilot, second_pilot = 1.24 * size ** (-1 / 7), 1.23 * size ** (-1 / 9)
    roughness = _roughness_estimator(gaps, shares, size, second_pilot)
    link = 1.357 * (roughness(2, first_pilot) / roughness(3, second_pilot)) ** (1 / 7)

    def excess(h: float) -> float:
        return h - (2 * math.sqrt(math.pi) * size * roughness(2, link * h ** (5 / 7))) ** -0.2

    # Rounded data have false roots at bandwidths that resolve the rounding. Come from above, and
    # stop short of those.
    high = 1.144 * size**-0.2
    floor = min(float(np.median(gaps)) / 2, 1.0)
    while excess(high) < 0:
        high *= _STEP
    while excess(high / _STEP) > 0 and high > floor:
        high /= _STEP
    root = optimize.brentq(excess, high / _STEP, high, xtol=1e-10 * high) if high > floor else 0.0
    return spread * max(root, floor)


def _roughness_estimator(
    gaps: Floats, shares: Floats, size: float, pilot: float
) -> Callable[[int, float], float]:
    """A function of (r, g) that estimates ∫(r-th derivative of f)² with the bandwidth g.

    It needs only how many pairs lie at each distance, which is the autocorrelation of the binned
    rows. Gaps that no window bridges are narrowed first, so that outliers do not coarsen the bins.
    """
    positions = np.cumsum(np.append(0.0, np.minimum(gaps, 4 * _REACH * pilot)))
    step = max(pilot / _CELLS_IN_A_PILOT, positions[-1] / _MOST_CELLS)
    cells, fractions = np.divmod(positions / step, 1.0)
    nodes = np.concatenate([cells, cells + 1]).astype(np.intp)
    binned = np.bincount(nodes, np.concatenate([shares * (1 - fractions), shares * fractions]))
    length = fft.next_fast_len(2 * len(binned), real=True)
    pairs = fft.irfft(np.abs(fft.rfft(binned, length)) ** 2, length)[: len(binned)]
    pairs[1:] *= 2

    def roughness(order: int, g: float) -> float:
        near = pairs[: int(_REACH * g / step) + 1]
        t = np.arange(len(near)) * (step / g)
        total = near @ (special.eval_hermitenorm(2 * order, t) * np.exp(-t * t / 2))
        return abs(total) * size / (size - 1) / (math.sqrt(2 * math.pi) * g ** (2 * order + 1))

    return roughness
