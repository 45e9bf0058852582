"""A fitted tree in the user's terms, one node at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from skcourse._core.estimator import public
from skcourse.concept._hypothesis import Hypothesis, Symbol, show
from skcourse.concept._tree import LEAF, Tree, entropy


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
