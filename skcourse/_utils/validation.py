"""Validation of the data: X, and the label, target and weight that come with each row."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from skcourse._utils.arrays import Floats, Indices, Matrix, Rows, canonical, count_rows, to_dense

_EXACT_IN_FLOAT32 = {"float32", "float16", "int16", "uint16", "int8", "uint8", "bool"}


def check_vectors(
    X: Any,
    estimator: BaseEstimator | None = None,
    *,
    reset: bool = True,
    allow_sparse: bool = True,
    keeps_float32: bool = False,
) -> Matrix:
    """Return `X` as a finite C-ordered float64 array or a canonical CSR matrix.

    An `estimator` records the number and names of the columns, or is held to them. With
    `keeps_float32`, data of that type stay so.
    """
    dtype = np.float32 if keeps_float32 and _is_float32(X) else np.float64
    if (table := _plain_table(X, estimator, reset, allow_sparse)) is not None:
        return _finished(table, dtype, X)
    formats = "csr" if allow_sparse else False
    options = {"accept_sparse": formats, "dtype": dtype, "order": "C", "ensure_all_finite": False}
    try:
        if estimator is None:
            checked = check_array(X, **options)
        else:
            checked = validate_data(estimator, X, reset=reset, **options)
    except (ValueError, TypeError) as error:
        if "could not convert" in str(error) or "must be a string" in str(error):
            _blame_column(X, error)
        raise
    return _finished(checked, dtype, X)


def _finished(table: Matrix, dtype: Any, original: Any) -> Matrix:
    if sparse.issparse(table):
        table = canonical(table).astype(dtype, copy=False)
    else:
        table = np.require(table, dtype, ["C", "A"])
    _check_finite(table, original)
    return table


def _is_float32(X: Any) -> bool:
    if not hasattr(X, "columns"):
        return isinstance(dtype := getattr(X, "dtype", None), np.dtype) and dtype == np.float32
    names = {str(dtype).lower() for dtype in set(getattr(X, "dtypes", ()))}
    return "float32" in names and names <= _EXACT_IN_FLOAT32


def _plain_table(X: Any, estimator: Any, reset: bool, allow_sparse: bool) -> Matrix | None:
    """The numbers of `X` if they and their columns are plainly in order, and otherwise None.

    scikit-learn's validation would find nothing to do, and take longer than a small fit or the
    answer for one row.
    """
    names = getattr(estimator, "feature_names_in_", None)
    if not reset and hasattr(X, "columns") and hasattr(X, "to_numpy") and len(X) == 1:
        if list(X.columns) != list(range(X.shape[1]) if names is None else names):
            return None
        X = X.to_numpy()
    elif names is not None:
        return None
    elif type(X) is list and len(X) == 1 and type(X[0]) is list and all(map(np.isscalar, X[0])):
        X = np.array(X)
    is_known = type(X) is np.ndarray or (allow_sparse and sparse.issparse(X) and X.format == "csr")
    if not is_known or X.ndim != 2 or 0 in X.shape or X.dtype.kind not in "biuf":
        return None
    if estimator is not None and reset:
        estimator.n_features_in_ = X.shape[1]
    return (
        X if estimator is None or getattr(estimator, "n_features_in_", None) == X.shape[1] else None
    )


def check_objects(X: Any, estimator: BaseEstimator | None = None, *, reset: bool = True) -> Rows:
    """Return `X` in a container that `take_rows` can cut, without looking inside the objects."""
    if isinstance(X, str | bytes | dict | set) or not hasattr(X, "__len__"):
        raise TypeError(
            f"X must be a list, array or data frame with one entry for each example. "
            f"Got {type(X).__name__}."
        )
    if count_rows(X) == 0:
        raise ValueError("X has 0 samples, and at least 1 is required.")
    is_table = len(getattr(X, "shape", ())) == 2
    if estimator is not None:
        if reset:
            vars(estimator).pop("n_features_in_", None)
        validate_data(estimator, X, reset=reset, skip_check_array=True, ensure_2d=is_table)
    if is_table:
        return X.tocsr() if sparse.issparse(X) else X
    return np.fromiter(X, dtype=object, count=len(X))


def holds_vectors(X: Any) -> bool:
    """Whether `X` is a table of numbers, as opposed to texts, sets or ragged sequences."""
    if sparse.issparse(X):
        return True
    if isinstance(X, list | tuple) and len(X) and not isinstance(X[0], list | tuple | np.ndarray):
        return False
    try:
        table = np.asarray(X)
    except (ValueError, TypeError):
        return False
    if table.ndim == 2 and table.dtype == object:
        return all(isinstance(cell, Real | np.bool_) for cell in table.flat)
    return table.ndim == 2 and table.dtype.kind in "biufc"


def column_name(X: Any, column: int) -> str:
    return f"column {list(X.columns)[column]!r}" if hasattr(X, "columns") else f"column {column}"


def _check_finite(checked: Matrix, original: Any) -> None:
    values = checked.data if sparse.issparse(checked) else checked
    # One pass, with no temporary array. Only a sum that overflows needs the second test.
    if np.isfinite(np.einsum("i->", values.ravel())) or np.isfinite(values).all():
        return
    first = int(np.argmin(np.isfinite(values)))
    if sparse.issparse(checked):
        row, column = np.searchsorted(checked.indptr, first, "right") - 1, checked.indices[first]
    else:
        row, column = divmod(first, checked.shape[1])
    found = "NaN" if np.isnan(values.flat[first]) else "infinity"
    remedy = "Drop such rows, or fill them in with sklearn.impute.SimpleImputer."
    if checked.shape[0] > 1 and np.isnan(to_dense(checked[:, [column]])).all():
        remedy = "It is empty, as a separator at the end of each line leaves one. Drop that column."
    raise ValueError(
        f"Input X contains {found} in {column_name(original, column)}, first at row {row}. {remedy}"
    )


def require_finite(values: Floats) -> Floats:
    """Pass on kernel values, or sums of them, unless one is NaN or infinite."""
    if not np.isfinite(values).all():
        raise ValueError(
            "The kernel gave NaN or infinity. If it overflowed, scale X (for example with "
            "sklearn.preprocessing.StandardScaler), or lower gamma or degree, or the decay of a "
            "kernel on strings or trees."
        )
    return values


def _blame_column(X: Any, error: Exception) -> None:
    """Raise `error` again with the name of the first column that is not numeric, if any is."""
    table = np.asarray(X, dtype=object)
    for column in range(table.shape[1] if table.ndim == 2 else 0):
        try:
            table[:, column].astype(float)
        except (ValueError, TypeError):
            raise type(error)(
                f"X must hold numbers, and {column_name(X, column)} does not: {error}. "
                "Encode categories first, for example with sklearn.preprocessing.OneHotEncoder."
            ) from error


@dataclass(frozen=True)
class WeightedClasses:
    """Labels and weights, without the classes that have no weight at all."""

    classes: NDArray[Any]  # sorted
    codes: Indices  # each row's position among them; it means nothing for a row without weight
    weight: Floats  # each row's sample weight, set to 0 where its class has a factor of 0
    factors: Floats  # each class's factor

    @property
    def combined(self) -> Floats:
        """Each row's sample weight times its class's factor."""
        return self.weight * self.factors[self.codes]


def weighted_classes(
    y: Any, n_rows: int, sample_weight: Any, class_weight: Any, *, at_least: int = 1
) -> WeightedClasses:
    """Validate all that a classifier's `fit` is told about its rows."""
    classes, codes = check_labels(y, n_rows)
    weight = check_sample_weight(sample_weight, n_rows)
    factors = class_weights(class_weight, classes, codes, weight)
    weight[factors[codes] == 0] = 0.0
    present = np.bincount(codes, weight, len(classes)) > 0
    if present.sum() < at_least:
        raise ValueError(
            f"y needs at least {at_least} classes with a positive sample_weight. "
            f"Got {present.sum()} class: {classes[present].tolist()}."
        )
    codes = (np.cumsum(present) - 1).clip(min=0)[codes]
    return WeightedClasses(classes[present], codes, weight, factors[present])


def check_targets(y: Any, n_rows: int, *, multi_output: bool = False) -> Floats:
    """Return one finite number for each row. With `multi_output`, a table keeps its columns."""
    column = _check_column(y, n_rows, multi_output)
    try:
        return _finite_targets(column.astype(np.float64, order="C"))
    except TypeError as error:
        raise ValueError(f"y must hold numbers: {error}") from error


def check_labels(y: Any, n_rows: int) -> tuple[NDArray[Any], Indices]:
    """Return the sorted classes, and each row's position among them."""
    column = _check_column(y, n_rows)
    if column.dtype == object:
        column = _narrow_labels(column)
    if column.dtype.kind == "f":
        check_classification_targets(_finite_targets(column))
    classes, codes = np.unique(column, return_inverse=True)
    return classes, codes


def check_sample_weight(sample_weight: Any, n_rows: int) -> Floats:
    """Return one finite weight ≥ 0 for each row, in a new array."""
    try:
        weight = np.asarray(1.0 if sample_weight is None else sample_weight).astype(np.float64)
    except (ValueError, TypeError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from error
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weight.shape}, and X needs ({n_rows},).")
    _check_weights(weight, "sample_weight")
    return weight


def class_weights(
    class_weight: dict[Any, float] | str | None,
    classes: NDArray[Any],
    codes: Indices,
    sample_weight: Floats,
) -> Floats:
    """Return a factor for each class. "balanced" gives all classes the same total weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        totals = np.bincount(codes, sample_weight, len(classes))
        share = totals.sum() / np.count_nonzero(totals)
        return np.divide(share, totals, out=np.zeros(len(classes)), where=totals > 0)
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    unnamed = [label for label in labels if label not in class_weight]
    # A fold may lack a class. A stray key beside a class that has none is a typing mistake.
    if unknown and unnamed:
        raise ValueError(f"class_weight names {unknown}, which y lacks, and leaves out {unnamed}.")
    factors = np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
    _check_weights(factors, "class_weight")
    return factors


def _check_weights(weight: Floats, name: str) -> None:
    valid = (weight >= 0) & (weight < np.inf)
    if not valid.all():
        raise ValueError(f"{name} must be finite and not negative. Got {weight[~valid][0]}.")
    if not weight.any():
        raise ValueError(f"Every {name} is zero. At least one weight must be positive.")


def _check_column(y: Any, n_rows: int, allow_table: bool = False) -> NDArray[Any]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        raise TypeError("y must be dense, and this one is a sparse matrix. Use y.toarray().")
    if isinstance(y, set | dict):
        raise TypeError(f"Labels and targets must be a list or an array. Got a {type(y).__name__}.")
    column = np.asarray(y)
    if column.dtype.kind == "U" and isinstance(y, list | tuple):
        _narrow_labels(np.asarray(y, dtype=object).ravel())  # NumPy has turned any NaN into text
    if column.dtype.kind == "c":
        raise ValueError("Complex data not supported in y.")
    if column.ndim != 1 and not (allow_table and column.ndim == 2 and column.shape[1]):
        column = column_or_1d(column, warn=True)
    if len(column) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} and {len(column)}."
        )
    return column


def _finite_targets(y: Floats) -> Floats:
    finite = np.isfinite(y)
    if not finite.all():
        first = tuple(np.argwhere(~finite)[0])
        found = "NaN" if np.isnan(y[first]) else "infinity"
        raise ValueError(f"Input y contains {found}, first at row {first[0]}.")
    return y


def _narrow_labels(labels: NDArray[Any]) -> NDArray[Any]:
    """Keep an object array of strings, and give one of numbers or booleans its own dtype."""
    values = labels.tolist()
    is_text = [isinstance(value, str) for value in values]
    if all(is_text) or all(isinstance(value, bytes) for value in values):
        return labels
    if not any(is_text) and (narrowed := np.array(values)).dtype.kind in "biuf":
        return narrowed
    expected = str if any(is_text) else int | float | np.number | np.bool_
    row = next((row for row, value in enumerate(values) if not isinstance(value, expected)), 0)
    raise ValueError(
        f"Unknown label type: y holds {values[row]!r} at row {row}. "
        "Labels must be all strings or all numbers, with none missing."
    )


def signs(codes: Indices, n_classes: int) -> Floats:
    """Targets of ±1: one column for two classes, and otherwise one for each against the rest."""
    positive = np.arange(n_classes) if n_classes > 2 else np.array([1])
    return np.where(codes[:, None] == positive, 1.0, -1.0)
