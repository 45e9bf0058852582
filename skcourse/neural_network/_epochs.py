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
        self._gradients, self._tally = passes.new_gradients(batch_size), new_tally(passes.network)
        self._is_small = len(self._gradients) == 1 and batch_size <= BLOCK_ROWS
        cost = batch_size * passes.products_per_row + _PRODUCTS_PER_UPDATE * len(weights)
        run_length = batch_size * (-(-_PRODUCTS_PER_CALL // cost) if self._is_small else 1)
        named = tuple(passes.network), tuple(passes.examples), tuple(update)
        arrays = weights, progress.memory, passes.scratch(0), self._gradients, self._tally
        self._work = named, batch_size, *arrays
        self._order = passes.all_rows.copy()
        self._runs = [(run.start, self._order[run]) for run in slices(passes.n_rows, run_length)]

    def train(
        self, schedule: Schedule, monitor: Monitor, random: np.random.RandomState, shuffle: bool
    ) -> bool:
        """Return whether a stopping rule was met before the epochs ran out."""
        progress, n_rows = self.progress, self.passes.n_rows
        is_noisy = STOCHASTIC in self.passes.network.layers[:, KIND]
        for _ in range(monitor.max_iter):
            if shuffle and self.batch_size < n_rows:
                random.shuffle(self._order)
            # `partial_fit` starts the generator again each time, and must not repeat its noise.
            draw = int(random.randint(2**31)) * 2**10 + progress.rows_seen if is_noisy else 0
            rows_seen = progress.rows_seen if progress.n_steps else 0
            penalty = self._epoch(
                schedule.rate(progress.n_epochs, rows_seen, progress.n_cuts), draw
            )
            if monitor.record(self.weights, self._tally, penalty):
                return True
            if monitor.has_stalled and schedule.can_cut(progress.n_cuts):
                progress.n_cuts += 1
                monitor.plateau.n_stalled = 0
            elif monitor.has_stalled and (monitor.early_stopping or not monitor.has_own_rule):
                return True
        return False

    def _epoch(self, rate: float, draw: int) -> float:
        """Tally the rows anew, and return the mean penalty."""
        progress, penalty = self.progress, 0.0
        self._tally.fill(0.0)
        for start, rows in self._runs:
            checkpoint()
            if self._is_small:
                penalty += run_batches(self._work, rows, draw + start, rate, progress.n_steps)
            else:
                penalty += self._large_batch(rows, draw + start, rate)
            progress.n_steps += -(-len(rows) // self.batch_size)
        progress.n_epochs += 1
        progress.rows_seen += self.passes.n_rows
        return penalty / self.passes.n_rows

    def _large_batch(self, rows: Indices, draw: int, rate: float) -> float:
        merge([self._tally, self.passes.tally(self.weights, rows, self._gradients, draw)])
        gradients = self._gradients[: self.passes.n_lanes(len(rows))]
        rule = self.update, rate, self.progress.n_steps + 1, self.progress.memory
        n_coefs = self.passes.network.n_coefs

        def step(part: slice) -> float:
            return descend(
                self.weights, gradients, len(rows), part.start, part.stop, n_coefs, *rule
            )

        norm = sum(parallel_map(step, slices(len(self.weights), _WEIGHTS_PER_TASK)))
        return penalty_of(self.update, norm, len(rows), self.passes.n_rows)
