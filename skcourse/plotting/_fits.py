"""Fitted models over their data: decision regions, densities and regression curves."""

from inspect import signature
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patheffects import withStroke

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices
from skcourse._utils.validation import check_labels, check_targets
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


def plot_density(
    model: Any, X: Any, *, label: str | None = None, resolution: int = 300, ax: Axes | None = None
) -> Axes:
    """Draw a density: a curve above a rug of the rows, or with two columns a map under them.

    Draw on the same `ax` again to compare curves. Behind a pipeline's transformers, the height is
    that of the density of the transformed rows.

    Parameters
    ----------
    model : fitted density estimator, or a wrapper around one
        Any with `score_samples`.
    X : array-like of shape (n_samples, 1) or (n_samples, 2)
        The rows to draw.
    label : str, optional
        The curve's name in a legend.
    resolution : int, default=300
        The number of evaluations along each axis.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    constraints.integer(2).check(resolution, "resolution", "plot_density")
    points = Points(X, (1, 2))
    grid = points.grid(resolution, padding=0.15)
    density = np.exp(model.score_samples(points.as_rows(grid))).reshape(grid[0].shape)
    ax = style.axes(ax)
    if len(grid) == 2:
        filled = ax.contourf(*grid, np.ma.masked_invalid(density), 10, cmap="Blues")
        ax.figure.colorbar(filled, ax=ax, label="density")
        size = 0.6 * style.point_size(len(points.values))
        ax.scatter(*points.values.T, s=size, color=style.INK, edgecolors="white", linewidths=0.4)
        ax.set(xlabel=points.names[0], ylabel=points.names[1])
        return ax
    if not ax.lines:
        feet = points.values[:, 0], np.full(len(points.values), 0.02)
        ax.scatter(
            *feet, marker="|", color=style.INK, alpha=0.4, transform=ax.get_xaxis_transform()
        )
    _draw_curve(ax, grid[0], density, label)
    ax.set(xlabel=points.names[0], ylabel="density")
    ax.set_ylim(bottom=0, auto=None)
    return ax


def plot_smoother(
    model: Any,
    X: Any,
    y: Any,
    *,
    label: str | None = None,
    band: bool = True,
    resolution: int = 300,
    ax: Axes | None = None,
) -> Axes:
    """Draw a regression curve through its data. Draw on the same `ax` again to compare curves.

    Parameters
    ----------
    model : fitted regressor, or a wrapper around one
        Any with one column and one target.
    X : array-like of shape (n_samples, 1)
        The rows to draw.
    y : array-like of shape (n_samples,)
        Their targets.
    label : str, optional
        The curve's name in a legend.
    band : bool, default=True
        Whether to shade two standard errors on each side, if the model gives them.
    resolution : int, default=300
        The number of predictions.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    constraints.integer(2).check(resolution, "resolution", "plot_smoother")
    points = Points(X, (1,))
    targets, grid = check_targets(y, len(points.values)), points.grid(resolution, padding=0.0)
    found, rows = unwrap(model), points.as_rows(grid)
    curve = np.ravel(model.predict(rows))
    ax = style.axes(ax)
    if not ax.lines:
        ax.scatter(points.values[:, 0], targets, s=12, color=style.GREY, alpha=0.6, linewidths=0)
    colour = _draw_curve(ax, grid[0], curve, label)
    if band and found.answers_alone and "return_std" in signature(found.model.predict).parameters:
        mean, error = map(np.ravel, found.model.predict(found.transform(rows), return_std=True))
        edges = found.restore(mean - 2 * error), found.restore(mean + 2 * error)
        ax.fill_between(grid[0], *edges, color=colour, alpha=0.2, linewidth=0)
    ax.set(xlabel=points.names[0], ylabel=style.escaped(getattr(y, "name", None) or "y"))
    return ax


def _draw_curve(ax: Axes, x: Any, heights: Any, label: str | None) -> str:
    """Each curve on an axes gets the next colour and the next kind of dashes."""
    count = len(ax.lines)
    look = {"color": style.colour(count), "linestyle": ("-", "--", "-.", ":")[count % 4]}
    ax.plot(
        x, heights, linewidth=1.8, label=None if label is None else style.escaped(label), **look
    )
    if label is not None:
        style.legend(ax)
    return style.colour(count)
