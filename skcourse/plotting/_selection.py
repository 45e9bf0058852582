"""Training and choosing models: learning curves, searches, comparisons and risk bounds."""

from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from skcourse._utils import constraints
from skcourse.model_selection import Comparison
from skcourse.plotting import _style as style
from skcourse.plotting._models import inner, unwrap

# The attributes that hold each kind of curve, with their names and looks.
_CURVES = {
    "loss": [
        ("error_curve_", "training", style.BLUE, "-"),
        ("loss_curve_", "training, with the penalty", style.GREEN, ":"),
        ("validation_loss_curve_", "validation", style.ORANGE, "--"),
        ("mistake_curve_", "mistakes", style.BLUE, "-"),
    ],
    "score": [
        ("score_curve_", "training", style.BLUE, "-"),
        ("validation_scores_", "validation", style.ORANGE, "--"),
    ],
}

_NUMBERED_CELLS = 120
_NOT_SET = "(not set)"


def plot_learning_curves(model: Any, *, metric: str = "loss", ax: Axes | None = None) -> Axes:
    """Draw the training and validation curves over the epochs, and the epoch that was kept.

    Parameters
    ----------
    model : fitted network, LMS model or perceptron, or a pipeline or search around one
        A perceptron's loss is its number of mistakes.
    metric : {"loss", "score"}, default="loss"
        Which curves to draw. A loss that spans two powers of ten gets a logarithmic axis.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    constraints.one_of(*_CURVES).check(metric, "metric", "plot_learning_curves")
    learner = unwrap(model)[0]
    curves = [
        (_by_epoch(values), label, colour, dashes)
        for name, label, colour, dashes in _CURVES[metric]
        if (values := getattr(learner, name, None)) is not None and len(values)
    ]
    if not curves:
        raise TypeError(f"This {type(learner).__name__} has recorded no curve of its {metric}.")
    ax, first = style.axes(ax), curves[0][0]
    for values, label, colour, dashes in curves:
        if values is first or not np.array_equal(values, first):
            label = "training" if values is first else label
            ax.plot(np.arange(1, len(values) + 1), values, dashes, color=colour, label=label)
    if (kept := getattr(learner, "best_epoch_", None)) is not None:
        ax.axvline(kept + 1, color=style.GREY, linewidth=1, label="weights kept")
    if metric == "loss" and 0 < 100 * first.min() < first.max():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel="epoch", ylabel="mistakes" if hasattr(learner, "mistake_curve_") else metric)
    style.legend(ax)
    return ax


def _by_epoch(values: Any) -> Any:
    """A perceptron has a column for each class."""
    return np.reshape(values, (len(values), -1)).sum(axis=1)


def plot_search(
    search: Any,
    x: str | None = None,
    y: str | None = None,
    *,
    metric: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a search's mean validation scores as a heat map, and frame its choice.

    A cell shows the best of its candidates, over any further parameters. One that was not tried,
    or failed, is blank.

    Parameters
    ----------
    search : fitted search, or a pipeline that ends in one
        Any with ``cv_results_``.
    x, y : str, optional
        The parameters along the axes. By default, those with the most values.
    metric : str, optional
        Which of several metrics to show. By default, the one that `refit` names, or the first.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    search = inner(search, "cv_results_", "search")[0]
    candidates = search.cv_results_["params"]
    metric, scores = _mean_scores(search, metric)
    x, y = _axes_of(candidates, x, y)
    (across, column), (down, row) = _ticks(candidates, x), _ticks(candidates, y)
    table = np.full((len(down), len(across)), np.nan)
    np.fmax.at(table, (row, column), np.where(np.isfinite(scores), scores, np.nan))

    ax = style.axes(ax, (max(6.4, 0.62 * min(len(across), 16) + 2), 4.4 if y else 1.8))
    image = ax.imshow(table, cmap="cividis", origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=style.escaped(_metric_name(search, metric)))
    if table.size <= _NUMBERED_CELLS and len(across) <= 16:
        for i, j in np.argwhere(np.isfinite(table)):
            ink = "white" if image.norm(table[i, j]) < 0.5 else "black"
            ax.text(j, i, f"{table[i, j]:#.3g}", ha="center", va="center", color=ink, fontsize=8)
    if (best := getattr(search, "best_index_", None)) is not None:
        corner = column[best] - 0.5, row[best] - 0.5
        ax.add_patch(Rectangle(corner, 1, 1, fill=False, color="black", lw=2.5, clip_on=False))
    ax.set_xticks(range(len(across)), across, rotation=45 if len(" ".join(across)) > 50 else 0)
    ax.set_yticks(range(len(down)) if y else [], down if y else [])
    ax.set(xlabel=style.escaped(x), ylabel=style.escaped(y or ""))
    return ax


def _mean_scores(search: Any, metric: str | None) -> tuple[str, Any]:
    prefix = "mean_test_"
    metrics = [key.removeprefix(prefix) for key in search.cv_results_ if key.startswith(prefix)]
    metric = metric or (search.refit if search.refit in metrics else metrics[0])
    constraints.one_of(*metrics).check(metric, "metric", "plot_search")
    return metric, np.asarray(search.cv_results_[prefix + metric], dtype=np.float64)


def _metric_name(search: Any, metric: str) -> str:
    scoring = getattr(search, "scoring", None)
    return scoring if isinstance(scoring, str) else metric


def _axes_of(
    candidates: list[dict[str, Any]], x: str | None, y: str | None
) -> tuple[str, str | None]:
    sizes = {
        name: len(_ticks(candidates, name)[0])
        for name in dict.fromkeys(name for one in candidates for name in one)
    }
    if not sizes:
        raise ValueError("This search has no parameter to draw.")
    for name, value in [("x", x), ("y", y)]:
        (constraints.NONE | constraints.one_of(*sizes)).check(value, name, "plot_search")
    spare = [name for name in sorted(sizes, key=lambda name: -sizes[name]) if name not in (x, y)]
    x = x or (spare.pop(0) if spare else str(y))
    return x, y or next((name for name in spare if sizes[name] > 1), None)


def _ticks(candidates: list[dict[str, Any]], name: str | None) -> tuple[list[str], list[int]]:
    """A parameter's values as text, numbers first and in order; and each candidate's position."""
    values = [candidate.get(name or "", _NOT_SET) for candidate in candidates]
    keys = [float(v) if isinstance(v, Real) and not isinstance(v, bool) else str(v) for v in values]
    distinct: list[Any] = sorted({key for key in keys if isinstance(key, float)})
    distinct += dict.fromkeys(key for key in keys if isinstance(key, str))
    texts = [style.escaped(key) if isinstance(key, str) else f"{key:.4g}" for key in distinct]
    return texts, [distinct.index(key) for key in keys]


def plot_comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw each estimator's fold scores and their mean, with the interval of its gap to the best.

    A bar that misses the vertical line marks an estimator that is significantly worse.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    kind = constraints.instance_of(Comparison, "the result of compare")
    kind.check(comparison, "comparison", "plot_comparison")
    names, top = comparison.ranking, comparison.scores[comparison.best].mean()
    scores = np.array([comparison.scores[name] for name in names])
    rows, gaps = np.arange(len(names)), [comparison.difference(name) for name in names[1:]]
    ax = style.axes(ax, (6.4, 1.4 + 0.45 * len(names)))
    ax.axvline(top, color=style.GREY, linewidth=1)
    beneath = np.repeat(rows + 0.22, scores.shape[1])
    ax.scatter(scores.ravel(), beneath, marker="|", color=style.GREY, label="fold")
    low, high = [top + gap.low for gap in gaps], [top + gap.high for gap in gaps]
    interval = f"{100 * comparison.confidence:g}% interval against the best"
    ax.hlines(rows[1:], low, high, color=style.BLUE, linewidth=2, label=interval)
    ax.scatter(scores.mean(axis=1), rows, color=style.BLUE, zorder=3, label="mean")
    ax.set_yticks(rows, [style.escaped(name) for name in names])
    ax.set(xlabel=style.escaped(comparison.metric), ylim=(len(names) - 0.4, -0.6))
    style.legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax


def plot_risk_bound(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the empirical risk, the VC confidence and their sum against the VC dimension.

    Parameters
    ----------
    model : fitted StructuralRiskMinimizer, or a pipeline or search around one
        Its choice is marked, and the region where a bound says nothing is hatched.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    chooser = inner(model, "bounds_", "StructuralRiskMinimizer")[0]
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
