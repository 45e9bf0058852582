"""The epochs of one perceptron: when they end, and which weights are kept."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from skcourse._core.progress import Report
from skcourse._core.threads import checkpoint, slices
from skcourse._core.types import Floats, Indices, Matrix
from skcourse._native.linear import Perceptron, Table
from skcourse.linear_model._base import ENTRIES_A_CALL

VARIANTS = ("last", "pocket", "averaged")


@dataclass(frozen=True)
class Output:
    """The two-class problem of one output."""

    X: Matrix
    table: Table
    signs: Floats
    weight: Floats
    bias_input: float  # 1, or 0 without an intercept

    def margins(self, weights: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.signs * (self.X @ weights[:-1] + weights[-1])

    def training_error(self, weights: Floats) -> float:
        return self.weight[self.margins(weights) <= 0].sum()


@dataclass(frozen=True)
class Learned:
    weights: Floats  # w followed by b
    mistakes: list[int]  # in each epoch
    converged: bool


def learn(
    output: Output,
    epochs: Iterator[tuple[Indices, Floats]],
    variant: str,
    max_iter: int,
    report: Report,
) -> Learned:
    """Sweep until an epoch has no mistake, or for `max_iter` epochs."""
    is_averaged, is_pocket = variant == "averaged", variant == "pocket"
    rule = Perceptron(output.table, output.signs, output.bias_input, is_averaged, is_pocket)
    current, survivor = np.asarray(rule.weights), np.asarray(rule.survivor)
    pocket, least_error, mistakes = current, np.inf, []
    visits_a_call = ENTRIES_A_CALL // (output.X.size // len(output.signs) + 1) + 1
    for order, steps in islice(epochs, max_iter):
        mistakes.append(_epoch(rule, order, steps, visits_a_call))
        if is_pocket:
            for candidate in (survivor, current):
                if (error := output.training_error(candidate)) < least_error:
                    pocket, least_error = candidate.copy(), error
        report(len(mistakes) / max_iter)
        if not mistakes[-1]:
            break
    if is_averaged:
        return _averaged(output, rule, mistakes, max_iter)
    return Learned(pocket, mistakes, not mistakes[-1])


def _epoch(rule: Perceptron, order: Indices, steps: Floats, visits_a_call: int) -> int:
    rule.start_epoch()
    mistakes = 0
    for part in slices(len(order), visits_a_call):
        checkpoint()
        try:
            mistakes += rule.visit(order[part], steps[part])
        except OverflowError:
            message = "X has values so large that w·x overflows. Scale its columns down."
            raise ValueError(message) from None
    return mistakes


def _averaged(output: Output, rule: Perceptron, mistakes: list[int], max_iter: int) -> Learned:
    """The mean of the weights, which may still err when the current weights no longer do.

    Further epochs then make no update, and only draw the mean towards those. So it is enough to
    count how many it takes until every margin of current − lagged / visits is positive.
    """
    current, lagged = np.asarray(rule.weights), np.asarray(rule.lagged)
    n_epochs, visits_an_epoch = len(mistakes), rule.n_visits / len(mistakes)
    if not mistakes[-1]:
        with np.errstate(divide="ignore", invalid="ignore"):
            needed = (output.margins(lagged) / output.margins(current)).max() / visits_an_epoch
        n_epochs = int(np.fmin(max(needed * (1 + 1e-9) + 1, n_epochs), max_iter))
    mean = current - lagged / (n_epochs * visits_an_epoch)
    converged = not mistakes[-1] and not output.training_error(mean)
    return Learned(mean, mistakes + [0] * (n_epochs - len(mistakes)), converged)
