"""Looking inside wrappers, and asking a model about a grid of points."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skcourse._utils.arrays import Floats, to_dense
from skcourse._utils.validation import check_vectors
from skcourse.model_selection._multi_start import MultiStart
from skcourse.model_selection._results import ranks
from skcourse.plotting._style import escaped


@dataclass
class Inner:
    """An estimator inside wrappers, with the transformers of X and of y, the outermost first."""

    model: Any
    steps: list[Any] = field(default_factory=list)
    target_steps: list[Any] = field(default_factory=list)
    answers_alone: bool = True  # and not as one of several starts that are averaged

    def transform(self, X: Any) -> Any:
        for step in self.steps:
            X = step.transform(X)
        return X

    def restore(self, predictions: Floats) -> Floats:
        """Predictions of one target, in the user's units."""
        for step in reversed(self.target_steps):
            predictions = np.ravel(step.inverse_transform(predictions[:, None]))
        return predictions

    def was_fitted_on(self, X: Any, n_rows: int) -> bool:
        """Whether the model is an SVM whose `support_` points at rows of this X."""
        machine = self.model
        if not self.answers_alone or getattr(machine, "shape_fit_", [None])[0] != n_rows:
            return False
        seen = np.asarray(to_dense(self.transform(X)))[machine.support_]
        kept = np.asarray(to_dense(machine.support_vectors_))
        is_alike = seen.ndim == 2 and seen.shape == kept.shape
        return is_alike and np.allclose(seen, kept, rtol=1e-6, atol=1e-12)


def unwrap(model: Any, stop_at: str = "") -> Inner:
    """The estimator that does the work, or the first with the attribute `stop_at`."""
    if hasattr(model, "fit"):
        check_is_fitted(model)
    found = Inner(model)
    while not hasattr(model, stop_at):
        if isinstance(model, Pipeline):
            *before, model = (step for _, step in model.steps)
            found.steps += [step for step in before if step is not None and step != "passthrough"]
        elif isinstance(model, FrozenEstimator):
            model = model.estimator
        elif isinstance(model, TransformedTargetRegressor):
            found.target_steps.append(model.transformer_)
            model = model.regressor_
        elif isinstance(model, MultiStart):
            chosen = model.selected_index_
            found.answers_alone &= chosen is not None
            model = model.estimators_[ranks(model.scores_).argmin() if chosen is None else chosen]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            break
    found.model = model
    return found


def inner(model: Any, attribute: str, wanted: str) -> Inner:
    """As `unwrap`, for a picture that needs `attribute`. A transformer on the way may have it."""
    found = unwrap(model, attribute)
    if hasattr(found.model, attribute):
        return found
    for position, step in reversed(list(enumerate(found.steps))):
        if hasattr(step, attribute):
            return Inner(step, found.steps[:position])
    kind = type(found.model).__name__
    raise TypeError(f"This picture needs a fitted {wanted}. Got {kind}.{advice(found.model)}")


def advice(model: Any) -> str:
    """What to do about a wrapper that has no single model inside."""
    if isinstance(model, MultiOutputClassifier | MultiOutputRegressor):
        return " It holds a model for each target: pass one of its estimators_."
    return " A search keeps a model only with refit." if hasattr(model, "cv_results_") else ""


def names_after(steps: list[Any], model: Any) -> list[str]:
    """The user's names for the columns that `model` sees behind some transformers."""
    names = getattr(model, "feature_names_in_", None)
    if names is None and all(hasattr(step, "get_feature_names_out") for step in steps):
        for step in steps:
            names = step.get_feature_names_out(names)
    return [f"x{j}" for j in range(model.n_features_in_)] if names is None else list(names)


class Points:
    """The user's rows as coordinates, and the way from other coordinates back to such rows."""

    def __init__(self, X: Any, widths: tuple[int, ...]) -> None:
        self._given, self.values = X, to_dense(check_vectors(X))
        width = self.values.shape[1]
        if width not in widths:
            raise ValueError(
                f"This picture needs X with {' or '.join(map(str, widths))} columns, and it has "
                f"{width}. Fit the model on chosen columns, or on the output of PCA."
            )
        self.names = [escaped(name) for name in getattr(X, "columns", ["x0", "x1"][:width])]

    def grid(self, resolution: int, padding: float) -> list[Floats]:
        """Evenly spaced coordinates over the rows and a little beyond, an array for each axis."""
        low, high = self.values.min(axis=0), self.values.max(axis=0)
        pad = np.where(high > low, padding * (high - low), 1.0)
        return list(np.meshgrid(*np.linspace(low - pad, high + pad, resolution).T))

    def as_rows(self, grid: list[Floats]) -> Any:
        columns = [axis.ravel() for axis in grid]
        if hasattr(self._given, "columns"):
            return type(self._given)(dict(zip(self._given.columns, columns, strict=True)))
        return np.column_stack(columns)
