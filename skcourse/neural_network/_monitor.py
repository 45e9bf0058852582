"""What happens after each epoch: the errors are measured, and the stopping rules are asked."""

import math
from dataclasses import dataclass, field

import numpy as np

from skcourse._core.progress import Report, silent
from skcourse._descent.divergence import check_outcome, check_runaway
from skcourse._descent.stopping import Goal, Plateau, Standstill
from skcourse.neural_network._network import Reals
from skcourse.neural_network._passes import Passes


@dataclass
class Curves:
    """One entry for each epoch."""

    loss: list[float] = field(default_factory=list)
    error: list[float] = field(default_factory=list)
    score: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_score: list[float] = field(default_factory=list)


@dataclass
class Monitor:
    """Watches one run of a solver.

    `plateau` follows what the updates minimise, or under early stopping the validation loss.
    """

    training: Passes
    validation: Passes | None
    early_stopping: bool
    plateau: Plateau
    goal: Goal
    standstill: Standstill | None
    max_iter: int
    scale: float  # what errors are multiplied by when they are reported
    advice: str  # for a `DivergenceError`
    first_loss: float | None = None  # of an earlier call of `partial_fit`
    report: Report = silent
    curves: Curves = field(default_factory=Curves)
    has_stalled: bool = False
    best_epoch: int = -1
    best_weights: Reals | None = None

    def __post_init__(self) -> None:
        self._blank_error = self.scale * self.training.blank_error()

    @property
    def has_own_rule(self) -> bool:
        """Whether the user has chosen a rule in place of the solver's usual one."""
        return self.goal.is_set or self.standstill is not None

    def record(self, penalty: float, true_penalty: float) -> bool:
        """Note the pass over the training rows just made. Return whether the user's rule is met.

        `penalty` is reported as part of the loss. The updates minimise the error, summed over the
        outputs, plus `true_penalty`.
        """
        curves, (error, worst, score) = self.curves, self.training.summarise()
        error, worst = self.scale * error, self.scale * worst
        loss, objective = error + penalty, error + self.scale * true_penalty
        if not curves.loss:
            self._reference = max(self.first_loss or loss, self._blank_error)
        check_runaway(loss, self._reference, self.advice)
        curves.loss.append(loss)
        curves.error.append(error)
        curves.score.append(score)
        if self.validation is not None:
            self._validate(self.validation)
        watched = curves.validation_loss[-1] if self.early_stopping else objective
        self.has_stalled = self.plateau.reached(watched)
        self.report(len(curves.loss) / self.max_iter)
        if self.standstill is not None and self.standstill.reached(objective):
            return True
        return self.goal.reached(error, worst) and self._meets_goal()

    def ended_worse(self, start: Reals, start_penalty: float) -> bool:
        """Whether training has done harm. If it has done great harm, raise `DivergenceError`.

        A descent may rightly trade the whole of its first penalty for error.
        """
        if (
            not self.curves.error
            or (error := self.curves.error[self.best_epoch]) <= self._blank_error
        ):
            return False
        reference = self.scale * (self.training.error_at(start) + start_penalty)
        reference = max(reference, self._blank_error)
        check_outcome(error, reference, self.advice)
        return error > 2.0 * reference

    def require_finite(self, *arrays: Reals) -> None:
        if not all(np.isfinite(array).all() for array in arrays):
            check_outcome(math.inf, self._blank_error, self.advice)

    def _validate(self, validation: Passes) -> None:
        error, _, score = validation.measure()
        self.curves.validation_loss.append(self.scale * error)
        self.curves.validation_score.append(score)
        if self.early_stopping and self.scale * error < self.plateau.best:
            self.best_epoch, self.best_weights = (
                len(self.curves.loss) - 1,
                validation.weights.copy(),
            )

    def _meets_goal(self) -> bool:
        """Errors are summed while the weights move, so a goal is confirmed on the final ones."""
        error, worst, _ = self.training.measure()
        return self.goal.reached(self.scale * error, self.scale * worst)
