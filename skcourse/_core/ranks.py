"""Order statistics of weighted rows. Each row's count says how many places it takes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skcourse._core.threads import checkpoint, slices
from skcourse._core.types import Floats, Indices

_NEIGHBOURS_AT_ONCE = 2**19

# Fractional counts that should add up to a whole number may fall short of it by rounding.
_ROUNDING = 1e-9


def quantiles(values: Floats, counts: Floats, levels: Floats | Sequence[float]) -> Floats:
    """What ``np.quantile`` gives when each value is repeated `counts` times."""
    order = np.argsort(values)
    ends = np.cumsum(counts[order])
    places = np.asarray(levels) * max(ends[-1] - 1, 0.0)
    places = np.where(np.isclose(places, np.rint(places), _ROUNDING, 0), np.rint(places), places)
    whole = np.floor(places)
    below, above = (
        values[order[np.searchsorted(ends[:-1], whole + middle, "right")]] for middle in (0.5, 1.5)
    )
    return below + (places - whole) * (above - below)


def choose_rank(n_neighbors: int | None, size: float) -> int:
    """The k for data that stand for `size` rows: `n_neighbors`, or by default √size."""
    if n_neighbors is None:
        return round(math.sqrt(size))
    if n_neighbors > size * (1 + _ROUNDING):
        raise ValueError(
            f"n_neighbors={n_neighbors} is more than the rows of X, n_samples={size:g}. "
            "Lower it, or leave it as None."
        )
    return int(n_neighbors)


def find_distinct(table: Floats) -> tuple[Indices, Indices]:
    """One row of each distinct kind, in sorted order, and each row's position among those."""
    order = np.argsort(table[:, 0])
    values = table[order, 0]
    is_new = np.append(True, values[1:] != values[:-1])
    # Later columns sort only the rows that still tie. One call for all would not hear Ctrl-C.
    for column in table.T[1:]:
        tied = np.flatnonzero(~(is_new & np.append(is_new[1:], True)))
        if len(tied) == 0:
            break
        checkpoint()
        order[tied] = order[tied][np.lexsort((column[order[tied]], np.cumsum(is_new[tied])))]
        values = column[order[tied]]
        is_new[tied[1:]] |= values[1:] != values[:-1]
    position = np.empty(len(table), dtype=np.intp)
    position[order] = np.cumsum(is_new) - 1
    return order[is_new], position


def ranked_distances(index: Any, queries: Floats, counts: Floats, ranks: Sequence[int]) -> Floats:
    """The distance from each query to its k-th neighbour, with a column for each k in `ranks`.

    `index` is a neighbour search over the rows that `counts` describes.
    """
    radii = np.empty((len(queries), len(ranks)))
    pending, depth = np.arange(len(queries)), math.ceil(max(ranks) / min(counts.mean(), 1.0))
    while len(pending):
        depth = min(depth, len(counts))
        reached = np.empty(len(pending))
        for part in slices(len(pending), max(_NEIGHBOURS_AT_ONCE // depth, 1)):
            checkpoint()
            distances, rows = index.query(queries[pending[part]], depth)
            totals = np.cumsum(counts[rows], axis=1) * (1 + _ROUNDING)
            places = [(totals[:, :-1] < rank).sum(axis=1) for rank in ranks]
            radii[pending[part]] = np.take_along_axis(distances, np.transpose(places), axis=1)
            reached[part] = totals[:, -1]
        pending = pending[(reached < max(ranks)) & (depth < len(counts))]
        depth *= 2
    return radii
