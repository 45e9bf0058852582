"""A classifier's regions over its data, with an SVM's margin and support vectors."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patheffects import withStroke

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices
from skcourse._utils.validation import check_labels
from skcourse.plotting import _style as style
from skcourse.plotting._models import Inner, Points, unwrap

_NUMBERED_SLACKS, _BOLD_RINGS = 12, 30


def plot_decision_regions(
    model: Any, X: Any, y: Any, *, resolution: int = 300, ax: Axes | None = None
) -> Axes:
    """Shade the class that `model` predicts at each point of the plane, and draw the rows on it.

    For a two-class `SVC`, dashes mark the margin. If `X` is what an `SVC` was fitted on, support
    vectors on the margin get a ring. Those with a slack ξ get a dotted ring and its value if they
    are few, and otherwise a dark edge.

    Parameters
    ----------
    model : fitted classifier, or a wrapper around one
        Any that takes two numeric columns.
    X : array-like of shape (n_samples, 2)
        The rows to draw.
    y : array-like of shape (n_samples,)
        Their labels.
    resolution : int, default=300
        The number of predictions along each axis.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    constraints.integer(2).check(resolution, "resolution", "plot_decision_regions")
    found, points = unwrap(model), Points(X, (2,))
    labels, codes = check_labels(y, len(points.values))
    grid = points.grid(resolution, padding=0.08)
    predicted = np.asarray(model.predict(points.as_rows(grid)))
    classes = np.union1d(labels, model.classes_)
    regions = np.searchsorted(classes, predicted).reshape(grid[0].shape)

    ax = style.axes(ax)
    shade_regions(ax, grid, regions, len(classes))
    if len(classes) == 2 and found.answers_alone and hasattr(found.model, "margin_"):
        decisions = model.decision_function(points.as_rows(grid)).reshape(regions.shape)
        _draw_margin(ax, grid, decisions)
    else:
        draw_outlines(ax, grid, regions)
    codes = np.searchsorted(classes, labels)[codes]
    draw_classes(ax, points.values, classes, codes)
    if _was_fitted_on(found, X, len(codes)):
        _draw_support(ax, points.values, codes, found.model)
    ax.set(xlabel=points.names[0], ylabel=points.names[1])
    style.legend(ax)
    return ax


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


def _was_fitted_on(found: Inner, X: Any, n_rows: int) -> bool:
    machine = found.model
    if not (found.answers_alone and hasattr(machine, "slack_")) or machine.shape_fit_[0] != n_rows:
        return False
    seen, kept = np.asarray(found.transform(X)), np.asarray(machine.support_vectors_)
    return seen.ndim == 2 and np.allclose(seen[machine.support_], kept, rtol=1e-6, atol=1e-12)


def _draw_margin(ax: Axes, grid: list[Floats], decisions: Floats) -> None:
    dashes = ["dashed", "solid", "dashed"]
    ax.contour(*grid, decisions, [-1, 0, 1], colors=style.INK, linewidths=1, linestyles=dashes)
    ax.plot([], [], "--", color=style.INK, linewidth=1, label="margin")


def _draw_support(ax: Axes, rows: Floats, codes: Indices, machine: Any) -> None:
    size, slack = style.point_size(len(rows)), np.atleast_2d(machine.slack_).max(axis=0)
    violates = slack > 10 * machine.tol
    on_margin = np.isin(np.arange(len(rows)), machine.support_) & ~violates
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
