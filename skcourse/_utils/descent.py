"""What the online learners share: the order of the rows, step sizes, and when to stop.

Python drives the epochs, and only the sweep over the rows is compiled::

    for _ in range(max_iter):
        loss = sweep(weights, schedule.rate())
        schedule.advance(n_rows)
        check_runaway(loss, reference, advice)
        if plateau.reached(loss) and not schedule.cut():
            break
    check_outcome(loss, reference, advice)

The `reference` is a loss that takes no learning to reach, such as that of the first weights or of
answering 0. `advice` names the setting to change.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Rows
from skcourse._utils.copies import distinct_rows
from skcourse.exceptions import DivergenceError

_MOST_VISITS_A_ROW = 8  # on average; heavier weights are scaled down to fit

SCHEDULES = ("constant", "invscaling", "adaptive", "linear")

# The parameters that LMS and the networks have in common.
DESCENT_CONSTRAINTS = {
    "alpha": constraints.NON_NEGATIVE,
    "batch_size": constraints.one_of("auto", "full") | constraints.integer(1),
    "power_t": constraints.NON_NEGATIVE,
    "decay_epochs": constraints.integer(1),
    "nesterovs_momentum": constraints.BOOLEAN,
    "relative_tol": constraints.NONE | constraints.NON_NEGATIVE,
    "error_tol": constraints.NONE | constraints.NON_NEGATIVE,
    "pattern_tol": constraints.NONE | constraints.NON_NEGATIVE,
    "shuffle": constraints.BOOLEAN,
    "warm_start": constraints.BOOLEAN,
    "random_state": constraints.RANDOM_STATE,
}

_FINAL_SHARE = 0.01
_CUT = 5.0
_SMALLEST_RATE = 1e-6

# A descent may overshoot by a great deal and still recover, so only its end is judged strictly.
_RUNAWAY_GROWTH = 1e12
_FINAL_GROWTH = 100.0


@dataclass(frozen=True)
class SampleOrder:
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


def sample_order(
    X: Rows, y: Floats, weight: Floats, rng: np.random.RandomState | None
) -> SampleOrder:
    """Visit the rows in their given order, or with an `rng`, in a new random order each epoch.

    The shuffled order depends on what the rows hold and not on where they stand, so that weights
    and repeated rows give the very same epochs.
    """
    rows = np.flatnonzero(weight)
    weight = weight / max(weight.sum() / (_MOST_VISITS_A_ROW * len(rows)), 1.0)
    if rng is None:
        weight, seed = weight[rows], None
    else:
        distinct = distinct_rows(X, y, weight)
        rows, weight, seed = distinct.first, distinct.weight, int(rng.randint(2**31 - 1))
    counts = np.ceil(weight * (1 - 1e-12)).astype(np.intp)
    return SampleOrder(rows.repeat(counts), (weight / counts).repeat(counts), seed)


@dataclass
class Schedule:
    """A step size that starts at η₀ = `initial`, and how far training has come.

    - "constant" stays there.
    - "invscaling" is η₀ / (t + 1)^power after t rows.
    - "adaptive" is divided by 5 at each `cut`.
    - "linear" falls evenly to η₀ / 100 over `decay_epochs` epochs, and then stays.
    """

    kind: str
    initial: float
    power: float
    decay_epochs: int
    n_epochs: int = 0
    rows_seen: int = 0
    n_cuts: int = 0

    def rate(self) -> float:
        if self.kind == "invscaling":
            return self.initial * (self.rows_seen + 1.0) ** -self.power
        if self.kind == "adaptive":
            return self.initial / _CUT**self.n_cuts
        if self.kind == "linear":
            done = min(self.n_epochs / self.decay_epochs, 1.0)
            return self.initial * (1.0 - done + done * _FINAL_SHARE)
        return self.initial

    def advance(self, n_rows: int) -> None:
        """Count one more epoch, of so many rows."""
        self.n_epochs, self.rows_seen = self.n_epochs + 1, self.rows_seen + n_rows

    def cut(self) -> bool:
        """Answer a stall with a smaller step. Return whether the schedule allows one."""
        is_allowed = self.kind == "adaptive" and self.rate() > _SMALLEST_RATE
        self.n_cuts += is_allowed
        return is_allowed

    @property
    def is_falling(self) -> bool:
        """Whether the next epoch will have a smaller step, even without a cut."""
        if self.kind == "linear":
            return self.n_epochs < self.decay_epochs
        return self.kind == "invscaling" and self.power > 0


@dataclass
class Plateau:
    """Reached after more than `patience` epochs in a row fail to beat the best loss by `tol`."""

    tol: float
    patience: float
    best: float = math.inf
    n_stalled: int = 0

    def reached(self, loss: float) -> bool:
        self.n_stalled = 0 if loss <= self.best - self.tol else self.n_stalled + 1
        if loss < self.best:
            self.best = loss
        return self.n_stalled > self.patience


@dataclass
class StoppingRules:
    """The rules that a user may set in place of a solver's usual one."""

    relative_tol: float | None = None
    error_tol: float | None = None
    pattern_tol: float | None = None
    patience: float = 1
    last_loss: float = math.nan
    n_settled: int = 0

    @classmethod
    def of(cls, model: Any) -> "StoppingRules":
        return cls(model.relative_tol, model.error_tol, model.pattern_tol, model.n_iter_no_change)

    @property
    def has_goal(self) -> bool:
        return self.error_tol is not None or self.pattern_tol is not None

    @property
    def is_set(self) -> bool:
        return self.has_goal or self.relative_tol is not None

    def has_settled(self, loss: float) -> bool:
        """Whether `patience` epochs in a row each changed the loss by at most `relative_tol`."""
        if self.relative_tol is None:
            return False
        is_small = abs(loss - self.last_loss) <= self.relative_tol * abs(self.last_loss)
        self.n_settled, self.last_loss = self.n_settled + 1 if is_small else 0, loss
        return self.n_settled >= self.patience

    def meets_goal(self, error: float, worst_pattern_error: float) -> bool:
        """Whether the error of the whole set, or that of its worst row, is small enough."""
        if self.error_tol is not None and error <= self.error_tol:
            return True
        return self.pattern_tol is not None and worst_pattern_error <= self.pattern_tol


def check_runaway(loss: float, reference: float, advice: str) -> None:
    """Raise `DivergenceError` if the loss of an epoch is beyond recovery."""
    if not math.isfinite(loss) or loss > _RUNAWAY_GROWTH * reference > 0:
        raise _diverged(loss, reference, advice)


def check_outcome(loss: float, reference: float, advice: str) -> None:
    """Raise `DivergenceError` if training has ended far above where it began."""
    if not math.isfinite(loss) or loss > _FINAL_GROWTH * reference > 0:
        raise _diverged(loss, reference, advice)


def _diverged(loss: float, reference: float, advice: str) -> DivergenceError:
    course = f"grew from {reference:.3g} to {loss:.3g}" if math.isfinite(loss) else "overflowed"
    return DivergenceError(f"Gradient descent diverged: the loss {course}. {advice}")
