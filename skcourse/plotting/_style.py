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
