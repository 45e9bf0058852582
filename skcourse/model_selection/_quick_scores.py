"""The commonest scores, for plain columns of answers.

scikit-learn's metrics spend longer on checking their input than a path spends on a candidate.
Anything unusual is left to them: these functions then return None.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from skcourse._core.types import Floats


def quick_score(scoring: Any, model: Any, X: Any, y: Any, weight: Any) -> float | None:
    """What the scorer for `scoring` would give, or None."""
    if scoring is None:
        scoring = _OWN_SCORES.get(getattr(type(model), "score", None))
    if not isinstance(scoring, str) or scoring not in _METRICS:
        return None
    truth = np.asarray(y)
    if truth.ndim != 1 or len(truth) < 2:
        return None
    if weight is not None:
        weight = np.asarray(weight, dtype=float)
        if weight.shape != truth.shape or not 0 < weight.sum() < np.inf:
            return None
    predicted = np.asarray(model.predict(X))
    return _METRICS[scoring](truth, predicted, weight) if predicted.shape == truth.shape else None


def _accuracy(truth: NDArray[Any], predicted: NDArray[Any], weight: Floats | None) -> float | None:
    kind = _label_kind(truth)
    if kind is None or kind != _label_kind(predicted):
        return None
    right = truth == predicted
    if weight is None:
        return int(np.count_nonzero(right)) / len(right)
    return float(np.average(right, weights=weight))


def _label_kind(labels: NDArray[Any]) -> str | None:
    kind = labels.dtype.kind
    if kind == "U" or (kind == "O" and set(map(type, labels)) == {str}):
        return "text"
    is_whole = kind == "f" and np.isfinite(labels).all() and (labels == np.rint(labels)).all()
    return "number" if is_whole or kind in "biu" else None


def _negative_mse(
    truth: NDArray[Any], predicted: NDArray[Any], weight: Floats | None
) -> float | None:
    if truth.dtype.kind not in "iuf" or predicted.dtype != np.float64:
        return None
    with np.errstate(all="ignore"):
        error = float(np.average((truth - predicted) ** 2, weights=weight))
    return -error if np.isfinite(error) else None


def _r2(truth: NDArray[Any], predicted: NDArray[Any], weight: Floats | None) -> float | None:
    residual = _negative_mse(truth, predicted, weight)
    if residual is None:
        return None
    mean = np.average(truth.astype(float), weights=weight)
    total = _negative_mse(truth, np.full(len(truth), mean), weight)
    return 1 - residual / total if total else None


_METRICS = {"accuracy": _accuracy, "neg_mean_squared_error": _negative_mse, "r2": _r2}
_OWN_SCORES = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}
