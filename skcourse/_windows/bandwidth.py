"""The rules that choose a Gaussian bandwidth for each column."""

import warnings

import numpy as np

from skcourse._core.pairwise import as_float64
from skcourse._core.progress import Report, silent
from skcourse._core.ranks import find_distinct
from skcourse._core.types import Floats
from skcourse._windows.copies import count_copies, count_observations
from skcourse._windows.cross_validation import cross_validated
from skcourse._windows.plug_in import sheather_jones
from skcourse._windows.reference import (
    effective_size,
    normal_reference,
    reference_factor,
    robust_spread,
)

RULES = ("scott", "silverman", "nrd0", "nrd", "sheather-jones", "cv-ls", "cv-ml")

_THUMB_FACTORS = {"nrd0": 0.9, "nrd": 1.06}


def gaussian_bandwidths(rule: str, X: Floats, weights: Floats, report: Report = silent) -> Floats:
    """Apply one of `RULES` to rows with positive weights, in which no column is constant."""
    if rule in ("scott", "silverman"):
        return normal_reference(X, weights, rule)
    if rule in _THUMB_FACTORS:
        size = effective_size(weights)
        spreads = np.array([robust_spread(column, weights, 1.34) for column in X.T])
        return _together(_THUMB_FACTORS[rule] * size**-0.2 * spreads, size)
    # The other rules look at pairs of rows, and a row makes no pair with its own copy.
    distinct, position = find_distinct(X)
    rows, shares = X[distinct], as_float64(np.bincount(position, weights / weights.sum()))
    observations = count_observations(rows, count_copies(position, weights))
    size = 1 / float(shares @ (shares / observations))  # Kish's number of observations
    if rule != "sheather-jones":
        found = cross_validated(rows, size * shares, observations, rule == "cv-ml", report)
        if found is not None:
            return found
        warnings.warn(
            f"The rows of X are so tied or so sparse that bandwidth={rule!r} has no optimum above "
            "their resolution. 'sheather-jones' is used in its place.",
            stacklevel=6,
        )
    alone = [sheather_jones(column, size * shares) for column in rows.T]
    return _together(np.array(alone), size)


def _together(alone: Floats, size: float) -> Floats:
    """Widen bandwidths that were chosen one column at a time, by as much as normal data need."""
    joint, single = (reference_factor(size, d, "silverman") for d in (len(alone), 1))
    return alone * joint / single
