"""All the rows within a radius of each query."""

from collections.abc import Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from skcourse._spatial.index import Index, choose_route
from skcourse._spatial.products import ProductCandidates
from skcourse._utils.arrays import Floats, Indices, take_rows
from skcourse._utils.threads import blocks, map_blocks

# Some queries, how many rows each has, and those rows' distances and positions, query after query.
_Part: TypeAlias = tuple[Indices, Indices, Floats, Indices]

_LINE = 8  # the rows that the native loop measures side by side
_PROBES, _FIRST_WIDTH, _GROWTH = 32, 8, 4


def within(
    index: Index, queries: Any, radii: Floats, by_distance: bool
) -> tuple[Floats, Indices, Indices]:
    """For prepared queries: all the distances and rows, and where each query's start.

    A query's rows come in their own order, or nearest first `by_distance`.
    """
    is_direct = index.copies is None and not (index.metric.is_cosine or index.metric.after)
    if is_direct and choose_route(index.rows, index.algorithm, len(radii))[0] == "products":
        source = index.structure
        one_pass = partial(_by_products, source, queries, radii, by_distance)
        parts = map_blocks(one_pass, len(radii), source.cost, width=2048, at_least=source.batch)
    else:
        parts = list(_by_growing_k(index, queries, radii, by_distance))
    counts = np.zeros(len(radii), dtype=np.intp)
    for which, own_counts, _, _ in parts:
        counts[which] = own_counts
    starts = np.append(0, counts.cumsum())
    distances, rows = np.empty(starts[-1]), np.empty(starts[-1], dtype=np.intp)
    while parts:
        which, own_counts, own_distances, own_rows = parts.pop()
        places = np.repeat(starts[which + 1] - own_counts.cumsum(), own_counts)
        places += np.arange(len(places))
        distances[places], rows[places] = own_distances, own_rows
    return distances, rows, starts


def _by_growing_k(index: Index, queries: Any, radii: Floats, by_distance: bool) -> Iterator[_Part]:
    """Ask for ever more neighbours, until the farthest of each query is beyond its radius."""
    everyone, width = np.arange(len(radii)), _FIRST_WIDTH
    # A few queries go first, and show how many neighbours are usual.
    is_probe = everyone % max(len(everyone) // _PROBES, 1) == 0
    for pending in [everyone] if is_probe.all() else [everyone[is_probe], everyone[~is_probe]]:
        seen = []
        while len(pending):
            width, unsettled = min(width, index.n_rows), []
            for part in blocks(len(pending), width=width):
                which = pending[part]
                measured, rows = index.search(take_rows(queries, which), width)
                distances = index.metric.from_measure(measured)
                is_inside = (distances <= radii[which, None]) & (distances < np.inf)
                done = ~is_inside[:, -1] | (width == index.n_rows)
                unsettled.append(which[~done])
                seen.append(counts := is_inside[done].sum(axis=1))
                used = done, slice(counts.max(initial=0))
                distances, rows, is_inside = distances[used], rows[used], is_inside[used]
                if not by_distance:
                    order = np.argsort(np.where(is_inside, rows, index.n_rows), axis=1)
                    distances = np.take_along_axis(distances, order, 1)
                    rows = np.take_along_axis(rows, order, 1)
                yield which[done], counts, distances[is_inside], rows[is_inside]
            pending, width = np.concatenate(unsettled), width * _GROWTH
        width = int(1.1 * np.percentile(np.concatenate(seen), 80)) + 2


def _by_products(
    source: ProductCandidates, queries: Any, radii: Floats, by_distance: bool, part: slice
) -> _Part:
    """One pass over the rows lists those that may be inside, and exact distances decide."""
    queries, radii = source.rows.prepare(take_rows(queries, part)), radii[part]
    points = source.points(queries)
    with np.errstate(over="ignore"):
        which, rows = source.within(points, source.reach(points, radii))
    distances = _measure_pairs(source, queries, which, rows)
    inside = np.flatnonzero((distances <= radii[which]) & (distances < np.inf))
    if by_distance:
        inside = inside[np.lexsort((distances[inside], which[inside]))]
    counts = np.bincount(which[inside], minlength=len(queries))
    return np.arange(part.start, part.stop), counts, distances[inside], rows[inside]


def _measure_pairs(
    source: ProductCandidates, queries: Floats, which: Indices, rows: Indices
) -> Floats:
    """Lines of a fixed width hold each query's rows, which is how `measure` takes them."""
    counts = np.bincount(which, minlength=len(queries))
    n_lines = -(-counts // _LINE)
    offsets = _LINE * (n_lines.cumsum() - n_lines) - (counts.cumsum() - counts)
    places = np.arange(len(rows)) + offsets[which]
    lines = np.zeros((n_lines.sum(), _LINE), np.intp)
    lines.ravel()[places] = rows
    owners, table = np.repeat(np.arange(len(queries)), n_lines), np.empty(lines.shape)
    for part in blocks(len(lines), width=_LINE * source.rows.width):
        table[part] = source.rows.measure(queries[owners[part]], lines[part])
    return table.take(places)
