"""Linear algebra on a block of rows. For one row, a plain loop is done before BLAS has begun."""

import numpy as np

from skcourse._core.compile import ANY_ORDER, FUSED, compiled
from skcourse._core.types import Floats, Indices
from skcourse.neural_network._network import Examples
from skcourse.neural_network._views import flat, vector

# Starting a loop costs more than going through so few columns, so the long loop goes inside.
_NARROW = 8


@compiled(FUSED)
def dense_product(inputs: Floats, coefs: Floats, out: Floats) -> None:
    """``out = inputs @ coefs``"""
    if len(inputs) > 1:
        np.dot(inputs, coefs, out)
        return
    flat(out)[:] = 0.0
    for column in range(len(coefs)):
        value = inputs[0, column]
        for unit in range(out.shape[1]):
            out[0, unit] += value * coefs[column, unit]


@compiled()
def dense_gradient(inputs: Floats, deltas: Floats, out: Floats) -> None:
    """``out = inputs.T @ deltas``"""
    if len(inputs) > 1:
        np.dot(inputs.T, deltas, out)
        return
    for column in range(len(out)):
        value = inputs[0, column]
        for unit in range(out.shape[1]):
            out[column, unit] = value * deltas[0, unit]


@compiled(FUSED)
def sparse_product(examples: Examples, rows: Indices, coefs: Floats, out: Floats) -> None:
    """``out = X[rows] @ coefs``"""
    flat(out)[:] = 0.0
    for place in range(len(rows)):
        row = rows[place]
        for entry in range(examples.starts[row], examples.starts[row + 1]):
            value, column = examples.values[entry], examples.columns[entry]
            for unit in range(out.shape[1]):
                out[place, unit] += value * coefs[column, unit]


@compiled(FUSED)
def sparse_gradient(examples: Examples, rows: Indices, deltas: Floats, out: Floats) -> None:
    """``out = X[rows].T @ deltas``"""
    flat(out)[:] = 0.0
    for place in range(len(rows)):
        row = rows[place]
        for entry in range(examples.starts[row], examples.starts[row + 1]):
            value, column = examples.values[entry], examples.columns[entry]
            for unit in range(out.shape[1]):
                out[column, unit] += value * deltas[place, unit]


@compiled()
def gather(values: Floats, rows: Indices, out: Floats) -> None:
    """``out = table[rows]``, where `values` is the table laid flat."""
    for place in range(len(rows)):
        row = rows[place]
        source = vector(values, row * out.shape[1], out.shape[1])
        for column in range(len(source)):
            out[place, column] = source[column]


@compiled()
def add_to_rows(values: Floats, block: Floats) -> None:
    """``block += values``"""
    if len(values) < _NARROW:
        for unit in range(len(values)):
            for row in range(len(block)):
                block[row, unit] += values[unit]
    else:
        for row in range(len(block)):
            for unit in range(len(values)):
                block[row, unit] += values[unit]


@compiled(ANY_ORDER)
def sum_rows(block: Floats, out: Floats) -> None:
    """``out = block.sum(axis=0)``"""
    if len(out) < _NARROW:
        for unit in range(len(out)):
            total = 0.0
            for row in range(len(block)):
                total += block[row, unit]
            out[unit] = total
    else:
        out[:] = 0.0
        for row in range(len(block)):
            for unit in range(len(out)):
                out[unit] += block[row, unit]
