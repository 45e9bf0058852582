"""One epoch of the Widrow–Hoff rule, w ← w + η·(y − w·x)·x, row by row or in minibatches."""

from typing import NamedTuple

import numpy as np

from skcourse._core.compile import ANY_ORDER, compiled
from skcourse._core.types import Floats, Indices
from skcourse._descent.updates import momentum_step
from skcourse.linear_model._rows import fetch_ahead


class Inputs(NamedTuple):
    """X as `flat_rows` lays it out, and how each row becomes z = ((x − centre)·gain, bias)."""

    values: Floats
    columns: Indices
    starts: Indices
    centre: Floats  # zero for a sparse X
    gain: Floats
    bias_input: float  # 1, or 0 without an intercept
    ridge: Floats  # the curvature that the penalty adds to each slope; empty without one


@compiled(ANY_ORDER)
def sweep_online(
    inputs: Inputs,
    targets: Floats,
    order: Indices,
    steps: Floats,
    weights: Floats,
    rate: float,
    guarded: bool,
) -> None:
    """Step after each row. A `guarded` step never goes past the point that fits its row."""
    values, columns, starts, centre, gain, bias_input, ridge = inputs
    # The penalty touches every weight, so sparse rows save it up until they have done as much work.
    owed, work = 0.0, 0
    for visit in range(len(order)):
        fetch_ahead(values, starts, order, visit)
        row = order[visit]
        x, where = values[starts[row] : starts[row + 1]], columns[starts[row] : starts[row + 1]]
        output, square = _project(x, where, centre, gain, bias_input, weights)
        step = rate * steps[visit]
        if guarded and step * square > 1:
            step = 1 / square
        owed, work = owed + rate, work + len(x) + 1
        _add(x, where, centre, gain, bias_input, step * (targets[row] - output), weights)
        if work > len(ridge) or visit == len(order) - 1:
            for column in range(len(ridge)):
                weights[column] /= 1 + owed * ridge[column]
            owed, work = 0.0, 0


@compiled(ANY_ORDER)
def sweep_batches(
    inputs: Inputs,
    targets: Floats,
    order: Indices,
    steps: Floats,
    weights: Floats,
    velocity: Floats,
    batch_size: int,
    rate: float,
    momentum: float,
    nesterov: bool,
    guarded: bool,
) -> None:
    """Step by the mean gradient of each batch. A short last batch takes a shorter step.

    A `guarded` step is at most Polyak's, which would bring the batch's loss to zero if it could.
    """
    values, columns, starts, centre, gain, bias_input, ridge = inputs
    gradient = np.empty(len(weights))
    for first in range(0, len(order), batch_size):
        gradient[:], squared_errors = 0.0, 0.0
        last = min(first + batch_size, len(order))
        for visit in range(first, last):
            fetch_ahead(values, starts, order, visit)
            row, share = order[visit], steps[visit] / batch_size
            x, where = values[starts[row] : starts[row + 1]], columns[starts[row] : starts[row + 1]]
            error = _project(x, where, centre, gain, bias_input, weights)[0] - targets[row]
            _add(x, where, centre, gain, bias_input, share * error, gradient)
            squared_errors += share * error**2
        if guarded:
            _shorten(gradient, (1 - momentum) * squared_errors / rate)
        for column in range(len(ridge)):
            gradient[column] += (last - first) / batch_size * ridge[column] * weights[column]
        momentum_step(weights, gradient, velocity, rate, momentum, nesterov)


@compiled(ANY_ORDER)
def _shorten(gradient: Floats, limit: float) -> None:
    square = 0.0
    for k in range(len(gradient)):
        square += gradient[k] ** 2
    if square > limit:
        for k in range(len(gradient)):
            gradient[k] *= limit / square


@compiled(ANY_ORDER)
def _project(
    x: Floats, where: Indices, centre: Floats, gain: Floats, bias_input: float, weights: Floats
) -> tuple[float, float]:
    """z·weights and ‖z‖²."""
    output, square = weights[-1], bias_input
    if len(where):
        for k in range(len(x)):
            z = x[k] * gain[where[k]]
            output, square = output + z * weights[where[k]], square + z * z
    else:
        for k in range(len(x)):
            z = (x[k] - centre[k]) * gain[k]
            output, square = output + z * weights[k], square + z * z
    return output, square


@compiled(ANY_ORDER)
def _add(
    x: Floats,
    where: Indices,
    centre: Floats,
    gain: Floats,
    bias_input: float,
    factor: float,
    total: Floats,
) -> None:
    """total += factor · z."""
    total[-1] += factor * bias_input
    if len(where):
        for k in range(len(x)):
            total[where[k]] += factor * x[k] * gain[where[k]]
    else:
        for k in range(len(x)):
            total[k] += factor * (x[k] - centre[k]) * gain[k]
