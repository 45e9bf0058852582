"""The solvers of a network: epochs of steps, or a line search on the whole loss."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from skcourse._native.backpropagation import Optimizer
from skcourse._utils.arrays import EPS, Floats, Indices
from skcourse._utils.descent import (
    Schedule,
)
from skcourse.neural_network._monitor import Monitor

# SciPy's L-BFGS also stops when an iteration gains less than this share. It is SciPy's default.
_LEAST_GAIN = 1e7 * EPS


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
