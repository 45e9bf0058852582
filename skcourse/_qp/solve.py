"""Which solver takes a problem, and what happens when the first one fails."""

from dataclasses import dataclass, replace

import numpy as np

from skcourse._core.progress import Report, silent
from skcourse._core.types import Floats
from skcourse._qp.interior_point import (
    MAX_FEATURES,
    MAX_GRAM_ROWS,
    fits_in_memory,
    has_low_rank,
    solve_qp,
)
from skcourse._qp.problem import DualProblem
from skcourse._qp.smo import Start, solve_smo
from skcourse._qp.solution import DualSolution, better

# Up to these sizes an interior-point solve is quick enough to be the first choice.
_QUICK_FEATURES = 256
_QUICK_LINEAR_ROWS = 500
_QUICK_HARD_ROWS = 2_000


@dataclass(frozen=True)
class SolverOptions:
    solver: str  # "auto", "smo" or "qp"
    tol: float
    max_iter: int | None
    shrinking: bool


def solve_dual(
    problem: DualProblem,
    options: SolverOptions,
    report: Report = silent,
    start: Start | None = None,
) -> DualSolution:
    """Return the best solution found, or raise `NotSeparableError`. See its `converged`."""
    if options.solver == "qp" or (options.solver == "auto" and _suits_qp(problem)):
        return _by_qp(problem, options, report)
    can_switch = options.solver == "auto" and fits_in_memory(problem)
    limit = _step_limit(problem) if options.max_iter is None else options.max_iter
    budget = min(limit, _patience(problem)) if can_switch or problem.is_hard else limit
    solution = _by_smo(problem, options, budget, start, report)
    if solution.converged or solution.n_iter == options.max_iter:
        return solution
    if can_switch:
        return better(problem, _by_qp(problem, options, report), solution)
    if problem.is_hard:
        _refuse_if_inseparable(problem, solution.coef, options.tol)
        start = solution.coef, solution.residual
        rest = _by_smo(problem, options, limit - solution.n_iter, start, report)
        solution = replace(rest, n_iter=solution.n_iter + rest.n_iter)
    return solution


def _suits_qp(problem: DualProblem) -> bool:
    if has_low_rank(problem) and problem.rows.shape[1] <= _QUICK_FEATURES:
        return True
    if problem.is_hard:
        return len(problem) <= _QUICK_HARD_ROWS
    return problem.is_linear and len(problem) <= _QUICK_LINEAR_ROWS


def _step_limit(problem: DualProblem) -> int:
    return max(10_000_000, 100 * len(problem))


def _patience(problem: DualProblem) -> int:
    """About as many SMO steps as an interior-point solve costs, so at most half is wasted."""
    n = len(problem)
    rank = problem.rows.shape[1] if has_low_rank(problem) else min(n, MAX_GRAM_ROWS)
    return min(50_000 + 100 * n + n * rank**2 // 10_000, _step_limit(problem))


def _by_smo(
    problem: DualProblem, options: SolverOptions, steps: int, start: Start | None, report: Report
) -> DualSolution:
    return solve_smo(
        problem, options.tol, steps, shrinking=options.shrinking, start=start, report=report
    )


def _by_qp(problem: DualProblem, options: SolverOptions, report: Report) -> DualSolution:
    if not fits_in_memory(problem):
        raise ValueError(
            f"solver='qp' takes at most {MAX_GRAM_ROWS} rows at a time, or any number with a "
            f"linear kernel on at most {MAX_FEATURES} columns. This problem has {len(problem)} "
            "rows. Use solver='smo' or 'auto', whose memory is linear in the rows."
        )
    solution = solve_qp(problem, options.tol, options.max_iter, report)
    steps = _patience(problem)
    if options.max_iter is not None:
        steps = min(steps, options.max_iter - solution.n_iter)
    if solution.converged or steps <= 0:
        return solution
    # cvxopt solves the convex part of an indefinite kernel, and at a tiny C it cannot tell which
    # rows are support vectors. Pair steps from its answer finish both.
    residual = problem.target - problem.expansion(problem.rows, solution.coef)
    finished = _by_smo(problem, options, steps, (solution.coef, residual), report)
    return better(problem, solution, replace(finished, solver="qp", n_iter=solution.n_iter))


def _refuse_if_inseparable(problem: DualProblem, coef: Floats, tol: float) -> None:
    """SMO only drifts on inseparable data. cvxopt can prove it, from the rows that drift most."""
    rising, falling = np.flatnonzero(problem.upper), np.flatnonzero(problem.lower)
    half = _QUICK_HARD_ROWS // 2
    highest = rising[np.argsort(-coef[rising], kind="stable")[:half]]
    lowest = falling[np.argsort(coef[falling], kind="stable")[:half]]
    solve_qp(problem.subset(np.union1d(highest, lowest)), tol)
