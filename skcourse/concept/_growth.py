"""Growing an ID3 tree (Quinlan, 1986), a whole level at a time.

A node with rows S tests the column A with the largest

    Gain(S, A) = H(S) − Σ_v |S_v|/|S| · H(S_v),

or the largest ratio of that to the split information, −Σ_v |S_v|/|S| · log₂(|S_v|/|S|).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skcourse._core.progress import Report
from skcourse._core.threads import checkpoint, slices
from skcourse._core.types import Floats, Indices, Mask
from skcourse.concept._base import check_count_table
from skcourse.concept._columns import Codes, factorize_integers
from skcourse.concept._tree import LEAF, ROUNDING, Tree, entropy

_TINY = 1e-300  # keeps the logarithm of an empty share finite

# The cells of a table for each entry that is counted into it. Up to the first number it is cheapest
# to take them all, up to the second to look for the filled ones, and beyond that to sort.
_CELLS_AN_ENTRY = 3
_CELLS_WORTH_A_SORT = 24
_BLOCK_ENTRIES = 2**14  # of X; so many are counted at once, and stay in cache

_Shape = tuple[int, int, int, int]


@dataclass(frozen=True)
class Options:
    use_ratio: bool
    max_depth: float
    min_weight: float
    min_gain: float


@dataclass(frozen=True)
class _Rows:
    """The training rows that are still on their way down, each with its node in this level."""

    index: Indices
    node: Indices
    label: Indices
    weight: Floats

    def take(self, positions: Indices, node: Indices) -> "_Rows":
        return _Rows(self.index[positions], node, self.label[positions], self.weight[positions])


def grow(
    codes: Codes,
    sizes: Sequence[int],
    labels: Indices,
    weight: Floats,
    options: Options,
    report: Report,
) -> Tree:
    """Split until each node is pure, has rows that agree in every column, or meets a limit."""
    n_classes = int(labels.max()) + 1
    check_count_table(max(sizes), n_classes)
    rows = _Rows(np.arange(len(codes)), np.zeros(len(codes), np.intp), labels, weight)
    parent, value, n_nodes = np.array([-1]), np.array([0]), 0
    levels: list[tuple[Indices, Indices, Indices, Indices, Floats, Floats]] = []
    while n_level := len(parent):
        check_count_table(n_nodes + n_level, n_classes)
        cells = rows.node * n_classes + rows.label
        counts = np.zeros((n_level, n_classes))
        np.add.at(counts.ravel(), cells, rows.weight)
        feature, gain = np.full(n_level, LEAF), np.zeros(n_level)
        is_open = _may_split(counts, len(levels), options)
        if is_open.any():
            kept = np.flatnonzero(is_open[rows.node])
            rows = rows.take(kept, (np.cumsum(is_open) - 1)[rows.node[kept]])
            feature[is_open], gain[is_open] = _choose(codes, sizes, rows, counts[is_open], options)
            rows = replace(rows, node=np.flatnonzero(is_open)[rows.node])
        levels.append((parent, value, np.full(n_level, len(levels)), feature, gain, counts))
        rows, parent, value = _descend(codes, max(sizes), rows, feature)
        parent, n_nodes = parent + n_nodes, n_nodes + n_level
        # Growth ends when no rows are left, or no columns.
        report(max(1 - len(rows.index) / len(codes), len(levels) / (len(sizes) + 1)))
    return Tree(*map(np.concatenate, zip(*levels, strict=True)))


def _may_split(counts: Floats, depth: int, options: Options) -> Mask:
    is_mixed = np.count_nonzero(counts, axis=1) > 1
    is_heavy = counts.sum(axis=1) >= options.min_weight * (1 - ROUNDING)
    return is_mixed & is_heavy & (depth < options.max_depth)


def _choose(
    codes: Codes, sizes: Sequence[int], rows: _Rows, counts: Floats, options: Options
) -> tuple[Indices, Floats]:
    """The column that each node tests, and its gain. A tie goes to the first column."""
    remainder, split_information = _split_entropies(codes, sizes, rows, counts)
    divides = split_information > 0
    gains = np.where(divides, np.maximum(entropy(counts) - remainder, 0.0), 0.0)
    eligible = divides & (gains >= options.min_gain - ROUNDING)
    scores = gains
    if options.use_ratio:
        # A split that sets one row apart has a high ratio with next to no gain.
        average = gains.sum(axis=0) / divides.sum(axis=0).clip(min=1)
        eligible &= gains >= average - ROUNDING
        scores = gains / np.where(divides, split_information, 1.0)
    scores = np.where(eligible, scores, -1.0)
    best = np.argmax(eligible & (scores >= scores.max(axis=0) - ROUNDING), axis=0)
    splits = eligible.any(axis=0)
    return np.where(splits, best, LEAF), np.where(splits, gains[best, np.arange(len(best))], 0.0)


def _split_entropies(
    codes: Codes, sizes: Sequence[int], rows: _Rows, counts: Floats
) -> tuple[Floats, Floats]:
    """For each column and node, the entropy left after that split, and that of the split itself.

    The first is H(class | value) = H(class, value) − H(value), and the second is H(value).
    """
    n_nodes, n_classes = counts.shape
    share, cell = rows.weight / counts.sum(axis=1)[rows.node], rows.label * n_nodes + rows.node
    joint, split = np.empty((2, len(sizes), n_nodes))
    for columns in slices(len(sizes), _BLOCK_ENTRIES // len(share) + 1):
        checkpoint()
        values = codes.T[columns].take(rows.index, axis=1)
        shape = len(values), max(sizes[columns]), n_classes, n_nodes
        # Each entry's place in a table of columns × values × classes × nodes.
        places = np.multiply(values, counts.size, dtype=np.intp)
        places += cell
        places[1:] += np.arange(1, len(values))[:, None] * math.prod(shape[1:])
        is_full = math.prod(shape) <= _CELLS_AN_ENTRY * values.size
        measure = _from_full_table if is_full else _from_filled_cells
        shares = np.broadcast_to(share, places.shape).ravel()
        joint[columns], split[columns] = measure(places.ravel(), shares, shape)
    return joint - split, split


def _from_full_table(places: Indices, shares: Floats, shape: _Shape) -> tuple[Floats, Floats]:
    """H(class, value) and H(value) for each column and node."""
    table = _sums(places, shares, math.prod(shape)).reshape(shape)
    branches = table.sum(axis=2)
    divides = np.count_nonzero(branches, axis=1) > 1
    return _information(table).sum(axis=(1, 2)), _information(branches).sum(axis=1) * divides


def _from_filled_cells(places: Indices, shares: Floats, shape: _Shape) -> tuple[Floats, Floats]:
    """The same, where small nodes and many values would leave most of the table empty."""
    n_columns, size, n_classes, n_nodes = shape
    places, shares = _totals(places, shares, math.prod(shape))
    column_value, node = places // (n_classes * n_nodes), places % n_nodes
    joint = _sums(column_value // size * n_nodes + node, _information(shares))
    places, shares = _totals(column_value * n_nodes + node, shares, n_columns * size * n_nodes)
    tests = places // (size * n_nodes) * n_nodes + places % n_nodes
    split = _sums(tests, _information(shares)) * (np.bincount(tests) > 1)
    return joint.reshape(n_columns, n_nodes), split.reshape(n_columns, n_nodes)


def _totals(places: Indices, shares: Floats, n_places: int) -> tuple[Indices, Floats]:
    """The places that occur, and the sum of the shares in each."""
    if n_places > _CELLS_WORTH_A_SORT * len(places):
        filled, positions = np.unique(places, return_inverse=True)
        return filled, _sums(positions, shares)
    totals = _sums(places, shares + _TINY)
    filled = np.flatnonzero(totals > 0)
    return filled, totals[filled]


def _sums(places: Indices, values: Floats, length: int = 0) -> Floats:
    return np.asarray(np.bincount(places, values, length), dtype=float)


def _information(shares: Floats) -> Floats:
    """−p log₂ p. Rounding may have left p a little above 1."""
    bits = np.log2(np.clip(shares, _TINY, 1.0))
    bits *= -shares
    return bits


def _descend(
    codes: Codes, radix: int, rows: _Rows, feature: Indices
) -> tuple[_Rows, Indices, Indices]:
    """Move the rows down one level. Also return each new node's parent and value."""
    moving = np.flatnonzero(feature[rows.node] != LEAF)
    nodes = rows.node[moving]
    branches = nodes * radix + codes[rows.index[moving], feature[nodes]]
    taken, children = factorize_integers(branches) if len(moving) else (branches, branches)
    parent, value = np.divmod(taken, radix)
    return rows.take(moving, children.astype(np.intp)), parent, value
