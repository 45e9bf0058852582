"""Training a network: one run of a solver, with its curves and its stopping rules."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from skcourse._native.backpropagation import SOLVERS, Optimizer
from skcourse._utils.arrays import EPS, Floats, Indices
from skcourse._utils.descent import (
    Plateau,
    Schedule,
    StoppingRules,
    check_outcome,
    check_runaway,
)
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

_AUTO_BATCH = 200

# SciPy's L-BFGS also stops when an iteration gains less than this share. It is SciPy's default.
_LEAST_GAIN = 1e7 * EPS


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
        elif model.early_stopping and model.solver != "lbfgs":  # as in scikit-learn
            is_binary = architecture.task == FLAGS and architecture.sizes[-1] == 1
            data, validation = data.split(model.validation_fraction, is_binary, random)
        self.n_rows = len(data)
        self.recorders = [
            Recorder(model, architecture, self.weights, rows) for rows in (data, validation)
        ]
        if not self.takes_batches and "stochastic" not in architecture.activations:
            data = data.merged()
        self.batch_size, self.penalty = self._batch_and_penalty(data)
        self.n_shards = count_shards(architecture, data, self.batch_size)
        self.monitor = self._monitor(data, validation)

    def run(self) -> tuple[Reals, str]:
        """Return the trained weights, and what there is to warn about, if anything."""
        model, monitor, weights = self.model, self.monitor, self.weights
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
        if self.incremental:  # one epoch may overshoot, and the next call recover
            return weights, ""
        coefs = self.start[: self.architecture.n_coefs]
        norm = float(np.einsum("i,i", coefs, coefs))
        growth = monitor.growth(self.start, 0.5 * self.penalty / self.batch_size * norm, weights)
        if model.verbose and has_converged:
            print("A stopping rule is met. Stopping.", flush=True)
        # So may the next warm start, and a classifier may rank well with a huge log-loss.
        if self.architecture.task == NUMBERS and not model.warm_start:
            check_outcome(*growth, monitor.advice)
        ended_worse = growth[0] > 2.0 * growth[1] > 0
        if has_converged and not ended_worse:
            return weights, ""
        return weights, self._warning(ended_worse)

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
            recorders=self.recorders,
            early_stopping=model.early_stopping and held_out is not None,
            plateau=Plateau(tol, patience),
            rules=StoppingRules.of(model),
            max_iter=1 if self.incremental else model.max_iter,
            scale=1.0 / model.n_outputs_ if is_least_squares else 1.0,
            advice=f"{advice}.",
            first_loss=model.loss_curve_[0] if self.incremental and model.loss_curve_ else None,
            verbose=bool(model.verbose),
        )

    def _run_epochs(self) -> bool:
        model, plateau, saved = self.model, self.monitor.plateau, self.model._progress
        memory = np.zeros((2, len(self.weights)), self.weights.dtype)
        goes_on = self.incremental and saved.get("solver") == model.solver
        goes_on = goes_on and saved["memory"].shape == memory.shape  # not if units were pruned
        optimizer = self._optimizer(memory, saved["n_steps"] if goes_on else 0)
        schedule = self._schedule()
        epochs = Epochs(self.monitor, optimizer, self.batch_size, schedule)
        if goes_on:
            memory[:], schedule.n_cuts = saved["memory"], saved["n_cuts"]
            plateau.best, plateau.n_stalled = saved["best"], saved["n_stalled"]
        has_converged = epochs.train(self.random, model.shuffle)
        self.monitor.require_finite(memory)
        self.saved_progress = {
            "solver": model.solver,
            "memory": memory,
            "n_steps": optimizer.n_steps,
            "n_cuts": schedule.n_cuts,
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
        shape = float(model.learning_rate_init), float(model.power_t), int(model.decay_epochs)
        return Schedule(kind, *shape, n_epochs=len(model.loss_curve_), rows_seen=model.t_)

    def _warning(self, ended_worse: bool) -> str:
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


class Epochs:
    """Gradient descent with momentum, Adam or Rprop. It moves the weights on in place."""

    def __init__(
        self, monitor: Monitor, optimizer: Optimizer, batch_size: int, schedule: Schedule
    ) -> None:
        self.monitor, self.optimizer = monitor, optimizer
        self.batch_size, self.schedule = batch_size, schedule
        self._coefs = monitor.training.weights[: monitor.training.architecture.n_coefs]
        self._best: tuple[Floats, float] | None = None  # that epoch's W², and its decay penalty

    def train(self, random: np.random.RandomState, shuffle: bool) -> bool:
        """Return whether a stopping rule was met before the epochs ran out."""
        monitor, order = self.monitor, self.monitor.training.all_rows.copy()
        is_noisy = "stochastic" in monitor.training.architecture.activations
        for _ in range(monitor.max_iter):
            if shuffle and self.batch_size < len(order):
                random.shuffle(order)
            # `partial_fit` starts the generator again each time, and must not repeat its noise.
            seed = int(random.randint(2**31)) * 2**32 + self.schedule.rows_seen if is_noisy else 0
            if self._epoch(order, seed):
                return True
            if monitor.has_stalled and self.schedule.cut():
                monitor.plateau.n_stalled = 0
            elif monitor.has_stalled and (monitor.early_stopping or not monitor.rules.is_set):
                return True
        return False

    def _epoch(self, order: Indices, seed: int) -> bool:
        """Return whether the user's own rule is met."""
        monitor, optimizer, network = self.monitor, self.optimizer, self.monitor.training.network
        # As in scikit-learn, a new optimizer takes its first epoch as if no row had been seen.
        rate = (self.schedule if optimizer.n_steps else replace(self.schedule, rows_seen=0)).rate()
        start = self._coefs.astype(float) if optimizer.decay else None
        monitor.training.train(optimizer, order, self.batch_size, rate, seed)
        self.schedule.advance(len(order))
        penalty = 0.5 * optimizer.penalty * network.norm_by_batch / len(order)
        if start is None:
            return monitor.record(penalty, penalty)
        with np.errstate(all="ignore"):  # the monitor reports weights that have blown up
            squares, strength = np.square(start), self._decay_strength(rate)
            if self._best is not None and not monitor.early_stopping:
                # The strength follows η, so the best epoch is judged again at the present one.
                now = float(np.sum(strength * self._best[0]))
                monitor.plateau.best += monitor.scale * (now - self._best[1])
                self._best = self._best[0], now
            best, decay_penalty = monitor.plateau.best, float(np.sum(strength * squares))
        reported = penalty + optimizer.decay * network.norm_by_row
        is_met = monitor.record(reported, penalty + decay_penalty)
        if monitor.plateau.best < best:
            self._best = squares, decay_penalty
        return is_met

    def _decay_strength(self, rate: float) -> float | Floats:
        """The c for which weight decay acts as the penalty Σ c·w².

        A step takes 2d·w from a weight, where d is its batch's share of λ. A steady gradient g
        moves it by −s·g, where s is η / (1 − μ) under momentum and η / √(mean g²) under Adam. The
        weight is at rest where g + 2(d / s)·w = 0, so c = d / s.
        """
        optimizer, n_rows = self.optimizer, self.monitor.training.n_rows
        decay = np.float64(optimizer.decay * n_rows / math.ceil(n_rows / self.batch_size))
        if optimizer.name == "sgd":
            return decay * (1.0 - optimizer.momentum) / rate
        size = np.sqrt(optimizer.memory[1, : len(self._coefs)]) + optimizer.epsilon
        return decay * size / (rate * math.sqrt(1.0 - optimizer.beta_2**optimizer.n_steps))


class LineSearch:
    """L-BFGS, or Polak–Ribière conjugate gradients, on (Σ w_p E_p + ½ · penalty · ‖W‖²) / n."""

    def __init__(self, monitor: Monitor, penalty: float) -> None:
        self.monitor, self.training = monitor, monitor.training
        self.weights = self.training.weights.copy()  # the network's own are at the last trial
        self._strength = penalty / self.training.n_rows
        self._n_calls = self._max_calls = 0
        self._rule_is_met = False

    def train(self, solver: str, tol: float, max_calls: int) -> bool:
        """Return whether the gradient has vanished, or a stopping rule was met."""
        self._max_calls = max_calls
        with np.errstate(all="ignore"):  # a line search may well try a point that overflows
            self.monitor.require_finite(np.square(self._evaluate(self.weights)[1]))
            self._n_calls = 0  # that check is no part of the search's budget
            has_converged = self._lbfgs(tol) if solver == "lbfgs" else self._conjugate(tol)
            if not self.monitor.curves.loss:
                self._record(self.weights)
        self.training.weights[:] = self.weights
        if self.monitor.rules.relative_tol is not None and self._has_budget():
            return True  # a search that can no longer move no longer changes the loss
        return self._rule_is_met or (has_converged and not self.monitor.rules.has_goal)

    def _lbfgs(self, tol: float) -> bool:
        gtol, ftol = (0.0, 0.0) if self.monitor.rules.is_set else (tol, _LEAST_GAIN)
        return self._minimise("L-BFGS-B", gtol=gtol, ftol=ftol, maxfun=self._max_calls).success

    def _conjugate(self, tol: float) -> bool:
        """A line search fails at a kink of relu. Steepest descent then starts the method again."""
        value = math.inf
        while self._has_budget() and not self._rule_is_met:
            result = self._minimise("CG", gtol=0.0 if self.monitor.rules.is_set else tol)
            if result.success or not result.fun < value:
                return result.success
            value = result.fun
        return False

    def _minimise(self, method: str, **options: float) -> OptimizeResult:
        options["maxiter"] = self.monitor.max_iter - len(self.monitor.curves.loss)
        start, callback = self.weights.copy(), self._after_iteration
        return minimize(
            self._evaluate, start, jac=True, method=method, callback=callback, options=options
        )

    def _evaluate(self, point: Floats) -> tuple[float, Floats]:
        training, network = self.training, self.training.network
        self._n_calls += 1
        training.weights[:] = point
        training.evaluate(with_gradient=True)
        coefs = point[: training.architecture.n_coefs]
        self._penalty = 0.5 * self._strength * float(np.square(coefs).sum())
        gradient = network.gradient / training.n_rows
        gradient[: len(coefs)] += self._strength * coefs
        value = network.error / training.n_rows + self._penalty
        return math.inf if math.isnan(value) else value, gradient

    def _after_iteration(self, intermediate_result: OptimizeResult) -> None:
        self._record(intermediate_result.x)
        if self._rule_is_met or self._n_calls > self._max_calls:
            raise StopIteration

    def _record(self, point: Floats) -> None:
        if not np.array_equal(point, self.training.weights):
            self._evaluate(point)
        self.weights[:] = point
        is_met = self.monitor.record(self._penalty, self._penalty)
        self._rule_is_met = is_met or (self.monitor.early_stopping and self.monitor.has_stalled)

    def _has_budget(self) -> bool:
        has_iterations = len(self.monitor.curves.loss) < self.monitor.max_iter
        return has_iterations and self._n_calls <= self._max_calls


@dataclass
class Curves:
    """One entry for each epoch."""

    loss: list[float] = field(default_factory=list)
    error: list[float] = field(default_factory=list)
    score: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_score: list[float] = field(default_factory=list)


@dataclass
class Monitor:
    """Watches one run of a solver.

    `plateau` follows what the updates minimise, or under early stopping the validation loss.
    """

    training: Passes
    validation: Passes | None
    recorders: list[Recorder]  # of the training rows and of the validation rows
    early_stopping: bool
    plateau: Plateau
    rules: StoppingRules
    max_iter: int
    scale: float  # what errors are multiplied by when they are reported
    advice: str  # for a `DivergenceError`
    first_loss: float | None = None  # of an earlier call of `partial_fit`
    verbose: bool = False
    curves: Curves = field(default_factory=Curves)
    has_stalled: bool = False
    best_epoch: int = -1
    best_weights: Reals | None = None

    def __post_init__(self) -> None:
        self._blank_error = self.scale * self.training.blank_error()

    def record(self, penalty: float, true_penalty: float) -> bool:
        """Note the pass over the training rows just made. Return whether the user's rule is met.

        `penalty` is reported as part of the loss. The updates minimise the error, summed over the
        outputs, plus `true_penalty`.
        """
        curves, (error, worst, score) = self.curves, self.training.summarise()
        error, worst = self.scale * error, self.scale * worst
        loss, objective = error + penalty, error + self.scale * true_penalty
        if not curves.loss:
            self._reference = max(self.first_loss or loss, self._blank_error)
        check_runaway(loss, self._reference, self.advice)
        curves.loss.append(loss)
        curves.error.append(error)
        curves.score.append(score)
        if self.validation is not None:
            self._validate(self.validation)
        if self.recorders[0].curves:
            self._record_metrics()
        watched = curves.validation_loss[-1] if self.early_stopping else objective
        self.has_stalled = self.plateau.reached(watched)
        if self.verbose:
            self._print_epoch()
        if self.rules.has_settled(objective):
            return True
        return self.rules.meets_goal(error, worst) and self._meets_goal()

    def growth(self, start: Reals, start_penalty: float, end: Reals) -> tuple[float, float]:
        """The error at the end, and one that took no training to reach.

        A descent may rightly trade the whole of its first penalty for error.
        """
        if (error := self.curves.error[self.best_epoch]) <= self._blank_error:
            return error, self._blank_error
        reference = self.scale * (self.training.error_at(start) + start_penalty)
        # The epoch's own error may hold an overshoot from which its last steps have recovered.
        error = min(error, self.scale * self.training.error_at(end))
        return error, max(reference, self._blank_error)

    def require_finite(self, *arrays: Reals) -> None:
        if not all(np.isfinite(array).all() for array in arrays):
            check_outcome(math.inf, self._blank_error, self.advice)

    def _print_epoch(self) -> None:
        """In scikit-learn's layout, which scripts parse."""
        curves = self.curves
        print(f"Iteration {len(curves.loss)}, loss = {curves.loss[-1]:.8f}", flush=True)
        if curves.validation_score:
            print(f"Validation score: {curves.validation_score[-1]:f}", flush=True)

    def _validate(self, validation: Passes) -> None:
        error, _, score = validation.measure()
        self.curves.validation_loss.append(self.scale * error)
        self.curves.validation_score.append(score)
        if self.early_stopping and self.scale * error < self.plateau.best:
            self.best_epoch, self.best_weights = (
                len(self.curves.loss) - 1,
                validation.weights.copy(),
            )

    def _record_metrics(self) -> None:
        """The last step may have blown up, which is no fault of the metric that would meet it."""
        self.require_finite(np.array(self.training.measure()[0]))
        for recorder in self.recorders:
            recorder.record()

    def _meets_goal(self) -> bool:
        """Errors are summed while the weights move, so a goal is confirmed on the final ones."""
        error, worst, _ = self.training.measure()
        return self.rules.meets_goal(self.scale * error, self.scale * worst)
