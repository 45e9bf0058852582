"""A fitted neighbours model, `KDTree` or `BallTree` given as X, which stands for its rows."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skcourse._core.rows import count_rows, take_rows
from skcourse._core.types import Rows

_PROBES = 3
_PROBED_NEIGHBORS = 32


def is_fitted_search(X: Any) -> bool:
    """Asked of the class, as a data frame has an attribute for each of its columns."""
    return any(hasattr(type(X), name) for name in ("kneighbors", "radius_neighbors", "get_arrays"))


def rows_of(search: Any) -> Rows:
    if hasattr(search, "get_arrays"):
        return np.asarray(search.get_arrays()[0])
    check_is_fitted(search)
    # scikit-learn has no public name for the rows of a fitted model.
    rows = getattr(search, "_rows", getattr(search, "_fit_X", None))
    if rows is None:
        raise TypeError(f"X is a {type(search).__name__} that hides its rows. Pass them instead.")
    return np.asarray(rows) if type(rows).__name__.endswith("memoryviewslice") else rows


def warn_of_another_metric(search: Any, rows: Rows, distances_from: Any) -> None:
    """scikit-learn may go on using the metric of `search`. A tree does not say which that is.

    So compare its distances from a few rows with ``distances_from(those rows, k)``.
    """
    query = getattr(search, "kneighbors", None) or getattr(search, "query", None)
    if query is None:
        return
    n_rows = count_rows(rows)
    probes = take_rows(rows, np.linspace(0, n_rows - 1, _PROBES).astype(np.intp))
    k = min(_PROBED_NEIGHBORS, n_rows)
    with warnings.catch_warnings(action="ignore"):  # the probes have no column names
        try:
            theirs = query(probes, k)[0]
        except ValueError:  # it has fewer neighbours to give, for their weights or in its graph
            return
    # Loosely, as they may come from float32 products.
    if not np.allclose(distances_from(probes, k), theirs, rtol=1e-2, atol=1e-2 * theirs.max()):
        warnings.warn(
            f"X is a {type(search).__name__} that measures distances differently from this "
            "estimator. Only its rows are used. To measure as it does, set metric and p to match.",
            stacklevel=5,
        )
