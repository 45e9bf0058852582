"""Backpropagation (Rumelhart, Hinton and Williams, 1986) on a block of rows.

Forward, each layer gives o = f(o_below · W + b). Backward, with δ = ∂E/∂(net input),

    ∂E/∂W = o_belowᵀ · δ,    ∂E/∂b = Σ_rows δ,    δ_below = (δ · Wᵀ) ∘ f′.

A stochastic unit sends on a 0 or a 1, and its δ is that of its expected output.
"""

import numpy as np

from skcourse._core.compile import FUSED, compiled
from skcourse._core.types import Floats, Indices
from skcourse.neural_network._activations import (
    STOCHASTIC,
    TANH,
    activate,
    fire,
    times_derivative,
)
from skcourse.neural_network._blocks import (
    add_to_rows,
    dense_gradient,
    dense_product,
    gather,
    sparse_gradient,
    sparse_product,
    sum_rows,
)
from skcourse.neural_network._losses import output_errors
from skcourse.neural_network._network import (
    BIASES,
    CLASS_CODES,
    COEFS,
    FAN_IN,
    FAN_OUT,
    FLAGS,
    KIND,
    NUMBERS,
    UNITS,
    Examples,
    Network,
)
from skcourse.neural_network._views import any_int, flat, matrix, vector

# The scratch array holds three numbers for each row and unit, then the errors, then the inputs.
_OUTPUTS, _DELTAS, _CHANCES, _ERRORS = range(4)

# A tally holds the weighted sum of the rows' errors, the largest error, and from there on what the
# score needs: the weight of the wrong rows, or each output's weighted sum of squared residuals.
ERROR, WORST, MISSES = range(3)

# In place of the number of a random draw: stochastic units give their expected output.
NO_DRAWS = -1


def new_scratch(network: Network, examples: Examples, n_rows: int) -> Floats:
    n_inputs = 0 if len(examples.starts) else network.layers[0, FAN_IN]
    return np.empty(n_rows * (_ERRORS * network.n_units + 1 + n_inputs))


def new_tally(network: Network) -> Floats:
    return np.zeros(MISSES + (network.layers[-1, FAN_OUT] if network.task == NUMBERS else 1))


@compiled()
def _block(network: Network, scratch: Floats, n_rows: int, part: int, layer: int) -> Floats:
    start = n_rows * (part * network.n_units + network.layers[layer, UNITS])
    return matrix(scratch, start, n_rows, network.layers[layer, FAN_OUT])


@compiled()
def _below(network: Network, scratch: Floats, n_rows: int, layer: int) -> Floats:
    """What a layer is fed."""
    inputs = _ERRORS * network.n_units + 1
    start = network.layers[layer - 1, UNITS] if layer else inputs
    return matrix(scratch, n_rows * start, n_rows, network.layers[layer, FAN_IN])


@compiled()
def _coefs(network: Network, weights: Floats, layer: int) -> Floats:
    table = network.layers
    return matrix(weights, table[layer, COEFS], table[layer, FAN_IN], table[layer, FAN_OUT])


@compiled()
def _biases(network: Network, weights: Floats, layer: int) -> Floats:
    return vector(weights, network.layers[layer, BIASES], network.layers[layer, FAN_OUT])


@compiled(FUSED)
def _forward(
    network: Network, weights: Floats, examples: Examples, rows: Indices, draw: int, scratch: Floats
) -> Floats:
    """Return the net inputs of the output layer."""
    n_rows, last = len(rows), len(network.layers) - 1
    is_sparse = len(examples.starts) > 0
    if not is_sparse:
        gather(examples.values, rows, _below(network, scratch, n_rows, any_int(0)))
    for layer in range(last + 1):
        z = _block(network, scratch, n_rows, any_int(_OUTPUTS), layer)
        coefs, biases = _coefs(network, weights, layer), _biases(network, weights, layer)
        if is_sparse and layer == 0:
            sparse_product(examples, rows, coefs, z)
        else:
            dense_product(_below(network, scratch, n_rows, layer), coefs, z)
        add_to_rows(biases, z)
        if layer < last:
            activate(network.layers[layer, KIND], network.slope, flat(z))
        if network.layers[layer, KIND] == STOCHASTIC and draw != NO_DRAWS:
            chances = _block(network, scratch, n_rows, any_int(_CHANCES), layer)
            fire(flat(z), flat(chances), (layer << 56) + draw * len(biases))
    return z


@compiled()
def _wrong_weight(task: int, examples: Examples, rows: Indices, z: Floats) -> float:
    """The total weight of the rows that a classifier gets wrong."""
    targets, weight, total = examples.targets, examples.weight, 0.0
    for place in range(len(rows)):
        row, n_wrong = rows[place], 0
        if task == FLAGS:
            for unit in range(z.shape[1]):
                n_wrong += (z[place, unit] > 0.0) != (targets[row, unit] > 0.0)
        else:
            own = z[place, int(targets[row, 0])]
            for unit in range(z.shape[1]):
                n_wrong += z[place, unit] > own
        total += weight[row] * (n_wrong > 0)
    return total


@compiled()
def _write_targets(network: Network, targets: Floats, rows: Indices, out: Floats) -> None:
    """For a classifier, "no" is the low end of the output unit's range."""
    no = -1.0 if network.layers[-1, KIND] == TANH else 0.0
    if network.task == NUMBERS:
        gather(flat(targets), rows, out)
    elif network.task == CLASS_CODES:
        flat(out)[:] = no
        for place in range(len(rows)):
            row = rows[place]
            out[place, int(targets[row, 0])] = 1.0
    else:
        for place in range(len(rows)):
            row = rows[place]
            for unit in range(out.shape[1]):
                out[place, unit] = 1.0 if targets[row, unit] > 0.0 else no


@compiled(FUSED)
def _compare(
    network: Network, examples: Examples, rows: Indices, z: Floats, scratch: Floats, tally: Floats
) -> None:
    """Write the output layer's weighted deltas, and add the rows to the tally."""
    n_rows, last, targets = len(rows), len(network.layers) - 1, examples.targets
    deltas = _block(network, scratch, n_rows, any_int(_DELTAS), last)
    errors = vector(scratch, n_rows * _ERRORS * network.n_units, n_rows)
    if network.task != NUMBERS:
        tally[MISSES] += _wrong_weight(network.task, examples, rows, z)
    _write_targets(network, targets, rows, deltas)
    output_errors(network.loss, network.layers[last, KIND], network.slope, z, deltas, errors)
    total, worst, row_weights = 0.0, tally[WORST], examples.weight
    for place in range(len(rows)):
        row = rows[place]
        weight = row_weights[row]
        total, worst = total + weight * errors[place], max(worst, errors[place])
        if weight != 1.0:
            for unit in range(z.shape[1]):
                deltas[place, unit] *= weight
        if network.task == NUMBERS:
            for unit in range(z.shape[1]):
                tally[MISSES + unit] += weight * (z[place, unit] - targets[row, unit]) ** 2
    tally[ERROR], tally[WORST] = tally[ERROR] + total, worst


@compiled(FUSED)
def _backward(
    network: Network,
    weights: Floats,
    examples: Examples,
    rows: Indices,
    draw: int,
    scratch: Floats,
    gradient: Floats,
) -> None:
    n_rows = len(rows)
    for layer in range(len(network.layers) - 1, -1, -1):
        deltas = _block(network, scratch, n_rows, any_int(_DELTAS), layer)
        of_coefs, of_biases = _coefs(network, gradient, layer), _biases(network, gradient, layer)
        if layer == 0 and len(examples.starts) > 0:
            sparse_gradient(examples, rows, deltas, of_coefs)
        else:
            dense_gradient(_below(network, scratch, n_rows, layer), deltas, of_coefs)
        sum_rows(deltas, of_biases)
        if layer > 0:
            kind = network.layers[layer - 1, KIND]
            lower = _block(network, scratch, n_rows, any_int(_DELTAS), layer - 1)
            np.dot(deltas, _coefs(network, weights, layer).T, lower)
            part = _CHANCES if kind == STOCHASTIC and draw != NO_DRAWS else _OUTPUTS
            outputs = _block(network, scratch, n_rows, part, layer - 1)
            times_derivative(kind, network.slope, flat(outputs), flat(lower))


@compiled()
def backpropagate(
    network: Network,
    weights: Floats,
    examples: Examples,
    rows: Indices,
    draw: int,
    scratch: Floats,
    tally: Floats,
    gradient: Floats,
) -> None:
    """Add the rows to `tally`. Write the gradient of their summed error, unless that is empty."""
    z = _forward(network, weights, examples, rows, draw, scratch)
    _compare(network, examples, rows, z, scratch, tally)
    if len(gradient):
        _backward(network, weights, examples, rows, draw, scratch, gradient)


@compiled()
def propagate(
    network: Network,
    weights: Floats,
    examples: Examples,
    rows: Indices,
    scratch: Floats,
    out: Floats,
) -> None:
    """Write the net inputs of the output layer."""
    z = _forward(network, weights, examples, rows, any_int(NO_DRAWS), scratch)
    for row in range(len(z)):
        for unit in range(z.shape[1]):
            out[row, unit] = z[row, unit]
