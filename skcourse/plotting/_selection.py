"""Choosing among models: comparisons and risk bounds."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from skcourse._utils import constraints
from skcourse.model_selection import Comparison
from skcourse.model_selection._with_sklearn import SklearnComparison
from skcourse.plotting import _style as style
from skcourse.plotting._metrics import shown_as
from skcourse.plotting._models import inner


def plot_comparison(
    comparison: Comparison, *, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each estimator's fold scores and their mean, with the interval of its gap to the best.

    A bar that misses the vertical line marks an estimator that is significantly worse. Errors are
    shown as positive numbers. For the result of `compare_with_sklearn`, each bar is the interval of
    that library's own mean, and a last panel shows how many times as fast skcourse is.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare` or `compare_with_sklearn`.
    metric : str, optional
        Which of several metrics to show. By default each gets a panel.
    ax : Axes, optional
        Where to draw. Several panels share its place.

    Returns
    -------
    Axes
        The first panel. All of them are in its ``figure.axes``.
    """
    kind = constraints.instance_of(Comparison, "the result of compare")
    kind.check(comparison, "comparison", "plot_comparison")
    parts = [comparison.by(name) for name in (comparison.metrics if metric is None else [metric])]
    has_times = isinstance(comparison, SklearnComparison)
    panels = style.panels(ax, len(parts) + has_times, (6.4, 1.0 + 0.45 * len(comparison.scores)))
    for panel, part in zip(panels, parts, strict=False):
        _draw_scores(panel, part)
    style.legend(panels[0], loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    if isinstance(comparison, SklearnComparison):
        _draw_ratios(panels[-1], comparison)
    return panels[0]


def _draw_scores(ax: Axes, comparison: Comparison) -> None:
    (label, sign), names = shown_as(comparison.metric), comparison.ranking
    interval = f"{100 * comparison.confidence:g}% interval"
    if isinstance(comparison, SklearnComparison):
        names = list(comparison.scores)
        ends = [comparison.interval(name) for name in names]
    else:
        top = comparison.scores[comparison.best].mean()
        ax.axvline(sign * top, color=style.GREY, linewidth=1)
        ends = [(top + gap.low, top + gap.high) for gap in map(comparison.difference, names[1:])]
        interval += " against the best"
    rows, scores = np.arange(len(names)), sign * np.array([comparison.scores[n] for n in names])
    beneath = np.repeat(rows + 0.22, scores.shape[1])
    ax.scatter(scores.ravel(), beneath, marker="|", color=style.GREY, label="fold")
    bars = rows[len(rows) - len(ends) :], *(sign * np.reshape(ends, (-1, 2)).T)
    ax.hlines(*bars, color=style.BLUE, linewidth=2, label=interval)
    ax.scatter(scores.mean(axis=1), rows, color=style.BLUE, zorder=3, label="mean")
    ax.set_yticks(rows, [style.escaped(name) for name in names])
    better = "higher" if sign > 0 else "lower"
    ax.set(xlabel=f"{label} ({better} is better)", ylim=(len(names) - 0.4, -0.6))


def _draw_ratios(ax: Axes, comparison: SklearnComparison) -> None:
    ratios = [comparison.fit_ratio, comparison.predict_ratio]
    bars = ax.barh(["fit", "predict"], ratios, height=0.55, color=style.BLUE)
    ax.bar_label(bars, [f"{ratio:.1f}×" for ratio in ratios], padding=3)
    ax.axvline(1, color=style.INK, linewidth=1, linestyle="--")
    label = "scikit-learn's time / skcourse's"
    ax.set(xlabel=label, xlim=(0, 1.25 * max(*ratios, 1)), ylim=(1.6, -0.6))


def plot_risk_bound(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the empirical risk, the VC confidence and their sum against the VC dimension.

    Parameters
    ----------
    model : fitted StructuralRiskMinimizer, or a wrapper around one
        Its choice is marked, and the region where a bound says nothing is hatched.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    chooser = inner(model, "bounds_", "StructuralRiskMinimizer").model
    order, best = np.argsort(chooser.vc_dimensions_, kind="stable"), chooser.best_index_
    dimensions, ax = chooser.vc_dimensions_[order], style.axes(ax)
    for values, look, colour, label in [
        (chooser.empirical_risks_, "s--", style.ORANGE, "empirical risk"),
        (chooser.confidences_, "^:", style.GREEN, "VC confidence"),
        (chooser.bounds_, "o-", style.BLUE, "bound: their sum"),
    ]:
        ax.plot(dimensions, values[order], look, color=colour, markersize=4, label=label)
    ax.axvline(chooser.vc_dimensions_[best], color=style.GREY, linewidth=1, label="chosen")
    if (highest := chooser.bounds_.max()) >= 1:
        ax.axhspan(1, 1.05 * highest, fill=False, hatch="//", color="0.8", label="vacuous")
    if 0 < 20 * dimensions[0] < dimensions[-1]:
        ax.set_xscale("log")
    ax.set(xlabel="VC dimension", ylabel="error rate", ylim=(0, 1.05 * highest))
    style.legend(ax)
    return ax
