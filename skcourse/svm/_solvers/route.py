"""Which solver takes a problem, and what happens when the first one fails.

"auto" starts with SMO, which is far faster on most problems. On ill-conditioned ones SMO can take
any number of steps, while an interior-point method always takes about twenty. So once SMO has spent
about what the QP would cost, the QP takes over, and at most half the time is lost.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcourse._utils.threads import Report, in_parts, parallel_map, silent
from skcourse.kernels._expansion import StoredRows
from skcourse.kernels._vectors import Linear
from skcourse.svm._solvers.coordinate import coordinate_start
from skcourse.svm._solvers.decomposition import decomposition_steps
from skcourse.svm._solvers.newton import newton_start
from skcourse.svm._solvers.problem import DualProblem, DualSolution, NoMargin, Start, better
from skcourse.svm._solvers.qp import solve_qp
from skcourse.svm._solvers.smo import Budget, Steps, gram_steps, pair_steps, solve_smo

# What the QP can hold: a Gram matrix, or explicit features.
MAX_GRAM_ROWS = 10_000
MAX_FEATURES, MAX_FEATURE_ENTRIES = 2_000, 2**28

_LARGEST_WHOLE = 2048  # variables that SMO takes without decomposition
_LARGEST_GRAM = 4096  # rows of a Gram matrix that SMO works on whole
_LARGEST_OF_MANY, _NARROW = 3000, 64  # variables and columns, where there are several machines
_QUICK_QP_ROWS, _QUICK_QP_FEATURES = 2_000, 256
_MOST_NEWTON_FEATURES = 512
_FEWEST_COORDINATES = 512

STEPS: dict[str, Steps] = {
    "smo": pair_steps,
    "gram_smo": gram_steps,
    "decomposition": decomposition_steps,
}


@dataclass(frozen=True)
class SolverOptions:
    solver: str  # "auto", "smo" or "qp"
    tol: float
    max_iter: int | None
    shrinking: bool

    def max_steps(self, n: int) -> int:
        return max(10_000_000, 100 * n) if self.max_iter is None else self.max_iter


class Route(NamedTuple):
    method: str  # one of `STEPS`, "gram_qp", "feature_qp" or "one_by_one"
    start: str | None = None  # "newton" or "coordinate", which bring SMO close to the optimum


def choose_route(problem: DualProblem, options: SolverOptions) -> Route:
    """The fastest way to solve a problem of this shape."""
    examples, rows, n = problem.examples, problem.examples.rows, problem.size
    is_stored = isinstance(rows, StoredRows)
    has_formula = isinstance(rows, np.ndarray) and examples.kernel._native_formula(rows, rows)
    width = rows.shape[1] if has_formula or examples.is_linear else 0
    # Decomposition shares one machine among the threads. Many narrow ones fill them as they are.
    are_many = problem.n_machines > 1 and not examples.is_linear and 0 < width <= _NARROW
    is_whole = n <= (
        _LARGEST_GRAM if is_stored else _LARGEST_OF_MANY if are_many else _LARGEST_WHOLE
    )

    start = None
    if options.max_iter is None and not problem.is_hard:
        if not is_whole and _has_low_rank(problem) and width <= min(n / 4, _MOST_NEWTON_FEATURES):
            start = "newton"
        elif type(examples.kernel) is Linear and sparse.issparse(rows) and n >= _FEWEST_COORDINATES:
            start = "coordinate"

    # On a hard margin SMO cannot fail fast, so a QP that is quick goes first.
    is_quick = n <= _QUICK_QP_ROWS or (_has_low_rank(problem) and width <= _QUICK_QP_FEATURES)
    if options.solver == "qp" or (options.solver == "auto" and problem.is_hard and is_quick):
        route = Route("feature_qp" if _has_low_rank(problem) else "gram_qp")
    elif not is_whole:
        route = Route("decomposition", start)
    # With many columns, much of K is needed, and a row on its own waits for memory.
    elif is_stored or (has_formula and len(examples) > min(8 * width, _LARGEST_GRAM)):
        route = Route("smo", start)
    else:
        route = Route("gram_smo", start)

    fits = route == Route("smo") or (route == Route("gram_smo") and len(examples) <= _LARGEST_GRAM)
    return (
        route if problem.n_machines == 1 or (fits and not problem.is_hard) else Route("one_by_one")
    )


def solve_dual(
    problem: DualProblem,
    options: SolverOptions,
    start: Start | None = None,
    report: Report = silent,
) -> DualSolution:
    """Return the best solution found, or raise `NoMargin`. See its `converged`."""
    route = choose_route(problem, options)
    if route.method == "one_by_one":

        def solve_alone(machine: int, report: Report) -> DualSolution:
            own = problem.variables_of(machine)
            own_start = start and (start[0][own], start[1][own])
            return solve_dual(problem.machine(machine), options, own_start, report)

        return _each_machine(solve_alone, problem, report)
    if route.method not in STEPS:
        return _by_qp(problem, route.method == "feature_qp", options, report)

    solution = _by_smo(problem, route, options, start, report)
    if solution.converged.all():
        return solution

    def finish(machine: int, report: Report) -> DualSolution:
        so_far = solution.machine(problem, machine)
        if so_far.converged.all() or so_far.n_iter[0] == options.max_iter:
            return so_far
        return _after_slow_smo(problem.machine(machine), so_far, options, report)

    return _each_machine(finish, problem, report)


def smo_steps(problem: DualProblem) -> Steps:
    """How SMO takes its steps on a single machine."""
    return STEPS[choose_route(problem, SolverOptions("smo", 0.0, 0, True)).method]


def _by_smo(
    problem: DualProblem, route: Route, options: SolverOptions, start: Start | None, report: Report
) -> DualSolution:
    def within(work: float, start: Start | None) -> DualSolution:
        budget = Budget(problem.n_machines, options.max_steps(problem.size), work)
        settings = STEPS[route.method], options.tol, budget
        return solve_smo(
            problem, *settings, shrinking=options.shrinking, start=start, report=report
        )

    if route.start == "newton":
        # Well-separated classes take SMO a few rounds, which cost far less than Newton's steps.
        if (solution := within(_work_of_trial(problem), start)).converged.all():
            return solution
        start = newton_start(problem, options.tol, report) or start
    elif route.start == "coordinate":
        start = coordinate_start(problem, options.tol, start)
    has_next = problem.is_hard or (options.solver == "auto" and _suits_qp(problem))
    return within(_work_of_qp(problem) if has_next else np.inf, start)


def _after_slow_smo(
    problem: DualProblem, so_far: DualSolution, options: SolverOptions, report: Report
) -> DualSolution:
    if options.solver == "auto" and _suits_qp(problem):
        return better(problem, _by_qp(problem, _has_low_rank(problem), options, report), so_far)
    if not problem.is_hard:
        return so_far
    # SMO only drifts on inseparable data. cvxopt can prove it, from the rows that drift most.
    coef, half = _bounded(problem, so_far).coef, _QUICK_QP_ROWS // 2
    rising, falling = np.flatnonzero(problem.upper), np.flatnonzero(problem.lower)
    highest = rising[np.argsort(-coef[rising], kind="stable")[:half]]
    lowest = falling[np.argsort(coef[falling], kind="stable")[:half]]
    drifting = problem.subset(np.union1d(highest, lowest))
    solve_qp(drifting, _has_low_rank(drifting), options.tol)
    finished = _go_on(problem, so_far, options, np.inf, report)
    return replace(finished, n_iter=so_far.n_iter + finished.n_iter)


def _by_qp(
    problem: DualProblem, on_features: bool, options: SolverOptions, report: Report
) -> DualSolution:
    solution = solve_qp(problem, on_features, options.tol, options.max_iter, report)
    if solution.converged.all() or solution.n_iter[0] >= options.max_steps(len(problem)):
        return solution
    # cvxopt solves the convex part of an indefinite kernel, and at a tiny C it cannot tell which
    # rows are support vectors. Pair steps from its answer finish both.
    finished = _go_on(problem, solution, options, 4 * _work_of_qp(problem), report)
    return better(
        problem, solution, replace(finished, by_qp=solution.by_qp, n_iter=solution.n_iter)
    )


def _go_on(
    problem: DualProblem, so_far: DualSolution, options: SolverOptions, work: float, report: Report
) -> DualSolution:
    """Take more pair steps from a solution that fell short."""
    budget = Budget(1, options.max_steps(len(problem)) - so_far.n_iter[0], work)
    start = so_far.coef, problem.residual(so_far.coef)
    found = solve_smo(problem, smo_steps(problem), options.tol, budget, start=start, report=report)
    return _bounded(problem, found)


def _bounded(problem: DualProblem, solution: DualSolution) -> DualSolution:
    """With an indefinite kernel and no bound C, the objective can grow without end."""
    if problem.is_hard and not solution.converged.all() and not solution.squared_norm[0] >= 0:
        raise NoMargin("this kernel is not positive semi-definite, so it defines no margin")
    return solution


def _each_machine(
    solve: Callable[[int, Report], DualSolution], problem: DualProblem, report: Report
) -> DualSolution:
    machines, reports = range(problem.n_machines), in_parts(report, problem.n_machines)

    def run(machine: int) -> DualSolution:
        try:
            return solve(machine, reports[machine])
        except NoMargin as reason:
            reason.machine = machine
            raise

    # Small machines would only queue for the interpreter lock, and large ones fill the threads.
    cost = problem.size**2 if problem.size <= _LARGEST_GRAM else 0
    return DualSolution.joined(parallel_map(run, machines, cost))


def require_room_for_qp(problem: DualProblem) -> None:
    if not _suits_qp(problem):
        raise ValueError(
            f"solver='qp' takes at most {MAX_GRAM_ROWS} rows at a time, or any number with a "
            f"linear kernel on at most {MAX_FEATURES} columns. This problem has {problem.size} "
            "rows. Use solver='smo' or 'auto', whose memory is linear in the rows."
        )


def _suits_qp(problem: DualProblem) -> bool:
    return problem.size <= MAX_GRAM_ROWS or _has_low_rank(problem)


def _has_low_rank(problem: DualProblem) -> bool:
    """Whether the examples are better taken as features than as a Gram matrix."""
    if not problem.examples.is_linear:
        return False
    n, width = problem.size, problem.examples.rows.shape[1]
    return width < n and width <= MAX_FEATURES and n * width <= MAX_FEATURE_ENTRIES


def _work_of_qp(problem: DualProblem) -> float:
    """About what the QP costs on the largest machine, in the units of `Budget`."""
    if _has_low_rank(problem):
        return 1e7 + problem.size * (12_000 + 2.5 * problem.examples.rows.shape[1] ** 2)
    n = min(problem.size, MAX_GRAM_ROWS)
    return 1e7 + 200 * n**2 + 0.3 * n**3


def _work_of_trial(problem: DualProblem) -> float:
    """A few rounds of decomposition, or on many columns less than Newton's method costs."""
    n, width = problem.examples.rows.shape
    return 1e6 + n * (40 + 5 * width + width**2 / 8)
