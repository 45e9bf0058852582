"""Passes of a set of rows through a network, on one thread or on several.

A batch with enough work is cut into shards. Each thread has a `Network` of its own on the same
weights, and their gradients add up to that of the batch.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from skcourse._core.rows import dense_if_cheaper
from skcourse._core.threads import checkpoint, parallel_map, slices, thread_count
from skcourse._core.types import Indices
from skcourse._native.backpropagation import TASKS, Network, Optimizer
from skcourse.neural_network._data import Data
from skcourse.neural_network._network import NUMBERS, Architecture, Reals

# A shard needs enough products to repay waking a thread, and enough rows to repay its gradient.
_SHARD_PRODUCTS, _SHARD_ROWS = 2**23, 64
_MOST_GRADIENT_ENTRIES = 2**25


def count_shards(architecture: Architecture, data: Data, batch_size: int) -> int:
    """Stochastic units keep to one, so that their noise does not depend on the threads."""
    n_coefs, (n_inputs, n_units) = architecture.n_coefs, architecture.sizes[:2]
    zeros_in_a_row = n_inputs - data.X.size // len(data)  # of a sparse X
    products = batch_size * (n_coefs - zeros_in_a_row * n_units)
    most = min(
        products // _SHARD_PRODUCTS, batch_size // _SHARD_ROWS, _MOST_GRADIENT_ENTRIES // n_coefs
    )
    return 1 if most < 2 or "stochastic" in architecture.activations else min(most, thread_count())


class Passes:
    """A network on one set of rows. It follows `weights` as they are changed in place.

    After each pass, `network` holds its totals and its gradient.
    """

    def __init__(
        self, architecture: Architecture, weights: Reals, data: Data, n_shards: int = 1
    ) -> None:
        self.architecture, self.weights, self.n_rows = architecture, weights, len(data)
        self.all_rows = np.arange(self.n_rows)
        with np.errstate(over="ignore"):  # what float32 cannot hold ends in a `DivergenceError`
            X = dense_if_cheaper(data.X).astype(weights.dtype, copy=False)
        self.data = Data(X, np.ascontiguousarray(data.targets), data.weight / data.weight.mean())
        self.shards = [self._new_network() for _ in range(n_shards)]
        self.network = self.shards[0]

    def _new_network(self) -> Network:
        architecture, X = self.architecture, self.data.X
        return Network(
            architecture.sizes,
            architecture.activations,
            architecture.slope,
            architecture.loss,
            TASKS[architecture.task],
            self.weights,
            np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X,
            self.data.targets,
            self.data.weight,
            checkpoint,
        )

    @cached_property
    def spreads(self) -> list[float]:
        """Each target's weighted sum of squares about its mean."""
        targets, weight = self.data.targets, self.data.weight
        with np.errstate(over="ignore", invalid="ignore"):
            offsets = targets - targets[0]
            offsets -= weight @ offsets / self.n_rows
            return (weight @ offsets**2).tolist()

    def evaluate(self, with_gradient: bool = False) -> None:
        """Pass all rows through the network, and leave the weights as they are."""
        if len(self.shards) == 1:
            return self.network.evaluate(self.all_rows, with_gradient)
        self._evaluate_shards(self.all_rows, with_gradient)
        if with_gradient:
            self._add_gradients(slice(None))

    def train(
        self, optimizer: Optimizer, order: Indices, batch_size: int, rate: float, seed: int
    ) -> None:
        """Run one epoch, as `Network.train` does."""
        network = self.network
        if len(self.shards) == 1:
            return network.train(optimizer, order, batch_size, rate, seed)

        def step(part: slice) -> float:
            self._add_gradients(part)
            return network.step(optimizer, len(rows), rate, part.start, part.stop)

        parts = slices(len(self.weights), -(-len(self.weights) // len(self.shards)))
        error = worst = norm_by_batch = norm_by_row = 0.0
        misses = np.zeros_like(network.misses)
        for batch in slices(len(order), batch_size):
            self._evaluate_shards(rows := order[batch], with_gradient=True)
            optimizer.n_steps += 1
            norm = sum(parallel_map(step, parts))
            error, worst = error + network.error, max(worst, network.worst)
            norm_by_batch, norm_by_row = norm_by_batch + norm, norm_by_row + norm * len(rows)
            with np.errstate(all="ignore"):
                misses += network.misses
        network.error, network.worst, network.misses[:] = error, worst, misses
        network.norm_by_batch, network.norm_by_row = norm_by_batch, norm_by_row

    def _evaluate_shards(self, rows: Indices, with_gradient: bool) -> None:
        tasks = list(zip(self.shards, np.array_split(rows, len(self.shards)), strict=True))
        parallel_map(lambda task: task[0].evaluate(task[1], with_gradient), tasks)
        self.network.error = sum(shard.error for shard in self.shards)
        self.network.worst = max(shard.worst for shard in self.shards)
        with np.errstate(all="ignore"):
            self.network.misses[:] = sum(shard.misses for shard in self.shards)

    def _add_gradients(self, part: slice) -> None:
        with np.errstate(all="ignore"):
            for shard in self.shards[1:]:
                self.network.gradient[part] += shard.gradient[part]

    def measure(self) -> tuple[float, float, float]:
        """The weighted mean of E_p, the largest E_p and the score, at the present weights."""
        self.evaluate()
        return self.summarise()

    def summarise(self) -> tuple[float, float, float]:
        """The same three, of the last pass over all rows."""
        network, misses = self.network, self.network.misses.tolist()
        if self.architecture.task != NUMBERS:
            missed = misses[0] / self.n_rows
        else:  # R² is 1 for a constant target that is met, and 0 for one that is not
            pairs = zip(misses, self.spreads, strict=True)
            missed = sum(miss / spread if spread else miss > 0 for miss, spread in pairs)
            missed /= len(misses)
        return network.error / self.n_rows, network.worst, 1.0 - missed

    def error_at(self, weights: Reals) -> float:
        return Passes(self.architecture, weights, self.data, len(self.shards)).measure()[0]

    def blank_error(self) -> float:
        """The error of output units that receive 0 for every row."""
        whole, n_outputs = self.architecture, self.architecture.sizes[-1]
        top = replace(whole, sizes=[1, n_outputs], activations=whole.activations[-1:])
        blank = replace(self.data, X=np.zeros((self.n_rows, 1)))
        return Passes(top, np.zeros(2 * n_outputs), blank).measure()[0]
