"""Targets as the output units want them."""

from typing import Any

import numpy as np

from skcourse._core.rows import to_dense
from skcourse._core.targets import check_labels, check_targets
from skcourse._core.types import Floats


def is_table(y: Any) -> bool:
    """Whether `y` has more than one column."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


def check_flags(y: Any, n_rows: int, n_labels: int) -> Floats:
    """Return a 0 or a 1 for each row and label."""
    wanted = f"y must have {n_labels} columns, with a 0 or 1 for each label"
    table = np.asarray(to_dense(y))
    if table.shape[1:] != (n_labels,):
        raise ValueError(f"{wanted}. Its shape is {table.shape}.")
    if not (is_flag := (table == 0) | (table == 1)).all():
        raise ValueError(
            f"Unknown label type: {wanted}, and it holds {table[~is_flag].tolist()[0]!r}. For "
            "several outputs with many classes, use sklearn.multioutput.MultiOutputClassifier."
        )
    return check_targets(table, n_rows, multi_output=True)


def positions_among(classes: Any, y: Any, weight: Floats, class_weight: Any) -> Floats:
    """Return a column with each row's position in `classes`. Only a weightless row may lack one.

    The rows of a class that `class_weight` switches off lose their weight, in place.
    """
    labels, codes = check_labels(y, len(weight))
    if isinstance(class_weight, dict):
        weight *= np.array([class_weight.get(label) != 0 for label in labels.tolist()])[codes]
    known = {label: position for position, label in enumerate(classes.tolist())}
    positions = np.array([known.get(label, -1) for label in labels.tolist()])[codes]
    if (is_new := (positions < 0) & (weight > 0)).any():
        raise ValueError(
            f"y has the classes {labels[np.unique(codes[is_new])].tolist()}, for which the network "
            f"has no output. Its classes_ are {classes.tolist()}."
        )
    return positions.clip(min=0).astype(float)[:, None]
