"""Training by line searches on the whole set: L-BFGS, and Polak–Ribière conjugate gradients."""

import math

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from skcourse._core.types import Floats
from skcourse.neural_network._backprop import ERROR
from skcourse.neural_network._monitor import Monitor
from skcourse.neural_network._passes import Passes

# SciPy's L-BFGS also stops when an iteration gains less than this share. It is SciPy's default.
_LEAST_GAIN = 1e7 * np.finfo(float).eps


class LineSearch:
    """Minimises (Σ w_p E_p + ½ · penalty · ‖W‖²) / n, and leaves the result in `weights`."""

    def __init__(self, passes: Passes, weights: Floats, penalty: float, monitor: Monitor) -> None:
        self.passes, self.weights, self.monitor = passes, weights, monitor
        self._strength = penalty / passes.n_rows
        self._gradients = passes.new_gradients(passes.n_rows)
        self._point = np.full_like(weights, np.nan)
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
        if self.monitor.standstill is not None and self._has_budget():
            return True  # a search that can no longer move leaves the loss as still as can be
        return self._rule_is_met or (has_converged and not self.monitor.goal.is_set)

    def _lbfgs(self, tol: float) -> bool:
        gtol, ftol = (0.0, 0.0) if self.monitor.has_own_rule else (tol, _LEAST_GAIN)
        return self._minimise("L-BFGS-B", gtol=gtol, ftol=ftol, maxfun=self._max_calls).success

    def _conjugate(self, tol: float) -> bool:
        """A line search fails at a kink of relu. Steepest descent then starts the method again."""
        value = math.inf
        while self._has_budget() and not self._rule_is_met:
            result = self._minimise("CG", gtol=0.0 if self.monitor.has_own_rule else tol)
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
        passes, self._point = self.passes, point.copy()
        self._n_calls += 1
        self._tally = passes.tally(self._point, passes.all_rows, self._gradients)
        coefs = self._point[: passes.network.n_coefs]
        self._penalty = 0.5 * self._strength * float(coefs @ coefs)
        gradient = self._gradients.sum(axis=0) / passes.n_rows
        gradient[: len(coefs)] += self._strength * coefs
        value = self._tally[ERROR] / passes.n_rows + self._penalty
        return math.inf if math.isnan(value) else value, gradient

    def _after_iteration(self, intermediate_result: OptimizeResult) -> None:
        self._record(intermediate_result.x)
        if self._rule_is_met or self._n_calls > self._max_calls:
            raise StopIteration

    def _record(self, point: Floats) -> None:
        if not np.array_equal(point, self._point):
            self._evaluate(point)
        self.weights[:] = point
        is_met = self.monitor.record(self.weights, self._tally, self._penalty)
        self._rule_is_met = is_met or (self.monitor.early_stopping and self.monitor.has_stalled)

    def _has_budget(self) -> bool:
        has_iterations = len(self.monitor.curves.loss) < self.monitor.max_iter
        return has_iterations and self._n_calls <= self._max_calls
