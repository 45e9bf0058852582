"""The loop over epochs, and the reasons for which it ends."""

import math
from dataclasses import dataclass, field

import numpy as np

from skcourse._core.progress import Report
from skcourse._core.threads import checkpoint
from skcourse._core.types import Floats
from skcourse._descent.divergence import check_outcome, check_runaway
from skcourse._descent.schedules import Schedule
from skcourse._descent.stopping import Goal, Plateau, Standstill
from skcourse.linear_model._lms_epochs import FullBatch, Minibatches
from skcourse.linear_model._lms_loss import Evaluation, Loss

# An epoch that gains less than this share of the loss has gained only rounding errors.
_NO_GAIN = 1e-14


@dataclass(frozen=True)
class Stopping:
    max_iter: int
    tol: float | None = None  # on the steepness
    patience: int = 1
    relative_tol: float | None = None
    goal: Goal = field(default_factory=Goal)

    @property
    def has_an_aim(self) -> bool:
        """Whether anything more was asked for than a number of epochs."""
        return self.tol is not None or self.relative_tol is not None or self.goal.is_set


@dataclass
class Descent:
    """Weights on their way down. `run` moves them, and may be told of earlier epochs."""

    loss: Loss
    epoch: FullBatch | Minibatches
    weights: Floats
    velocity: Floats
    rate: float  # η₀
    schedule: Schedule  # of factors on η₀, so that its floor does not depend on the units of X
    n_epochs: int = 0
    n_rows: int = 0
    n_cuts: int = 0
    may_undo_cuts: bool = False
    losses: list[float] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    steepness: float = math.inf

    def run(self, stopping: Stopping, advice: str, report: Report) -> str:
        """Descend, and return the reason for stopping."""
        now = self.loss.at(self.weights)
        reference = max(now.loss, self.loss.at_zero, self.loss.spread)
        self._plateau = Plateau(_NO_GAIN * now.loss, stopping.patience)
        self._standstill = Standstill(stopping.relative_tol or 0.0, stopping.patience)
        self._n_gains = 0
        for done in range(1, stopping.max_iter + 1):
            now = self._advance(now)
            check_runaway(now.loss, reference, advice)
            checkpoint()
            report(done / stopping.max_iter)
            if reason := self._success(now, stopping) or self._stall(now, stopping):
                break
        check_outcome(now.loss, reference, advice)
        return reason or "max_iter"

    def _advance(self, now: Evaluation) -> Evaluation:
        with np.errstate(over="ignore", invalid="ignore"):
            self.epoch.run(self.weights, self.velocity, now.gradient, self.rate * self._factor())
            now = self.loss.at(self.weights)
        self.n_epochs, self.n_rows = self.n_epochs + 1, self.n_rows + self.loss.data.n_rows
        self.losses.append(now.loss)
        self.errors.append(now.error)
        self.steepness = now.steepness
        return now

    def _success(self, now: Evaluation, stopping: Stopping) -> str | None:
        if stopping.tol is not None and now.steepness <= stopping.tol:
            return "tol"
        if stopping.relative_tol is not None and self._standstill.reached(now.loss):
            return "relative_tol"
        is_wanted = stopping.goal.pattern_error is not None
        worst = self.loss.worst_pattern_error(self.weights) if is_wanted else math.inf
        return "goal" if stopping.goal.reached(now.error, worst) else None

    def _stall(self, now: Evaluation, stopping: Stopping) -> str | None:
        """Noise or overshooting keeps the loss from falling: cut the step, or else give up."""
        if not self._plateau.reached(now.loss):
            self._reconsider_cut()
            return None
        if self.schedule.can_cut(self.n_cuts):
            self.n_cuts, self._n_gains = self.n_cuts + 1, 0
            self._plateau.best, self._plateau.n_stalled = math.inf, 0
            return None
        next_factor = self.schedule.rate(self.n_epochs + 1, self.n_rows + 1, self.n_cuts)
        is_hopeless = self.epoch.is_noisy and next_factor == self._factor()
        # A constant step hovers about the minimum, so give chance many epochs to find a new low.
        has_waited = self._plateau.n_stalled >= 10 * stopping.patience
        return "stall" if is_hopeless and has_waited and stopping.has_an_aim else None

    def _reconsider_cut(self) -> None:
        """Where noise no longer shows in the loss, it is the short step that holds it back."""
        self._n_gains = 0 if self._plateau.n_stalled else self._n_gains + 1
        if self.may_undo_cuts and self.n_cuts and self._n_gains > 3 * self._plateau.patience:
            self.n_cuts, self._n_gains = self.n_cuts - 1, 0
            self._plateau.patience *= 2  # so that cutting and undoing cannot alternate for ever

    def _factor(self) -> float:
        return self.schedule.rate(self.n_epochs, self.n_rows, self.n_cuts)
