"""Training a network: the rows, the solver and its monitor for one run."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skcourse._native.backpropagation import SOLVERS, Optimizer
from skcourse._utils.descent import (
    Plateau,
    Schedule,
    StoppingRules,
    check_outcome,
)
from skcourse._utils.display import warn
from skcourse._utils.threads import blas_budget
from skcourse.neural_network._backpropagation import (
    FLAGS,
    NUMBERS,
    Architecture,
    Passes,
    Reals,
    count_shards,
)
from skcourse.neural_network._data import Data, on_another_scale
from skcourse.neural_network._metrics import Recorder
from skcourse.neural_network._monitor import Monitor
from skcourse.neural_network._solvers import Epochs, LineSearch

_AUTO_BATCH = 200


@dataclass(frozen=True)
class Options:
    """How to train. All but the first two are the networks' parameters of the same name."""

    name: str  # of the estimator, for messages
    incremental: bool  # whether the call is `partial_fit`
    solver: str
    alpha: float
    weight_decay: float
    batch_size: Any
    shuffle: bool
    learning_rate: str
    learning_rate_init: float
    power_t: float
    decay_epochs: int
    momentum: float
    nesterovs_momentum: bool
    beta_1: float
    beta_2: float
    epsilon: float
    max_iter: int
    max_fun: int
    tol: float
    relative_tol: float | None
    error_tol: float | None
    pattern_tol: float | None
    n_iter_no_change: float
    early_stopping: bool
    validation_fraction: float
    warm_start: bool
    verbose: int


class History(NamedTuple):
    """What earlier calls have left."""

    n_epochs: int
    rows_seen: int
    first_loss: float | None
    progress: dict[str, Any]  # the state of the optimizer, from which `partial_fit` goes on


class Training:
    """One call of `fit` or `partial_fit`."""

    def __init__(
        self,
        options: Options,
        history: History,
        architecture: Architecture,
        start: Reals,
        data: Data,
        validation: Data | None,
        random: np.random.RandomState,
        new_recorder: Callable[[Reals, Data | None], Recorder],
    ) -> None:
        self.options, self.architecture, self.random = options, architecture, random
        self.start, self.weights = start, start.copy()
        self.takes_batches = options.solver in ("sgd", "adam")
        self.history, self.incremental = history, options.incremental and self.takes_batches
        self.saved_progress: dict[str, Any] = {}
        data = data.without_weightless_rows()
        if validation is not None:
            validation = validation.without_weightless_rows()
            self._compare_scales(data, validation)
        elif options.early_stopping and options.solver != "lbfgs":  # as in scikit-learn
            is_binary = architecture.task == FLAGS and architecture.sizes[-1] == 1
            data, validation = data.split(options.validation_fraction, is_binary, random)
        self.n_rows = len(data)
        self.recorders = [new_recorder(self.weights, rows) for rows in (data, validation)]
        if not self.takes_batches and "stochastic" not in architecture.activations:
            data = data.merged()
        self.batch_size, self.penalty = self._batch_and_penalty(data)
        self.n_shards = count_shards(architecture, data, self.batch_size)
        self.monitor = self._monitor(data, validation)

    def run(self) -> tuple[Reals, str]:
        """Return the trained weights, and what there is to warn about, if anything."""
        options, monitor, weights = self.options, self.monitor, self.weights
        products = self.n_rows * len(weights) * monitor.max_iter
        # Shards set a limit on BLAS themselves. Without them, a wide layer may use its threads.
        with blas_budget(products if self.n_shards == 1 else 0):
            if options.solver in SOLVERS:
                has_converged = self._run_epochs()
            else:
                search = LineSearch(monitor, self.penalty)
                has_converged = search.train(options.solver, options.tol, options.max_fun)
        if monitor.early_stopping:
            monitor.require_finite(np.array([monitor.plateau.best]))
        weights = weights if monitor.best_weights is None else monitor.best_weights
        monitor.require_finite(weights)
        if self.incremental:  # one epoch may overshoot, and the next call recover
            return weights, ""
        coefs = self.start[: self.architecture.n_coefs]
        norm = float(np.einsum("i,i", coefs, coefs))
        growth = monitor.growth(self.start, 0.5 * self.penalty / self.batch_size * norm, weights)
        if options.verbose and has_converged:
            print("A stopping rule is met. Stopping.", flush=True)
        # So may the next warm start, and a classifier may rank well with a huge log-loss.
        if self.architecture.task == NUMBERS and not options.warm_start:
            check_outcome(*growth, monitor.advice)
        ended_worse = growth[0] > 2.0 * growth[1] > 0
        if has_converged and not ended_worse:
            return weights, ""
        return weights, self._warning(ended_worse)

    def _compare_scales(self, data: Data, validation: Data) -> None:
        if on_another_scale(data.X, validation.X):
            warn(
                "The rows of X_val are on another scale than those of X, so their loss misleads. "
                "Transform them as X was transformed. A Pipeline does that if it is given "
                "transform_input=['X_val'], with metadata routing switched on.",
            )
        if self.architecture.task == NUMBERS and on_another_scale(data.targets, validation.targets):
            warn(
                "y_val is on another scale than y, so its loss misleads. Transform it as y was "
                "transformed, which TransformedTargetRegressor does not do.",
            )

    def _batch_and_penalty(self, data: Data) -> tuple[int, float]:
        """`alpha` is shared among the rows of a batch, and a row of weight k counts as k rows."""
        options, n_rows = self.options, len(data)
        wanted = math.inf
        if self.takes_batches and options.batch_size != "full":
            wanted = _AUTO_BATCH if options.batch_size == "auto" else options.batch_size
            if options.batch_size != "auto" and wanted > n_rows and not self.incremental:
                message = f"batch_size={wanted} exceeds the {n_rows} training rows, and is clipped."
                warn(message)
        batch_size = int(min(wanted, n_rows))
        penalty = options.alpha * batch_size / min(wanted, data.weight.sum())
        if not self.takes_batches:  # With no step size to be free of, decay is one more penalty.
            penalty += 2.0 * options.weight_decay * n_rows
        return batch_size, float(penalty)

    def _monitor(self, data: Data, validation: Data | None) -> Monitor:
        options, architecture = self.options, self.architecture
        is_least_squares = architecture.task == NUMBERS and architecture.loss == "squared_error"
        tol, patience = float(options.tol), options.n_iter_no_change
        held_out = None
        if validation is not None:
            held_out = Passes(architecture, self.weights, validation, self.n_shards)
        if options.early_stopping and is_least_squares and held_out is not None:
            tol *= 0.5 * float(np.mean(held_out.spreads)) / held_out.n_rows  # a gain of tol in R²
        scaled = "X and y" if architecture.task == NUMBERS else "X"
        advice = f"Scale {scaled}, for example with sklearn.preprocessing.StandardScaler"
        if options.solver in SOLVERS:
            advice += f", or lower learning_rate_init from {options.learning_rate_init:g}"
        return Monitor(
            training=Passes(architecture, self.weights, data, self.n_shards),
            validation=held_out,
            recorders=self.recorders,
            early_stopping=options.early_stopping and held_out is not None,
            plateau=Plateau(tol, patience),
            rules=StoppingRules.of(options),
            max_iter=1 if self.incremental else options.max_iter,
            scale=1.0 / architecture.sizes[-1] if is_least_squares else 1.0,
            advice=f"{advice}.",
            first_loss=self.history.first_loss if self.incremental else None,
            verbose=bool(options.verbose),
        )

    def _run_epochs(self) -> bool:
        options, plateau, saved = self.options, self.monitor.plateau, self.history.progress
        memory = np.zeros((2, len(self.weights)), self.weights.dtype)
        goes_on = self.incremental and saved.get("solver") == options.solver
        goes_on = goes_on and saved["memory"].shape == memory.shape  # not if units were pruned
        optimizer = self._optimizer(memory, saved["n_steps"] if goes_on else 0)
        schedule = self._schedule()
        epochs = Epochs(self.monitor, optimizer, self.batch_size, schedule)
        if goes_on:
            memory[:], schedule.n_cuts = saved["memory"], saved["n_cuts"]
            plateau.best, plateau.n_stalled = saved["best"], saved["n_stalled"]
        has_converged = epochs.train(self.random, options.shuffle)
        self.monitor.require_finite(memory)
        self.saved_progress = {
            "solver": options.solver,
            "memory": memory,
            "n_steps": optimizer.n_steps,
            "n_cuts": schedule.n_cuts,
            "best": math.inf if options.early_stopping else plateau.best,
            "n_stalled": plateau.n_stalled,
        }
        return has_converged

    def _optimizer(self, memory: Reals, n_steps: int) -> Optimizer:
        options = self.options
        return Optimizer(
            options.solver,
            memory,
            n_steps,
            momentum=float(options.momentum),
            nesterov=bool(options.nesterovs_momentum),
            beta_1=float(options.beta_1),
            beta_2=float(options.beta_2),
            epsilon=float(options.epsilon),
            penalty=self.penalty,
            decay=float(options.weight_decay) / self.n_rows if self.takes_batches else 0.0,
        )

    def _schedule(self) -> Schedule:
        options = self.options
        applies = options.solver == "sgd" or (options.solver, options.learning_rate) == (
            "adam",
            "linear",
        )
        kind = options.learning_rate if applies else "constant"
        shape = float(options.learning_rate_init), float(options.power_t), int(options.decay_epochs)
        return Schedule(
            kind, *shape, n_epochs=self.history.n_epochs, rows_seen=self.history.rows_seen
        )

    def _warning(self, ended_worse: bool) -> str:
        options, monitor = self.options, self.monitor
        n_iter, name = len(monitor.curves.loss), options.name
        if ended_worse:
            return f"{name} ended with a larger error than it began with. {monitor.advice}"
        if n_iter == options.max_iter:
            return (
                f"{name} reached max_iter={n_iter} before any stopping rule was met. "
                "Raise max_iter, or scale X."
            )
        return (
            f"{name} stopped after {n_iter} iterations without converging: solver="
            f"{options.solver!r} found no further descent, or used up max_fun={options.max_fun}. "
            "Scale X, try another random_state, or use a smooth activation such as 'tanh'."
        )
