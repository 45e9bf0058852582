"""A classifier's regions over its data, with an SVM's margin and support vectors."""

from collections.abc import Callable, Sequence
from copy import copy
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patheffects import withStroke
from sklearn.base import is_outlier_detector
from sklearn.svm import LinearSVC
from sklearn.utils import get_tags

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, count_rows, to_dense
from skcourse._utils.threads import blocks
from skcourse._utils.validation import check_labels, check_vectors
from skcourse.plotting import _style as style
from skcourse.plotting._models import Points, unwrap

_NUMBERED_SLACKS, _BOLD_RINGS = 12, 30
_ROWS_TO_RANK_COLUMNS = 200


def plot_decision_regions(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    features: Sequence[int | str] | None = None,
    resolution: int = 300,
    ax: Axes | None = None,
) -> Axes:
    """Shade the class that `model` predicts at each point of a plane, and draw the rows on it.

    For a two-class SVM, dashes mark the margin. If `X` is what an SVM was fitted on, support
    vectors on the margin get a ring. Those with a slack ξ get a dotted ring and its value if they
    are few, and otherwise a dark edge.

    Parameters
    ----------
    model : fitted classifier or outlier detector, or a wrapper around one
        Any that takes numeric columns.
    X : array-like of shape (n_samples, n_features)
        The rows to draw.
    y : array-like of shape (n_samples,), optional
        Their labels. An outlier detector, such as `OneClassSVM`, needs none: the rows then show
        its own verdicts.
    features : pair of int or str, optional
        The names or positions of the columns along the axes. By default, the two that sway the most
        predictions. Any others are held at their medians, so the shades are one slice of the model,
        and a row may be classified correctly outside its class's shade.
    resolution : int, default=300
        The number of predictions along each axis.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    constraints.integer(2).check(resolution, "resolution", "plot_decision_regions")
    found = unwrap(model)
    if hasattr(model, "fit") and get_tags(model).input_tags.pairwise:
        raise ValueError("A precomputed matrix has no plane to draw. Fit the model on the rows.")
    classes, names, codes = _classes(model, X, y)
    plane = _Plane(model, X, features)
    grid = Points(plane.rows, (2,)).grid(resolution, padding=0.08)
    regions = np.searchsorted(classes, plane.answers(model.predict, grid))
    is_svm = hasattr(found.model, "support_vectors_") or isinstance(found.model, LinearSVC)
    has_margin = is_svm and found.answers_alone and len(classes) == 2

    ax = style.axes(ax)
    shade_regions(ax, grid, regions, len(classes))
    if has_margin and hasattr(model, "classes_"):
        _draw_margin(ax, grid, plane.answers(model.decision_function, grid))
    else:
        draw_outlines(ax, grid, regions)
    draw_classes(ax, plane.rows, names, codes)
    if found.was_fitted_on(X, len(codes)):
        slack = _slack(found.model, found.transform(X), classes[codes])
        _draw_support(ax, plane.rows, codes, found.model, slack)
    ax.set(xlabel=plane.names[0], ylabel=plane.names[1])
    if len(plane.medians) > 2:
        ax.set_title("other columns at their medians", fontsize="small", loc="right")
    style.legend(ax)
    return ax


class _Plane:
    """Two columns of the user's table, with the others held at their medians."""

    def __init__(self, model: Any, X: Any, features: Sequence[int | str] | None) -> None:
        self._given, table = X, to_dense(check_vectors(X))
        self.medians = np.median(table, axis=0).astype(float)
        columns = list(getattr(X, "columns", [f"x{j}" for j in range(table.shape[1])]))
        if len(columns) < 2:
            raise ValueError("This picture needs X with at least 2 columns, and it has 1.")
        self._shown = (
            self._swaying(model, table) if features is None else _places(features, columns)
        )
        self.rows = table[:, self._shown]
        self.names = [style.escaped(columns[j]) for j in self._shown]

    def answers(self, method: Callable[[Any], Any], grid: list[Floats]) -> Any:
        """What a model's `method` says at each point of the grid."""
        points, answers = np.column_stack([axis.ravel() for axis in grid]), []
        for part in blocks(len(points), width=len(self.medians)):
            rows = np.tile(self.medians, (len(points[part]), 1))
            rows[:, self._shown] = points[part]
            answers.append(self._ask(method, rows))
        return np.concatenate(answers).reshape(grid[0].shape)

    def _swaying(self, model: Any, table: Floats) -> list[int]:
        """The two columns that would change the most predictions if held at their medians."""
        rows, columns = table[:: 1 + len(table) // _ROWS_TO_RANK_COLUMNS], np.arange(table.shape[1])
        before = self._ask(model.predict, rows)
        held = (np.where(columns == j, self.medians, rows) for j in columns)
        unchanged = [(self._ask(model.predict, one) == before).sum() for one in held]
        return sorted(np.argsort(unchanged, kind="stable")[:2])

    def _ask(self, method: Callable[[Any], Any], rows: Floats) -> Any:
        if hasattr(self._given, "columns"):
            rows = type(self._given)(dict(zip(self._given.columns, rows.T, strict=True)))
        return np.asarray(method(rows))


def _places(features: Sequence[int | str], columns: list[Any]) -> list[int]:
    known = {j: j for j in range(len(columns))} | {name: j for j, name in enumerate(columns)}
    places = [known.get(one, -1) for one in features] if np.shape(features) == (2,) else [-1]
    if -1 in places or places[0] == places[1]:
        raise ValueError(
            f"features must be the names or positions of two columns of X. Got {features!r}."
        )
    return places


def _classes(model: Any, X: Any, y: Any) -> tuple[Any, Any, Indices]:
    """The sorted classes of the model and of y, their names, and each row's place among them."""
    if hasattr(model, "classes_"):
        if y is None:
            raise ValueError("A classifier's picture needs y, the labels of the rows.")
        labels, codes = check_labels(y, count_rows(X))
        classes = np.union1d(labels, model.classes_)
        return classes, classes, np.searchsorted(classes, labels)[codes]
    if not is_outlier_detector(model):
        kind = type(model).__name__
        raise TypeError(f"This picture needs a classifier or an outlier detector. Got {kind}.")
    labels, codes = check_labels(model.predict(X) if y is None else y, count_rows(X))
    if not set(labels) <= {-1, 1}:
        raise ValueError("For an outlier detector, y must be 1 for an inlier and -1 otherwise.")
    return np.array([-1, 1]), ["outlier", "inlier"], (labels[codes] == 1).astype(np.intp)


def shade_regions(ax: Axes, grid: list[Floats], regions: Indices, n_classes: int) -> None:
    shades = ListedColormap([style.pale(style.colour(code)) for code in range(n_classes)])
    extent = [end for axis in grid for end in (axis.min(), axis.max())]
    layout = {"extent": extent, "origin": "lower", "aspect": "auto", "interpolation": "nearest"}
    ax.imshow(regions, cmap=shades, vmin=-0.5, vmax=n_classes - 0.5, **layout)


def draw_outlines(ax: Axes, grid: list[Floats], regions: Indices) -> None:
    for code in np.unique(regions)[1:]:
        ax.contour(*grid, regions == code, [0.5], colors=style.INK, linewidths=0.8)


def draw_classes(ax: Axes, rows: Floats, names: Any, codes: Indices) -> None:
    size = style.point_size(len(rows))
    for code in np.unique(codes).tolist():
        look = {"color": style.colour(code), "marker": style.marker(code), "edgecolors": "white"}
        label = style.escaped(names[code])
        ax.scatter(*rows[codes == code].T, s=size, linewidths=0.3, label=label, zorder=3, **look)


def _slack(machine: Any, X: Any, labels: Any) -> Floats:
    """How far each row falls short of its margin, in the pair of classes where that is furthest."""
    if not hasattr(machine, "classes_"):
        return np.maximum(-machine.decision_function(X), 0.0)
    by_pair = copy(machine).set_params(decision_function_shape="ovo").decision_function(X)
    # A pair's decision is positive for its first class, unless it is the only pair.
    by_pair = -by_pair[:, None] if by_pair.ndim == 1 else by_pair
    pairs = np.array(list(combinations(machine.classes_, 2)))
    signs = (labels[:, None] == pairs[:, 0]).astype(int) - (labels[:, None] == pairs[:, 1])
    return (np.abs(signs) - signs * by_pair).max(axis=1, initial=0.0)


def _draw_margin(ax: Axes, grid: list[Floats], decisions: Floats) -> None:
    dashes = ["dashed", "solid", "dashed"]
    ax.contour(*grid, decisions, [-1, 0, 1], colors=style.INK, linewidths=1, linestyles=dashes)
    ax.plot([], [], "--", color=style.INK, linewidth=1, label="margin")


def _draw_support(ax: Axes, rows: Floats, codes: Indices, machine: Any, slack: Floats) -> None:
    size, supports = style.point_size(len(rows)), np.isin(np.arange(len(rows)), machine.support_)
    violates = supports & (slack > 10 * machine.tol)
    on_margin = supports & ~violates
    ring = {"facecolors": "none", "s": 3.5 * size, "zorder": 2.5}  # beneath the points
    if on_margin.any():
        width = 1.2 if on_margin.sum() <= _BOLD_RINGS else 0.5
        ax.scatter(*rows[on_margin].T, ec=style.INK, lw=width, label="support vector", **ring)
    if violates.sum() > _NUMBERED_SLACKS:
        edge = {"facecolors": "none", "ec": style.INK, "lw": 0.6, "s": size, "zorder": 4}
        for count, code in enumerate(np.unique(codes[violates]).tolist()):
            label, own = "" if count else "with slack ξ", violates & (codes == code)
            ax.scatter(*rows[own].T, marker=style.marker(code), label=label, **edge)
    elif violates.any():
        ax.scatter(*rows[violates].T, ec=style.RED, lw=1.2, ls=":", label="with slack ξ", **ring)
        look = {"textcoords": "offset points", "fontsize": "x-small", "zorder": 2.8}
        halo = [withStroke(linewidth=2, foreground="white")]
        for row, value in zip(rows[violates], slack[violates], strict=True):
            ax.annotate(f"{value:.2g}", row, (5, 5), path_effects=halo, **look)
