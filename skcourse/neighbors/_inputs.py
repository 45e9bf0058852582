"""What a k-NN estimator takes as X under each `metric`, and the index that it builds on it."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from skcourse._utils import constraints
from skcourse._utils.arrays import (
    Floats,
    Indices,
    Matrix,
    Rows,
    count_rows,
    dense_if_cheaper,
    take_rows,
    to_dense,
)
from skcourse._utils.validation import check_objects, check_vectors, column_name, holds_vectors
from skcourse.neighbors._dense import Method
from skcourse.neighbors._metrics import METRICS, SPARSE_METRICS, build_index
from skcourse.neighbors._search import Converted, Index, PrecomputedIndex

if TYPE_CHECKING:
    from skcourse.kernels import Kernel

_NAMED_POWERS = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
_EXACT_BELOW = 2**53

_PROBES = 3
_PROBED_NEIGHBORS = 32


def is_kernel(metric: Any) -> TypeGuard["Kernel"]:
    """A metric that has a name should not cost the import of all the kernels."""
    if isinstance(metric, str):
        return False
    from skcourse.kernels import Kernel

    return isinstance(metric, Kernel)


def _is_rbf(metric: Any) -> bool:
    if not is_kernel(metric):
        return False
    from skcourse.kernels import RBF

    return type(metric) is RBF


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
        if not callable(parameters.get("func")):
            raise ValueError("metric='pyfunc' needs a function in metric_params['func'].")
        return parameters.pop("func"), parameters
    if metric not in ("minkowski", "p"):
        return metric, parameters
    p, w = parameters.pop("p", p), parameters.pop("w", None)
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
    is_native = isinstance(metric, str) and metric in SPARSE_METRICS
    return check_vectors(X, estimator, reset=reset, keeps_float32=reset and is_native)


def index_for(
    X: Rows, rows: Indices | None, metric: Any, parameters: Mapping[str, Any], method: Method
) -> Index:
    """An index over the given `rows` of the training set, or over all of them."""
    if metric == "precomputed":
        return PrecomputedIndex(np.arange(X.shape[0]) if rows is None else rows)
    X = X if rows is None else take_rows(X, rows)
    if _is_rbf(metric):
        return build_index(X, method=method)  # see `true_distances`
    if is_kernel(metric) and metric.requires_vector_input:
        return Converted(build_index(dense_if_cheaper(X), metric, method=method), dense_if_cheaper)
    return build_index(X, metric, parameters, method)


def true_distances(metric: Any, X: Rows, searched: Floats) -> Floats:
    """The metric's distances, from those that `index_for` ranks by. Infinity marks a missing row.

    Under `RBF` all far rows lie at √2 in floating point. They are ranked, and their ties are
    judged, by the Euclidean distance, which still tells them apart.
    """
    if not _is_rbf(metric):
        return searched
    from skcourse.kernels._vectors import gamma_for

    with np.errstate(over="ignore"):
        induced = np.sqrt(-2 * np.expm1(-gamma_for(metric.gamma, X) * searched**2))
    return np.where(searched < np.inf, induced, np.inf)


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
