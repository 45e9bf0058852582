"""The k best rows so far, for each query, in a binary heap with the worst on top.

Entries compare by distance and then by row. What a heap ends up with therefore does not depend on
the order in which the rows were offered.
"""

import numpy as np

from skcourse._core.compile import compiled
from skcourse._core.types import Floats, Indices

_NO_ROW = np.iinfo(np.intp).max


def empty_heaps(n_queries: int, k: int) -> tuple[Floats, Indices]:
    return np.full((n_queries, k), np.inf), np.full((n_queries, k), _NO_ROW, dtype=np.intp)


@compiled()
def replace_worst(
    values: Floats, rows: Indices, query: int, size: int, value: float, row: int
) -> None:
    """Drop the top of a query's heap, and sift (value, row) down its first `size` entries."""
    # Unsigned positions spare every access a test for negative ones.
    heap, one, end = np.uintp(query), np.uintp(1), np.uintp(size)
    hole, child = np.uintp(0), one
    while child < end:
        other = min(child + one, end - one)
        left, right = values[heap, child], values[heap, other]
        child += np.uintp(right > left)
        if left == right and rows[heap, other] > rows[heap, child]:
            child = other
        if values[heap, child] < value or (
            values[heap, child] == value and rows[heap, child] < row
        ):
            break
        values[heap, hole], rows[heap, hole] = values[heap, child], rows[heap, child]
        hole, child = child, child + child + one
    values[heap, hole], rows[heap, hole] = value, row


@compiled()
def offer(values: Floats, rows: Indices, block: Floats, labels: Indices) -> None:
    """Offer block[i, j] to heap i as row labels[i, j]. One line of labels may serve all heaps."""
    for query in range(len(block)):
        line, worst = min(query, len(labels) - 1), values[query, 0]
        for j in range(block.shape[1]):
            if block[query, j] > worst:
                continue
            # NaN counts as infinity, so that every heap fills with rows that exist.
            value = np.inf if np.isnan(block[query, j]) else block[query, j]
            if value < worst or (value == worst and labels[line, j] < rows[query, 0]):
                replace_worst(values, rows, query, values.shape[1], value, labels[line, j])
                worst = values[query, 0]


@compiled()
def sort_heaps(values: Floats, rows: Indices) -> None:
    """Turn each heap into a list with the best first."""
    for query in range(len(values)):
        for last in range(values.shape[1] - 1, 0, -1):
            value, row = values[query, last], rows[query, last]
            values[query, last], rows[query, last] = values[query, 0], rows[query, 0]
            replace_worst(values, rows, query, last, value, row)
