"""The compiled parts of a round of the decomposition: survey, choose, and solve."""

import numpy as np

from skcourse._core.compile import FINITE, compiled
from skcourse._core.extrema import larger, smaller
from skcourse._core.types import Floats, Indices
from skcourse._qp.problem import FORBIDDEN, is_free, price_offsets
from skcourse._qp.smo_block import COEF, LOWER, RESIDUAL, UPPER, solve_block

_BISECTIONS = 16

# The worst violators lie close together, and moving them all at once overshoots. So half of the
# new variables are a sample from this many times as many.
_SAMPLED_FROM = 16


@compiled()
def survey(state: Floats, epsilon: float) -> tuple[Floats, float, float, int]:
    """Return each move's appeal, the best rise, the cheapest fall, and the number of violators.

    Row 0 of the appeal is each rise's lead over the cheapest fall, and row 1 each fall's
    discount on the best rise. A variable is in a violating pair if either is positive.
    """
    appeal = np.empty((2, state.shape[1]))
    coef, residual, lower, upper = state[COEF], state[RESIDUAL], state[LOWER], state[UPPER]
    up, down = appeal[0], appeal[1]
    top, bottom, violators = -FORBIDDEN, FORBIDDEN, 0
    for k in range(len(coef)):
        rise, fall = price_offsets(coef[k], lower[k], upper[k], epsilon)
        gain, price = residual[k] + rise, residual[k] + fall
        top, bottom = larger(top, gain), smaller(bottom, price)
        up[k], down[k] = gain, price
    for k in range(len(coef)):
        lead, discount = up[k] - bottom, top - down[k]
        violators += (lead > 0) | (discount > 0)
        up[k], down[k] = lead, discount
    return appeal, top, bottom, violators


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
def choose(appeal: Floats, violation: float, free: Indices, size: int, start: int) -> Indices:
    """Pick `size` variables at most: the newest `free` ones, then violators from `start` on."""
    n, chosen, count = appeal.shape[1], np.empty(size, np.intp), min(len(free), size // 2)
    for place in range(count):
        k = chosen[place] = free[len(free) - count + place]
        appeal[0, k] = appeal[1, k] = 0.0
    quarter = (size - count) // 4
    for pool in (quarter, quarter * _SAMPLED_FROM):
        for direction in range(2):
            end = count + quarter
            levels = _bracket(appeal[direction], violation, pool)
            for level in levels:
                k = start
                for _ in range(n):
                    if appeal[direction, k] > level and count < end:
                        chosen[count] = k
                        count += 1
                        appeal[0, k] = appeal[1, k] = 0.0
                    k = k + 1 if k + 1 < n else 0
    return chosen[:count]


@compiled()
def solve_working_set(
    gram: Floats,
    state: Floats,
    working: Indices,
    epsilon: float,
    centre: float,
    tol: float,
    max_steps: int,
) -> tuple[int, Indices, Floats, Indices, float]:
    """Optimise the `working` variables of `state`, and their residuals too if they are all of them.

    Return the steps taken, the variables that moved, by how much, those left free, and ‖β‖.
    """
    size = len(working)
    block = np.empty((4, size))
    for place in range(size):
        for row in range(4):
            block[row, place] = state[row, working[place]]
        block[RESIDUAL, place] -= centre  # the index tags cost less precision near zero
    steps = solve_block(gram, block, epsilon, tol, max_steps)

    moved, free, change = np.empty(size, np.intp), np.empty(size, np.intp), np.empty(size)
    n_moved, n_free, squared_norm = 0, 0, 0.0
    for place in range(size):
        k, coef = working[place], block[COEF, place]
        moved[n_moved], change[n_moved], free[n_free] = k, coef - state[COEF, k], k
        n_moved += coef != state[COEF, k]
        n_free += is_free(coef, state[LOWER, k], state[UPPER, k])
        squared_norm += coef * coef
        state[COEF, k] = coef
        if size == state.shape[1]:
            state[RESIDUAL, k] = block[RESIDUAL, place] + centre
    return steps, moved[:n_moved], change[:n_moved], free[:n_free], squared_norm**0.5
