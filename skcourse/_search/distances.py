"""The distances between rows of numbers that every method of search must reproduce.

Each is a float64 sum over the columns in their order, with no regrouping and no fused operations.
A pair of rows thus has one distance, to the last bit, wherever it is computed. The loops gain their
speed by working on many pairs side by side.
"""

import math

import numpy as np

from skcourse._core.compile import compiled
from skcourse._core.types import Floats, Indices

MINKOWSKI = 0  # (Σ w_j |x_j − z_j|^p)^(1/p)
HAMMING = 1  # Σ w_j [x_j ≠ z_j] / Σ w_j
COSINE = 2  # 1 − x·z / (‖x‖ ‖z‖), and 1 if either is zero
NAN_EUCLIDEAN = 3  # Euclidean over the columns that both have, scaled up to all columns

_SIDE_BY_SIDE = 128

# A sum of powers outside this range may have overflowed, or lost its terms to underflow.
_SMALLEST_SUM, _LARGEST_SUM = 1e-280, 1e280


@compiled()
def _root(total: float, p: float) -> float:
    return math.sqrt(total) if p == 2 else total if p == 1 else total ** (1 / p)


@compiled()
def _sum_of_powers(gaps: Floats, count: int, weights: Floats, p: float, unit: float) -> float:
    total = 0.0
    for j in range(count):
        gap = gaps[j] / unit
        total += weights[j] * (gap * gap if p == 2 else gap if p == 1 else gap**p)
    return total


@compiled()
def norm(gaps: Floats, count: int, weights: Floats, p: float) -> float:
    """The Minkowski norm of the first `count` gaps, which are ≥ 0 and of any magnitude."""
    if p != np.inf:
        total = _sum_of_powers(gaps, count, weights, p, 1.0)
        if _SMALLEST_SUM < total < _LARGEST_SUM:
            return _root(total, p)
    largest = 0.0
    for j in range(count):
        largest = max(largest, gaps[j])
    if p == np.inf or largest == 0 or largest == np.inf:
        return largest
    return largest * _root(_sum_of_powers(gaps, count, weights, p, largest), p)


@compiled()
def _minkowski(
    query: Floats, columns: Floats, weights: Floats, p: float, out: Floats, gaps: Floats
) -> None:
    for j in range(len(query)):
        value, weight = query[j], weights[j]
        if p == 2:
            for i in range(len(out)):
                out[i] += weight * ((columns[j, i] - value) * (columns[j, i] - value))
        elif p == 1:
            for i in range(len(out)):
                out[i] += weight * abs(columns[j, i] - value)
        elif p == np.inf:
            for i in range(len(out)):
                out[i] = max(out[i], abs(columns[j, i] - value))
    if p == 1 or p == np.inf:
        return
    for i in range(len(out)):
        if _SMALLEST_SUM < out[i] < _LARGEST_SUM:
            out[i] = math.sqrt(out[i])
        else:  # an extreme sum, or another p
            for j in range(len(query)):
                gaps[j] = abs(columns[j, i] - query[j])
            out[i] = norm(gaps, len(query), weights, p)


@compiled()
def _hamming(query: Floats, columns: Floats, weights: Floats, out: Floats) -> None:
    total = 0.0
    for j in range(len(query)):
        value, weight = query[j], weights[j]
        total += weight
        for i in range(len(out)):
            out[i] += weight if columns[j, i] != value else 0.0
    for i in range(len(out)):
        out[i] /= total


@compiled()
def cosine_distance(product: float, squares: float) -> float:
    """From x·z and ‖x‖²‖z‖²."""
    return min(max(1 - product / math.sqrt(squares), 0.0), 2.0) if squares > 0 else 1.0


@compiled()
def _cosine(query: Floats, columns: Floats, out: Floats, squares: Floats) -> None:
    own = 0.0
    for j in range(len(query)):
        value = query[j]
        own += value * value
        for i in range(len(out)):
            out[i] += columns[j, i] * value
            squares[i] += columns[j, i] * columns[j, i]
    for i in range(len(out)):
        out[i], squares[i] = cosine_distance(out[i], own * squares[i]), 0.0


@compiled()
def _nan_euclidean(query: Floats, columns: Floats, out: Floats, shared: Floats) -> None:
    for j in range(len(query)):
        value = query[j]
        for i in range(len(out)):
            gap = columns[j, i] - value
            out[i] += gap * gap if gap == gap else 0.0
            shared[i] += gap == gap
    for i in range(len(out)):
        out[i] = math.sqrt(out[i] * len(query) / shared[i]) if shared[i] else np.inf
        shared[i] = 0.0


@compiled()
def dense_distances(
    kind: int, p: float, weights: Floats, queries: Floats, X: Floats, rows: Indices, out: Floats
) -> None:
    """Set out[i, j], a zero, to d(queries[i], X[rows[i, j]]). One line of rows may serve all."""
    columns = np.empty((X.shape[1], min(_SIDE_BY_SIDE, rows.shape[1])))
    scratch = np.zeros(max(X.shape[1], _SIDE_BY_SIDE))
    for first in range(0, rows.shape[1], _SIDE_BY_SIDE):
        count = min(_SIDE_BY_SIDE, rows.shape[1] - first)
        for query in range(len(queries)):
            if query < len(rows):
                for i in range(count):
                    row = rows[query, first + i]
                    for j in range(X.shape[1]):
                        columns[j, i] = X[row, j]
            point, line = queries[query], out[query, first : first + count]
            if kind == MINKOWSKI:
                _minkowski(point, columns, weights, p, line, scratch)
            elif kind == HAMMING:
                _hamming(point, columns, weights, line)
            elif kind == COSINE:
                _cosine(point, columns, line, scratch)
            else:
                _nan_euclidean(point, columns, line, scratch)
