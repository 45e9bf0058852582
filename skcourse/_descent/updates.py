"""Rules that turn a gradient g into a step. Each changes the weights and its own memory in place.

All arrays are flat and of one length, and every memory starts as zeros.
"""

import math

from skcourse._core.compile import FUSED, compiled
from skcourse._core.types import Floats

# Whatever only decays would end among the subnormal numbers, where arithmetic is many times slower.
_NEGLIGIBLE = 1e-120
_NEGLIGIBLE_SQUARE = 1e-280

# The constants of Riedmiller and Braun (1993), but for a floor that lets small weights settle.
_GROWTH, _SHRINKAGE = 1.2, 0.5
_LARGEST_STEP, _SMALLEST_STEP = 50.0, 1e-12


@compiled()
def _flushed(value: float, threshold: float) -> float:
    return 0.0 if abs(value) < threshold else value


@compiled(FUSED)
def momentum_step(
    weights: Floats,
    gradient: Floats,
    velocity: Floats,
    rate: float,
    momentum: float,
    nesterov: bool,
) -> None:
    """v ← μv − ηg, then w ← w + v. A momentum μ of 0 is plain gradient descent.

    Nesterov's rule takes the gradient at w + μv. Here `weights` holds that look-ahead point itself,
    which moves by μv − ηg, so the caller computes the gradient in the same way for both rules.
    """
    for k in range(len(weights)):
        push = rate * gradient[k]
        speed = momentum * velocity[k] - push
        velocity[k] = _flushed(speed, _NEGLIGIBLE)
        step = momentum * speed - push if nesterov else speed
        weights[k] = _flushed(weights[k] + step, _NEGLIGIBLE)


@compiled(FUSED)
def adam_step(
    weights: Floats,
    gradient: Floats,
    mean: Floats,
    square: Floats,
    rate: float,
    beta_1: float,
    beta_2: float,
    epsilon: float,
    count: int,
) -> None:
    """Step by a running mean of g over the root of one of g² (Kingma and Ba, 2015).

    `count` numbers the steps from 1. It corrects both means for having started at 0.
    """
    rate *= math.sqrt(1.0 - beta_2 ** float(count)) / (1.0 - beta_1 ** float(count))
    for k in range(len(weights)):
        g = gradient[k]
        first = beta_1 * mean[k] + (1.0 - beta_1) * g
        second = beta_2 * square[k] + (1.0 - beta_2) * (g * g)
        mean[k], square[k] = _flushed(first, _NEGLIGIBLE), _flushed(second, _NEGLIGIBLE_SQUARE)
        step = rate * first / (math.sqrt(second) + epsilon)
        weights[k] = _flushed(weights[k] - step, _NEGLIGIBLE)


@compiled(FUSED)
def rprop_step(
    weights: Floats, gradient: Floats, last_sign: Floats, steps: Floats, first_step: float
) -> None:
    """Move each weight against the sign of its gradient, by a step of its own.

    The step grows while that sign holds. When it flips, the step is halved and the weight rests
    once (iRprop⁻ of Igel and Hüsken, 2000). The gradient must be that of the whole training set.
    """
    for k in range(len(weights)):
        sign = 1.0 if gradient[k] > 0.0 else -1.0 if gradient[k] < 0.0 else gradient[k]
        step = steps[k] if steps[k] > 0.0 else first_step
        if sign * last_sign[k] > 0.0:
            step = min(step * _GROWTH, _LARGEST_STEP)
        elif sign * last_sign[k] < 0.0:
            step, sign = max(step * _SHRINKAGE, _SMALLEST_STEP), 0.0
        weights[k] -= sign * step
        steps[k], last_sign[k] = step, sign


@compiled(FUSED)
def shrink(weights: Floats, decay: float, share: float) -> None:
    """w ← w − 2λ·share·w, whatever the step size. `share` is the batch's part of all rows.

    Call it between computing the gradient and taking the step, and leave the biases out.
    """
    kept = 1.0 - 2.0 * decay * share
    for k in range(len(weights)):
        weights[k] *= kept
