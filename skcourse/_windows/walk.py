"""The compiled walk that sums a window over the rows of a tree, for several bandwidths at once.

Distances come from plain differences, so they are right at any origin. A window that never ends is
summed relative to its height at the nearest row, so the far tails do not underflow. The walk takes
near boxes first, and leaves out those that together could not change the sum.
"""

import numpy as np

from skcourse._core.compile import ANY_ORDER, FINITE, compiled
from skcourse._core.exponential import LOG2_E, exp2
from skcourse._core.extrema import larger, smaller
from skcourse._core.types import Floats
from skcourse._core.wide_vectors import use_wide_vectors
from skcourse._windows.profiles import EXPONENTIAL, GAUSSIAN, apply_window
from skcourse._windows.tree import BoxTree

_FAR = 1e300  # stands for infinity where a difference must not be NaN
_ROUNDING = 1 + 1e-12  # a box and a row on its side may be measured a little differently
_LOWEST_POWER = -700.0  # of 2; products with smaller heights would be subnormal, and slow


@compiled(FINITE)
def _box_distance(boxes: Floats, node: int, query: Floats, inverse: Floats, p: float) -> float:
    """The squared distance to the box around a node's rows."""
    total = 0.0
    for k in range(len(query)):
        outside = larger(boxes[node, k, 0] - query[k], query[k] - boxes[node, k, 1])
        gap = larger(outside, 0.0) * inverse[k]
        total = total + gap * gap if p == 2 else total + gap if p == 1 else larger(total, gap)
    return total if p == 2 else total * total


@compiled(FINITE)
def _leaf_distances(
    columns: Floats, leaf: int, query: Floats, inverse: Floats, p: float, out: Floats
) -> None:
    """The squared distances to the rows of a leaf, for p = 1, 2 or ∞."""
    use_wide_vectors()
    for j in range(len(out)):
        out[j] = 0.0
    for k in range(len(query)):
        x, factor = query[k], inverse[k]
        if p == 2:
            for j in range(len(out)):
                out[j] += ((columns[leaf, k, j] - x) * factor) ** 2
        elif p == 1:
            for j in range(len(out)):
                out[j] += abs(columns[leaf, k, j] - x) * factor
        else:
            for j in range(len(out)):
                out[j] = larger(out[j], abs(columns[leaf, k, j] - x) * factor)
    if p != 2:
        for j in range(len(out)):
            out[j] *= out[j]


@compiled(FINITE)
def _to_exponents(code: int, squared: Floats) -> float:
    """Turn squared distances into the u of a height exp(−rate · u), and return the least."""
    if code == EXPONENTIAL:
        for j in range(len(squared)):
            squared[j] = np.sqrt(squared[j])
    least = _FAR
    for j in range(len(squared)):
        least = smaller(least, squared[j])
    return least


@compiled(ANY_ORDER)
def _decayed_sum(
    exponents: Floats, nearest: float, rate: float, weights: Floats, leaf: int
) -> float:
    use_wide_vectors()
    total = 0.0
    for j in range(len(exponents)):
        total += _relative_height(exponents[j], nearest, rate * LOG2_E) * weights[leaf, j]
    return total


@compiled()
def _relative_height(exponent: float, nearest: float, rate: float) -> float:
    """A function of its own, so that the subtraction is never regrouped."""
    return exp2(larger((nearest - exponent) * rate, _LOWEST_POWER))


@compiled(ANY_ORDER)
def _weighted_sum(heights: Floats, weights: Floats, leaf: int) -> float:
    total = 0.0
    for j in range(len(heights)):
        total += heights[j] * weights[leaf, j]
    return total


@compiled()
def walk(
    tree: BoxTree,
    queries: Floats,
    inverse: Floats,
    p: float,
    code: int,
    bandwidths: Floats,
    log_slack: float,
    skip_copies: bool,
    out: Floats,
) -> None:
    """out[i, b] = log Σ_j w_j k(‖(query_i − row_j) · inverse‖_p / (bandwidths[b] · radius_j)).

    The weights sum to 1, and `bandwidths` rise. What is left out is at most exp(`log_slack`) of the
    sum. With `skip_copies`, rows at distance 0 do not count.
    """
    use_wide_vectors()
    columns, weights, shrink, boxes, least_shrink = tree
    leaves, count = len(columns), len(bandwidths)
    decays = code in (GAUSSIAN, EXPONENTIAL)
    values, heights = np.empty(weights.shape[1]), np.empty(weights.shape[1])
    nodes, gaps = np.empty(64, np.intp), np.empty(64)  # the stack of boxes to visit
    rates, reach = np.empty(count), np.empty(count)
    sums, noted = np.empty(count), np.empty(count)  # `noted` are the sums that set `reach`
    for i in range(len(queries)):
        query, nearest = queries[i], _FAR
        for b in range(count):
            rates[b] = 0.5 / bandwidths[b] ** 2 if code == GAUSSIAN else 1.0 / bandwidths[b]
            reach[b] = _FAR if decays else bandwidths[b] ** 2 * _ROUNDING
            sums[b] = noted[b] = 0.0
        nodes[0], gaps[0], top = 1, 0.0, 1
        while top:
            top -= 1
            node, gap = nodes[top], gaps[top]
            if gap > reach[count - 1]:
                continue
            if node < leaves:
                left = _box_distance(boxes, 2 * node, query, inverse, p)
                right = _box_distance(boxes, 2 * node + 1, query, inverse, p)
                left, right = left * least_shrink[2 * node], right * least_shrink[2 * node + 1]
                nodes[top], gaps[top] = 2 * node + (left <= right), max(left, right)
                nodes[top + 1], gaps[top + 1] = 2 * node + (left > right), min(left, right)
                top += 2
                continue
            _leaf_distances(columns, node - leaves, query, inverse, p, values)
            if len(shrink):
                for j in range(len(values)):
                    values[j] *= shrink[node - leaves, j]
            if skip_copies and gap == 0:
                for j in range(len(values)):
                    values[j] = values[j] if values[j] > 0 else np.inf
            least = _to_exponents(code, values) if decays else _FAR
            if least < nearest:
                for b in range(count):
                    sums[b], noted[b] = sums[b] * np.exp((least - nearest) * rates[b]), 0.0
                nearest = least
            for b in range(count):
                if gap > reach[b]:
                    continue
                if not decays:
                    for j in range(len(values)):
                        heights[j] = values[j]
                    apply_window(code, heights, bandwidths[b] ** 2)
                    sums[b] += _weighted_sum(heights, weights, node - leaves)
                    continue
                sums[b] += _decayed_sum(values, nearest, rates[b], weights, node - leaves)
                if sums[b] > 2 * noted[b]:
                    last = nearest - (log_slack + np.log(sums[b])) / rates[b]
                    reach[b] = (last if code == GAUSSIAN else last * last) * _ROUNDING
                    noted[b] = sums[b]
        for b in range(count):
            shift = 0.0 if not decays else nearest * rates[b] if nearest < _FAR else np.inf
            out[i, b] = np.log(sums[b]) - shift
