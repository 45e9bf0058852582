"""The subset-tree kernel.

Δ(n, m) weighs the fragments that are rooted at both n and m. It is 0 unless the two nodes have the
same production, and otherwise ``decay * Π_i (1 + Δ(child i of n, child i of m))``. The kernel sums
Δ over all pairs of nodes, and an index by production finds the few pairs for which it is not 0.
"""

from typing import Any, ClassVar

import numpy as np

from skcourse._core.compile import compiled
from skcourse._core.estimator import public
from skcourse._core.types import Floats, Indices, Rows
from skcourse.kernels._examples import each_example
from skcourse.kernels._keys import Keys, pair_keys, symbol_keys
from skcourse.kernels._ragged import IndexedKernel, Ragged, bouts, owners_of, starts_of
from skcourse.kernels._strings import DECAY
from skcourse.kernels._tree_reading import ROOT, read_trees

# The details of a node: how many places later its parent stands (0 for a root), which child of
# that parent it is, and the row of the scratch table in which its values of Δ are built up.
_TO_PARENT, _SLOT, _SHELF = range(3)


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
        slots, n_children = _slots(parents)
        productions = _productions(symbol_keys(forest.labels, starts), parents, slots)
        order, shelves = _schedule(parents)
        order = order[n_children[order] > 0]
        place = np.zeros(len(parents), np.intp)
        place[order] = np.arange(len(order))
        to_parent = np.where(parents == ROOT, 0, place[parents] - place)
        details = np.column_stack([to_parent, slots, shelves])[order]
        sizes = np.bincount(owners_of(starts)[order], minlength=len(starts) - 1)
        return Ragged(starts_of(sizes), productions[order], details)

    def _add_block(self, A: Ragged, B: Ragged, out: Floats) -> None:
        index, decay = B.index(), float(self.decay)
        first, matches = index.find(A.keys)
        ours = owners_of(A.starts), A.details, first, matches
        theirs = index.owners, index.details, _parent_places(index.entries, index.details)
        table = np.full((A.details[:, _SHELF].max(initial=0) + 1, matches.max(initial=0)), decay)
        for bout in bouts(matches):
            _match_nodes(bout.start, bout.stop, *ours, *theirs, decay, table, out)


def _productions(labels: Keys, parents: Indices, slots: Indices) -> Keys:
    """A key for each node's label together with those of its children, in order."""
    children, is_child = np.zeros(len(labels), np.uint64), parents != ROOT
    np.add.at(children, parents[is_child], pair_keys(slots.astype(np.uint64), labels)[is_child])
    return pair_keys(labels, children)


@compiled()
def _slots(parents: Indices) -> tuple[Indices, Indices]:
    """Which child of its parent each node is, and how many children it has."""
    slots, n_children = np.zeros_like(parents), np.zeros_like(parents)
    for node, parent in enumerate(parents):
        if parent != ROOT:
            slots[node] = n_children[parent]
            n_children[parent] += 1
    return slots, n_children


@compiled()
def _schedule(parents: Indices) -> tuple[Indices, Indices]:
    """Order the nodes with children before parents, and give each a row of the scratch table.

    A node holds its row from when its first child is done. With the largest child first, only
    about 2·log₂(size) rows are ever in use, however deep the tree is.
    """
    size, largest = np.ones_like(parents), np.full_like(parents, -1)
    for node in range(len(parents) - 1, -1, -1):
        parent = parents[node]
        if parent != ROOT:
            size[parent] += size[node]
            if largest[parent] < 0 or size[node] > size[largest[parent]]:
                largest[parent] = node
    order, shelves = np.empty_like(parents), np.zeros_like(parents)
    begin, free = np.arange(len(parents)), np.zeros_like(parents)
    for node, parent in enumerate(parents):
        if parent != ROOT and node == largest[parent]:
            begin[node], shelves[node] = begin[parent], shelves[parent] ^ 1
        elif parent != ROOT:
            begin[node], shelves[node] = free[parent], (shelves[parent] | 1) + 1
            free[parent] += size[node]
        free[node] = begin[node] + (size[largest[node]] if largest[node] >= 0 else 0)
        order[begin[node] + size[node] - 1] = node
    return order, shelves


def _parent_places(entries: Indices, details: Indices) -> Indices:
    """Where the parent of each indexed node stands in the index. For a root, −1."""
    place = np.empty_like(entries)
    place[entries] = np.arange(len(entries))
    to_parent = details[:, _TO_PARENT]
    return np.where(to_parent == 0, -1, place[entries + to_parent])


@compiled()
def _match_nodes(
    start: int,
    stop: int,
    rows: Indices,
    nodes: Indices,
    first: Indices,
    matches: Indices,
    columns: Indices,
    their_nodes: Indices,
    their_parents: Indices,
    decay: float,
    table: Floats,
    out: Floats,
) -> None:
    """Add each finished Δ to the kernel, and multiply 1 + Δ into that of the two parents."""
    for node in range(start, stop):
        row, deltas = out[rows[node]], table[nodes[node, _SHELF]]
        parent, slot = node + nodes[node, _TO_PARENT], nodes[node, _SLOT]
        parent_deltas, parent_first = table[nodes[parent, _SHELF]], first[parent]
        parent_matches = np.uintp(matches[parent] if parent != node else 0)
        for match in range(matches[node]):
            other = np.uintp(first[node] + match)
            delta, deltas[match] = deltas[match], decay
            row[np.uintp(columns[other])] += delta
            # Unsigned, so that a place before the first match also counts as beyond the last.
            parent_match = np.uintp(their_parents[other] - parent_first)
            if parent_match < parent_matches and their_nodes[other, _SLOT] == slot:
                parent_deltas[parent_match] *= 1.0 + delta
