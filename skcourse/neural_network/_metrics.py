"""The metrics that a user asks a network to record after each epoch."""

import inspect
import math
from collections.abc import Callable
from copy import copy
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from skcourse._utils import constraints
from skcourse._utils.display import scoring_name
from skcourse.exceptions import InvalidParameterError
from skcourse.neural_network._backpropagation import Architecture, Reals
from skcourse.neural_network._data import Data

Scorer: TypeAlias = Callable[..., Any]  # of an estimator, X and y
MetricCurves: TypeAlias = dict[str, list[float]]


def _are_metrics(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) for key in value) and _are_metrics(list(value.values()))
    listed = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(one, str) or callable(one) for one in listed)


CURVE_METRICS = constraints.NONE | constraints.Constraint(
    "a function of y_true and y_pred, a scorer or its name, or a list or dict of those",
    _are_metrics,
)


class Recorder:
    """Scores the network that is being trained, as a user would score a fitted one."""

    def __init__(
        self, model: Any, architecture: Architecture, weights: Reals, rows: Data | None
    ) -> None:
        self._scorers = {} if rows is None else _named_scorers(model.curve_metrics)
        self.curves: MetricCurves = {name: [] for name in self._scorers}
        if rows is None or not self._scorers:
            return
        # Its layers are views of `weights`, and so follow the training.
        self._network = copy(model)
        self._network.coefs_, self._network.intercepts_ = architecture.unpack(weights)
        vars(self._network).pop("feature_names_in_", None)
        self._rows = rows.X, model._as_given(rows)
        self._options = {"sample_weight": rows.weight} if np.ptp(rows.weight) else {}

    def record(self) -> None:
        for name, scorer in self._scorers.items():
            value = scorer(self._network, *self._rows, **self._options)
            if not isinstance(value, Real):
                raise ValueError(f"curve_metrics must give one number, and {name} gave {value!r}.")
            self.curves[name].append(float(value))


def extend_curves(kept: MetricCurves, new: MetricCurves, n_before: int, n_epochs: int) -> None:
    """Add a run's epochs. A curve holds NaN for the epochs in which it was not recorded."""
    for name in {**kept, **new}:
        if name not in kept:
            kept[name] = [math.nan] * n_before
        kept[name].extend(new.get(name, [math.nan] * n_epochs))


def _named_scorers(metrics: Any) -> dict[str, Scorer]:
    if metrics is None:
        return {}
    if not isinstance(metrics, dict):
        listed = metrics if isinstance(metrics, list | tuple) else [metrics]
        metrics = {_name(one): one for one in listed}
        if len(metrics) < len(listed):
            raise InvalidParameterError("Two of the curve_metrics share a name. Pass a dict.")
    return {name: _as_scorer(one) for name, one in metrics.items()}


def _name(metric: Any) -> str:
    function = getattr(metric, "func", metric)
    return scoring_name(metric, getattr(function, "__name__", type(metric).__name__))


def _as_scorer(metric: Any) -> Scorer:
    """A function that needs two arguments compares y with predictions. A scorer needs three."""
    if isinstance(metric, str):
        from sklearn.metrics import get_scorer  # slow to import, and seldom needed

        return get_scorer(metric)
    parameters = inspect.signature(metric).parameters.values()
    if sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) != 2:
        return metric
    return lambda model, X, y, **options: metric(y, model.predict(X), **options)
