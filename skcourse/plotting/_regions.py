"""A classifier in the plane."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from skcourse._core import parameters as rules
from skcourse._core.targets import check_labels
from skcourse._core.types import Floats
from skcourse.plotting import _style as style
from skcourse.plotting._models import Points, unwrap

_NUMBERED_SLACKS = 12


def plot_decision_regions(
    model: Any, X: Any, y: Any, *, resolution: int = 300, ax: Axes | None = None
) -> Axes:
    """Shade the class that `model` predicts at each point of the plane, and draw the rows on it.

    For a two-class `SVC`, dashes mark the margin. If `X` is what an `SVC` was fitted on, its
    support vectors get a ring, which grows with the slack ξ. A few slacks are also written out.

    Parameters
    ----------
    model : fitted classifier, pipeline or search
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
    rules.integer(2).check(resolution, "resolution", "plot_decision_regions")
    machine, points = unwrap(model)[0], Points(X, (2,))
    labels, codes = check_labels(y, len(points.values))
    grid = points.grid(resolution, padding=0.08)
    predicted = np.asarray(model.predict(points.as_rows(grid)))
    classes = np.union1d(labels, model.classes_)
    regions = np.searchsorted(classes, predicted).reshape(grid[0].shape)

    ax = style.axes(ax)
    shades = ListedColormap([style.pale(style.colour(code)) for code in range(len(classes))])
    extent = [end for axis in grid for end in (axis.min(), axis.max())]
    layout = {"extent": extent, "origin": "lower", "aspect": "auto", "interpolation": "nearest"}
    ax.imshow(regions, cmap=shades, vmin=-0.5, vmax=len(classes) - 0.5, **layout)
    if len(classes) == 2 and hasattr(machine, "margin_"):
        decisions = model.decision_function(points.as_rows(grid)).reshape(regions.shape)
        _draw_margin(ax, grid, decisions)
    else:
        for code in np.unique(regions)[1:]:
            ax.contour(*grid, regions == code, [0.5], colors=style.INK, linewidths=0.8)
    for own, code in enumerate(np.searchsorted(classes, labels).tolist()):
        look = {"color": style.colour(code), "marker": style.marker(code), "edgecolors": "white"}
        rows = points.values[codes == own]
        ax.scatter(*rows.T, s=28, linewidths=0.4, label=style.plain(labels[own]), zorder=3, **look)
    if _was_fitted_on(model, machine, X, len(codes)):
        _draw_support(ax, points.values, machine)
    ax.set(xlabel=points.names[0], ylabel=points.names[1])
    style.legend(ax)
    return ax


def _was_fitted_on(model: Any, machine: Any, X: Any, n_rows: int) -> bool:
    if not hasattr(machine, "slack_") or machine.shape_fit_[0] != n_rows:
        return False
    for step in unwrap(model)[1]:
        X = step.transform(X)
    seen, kept = np.asarray(X), np.asarray(machine.support_vectors_)
    return seen.ndim == 2 and np.allclose(seen[machine.support_], kept, rtol=1e-6, atol=1e-12)


def _draw_margin(ax: Axes, grid: list[Floats], decisions: Floats) -> None:
    dashes = ["dashed", "solid", "dashed"]
    ax.contour(*grid, decisions, [-1, 0, 1], colors=style.INK, linewidths=1, linestyles=dashes)
    ax.plot([], [], "--", color=style.INK, linewidth=1, label="margin")


def _draw_support(ax: Axes, rows: Floats, machine: Any) -> None:
    slack = np.atleast_2d(machine.slack_).max(axis=0)[machine.support_]
    rows, violates = rows[machine.support_], slack > 10 * machine.tol
    for chosen, edge, dashes, label in [
        (~violates, style.INK, "solid", "support vector"),
        (violates, style.RED, "dotted", "with slack ξ"),
    ]:
        if chosen.any():
            ring = {"facecolors": "none", "edgecolors": edge, "linestyles": dashes, "zorder": 4}
            sizes = 110 + 150 * slack[chosen].clip(max=3)
            ax.scatter(*rows[chosen].T, s=sizes, linewidths=1.3, label=label, **ring)
    if violates.sum() <= _NUMBERED_SLACKS:
        for row, value in zip(rows[violates], slack[violates], strict=True):
            backing = {"color": "white", "alpha": 0.7, "pad": 0.5, "linewidth": 0}
            look = {"textcoords": "offset points", "fontsize": "x-small", "bbox": backing}
            ax.annotate(f"{value:.2g}", row, (8, 7), **look)
