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
def _is_worse(value: float, row: int, other_value: float, other_row: int) -> bool:
    return (value > other_value) | ((value == other_value) & (row > other_row))


@compiled()
def replace_worst(
    values: Floats, rows: Indices, query: int, size: int, value: float, row: int
) -> None:
    """Drop the top of a query's heap, and sift (value, row) down its first `size` entries."""
    hole, child = 0, 1
    while child < size:
        other = min(child + 1, size - 1)
        child += _is_worse(
            values[query, other], rows[query, other], values[query, child], rows[query, child]
        )
        if not _is_worse(values[query, child], rows[query, child], value, row):
            break
        values[query, hole], rows[query, hole] = values[query, child], rows[query, child]
        hole, child = child, 2 * child + 1
    values[query, hole], rows[query, hole] = value, row


@compiled()
def offer(values: Floats, rows: Indices, block: Floats, labels: Indices) -> None:
    """Offer block[i, j] to heap i as row labels[i, j]. One line of labels may serve all heaps."""
    for query in range(len(block)):
        line, worst = min(query, len(labels) - 1), values[query, 0]
        for j in range(block.shape[1]):
            value = block[query, j]
            if value <= worst and (value < worst or labels[line, j] < rows[query, 0]):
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
