"""Scores that scikit-learn lacks. Its own are offered here too."""

from typing import Any

import numpy as np
from sklearn.metrics import make_scorer

from skcourse._compat.aliases import with_sklearn_names
from skcourse._utils.arrays import count_rows
from skcourse._utils.validation import check_sample_weight, check_targets

__all__ = ["mean_euclidean_error", "neg_mean_euclidean_error"]
__getattr__ = with_sklearn_names(__name__)


def mean_euclidean_error(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Return the mean of ‖y − ŷ‖ over the rows, where each row holds several targets.

    It is in the units of the targets. With one target it is the mean absolute error.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_targets)
        The targets and their predictions.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of k counts as k copies of the row.

    Examples
    --------
    >>> from skcourse.metrics import mean_euclidean_error
    >>> mean_euclidean_error([[0, 0], [1, 1]], [[3, 4], [1, 1]])
    2.5
    """
    if not (n_rows := count_rows(y_true)) or n_rows != count_rows(y_pred):
        raise ValueError(
            f"y_true and y_pred need the same number of rows, and at least one. "
            f"Got {n_rows} and {count_rows(y_pred)}."
        )
    true, predicted = (
        check_targets(y, n_rows, multi_output=True).reshape(n_rows, -1) for y in (y_true, y_pred)
    )
    if true.shape != predicted.shape:
        raise ValueError(
            f"y_true has {true.shape[1]} targets, and y_pred has {predicted.shape[1]}."
        )
    errors = np.hypot.reduce(true - predicted, axis=1, initial=0.0)
    return float(np.average(errors, weights=check_sample_weight(sample_weight, n_rows)))


#: Minus `mean_euclidean_error`, for the `scoring` of a search, which takes higher for better.
neg_mean_euclidean_error = make_scorer(mean_euclidean_error, greater_is_better=False)
