"""What a k-NN estimator takes as X under each `metric`."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import validate_data

from skcourse._spatial.metrics import METRICS, SPARSE_METRICS, function_of, is_kernel
from skcourse._utils import constraints
from skcourse._utils.arrays import (
    Matrix,
    Rows,
    count_rows,
    take_rows,
    to_dense,
)
from skcourse._utils.display import warn
from skcourse._utils.validation import check_objects, check_vectors, column_name, holds_vectors

_NAMED_POWERS = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
_EXACT_BELOW = 2**53

_PROBES = 3
_PROBED_NEIGHBORS = 32


def _is_distance_metric(metric: Any) -> bool:
    from sklearn.metrics import DistanceMetric

    return isinstance(metric, DistanceMetric)


METRIC_CONSTRAINT = (
    constraints.one_of(*sorted([*METRICS, "precomputed", "pyfunc"]))
    | constraints.Constraint("a skcourse.kernels.Kernel", is_kernel)
    | constraints.CALLABLE
    | constraints.Constraint("a sklearn.metrics.DistanceMetric", _is_distance_metric)
)


def effective_metric(
    metric: Any, p: float | None, metric_params: Mapping[str, Any] | None
) -> tuple[Any, dict[str, Any]]:
    """Give a Minkowski metric its special name where it has one, and copy a kernel."""
    parameters = dict(metric_params or {})
    if is_kernel(metric):
        if parameters:
            raise ValueError("A kernel takes no metric_params. Set its own, as in metric__gamma.")
        return clone(metric), parameters
    if metric == "pyfunc":
        return function_of(parameters)
    if metric not in ("minkowski", "p"):
        return metric, parameters
    p, w = parameters.pop("p", p), parameters.pop("w", None)
    if p is None:
        raise ValueError("The Minkowski metric needs a number p > 0. Got p=None.")
    if w is None and isinstance(p, Real) and float(p) in _NAMED_POWERS:
        return _NAMED_POWERS[float(p)], parameters
    return "minkowski", {**parameters, "p": p, "w": w}


@dataclass(frozen=True)
class Settings:
    """The values that name a metric, kept in order to notice when a user changes one."""

    values: tuple[Any, ...]

    @classmethod
    def of(cls, metric: Any, parameters: Mapping[str, Any] | None, *others: Any) -> "Settings":
        return cls((metric, *others, *chain.from_iterable((parameters or {}).items())))

    def equal(self, other: "Settings") -> bool:
        return len(self.values) == len(other.values) and all(map(_same, self.values, other.values))


def _same(a: Any, b: Any) -> bool:
    return a is b or (np.isscalar(a) and np.isscalar(b) and bool(a == b))


def reads_objects(metric: Any, X: Any) -> bool:
    """Whether the training set `X` is to be taken as symbols or objects, and not as numbers."""
    if is_kernel(metric):
        return not metric.requires_vector_input
    if metric == "hamming":
        return not holds_vectors(X) or _may_round(X)
    return callable(metric) and not holds_vectors(X)


def _may_round(X: Any) -> bool:
    """Whether float64 could confuse two whole numbers in `X`, as it does 64-bit identifiers."""
    if sparse.issparse(X) or (table := np.asarray(X)).dtype.kind == "c" or not table.size:
        return False
    return bool(_EXACT_BELOW <= max(float(table.max()), -float(table.min())) < np.inf)


def check_rows(X: Any, metric: Any, objects: bool, estimator: BaseEstimator, reset: bool) -> Rows:
    """Validate `X` as the kind of input that `metric` reads."""
    if is_kernel(metric):
        from skcourse.kernels._expansion import check_examples

        return check_examples(X, metric, estimator, reset=reset)
    if objects:
        return _check_objects(X, estimator, reset, are_symbols=metric == "hamming")
    if metric == "nan_euclidean":
        options = {"dtype": float, "order": "C", "ensure_all_finite": "allow-nan"}
        return validate_data(estimator, X, reset=reset, **options)
    if metric == "precomputed":
        _check_distances(check_vectors(X), is_training=reset)
    is_native = isinstance(metric, str) and metric in SPARSE_METRICS and type(X) is np.ndarray
    return check_vectors(X, estimator, reset=reset, keeps_float32=reset and is_native)


def taken_parameters(metric: Any, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the metric reads. A grid over metrics may give the same ones to all."""
    taken = METRICS.get(metric, parameters) if isinstance(metric, str) else parameters
    return {key: value for key, value in parameters.items() if key in taken}


def _check_distances(X: Matrix, is_training: bool) -> None:
    if is_training and X.shape[0] != X.shape[1]:
        raise ValueError(f"Precomputed distances must be a square matrix. X has shape {X.shape}.")
    if (X.data if sparse.issparse(X) else X).min(initial=0.0) < 0:
        raise ValueError("Negative values in data: X must hold distances, which are ≥ 0.")


def _check_objects(X: Any, estimator: BaseEstimator, reset: bool, are_symbols: bool) -> Rows:
    """An array of objects: a table if `X` is one, and otherwise one entry for each example."""
    if are_symbols and isinstance(X, list | tuple) and X and not isinstance(X[0], str | bytes):
        X = np.array(X, dtype=object)
    checked = check_objects(X, estimator, reset=reset)
    if hasattr(checked, "iloc"):
        checked = checked.astype(object)  # or whole numbers beside floats would become floats
    elif hasattr(checked, "iter_rows") and are_symbols:  # polars, likewise
        checked = list(checked.iter_rows())
    array = np.asarray(to_dense(checked), dtype=object)
    if are_symbols and array.ndim == 2:
        if not array.shape[1]:
            raise ValueError("X has 0 columns, and at least 1 is required.")
        for position, column in enumerate(array.T.tolist()):
            _check_symbols(column, column_name(X, position))
    return array


def _check_symbols(column: list[Any], name: str) -> None:
    try:
        symbols = set(column)
    except TypeError as error:
        raise TypeError(f"X must hold symbols, and {name} does not: {error}.") from error
    for symbol in symbols:
        # NaN and NaT differ from themselves, and pandas' NA does not even say.
        if symbol is None or not isinstance(same := symbol == symbol, bool | np.bool_) or not same:
            raise ValueError(
                f"Input X contains a missing value ({symbol!r}) in {name}. Drop such rows, or "
                "give the gaps a symbol of their own with sklearn.impute.SimpleImputer."
            )


def is_fitted_search(X: Any) -> bool:
    """Asked of the class, as a data frame has an attribute for each of its columns."""
    return any(hasattr(type(X), name) for name in ("kneighbors", "radius_neighbors", "get_arrays"))


def warn_of_another_metric(search: Any, rows: Rows, own_query: Any) -> None:
    """scikit-learn may go on using the metric of `search`. A tree does not say which that is.

    So compare its distances from a few rows with those of ``own_query(those rows, k)``.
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
    if not np.allclose(own_query(probes, k)[0], theirs, rtol=1e-2, atol=1e-2 * theirs.max()):
        warn(
            f"X is a {type(search).__name__} that measures distances differently from this "
            "estimator. Only its rows are used. To measure as it does, set metric and p to match.",
        )
