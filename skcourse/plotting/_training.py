"""The course of an iterative fit."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from skcourse._core import parameters as rules
from skcourse.plotting import _style as style
from skcourse.plotting._models import unwrap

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
    rules.one_of(*_CURVES).check(metric, "metric", "plot_learning_curves")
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
