"""Looking inside pipelines and searches, and asking a model about a grid of points."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skcourse._utils.arrays import Floats, to_dense
from skcourse._utils.validation import check_vectors
from skcourse.plotting._style import escaped


def unwrap(model: Any, stop_at: str = "") -> tuple[Any, list[Any]]:
    """The estimator that does the work, or the first with the attribute `stop_at`; and the
    transformers before it."""
    steps: list[Any] = []
    if hasattr(model, "fit"):
        check_is_fitted(model)
    while not hasattr(model, stop_at):
        if isinstance(model, Pipeline):
            *before, model = (step for _, step in model.steps)
            steps += [step for step in before if step is not None and step != "passthrough"]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            break
    return model, steps


def inner(model: Any, attribute: str, wanted: str) -> tuple[Any, list[Any]]:
    """As `unwrap`, for a picture that cannot do without `attribute`."""
    found, steps = unwrap(model, attribute)
    if not hasattr(found, attribute):
        raise TypeError(f"This picture needs a fitted {wanted}. Got {type(found).__name__}.")
    return found, steps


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
