"""Validation of X: rows of numbers, or objects for a kernel that reads them."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from skcourse._core.rows import count_rows, to_dense
from skcourse._core.types import Matrix, Rows


def check_vectors(
    X: Any, estimator: BaseEstimator | None = None, *, reset: bool = True, allow_sparse: bool = True
) -> Matrix:
    """Return `X` as a finite C-ordered float64 array or a canonical CSR matrix.

    An `estimator` records the number and names of the columns, or is held to them.
    """
    if _is_plain_table(X) and (estimator is None or _admits_without_names(X, estimator, reset)):
        checked = np.require(X, np.float64, ["C", "A"])
        _check_finite(checked, X)
        return checked
    formats = "csr" if allow_sparse else False
    options = {"accept_sparse": formats, "dtype": float, "order": "C", "ensure_all_finite": False}
    try:
        if estimator is None:
            checked = check_array(X, **options)
        else:
            checked = validate_data(estimator, X, reset=reset, **options)
    except (ValueError, TypeError) as error:
        if "could not convert" in str(error) or "must be a string" in str(error):
            _blame_column(X, error)
        raise
    if sparse.issparse(checked) and not checked.has_canonical_format:
        checked = checked.copy()
        checked.sum_duplicates()
    _check_finite(checked, X)
    return checked


def _is_plain_table(X: Any) -> bool:
    """scikit-learn's validation would take longer than a small fit, and find nothing to do."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf"


def _admits_without_names(X: Any, estimator: BaseEstimator, reset: bool) -> bool:
    if hasattr(estimator, "feature_names_in_"):
        return False
    if reset:
        estimator.n_features_in_ = X.shape[1]
    return getattr(estimator, "n_features_in_", None) == X.shape[1]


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
