"""A tree as indented text, and as rules."""

from collections.abc import Iterator
from typing import Any

from skcourse.concept._hypothesis import show
from skcourse.concept._node import Node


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
