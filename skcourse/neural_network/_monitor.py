"""Watching one run of a solver: its curves, and the rules that stop it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from skcourse._utils.descent import (
    Plateau,
    StoppingRules,
    check_outcome,
    check_runaway,
)
from skcourse.neural_network._backpropagation import (
    Passes,
    Reals,
)
from skcourse.neural_network._metrics import Recorder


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
    recorders: list[Recorder]  # of the training rows and of the validation rows
    early_stopping: bool
    plateau: Plateau
    rules: StoppingRules
    max_iter: int
    scale: float  # what errors are multiplied by when they are reported
    advice: str  # for a `DivergenceError`
    first_loss: float | None = None  # of an earlier call of `partial_fit`
    verbose: bool = False
    curves: Curves = field(default_factory=Curves)
    has_stalled: bool = False
    best_epoch: int = -1
    best_weights: Reals | None = None

    def __post_init__(self) -> None:
        self._blank_error = self.scale * self.training.blank_error()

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
        if self.recorders[0].curves:
            self._record_metrics()
        watched = curves.validation_loss[-1] if self.early_stopping else objective
        self.has_stalled = self.plateau.reached(watched)
        if self.verbose:
            self._print_epoch()
        if self.rules.has_settled(objective):
            return True
        return self.rules.meets_goal(error, worst) and self._meets_goal()

    def growth(self, start: Reals, start_penalty: float, end: Reals) -> tuple[float, float]:
        """The error at the end, and one that took no training to reach.

        A descent may rightly trade the whole of its first penalty for error.
        """
        if (error := self.curves.error[self.best_epoch]) <= self._blank_error:
            return error, self._blank_error
        reference = self.scale * (self.training.error_at(start) + start_penalty)
        # The epoch's own error may hold an overshoot from which its last steps have recovered.
        error = min(error, self.scale * self.training.error_at(end))
        return error, max(reference, self._blank_error)

    def require_finite(self, *arrays: Reals) -> None:
        if not all(np.isfinite(array).all() for array in arrays):
            check_outcome(math.inf, self._blank_error, self.advice)

    def _print_epoch(self) -> None:
        """In scikit-learn's layout, which scripts parse."""
        curves = self.curves
        print(f"Iteration {len(curves.loss)}, loss = {curves.loss[-1]:.8f}", flush=True)
        if curves.validation_score:
            print(f"Validation score: {curves.validation_score[-1]:f}", flush=True)

    def _validate(self, validation: Passes) -> None:
        error, _, score = validation.measure()
        self.curves.validation_loss.append(self.scale * error)
        self.curves.validation_score.append(score)
        if self.early_stopping and self.scale * error < self.plateau.best:
            self.best_epoch, self.best_weights = (
                len(self.curves.loss) - 1,
                validation.weights.copy(),
            )

    def _record_metrics(self) -> None:
        """The last step may have blown up, which is no fault of the metric that would meet it."""
        self.require_finite(np.array(self.training.measure()[0]))
        for recorder in self.recorders:
            recorder.record()

    def _meets_goal(self) -> bool:
        """Errors are summed while the weights move, so a goal is confirmed on the final ones."""
        error, worst, _ = self.training.measure()
        return self.rules.meets_goal(self.scale * error, self.scale * worst)
