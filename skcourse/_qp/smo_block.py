"""Sequential minimal optimisation on a dense block: the inner level of the decomposition.

Each step raises the variable that gains most, and lowers the partner with which the objective
improves most (the second-order choice of Fan, Chen and Lin, 2005). The two scans that find them
have no branches, so the compiler turns them into vector instructions.
"""

import numpy as np

from skcourse._core.compile import FINITE, compiled
from skcourse._core.extrema import larger, smaller
from skcourse._core.types import Floats
from skcourse._core.wide_vectors import use_wide_vectors
from skcourse._qp.problem import EPS, FORBIDDEN, price_offsets

# The rows of a solver's state, which has one column for each variable.
COEF, RESIDUAL, LOWER, UPPER = range(4)

# A maximum vectorises and an argmax does not, so each value carries its index in its lowest bits.
LARGEST_BLOCK = 2**12
_INDEX_BITS = LARGEST_BLOCK - 1
_TINY = 1e-300


@compiled()
def _tagged(value: float, index: int) -> float:
    return np.int64((np.float64(value).view(np.int64) & ~_INDEX_BITS) | index).view(np.float64)


@compiled()
def _index_in(tagged: float, length: int) -> int:
    return min(int(np.float64(tagged).view(np.int64) & _INDEX_BITS), length - 1)


@compiled(FINITE)
def _update_and_scan(
    residual: Floats, rise: Floats, fall: Floats, step: float, row_i: Floats, row_j: Floats
) -> tuple[int, float]:
    """Apply a step to the residual. Return the best variable to raise, and the cheapest fall."""
    use_wide_vectors()
    top, bottom = -FORBIDDEN, FORBIDDEN
    for k in range(len(residual)):
        value = residual[k] - step * (row_i[k] - row_j[k])
        residual[k] = value
        top = larger(top, _tagged(value + rise[k], k))
        bottom = smaller(bottom, value + fall[k])
    return _index_in(top, len(residual)), bottom


@compiled(FINITE)
def _best_partner(
    residual: Floats, fall: Floats, diagonal: Floats, row: Floats, i: int, top: float, flat: float
) -> int:
    """The variable to lower for the largest improvement, slope² / curvature."""
    use_wide_vectors()
    best = 0.0
    own = diagonal[i]
    for k in range(len(residual)):
        slope = larger(top - (residual[k] + fall[k]), 0.0)
        curvature = larger(own + diagonal[k] - 2.0 * row[k], flat)
        # The floor keeps out subnormal numbers, on which some processors are slow.
        best = larger(best, _tagged(larger(slope * slope / curvature, _TINY), k))
    return _index_in(best, len(residual))


@compiled()
def _moved(start: float, step: float, stop: float, size: float) -> float:
    """start + step, put exactly on `stop` if only rounding keeps it off."""
    return stop if abs(stop - (start + step)) <= 8 * EPS * size else start + step


@compiled()
def solve_block(gram: Floats, state: Floats, epsilon: float, tol: float, max_steps: int) -> int:
    """Improve `state` in place until the violation is `tol`. Return the number of steps."""
    use_wide_vectors()
    coef, residual, lower, upper = state[COEF], state[RESIDUAL], state[LOWER], state[UPPER]
    n = len(coef)
    rise, fall, diagonal = np.empty(n), np.empty(n), np.empty(n)
    flat = 0.0  # stands in for a curvature that is zero, or negative with an indefinite kernel
    for k in range(n):
        rise[k], fall[k] = price_offsets(coef[k], lower[k], upper[k], epsilon)
        diagonal[k] = gram[k, k]
        flat = max(flat, 4 * EPS * abs(gram[k, k]))
    flat = max(flat, 1e-280) if flat else EPS

    i, bottom = _update_and_scan(residual, rise, fall, 0.0, diagonal, diagonal)
    for steps in range(max_steps):
        top = residual[i] + rise[i]
        if not top - bottom > tol:
            return steps
        j = _best_partner(residual, fall, diagonal, gram[i], i, top, flat)
        slope = top - (residual[j] + fall[j])
        if not slope > 0:
            return steps
        curvature = max(diagonal[i] + diagonal[j] - 2.0 * gram[i, j], flat)
        # The prices change at zero, so a step ends there at the latest.
        stop_i = 0.0 if coef[i] < 0 else upper[i]
        stop_j = 0.0 if coef[j] > 0 else lower[j]
        step = min(slope / curvature, stop_i - coef[i], coef[j] - stop_j)
        size = max(abs(coef[i]), abs(coef[j]), step)
        coef[i], coef[j] = _moved(coef[i], step, stop_i, size), _moved(coef[j], -step, stop_j, size)
        rise[i], fall[i] = price_offsets(coef[i], lower[i], upper[i], epsilon)
        rise[j], fall[j] = price_offsets(coef[j], lower[j], upper[j], epsilon)
        i, bottom = _update_and_scan(residual, rise, fall, step, gram[i], gram[j])
    return max_steps
