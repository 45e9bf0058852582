"""The rows that an online learner meets in each epoch, when rows have weights."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skcourse._core.rows import distinct_rows
from skcourse._core.types import Floats, Indices, Rows

_MOST_VISITS_A_ROW = 8  # on average; heavier weights are scaled down to fit


@dataclass(frozen=True)
class Visits:
    """A row of weight k is visited k times an epoch. A fractional weight shortens its steps."""

    rows: Indices  # the row of each visit
    steps: Floats  # the length of each visit's step, at most 1
    seed: int | None  # of the shuffling, if there is any

    def epochs(self) -> Iterator[tuple[Indices, Floats]]:
        """The rows and steps of one epoch after another. Each call yields the same sequence."""
        while self.seed is None:
            yield self.rows, self.steps
        rng, are_equal = np.random.default_rng(self.seed), np.ptp(self.steps) == 0
        while True:
            order = rng.permutation(len(self.rows))
            yield self.rows[order], self.steps if are_equal else self.steps[order]


def plan_visits(X: Rows, y: Floats, weight: Floats, rng: np.random.RandomState | None) -> Visits:
    """Visit the rows in their given order, or with an `rng`, in a new random order each epoch.

    The shuffled order depends on what the rows hold and not on where they stand, so that weights
    and repeated rows give the very same epochs.
    """
    rows = np.flatnonzero(weight)
    weight = weight / max(weight.sum() / (_MOST_VISITS_A_ROW * len(rows)), 1.0)
    if rng is None:
        weight, seed = weight[rows], None
    else:
        distinct = distinct_rows(X, _one_key_a_row(y), weight)
        rows, weight, seed = distinct.first, distinct.weight, int(rng.randint(2**31 - 1))
    counts = np.ceil(weight * (1 - 1e-12)).astype(np.intp)
    return Visits(rows.repeat(counts), (weight / counts).repeat(counts), seed)


def _one_key_a_row(y: Floats) -> Floats | Indices:
    if y.size == len(y):
        return y.ravel()
    as_bytes = np.ascontiguousarray(y).view(f"V{y.itemsize * y.shape[1]}")
    return np.unique(as_bytes.ravel(), return_inverse=True)[1]
