"""A multiway tree over codes, in arrays: following rows down it, and cutting it back."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from skcourse._core.types import Floats, Indices, Mask
from skcourse.concept._columns import Codes

LEAF = -1
ROUNDING = 1e-12  # gains or costs that differ by less count as equal


def entropy(counts: Floats) -> Floats:
    """Of each row of class weights, in bits."""
    return entr(counts / counts.sum(axis=-1, keepdims=True)).sum(axis=-1) / np.log(2)


@dataclass(frozen=True)
class Tree:
    """Nodes level by level, with siblings side by side in the order of their values."""

    parent: Indices  # -1 for the root
    value: Indices  # the code on the branch from the parent
    depth: Indices
    feature: Indices  # the column that the node tests, or LEAF
    gain: Floats
    counts: Floats  # the training weight of each class

    def children(self, node: int) -> range:
        return range(*np.searchsorted(self.parent, [node, node + 1]))

    def apply(self, rows: Codes) -> Indices:
        """The node where each row stops: a leaf, or a test with no branch for its value."""
        radix = int(self.value.max()) + 1
        branches = self.parent * radix + self.value
        nodes = np.zeros(len(rows), np.intp)
        moving = np.arange(len(rows))
        while len(moving := moving[self.feature[nodes[moving]] != LEAF]):
            codes = rows[moving, self.feature[nodes[moving]]].astype(np.intp)
            wanted = nodes[moving] * radix + codes
            child = np.searchsorted(branches, wanted).clip(max=len(branches) - 1)
            found = (branches[child] == wanted) & (codes >= 0) & (codes < radix)
            moving = moving[found]
            nodes[moving] = child[found]
        return nodes

    def subtree_sums(self, values: Floats) -> Floats:
        """Each node's value plus those of all nodes below it."""
        sums = values.copy()
        for level in self._levels()[:0:-1]:
            np.add.at(sums, self.parent[level], sums[level])
        return sums

    def pruned(self, cost_as_leaf: Floats, cost_as_test: Floats) -> "Tree":
        """The smallest subtree of least cost. A test costs its own share plus its children's."""
        is_leaf = self.feature == LEAF
        best = cost_as_test.copy()
        for level in self._levels()[::-1]:
            is_leaf[level] |= cost_as_leaf[level] <= best[level] * (1 + ROUNDING)
            best[level] = np.where(is_leaf[level], cost_as_leaf[level], best[level])
            if level.start:
                np.add.at(best, self.parent[level], best[level])
        return self._cut_below(is_leaf)

    def _cut_below(self, is_leaf: Mask) -> "Tree":
        kept = np.ones(len(is_leaf), dtype=bool)
        for level in self._levels()[1:]:
            kept[level] = kept[self.parent[level]] & ~is_leaf[self.parent[level]]
        renumbered = np.append(np.cumsum(kept) - 1, -1)
        return Tree(
            parent=renumbered[self.parent[kept]],
            value=self.value[kept],
            depth=self.depth[kept],
            feature=np.where(is_leaf, LEAF, self.feature)[kept],
            gain=np.where(is_leaf, 0.0, self.gain)[kept],
            counts=self.counts[kept],
        )

    def _levels(self) -> list[slice]:
        starts = np.searchsorted(self.depth, np.arange(self.depth[-1] + 2)).tolist()
        return list(map(slice, starts, starts[1:]))
