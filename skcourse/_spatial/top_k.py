"""The k nearest of many rows, kept in a heap for each query. Equal distances go by row order."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from skcourse._native.neighbors import Heaps
from skcourse._spatial.distances import IndexedRows
from skcourse._utils.arrays import Floats, Indices, count_rows, take_rows
from skcourse._utils.threads import blocks, map_blocks

# Distances and rows, each of shape (n_queries, k), with the nearest first.
Found: TypeAlias = tuple[Floats, Indices]

COST_OF_A_NEIGHBOR = 64  # in nanoseconds, beyond its distance


def scan(rows: IndexedRows, queries: Any, k: int) -> Found:
    """Measure the distance from every query to every row."""

    def search(batch: Any) -> Found:
        heaps = Heaps(n_queries := count_rows(batch), k)
        # A function may copy its rows, and a block is read again at once, so it should be small.
        for part in blocks(rows.n_rows, n_queries * rows.cost, width=4 * max(n_queries, 8)):
            heaps.push_block(rows.block(batch, part), part.start)
        return heaps.sorted()

    cost = rows.n_rows * (rows.cost + 2) + k * COST_OF_A_NEIGHBOR
    # Each batch reads all the rows, and keeps room for a few hundred distances of each query.
    return in_batches(search, queries, k, cost, width=2 * k + 512, at_least=16)


def nearest_among(distances: Floats, candidates: Indices, k: int) -> Found:
    """The k nearest, where distances[i, j] is that of query i from row candidates[i, j]."""
    heaps = Heaps(len(candidates), k)
    heaps.push_candidates(distances, candidates)
    return heaps.sorted()


def lowest(values: Floats, k: int) -> Found:
    """The k lowest of each line, and their positions."""
    heaps = Heaps(len(values), k)
    heaps.push_block(values, 0)
    return heaps.sorted()


def in_batches(
    search: Callable[[Any], Found], queries: Any, k: int, cost: float, **limits: Any
) -> Found:
    """Search blocks of queries side by side. `cost` and the `limits` are those of `map_blocks`."""
    n_queries = count_rows(queries)
    distances, rows = np.empty((n_queries, k)), np.empty((n_queries, k), dtype=np.intp)

    def fill(part: slice) -> None:
        is_all = part.stop - part.start == n_queries  # cutting a sparse matrix copies it
        distances[part], rows[part] = search(queries if is_all else take_rows(queries, part))

    map_blocks(fill, n_queries, cost, **limits)
    return distances, rows
