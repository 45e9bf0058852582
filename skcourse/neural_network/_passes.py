"""Passes of many rows through a network, in bounded memory and on the budget's threads.

Rows are dealt to a few lanes, each of which goes through its share block by block and keeps a
gradient of its own. The number of lanes follows from the shape of the work alone, and their
gradients are added in order, so the result does not depend on the number of threads.
"""

from functools import cached_property
from typing import TypeAlias

import numpy as np

from skcourse._core.threads import checkpoint, parallel_map, slices
from skcourse._core.types import Floats, Indices
from skcourse.neural_network._backprop import (
    ERROR,
    MISSES,
    NO_DRAWS,
    WORST,
    backpropagate,
    new_scratch,
    new_tally,
    propagate,
)
from skcourse.neural_network._network import (
    FAN_IN,
    FAN_OUT,
    NUMBERS,
    Examples,
    Network,
)

BLOCK_ROWS = 256

# A lane needs enough products to repay waking a thread, and enough rows to repay its gradient.
_LANE_PRODUCTS = 2**21
_LANE_ROWS = 64
_MOST_LANES = 8
_MOST_GRADIENT_ENTRIES = 2**25

_NO_GRADIENT = np.empty(0)


# How a network does on a set of rows: the weighted mean of E_p, the largest E_p, and the score.
Measures: TypeAlias = tuple[float, float, float]


class Passes:
    """One network on one set of rows."""

    def __init__(self, network: Network, examples: Examples) -> None:
        self.network, self.examples = network, examples
        self.n_rows = len(examples.weight)
        self.all_rows = np.arange(self.n_rows)
        fan_in, fan_out = network.layers[0, [FAN_IN, FAN_OUT]].tolist()
        zeros_in_a_row = fan_in - len(examples.values) // self.n_rows
        self.products_per_row = network.n_weights - zeros_in_a_row * fan_out
        self._scratch: dict[int, Floats] = {}

    @cached_property
    def spreads(self) -> list[float]:
        """Each target's weighted sum of squares about its mean."""
        targets, weight = self.examples.targets, self.examples.weight
        with np.errstate(over="ignore", invalid="ignore"):
            offsets = targets - targets[0]
            offsets -= weight @ offsets / self.n_rows
            return (weight @ offsets**2).tolist()

    def n_lanes(self, n_rows: int) -> int:
        """A power of two, so that the lanes share out evenly among the usual numbers of cores."""
        most = min(
            n_rows * self.products_per_row // _LANE_PRODUCTS,
            n_rows // _LANE_ROWS,
            _MOST_GRADIENT_ENTRIES // self.network.n_weights,
            _MOST_LANES,
        )
        return 1 << max(most.bit_length() - 1, 0)

    def new_gradients(self, n_rows: int) -> Floats:
        return np.empty((self.n_lanes(n_rows), self.network.n_weights))

    def scratch(self, lane: int) -> Floats:
        if lane not in self._scratch:
            n_rows = min(self.n_rows, BLOCK_ROWS)
            self._scratch[lane] = new_scratch(self.network, self.examples, n_rows)
        return self._scratch[lane]

    def tally(
        self, weights: Floats, rows: Indices, gradients: Floats | None = None, draw: int = NO_DRAWS
    ) -> Floats:
        """Tally `rows`. The first ``n_lanes(len(rows))`` of `gradients` then add up to theirs."""

        def run(lane: int) -> Floats:
            tally = new_tally(self.network)
            total = gradient = _NO_GRADIENT if gradients is None else gradients[lane]
            for number, block in enumerate(lanes[lane]):
                checkpoint()
                if number == 1:
                    gradient = np.empty_like(total)
                own_draw = draw if draw == NO_DRAWS else draw + block.start
                work = self.scratch(lane), tally, gradient
                backpropagate(self.network, weights, self.examples, rows[block], own_draw, *work)
                if number:
                    with np.errstate(over="ignore", invalid="ignore"):
                        total += gradient
            return tally

        lanes = self._lanes(len(rows))
        return merge(parallel_map(run, range(len(lanes))))

    def net_inputs(self, weights: Floats) -> Floats:
        """What the output units receive for each row."""

        def run(lane: int) -> None:
            for block in lanes[lane]:
                checkpoint()
                rows, scratch = self.all_rows[block], self.scratch(lane)
                propagate(self.network, weights, self.examples, rows, scratch, out[block])

        out = np.empty((self.n_rows, self.network.layers[-1, FAN_OUT]))
        lanes = self._lanes(self.n_rows)
        parallel_map(run, range(len(lanes)))
        return out

    def measure(self, weights: Floats) -> Measures:
        return self.summarise(self.tally(weights, self.all_rows))

    def summarise(self, tally: Floats) -> Measures:
        """Read the tally of all rows."""
        sums = tally.tolist()
        if self.network.task != NUMBERS:
            missed = sums[MISSES] / self.n_rows
        else:  # R² is 1 for a constant target that is met, and 0 for one that is not
            pairs = zip(sums[MISSES:], self.spreads, strict=True)
            missed = sum(miss / spread if spread else miss > 0 for miss, spread in pairs)
            missed /= len(self.spreads)
        return sums[ERROR] / self.n_rows, sums[WORST], 1.0 - missed

    def _lanes(self, n_rows: int) -> list[list[slice]]:
        """The blocks of each lane."""
        n_lanes = self.n_lanes(n_rows)
        n_blocks = n_lanes * -(-n_rows // (n_lanes * BLOCK_ROWS))
        blocks = slices(n_rows, -(-n_rows // n_blocks))
        return [blocks[lane::n_lanes] for lane in range(n_lanes)]


def merge(tallies: list[Floats]) -> Floats:
    """One tally for the rows of several."""
    total = tallies[0]
    for tally in tallies[1:]:
        worst = max(total[WORST], tally[WORST])
        with np.errstate(over="ignore", invalid="ignore"):
            total += tally
        total[WORST] = worst
    return total
