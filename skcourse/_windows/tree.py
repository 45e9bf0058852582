"""A balanced k-d tree, laid out so that loops over the rows of a leaf vectorise."""

from typing import NamedTuple

import numpy as np

from skcourse._core.threads import checkpoint
from skcourse._core.types import Floats, Indices

LEAF_SIZE = 256
_FITS_IN_CACHE = 2**16  # entries
_NONE = np.empty(0)


class BoxTree(NamedTuple):
    """Node 1 is the root, the children of node i are 2i and 2i + 1, and the leaves come last."""

    order: Indices  # the original position of each row; all that follows is in the tree's order
    columns: Floats  # (column, row)
    weights: Floats
    shrink: Floats  # 1 / radius² for each row, or empty if the rows have no radii of their own
    starts: Indices  # the first row of each leaf, and then the number of rows
    boxes: Floats  # (node, column, 2): the least and the greatest value among a node's rows
    least_shrink: Floats  # (node,)


def build_tree(
    points: Floats,
    weights: Floats,
    unit: Floats,
    radii: Floats | None = None,
    leaf_size: int = LEAF_SIZE,
) -> BoxTree:
    """Halve the rows across the side that is longest in `unit`s, until the parts are leaves."""
    depth = ((len(points) - 1) // leaf_size).bit_length()
    leaves = 2**depth
    # A few rows come twice at first, so that the nodes of a level have one size.
    size = leaves * -(-len(points) // leaves)
    source = np.arange(size) * len(points) // size
    moves, columns = _arrange(points.T.take(source, axis=1), unit, depth)
    by_leaf, rows = columns.reshape(len(unit), leaves, -1), source[moves]
    low = _fill_upwards(by_leaf.min(axis=2).T, np.minimum)
    high = _fill_upwards(by_leaf.max(axis=2).T, np.maximum)
    least_shrink = np.ones(2 * leaves)
    if radii is not None:
        least_shrink = _fill_upwards(radii[rows].reshape(leaves, -1).max(axis=1), np.maximum) ** -2
    is_first = np.append(True, source[1:] > source[:-1])[moves]
    order = rows[is_first]
    return BoxTree(
        order,
        columns.compress(is_first, axis=1),
        weights[order],
        _NONE if radii is None else radii[order] ** -2.0,
        np.append(0, is_first.reshape(leaves, -1).sum(axis=1).cumsum()).astype(np.intp),
        np.ascontiguousarray(np.stack([low, high], axis=2)),
        least_shrink,
    )


def visiting_order(tree: BoxTree, queries: Floats, unit: Floats) -> Indices:
    """An order in which each query lies near the last, and so finds its leaves still in cache."""
    if tree.columns.size < _FITS_IN_CACHE or len(queries) <= LEAF_SIZE:
        return np.arange(len(queries))
    return build_tree(queries, np.empty(len(queries)), unit, leaf_size=32).order


def _arrange(columns: Floats, unit: Floats, depth: int) -> tuple[Indices, Floats]:
    """Split all the nodes of a level at once. Return the order, and the columns in that order."""
    if len(columns) == 1 and depth:
        order = np.argsort(columns[0])
        return order, columns[:, order]
    order = np.arange(columns.shape[1])
    for level in range(depth):
        checkpoint()
        nodes = columns.reshape(len(columns), 2**level, -1)
        _, count, size = nodes.shape
        with np.errstate(over="ignore", invalid="ignore"):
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
