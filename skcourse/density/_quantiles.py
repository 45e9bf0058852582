"""Quantiles of a distribution in one column, by Newton's method inside a bracket."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skcourse._utils.arrays import Floats, Indices
from skcourse._utils.threads import checkpoint

_MOST_STEPS = 2200  # enough halvings to cross the whole range of floats


def check_levels(levels: Any) -> Floats:
    try:
        found = np.asarray(levels, dtype=np.float64)
    except (ValueError, TypeError):
        found = np.array(np.nan)
    if not np.all((found >= 0) & (found <= 1)):
        raise ValueError(f"levels must be probabilities, from 0 to 1. Got {levels!r}.")
    return found


def invert_cdf(
    evaluate: Callable[[Floats, Indices], tuple[Floats, Floats]],
    levels: Floats,
    bracket: tuple[Floats, Floats],
    start: Floats,
    tolerance: float,
) -> Floats:
    """For each level, the x in its bracket at which the mass to the left reaches that level.

    `evaluate(x, places)` gives that mass and the density, for the levels at these places.
    """
    (low, high), found = bracket, start.copy()
    places: Indices = np.arange(len(levels))
    step = high - low
    for _ in range(_MOST_STEPS):
        if len(places) == 0:
            break
        checkpoint()
        x = found[places]
        mass, density = evaluate(x, places)
        excess = mass - levels[places]
        low, high = np.where(excess < 0, x, low), np.where(excess < 0, high, x)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            newton = x - excess / density
        # Between modes and in the tails, Newton's steps overshoot or creep, and halving is faster.
        is_good = (low <= newton) & (newton <= high) & (np.abs(newton - x) <= step / 2)
        found[places] = np.where(is_good, newton, low / 2 + high / 2)
        step = np.abs(found[places] - x)
        going = step > tolerance
        places, low, high, step = places[going], low[going], high[going], step[going]
    return found
