"""How a learner's error changes over the epochs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats
from skcourse.plotting import _style as style
from skcourse.plotting._metrics import own_score, shown_as
from skcourse.plotting._models import advice, unwrap

_LOSSES = {
    "squared_error": "½ squared error",
    "euclidean": "mean Euclidean error",
    "log_loss": "log loss",
    "poisson": "½ Poisson deviance",
}


def plot_learning_curves(
    model: Any,
    *,
    metric: str | None = None,
    penalty: bool = False,
    validation_label: str = "validation",
    ax: Axes | None = None,
) -> Axes:
    """Draw the training and validation curves over the epochs, and the epoch that was kept.

    Parameters
    ----------
    model : fitted network, LMS model or perceptron, or a wrapper around one
        Of a multi-start, the start that answers is drawn, or the best if all are averaged.
    metric : str, optional
        "loss", "score", or the name of one of a network's `curve_metrics`. By default the first of
        those, or else "loss". A perceptron's loss is its number of mistakes. An error that spans
        two powers of ten gets a logarithmic axis.
    penalty : bool, default=False
        Whether "loss" also gets a curve of the training error plus the penalty on the weights.
    validation_label : str, default="validation"
        What the legend calls the rows that were not trained on.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes
    """
    constraints.BOOLEAN.check(penalty, "penalty", "plot_learning_curves")
    found = unwrap(model)
    learner = found.model
    recorded = list(getattr(learner, "metric_curves_", ()))
    metric = next(iter(recorded), "loss") if metric is None else metric
    constraints.one_of("loss", "score", *recorded).check(metric, "metric", "plot_learning_curves")
    name, training, validation = _curves(learner, metric)
    if not len(training) and not len(validation):
        kind = type(learner).__name__
        raise TypeError(f"This {kind} has recorded no curve of its {metric}.{advice(learner)}")
    penalised = _read(learner, "loss_curve_") if penalty and metric == "loss" else training

    ax = style.axes(ax)
    for values, label, colour, dashes in [
        (training, "training", style.BLUE, "-"),
        (penalised, "training, with the penalty", style.GREEN, ":"),
        (validation, style.escaped(validation_label), style.ORANGE, "--"),
    ]:
        if len(values) and not (dashes == ":" and np.array_equal(values, training, equal_nan=True)):
            look = {"linestyle": dashes, "color": colour, "marker": "o" * (len(values) < 10)}
            ax.plot(np.arange(1, len(values) + 1), values, label=label, **look)
    if (kept := getattr(learner, "best_epoch_", None)) is not None:
        ax.axvline(kept + 1, color=style.GREY, linewidth=1, label="weights kept")
    # An error falls as training goes on, and a score does not.
    heights = np.concatenate([training, validation])
    heights = heights[np.isfinite(heights)]
    if metric != "score" and len(heights) and 0 < 100 * heights.min() < heights[0]:
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel="epoch", ylabel=name + ", on transformed targets" * bool(found.target_steps))
    style.legend(ax)
    return ax


def _curves(learner: Any, metric: str) -> tuple[str, Floats, Floats]:
    """The axis label, and the training and validation curves, which are empty if not recorded."""
    if metric in getattr(learner, "metric_curves_", ()):
        name, sign = shown_as(metric, learner.curve_metrics)
        both = learner.metric_curves_, learner.validation_metric_curves_
        training, validation = (sign * np.array(curves.get(metric, [])) for curves in both)
        return name, training, validation
    if metric == "score":
        name = shown_as(own_score(learner))[0]
        return name, _read(learner, "score_curve_"), _read(learner, "validation_scores_")
    if hasattr(learner, "mistake_curve_"):  # it has a column for each class
        return "mistakes", np.sum(learner.mistake_curve_, axis=1), np.empty(0)
    name = _LOSSES.get(getattr(learner, "loss", "squared_error"), "loss")
    if not hasattr(learner, "error_curve_"):  # as in scikit-learn's networks
        return f"{name}, with the penalty", _read(learner, "loss_curve_"), np.empty(0)
    return name, _read(learner, "error_curve_"), _read(learner, "validation_loss_curve_")


def _read(learner: Any, attribute: str) -> Floats:
    values = getattr(learner, attribute, None)
    return np.array([] if values is None else values, dtype=float)
