"""Training by epochs: gradient descent with momentum, Adam and Rprop.

Small batches run in long compiled calls, since a step may take only microseconds. A batch with
enough work for several threads is shared among them, and so is the update that follows it.
"""

from dataclasses import dataclass

import numpy as np

from skcourse._core.threads import checkpoint, parallel_map, slices
from skcourse._core.types import Floats, Indices
from skcourse._descent.schedules import Schedule
from skcourse.neural_network._activations import STOCHASTIC
from skcourse.neural_network._backprop import new_tally
from skcourse.neural_network._monitor import Monitor
from skcourse.neural_network._network import KIND
from skcourse.neural_network._passes import BLOCK_ROWS, Passes, merge
from skcourse.neural_network._steps import Update, descend, penalty_of, run_batches

# A compiled call cannot be interrupted, so it is kept to a fraction of a second.
_PRODUCTS_PER_CALL = 2**27
_PRODUCTS_PER_UPDATE = 16
_WEIGHTS_PER_TASK = 2**15


@dataclass
class Progress:
    """What a later call of `partial_fit` goes on from."""

    memory: Floats  # the update rule's two numbers for each weight
    n_steps: int = 0
    n_cuts: int = 0
    n_epochs: int = 0
    rows_seen: int = 0


class Epochs:
    """Moves `weights` and `progress` on, in place."""

    def __init__(
        self, passes: Passes, weights: Floats, update: Update, batch_size: int, progress: Progress
    ) -> None:
        self.passes, self.weights, self.update = passes, weights, update
        self.batch_size, self.progress = batch_size, progress
        self._gradients = passes.new_gradients(batch_size)
        self._is_small = len(self._gradients) == 1 and batch_size <= BLOCK_ROWS
        cost = batch_size * passes.products_per_row + _PRODUCTS_PER_UPDATE * len(weights)
        n_batches = max(_PRODUCTS_PER_CALL // cost, 1) if self._is_small else 1
        self._runs = slices(passes.n_rows, n_batches * batch_size)

    def train(
        self, schedule: Schedule, monitor: Monitor, random: np.random.RandomState, shuffle: bool
    ) -> bool:
        """Return whether a stopping rule was met before the epochs ran out."""
        progress, order = self.progress, self.passes.all_rows.copy()
        is_noisy = STOCHASTIC in self.passes.network.layers[:, KIND]
        for _ in range(monitor.max_iter):
            if shuffle and self.batch_size < len(order):
                random.shuffle(order)
            draw = int(random.randint(2**31)) * 2**10 + progress.rows_seen if is_noisy else 0
            rows_seen = progress.rows_seen if progress.n_steps else 0
            rate = schedule.rate(progress.n_epochs, rows_seen, progress.n_cuts)
            if monitor.record(self.weights, *self._epoch(order, float(rate), draw)):
                return True
            if monitor.has_stalled and schedule.can_cut(progress.n_cuts):
                progress.n_cuts += 1
                monitor.plateau.n_stalled = 0
            elif monitor.has_stalled and (monitor.early_stopping or not monitor.has_own_rule):
                return True
        return False

    def _epoch(self, order: Indices, rate: float, draw: int) -> tuple[Floats, float]:
        """Return the tally of the rows and the mean penalty."""
        tally, penalty = new_tally(self.passes.network), 0.0
        step = self._small_batches if self._is_small else self._large_batch
        for run in self._runs:
            checkpoint()
            rows = order[run]
            penalty += step(rows, rate, draw + run.start, tally)
            self.progress.n_steps += -(-len(rows) // self.batch_size)
        self.progress.n_epochs += 1
        self.progress.rows_seen += len(order)
        return tally, penalty / len(order)

    def _small_batches(self, rows: Indices, rate: float, draw: int, tally: Floats) -> float:
        passes, progress = self.passes, self.progress
        problem = passes.network, self.weights, passes.examples, rows, self.batch_size, draw
        rule = self.update, rate, progress.n_steps, progress.memory
        return run_batches(*problem, *rule, passes.scratch(0), self._gradients, tally)

    def _large_batch(self, rows: Indices, rate: float, draw: int, tally: Floats) -> float:
        merge([tally, self.passes.tally(self.weights, rows, self._gradients, draw)])
        gradients = self._gradients[: self.passes.n_lanes(len(rows))]
        rule = self.update, rate, self.progress.n_steps + 1, self.progress.memory
        n_coefs = self.passes.network.n_coefs

        def step(part: slice) -> float:
            return descend(
                self.weights, gradients, len(rows), part.start, part.stop, n_coefs, *rule
            )

        norm = sum(parallel_map(step, slices(len(self.weights), _WEIGHTS_PER_TASK)))
        return penalty_of(self.update, norm, len(rows), self.passes.n_rows)
