"""The subset-tree kernel, and the trees that it reads.

Δ(n, m) weighs the fragments that are rooted at both n and m. It is 0 unless the two nodes have the
same production, and otherwise ``decay * Π_i (1 + Δ(child i of n, child i of m))``. The kernel sums
Δ over all pairs of nodes, and an index by production finds the few pairs for which it is not 0.
"""

import re
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from skcourse._native import structured as native
from skcourse._saving import public
from skcourse._utils.arrays import Floats, Indices, Rows
from skcourse._utils.threads import checkpoint
from skcourse.kernels._bags import IndexedKernel, Ragged, chunks, owners_of, starts_of
from skcourse.kernels._examples import BadExample, Keys, brief, each_example, pair_keys, symbol_keys
from skcourse.kernels._strings import DECAY

# The details of a node: how many places later its parent stands (0 for a root), which child of
# that parent it is, and the row of the table in which its values of Δ are built up.
_TO_PARENT, _POSITION, _TABLE_ROW = range(3)

ROOT = -1

_TOKEN = re.compile(r"[()]|[^\s()]+")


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

    _constraints: ClassVar = {"decay": DECAY}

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
        for part in chunks(matches):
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


@dataclass
class Forest:
    """The nodes of many trees. Each comes after its parent and its elder siblings."""

    labels: list[Any] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    starts: list[int] = field(default_factory=lambda: [0])


def read_trees(trees: list[Any]) -> Forest:
    forest = Forest()
    for row, tree in enumerate(trees):
        checkpoint()
        if isinstance(tree, str):
            _read_brackets(tree, row, forest)
        elif isinstance(tree, tuple | list):
            _read_tuples(tree, row, forest)
        else:
            raise BadExample(
                row, f"must be a bracketed string or nested tuples. Got {brief(tree)}."
            )
        forest.starts.append(len(forest.labels))
    return forest


def _read_brackets(text: str, row: int, forest: Forest) -> None:
    def malformed(token: int, problem: str) -> BadExample:
        found = next(islice(_TOKEN.finditer(text), token, None), None)
        position = found.start() if found else len(text)
        nearby = text[max(position - 20, 0) : position + 20]
        return BadExample(row, f"is not a tree: {problem} at position {position}, in {nearby!r}.")

    tokens = text.replace("(", " ( ").replace(")", " ) ").split()
    if tokens[:1] != ["("]:
        raise malformed(0, "'(' is expected")
    # Treebanks wrap each tree in a bracket with no label.
    wrapped = int(tokens[1:2] == ["("] and tokens[-1] == ")")
    labels, parents, end = forest.labels, forest.parents, len(tokens) - wrapped
    current, wants_label = ROOT, False
    for place in range(wrapped, end):
        token = tokens[place]
        if wants_label:
            if token in "()":
                raise malformed(place, "a label is expected")
            parents.append(current)
            current, wants_label = len(labels), False
            labels.append(token)
        elif token == "(":
            wants_label = True
        elif token != ")":
            parents.append(current)
            labels.append(token)
        elif (current := parents[current]) == ROOT:
            if place + 1 < end:
                raise malformed(place + 1, "the tree has ended, and more follows")
            return
    raise malformed(len(tokens), "a label is expected" if wants_label else "')' is missing")


def _read_tuples(tree: Any, row: int, forest: Forest) -> None:
    pending = [(tree, ROOT, 0)]
    ancestors: dict[int, Any] = {}  # by their id, from the root down
    while pending:
        label, parent, depth = pending.pop()
        if isinstance(label, tuple | list):
            while len(ancestors) > depth:
                ancestors.popitem()
            if id(label) in ancestors:
                place = _path(forest, parent)
                raise BadExample(
                    row, f"is not a tree: the node at position {place} contains itself."
                )
            ancestors[id(label)] = label
            # An NLTK tree is a list of its children alone.
            own_label = getattr(label, "label", None)
            node = [own_label(), *label] if callable(own_label) else label
            if not node or isinstance(node[0], tuple | list):
                raise BadExample(
                    row,
                    f"is not a tree: the node at position {_path(forest, parent)} must begin with "
                    f"its label. Got {brief(node)}.",
                )
            label = node[0]
            pending.extend((child, len(forest.labels), depth + 1) for child in node[:0:-1])
        forest.labels.append(label)
        forest.parents.append(parent)


def _path(forest: Forest, parent: int) -> str:
    """The subscripts that lead to the child of `parent` that is about to be added."""
    steps = [1] if parent != ROOT else []
    for node in range(len(forest.parents) - 1, forest.starts[-1] - 1, -1):
        if node == parent:
            parent = forest.parents[node]
            steps += [1] if parent != ROOT else []
        elif forest.parents[node] == parent:
            steps[-1] += 1
    return "tree" + "".join(f"[{step}]" for step in reversed(steps))
