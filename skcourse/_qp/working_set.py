"""Compiled scans that choose the variables for a round of the decomposition."""

import numpy as np

from skcourse._core.compile import FINITE, compiled
from skcourse._core.types import Floats, Indices
from skcourse._qp.problem import FORBIDDEN
from skcourse._qp.smo_block import COEF, LOWER, RESIDUAL, UPPER, price_offsets

_BISECTIONS = 16

# The worst violators lie close together, and moving them all at once overshoots. So half of the
# new variables are a sample from this many times as many.
_SAMPLED_FROM = 16


@compiled()
def survey(state: Floats, epsilon: float, appeal: Floats) -> tuple[float, float, int]:
    """Return the best rise, the cheapest fall, and how many variables are in a violating pair.

    Row 0 of `appeal` receives each rise's lead over the cheapest fall, and row 1 each fall's
    discount on the best rise. A variable is in a violating pair if either is positive.
    """
    top, bottom, violators = -FORBIDDEN, FORBIDDEN, 0
    for k in range(state.shape[1]):
        rise, fall = price_offsets(state[COEF, k], state[LOWER, k], state[UPPER, k], epsilon)
        appeal[0, k], appeal[1, k] = state[RESIDUAL, k] + rise, state[RESIDUAL, k] + fall
        top, bottom = max(top, appeal[0, k]), min(bottom, appeal[1, k])
    for k in range(state.shape[1]):
        appeal[0, k], appeal[1, k] = appeal[0, k] - bottom, top - appeal[1, k]
        violators += (appeal[0, k] > 0) | (appeal[1, k] > 0)
    return top, bottom, violators


@compiled(FINITE)
def _bracket(appeal: Floats, violation: float, wanted: int) -> tuple[float, float]:
    """Two close levels: more than `wanted` entries exceed the low one, and no more the high one."""
    low, high = 0.0, violation
    for _ in range(_BISECTIONS):
        level, above = (low + high) / 2, 0
        for k in range(len(appeal)):
            above += appeal[k] > level
        low, high = (level, high) if above > wanted else (low, level)
    return high, low


@compiled()
def add_violators(
    appeal: Floats, violation: float, chosen: Indices, count: int, first_looked_at: int
) -> int:
    """Fill `chosen` from position `count` on, and return how many it then holds."""
    n = appeal.shape[1]
    for place in range(count):
        appeal[0, chosen[place]] = appeal[1, chosen[place]] = 0.0
    quarter = (len(chosen) - count) // 4
    for pool in (quarter, quarter * _SAMPLED_FROM):
        for direction in range(2):
            end = count + quarter
            levels = _bracket(appeal[direction], violation, pool)
            for level in levels:
                k = first_looked_at
                for _ in range(n):
                    if appeal[direction, k] > level and count < end:
                        chosen[count] = k
                        count += 1
                        appeal[0, k] = appeal[1, k] = 0.0
                    k = k + 1 if k + 1 < n else 0
    return count
