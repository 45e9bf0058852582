"""The rows that a network learns from: their inputs, targets and weights."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skcourse._utils.arrays import Floats, Indices, Matrix, take_rows, to_dense
from skcourse._utils.copies import distinct_rows
from skcourse._utils.display import users_stacklevel
from skcourse._utils.validation import (
    check_labels,
    check_sample_weight,
    check_targets,
    check_vectors,
)

_EXACT_IN_FLOAT32 = {"float32", "float16", "int16", "uint16", "int8", "uint8", "bool"}

# Scales are compared on about so many rows, and on no fewer than the second number.
_SAMPLE_ROWS, _FEWEST_ROWS = 256, 10


@dataclass(frozen=True)
class Data:
    X: Matrix
    targets: Floats  # two-dimensional
    weight: Floats

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def codes(self) -> Indices:
        """Each row's class."""
        return self.targets[:, 0].astype(np.intp)

    def weighted(self, factors: Floats) -> "Data":
        """The same rows, with each weight multiplied by the factor of its class."""
        weight = self.weight * factors[self.codes]
        if not weight.any():
            raise ValueError("class_weight leaves no row of y with a positive weight.")
        return Data(self.X, self.targets, weight)

    def take(self, rows: Indices) -> "Data":
        return Data(take_rows(self.X, rows), self.targets[rows], self.weight[rows])

    def without_weightless_rows(self) -> "Data":
        return self if self.weight.all() else self.take(np.flatnonzero(self.weight))

    def merged(self) -> "Data":
        """Equal rows as one, in an order that depends on their content alone.

        Line searches and sign tests magnify rounding errors. After this step they cannot tell a
        weight of k from k copies.
        """
        if self.weight.min() < 0:  # such a row stands for no copies
            return self
        distinct = distinct_rows(self.X, self.targets, self.weight)
        return Data(
            take_rows(self.X, distinct.first), self.targets[distinct.first], distinct.weight
        )

    def split(
        self, fraction: float, stratify: bool, random: np.random.RandomState
    ) -> tuple["Data", "Data"]:
        """The training rows, and a `fraction` of all rows for validation."""
        from sklearn.model_selection import train_test_split  # slow to import, and seldom needed

        advice = "Change validation_fraction, or pass X_val and y_val to fit."
        problem = f"early_stopping cannot hold out {fraction} of n_samples={len(self)} rows"
        labels = self.targets[:, 0] if stratify else None
        try:
            training, validation = train_test_split(
                np.arange(len(self)), test_size=fraction, stratify=labels, random_state=random
            )
        except ValueError as error:
            raise ValueError(f"{problem}: {str(error).rstrip('.')}. {advice}") from error
        if len(validation) < 2:
            raise ValueError(f"{problem}: the validation set is too small. {advice}")
        return self.take(training), self.take(validation)


def check_inputs(X: Any, estimator: BaseEstimator, *, reset: bool) -> Matrix:
    """As `check_vectors`, but float32 stays float32."""
    if not reset and (checked := _plain_query(X, estimator)) is not None:
        return checked
    if not _is_float32(X):
        return check_vectors(X, estimator, reset=reset)
    options = {"accept_sparse": "csr", "order": "C", "ensure_all_finite": False}
    checked = validate_data(estimator, X, reset=reset, dtype=np.float32, **options)
    if not _is_finite(checked):
        check_vectors(X)  # which names the row and the column
    return checked


def check_weights(sample_weight: Any, n_rows: int) -> Floats:
    """As `check_sample_weight`, but scikit-learn's networks take some negative weights too."""
    given = np.asarray(1.0 if sample_weight is None else sample_weight)
    if given.dtype.kind not in "if" or not (given < 0).any():
        return check_sample_weight(sample_weight, n_rows)
    weight = check_sample_weight(np.abs(given), n_rows) * np.sign(given)
    if weight.sum() <= 0:
        raise ValueError(f"sample_weight must have a positive total. Got {weight.sum():g}.")
    warnings.warn(
        "sample_weight is negative for some rows, so the loss may have no lower bound.",
        stacklevel=users_stacklevel(),
    )
    return weight


def _plain_query(X: Any, estimator: BaseEstimator) -> Matrix | None:
    """Return finite rows with the fitted columns, or None if `X` needs a closer look.

    scikit-learn's validation takes longer than a small network does on one row.
    """
    names = getattr(estimator, "feature_names_in_", None)
    if hasattr(X, "columns") and hasattr(X, "to_numpy") and X.shape[0] == 1:
        columns = list(X.columns)
        if columns != list(range(len(columns)) if names is None else names):
            return None
        X = X.to_numpy()
    elif names is not None:
        return None
    elif type(X) is list:
        try:
            X = np.array(X)
        except ValueError:
            return None
    is_dense, width = type(X) is np.ndarray, getattr(estimator, "n_features_in_", None)
    if not is_dense and not (sparse.issparse(X) and X.format == "csr"):
        return None
    if X.shape[1:] != (width,) or not X.shape[0] or X.dtype.kind not in "biuf":
        return None
    dtype = np.float32 if X.dtype == np.float32 else np.float64
    X = np.require(X, dtype, ["C", "A"]) if is_dense else X.astype(dtype, copy=False)
    return X if _is_finite(X) else None


def _is_finite(X: Matrix) -> bool:
    values = X if isinstance(X, np.ndarray) else X.data
    return math.isfinite(values.min(initial=0)) and math.isfinite(values.max(initial=0))


def _is_float32(X: Any) -> bool:
    if not hasattr(X, "columns"):
        return isinstance(dtype := getattr(X, "dtype", None), np.dtype) and dtype == np.float32
    names = {str(dtype).lower() for dtype in set(getattr(X, "dtypes", ()))}
    return "float32" in names and names <= _EXACT_IN_FLOAT32


def on_another_scale(training: Matrix, validation: Matrix) -> bool:
    """Whether the validation rows seem to have missed a scaler that the training rows went through.

    A column is out of scale if most of its validation values lie outside the training range, or if
    they all fit in a third of the training values' interquartile range. Chance and drift do that
    to a few columns, so half of them must agree, unless one is off by many times its range.
    """
    if sparse.issparse(training) or sparse.issparse(validation):  # no scaler moves their zeros
        training, validation = (sparse.csr_array(X).data[:, None] for X in (training, validation))
    if len(training) < _FEWEST_ROWS or not len(validation):
        return False
    low, high = training.min(axis=0), training.max(axis=0)
    is_sample_large = len(validation) >= _FEWEST_ROWS
    with np.errstate(over="ignore", invalid="ignore"):
        width, span = np.ptp(validation, axis=0), high - low
        training, validation = (X[:: -(-len(X) // _SAMPLE_ROWS)] for X in (training, validation))
        excess = np.median(np.maximum(low - validation, validation - high), axis=0)
        lower, upper = np.percentile(training, [25, 75], axis=0)
        is_off = (excess > 0) | ((width > 0) & (3 * width < upper - lower))
        is_far, varies = excess > 10 * span, span > 0
    return bool(
        is_far[varies].any() or (is_sample_large and 2 * is_off[varies].sum() >= varies.sum() > 0)
    )


def is_table(y: Any) -> bool:
    """Whether `y` has more than one column."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


def check_flags(y: Any, n_rows: int, n_labels: int) -> Floats:
    """Return a 0 or a 1 for each row and label. Any one whole number may stand in for the 1."""
    wanted = f"y must have {n_labels} columns, with a 0 or 1 for each label"
    table = np.asarray(to_dense(y))
    if table.shape[1:] != (n_labels,):
        raise ValueError(f"{wanted}. Its shape is {table.shape}.")
    yes = table.flat[np.argmax(table != 0)] if table.dtype.kind in "iuf" and table.size else 1
    yes = yes if float(yes).is_integer() and (table == 0).any() else 1
    if not (is_flag := (table == 0) | (table == yes)).all():
        raise ValueError(
            f"Unknown label type: {wanted}, and it holds {table[~is_flag].tolist()[0]!r}. For "
            "several outputs with many classes, use sklearn.multioutput.MultiOutputClassifier."
        )
    return check_targets(table != 0, n_rows, multi_output=True)


def positions_among(classes: Any, y: Any, weight: Floats, class_weight: Any) -> Floats:
    """Return a column with each row's position in `classes`. Only a weightless row may lack one.

    The rows of a class that `class_weight` switches off lose their weight, in place.
    """
    labels, codes = check_labels(y, len(weight))
    if isinstance(class_weight, dict):
        weight *= np.array([class_weight.get(label) != 0 for label in labels.tolist()])[codes]
    known = {label: position for position, label in enumerate(classes.tolist())}
    positions = np.array([known.get(label, -1) for label in labels.tolist()])[codes]
    if (is_new := (positions < 0) & (weight != 0)).any():
        raise ValueError(
            f"y has the classes {labels[np.unique(codes[is_new])].tolist()}, for which the network "
            f"has no output. Its classes_ are {classes.tolist()}."
        )
    return positions.clip(min=0).astype(float)[:, None]
