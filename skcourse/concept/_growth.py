"""Growing an ID3 tree (Quinlan, 1986), a whole level at a time.

A node with rows S tests the column A with the largest

    Gain(S, A) = H(S) − Σ_v |S_v|/|S| · H(S_v),

or the largest ratio of that to the split information, −Σ_v |S_v|/|S| · log₂(|S_v|/|S|).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skcourse._core.compile import compiled
from skcourse._core.progress import Report
from skcourse._core.types import Floats, Indices, Mask
from skcourse.concept._base import check_count_table
from skcourse.concept._columns import Codes
from skcourse.concept._tree import LEAF, ROUNDING, Tree, entropy

_TINY = 1e-300  # keeps the logarithm of a share finite where weights differ vastly


@dataclass(frozen=True)
class Options:
    use_ratio: bool
    max_depth: float
    min_weight: float
    min_gain: float


@dataclass(frozen=True)
class _Rows:
    """The training rows that are still on their way down, grouped by their node in this level."""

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
            rows = rows.take(kept, rows.node[kept])
            feature[is_open], gain[is_open] = _choose(codes, sizes, rows, counts[is_open], options)
        levels.append((parent, value, np.full(n_level, len(levels)), feature, gain, counts))
        rows, parent, value = _descend(codes, max(sizes), rows, feature)
        parent, n_nodes = parent + n_nodes, n_nodes + n_level
        report(1 - len(rows.index) / len(codes))
    return Tree(*map(np.concatenate, zip(*levels, strict=True)))


def _may_split(counts: Floats, depth: int, options: Options) -> Mask:
    is_mixed = np.count_nonzero(counts, axis=1) > 1
    is_heavy = counts.sum(axis=1) >= options.min_weight * (1 - ROUNDING)
    return is_mixed & is_heavy & (depth < options.max_depth)


def _choose(
    codes: Codes, sizes: Sequence[int], rows: _Rows, counts: Floats, options: Options
) -> tuple[Indices, Floats]:
    """The column that each node tests, and its gain. A tie goes to the first column."""
    starts = np.flatnonzero(np.diff(rows.node, prepend=-1, append=-1))
    remainder, split_information = np.empty((2, len(sizes), len(counts)))
    for j, size in enumerate(sizes):
        values = codes[:, j].take(rows.index).astype(np.int32)
        table = np.zeros((size, counts.shape[1]))
        _measure(values, rows.label, rows.weight, starts, table, remainder[j], split_information[j])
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


def _descend(
    codes: Codes, radix: int, rows: _Rows, feature: Indices
) -> tuple[_Rows, Indices, Indices]:
    """Move the rows down one level. Also return each new node's parent and value."""
    moving = np.flatnonzero(feature[rows.node] != LEAF)
    nodes = rows.node[moving]
    branches = nodes * radix + codes[rows.index[moving], feature[nodes]]
    order = np.argsort(branches, kind="stable")
    is_first = np.diff(branches[order], prepend=-1) > 0
    parent, value = np.divmod(branches[order[is_first]], radix)
    return rows.take(moving[order], np.cumsum(is_first) - 1), parent, value


@compiled()
def _measure(
    values: Codes,
    labels: Indices,
    weight: Floats,
    starts: Indices,
    table: Floats,
    remainder: Floats,
    split_information: Floats,
) -> None:
    """For each node, the entropy left after a split on this column, and that of the split itself.

    `table` is a zeroed scratch array of values by classes. Only the values met in a node are read
    and cleared, so small nodes stay cheap in a column with many values.
    """
    branch_weight = np.zeros(len(table))
    met = np.empty(len(table), np.intp)
    for node in range(len(starts) - 1):
        n_met, total = 0, 0.0
        for i in range(starts[node], starts[node + 1]):
            value = values[i]
            if branch_weight[value] == 0.0:
                met[n_met] = value
                n_met += 1
            branch_weight[value] += weight[i]
            table[value, labels[i]] += weight[i]
            total += weight[i]
        left, split = 0.0, 0.0
        for position in range(n_met):
            value = met[position]
            branch = branch_weight[value]
            for label in range(table.shape[1]):
                count = table[value, label]
                if n_met > 1 and 0.0 < count < branch:
                    left -= count / total * np.log2(max(count / branch, _TINY))
                table[value, label] = 0.0
            if n_met > 1:
                split -= branch / total * np.log2(max(branch / total, _TINY))
            branch_weight[value] = 0.0
        remainder[node], split_information[node] = left, split
