"""Fitting another estimator on folds: cutting the data, and addressing weights and groups."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import MetaEstimatorMixin
from sklearn.model_selection import (
    GroupKFold,
    LeaveOneOut,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, assert_all_finite, get_tags, indexable
from sklearn.utils.validation import has_fit_parameter

from skcourse._utils import constraints
from skcourse._utils.arrays import Indices, Rows, count_rows
from skcourse._utils.base import Candidate, Estimator

CV = (
    constraints.NONE
    | constraints.integer(2)
    | constraints.Constraint(
        "a splitter or a list of (train, test) pairs",
        lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or hasattr(cv, "__iter__")),
    )
)

ESTIMATOR = constraints.Constraint(
    "an estimator object, with fit and get_params",
    lambda value: (
        hasattr(value, "fit") and hasattr(value, "get_params") and not isinstance(value, type)
    ),
)


@dataclass(frozen=True)
class Fold:
    """One split of the data. Nothing is cut until it is asked for."""

    X: Rows
    y: Any
    listed_train: Indices | None  # None for all the other rows, as n lists of them are large
    test: Indices
    generators: Candidate | None = None  # the estimator's, as this split left them

    @property
    def train(self) -> Indices:
        if self.listed_train is None:
            return np.delete(np.arange(count_rows(self.X)), self.test)
        return self.listed_train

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


def draw_folds(splitter: Any, X: Rows, y: Any, split_params: Mapping[str, Any]) -> Iterator[Fold]:
    """Yield the splitter's folds, whether it gives positions, masks or slices."""
    fold, n_rows = None, count_rows(X)
    if type(splitter) is LeaveOneOut and n_rows > 1:
        next(splitter.split(X, y, **split_params))  # it checks the lengths, and warns of groups
        yield from (Fold(X, y, None, row) for row in np.arange(n_rows)[:, None])
        return
    for train, test in splitter.split(X, y, **split_params):
        yield (fold := Fold(X, y, _positions(train, n_rows), _positions(test, n_rows)))
    if fold is None:
        raise ValueError("cv gave no splits. If it is a generator, it may have been used up.")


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


def _positions(rows: Any, n_rows: int) -> Indices:
    rows = np.arange(n_rows)[rows] if isinstance(rows, slice) else np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)


def _length(value: Any) -> int | None:
    if hasattr(value, "shape"):
        return value.shape[0] if value.shape else None
    if isinstance(value, str | Mapping):
        return None
    if hasattr(value, "__len__"):
        return len(value)
    return _length(np.asarray(value)) if hasattr(value, "__array__") else None


class Wrapper(MetaEstimatorMixin, Estimator):
    """It takes the input that its `estimator` takes.

    Its `fit` does without `fitting`, whose thread budget would hold an estimator from another
    library to one BLAS thread. It stores nothing until the end instead.
    """

    estimator: Any

    def _store(self, fitted: Mapping[str, Any], model: Any) -> None:
        """Replace the last fit with `fitted`, and with what `model` knows of the columns."""
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            del self.__dict__[name]
        for name in ("n_features_in_", "feature_names_in_", "classes_"):
            if hasattr(model, name) and not hasattr(type(self), name):
                setattr(self, name, getattr(model, name))
        self.__dict__.update(fitted)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if ESTIMATOR.accepts(self.estimator):
            inner = deepcopy(get_tags(self.estimator))
            tags.input_tags, tags.target_tags = inner.input_tags, inner.target_tags
            tags.input_tags.pairwise = is_pairwise(self.estimator)
            tags.estimator_type = inner.estimator_type
            tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
            tags.transformer_tags = inner.transformer_tags
        return tags


def last_step(estimator: Any) -> Any:
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def is_search(estimator: Any) -> bool:
    marks = ("estimator", "cv", "refit", "scoring", "return_train_score")
    return all(hasattr(estimator, name) for name in marks)


def weight_keywords(estimator: Any) -> list[str]:
    """The keywords under which `fit` takes weights. Our wrappers pass them on by themselves."""
    if routing_is_enabled() or isinstance(estimator, Wrapper):
        return ["sample_weight"]
    if is_search(estimator):
        return weight_keywords(estimator.estimator)
    if not isinstance(estimator, Pipeline) or has_fit_parameter(estimator, "sample_weight"):
        return ["sample_weight"]
    *transformers, (last, predictor) = estimator.steps
    weighing = [
        name
        for name, step in transformers
        if hasattr(step, "fit") and has_fit_parameter(step, "sample_weight")
    ]
    return [f"{name}__sample_weight" for name in weighing] + [
        f"{last}__{keyword}" for keyword in weight_keywords(predictor)
    ]


def ranker_keyword(model: Any) -> str | None:
    """The keyword of `fit` for the groups, if `model` ends in a learner of ours that takes them.

    A ranker compares rows only within a group, so the splitter's groups are its own too. With
    metadata routing it has to request them.
    """
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return (keyword := ranker_keyword(last)) and f"{name}__{keyword}"
    is_ranker = isinstance(model, Estimator) and has_fit_parameter(model, "groups")
    return "groups" if is_ranker and not routing_is_enabled() else None
