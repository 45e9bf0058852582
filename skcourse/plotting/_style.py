"""The common look. Colour never carries a meaning alone: a marker, a dash or a word repeats it."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PINK, RED = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00"
GREY, INK = "#777777", "#222222"
_COLOURS = (BLUE, ORANGE, GREEN, PINK, RED, "#56B4E9", "#F0E442")
_MARKERS = "os^DvPX*<>"


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    return pyplot.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def panels(ax: Axes | None, count: int, size: tuple[float, float]) -> list[Axes]:
    """Axes one above another, each of `size` or else sharing the place of `ax`."""
    if ax is None:
        figure = pyplot.figure(figsize=(size[0], count * size[1]), layout="constrained")
        return list(figure.subplots(count, squeeze=False)[:, 0])
    if count == 1:
        return [ax]
    if (place := ax.get_subplotspec()) is None:
        raise ValueError(f"This picture has {count} panels, so ax must come from pyplot.subplots.")
    rows = place.subgridspec(count, 1)
    ax.set_subplotspec(rows[0])
    return [ax, *(ax.figure.add_subplot(rows[k]) for k in range(1, count))]


def inches(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def point_size(n_points: int) -> float:
    """The area of a marker, which shrinks as the picture fills."""
    return float(np.clip(280 / np.sqrt(max(n_points, 1)), 4, 32))


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def pale(strong: str) -> tuple[float, ...]:
    return tuple(0.22 * np.array(to_rgb(strong)) + 0.78)


def escaped(value: Any) -> str:
    """Text that matplotlib shows as it is, where it would read $…$ as mathematics."""
    return str(value).replace("$", r"\$")


def legend(ax: Axes, **options: Any) -> None:
    """A legend that also lists a user's names that begin with an underscore."""
    artists = [*ax.collections, *ax.lines, *ax.patches]
    named = [artist for artist in artists if not str(artist.get_label()).startswith("_child")]
    named = [artist for artist in named if artist.get_label() not in ("", "_nolegend_")]
    labels = [str(artist.get_label()) for artist in named]
    ax.legend(named, labels, **{"fontsize": "small", "framealpha": 0.9, **options})
