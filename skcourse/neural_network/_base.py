"""What the classifier and the regressor share: the network, its training and its curves."""

import math
import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skcourse._core.estimator import Component
from skcourse._core.inputs import check_vectors
from skcourse._core.progress import progress_bar
from skcourse._core.threads import thread_budget
from skcourse._core.types import Floats
from skcourse.exceptions import InvalidParameterError
from skcourse.neural_network._data import Data
from skcourse.neural_network._initial import initial_weights
from skcourse.neural_network._monitor import Monitor
from skcourse.neural_network._network import Network, build_network, pack, unpack
from skcourse.neural_network._training import Training

_CURVES = {
    "loss_curve_": "loss",
    "error_curve_": "error",
    "score_curve_": "score",
    "validation_loss_curve_": "validation_loss",
    "validation_scores_": "validation_score",
}


class MultilayerPerceptron(Component):
    """A subclass checks the targets and chooses the output units."""

    if TYPE_CHECKING:  # The subclasses' constructors set the parameters.

        def __getattr__(self, name: str) -> Any: ...

    _task: int
    _shape: dict[str, Any]  # the arguments of `build_network`
    _progress: dict[str, Any]  # what `partial_fit` goes on from
    coefs_: list[Floats]
    intercepts_: list[Floats]
    loss_curve_: list[float]
    error_curve_: list[float]
    score_curve_: list[float]
    best_validation_score_: float | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _output_activation(self) -> str:
        raise NotImplementedError

    def _check_data(self, X: Any, y: Any, sample_weight: Any, reset: bool) -> Data:
        """With `reset`, learn the columns and the outputs. Otherwise hold the rows to them."""
        raise NotImplementedError

    def _starts_afresh(self, incremental: bool) -> bool:
        return not hasattr(self, "coefs_") or not (incremental or self.warm_start)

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
        network = self._lay_out(is_fresh)
        if is_fresh:
            weights = self._first_weights(network, random)
            self._forget()
        else:
            weights = pack(network, self.coefs_, self.intercepts_)
        training = Training(self, network, data, validation, random, incremental)
        with progress_bar(self.verbose, type(self).__name__) as (report,):
            weights, complaint = training.run(weights, report)
        if complaint:
            warnings.warn(complaint, ConvergenceWarning, stacklevel=4)
        self.coefs_, self.intercepts_ = unpack(network, weights)
        self._progress = training.saved_progress
        self.t_ += training.n_rows * len(training.monitor.curves.loss)
        self._store_curves(training.monitor)
        return self

    def _lay_out(self, is_fresh: bool) -> Network:
        hidden = self.hidden_layer_sizes
        hidden = [hidden] if isinstance(hidden, Integral) else list(hidden)
        sizes = [self.n_features_in_, *map(int, hidden), self.n_outputs_]
        if not is_fresh and sizes != self._shape["sizes"]:
            raise ValueError(
                f"The fitted network has hidden_layer_sizes={tuple(self._shape['sizes'][1:-1])}, "
                f"and cannot go on with {tuple(hidden)}. Call fit with warm_start=False."
            )
        self.n_layers_, self.out_activation_ = len(sizes), self._output_activation()
        self._shape = {
            "sizes": sizes,
            "activations": [*self._hidden_activations(len(hidden)), self.out_activation_],
            "slope": float(self.logistic_slope),
            "loss": self.loss,
            "task": self._task,
        }
        return build_network(**self._shape)

    def _hidden_activations(self, n_layers: int) -> Sequence[str]:
        is_shared = isinstance(self.activation, str)
        names = [
            str(name) for name in ([self.activation] * n_layers if is_shared else self.activation)
        ]
        if len(names) != n_layers:
            raise InvalidParameterError(
                f"activation has {len(names)} entries, and hidden_layer_sizes has {n_layers}. "
                "Give one name, or one for each hidden layer."
            )
        if "stochastic" in names and self.solver in ("lbfgs", "cg"):
            raise InvalidParameterError(
                f"The line search of solver={self.solver!r} cannot follow the noise of "
                "activation='stochastic'. Use solver='sgd' or 'adam'."
            )
        return names

    def _first_weights(self, network: Network, random: np.random.RandomState) -> Floats:
        hidden = self._shape["activations"][:-1]
        # The output layer is scaled like the one below it.
        names = [*hidden, hidden[-1] if hidden else str(self.activation)]
        return initial_weights(network, self.init, self.init_range, names, random)

    def _forget(self) -> None:
        self.t_, self._progress = 0, {}
        self.loss_curve_, self.error_curve_, self.score_curve_ = [], [], []
        self.validation_loss_curve_ = self.validation_scores_ = None
        self.best_loss_: float | None = None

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
        for attribute, name in _CURVES.items():
            if getattr(self, attribute) is not None:
                getattr(self, attribute).extend(getattr(curves, name))
            elif getattr(curves, name):
                setattr(self, attribute, getattr(curves, name))

    def _net_inputs(self, X: Any) -> Floats:
        """What the output units receive. `coefs_` is read anew, as users may have edited it."""
        check_is_fitted(self)
        X, network = check_vectors(X, self, reset=False), build_network(**self._shape)
        rows = Data(X, np.zeros((1, 1)), np.ones(X.shape[0]))
        with thread_budget(self.n_jobs):
            z = rows.through(network).net_inputs(pack(network, self.coefs_, self.intercepts_))
        return require_finite(z)


def require_finite(outputs: Floats) -> Floats:
    if not np.isfinite(outputs).all():
        row = np.argmin(np.isfinite(outputs).all(axis=1))
        raise ValueError(
            f"The network overflows on row {row} of X. Scale X as the training rows were scaled."
        )
    return outputs
