"""Bracketed strings and nested tuples, read without recursion into one flat list of nodes."""

import re
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from skcourse._core.threads import checkpoint
from skcourse.kernels._examples import BadExample, brief

ROOT = -1

_TOKEN = re.compile(r"[()]|[^\s()]+")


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
