"""Version spaces and decision trees, as boxes and lines."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from skcourse._utils import constraints
from skcourse.concept import Hypothesis, Node
from skcourse.plotting import _style as style
from skcourse.plotting._models import inner, names_after

MAX_BOXES = 100

_INCHES_PER_LETTER = 0.078


@dataclass(frozen=True)
class _Box:
    x: float  # in widths of a box
    level: int  # from the top
    text: str
    fill: Any = "white"


def plot_version_space(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the hypotheses that fit the examples, the most general on top, with S and G marked.

    A line joins two hypotheses that have no other between them.

    Parameters
    ----------
    model : fitted CandidateElimination or ListThenEliminate, or a wrapper around one
        Its version space may have up to 100 members.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    found = inner(model, "version_space_size_", "CandidateElimination")
    learner, steps = found.model, found.steps
    if not 0 < learner.version_space_size_ <= MAX_BOXES:
        raise ValueError(
            f"The version space has {learner.version_space_size_} hypotheses, and a picture takes "
            f"from 1 to {MAX_BOXES}. Use specific_boundary_ and general_boundary_."
        )
    space, names = learner.list_version_space(), names_after(steps, learner)
    levels = defaultdict(list)
    for hypothesis in space:
        levels[len(hypothesis.conditions) + hypothesis.is_empty].append(hypothesis)
    boxes = {}
    for level, size in enumerate(sorted(levels)):
        for place, member in enumerate(levels[size]):
            text, fill = _describe(member, learner, names)
            boxes[member] = _Box(place - (len(levels[size]) - 1) / 2, level, text, fill)
    above = np.array([[general > special for special in space] for general in space], dtype=int)
    direct = np.argwhere(above & (above @ above == 0))
    return _draw(
        ax, list(boxes.values()), [(boxes[space[i]], boxes[space[j]], "") for i, j in direct]
    )


def _describe(hypothesis: Hypothesis, learner: Any, names: list[str]) -> tuple[str, Any]:
    rule = [
        f"{name} = {v}"
        for name, v in zip(names, hypothesis, strict=True)
        if v is not Hypothesis.ANY
    ]
    lines = [hypothesis.as_rule()] if hypothesis.is_empty or not rule else rule
    boundaries = {"S": learner.specific_boundary_, "G": learner.general_boundary_}
    marks = [mark for mark, members in boundaries.items() if hypothesis in members]
    if not marks:
        return "\n".join(lines), "white"
    fill = style.pale(style.BLUE if marks[0] == "S" else style.ORANGE)
    return "\n".join([" and ".join(marks), *lines]), fill


def plot_tree(model: Any, *, max_depth: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw a decision tree. A test shows its gain, and a leaf how many of its rows it gets right.

    Parameters
    ----------
    model : fitted ID3Classifier, or a wrapper around one
        The part that is drawn may have up to 100 leaves.
    max_depth : int, optional
        Draw only this many tests on each path. "…" marks what is left out.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    (constraints.NONE | constraints.integer(0)).check(max_depth, "max_depth", "plot_tree")
    found = inner(model, "root_", "ID3Classifier")
    tree, steps = found.model, found.steps
    own_names = tree.root_.hypothesis.feature_names
    names = dict(zip(own_names, names_after(steps, tree), strict=True))
    ends: list[_Box] = []
    tests: list[_Box] = []
    edges: list[tuple[_Box, _Box, str]] = []

    def place(node: Node) -> _Box:
        if node.is_leaf or node.depth == max_depth:
            if len(ends) == MAX_BOXES:
                raise ValueError(f"A picture takes at most {MAX_BOXES} leaves. Use max_depth.")
            ends.append(_leaf(node, len(ends)))
            return ends[-1]
        below = {str(value): place(child) for value, child in node.children.items()}
        middle = float(np.mean([box.x for box in below.values()]))
        tests.append(_Box(middle, node.depth, f"{names[node.feature]}\ngain {node.gain:.3f}"))
        edges.extend((tests[-1], box, value) for value, box in below.items())
        return tests[-1]

    place(tree.root_)
    return _draw(ax, tests + ends, edges)


def _leaf(node: Node, x: int) -> _Box:
    counts, more = node.counts, "" if node.is_leaf else " …"
    text = f"{node.prediction}{more}\n{counts[node.prediction]:g} of {sum(counts.values()):g}"
    return _Box(x, node.depth, text, style.pale(style.colour(list(counts).index(node.prediction))))


def _draw(ax: Axes | None, boxes: list[_Box], edges: list[tuple[_Box, _Box, str]]) -> Axes:
    texts = [box.text for box in boxes] + [text for *_, text in edges]
    letters = max(len(line) for text in texts for line in text.split("\n"))
    lines = max(text.count("\n") for text in texts) + 1
    left, right = min(box.x for box in boxes) - 0.5, max(box.x for box in boxes) + 0.5
    depth = max(box.level for box in boxes) + 1
    width = (right - left) * (letters * _INCHES_PER_LETTER + 0.3)
    ax = style.axes(ax, (max(width, 4.0), depth * (0.17 * lines + 0.75)))
    room = style.inches(ax)[0]
    centred = {"ha": "center", "va": "center", "fontsize": 9 * min(1.3 * room / width, 1.0)}
    for upper, lower, text in edges:
        ax.plot([upper.x, lower.x], [upper.level, lower.level], color=style.GREY, linewidth=1)
        if text:
            spot = 0.4 * upper.x + 0.6 * lower.x, 0.4 * upper.level + 0.6 * lower.level
            ax.text(*spot, style.escaped(text), bbox={"color": "white", "pad": 1}, **centred)
    for box in boxes:
        frame = {"boxstyle": "round,pad=0.4", "facecolor": box.fill, "edgecolor": style.INK}
        ax.text(box.x, box.level, style.escaped(box.text), bbox=frame, **centred)
    ax.set(xlim=(left, right), ylim=(depth - 0.55, -0.45))
    ax.set_axis_off()
    return ax
