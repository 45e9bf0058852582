"""The rows that a network learns from: their inputs, targets and weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skcourse._utils.arrays import Floats, Indices, Matrix, take_rows, to_dense
from skcourse._utils.copies import distinct_rows
from skcourse._utils.display import warn
from skcourse._utils.validation import (
    check_labels,
    check_sample_weight,
    check_targets,
)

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


def check_weights(sample_weight: Any, n_rows: int) -> Floats:
    """As `check_sample_weight`, but scikit-learn's networks take some negative weights too."""
    given = np.asarray(1.0 if sample_weight is None else sample_weight)
    if given.dtype.kind not in "if" or not (given < 0).any():
        return check_sample_weight(sample_weight, n_rows)
    weight = check_sample_weight(np.abs(given), n_rows) * np.sign(given)
    if weight.sum() <= 0:
        raise ValueError(f"sample_weight must have a positive total. Got {weight.sum():g}.")
    warn(
        "sample_weight is negative for some rows, so the loss may have no lower bound.",
    )
    return weight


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
