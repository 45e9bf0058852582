"""What happens after each epoch: the errors are measured, and the stopping rules are asked."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from skcourse._core.progress import Report, silent
from skcourse._core.rows import dense_if_cheaper
from skcourse._core.threads import checkpoint
from skcourse._descent.divergence import check_outcome, check_runaway
from skcourse._descent.stopping import Goal, Plateau, Standstill
from skcourse._native.backpropagation import TASKS, Network
from skcourse.neural_network._data import Data
from skcourse.neural_network._network import NUMBERS, Architecture, Reals


class Evaluator:
    """A network on one set of rows. It follows `weights` as they are changed in place."""

    def __init__(self, architecture: Architecture, weights: Reals, data: Data) -> None:
        self.architecture, self.weights, self.n_rows = architecture, weights, len(data)
        self.all_rows = np.arange(self.n_rows)
        with np.errstate(over="ignore"):  # what float32 cannot hold ends in a `DivergenceError`
            X = dense_if_cheaper(data.X).astype(weights.dtype, copy=False)
        self.data = Data(X, np.ascontiguousarray(data.targets), data.weight / data.weight.mean())
        self.network = Network(
            architecture.sizes,
            architecture.activations,
            architecture.slope,
            architecture.loss,
            TASKS[architecture.task],
            weights,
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

    def measure(self) -> tuple[float, float, float]:
        """The weighted mean of E_p, the largest E_p and the score, at the present weights."""
        self.network.evaluate(self.all_rows)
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
        return Evaluator(self.architecture, weights, self.data).measure()[0]

    def blank_error(self) -> float:
        """The error of output units that receive 0 for every row."""
        whole, n_outputs = self.architecture, self.architecture.sizes[-1]
        top = replace(whole, sizes=[1, n_outputs], activations=whole.activations[-1:])
        blank = replace(self.data, X=np.zeros((self.n_rows, 1)))
        return Evaluator(top, np.zeros(2 * n_outputs), blank).measure()[0]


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

    training: Evaluator
    validation: Evaluator | None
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

    def ended_worse(self, start: Reals) -> bool:
        """Whether training has done harm. If it has done great harm, raise `DivergenceError`."""
        if (
            not self.curves.error
            or (error := self.curves.error[self.best_epoch]) <= self._blank_error
        ):
            return False
        reference = max(self.scale * self.training.error_at(start), self._blank_error)
        check_outcome(error, reference, self.advice)
        return error > 2.0 * reference

    def require_finite(self, *arrays: Reals) -> None:
        if not all(np.isfinite(array).all() for array in arrays):
            check_outcome(math.inf, self._blank_error, self.advice)

    def _validate(self, validation: Evaluator) -> None:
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
