"""Vapnik's bounds, as formulas."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from skcourse._core import parameters as rules
from skcourse._core.types import Floats
from skcourse.exceptions import InvalidParameterError, VacuousBoundWarning

# Measured diameters and margins carry rounding, which must not push a whole ratio up by one.
_ROUNDING = 1e-9


def vc_confidence(n_samples: ArrayLike, vc_dimension: ArrayLike, delta: ArrayLike = 0.05) -> Any:
    """ε = √((d (ln(2n/d) + 1) − ln(δ/4)) / n), the most by which risk exceeds training error.

    It holds with probability 1 − δ, at once for all classifiers in a class of VC dimension d. It
    is above 1, and says nothing, once d nears n. From d = 2n on it keeps its value there.

    Parameters
    ----------
    n_samples : int or array-like
        n, the number of independent training rows.
    vc_dimension : float or array-like
        d ≥ 0. It may be infinite.
    delta : float or array-like, default=0.05
        δ, the chance that the bound fails.

    Returns
    -------
    float or ndarray
        Arrays broadcast.

    Examples
    --------
    >>> from skcourse.theory import vc_confidence
    >>> round(vc_confidence(100, 3), 6)
    0.447003
    """
    n = _numbers(n_samples, "n_samples", "finite and ≥ 1", lambda n: (n >= 1) & (n < np.inf))
    d = _numbers(vc_dimension, "vc_dimension", "≥ 0", lambda d: d >= 0)
    delta = _numbers(delta, "delta", "strictly between 0 and 1", lambda p: (p > 0) & (p < 1))
    # Sauer's lemma, behind the formula, ends at d = 2n. Past it the formula would fall again.
    d = np.minimum(d, 2 * n)
    epsilon = np.sqrt((d - xlogy(d, d / (2 * n)) - np.log(delta / 4)) / n)
    return epsilon if epsilon.ndim else float(epsilon)


def risk_bound(
    empirical_risk: ArrayLike,
    n_samples: ArrayLike,
    vc_dimension: ArrayLike,
    delta: ArrayLike = 0.05,
) -> Any:
    """R_emp + ε, which the true error rate stays under with probability 1 − δ.

    Parameters
    ----------
    empirical_risk : float or array-like
        R_emp, the share of the training rows that the classifier gets wrong.
    n_samples, vc_dimension, delta
        As in `vc_confidence`.

    Returns
    -------
    float or ndarray

    Warns
    -----
    VacuousBoundWarning
        If a bound is 1 or more.

    Examples
    --------
    >>> from skcourse.theory import risk_bound
    >>> round(risk_bound(0.1, n_samples=10_000, vc_dimension=3), 3)
    0.158
    """
    risk = _numbers(empirical_risk, "empirical_risk", "from 0 to 1", lambda r: (r >= 0) & (r <= 1))
    bound = risk + vc_confidence(n_samples, vc_dimension, delta)
    if bound.size and bound.max() >= 1:
        warn_vacuous(bound.max(), stacklevel=3)
    return bound if bound.ndim else float(bound)


def margin_vc_bound(diameter: float, margin: float, n_features: int | None = None) -> int:
    """min(⌈D² / ρ²⌉, m) + 1, a bound on the VC dimension of hyperplanes with a margin.

    Parameters
    ----------
    diameter : float
        D, of a ball that holds the data, such as ``enclosing_ball(X).diameter``.
    margin : float
        ρ, the full width of the margin, such as a hard-margin `SVC`'s ``margin_``.
    n_features : int, optional
        m, the dimension of the space. By default it is infinite, as for the RBF kernel.

    Returns
    -------
    int

    Examples
    --------
    >>> from skcourse.theory import margin_vc_bound
    >>> margin_vc_bound(diameter=5, margin=2), margin_vc_bound(5, 2, n_features=3)
    (8, 4)
    """
    rules.NON_NEGATIVE.check(diameter, "diameter", "margin_vc_bound")
    rules.POSITIVE.check(margin, "margin", "margin_vc_bound")
    (rules.NONE | rules.integer(1)).check(n_features, "n_features", "margin_vc_bound")
    ratio = float(diameter) / float(margin)
    squared = min(ratio * ratio * (1 - _ROUNDING), n_features or math.inf)
    if squared == math.inf:
        raise ValueError("(diameter / margin)² overflows. Give n_features, which bounds it too.")
    return math.ceil(squared) + 1


def warn_vacuous(bound: float, stacklevel: int) -> None:
    warnings.warn(
        f"The risk bound is vacuous: it is {bound:.3g}, and no error rate exceeds 1. It takes more "
        "rows or a smaller VC dimension. Cross-validation gives an estimate instead.",
        VacuousBoundWarning,
        stacklevel=stacklevel,
    )


def _numbers(value: Any, name: str, wanted: str, accepts: Callable[[Floats], Any]) -> Floats:
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or not accepts(array).all():
        raise InvalidParameterError(f"{name} must be {wanted}. Got {value!r}.")
    return array.astype(np.float64)
