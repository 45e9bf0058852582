"""Which solver takes a problem, and what happens when the first one fails.

"auto" starts with SMO, which is far faster on most problems. On ill-conditioned ones SMO can take
any number of steps, while an interior-point method always takes about twenty. So once SMO has spent
about what the QP would cost, the QP takes over, and at most half the time is lost.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skcourse._native.smo import Budget
from skcourse._utils.display import Report, silent
from skcourse._utils.threads import checkpoint
from skcourse.exceptions import NotSeparableError
from skcourse.svm._coordinate import coordinate_start, suits_coordinates
from skcourse.svm._dual import DualProblem, DualSolution, Examples, Start, better
from skcourse.svm._primal import primal_start, suits_primal
from skcourse.svm._qp import MAX_FEATURES, MAX_GRAM_ROWS, fits_in_memory, has_low_rank, solve_qp
from skcourse.svm._smo import LARGEST_WHOLE, solve_smo

# Up to these sizes the QP is the first choice for a hard margin, on which SMO cannot fail fast.
_QUICK_FEATURES = 256
_QUICK_ROWS = 2_000


@dataclass(frozen=True)
class SolverOptions:
    solver: str  # "auto", "smo" or "qp"
    tol: float
    max_iter: int | None
    shrinking: bool

    def max_steps(self, n: int) -> int:
        return max(10_000_000, 100 * n) if self.max_iter is None else self.max_iter


def solve_dual(
    problem: DualProblem,
    options: SolverOptions,
    report: Report = silent,
    start: Start | None = None,
    spent: tuple[int, float] = (0, 0.0),
) -> DualSolution:
    """Return the best solution found, or raise `NotSeparableError`. See its `converged`.

    `spent` holds the steps and the work that SMO took to reach `start`.
    """
    n, examples = len(problem), problem.examples
    if options.solver == "qp" or (options.solver == "auto" and _is_quick_hard_margin(problem)):
        return _by_qp(problem, options, report)

    def by_smo(start: Start | None) -> DualSolution:
        return solve_smo(
            problem, options.tol, budget, shrinking=options.shrinking, start=start, report=report
        )

    can_switch = options.solver == "auto" and fits_in_memory(examples, n)
    max_work = work_of_qp(examples, n) if can_switch or problem.is_hard else np.inf
    budget = Budget(checkpoint, options.max_steps(n), max_work)
    budget.steps, budget.work = spent
    if n > LARGEST_WHOLE and options.max_iter is None and suits_primal(problem):
        # Well-separated classes take SMO a few rounds, which cost far less than Newton's steps.
        width = examples.rows.shape[1]
        budget.max_work = budget.work + n * (40 + 5 * width + width**2 / 100)
        if (solution := by_smo(start)).converged:
            return solution
        budget.steps, budget.max_work = spent[0], max_work  # the next start owes nothing to those
        start = primal_start(problem, options.tol, report) or start
    elif options.max_iter is None and suits_coordinates(examples) and not problem.is_hard:
        start = coordinate_start(problem, options.tol, start)
    solution = by_smo(start)
    if solution.converged or solution.n_iter == options.max_iter:
        return solution
    if can_switch:
        return better(problem, _by_qp(problem, options, report), solution)
    if problem.is_hard:
        _refuse_if_inseparable(problem, solution, options.tol)
        budget.max_work = np.inf
        solution = by_smo((solution.coef, solution.residual))
    return _bounded(problem, solution)


def work_of_qp(examples: Examples, n: Any) -> Any:
    """About what the QP costs on `n` of the examples, in the units of `Budget`."""
    rows = np.minimum(n, MAX_GRAM_ROWS).astype(float)
    by_gram = 200 * rows**2 + 0.3 * rows**3
    if not examples.is_linear:
        return 1e7 + by_gram
    by_features = n * (12_000 + 2.5 * examples.rows.shape[1] ** 2)
    return 1e7 + np.where(has_low_rank(examples, n), by_features, by_gram)


def _is_quick_hard_margin(problem: DualProblem) -> bool:
    examples, n = problem.examples, len(problem)
    is_narrow = has_low_rank(examples, n) and examples.rows.shape[1] <= _QUICK_FEATURES
    return problem.is_hard and (n <= _QUICK_ROWS or is_narrow)


def _by_qp(problem: DualProblem, options: SolverOptions, report: Report) -> DualSolution:
    n = len(problem)
    if not fits_in_memory(problem.examples, n):
        raise ValueError(
            f"solver='qp' takes at most {MAX_GRAM_ROWS} rows at a time, or any number with a "
            f"linear kernel on at most {MAX_FEATURES} columns. This problem has {n} "
            "rows. Use solver='smo' or 'auto', whose memory is linear in the rows."
        )
    solution = solve_qp(problem, options.tol, options.max_iter, report)
    steps = options.max_steps(n) - solution.n_iter
    if solution.converged or steps <= 0:
        return solution
    # cvxopt solves the convex part of an indefinite kernel, and at a tiny C it cannot tell which
    # rows are support vectors. Pair steps from its answer finish both.
    budget = Budget(checkpoint, steps, 4 * work_of_qp(problem.examples, n))
    start = solution.coef, problem.residual(solution.coef)
    finished = solve_smo(problem, options.tol, budget, start=start, report=report)
    finished = replace(_bounded(problem, finished), by_qp=True, n_iter=solution.n_iter)
    return better(problem, solution, finished)


def _bounded(problem: DualProblem, solution: DualSolution) -> DualSolution:
    """With an indefinite kernel and no bound C, the objective can grow without end."""
    if problem.is_hard and not solution.converged and not solution.squared_norm >= 0:
        raise NotSeparableError(
            "this kernel is not positive semi-definite, so it defines no margin"
        )
    return solution


def _refuse_if_inseparable(problem: DualProblem, solution: DualSolution, tol: float) -> None:
    """SMO only drifts on inseparable data. cvxopt can prove it, from the rows that drift most."""
    coef = _bounded(problem, solution).coef
    rising, falling = np.flatnonzero(problem.upper), np.flatnonzero(problem.lower)
    highest = rising[np.argsort(-coef[rising], kind="stable")[: _QUICK_ROWS // 2]]
    lowest = falling[np.argsort(coef[falling], kind="stable")[: _QUICK_ROWS // 2]]
    solve_qp(problem.subset(np.union1d(highest, lowest)), tol)
