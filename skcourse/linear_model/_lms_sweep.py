"""One epoch of the Widrow–Hoff rule, w ← w + η·(y − w·x)·x, row by row or in minibatches."""

from typing import NamedTuple

import numpy as np

from skcourse._core.compile import ANY_ORDER, compiled
from skcourse._core.types import Floats, Indices
from skcourse._descent.updates import momentum_step
from skcourse.linear_model._rows import CACHE_LINE, MOST_FETCHED, ROWS_AHEAD, prefetch


class Inputs(NamedTuple):
    """X as `flat_rows` lays it out, and how each row becomes z = ((x − centre)·gain, bias)."""

    values: Floats
    columns: Indices
    starts: Indices
    centre: Floats  # zero for a sparse X
    gain: Floats
    bias_input: float  # 1, or 0 without an intercept
    ridge: Floats  # the curvature that the penalty adds to each slope; empty without one


class Rule(NamedTuple):
    batch_size: int
    rate: float
    momentum: float
    nesterov: bool
    guarded: bool  # whether to shorten the steps that would overshoot


@compiled(ANY_ORDER)
def sweep(
    inputs: Inputs,
    targets: Floats,
    order: Indices,
    steps: Floats,
    weights: Floats,
    velocity: Floats,
    rule: Rule,
) -> None:
    """Step by the mean gradient of each batch. A short last batch takes a shorter step.

    Single rows without momentum go straight into the weights, so a sparse one costs only its own
    entries. The penalty touches every weight, and waits until the rows have done as much work.
    """
    values, columns, starts, centre, gain, bias_input, ridge = inputs
    is_direct = rule.batch_size == 1 and rule.momentum == 0
    total = weights if is_direct else np.zeros(len(weights))
    last, n_pending, work, squared_errors = len(order) - 1, 0, 0, 0.0
    for visit, row in enumerate(order):
        later, soon = order[min(visit + 2 * ROWS_AHEAD, last)], order[min(visit + ROWS_AHEAD, last)]
        prefetch(starts, later)
        prefetch(targets, soon)
        for k in range(
            starts[soon], min(starts[soon + 1], starts[soon] + MOST_FETCHED), CACHE_LINE
        ):
            prefetch(values, k)
            if len(columns):
                prefetch(columns, k)

        start, stop, output, square = starts[row], starts[row + 1], weights[-1], bias_input
        if len(columns):
            for k in range(start, stop):
                z = values[k] * gain[columns[k]]
                output, square = output + z * weights[columns[k]], square + z * z
        else:
            for k in range(stop - start):  # an unsigned index lets the loop vectorise
                z = (values[np.uintp(start + k)] - centre[k]) * gain[k]
                output, square = output + z * weights[k], square + z * z

        error, share = output - targets[row], steps[visit] / rule.batch_size
        squared_errors += share * error * error
        if is_direct:
            overshoots = rule.guarded and rule.rate * share * square > 1
            share = -1 / square if overshoots else -rule.rate * share
        total[-1] += share * error * bias_input
        if len(columns):
            for k in range(start, stop):
                total[columns[k]] += share * error * values[k] * gain[columns[k]]
        else:
            for k in range(stop - start):
                total[k] += share * error * (values[np.uintp(start + k)] - centre[k]) * gain[k]

        n_pending, work = n_pending + 1, work + stop - start + 1
        if is_direct and (work > len(ridge) or visit == last):
            for k in range(len(ridge)):
                weights[k] /= 1 + n_pending * rule.rate * ridge[k]
            n_pending, work = 0, 0
        elif not is_direct and (n_pending == rule.batch_size or visit == last):
            _step(weights, total, velocity, ridge, n_pending, squared_errors, rule)
            n_pending, squared_errors = 0, 0.0


@compiled(ANY_ORDER)
def _step(
    weights: Floats,
    gradient: Floats,
    velocity: Floats,
    ridge: Floats,
    n_rows: int,
    squared_errors: float,
    rule: Rule,
) -> None:
    """Apply and clear a batch's gradient. Guarded, the step is at most Polyak's, 2·loss / ‖g‖²."""
    square, limit = 0.0, (1 - rule.momentum) * squared_errors / rule.rate
    for k in range(len(gradient)):
        square += gradient[k] ** 2
    if rule.guarded and square > limit:
        for k in range(len(gradient)):
            gradient[k] *= limit / square
    for k in range(len(ridge)):
        gradient[k] += n_rows / rule.batch_size * ridge[k] * weights[k]
    momentum_step(weights, gradient, velocity, rule.rate, rule.momentum, rule.nesterov)
    gradient[:] = 0.0
