"""What happens after each epoch: the curves grow, and the stopping rules are asked."""

import math
from dataclasses import dataclass, field

import numpy as np

from skcourse._core.progress import Report, silent
from skcourse._core.types import Floats
from skcourse._descent.divergence import check_outcome, check_runaway
from skcourse._descent.stopping import Goal, Plateau, Standstill
from skcourse.neural_network._network import BIASES, COEFS, FAN_IN, FAN_OUT, UNITS, Examples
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
    """Watches one run of a solver. `plateau` follows the validation loss under early stopping."""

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
    best_weights: Floats | None = None

    def __post_init__(self) -> None:
        self._blank_error = self.scale * _blank_error(self.training)

    @property
    def has_own_rule(self) -> bool:
        """Whether the user has chosen a rule in place of the solver's usual one."""
        return self.goal.is_set or self.standstill is not None

    def record(self, weights: Floats, tally: Floats, penalty: float) -> bool:
        """Note an epoch that has ended at `weights`. Return whether the user's own rule is met."""
        curves, (error, worst, score) = self.curves, self.training.summarise(tally)
        error, worst = self.scale * error, self.scale * worst
        loss = error + penalty
        if not curves.loss:
            self._reference = max(self.first_loss or loss, self._blank_error)
        check_runaway(loss, self._reference, self.advice)
        curves.loss.append(loss)
        curves.error.append(error)
        curves.score.append(score)
        if self.validation is not None:
            self._validate(self.validation, weights)
        watched = curves.validation_loss[-1] if self.early_stopping else loss
        self.has_stalled = self.plateau.reached(watched)
        self.report(len(curves.loss) / self.max_iter)
        if self.standstill is not None and self.standstill.reached(loss):
            return True
        return self.goal.reached(error, worst) and self._meets_goal(weights)

    def ended_worse(self, start: Floats) -> bool:
        """Whether training has done harm. If it has done great harm, raise `DivergenceError`."""
        if (
            not self.curves.error
            or (error := self.curves.error[self.best_epoch]) <= self._blank_error
        ):
            return False
        reference = max(self.scale * self.training.measure(start)[0], self._blank_error)
        check_outcome(error, reference, self.advice)
        return error > 2.0 * reference

    def require_finite(self, *arrays: Floats) -> None:
        if not all(np.isfinite(array).all() for array in arrays):
            check_outcome(math.inf, self._blank_error, self.advice)

    def _validate(self, validation: Passes, weights: Floats) -> None:
        error, _, score = validation.measure(weights)
        self.curves.validation_loss.append(self.scale * error)
        self.curves.validation_score.append(score)
        if self.early_stopping and self.scale * error < self.plateau.best:
            self.best_epoch, self.best_weights = len(self.curves.loss) - 1, weights.copy()

    def _meets_goal(self, weights: Floats) -> bool:
        """An epoch is tallied while the weights move, so a goal is confirmed on the final ones."""
        error, worst, _ = self.training.measure(weights)
        return self.goal.reached(self.scale * error, self.scale * worst)


def _blank_error(passes: Passes) -> float:
    """The error of output units that receive 0 for every row."""
    layer = passes.network.layers[-1:].copy()
    n_outputs = int(layer[0, FAN_OUT])
    layer[0, [FAN_IN, COEFS, BIASES, UNITS]] = 1, 0, n_outputs, 0
    network = passes.network._replace(
        layers=layer, n_coefs=n_outputs, n_weights=2 * n_outputs, n_units=n_outputs
    )
    dense = np.empty(0, np.intp)
    blank = Examples(np.zeros(passes.n_rows), dense, dense, *passes.examples[-2:])
    return Passes(network, blank).measure(np.zeros(network.n_weights))[0]
