"""A linear SVM on sparse rows, by dual coordinate descent (Hsieh et al., 2008).

With w = Σ β_i x_i kept up to date, optimising one β_i takes one pass over its row, and no kernel
value is ever needed. But a single variable cannot move while Σβ = 0. So that constraint is handled
by the method of multipliers: each epoch maximises

    tᵀβ − ε‖β‖₁ − ½‖w‖² − b Σβ − ½ ρ (Σβ)²,

and then b, which is the intercept, moves by ρ Σβ. Unlike liblinear's, it is not penalised.
"""

import numpy as np

from skcourse._native.linear import Table, dual_coordinate_epoch
from skcourse._utils.pairwise import used_columns
from skcourse._utils.threads import checkpoint
from skcourse.svm._solvers.problem import DualProblem, Start, balanced

_EPOCHS_BETWEEN_CHECKS = 4


def coordinate_start(problem: DualProblem, tol: float, start: Start | None) -> Start:
    """A feasible β that is within `tol` of optimal, unless the descent is too slow to pay."""
    rows, squares = used_columns(problem.examples.rows)[0], problem.examples.diagonal
    coef = np.zeros(len(problem)) if start is None else start[0].copy()
    table, weights, intercept = Table(rows), rows.T @ coef, 0.0
    rho, rng = 0.1 * float(squares.mean()) or 1.0, np.random.default_rng(0)
    settings = problem.target, problem.lower, problem.upper, squares, problem.epsilon, rho
    active = np.arange(len(problem))
    # In this many visits, SMO would have computed the whole Gram matrix.
    visits_left = len(problem) * (100 + len(problem) // 4)
    while visits_left > 0:
        for _ in range(_EPOCHS_BETWEEN_CHECKS):
            checkpoint()
            order = rng.permutation(active)
            intercept = dual_coordinate_epoch(table, order, *settings, intercept, coef, weights)
            intercept += rho * coef.sum()
        visits_left -= _EPOCHS_BETWEEN_CHECKS * len(active) + len(problem)
        up, low = problem.slopes(coef, problem.target - rows @ weights)
        top, bottom = max(up.max(), intercept), min(low.min(), intercept)
        if not top - bottom + squares.max() * abs(coef.sum()) > 0.9 * tol:
            break
        active = np.flatnonzero((up >= bottom) | (low <= top))  # the others are shrunk
    coef = balanced(coef, problem.target - rows @ weights - intercept)
    return coef, problem.target - rows @ (rows.T @ coef)
