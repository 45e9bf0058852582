"""The two kinds of epoch: one step on all rows, or a sweep of steps on a few rows each."""

from dataclasses import dataclass

import numpy as np

from skcourse._core.threads import checkpoint, parallel_map, slices
from skcourse._core.types import Floats
from skcourse._core.visits import Visits
from skcourse._descent.updates import momentum_step
from skcourse.linear_model._lms_loss import Loss
from skcourse.linear_model._lms_sweep import Inputs, Rule, sweep
from skcourse.linear_model._rows import flat_rows, repays_threads, visits_a_call


@dataclass(frozen=True)
class Momentum:
    share: float | None  # None lets it grow for as long as it leads downhill
    nesterov: bool


class FullBatch:
    """Gradient descent on the whole loss. It converges for steps below 2 / largest curvature."""

    is_noisy = False

    def __init__(self, loss: Loss, momentum: Momentum) -> None:
        self._loss, self._momentum = loss, momentum
        self._n_downhill = 0

    def safe_rate(self) -> float:
        return 1 / self._loss.largest_curvature

    def run(self, weights: Floats, velocity: Floats, gradient: Floats, rate: float) -> None:
        share, nesterov = self._momentum.share, self._momentum.nesterov
        if share is None:
            share = self._restarted_share(velocity, gradient)
        momentum_step(weights.ravel(), gradient.ravel(), velocity.ravel(), rate, share, nesterov)

    def _restarted_share(self, velocity: Floats, gradient: Floats) -> float:
        """Nesterov's k / (k + 3), with the restarts of O'Donoghue and Candès (2015)."""
        self._n_downhill = 0 if np.vdot(velocity, gradient) >= 0 else self._n_downhill + 1
        return self._n_downhill / (self._n_downhill + 3)


class Minibatches:
    """Stochastic descent. Batches of one row make it online."""

    is_noisy = True

    def __init__(
        self, loss: Loss, momentum: Momentum, visits: Visits, batch_size: int, guarded: bool
    ) -> None:
        data, coordinates = loss.data, loss.coordinates
        self._loss, self._guarded = loss, guarded
        self._share, self._nesterov = momentum.share or 0.0, momentum.nesterov
        self._epochs, self._n_visits = visits.epochs(), len(visits.rows)
        self._mean_step = visits.steps.mean()
        self._size = min(batch_size, self._n_visits)
        self._targets = np.ascontiguousarray((data.Y - coordinates.level).T)
        ridge = loss.ridge * coordinates.gain**2 if loss.ridge else np.empty(0)
        layout = (coordinates.centre, coordinates.gain, float(data.fit_intercept), ridge)
        self._inputs = Inputs(*(flat_rows(data.X) + layout))

    def safe_rate(self) -> float:
        """Half the inverse curvature of a typical batch: between a row's and the whole set's."""
        curvature = self._loss.total_curvature
        if self._size > 1:
            noise = (self._n_visits - self._size) / (self._size * (self._n_visits - 1))
            curvature = noise * curvature + (1 - noise) * self._loss.largest_curvature
        return (1 - self._share) / (2 * curvature)

    def run(self, weights: Floats, velocity: Floats, gradient: Floats, rate: float) -> None:
        order, steps = next(self._epochs)
        steps, X = steps / self._mean_step, self._loss.data.X
        is_plain = self._size == 1 and not self._share
        work = X.size / X.shape[0] + (0 if is_plain else X.shape[1] / self._size)
        parts = slices(len(order), self._size * (visits_a_call(work) // self._size + 1))
        rule = Rule(self._size, float(rate), self._share, self._nesterov, self._guarded)

        def train(output: int) -> None:
            for part in parts:
                checkpoint()
                rows = (self._inputs, self._targets[output], order[part], steps[part])
                sweep(*rows, weights[output], velocity[output], rule)

        if repays_threads(X):
            parallel_map(train, range(len(weights)))
        else:
            for output in range(len(weights)):
                train(output)
