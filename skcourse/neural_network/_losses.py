"""The error E_p of each row, and its derivative δ with respect to the output layer's net input.

Each function takes the net inputs `z` of a block of rows, with their targets waiting in `deltas`.
It overwrites `z`, and fills `deltas` and `errors`. Log-losses come from z itself and never from a
rounded probability, so they stay exact when a unit saturates.
"""

import math

from skcourse._core.compile import ANY_ORDER, FUSED, compiled
from skcourse._core.exponential import LOG2_E, exp2
from skcourse._core.extrema import larger
from skcourse._core.types import Floats
from skcourse._core.wide_vectors import use_wide_vectors
from skcourse.neural_network._activations import (
    SOFTMAX,
    TANH,
    activate,
    times_derivative,
)
from skcourse.neural_network._views import flat

LOSSES = ("squared_error", "log_loss", "poisson")
SQUARED_ERROR, LOG_LOSS, POISSON = range(len(LOSSES))


@compiled(FUSED)
def _squared_error(kind: int, slope: float, z: Floats, deltas: Floats, errors: Floats) -> None:
    """E = ½ Σ (f(z) − t)². The outputs f(z) are left in `z`."""
    activate(kind, slope, flat(z))
    for row in range(len(z)):
        total = 0.0
        for unit in range(z.shape[1]):
            deltas[row, unit] = z[row, unit] - deltas[row, unit]
            total += deltas[row, unit] * deltas[row, unit]
        errors[row] = 0.5 * total
    times_derivative(kind, slope, flat(z), flat(deltas))


@compiled(FUSED)
def _poisson(z: Floats, deltas: Floats, errors: Floats) -> None:
    """E = Σ t log(t / μ) − t + μ, with μ = exp(z). The outputs μ are left in `z`."""
    for row in range(len(z)):
        total = 0.0
        for unit in range(z.shape[1]):
            count, mean = deltas[row, unit], math.exp(z[row, unit])
            total += mean - count
            if count > 0.0:
                total += count * (math.log(count) - z[row, unit])
            z[row, unit], deltas[row, unit] = mean, mean - count
        errors[row] = total


@compiled(FUSED)
def _log1p(x: float) -> float:
    """log(1 + x) on [0, 1], by the series of 2 artanh(x / (2 + x)), which vectorises."""
    ratio = x / (2.0 + x)
    square, total = ratio * ratio, 0.0
    for power in range(33, 0, -2):
        total = total * square + 2.0 / power
    return ratio * total


@compiled(FUSED)
def _logistic_log_loss(slope: float, z: Floats, deltas: Floats, errors: Floats) -> None:
    """E = −Σ log p, where p = 1 / (1 + exp(∓slope · z)) is the chance given to the right answer."""
    use_wide_vectors()
    terms, targets = flat(z), flat(deltas)
    for k in range(len(terms)):
        scale = slope if targets[k] > 0.0 else -slope
        margin = scale * terms[k]
        small = exp2(-LOG2_E * abs(margin))
        terms[k] = _log1p(small) - (0.0 if margin > 0.0 else margin)
        targets[k] = -scale * (small if margin > 0.0 else 1.0) / (1.0 + small)
    for row in range(len(z)):
        total = 0.0
        for unit in range(z.shape[1]):
            total += z[row, unit]
        errors[row] = total


@compiled(ANY_ORDER)
def _softmax_log_loss(z: Floats, deltas: Floats, errors: Floats) -> None:
    """E = −Σ t log p, with p = exp(z) / Σ exp(z)."""
    for row in range(len(z)):
        top, own = z[row, 0], 0.0
        for unit in range(z.shape[1]):
            top = larger(top, z[row, unit])
        for unit in range(z.shape[1]):
            z[row, unit] -= top
            own += deltas[row, unit] * z[row, unit]
        errors[row] = -own
    _exponentiate(flat(z))
    for row in range(len(z)):
        total = 0.0
        for unit in range(z.shape[1]):
            total += z[row, unit]
        errors[row] += math.log(total)
        share = 1.0 / total
        for unit in range(z.shape[1]):
            deltas[row, unit] = share * z[row, unit] - deltas[row, unit]


@compiled(FUSED)
def _exponentiate(z: Floats) -> None:
    use_wide_vectors()
    for k in range(len(z)):
        z[k] = exp2(LOG2_E * z[k])


@compiled()
def output_errors(
    loss: int, kind: int, slope: float, z: Floats, deltas: Floats, errors: Floats
) -> None:
    """Apply the given loss to output units of the given kind."""
    if loss == SQUARED_ERROR:
        _squared_error(kind, slope, z, deltas, errors)
    elif loss == POISSON:
        _poisson(z, deltas, errors)
    elif kind == SOFTMAX:
        _softmax_log_loss(z, deltas, errors)
    else:  # (1 + tanh z) / 2 is the logistic function with a slope of 2
        _logistic_log_loss(2.0 if kind == TANH else slope, z, deltas, errors)
