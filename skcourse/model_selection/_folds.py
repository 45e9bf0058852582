"""Cutting the data, and whatever comes with each row, into a training part and a held-out part."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, assert_all_finite, get_tags, indexable

from skcourse._core import parameters as rules
from skcourse._core.rows import count_rows
from skcourse._core.types import Indices, Rows

CV = (
    rules.NONE
    | rules.integer(2)
    | rules.Rule(
        "a splitter or a list of (train, test) pairs",
        lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or hasattr(cv, "__iter__")),
    )
)


@dataclass(frozen=True)
class Fold:
    """One split of the data. Nothing is cut until it is asked for."""

    X: Rows
    y: Any
    train: Indices
    test: Indices

    def inputs(self, rows: Indices, pairwise: bool) -> Rows:
        """Those rows of X. Of a precomputed matrix, only the training columns are kept."""
        if not pairwise:
            return take(self.X, rows)
        shape: tuple[int, ...] = getattr(self.X, "shape", ())
        if len(shape) != 2 or shape[0] != shape[1]:
            raise ValueError(
                "A precomputed X must be a square array or sparse matrix, with a row and a "
                f"column for each example. Got {shape or type(self.X).__name__}."
            )
        matrix = self.X if sparse.issparse(self.X) else np.asarray(self.X)
        return matrix[np.ix_(rows, self.train)]

    def targets(self, rows: Indices) -> Any:
        return None if self.y is None else take(self.y, rows)

    def metadata(self, params: Mapping[str, Any], rows: Indices) -> dict[str, Any]:
        """Cut the values that have an entry for each row, and pass the others on whole."""
        n_rows = count_rows(self.X)
        return {
            name: take(indexable(value)[0], rows) if _length(value) == n_rows else value
            for name, value in params.items()
        }


def splittable_targets(estimator: Any, y: Any) -> Any:
    """Refuse the targets on which a splitter or a scorer would stumble before `estimator` could."""
    tags = get_tags(estimator)
    if y is None and tags.target_tags.required:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    if tags.estimator_type != "classifier" or not isinstance(y, np.ndarray):
        return y
    if y.dtype == object and all(isinstance(label, Real) for label in y.flat):
        y = np.array(y.tolist())
    assert_all_finite(y, input_name="y")
    return y


def make_folds(splitter: Any, X: Rows, y: Any, split_params: Mapping[str, Any]) -> list[Fold]:
    """Draw the splits once, so that every model meets the same ones."""
    splits = splitter.split(X, y, **split_params)
    folds = [Fold(X, y, _positions(train), _positions(test)) for train, test in splits]
    if not folds:
        raise ValueError("cv gave no splits. If it is a generator, it may have been used up.")
    return folds


def grouped_splitter(cv: Any, y: Any, classifier: bool) -> Any:
    """Like `check_cv`, but a number of folds gives a splitter that keeps groups whole."""
    splitter = check_cv(cv, y, classifier=classifier)
    if cv is not None and not isinstance(cv, Integral):
        return splitter
    kind = StratifiedGroupKFold if isinstance(splitter, StratifiedKFold) else GroupKFold
    return kind(splitter.n_splits)


def take(values: Rows, rows: Indices) -> Rows:
    return values[rows] if isinstance(values, np.ndarray) else _safe_indexing(values, rows)


def spare_copy(values: Any) -> Any:
    """A copy for an estimator that may overwrite its input, as those with ``copy=False`` do."""
    if isinstance(values, np.ndarray):
        return values.copy(order="K")
    return values.copy() if hasattr(values, "copy") else values


def fit_on(model: Any, X: Rows, y: Any, params: Mapping[str, Any]) -> Any:
    model.fit(*((X,) if y is None else (X, y)), **params)
    return model


def is_pairwise(estimator: Any) -> bool:
    """Whether X is a precomputed matrix, which several of scikit-learn's wrappers do not disclose.

    Those all hand X on as it is. A wrapper from elsewhere may compute the matrix itself, and is
    taken at its word.
    """
    if isinstance(estimator, Pipeline):
        active = [step for _, step in estimator.steps if not is_skipped(step)]
        return any(map(is_pairwise, active[:1]))
    if not hasattr(estimator, "__sklearn_tags__"):
        return False
    if get_tags(estimator).input_tags.pairwise:
        return True
    if not type(estimator).__module__.startswith("sklearn."):
        return False
    params = estimator.get_params(deep=False)
    members = [member for _, member in params.get("estimators") or () if member != "drop"]
    return all(map(is_pairwise, members or [params.get("estimator", params.get("regressor"))]))


def is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def routing_is_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def _positions(rows: Any) -> Indices:
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)


def _length(value: Any) -> int | None:
    if hasattr(value, "shape"):
        return value.shape[0] if value.shape else None
    if isinstance(value, str | Mapping):
        return None
    if hasattr(value, "__len__"):
        return len(value)
    return _length(np.asarray(value)) if hasattr(value, "__array__") else None
