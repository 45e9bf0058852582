"""What a unit makes of its net input z, and the derivative of that. Loops run on flat arrays."""

import numpy as np

from skcourse._core.compile import FUSED, compiled
from skcourse._core.exponential import LOG2_E, exp2
from skcourse._core.types import Floats
from skcourse._core.wide_vectors import use_wide_vectors

# Compiled code knows an activation by its position. The last two are for output units only.
ACTIVATIONS = ("identity", "logistic", "tanh", "relu", "stochastic", "softmax", "exp")
IDENTITY, LOGISTIC, TANH, RELU, STOCHASTIC, SOFTMAX, EXP = range(len(ACTIVATIONS))
HIDDEN_ACTIVATIONS = ACTIVATIONS[:SOFTMAX]

_TANH_SERIES_LIMIT = 0.01


@compiled(FUSED)
def logistic(z: float) -> float:
    small = exp2(-LOG2_E * abs(z))
    # The last branch hands a NaN on, so that an overflow cannot pass for an answer.
    return (1.0 if z >= 0.0 else small if z < 0.0 else z) / (1.0 + small)


@compiled(FUSED)
def _tanh(z: float) -> float:
    small, square = exp2(-2.0 * LOG2_E * abs(z)), z * z
    ratio = (1.0 - small if z > 0.0 else small - 1.0) / (1.0 + small)
    # Near 0 the difference above cancels.
    series = z + z * square * (-1 / 3 + square * (2 / 15 - square * (17 / 315)))
    return ratio if abs(z) > _TANH_SERIES_LIMIT else series


@compiled(FUSED)
def activate(kind: int, slope: float, z: Floats) -> None:
    """Replace net inputs by outputs. For a stochastic unit that is its chance of firing."""
    use_wide_vectors()
    if kind == RELU:
        for k in range(len(z)):
            z[k] = 0.0 if z[k] < 0.0 else z[k]
    elif kind == TANH:
        for k in range(len(z)):
            z[k] = _tanh(z[k])
    elif kind != IDENTITY:
        for k in range(len(z)):
            z[k] = logistic(slope * z[k])


@compiled(FUSED)
def times_derivative(kind: int, slope: float, outputs: Floats, deltas: Floats) -> None:
    """Multiply each delta by f′(z), which the output f(z) is enough to tell."""
    if kind == RELU:
        for k in range(len(deltas)):
            deltas[k] *= 1.0 if outputs[k] > 0.0 else 0.0
    elif kind == TANH:
        for k in range(len(deltas)):
            deltas[k] *= 1.0 - outputs[k] * outputs[k]
    elif kind != IDENTITY:
        for k in range(len(deltas)):
            deltas[k] *= slope * outputs[k] * (1.0 - outputs[k])


@compiled()
def fire(outputs: Floats, chances: Floats, draw: int) -> None:
    """Move the outputs to `chances`, and replace each by 1 with that chance and otherwise by 0.

    The random numbers are SplitMix64's, from number `draw` on. That generator can start anywhere
    in its sequence, so it does not matter how the rows are shared among threads.
    """
    for k in range(len(outputs)):
        bits = np.uint64(draw + k) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        uniform = np.float64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
        chances[k] = outputs[k]
        outputs[k] = 1.0 if uniform < chances[k] else 0.0
