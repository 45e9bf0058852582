"""The subset-tree kernel.

Δ(n, m) weighs the fragments that are rooted at both n and m. It is 0 unless the two nodes have the
same production, and otherwise ``decay * Π_i (1 + Δ(child i of n, child i of m))``. The kernel sums
Δ over all pairs of nodes, and an index by production finds the few pairs for which it is not 0.
"""

from typing import Any, ClassVar

import numpy as np

from skcourse._core.estimator import public
from skcourse._core.types import Floats, Indices, Rows
from skcourse._native import structured as native
from skcourse.kernels._examples import each_example
from skcourse.kernels._keys import Keys, pair_keys, symbol_keys
from skcourse.kernels._ragged import IndexedKernel, Ragged, bouts, owners_of, starts_of
from skcourse.kernels._strings import DECAY
from skcourse.kernels._tree_reading import ROOT, read_trees

# The details of a node: how many places later its parent stands (0 for a root), which child of
# that parent it is, and the row of the table in which its values of Δ are built up.
_TO_PARENT, _POSITION, _TABLE_ROW = range(3)


@public
class SubsetTree(IndexedKernel):
    """K(s, t) = Σ_f decay^size(f) · n_f(s) · n_f(t), where n_f counts the fragment f in a tree.

    A fragment is a connected part of a tree in which each node has either all of its children or
    none. Its size is the number that have them, and is at least 1 (Collins and Duffy, 2001).

    An example is a bracketed string, ``"(NP (D the) (N cat))"``, or nested tuples with each label
    first, ``("NP", ("D", "the"), ("N", "cat"))``. A leaf may have brackets of its own.

    Parameters
    ----------
    decay : float, default=0.4
        A number in (0, 1]. The lower it is, the less large fragments count.

    Examples
    --------
    >>> from skcourse.kernels import SubsetTree
    >>> SubsetTree(decay=1)(["(NP (D the) (N cat))", ("NP", ("D", "the"), ("N", "dog"))])
    array([[6., 3.],
           [3., 6.]])
    """

    _rules: ClassVar[dict[str, Any]] = {"decay": DECAY}

    def __init__(self, decay: float = 0.4) -> None:
        self.decay = decay

    def prepare(self, X: Rows) -> Ragged:
        """List the nodes that have children, each before its parent, keyed by production."""
        forest = read_trees(each_example(X))
        starts, parents = np.array(forest.starts, np.intp), np.array(forest.parents, np.intp)
        positions, n_children = native.child_positions(parents)
        productions = _productions(symbol_keys(forest.labels, starts), parents, positions)
        order, table_rows = native.post_order(parents)
        order = order[n_children[order] > 0]
        place = np.zeros(len(parents), np.intp)
        place[order] = np.arange(len(order))
        to_parent = np.where(parents == ROOT, 0, place[parents] - place)
        details = np.column_stack([to_parent, positions, table_rows])[order]
        sizes = np.bincount(owners_of(starts)[order], minlength=len(starts) - 1)
        return Ragged(starts_of(sizes), productions[order], details)

    def _add_block(self, A: Ragged, B: Ragged, out: Floats) -> None:
        index, decay = B.index(), float(self.decay)
        first, matches = index.find(A.keys)
        ours = _nodes(np.arange(len(A.keys)), owners_of(A.starts), A.details)
        theirs = _nodes(index.entries, index.owners, index.details)
        table_rows = A.details[:, _TABLE_ROW]
        table = np.full((table_rows.max(initial=0) + 1, matches.max(initial=0)), decay)
        for part in bouts(matches):
            native.add_fragments(
                ours, theirs, first, matches, table_rows, table, decay, part.start, part.stop, out
            )


def _productions(labels: Keys, parents: Indices, positions: Indices) -> Keys:
    """A key for each node's label together with those of its children, in order."""
    children, is_child = np.zeros(len(labels), np.uint64), parents != ROOT
    keys = pair_keys(positions.astype(np.uint64), labels)
    np.add.at(children, parents[is_child], keys[is_child])
    return pair_keys(labels, children)


def _nodes(entries: Indices, trees: Indices, details: Indices) -> native.Nodes:
    """The nodes in a new order, in which the i-th is the one that stood at ``entries[i]``."""
    place = np.empty_like(entries)
    place[entries] = np.arange(len(entries))
    to_parent = details[:, _TO_PARENT]
    parents = np.where(to_parent == 0, ROOT, place[entries + to_parent])
    return native.Nodes(trees, parents, details[:, _POSITION])
