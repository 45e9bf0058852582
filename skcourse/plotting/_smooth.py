"""A density or a regression curve, over its data."""

from inspect import signature
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special
from sklearn import svm

from skcourse._utils import constraints
from skcourse._utils.validation import check_targets
from skcourse.plotting import _style as style
from skcourse.plotting._models import Points, unwrap
from skcourse.svm import SVR


def plot_density(
    model: Any, X: Any, *, label: str | None = None, resolution: int = 300, ax: Axes | None = None
) -> Axes:
    """Draw a density: a curve above a rug of the rows, or with two columns a map under them.

    Draw on the same `ax` again to compare curves. Behind a pipeline's transformers, the height is
    that of the density of the transformed rows.

    Parameters
    ----------
    model : fitted density estimator, or a wrapper around one
        Any with `score_samples`, such as scikit-learn's `KernelDensity` or `GaussianMixture`.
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
    level: float = 0.95,
    resolution: int = 300,
    ax: Axes | None = None,
) -> Axes:
    """Draw a regression curve through its data. Draw on the same `ax` again to compare curves.

    The shaded band is the first of these that the model has:

    - its `confidence_band`, which holds the whole true curve;
    - a prediction interval from `predict_quantiles`, which holds new targets;
    - an SVR's ε-tube. If `X` is what it was fitted on, its support vectors get a ring;
    - a normal interval from ``predict(X, return_std=True)``, as of a Gaussian process.

    Parameters
    ----------
    model : fitted regressor, or a wrapper around one
        Any with one column and one target, also of scikit-learn's.
    X : array-like of shape (n_samples, 1)
        The rows to draw.
    y : array-like of shape (n_samples,)
        Their targets.
    label : str, optional
        The curve's name in a legend.
    band : bool, default=True
        Whether to draw the band and the support vectors.
    level : float, default=0.95
        The probability that the band stands for.
    resolution : int, default=300
        The number of predictions.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    constraints.integer(2).check(resolution, "resolution", "plot_smoother")
    constraints.LEVEL.check(level, "level", "plot_smoother")
    points = Points(X, (1,))
    targets, grid = check_targets(y, len(points.values)), points.grid(resolution, padding=0.0)
    found, rows = unwrap(model), points.as_rows(grid)
    curve = np.ravel(model.predict(rows))
    band = band and found.answers_alone
    shaded = _find_band(found.model, found.transform(rows), level) if band else None
    ax = style.axes(ax)
    if not ax.lines:
        ax.scatter(points.values[:, 0], targets, s=12, color=style.GREY, alpha=0.6, linewidths=0)
    colour = _draw_curve(ax, grid[0], curve, label)
    if shaded is not None:
        edges = [found.restore(np.ravel(edge)) for edge in shaded[1]]
        ax.fill_between(grid[0], *edges, color=colour, alpha=0.2, linewidth=0, label=shaded[0])
    is_svr = isinstance(found.model, SVR | svm.SVR | svm.NuSVR)
    is_ringed = band and is_svr and found.was_fitted_on(X, len(targets))
    if is_ringed and len(support := found.model.support_):
        ring = {"s": 36, "facecolors": "none", "edgecolors": colour, "linewidths": 0.8}
        ax.scatter(points.values[support, 0], targets[support], label="support vector", **ring)
    if ax.get_legend_handles_labels()[0]:
        style.legend(ax)
    ax.set(xlabel=points.names[0], ylabel=style.escaped(getattr(y, "name", None) or "y"))
    return ax


def _find_band(model: Any, rows: Any, level: float) -> tuple[str, Any] | None:
    """The band's name, and its lower and upper edge."""
    percent, tail = f"{100 * level:g} %", (1 - level) / 2
    if hasattr(model, "confidence_band"):
        return f"{percent} confidence band", model.confidence_band(rows, level)
    if hasattr(model, "predict_quantiles"):
        return f"{percent} prediction interval", model.predict_quantiles(rows, [tail, 1 - tail]).T
    if isinstance(model, SVR | svm.SVR | svm.LinearSVR):
        return "ε-tube", model.predict(rows) + np.array([[-1], [1]]) * model.epsilon
    if "return_std" in signature(model.predict).parameters:
        mean, error = map(np.ravel, model.predict(rows, return_std=True))
        return f"{percent} interval", mean + np.outer(special.ndtri([tail, 1 - tail]), error)
    return None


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
