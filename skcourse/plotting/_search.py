"""The validation scores of a search's candidates."""

import math
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats
from skcourse._utils.display import scoring_name
from skcourse.plotting import _style as style
from skcourse.plotting._metrics import own_score, shown_as
from skcourse.plotting._models import inner

_LONGEST_LABEL = 28
_MOST_SCATTERED_VALUES = 8  # with more, candidates that share no values are drawn as points
_DASHES = ("-", "--", "-.", ":")  # one for each curve
_POINTS_PER_CURVE = 3  # times the number of curves; with fewer, a heat map reads better
_FRAME: Any = {"s": 220, "marker": "s", "facecolors": "none", "edgecolors": "black", "lw": 2}
_LETTER, _LINE = 0.09, 0.2  # the inches that text takes up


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
    or failed, is blank. Errors are shown as positive numbers, and brighter is always better.
    A numeric parameter gets a curve instead if it is alone, or a curve for each value of a second
    parameter that has far fewer. Candidates that were drawn from two continuous distributions are
    shown as points.

    Parameters
    ----------
    search : fitted search, or a wrapper around one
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
    search = inner(search, "cv_results_", "search").model
    candidates, best = search.cv_results_["params"], getattr(search, "best_index_", None)
    name, sign, scores = _mean_scores(search, metric)
    x, y = _axes_of(candidates, x, y)
    (across, column), (down, row) = _values(candidates, x), _values(candidates, y)
    are_numbers = all(isinstance(value, float) for value in across + (down if y else []))
    if _suits_curves(across, len(down)):
        ax = style.axes(ax)
        labels = [_curve_label(y, value, candidates) for value in down] if y else [""]
        chosen = None if best is None else (row[best], column[best])
        _draw_curves(ax, np.array(across), sign * _table(scores, row, column), labels, chosen)
        ax.set(xlabel=_short_name(x, candidates), ylabel=name)
        return ax
    if are_numbers and len(across) == len(down) == len(scores) > _MOST_SCATTERED_VALUES:
        ax = style.axes(ax)
        look, cut = _colours(scores, sign)
        coloured = _draw_points(ax, np.take(across, column), np.take(down, row), best)
        coloured.set(array=sign * scores, **look)
    else:
        table, longest = _table(scores, row, column), max(len(_text(value)) for value in across)
        height = min(1.6 + 0.45 * len(down), 5.5) + 0.6 * _LETTER * longest
        ax = style.axes(ax, (max(6.4, 0.62 * min(len(across), 16) + 2), height))
        look, cut = _colours(table, sign)
        coloured = ax.imshow(sign * table, origin="lower", aspect="auto", **look)
        _label_cells(ax, coloured, across, down if y else [])
        if best is not None:
            corner = column[best] - 0.5, row[best] - 0.5
            frame = {"fill": False, "color": "black", "lw": 2.5, "clip_on": False}
            ax.add_patch(Rectangle(corner, 1, 1, **frame))
    label = name.replace(" ", "\n", 1) if style.inches(ax)[1] < _LETTER * len(name) else name
    ax.figure.colorbar(coloured, ax=ax, label=label, extend=cut)
    ax.set(xlabel=_short_name(x, candidates), ylabel=_short_name(y, candidates) if y else "")
    return ax


def _mean_scores(search: Any, metric: str | None) -> tuple[str, int, Floats]:
    """The metric's label, its factor, and each candidate's score, which is NaN if it failed."""
    prefix, scoring = "mean_test_", getattr(search, "scoring", None)
    metrics = [key.removeprefix(prefix) for key in search.cv_results_ if key.startswith(prefix)]
    metric = metric or (search.refit if search.refit in metrics else metrics[0])
    constraints.one_of(*metrics).check(metric, "metric", "plot_search")
    scores = np.asarray(search.cv_results_[prefix + metric], dtype=np.float64)
    if "n_resources" in search.cv_results_:  # a halving search, whose later rounds know better
        keys = [repr(candidate) for candidate in search.cv_results_["params"]]
        last = dict(zip(keys, scores, strict=True))
        scores = np.array([last[key] for key in keys])
    if not np.isfinite(scores).any():
        raise ValueError("No candidate of this search has a finite score to draw.")
    if metric == "score" and not isinstance(scoring, dict):
        metric = own_score(search.estimator) if scoring is None else scoring_name(scoring)
    return *shown_as(metric, scoring), np.where(np.isfinite(scores), scores, np.nan)


def _colours(scores: Floats, sign: int) -> tuple[dict[str, Any], str]:
    """The colour scale, and the end at which it is cut so that outliers do not take it up."""
    worst, lower, upper, best = np.nanpercentile(scores, [0, 25, 75, 100])
    fence = max(worst, lower - 3 * (upper - lower)) if upper > lower else worst
    look = {
        "cmap": "cividis" if sign > 0 else "cividis_r",
        "norm": Normalize(*sorted([sign * fence, sign * best])),
    }
    return look, "neither" if fence == worst else "min" if sign > 0 else "max"


def _table(scores: Floats, row: list[int], column: list[int]) -> Floats:
    """The best score in each cell."""
    table = np.full((max(row) + 1, max(column) + 1), np.nan)
    np.fmax.at(table, (row, column), scores)
    return table


def _suits_curves(across: list[Any], n_curves: int) -> bool:
    if not all(isinstance(value, float) and math.isfinite(value) for value in across):
        return False
    fewest = 2 if n_curves == 1 else _POINTS_PER_CURVE * n_curves
    return n_curves <= len(_DASHES) and len(across) >= fewest


def _curve_label(name: str, value: float | str, candidates: list[dict[str, Any]]) -> str:
    text = _text(value)
    return text if " = " in text else f"{_short_name(name, candidates)} = {text}"


def _draw_curves(
    ax: Axes, x: Floats, table: Floats, labels: list[str], chosen: tuple[int, int] | None
) -> None:
    for k, (heights, label) in enumerate(zip(table, labels, strict=True)):
        look = {"color": style.colour(k), "marker": style.marker(k), "linestyle": _DASHES[k]}
        scored = np.isfinite(heights)
        ax.plot(x[scored], heights[scored], markersize=4, label=label, **look)
    if chosen is not None:
        ax.scatter(x[chosen[1]], table[chosen], label="chosen", **_FRAME)
    if chosen is not None or len(table) > 1:
        style.legend(ax, markerscale=0.6)
    ax.margins(y=0.1)
    ax.set_xscale(_scale(x))
    if ax.get_xscale() == "linear" and not (x % 1).any():
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def _draw_points(ax: Axes, x: Floats, y: Floats, best: int | None) -> Any:
    points = ax.scatter(x, y, s=70, edgecolors=style.INK, linewidths=0.4)
    if best is not None:
        ax.scatter(x[best], y[best], **_FRAME)
    ax.set(xscale=_scale(x), yscale=_scale(y))
    return points


def _scale(values: Floats) -> str:
    """Logarithmic, if most of the values would otherwise crowd at the low end."""
    return "log" if values.min() > 0 and np.median(values) < 0.2 * values.max() else "linear"


def _label_cells(ax: Axes, image: ScalarMappable, across: list[Any], down: list[Any]) -> None:
    """Write as many values and scores as there is room for."""
    (width, height), table = style.inches(ax), np.ma.filled(image.get_array(), np.nan)
    columns, rows = [_text(value) for value in across], [_text(value) for value in down]
    width = 0.82 * width - _LETTER * max(map(len, rows), default=0)  # less the colour bar
    width, height = max(width, 0.5) / table.shape[1], height / table.shape[0]
    is_slanted = _LETTER * (max(map(len, columns)) + 1) > width
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
    step = math.ceil(1.5 * _LINE / width) if is_slanted else 1
    ax.set_xticks(range(0, len(columns), step), columns[::step], **slant)
    step = math.ceil(_LINE / height)
    ax.set_yticks(range(0, len(rows), step), rows[::step])
    texts = {(i, j): f"{table[i, j]:#.3g}".rstrip(".") for i, j in np.argwhere(np.isfinite(table))}
    if 0.75 * _LETTER * max(map(len, texts.values())) < width and height > 0.7 * _LINE:
        for (i, j), text in texts.items():
            ink = "white" if np.mean(image.to_rgba(table[i, j])[:2]) < 0.5 else "black"
            ax.text(j, i, text, ha="center", va="center", color=ink, fontsize=8)


def _axes_of(
    candidates: list[dict[str, Any]], x: str | None, y: str | None
) -> tuple[str, str | None]:
    sizes = {
        name: len(_values(candidates, name)[0])
        for name in dict.fromkeys(name for one in candidates for name in one)
    }
    if not sizes:
        raise ValueError("This search has no parameter to draw.")
    for name, value in [("x", x), ("y", y)]:
        (constraints.NONE | constraints.one_of(*sizes)).check(value, name, "plot_search")
    spare = [name for name in sorted(sizes, key=lambda name: -sizes[name]) if name not in (x, y)]
    x = x or (spare.pop(0) if spare else str(y))
    return x, y or next((name for name in spare if sizes[name] > 1), None)


def _values(candidates: list[dict[str, Any]], name: str | None) -> tuple[list[Any], list[int]]:
    """A parameter's numbers in order, then its other values as text; and each candidate's place."""
    having = [candidate for candidate in candidates if name in candidate]
    usual = {(key, str(value)) for candidate in having for key, value in candidate.items()}
    values = [one[name] if name in one else _instead(one, usual) for one in candidates]
    keys = [float(v) if isinstance(v, Real) and not isinstance(v, bool) else str(v) for v in values]
    distinct: list[Any] = sorted({key for key in keys if isinstance(key, float)})
    distinct += dict.fromkeys(key for key in keys if isinstance(key, str))
    return distinct, [distinct.index(key) for key in keys]


def _instead(candidate: dict[str, Any], usual: set[tuple[str, str]]) -> str:
    """Name a candidate that lacks a parameter by what sets it apart from those that have it."""
    apart = [
        f"{key.rpartition('__')[2]} = {value}"
        for key, value in candidate.items()
        if not isinstance(value, Real) and (key, str(value)) not in usual
    ]
    return apart[0] if apart and usual else "default"


def _text(value: float | str) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 100 <= abs(value) < 1e5 else f"{value:.3g}"
    text, half = " ".join(value.split()), _LONGEST_LABEL // 2
    return style.escaped(text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[-half:]}")


def _short_name(name: str, candidates: list[dict[str, Any]]) -> str:
    """Without the steps that lead to the parameter, unless they tell it from another."""
    last = name.rpartition("__")[2]
    alike = {other for one in candidates for other in one if other.rpartition("__")[2] == last}
    return style.escaped(last if len(alike) == 1 else name)
