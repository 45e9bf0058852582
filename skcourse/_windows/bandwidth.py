"""The rules that choose a Gaussian bandwidth for each column."""

import warnings

import numpy as np

from skcourse._core.progress import Report, silent
from skcourse._core.types import Floats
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
    if rule in ("cv-ls", "cv-ml"):
        if (found := cross_validated(X, weights, rule == "cv-ml", report)) is not None:
            return found
        warnings.warn(
            f"The rows of X are so tied or so sparse that bandwidth={rule!r} has no optimum above "
            "their resolution. 'sheather-jones' is used in its place.",
            stacklevel=6,
        )
        rule = "sheather-jones"
    size = effective_size(weights)
    if rule == "sheather-jones":
        alone = np.array([sheather_jones(column, weights) for column in X.T])
    else:
        spreads = np.array([robust_spread(column, weights, 1.34) for column in X.T])
        alone = _THUMB_FACTORS[rule] * size**-0.2 * spreads
    # These rules see one column at a time. Together, columns need wider windows, by as much as
    # normal data would.
    joint, single = (reference_factor(size, d, "silverman") for d in (X.shape[1], 1))
    return alone * joint / single
