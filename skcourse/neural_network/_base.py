"""What the classifier and the regressor share: the network, its training and its curves."""

import math
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skcourse._compat.private import NETWORK_HOOKS
from skcourse._utils import constraints
from skcourse._utils.base import Estimator
from skcourse._utils.descent import DESCENT_CONSTRAINTS, SCHEDULES
from skcourse._utils.display import warn
from skcourse._utils.threads import thread_budget
from skcourse._utils.validation import check_vectors
from skcourse.exceptions import InvalidParameterError
from skcourse.neural_network._backpropagation import (
    Architecture,
    Reals,
    check_layers,
    initial_layers,
    net_inputs,
    pack,
)
from skcourse.neural_network._data import Data
from skcourse.neural_network._metrics import CURVE_METRICS, MetricCurves, Recorder, extend_curves
from skcourse.neural_network._monitor import Monitor
from skcourse.neural_network._training import History, Options, Training

_CURVES = {
    "loss_curve_": "loss",
    "error_curve_": "error",
    "score_curve_": "score",
    "validation_loss_curve_": "validation_loss",
    "validation_scores_": "validation_score",
}

# The output activations that each loss can train.
_OUTPUTS = {
    "squared_error": ("identity", "logistic", "tanh", "relu"),
    "euclidean": ("identity", "logistic", "tanh", "relu"),
    "log_loss": ("logistic", "tanh", "softmax"),
    "poisson": ("exp",),
}

HIDDEN_ACTIVATIONS = ("identity", "logistic", "tanh", "relu", "stochastic")

_N_LAYERS = constraints.integer(2)
_SHARE = constraints.number("a number in [0, 1)", lambda value: 0 <= value < 1)


class MultilayerPerceptron(Estimator):
    """A subclass checks the targets and chooses the output units."""

    if TYPE_CHECKING:  # The subclasses' constructors set the parameters.

        def __getattr__(self, name: str) -> Any: ...

    _task: int
    _shape: dict[str, Any]  # the `sizes` and `activations` that the parameters last asked for
    _progress: dict[str, Any]  # what `partial_fit` goes on from
    coefs_: list[Reals]
    intercepts_: list[Reals]
    loss_curve_: list[float]
    error_curve_: list[float]
    score_curve_: list[float]
    metric_curves_: MetricCurves
    validation_metric_curves_: MetricCurves
    best_loss_: float | None
    best_validation_score_: float | None
    out_activation_: str
    t_: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _output_activation(self) -> str:
        raise NotImplementedError

    def _check_data(self, X: Any, y: Any, sample_weight: Any, reset: bool) -> Data:
        """With `reset`, learn the columns and the outputs. Otherwise hold the rows to them."""
        raise NotImplementedError

    def _as_given(self, data: Data) -> Any:
        """The targets, in the form in which `predict` answers."""
        return data.targets[:, 0] if self.n_outputs_ == 1 else data.targets

    def _starts_afresh(self, incremental: bool) -> bool:
        return not hasattr(self, "coefs_") or not (incremental or self.warm_start)

    def _prepare(self, incremental: bool) -> bool:
        """Return whether the columns and the outputs are to be learned from the rows."""
        if hooks := [name for name in NETWORK_HOOKS if hasattr(self, name)]:
            warn(
                f"{type(self).__name__} defines {', '.join(hooks)}, which scikit-learn's networks "
                "call and skcourse's do not. To give the first weights, pass a function as init, "
                "or set coefs_ and intercepts_ and use warm_start=True.",
            )
        return self._starts_afresh(incremental) or not self._adopt_outputs()

    def _adopt_outputs(self) -> bool:
        """Take the outputs from the public attributes. Return whether those tell enough."""
        self.n_outputs_ = len(self._layers()[1][-1])
        return True

    def _check_validation(self, X_val: Any, y_val: Any, sample_weight_val: Any) -> Data | None:
        if X_val is None and y_val is None and sample_weight_val is None:
            return None
        if X_val is None or y_val is None:
            raise ValueError("A validation set needs both X_val and y_val.")
        try:
            return self._check_data(X_val, y_val, sample_weight_val, reset=False)
        except ValueError as error:
            raise ValueError(f"In X_val, y_val or sample_weight_val: {error}") from error

    def _learn(self, data: Data, validation: Data | None, *, incremental: bool) -> Self:
        if incremental and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True. Use fit.")
        is_fresh, random = self._starts_afresh(incremental), check_random_state(self.random_state)
        architecture, start = self._lay_out(data, is_fresh, random)
        for name, value in _no_history().items():
            if is_fresh or not hasattr(self, name):
                setattr(self, name, value)
        parameters = {field.name: getattr(self, field.name) for field in fields(Options)[2:]}
        options = Options(type(self).__name__, incremental, **parameters)
        first_loss = self.loss_curve_[0] if self.loss_curve_ else None
        history = History(len(self.loss_curve_), self.t_, first_loss, self._progress)
        recorder = partial(Recorder, self, architecture)
        training = Training(
            options, history, architecture, start, data, validation, random, recorder
        )
        weights, warning = training.run()
        if warning:
            warn(warning, ConvergenceWarning)
        self.coefs_, self.intercepts_ = architecture.unpack(weights)
        self._progress = training.saved_progress
        self.t_ += training.n_rows * len(training.monitor.curves.loss)
        self._store_curves(training.monitor)
        return self

    def _lay_out(
        self, data: Data, is_fresh: bool, random: np.random.RandomState
    ) -> tuple[Architecture, Reals]:
        """Return the network to train, and the weights to start from."""
        hidden, output = self.hidden_layer_sizes, self._output_activation()
        hidden = [hidden] if isinstance(hidden, Integral) else list(hidden)
        sizes = asked = [data.X.shape[1], *map(int, hidden), self.n_outputs_]
        if is_fresh:
            names, dtype = self._hidden_activations(len(hidden)), data.X.dtype
            # The output layer is scaled like the one below it.
            scaled_as = [*names, names[-1] if names else str(self.activation)]
            coefs, intercepts = initial_layers(sizes, self.init, self.init_range, scaled_as, random)
            self.out_activation_ = output
        else:
            coefs, intercepts = self._layers()
            sizes, dtype = [len(coefs[0]), *map(len, intercepts)], coefs[0].dtype
            names = self._hidden_activations(len(coefs) - 1)
            self._check_continuation(sizes, asked, output)
        if self.solver in ("lbfgs", "cg"):
            dtype = np.dtype(float)  # line searches compare losses that differ in late digits
            if "stochastic" in names:
                raise InvalidParameterError(
                    f"The line search of solver={self.solver!r} cannot follow the noise of "
                    "activation='stochastic'. Use solver='sgd' or 'adam'."
                )
        self.n_features_in_, self.n_layers_ = sizes[0], len(sizes)
        self._shape = {"sizes": asked, "activations": [*names, output]}
        activations, slope = [*names, self.out_activation_], float(self.logistic_slope)
        architecture = Architecture(sizes, activations, slope, self.loss, self._task)
        return architecture, pack(coefs, intercepts, dtype)

    def _check_continuation(self, sizes: list[int], asked: list[int], output: str) -> None:
        """Edited attributes hold, unless a parameter has been changed since the last fit."""
        before = getattr(self, "_shape", {"sizes": asked, "activations": [output]})
        if asked[1:-1] not in (sizes[1:-1], before["sizes"][1:-1]):
            warn(
                f"Training goes on with the fitted hidden_layer_sizes={tuple(sizes[1:-1])}. "
                f"For {tuple(asked[1:-1])}, call fit with warm_start=False.",
            )
        if (sizes[0], sizes[-1]) != (asked[0], asked[-1]):
            raise ValueError(
                f"coefs_ has {sizes[0]} inputs and {sizes[-1]} outputs, and X and y need "
                f"{asked[0]} and {asked[-1]}."
            )
        if output != before["activations"][-1] or not hasattr(self, "out_activation_"):
            self.out_activation_ = output
        allowed = [name for name in _OUTPUTS[self.loss] if name != "softmax" or name == output]
        if self.out_activation_ not in allowed:
            warn(
                f"loss={self.loss!r} cannot train out_activation_={self.out_activation_!r}, which "
                f"is therefore set back to {output!r}. It can train any of {allowed}.",
            )
            self.out_activation_ = output

    def _layers(self) -> tuple[list[Reals], list[Reals]]:
        """The weights are read anew each time, as users restore, edit and prune them."""
        n_layers = getattr(self, "n_layers_", len(self.coefs_) + 1)
        _N_LAYERS.check(n_layers, "n_layers_", type(self).__name__)
        depth = n_layers - 1
        if depth > len(self.coefs_):
            raise ValueError(
                f"n_layers_={depth + 1} needs {depth} matrices, and coefs_ has {len(self.coefs_)}."
            )
        return check_layers(self.coefs_[:depth], self.intercepts_[:depth])

    def _hidden_activations(self, n_layers: int) -> list[str]:
        CONSTRAINTS["activation"].check(self.activation, "activation", type(self).__name__)
        is_shared = isinstance(self.activation, str)
        names = [
            str(name) for name in ([self.activation] * n_layers if is_shared else self.activation)
        ]
        if len(names) != n_layers:
            raise InvalidParameterError(
                f"activation has {len(names)} entries, for {n_layers} hidden layers. "
                "Give one name, or one for each hidden layer."
            )
        return names

    def _store_curves(self, monitor: Monitor) -> None:
        """This comes last, as lists that have grown in place could not be restored on failure."""
        curves, best = monitor.curves, monitor.best_epoch
        self.n_iter_, self.loss_ = len(curves.loss), curves.loss[-1]
        if monitor.early_stopping:
            self.best_loss_, self.best_validation_score_ = None, curves.validation_score[best]
            self.best_epoch_: int | None = len(self.loss_curve_) + best
        else:
            earlier = math.inf if self.best_loss_ is None else self.best_loss_
            self.best_loss_ = min(earlier, *curves.loss)
            self.best_validation_score_ = self.best_epoch_ = None
        both = self.metric_curves_, self.validation_metric_curves_
        for kept, recorder in zip(both, monitor.recorders, strict=True):
            extend_curves(kept, recorder.curves, len(self.loss_curve_), self.n_iter_)
        for attribute, name in _CURVES.items():
            if getattr(self, attribute) is not None:
                getattr(self, attribute).extend(getattr(curves, name))
            elif getattr(curves, name):
                setattr(self, attribute, getattr(curves, name))

    def _net_inputs(self, X: Any) -> Reals:
        """What the output units receive."""
        if not hasattr(self, "coefs_"):
            check_is_fitted(self, "coefs_")
        X, (coefs, intercepts) = (
            check_vectors(X, self, reset=False, keeps_float32=True),
            self._layers(),
        )
        if X.shape[1] != len(coefs[0]):
            raise ValueError(
                f"X has {X.shape[1]} features, so coefs_ must have the shapes "
                f"({X.shape[1]}, fan_out) and so on. The first is {coefs[0].shape}."
            )
        hidden = self._hidden_activations(len(coefs) - 1)
        with thread_budget(self.n_jobs):
            return net_inputs(X, coefs, intercepts, hidden, self.logistic_slope)


def _no_history() -> dict[str, Any]:
    """The attributes of a network that has never been trained."""
    curves: dict[str, Any] = {name: None if "validation" in name else [] for name in _CURVES}
    curves |= {"metric_curves_": {}, "validation_metric_curves_": {}}
    return {**curves, "t_": 0, "best_loss_": None, "_progress": {}}


def _one_or_each(one: constraints.Constraint) -> constraints.Constraint:
    def accepts_each(value: Any) -> bool:
        is_list = isinstance(value, Sequence) or np.ndim(value) == 1
        return is_list and not isinstance(value, str) and all(map(one.accepts, value))

    return one | constraints.Constraint(
        "a sequence with one such for each hidden layer", accepts_each
    )


CONSTRAINTS = {
    **DESCENT_CONSTRAINTS,
    "hidden_layer_sizes": _one_or_each(constraints.integer(1)),
    "activation": _one_or_each(constraints.one_of(*HIDDEN_ACTIVATIONS)),
    "solver": constraints.one_of("adam", "sgd", "lbfgs", "cg", "rprop"),
    "learning_rate": constraints.one_of(*SCHEDULES),
    "learning_rate_init": constraints.POSITIVE,
    "max_iter": constraints.integer(1),
    "tol": constraints.NON_NEGATIVE,
    "verbose": constraints.VERBOSE,
    "momentum": constraints.number("a number in [0, 1]", lambda value: 0 <= value <= 1),
    "early_stopping": constraints.BOOLEAN,
    "validation_fraction": _SHARE,
    "beta_1": _SHARE,
    "beta_2": _SHARE,
    "epsilon": constraints.POSITIVE,
    "n_iter_no_change": constraints.integer(1)
    | constraints.number("np.inf", lambda value: value == math.inf),
    "max_fun": constraints.integer(1),
    "logistic_slope": constraints.POSITIVE,
    "init": constraints.one_of("glorot", "uniform", "fan_in") | constraints.CALLABLE,
    "init_range": constraints.POSITIVE,
    "weight_decay": constraints.number("a number in [0, 0.5)", lambda value: 0 <= value < 0.5),
    "curve_metrics": CURVE_METRICS,
    "n_jobs": constraints.N_JOBS,
}
