"""The two kinds of epoch: one step on all rows, or a sweep of steps on a few rows each."""

from dataclasses import dataclass

import numpy as np

from skcourse._core.threads import checkpoint, parallel_map, slices
from skcourse._core.types import Floats
from skcourse._core.visits import Visits
from skcourse._native.linear import Table, WidrowHoff
from skcourse.linear_model._base import ENTRIES_A_CALL, ENTRIES_FOR_A_THREAD
from skcourse.linear_model._lms_loss import Loss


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
        """v ← μv − ηg, then w ← w + v.

        Nesterov's rule takes the gradient at w + μv. Here `weights` holds that look-ahead point
        itself, which moves by μv − ηg.
        """
        share, push = self._momentum.share, rate * gradient
        if share is None:
            share = self._restarted_share(velocity, gradient)
        velocity *= share
        velocity -= push
        weights += share * velocity - push if self._momentum.nesterov else velocity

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
        self._loss = loss
        self._share, self._nesterov = momentum.share or 0.0, momentum.nesterov
        self._epochs, self._n_visits = visits.epochs(), len(visits.rows)
        self._mean_step = visits.steps.mean()
        self._size = min(batch_size, self._n_visits)
        self._is_online = self._size == 1 and not self._share
        entries = data.X.size // data.n_rows + 1  # that a batch reads, for each of its rows
        entries = self._size * entries + (0 if self._is_online else data.n_columns)
        self._parts = slices(self._n_visits, self._size * (ENTRIES_A_CALL // entries + 1))
        table, ridge = Table(data.X), np.append(loss.ridge * coordinates.gain**2, 0.0)
        shared = (coordinates.centre, coordinates.gain, ridge, float(data.fit_intercept), guarded)
        targets = np.ascontiguousarray((data.Y - coordinates.level).T)
        self._rules = [WidrowHoff(table, own, *shared) for own in targets]

    def safe_rate(self) -> float:
        """Half the inverse curvature of a typical batch: between a row's and the whole set's."""
        curvature = self._loss.total_curvature
        if self._size > 1:
            noise = (self._n_visits - self._size) / (self._size * (self._n_visits - 1))
            curvature = noise * curvature + (1 - noise) * self._loss.largest_curvature
        return (1 - self._share) / (2 * curvature)

    def run(self, weights: Floats, velocity: Floats, gradient: Floats, rate: float) -> None:
        order, steps = next(self._epochs)
        steps = steps if self._mean_step == 1 else steps / self._mean_step
        settings = (rate, self._size, self._share, self._nesterov)

        def train(output: int) -> None:
            rule, own = self._rules[output], weights[output]
            for part in self._parts:
                checkpoint()
                if self._is_online:
                    rule.online(order[part], steps[part], own, rate)
                else:
                    rule.in_batches(order[part], steps[part], own, velocity[output], *settings)

        if self._loss.data.X.size >= ENTRIES_FOR_A_THREAD:
            parallel_map(train, range(len(weights)))
        else:
            for output in range(len(weights)):
                train(output)
