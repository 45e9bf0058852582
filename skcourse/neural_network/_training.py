"""From an estimator's parameters to one run of a solver."""

import math
import warnings
from typing import Any

import numpy as np

from skcourse._core.progress import Report
from skcourse._core.threads import blas_budget
from skcourse._descent.schedules import Schedule
from skcourse._descent.stopping import Goal, Plateau, Standstill
from skcourse._native.backpropagation import SOLVERS, Optimizer
from skcourse.neural_network._data import Data, on_another_scale
from skcourse.neural_network._monitor import Monitor
from skcourse.neural_network._network import FLAGS, NUMBERS, Architecture, Reals
from skcourse.neural_network._passes import Passes, count_shards
from skcourse.neural_network._solvers import Epochs, LineSearch

_AUTO_BATCH = 200


class Training:
    """One call of `fit` or `partial_fit`. It reads `model` and never changes it."""

    def __init__(
        self,
        model: Any,
        architecture: Architecture,
        start: Reals,
        data: Data,
        validation: Data | None,
        random: np.random.RandomState,
        incremental: bool,
    ) -> None:
        self.model, self.architecture, self.random = model, architecture, random
        self.start, self.weights = start, start.copy()
        self.takes_batches = model.solver in ("sgd", "adam")
        self.incremental = incremental and self.takes_batches
        self.saved_progress: dict[str, Any] = {}
        data = data.without_weightless_rows()
        if validation is not None:
            validation = validation.without_weightless_rows()
            self._compare_scales(data, validation)
        elif model.early_stopping:
            data, validation = self._hold_out(data)
        self.n_rows = len(data)
        if not self.takes_batches and "stochastic" not in architecture.activations:
            data = data.merged()
        self.batch_size, self.penalty = self._batch_and_penalty(data)
        self.n_shards = count_shards(architecture, data, self.batch_size)
        self.monitor = self._monitor(data, validation)

    def run(self, report: Report) -> tuple[Reals, str]:
        """Return the trained weights, and what there is to warn about, if anything."""
        model, monitor, weights = self.model, self.monitor, self.weights
        monitor.report = report
        products = self.n_rows * len(weights) * monitor.max_iter
        # Shards set a limit on BLAS themselves. Without them, a wide layer may use its threads.
        with blas_budget(products if self.n_shards == 1 else 0):
            if model.solver in SOLVERS:
                has_converged = self._run_epochs()
            else:
                search = LineSearch(monitor, self.penalty)
                has_converged = search.train(model.solver, model.tol, model.max_fun)
        if monitor.early_stopping:
            monitor.require_finite(np.array([monitor.plateau.best]))
        weights = weights if monitor.best_weights is None else monitor.best_weights
        monitor.require_finite(weights)
        coefs = self.start[: self.architecture.n_coefs]
        norm = float(np.einsum("i,i", coefs, coefs))
        ended_worse = monitor.ended_worse(self.start, 0.5 * self.penalty / self.batch_size * norm)
        if self.incremental or (has_converged and not ended_worse):
            return weights, ""
        return weights, self._complaint(ended_worse)

    def _compare_scales(self, data: Data, validation: Data) -> None:
        if on_another_scale(data.X, validation.X):
            warnings.warn(
                "The rows of X_val are on another scale than those of X, so their loss misleads. "
                "Transform them as X was transformed. A Pipeline does that if it is given "
                "transform_input=['X_val'], with metadata routing switched on.",
                stacklevel=6,
            )
        if self.architecture.task == NUMBERS and on_another_scale(data.targets, validation.targets):
            warnings.warn(
                "y_val is on another scale than y, so its loss misleads. Transform it as y was "
                "transformed, which TransformedTargetRegressor does not do.",
                stacklevel=6,
            )

    def _hold_out(self, data: Data) -> tuple[Data, Data | None]:
        is_binary = self.architecture.task == FLAGS and self.architecture.sizes[-1] == 1
        try:
            return data.split(self.model.validation_fraction, is_binary, self.random)
        except ValueError as error:
            if self.model.solver != "lbfgs":  # with which scikit-learn takes any early_stopping
                raise
            warnings.warn(f"{error} Training goes on without early stopping.", stacklevel=6)
            return data, None

    def _batch_and_penalty(self, data: Data) -> tuple[int, float]:
        """`alpha` is shared among the rows of a batch, and a row of weight k counts as k rows."""
        model, n_rows = self.model, len(data)
        wanted = math.inf
        if self.takes_batches and model.batch_size != "full":
            wanted = _AUTO_BATCH if model.batch_size == "auto" else model.batch_size
            if model.batch_size != "auto" and wanted > n_rows and not self.incremental:
                message = f"batch_size={wanted} exceeds the {n_rows} training rows, and is clipped."
                warnings.warn(message, stacklevel=6)
        batch_size = int(min(wanted, n_rows))
        penalty = model.alpha * batch_size / min(wanted, data.weight.sum())
        if not self.takes_batches:  # With no step size to be free of, decay is one more penalty.
            penalty += 2.0 * model.weight_decay * n_rows
        return batch_size, float(penalty)

    def _monitor(self, data: Data, validation: Data | None) -> Monitor:
        model, architecture = self.model, self.architecture
        is_least_squares = architecture.task == NUMBERS and architecture.loss == "squared_error"
        tol, patience = float(model.tol), model.n_iter_no_change
        held_out = None
        if validation is not None:
            held_out = Passes(architecture, self.weights, validation, self.n_shards)
        if model.early_stopping and is_least_squares and held_out is not None:
            tol *= 0.5 * float(np.mean(held_out.spreads)) / held_out.n_rows  # a gain of tol in R²
        scaled = "X and y" if architecture.task == NUMBERS else "X"
        advice = f"Scale {scaled}, for example with sklearn.preprocessing.StandardScaler"
        if model.solver in SOLVERS:
            advice += f", or lower learning_rate_init from {model.learning_rate_init:g}"
        return Monitor(
            training=Passes(architecture, self.weights, data, self.n_shards),
            validation=held_out,
            early_stopping=model.early_stopping and held_out is not None,
            plateau=Plateau(tol, patience),
            goal=Goal(model.error_tol, model.pattern_tol),
            standstill=None
            if model.relative_tol is None
            else Standstill(model.relative_tol, patience),
            max_iter=1 if self.incremental else model.max_iter,
            scale=1.0 / model.n_outputs_ if is_least_squares else 1.0,
            advice=f"{advice}.",
            first_loss=model.loss_curve_[0] if self.incremental and model.loss_curve_ else None,
        )

    def _run_epochs(self) -> bool:
        model, plateau, saved = self.model, self.monitor.plateau, self.model._progress
        memory = np.zeros((2, len(self.weights)), self.weights.dtype)
        goes_on = self.incremental and saved.get("solver") == model.solver
        goes_on = goes_on and saved["memory"].shape == memory.shape  # not if units were pruned
        optimizer = self._optimizer(memory, saved["n_steps"] if goes_on else 0)
        epochs = Epochs(self.monitor, optimizer, self.batch_size, self._schedule())
        epochs.n_epochs, epochs.rows_seen = len(model.loss_curve_), model.t_
        if goes_on:
            memory[:], epochs.n_cuts = saved["memory"], saved["n_cuts"]
            plateau.best, plateau.n_stalled = saved["best"], saved["n_stalled"]
        has_converged = epochs.train(self.random, model.shuffle)
        self.monitor.require_finite(memory)
        self.saved_progress = {
            "solver": model.solver,
            "memory": memory,
            "n_steps": optimizer.n_steps,
            "n_cuts": epochs.n_cuts,
            "best": math.inf if model.early_stopping else plateau.best,
            "n_stalled": plateau.n_stalled,
        }
        return has_converged

    def _optimizer(self, memory: Reals, n_steps: int) -> Optimizer:
        model = self.model
        return Optimizer(
            model.solver,
            memory,
            n_steps,
            momentum=float(model.momentum),
            nesterov=bool(model.nesterovs_momentum),
            beta_1=float(model.beta_1),
            beta_2=float(model.beta_2),
            epsilon=float(model.epsilon),
            penalty=self.penalty,
            decay=float(model.weight_decay) / self.n_rows if self.takes_batches else 0.0,
        )

    def _schedule(self) -> Schedule:
        model = self.model
        applies = model.solver == "sgd" or (model.solver, model.learning_rate) == ("adam", "linear")
        kind = model.learning_rate if applies else "constant"
        return Schedule(
            kind, float(model.learning_rate_init), float(model.power_t), int(model.decay_epochs)
        )

    def _complaint(self, ended_worse: bool) -> str:
        model, monitor = self.model, self.monitor
        n_iter, name = len(monitor.curves.loss), type(model).__name__
        if ended_worse:
            return f"{name} ended with a larger error than it began with. {monitor.advice}"
        if n_iter == model.max_iter:
            return (
                f"{name} reached max_iter={n_iter} before any stopping rule was met. "
                "Raise max_iter, or scale X."
            )
        return (
            f"{name} stopped after {n_iter} iterations without converging: solver="
            f"{model.solver!r} found no further descent, or used up max_fun={model.max_fun}. "
            "Scale X, try another random_state, or use a smooth activation such as 'tanh'."
        )
