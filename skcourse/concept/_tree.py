"""A fitted multiway tree: in arrays, node by node in the user's terms, and as text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import entr

from skcourse._saving import public
from skcourse._utils.arrays import Floats, Indices, Mask
from skcourse.concept._encoding import Codes
from skcourse.concept._hypothesis import Hypothesis, Symbol, show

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


@dataclass(frozen=True)
class Vocabulary:
    names: list[str]
    has_own_names: bool
    categories: list[list[Any]]
    classes: list[Any]


@public
class Node:
    """A read-only view of one node of a fitted `ID3Classifier`. Start from its `root_`.

    Attributes
    ----------
    index : int
        Its number, as `ID3Classifier.apply` reports it. The root has 0.
    depth : int
        How many tests lie above it.
    is_leaf : bool
        Whether it tests nothing.
    gain : float
        The information gain of its test in bits, or 0 for a leaf.

    Examples
    --------
    >>> from skcourse.concept import ID3Classifier
    >>> root = ID3Classifier().fit([["red"], ["green"]], ["stop", "go"]).root_
    >>> [(node.depth, node.feature, node.value, node.prediction) for node in root.walk()]
    [(0, 'x0', None, 'go'), (1, None, 'green', 'go'), (1, None, 'red', 'stop')]
    """

    def __init__(self, tree: Tree, vocabulary: Vocabulary, index: int) -> None:
        self._tree, self._vocabulary, self.index = tree, vocabulary, index
        self._column = int(tree.feature[index])
        self.depth = int(tree.depth[index])
        self.is_leaf = self._column == LEAF
        self.gain = float(tree.gain[index])

    @property
    def feature(self) -> str | None:
        """The name of the column that it tests, or None for a leaf."""
        return None if self.is_leaf else self._vocabulary.names[self._column]

    @property
    def parent(self) -> "Node | None":
        return self._at(int(self._tree.parent[self.index])) if self.index else None

    @property
    def value(self) -> Any:
        """The value of the parent's column that leads here, or None for the root."""
        if not self.index:
            return None
        column = self._tree.feature[self._tree.parent[self.index]]
        return self._vocabulary.categories[column][self._tree.value[self.index]]

    @property
    def children(self) -> "dict[Any, Node]":
        """The node below for each value that its training rows hold, in sorted order."""
        return {child.value: child for child in map(self._at, self._tree.children(self.index))}

    @property
    def lacks_branches(self) -> bool:
        """Whether it tests a column with a known value that none of its training rows holds."""
        n_branches = len(self._tree.children(self.index))
        return not self.is_leaf and n_branches < len(self._vocabulary.categories[self._column])

    @property
    def counts(self) -> dict[Any, float]:
        """The training weight of each class here."""
        weights = self._tree.counts[self.index].tolist()
        return dict(zip(self._vocabulary.classes, weights, strict=True))

    @property
    def prediction(self) -> Any:
        """The class of a row that stops here."""
        return self._vocabulary.classes[self._tree.counts[self.index].argmax()]

    @property
    def entropy(self) -> float:
        """That of `counts`, in bits."""
        return float(entropy(self._tree.counts[self.index]))

    @property
    def hypothesis(self) -> Hypothesis:
        """The conjunction of the tests on the way here."""
        words = self._vocabulary
        constraints: list[Any] = [Symbol.ANY] * len(words.names)
        node = self
        while (parent := node.parent) is not None:
            constraints[parent._column], node = node.value, parent
        return Hypothesis(constraints, words.names if words.has_own_names else None)

    def walk(self) -> "Iterator[Node]":
        """Yield this node and all below it, depth first, each before its children."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack.extend(reversed(node.children.values()))

    def __repr__(self) -> str:
        role = f"predicts {show(self.prediction)}" if self.is_leaf else f"tests {self.feature}"
        return f"<Node {self.index}: {role}>"

    def _at(self, index: int) -> "Node":
        return Node(self._tree, self._vocabulary, index)


def as_text(root: Node) -> str:
    if root.is_leaf:
        return _verdict(root)
    lines = []
    for tests, outcome in _branches(root):
        line = "|   " * (len(tests) - 1) + tests[-1]
        lines.append(line if outcome is None else f"{line}: {_verdict(outcome)}")
    return "\n".join(lines)


def as_rules(root: Node, labels: list[Any]) -> str:
    if root.is_leaf:
        return f"always {_verdict(root)}" if root.prediction in labels else ""
    return "\n".join(
        f"if {' and '.join(tests)} then {_verdict(outcome)}"
        for tests, outcome in _branches(root)
        if outcome is not None and outcome.prediction in labels
    )


def _branches(root: Node) -> Iterator[tuple[list[str], Node | None]]:
    """Depth first, the tests down to each branch, and the node that decides if it ends there."""
    stack: list[tuple[list[str], Node, bool]] = [([], root, False)]
    while stack:
        tests, node, ends = stack.pop()
        if tests:
            yield tests, node if ends else None
        if ends:
            continue
        children = node.children
        if node.lacks_branches:
            others = f"{node.feature} not in {{{', '.join(map(show, children))}}}"
            stack.append(([*tests, others], node, True))
        for value, child in reversed(children.items()):
            stack.append(([*tests, f"{node.feature} = {show(value)}"], child, child.is_leaf))


def _verdict(node: Node) -> str:
    """The class, and how many training rows stop here with it."""
    counts = node.counts
    right, total = (counts[node.prediction], sum(counts.values())) if node.is_leaf else (0, 0)
    support = f"{right:.8g}" if right == total else f"{right:.8g} of {total:.8g}"
    return f"{show(node.prediction)} ({support})"
