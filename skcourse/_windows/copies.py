"""Which equal rows are copies of one observation, and which are separate ones that tie by chance.

If a row is left out while its copy stays in, the copy predicts it perfectly and the bandwidth
collapses. So copies, whether from whole weights, duplicates or a bootstrap, count as one
observation and leave together. Rounded data have equal rows too, but those are evidence like any
other, and leaving them out together would smooth far too much. The two are told apart by their
number: rounding to a lattice explains only so many ties.
"""

import math

import numpy as np

from skcourse._core.types import Floats, Indices
from skcourse._windows.reference import robust_spread

# Ties count as chance up to this many times the number expected of rounded normal data. Data with
# several modes, or with favourite digits, have two or three times that number.
_CHANCE_FACTOR = 4.0
# A column lies on a lattice if so many of the gaps between its values are equal, within a margin.
_FEWEST_STEPS, _SHARE_OF_STEPS, _MARGIN = 4, 0.05, 1e-3


def count_copies(position: Indices, weights: Floats) -> Floats:
    """How often each distinct row occurs. Whole weights are counts, and any others are not."""
    return np.bincount(position, None if (weights % 1).any() else weights).astype(np.float64)


def count_observations(rows: Floats, copies: Floats) -> Floats:
    """How many separate observations each of the distinct `rows` stands for."""
    ones = np.ones(len(rows))
    if copies.min() == copies.max() or copies.max() > 2**53:
        return ones
    # Repeating the whole sample adds nothing to it.
    counts = copies / np.gcd.reduce(copies.astype(np.int64))
    size = counts.sum()
    tied = counts @ (counts - 1) / (size * (size - 1))
    by_chance = _CHANCE_FACTOR
    for column in rows.T:
        by_chance *= _chance_of_a_tie(column, counts)
        if by_chance < tied:
            return ones
    return counts


def _chance_of_a_tie(column: Floats, counts: Floats) -> float:
    """step · ∫f², for a normal f of the column's spread. It is 0 unless there is a lattice."""
    gaps = np.sort(np.diff(np.unique(column)))
    if len(gaps) == 0:
        return 1.0
    repeats = np.searchsorted(gaps, gaps * (1 + _MARGIN), "right") - np.arange(len(gaps))
    if repeats.max() < min(max(_FEWEST_STEPS, _SHARE_OF_STEPS * len(gaps)), len(gaps) / 2):
        return 0.0
    step = float(gaps[repeats.argmax()])
    return min(step / (2 * math.sqrt(math.pi) * robust_spread(column, counts)), 1.0)
