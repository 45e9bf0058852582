"""From an estimator's parameters to one run of a solver."""

import math
import warnings
from typing import Any

import numpy as np

from skcourse._core.progress import Report
from skcourse._core.types import Floats
from skcourse._descent.schedules import Schedule
from skcourse._descent.stopping import Goal, Plateau, Standstill
from skcourse.neural_network._activations import STOCHASTIC
from skcourse.neural_network._data import Data
from skcourse.neural_network._epochs import Epochs, Progress
from skcourse.neural_network._line_search import LineSearch
from skcourse.neural_network._losses import SQUARED_ERROR
from skcourse.neural_network._monitor import Monitor
from skcourse.neural_network._network import FLAGS, KIND, NUMBERS, Network
from skcourse.neural_network._steps import UPDATE_RULES, Update

_AUTO_BATCH = 200


class Training:
    """One call of `fit` or `partial_fit`. It reads `model` and never changes it."""

    def __init__(
        self,
        model: Any,
        network: Network,
        data: Data,
        validation: Data | None,
        random: np.random.RandomState,
        incremental: bool,
    ) -> None:
        self.model, self.network, self.random = model, network, random
        self.takes_batches = model.solver in ("sgd", "adam")
        self.incremental = incremental and self.takes_batches
        self.saved_progress: dict[str, Any] = {}
        data = data.without_weightless_rows()
        if validation is not None:
            validation = validation.without_weightless_rows()
        elif model.early_stopping:
            is_binary = network.task == FLAGS and model.n_outputs_ == 1
            data, validation = data.split(model.validation_fraction, is_binary, random)
        self.n_rows = len(data)
        if not self.takes_batches and STOCHASTIC not in network.layers[:, KIND]:
            data = data.merged()
        self.passes = data.through(network)
        self.batch_size, self.penalty = self._batch_and_penalty(data)
        self.monitor = self._monitor(validation)

    def run(self, start: Floats, report: Report) -> tuple[Floats, str]:
        """Return the trained weights, and what there is to warn about, if anything."""
        model, monitor, weights = self.model, self.monitor, start.copy()
        monitor.report = report
        if model.solver in UPDATE_RULES:
            has_converged = self._run_epochs(weights)
        else:
            search = LineSearch(self.passes, weights, self.penalty, monitor)
            has_converged = search.train(model.solver, model.tol, model.max_fun)
        if monitor.early_stopping:
            monitor.require_finite(np.array([monitor.plateau.best]))
        weights = weights if monitor.best_weights is None else monitor.best_weights
        monitor.require_finite(weights)
        ended_worse = monitor.ended_worse(start)
        if self.incremental or (has_converged and not ended_worse):
            return weights, ""
        return weights, self._complaint(ended_worse)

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

    def _monitor(self, validation: Data | None) -> Monitor:
        model, network = self.model, self.network
        is_least_squares = network.task == NUMBERS and network.loss == SQUARED_ERROR
        tol, patience = float(model.tol), model.n_iter_no_change
        held_out = None if validation is None else validation.through(network)
        if model.early_stopping and is_least_squares and held_out is not None:
            tol *= 0.5 * float(np.mean(held_out.spreads)) / held_out.n_rows  # a gain of tol in R²
        scaled = "X and y" if network.task == NUMBERS else "X"
        advice = f"Scale {scaled}, for example with sklearn.preprocessing.StandardScaler"
        if model.solver in UPDATE_RULES:
            advice += f", or lower learning_rate_init from {model.learning_rate_init:g}"
        return Monitor(
            training=self.passes,
            validation=held_out,
            early_stopping=model.early_stopping,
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

    def _run_epochs(self, weights: Floats) -> bool:
        model, plateau = self.model, self.monitor.plateau
        progress = Progress(np.zeros((2, len(weights))), 0, 0, len(model.loss_curve_), model.t_)
        if self.incremental and (saved := model._progress).get("solver") == model.solver:
            progress.memory[:] = saved["memory"]
            progress.n_steps, progress.n_cuts = saved["n_steps"], saved["n_cuts"]
            plateau.best, plateau.n_stalled = saved["best"], saved["n_stalled"]
        epochs = Epochs(self.passes, weights, self._update(), self.batch_size, progress)
        has_converged = epochs.train(self._schedule(), self.monitor, self.random, model.shuffle)
        self.monitor.require_finite(progress.memory)
        self.saved_progress = {
            "solver": model.solver,
            "memory": progress.memory,
            "n_steps": progress.n_steps,
            "n_cuts": progress.n_cuts,
            "best": math.inf if model.early_stopping else plateau.best,
            "n_stalled": plateau.n_stalled,
        }
        return has_converged

    def _update(self) -> Update:
        model = self.model
        return Update(
            rule=UPDATE_RULES.index(model.solver),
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
