"""Rosenblatt's rule for one output: whenever t·(w·x + b) ≤ 0, add t·x to w and t to b."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from skcourse._core.compile import ANY_ORDER, compiled
from skcourse._core.progress import Report
from skcourse._core.threads import checkpoint, slices
from skcourse._core.types import Floats, Indices, Matrix
from skcourse.linear_model._rows import (
    CACHE_LINE,
    MOST_FETCHED,
    ROWS_AHEAD,
    FlatRows,
    prefetch,
    visits_a_call,
)

VARIANTS = ("last", "pocket", "averaged")

# The rows of the state. Each holds w followed by b.
_CURRENT, _LAGGED, _SURVIVOR = range(3)


@dataclass(frozen=True)
class Output:
    """The two-class problem of one output."""

    X: Matrix
    flat: FlatRows
    signs: Floats
    weight: Floats
    bias_input: float  # 1, or 0 without an intercept

    def training_error(self, weights: Floats) -> float:
        return self.weight[self.signs * (self.X @ weights[:-1] + weights[-1]) <= 0].sum()


@dataclass(frozen=True)
class Learned:
    weights: Floats  # w followed by b
    mistakes: list[int]  # in each epoch


def learn(
    output: Output,
    epochs: Iterator[tuple[Indices, Floats]],
    variant: str,
    max_iter: int,
    report: Report,
) -> Learned:
    """Sweep until an epoch has no mistake, or for `max_iter` epochs."""
    state, seen, mistakes = np.zeros((3, output.X.shape[1] + 1)), 0, []
    pocket, least_error = state[_CURRENT].copy(), np.inf
    for order, steps in islice(epochs, max_iter):
        mistakes.append(_epoch(output, order, steps, state, seen, variant))
        seen += len(order)
        if variant == "pocket":
            for candidate in (state[_SURVIVOR], state[_CURRENT]):
                if (error := output.training_error(candidate)) < least_error:
                    pocket, least_error = candidate.copy(), error
        report(len(mistakes) / max_iter)
        if not mistakes[-1]:
            break
    if variant == "averaged":
        return Learned(state[_CURRENT] - state[_LAGGED] / seen, mistakes)
    return Learned(pocket if variant == "pocket" else state[_CURRENT], mistakes)


def _epoch(
    output: Output, order: Indices, steps: Floats, state: Floats, seen: int, variant: str
) -> int:
    mistakes, runs = 0, np.zeros(2, np.intp)
    problem = (*output.flat, output.signs, output.bias_input)
    extras = (variant == "averaged", variant == "pocket")
    for part in slices(len(order), visits_a_call(output.X.size / output.X.shape[0])):
        checkpoint()
        made = _sweep(*problem, order[part], steps[part], state, seen + part.start, runs, *extras)
        if made < 0:
            raise ValueError("X has values so large that w·x overflows. Scale its columns down.")
        mistakes += made
    return mistakes


@compiled(ANY_ORDER)
def _sweep(
    values: Floats,
    columns: Indices,
    starts: Indices,
    signs: Floats,
    bias_input: float,
    order: Indices,
    steps: Floats,
    state: Floats,
    seen: int,
    runs: Indices,
    averaged: bool,
    pocket: bool,
) -> int:
    """Return the number of mistakes, or −1 on overflow.

    `runs` holds the present and the longest run of right answers. The weights that made the longest
    are the survivor. The lagged sum weighs each update by the visits that came before it, so that
    the mean of the weights over all visits is current − lagged / visits.
    """
    weights, lagged, survivor = state[_CURRENT], state[_LAGGED], state[_SURVIVOR]
    mistakes, last = 0, len(order) - 1
    for visit, row in enumerate(order):
        later, soon = order[min(visit + 2 * ROWS_AHEAD, last)], order[min(visit + ROWS_AHEAD, last)]
        prefetch(starts, later)
        prefetch(signs, soon)
        for k in range(
            starts[soon], min(starts[soon + 1], starts[soon] + MOST_FETCHED), CACHE_LINE
        ):
            prefetch(values, k)
            if len(columns):
                prefetch(columns, k)

        start, stop, output = starts[row], starts[row + 1], weights[-1]
        if len(columns):
            for k in range(start, stop):
                output += values[k] * weights[columns[k]]
        else:
            for k in range(stop - start):  # an unsigned index lets the loop vectorise
                output += values[np.uintp(start + k)] * weights[k]
        margin = signs[row] * output
        if not np.isfinite(margin):
            return -1
        if margin > 0:
            runs[0] += 1
            continue
        if pocket and runs[0] > runs[1]:
            runs[1] = runs[0]
            for column in range(len(weights)):
                survivor[column] = weights[column]
        runs[0] = 0
        mistakes += 1
        x, where, step = values[start:stop], columns[start:stop], signs[row] * steps[visit]
        _add(x, where, bias_input, step, weights)
        if averaged:
            _add(x, where, bias_input, step * (seen + visit), lagged)
    return mistakes


@compiled(ANY_ORDER)
def _add(x: Floats, where: Indices, bias_input: float, step: float, weights: Floats) -> None:
    weights[-1] += step * bias_input
    if len(where):
        for k in range(len(x)):
            weights[where[k]] += step * x[k]
    else:
        for k in range(len(x)):
            weights[k] += step * x[k]
