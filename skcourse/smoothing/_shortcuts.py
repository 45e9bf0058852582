"""Faster ways to the Gaussian weighted mean of many queries, as exact as the sweep.

With several columns, matrix products give the distances. With one, the line is cut into short
boxes. For a row at s and a query at t from the middle of a box, in bandwidths,

    exp(−(t − s)² / 2) = exp(−t² / 2) Σ_k t^k · exp(−s² / 2) s^k / k!,

so a few sums over each box stand for all its rows, and the cost is linear in rows plus queries.
This is the fast Gauss transform, with enough terms to leave only rounding.
"""

import numpy as np

from skcourse._core.compile import ANY_ORDER, compiled
from skcourse._core.exponential import LOG2_E, exp2
from skcourse._core.pairwise import gaussian_sums, plain
from skcourse._core.progress import Report
from skcourse._core.threads import parallel_map, slices
from skcourse._core.types import Floats
from skcourse._windows.profiles import GAUSSIAN
from skcourse.smoothing._sample import Sample
from skcourse.smoothing._sweep import Method

_FEWEST_PAIRS = 2**18
_FEWEST_QUERIES = 64
_PAIRS_PER_REPORT = 2**29
_QUERIES_PER_TASK = 4096

# Both ways work on X / h, which must keep its digits.
_LARGEST_COORDINATE = 1e3

# |s| ≤ 1/4 and |t| ≤ 14, so the first term left out is below 3.5^32 / 32! = 1e-18.
_BOX = 0.5
_REACH = 28  # in boxes; a row beyond has a height below 1e-41
_TERMS = 32
_FEWEST_ROWS_PER_BOX = 8

# Neither way scales a query's heights, so their sum must dwarf what is cut off or underflows.
_SMALLEST_SERIES_SUM = 1e-20
_SMALLEST_PRODUCT_SUM = 1e-200


def may_pay(sample: Sample, method: Method, n_queries: int) -> bool:
    is_large = n_queries >= max(_FEWEST_QUERIES, _FEWEST_PAIRS / len(sample.weights))
    return is_large and method.code == GAUSSIAN and not method.is_linear


def gaussian_means(sample: Sample, bandwidths: Floats, queries: Floats, report: Report) -> Floats:
    """The weighted means. They are not finite for each query that needs the sweep after all."""
    middle = sample.columns[:, len(sample.weights) // 2]
    terms = np.vstack([sample.weights, sample.weights * sample.targets])
    sums, smallest = np.zeros((len(queries), len(terms))), _SMALLEST_PRODUCT_SUM
    with np.errstate(all="ignore"):
        rows, points = ((part - middle) / bandwidths for part in (sample.columns.T, queries))
        points = points.clip(-2 * _LARGEST_COORDINATE, 2 * _LARGEST_COORDINATE)
        if np.abs(rows).max() < _LARGEST_COORDINATE and np.isfinite(points).all():
            if len(middle) > 1:
                _by_products(plain(rows), plain(terms.T), points, report, sums)
            elif np.ptp(rows) / _BOX * _FEWEST_ROWS_PER_BOX < len(rows):
                _by_series(rows[:, 0], terms, points[:, 0], sums)
                smallest = _SMALLEST_SERIES_SUM
        return sums[:, 1:] / np.where(sums[:, :1] > smallest, sums[:, :1], np.nan)


def _by_products(rows: Floats, terms: Floats, points: Floats, report: Report, out: Floats) -> None:
    for part in slices(len(points), max(_PAIRS_PER_REPORT // len(rows), _QUERIES_PER_TASK)):
        out[part] = gaussian_sums(points[part], rows, 0.5, terms)
        report(part.stop / len(points))


def _by_series(rows: Floats, terms: Floats, points: Floats, out: Floats) -> None:
    rows, points = rows - rows[0], points - rows[0]
    boxes = np.rint(rows / _BOX).astype(np.intp)
    offsets, starts = rows - boxes * _BOX, np.flatnonzero(np.diff(boxes, prepend=-1))
    moments = np.zeros((len(terms), _TERMS, boxes[-1] + 1))
    terms = terms * np.exp(-(offsets**2) / 2)
    for k in range(_TERMS):
        moments[:, k, boxes[starts]] = np.add.reduceat(terms, starts, axis=1)
        terms *= offsets / (k + 1)
    parts = slices(len(points), _QUERIES_PER_TASK)
    parallel_map(lambda part: _evaluate(moments, points[part], out[part]), parts)


@compiled(ANY_ORDER)
def _evaluate(moments: Floats, points: Floats, out: Floats) -> None:
    """Horner's rule, for all the boxes around a point side by side."""
    offsets, values = np.empty(2 * _REACH), np.empty(2 * _REACH)
    for i in range(len(points)):
        above = int(np.floor(points[i] / _BOX)) + 1
        first = max(above - _REACH, 0)
        count = min(above + _REACH, moments.shape[2]) - first
        for c in range(len(moments)):
            for b in range(count):
                offsets[b], values[b] = points[i] - (first + b) * _BOX, 0.0
            for k in range(_TERMS - 1, -1, -1):
                coefficients = moments[c, k, first:]
                for b in range(count):
                    values[b] = values[b] * offsets[b] + coefficients[b]
            total = 0.0
            for b in range(count):
                total += values[b] * exp2(-0.5 * LOG2_E * offsets[b] * offsets[b])
            out[i, c] = total
