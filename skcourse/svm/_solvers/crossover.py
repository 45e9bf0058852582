"""From an interior point to the exact solution.

cvxopt returns a point at which no variable is at a bound. Comparing each variable with its own
slope tells which bound it is heading for. With those fixed, the rest solve a linear system. A wrong
guess is corrected one variable at a time, as in the classic active-set method.
"""

import numpy as np

from skcourse._utils.arrays import EPS, Floats, Indices
from skcourse._utils.threads import checkpoint
from skcourse.svm._solvers.problem import DualProblem, balanced
from skcourse.svm._solvers.qp_forms import Form

_MAX_ROUNDS = 60
_EXACT_ENOUGH = 1e-11


def cross_over(
    problem: DualProblem, form: Form, u: Floats, w: Floats, intercept: float
) -> tuple[Floats, Floats]:
    """Return a feasible u, and its w. `problem` is scaled as the `form` is."""
    u, side = _guess_bounds(problem, u, problem.target - form.expansion(u, w) - intercept)
    previous, levelled = np.inf, False
    for _ in range(_MAX_ROUNDS):
        checkpoint()
        residual = problem.target - form.expansion(u, w)
        if levelled:
            up, low = problem.slopes(u, residual)
            violation = up.max() - low.min()
            if violation <= _EXACT_ENOUGH:
                break
            if not _release_worst(problem, u, side, up, low) and violation > previous / 2:
                break  # only rounding is left
            previous = violation
        if not side.any():
            u = balanced(u, residual - intercept)
            side, levelled = _sides(problem, u), True
            continue
        free = np.flatnonzero(side)
        u_step, w_step = form.free_step(free, residual[free] - problem.epsilon * side[free], u, w)
        u_step -= (u_step.sum() + u.sum()) / len(free)
        share = _advance(problem, u, side, free, u_step)
        w, levelled = w + share * w_step, share == 1.0
    return balanced(u, problem.target - form.expansion(u, w) - intercept), w


def _guess_bounds(problem: DualProblem, u: Floats, error: Floats) -> tuple[Floats, Floats]:
    """Put on its bound each variable that one proximal gradient step would take there."""
    step = np.abs(u).max()
    trial = u + step * error
    trial = np.sign(trial) * np.maximum(np.abs(trial) - step * problem.epsilon, 0.0)
    trial = trial.clip(problem.lower, problem.upper)
    side = _sides(problem, trial)
    return np.where(side * u > 0, u.clip(problem.lower, problem.upper), trial), side


def _sides(problem: DualProblem, u: Floats) -> Floats:
    """The sign of each free variable, and 0 for one that is fixed."""
    return np.sign(u) * ((u > problem.lower) & (u < problem.upper))


def _release_worst(problem: DualProblem, u: Floats, side: Floats, up: Floats, low: Floats) -> bool:
    """Free the fixed variable with the largest KKT violation. Say whether there was one."""
    free = side != 0
    least, most = (up[free].min(), up[free].max()) if free.any() else (low.min(), up.max())
    above, below = np.where(free, -np.inf, up - most), np.where(free, -np.inf, least - low)
    i, j = above.argmax(), below.argmax()
    if not free.any():
        side[i], side[j] = np.sign(u[i]) or 1.0, np.sign(u[j]) or -1.0
    elif max(above[i], below[j]) <= max(most - least, _EXACT_ENOUGH / 4):
        return False
    elif above[i] > below[j]:
        side[i] = np.sign(u[i]) or 1.0
    else:
        side[j] = np.sign(u[j]) or -1.0
    return True


def _advance(problem: DualProblem, u: Floats, side: Floats, free: Indices, step: Floats) -> float:
    """Move `u` by as large a share of `step` as the bounds allow, and fix what reaches one."""
    outer = np.where(side[free] > 0, problem.upper[free], problem.lower[free])
    stop = np.where(step * side[free] > 0, outer, 0.0)
    room, length = np.abs(stop - u[free]), np.abs(step)
    blocked = room < length
    share = float((room[blocked] / length[blocked]).min(initial=1.0))
    u[free] += share * step
    # Within rounding of a bound counts as on it, or that rounding would pass for a support vector.
    rounding = 1e-14 * np.abs(u[free])
    arrived = (np.abs(stop - u[free]) <= rounding + 4 * EPS * room) & (length > 0)
    u[free[arrived]], side[free[arrived]] = stop[arrived], 0.0
    return share
