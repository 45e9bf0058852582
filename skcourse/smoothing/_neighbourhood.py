"""Compiled loops that find the rows around one query, and the window's height at each.

Distances are squared and measured in bandwidths. A smoother depends only on ratios of heights, so
a window with tails is divided by its height at the nearest row, and never underflows as a whole.
"""

import math

import numpy as np

from skcourse._core.compile import FINITE, FUSED, compiled
from skcourse._core.extrema import larger, smaller
from skcourse._core.types import Floats
from skcourse._windows.profiles import EXPONENTIAL, GAUSSIAN, PARZEN, apply_window

# Heights below exp(−92) = 1e-40 of the greatest count as 0.
_DEPTH = 92.0
# Squared distances this close, in relative terms, are equal but for rounding.
_SAME = 1e-13
# A bandwidth is widened until some row lies within this many, so that squares do not overflow.
_FARTHEST = 1e100


@compiled()
def _count_up_to(ordered: Floats, limit: float) -> int:
    """How many values are at most `limit`. `np.searchsorted` takes far longer to compile."""
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] <= limit else (low, middle)
    return low


@compiled()
def probe(
    columns: Floats, query: Floats, absent: int, bandwidths: Floats, widths: Floats
) -> tuple[int, float]:
    """Return a row beside the query in the first column, and a bound on its squared distance.

    `widths` receives the bandwidths to use. Row `absent` is never chosen.
    """
    place = absent if absent >= 0 else _count_up_to(columns[0], query[0])
    best, least = 0, np.inf
    for row in range(max(place - 1, 0), min(place + 2, columns.shape[1])):
        gap = 0.0
        for c in range(len(query)):
            gap = max(gap, abs(columns[c, row] - query[c]) / bandwidths[c])
        if row != absent and gap <= least:
            best, least = row, gap
    widening = 1.0
    if least > _FARTHEST:
        for c in range(len(query)):
            widening = max(widening, abs(columns[c, best] - query[c]) / _FARTHEST / bandwidths[c])
    for c in range(len(query)):
        widths[c] = bandwidths[c] * widening
    return best, len(query) * min(least, _FARTHEST) ** 2


@compiled()
def span(
    first_column: Floats, centre: float, width: float, code: int, scale: float, nearest: float
) -> tuple[int, int]:
    """The slice of rows that can have height, if the nearest is at squared distance `nearest`."""
    if code == GAUSSIAN:
        reach = math.sqrt(nearest + 2 * _DEPTH * scale * scale)
    elif code == EXPONENTIAL:
        reach = math.sqrt(nearest) + _DEPTH * scale
    else:
        reach = max(math.sqrt(nearest), scale)
    reach *= width * (1 + 1e-9)
    below = np.nextafter(centre - reach, -np.inf)
    return _count_up_to(first_column, below), _count_up_to(first_column, centre + reach)


@compiled(FINITE)
def measure(
    columns: Floats, query: Floats, widths: Floats, code: int, start: int, out: Floats
) -> None:
    """Write the squared distances to the rows from `start` on."""
    for c in range(len(query)):
        values, centre, factor = columns[c, start:], query[c], 1.0 / widths[c]
        if c == 0:
            for j in range(len(out)):
                out[j] = ((values[j] - centre) * factor) ** 2
        elif code == PARZEN:
            for j in range(len(out)):
                out[j] = larger(out[j], ((values[j] - centre) * factor) ** 2)
        else:
            for j in range(len(out)):
                out[j] += ((values[j] - centre) * factor) ** 2


@compiled(FINITE)
def least(values: Floats) -> float:
    found = np.inf
    for j in range(len(values)):
        found = smaller(found, values[j])
    return found


@compiled(FUSED)
def heights(
    code: int, distances: Floats, nearest: float, scale: float, has_edge: bool, out: Floats
) -> bool:
    """Write the heights of a window `scale` bandwidths wide, and return whether it holds a row.

    Where it holds none, the nearest rows get height 1. `has_edge` counts rows on the edge as in.
    """
    square = scale * scale
    if code == GAUSSIAN:
        for j in range(len(out)):
            excess = distances[j] - nearest
            out[j] = excess if excess < 2 * _DEPTH * square else np.inf
    elif code == EXPONENTIAL:
        for j in range(len(out)):
            excess = np.sqrt(distances[j]) - np.sqrt(nearest)
            out[j] = excess * excess if excess < _DEPTH * scale else np.inf
    else:
        square *= 1 + _SAME if has_edge else 1 - _SAME
        if nearest >= square * (1 - _SAME / 10):
            for j in range(len(out)):
                out[j] = 1.0 if distances[j] <= nearest * (1 + _SAME) else 0.0
            return False
        for j in range(len(out)):
            out[j] = distances[j]
    apply_window(code, out, square)
    return True
