"""A k-d tree whose leaves all have one size, so that loops over a leaf vectorise."""

from typing import NamedTuple

import numpy as np

from skcourse._core.threads import checkpoint
from skcourse._core.types import Floats, Indices

_LARGEST_LEAF = 256
_VECTOR = 32  # the entries that one turn of an unrolled vector loop takes


class BoxTree(NamedTuple):
    """Node 1 is the root, the children of node i are 2i and 2i + 1, and the leaves come last."""

    columns: Floats  # (leaf, column, row)
    weights: Floats  # (leaf, row); the copies that fill up the leaves have none
    shrink: Floats  # (leaf, row): 1 / radius², or no leaves if the rows have no radii of their own
    boxes: Floats  # (node, column, 2): the least and the greatest value among a node's rows
    least_shrink: Floats  # (node,)


def build_tree(points: Floats, weights: Floats, unit: Floats, radii: Floats | None) -> BoxTree:
    """Halve the rows again and again, across the side that is longest in `unit`s."""
    depth = ((len(points) - 1) // _LARGEST_LEAF).bit_length()
    leaves = 2**depth
    size = leaves * _VECTOR * -(-len(points) // (leaves * _VECTOR))
    # Each row comes at least once, and the copies are spread evenly over the rows.
    source = np.arange(size) * len(points) // size
    order, columns = _arrange(np.ascontiguousarray(points[source].T), unit, depth)
    rows = source[order].reshape(leaves, -1)
    is_first = (np.diff(source, prepend=-1) > 0)[order].reshape(leaves, -1)
    columns = np.ascontiguousarray(columns.reshape(len(unit), leaves, -1).transpose(1, 0, 2))
    shrink = np.empty((0, 0)) if radii is None else radii[rows] ** -2.0
    low = _fill_upwards(columns.min(axis=2), np.minimum)
    high = _fill_upwards(columns.max(axis=2), np.maximum)
    return BoxTree(
        columns,
        weights[rows] * is_first,
        shrink,
        np.stack([low, high], axis=2),
        _fill_upwards(np.ones(leaves) if radii is None else shrink.min(axis=1), np.minimum),
    )


def _arrange(columns: Floats, unit: Floats, depth: int) -> tuple[Indices, Floats]:
    """Split all the nodes of a level at once. Return the order, and the columns in that order."""
    if len(columns) == 1:
        order = np.argsort(columns[0])
        return order, columns[:, order]
    order = np.arange(columns.shape[1])
    for level in range(depth):
        checkpoint()
        nodes = columns.reshape(len(columns), 2**level, -1)
        _, count, size = nodes.shape
        with np.errstate(over="ignore"):
            longest = np.argmax(np.ptp(nodes, axis=2) / unit[:, None], axis=0)
        moves = np.argpartition(nodes[longest, np.arange(count)], size // 2, axis=1)
        moves += size * np.arange(count)[:, None]
        order, columns = order.take(moves.ravel()), columns.take(moves.ravel(), axis=1)
    return order, columns


def _fill_upwards(of_leaves: Floats, combine: np.ufunc) -> Floats:
    levels = [of_leaves]
    while len(levels[0]) > 1:
        levels.insert(0, combine(levels[0][::2], levels[0][1::2]))
    return np.concatenate([levels[0], *levels])  # there is no node 0
