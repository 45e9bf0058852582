"""The commonest scores of plain columns, without scikit-learn's metrics.

Those spend longer on checking their input than a path spends on a candidate. Each function here
returns None for anything unusual, which is then left to them, with their warnings and errors.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from skcourse._utils.arrays import Floats

_OWN_SCORES = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}

# On a single row, each of these is a power of the error's size.
_ERROR_POWERS = {
    "neg_mean_squared_error": 2,
    "neg_root_mean_squared_error": 1,
    "neg_mean_absolute_error": 1,
    "neg_median_absolute_error": 1,
}


def by_name(scoring: Any) -> dict[str, Any]:
    """The metrics of a `scoring` that has several, and otherwise none."""
    if isinstance(scoring, list | tuple | set):
        return {name: name for name in scoring}
    return scoring if isinstance(scoring, dict) else {}


def quick_score(scoring: Any, model: Any, X: Any, y: Any, weight: Any) -> Any:
    """What the scorer for `scoring` would give. Several metrics share one prediction."""
    names = by_name(scoring) or {"": _own_score(model) if scoring is None else scoring}
    if not all(isinstance(name, str) and name in _METRICS for name in names.values()):
        return None
    truth = np.asarray(y)
    if truth.ndim != 1 or len(truth) < 2:
        return None
    if weight is not None:
        weight = np.asarray(weight, dtype=float)
        if weight.shape != truth.shape or not 0 < weight.sum() < np.inf:
            return None
    predicted = np.asarray(model.predict(X))
    if predicted.shape != truth.shape:
        return None
    scores = {key: _METRICS[name](truth, predicted, weight) for key, name in names.items()}
    return None if None in scores.values() else scores if by_name(scoring) else scores[""]


def row_scores(scoring: Any, model: Any, answers: Mapping[str, Any], y: Any) -> list[Any] | None:
    """What `scoring` would give for each row on its own, from the answers for all, or None."""
    if given := by_name(scoring):
        columns: list[Any] = [row_scores(one, model, answers, y) for one in given.values()]
        if None in columns:
            return None
        return [dict(zip(given, row, strict=True)) for row in zip(*columns, strict=True)]
    if scoring is None:
        if "score_samples" in answers:  # a density's score is their sum
            return answers["score_samples"].tolist()
        scoring = _own_score(model)
    truth, predicted = np.asarray(y), np.asarray(answers.get("predict"))
    if not isinstance(scoring, str) or truth.shape != predicted.shape:
        return None
    if scoring == "accuracy" and truth.ndim == 1 and _accuracy(truth, predicted, None) is not None:
        return (truth == predicted).astype(float).tolist()
    if scoring in _ERROR_POWERS and _negative_mse(truth, predicted, None) is not None:
        errors = np.abs(truth - predicted).reshape(len(truth), -1) ** _ERROR_POWERS[scoring]
        return (-errors.mean(axis=1)).tolist()
    return None


def _own_score(model: Any) -> str | None:
    return _OWN_SCORES.get(getattr(type(model), "score", None))


def _accuracy(truth: NDArray[Any], predicted: NDArray[Any], weight: Floats | None) -> float | None:
    kind = _label_kind(truth)
    if kind is None or kind != _label_kind(predicted):
        return None
    right = truth == predicted
    if weight is None:
        return int(np.count_nonzero(right)) / len(right)
    return float(np.average(right, weights=weight))


def _mean_over_classes(
    formula: Callable[..., Floats], truth: Any, predicted: Any, weight: Floats | None
) -> float | None:
    """The `formula` takes each class's hits, its rows, and the rows that were given its label."""
    if _accuracy(truth, predicted, None) is None:
        return None
    classes, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    weight = np.ones(len(truth)) if weight is None else weight
    real, given = np.split(codes, 2)
    hits = np.bincount(real, weight * (real == given), len(classes))
    n_real, n_given = (np.bincount(part, weight, len(classes)) for part in (real, given))
    is_defined = min(n_real.min(), n_given.min()) > 0 and len(classes) > 1
    return float(formula(hits, n_real, n_given).mean()) if is_defined else None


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
    if _negative_mse(truth, predicted, weight) is None:
        return None
    mean = np.average(truth.astype(float), weights=weight)
    factor = 1.0 if weight is None else weight
    with np.errstate(over="ignore"):
        residual, total = (np.sum(factor * (truth - one) ** 2) for one in (predicted, mean))
    return float(1 - residual / total) if 0 < total < np.inf else None


_METRICS: dict[str, Callable[..., float | None]] = {
    "accuracy": _accuracy,
    "balanced_accuracy": partial(_mean_over_classes, lambda hits, real, given: hits / real),
    "recall_macro": partial(_mean_over_classes, lambda hits, real, given: hits / real),
    "precision_macro": partial(_mean_over_classes, lambda hits, real, given: hits / given),
    "f1_macro": partial(_mean_over_classes, lambda hits, real, given: 2 * hits / (real + given)),
    "neg_mean_squared_error": _negative_mse,
    "r2": _r2,
}
