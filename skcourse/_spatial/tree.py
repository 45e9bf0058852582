"""Two k-d trees: SciPy's finds likely neighbours, and a tree of boxes serves the window sums."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from skcourse._spatial.candidates import Candidates
from skcourse._spatial.distances import DenseRows
from skcourse._utils.arrays import Floats, Indices, as_float64
from skcourse._utils.threads import blocks, checkpoint

LEAF_SIZE = 256
_COST_OF_A_VISIT = 200  # in nanoseconds, to a row that is not in the cache
_FITS_IN_CACHE = 2**16  # entries
_MOST_LOCAL_COLUMNS = 32  # with more, each query visits nearly every leaf anyway
_NONE = np.empty(0)


class TreeCandidates(Candidates):
    """For few columns."""

    is_rough = False
    batch = 1

    def __init__(self, rows: DenseRows, leaf_size: int) -> None:
        super().__init__(rows)
        self._tree = cKDTree(
            self.points(rows.X), leaf_size, compact_nodes=False, balanced_tree=False
        )
        # The rows that a query visits double with each column.
        self._visited = min(rows.n_rows, 2 ** min(rows.width, 32) * leaf_size)
        self.cost = 500 + self._visited * (1 + rows.cost)

    def nearest(self, points: Floats, count: int) -> tuple[Indices, Floats]:
        # SciPy cannot be interrupted, and at worst a query measures every row.
        worst = 4 * self.rows.n_rows * self.rows.cost + (self._visited + count) * _COST_OF_A_VISIT
        rows, bounds = np.empty((len(points), count), np.intp), np.empty(len(points))
        for part in blocks(len(points), worst):
            distances, rows[part] = self._tree.query(points[part], count, p=self.rows.p)
            bounds[part] = distances[:, -1]
        return rows, bounds


class BoxTree(NamedTuple):
    """Node 1 is the root, the children of node i are 2i and 2i + 1, and the leaves come last."""

    order: Indices  # the original position of each row; all that follows is in the tree's order
    columns: Floats  # (column, row)
    weights: Floats
    shrink: Floats  # 1 / radius² for each row, or empty if the rows have no radii of their own
    starts: Indices  # the first row of each leaf, and then the number of rows
    boxes: Floats  # (node, column, 2): the least and the greatest value among a node's rows
    least_shrink: Floats  # (node,)
    totals: Floats  # (node,): the weight of a node's rows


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
    keys: Indices | slice = slice(None)
    if len(unit) > _MOST_LOCAL_COLUMNS:  # a tree has too few levels to split more than the widest
        with np.errstate(over="ignore", invalid="ignore"):
            keys = np.argsort(-np.ptp(points[:: len(points) // 64 + 1], axis=0) / unit)
        keys = keys[:_MOST_LOCAL_COLUMNS]
    moves = _arrange(points.T[keys].take(source, axis=1), unit[keys], depth)
    is_first = np.append(True, source[1:] > source[:-1])[moves]
    order = source[moves][is_first]
    starts = np.append(0, is_first.reshape(leaves, -1).sum(axis=1).cumsum()).astype(np.intp)
    columns = np.empty(points.shape[::-1])
    for part in blocks(len(order), width=8 * len(unit), at_least=16):
        columns[:, part] = points.take(order[part], axis=0).T

    def by_node(values: Floats, combine: np.ufunc) -> Floats:
        of_leaves = combine.reduceat(values, starts[:-1].clip(max=len(order) - 1), axis=-1)
        return _fill_upwards(of_leaves.T, combine)

    leaf_of = np.repeat(np.arange(leaves), np.diff(starts))
    return BoxTree(
        order,
        columns,
        weights[order],
        _NONE if radii is None else radii[order] ** -2.0,
        starts,
        as_float64(np.stack([by_node(columns, np.minimum), by_node(columns, np.maximum)], axis=2)),
        np.ones(2 * leaves) if radii is None else by_node(radii[order], np.maximum) ** -2,
        _fill_upwards(as_float64(np.bincount(leaf_of, weights[order], leaves)), np.add),
    )


def visiting_order(tree: BoxTree, queries: Floats, unit: Floats) -> Indices:
    """An order in which each query lies near the last, and so finds its leaves still in cache."""
    is_cached = tree.columns.size < _FITS_IN_CACHE
    if is_cached or len(queries) <= LEAF_SIZE or len(unit) > _MOST_LOCAL_COLUMNS:
        return np.arange(len(queries))
    return build_tree(queries, np.ones(len(queries)), unit, leaf_size=32).order


def _arrange(columns: Floats, unit: Floats, depth: int) -> Indices:
    """Split all the nodes of a level at once, and return the order of the rows."""
    if len(columns) == 1 and depth:
        return np.argsort(columns[0])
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
    return order


def _fill_upwards(of_leaves: Floats, combine: np.ufunc) -> Floats:
    levels = [of_leaves]
    while len(levels[0]) > 1:
        levels.insert(0, combine(levels[0][::2], levels[0][1::2]))
    return np.concatenate([levels[0], *levels])  # there is no node 0
