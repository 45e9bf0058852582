"""Solving the same machines for one C after another."""

from dataclasses import replace

import numpy as np

from skcourse._core.progress import Report
from skcourse._qp.problem import DualProblem
from skcourse._qp.smo import Start
from skcourse._qp.solution import DualSolution
from skcourse._qp.solve import SolverOptions, solve_dual
from skcourse.kernels._adapters import StoredKernel


class Solver:
    """Solves each machine from nothing."""

    def solve(
        self, machine: int, problem: DualProblem, options: SolverOptions, report: Report
    ) -> DualSolution:
        return solve_dual(problem, options, report)


class PathSolver(Solver):
    """Keeps each machine's Gram matrix, and starts it from its solution for the last, smaller C."""

    def __init__(self, keeps_gram: bool) -> None:
        self.keeps_gram = keeps_gram
        self.last: dict[int, tuple[DualProblem, DualSolution]] = {}

    def solve(
        self, machine: int, problem: DualProblem, options: SolverOptions, report: Report
    ) -> DualSolution:
        start = None
        if machine in self.last:
            before, solution = self.last[machine]
            problem = replace(before, lower=problem.lower, upper=problem.upper)
            start = _carry_over(before, solution, problem)
        elif self.keeps_gram:
            gram, stored = problem.kernel.gram(problem.rows, problem.rows), StoredKernel()
            problem = replace(problem, kernel=stored, rows=stored.prepare(gram), gram=gram)
        self.last[machine] = problem, solve_dual(problem, options, report, start)
        return self.last[machine][1]


def _carry_over(before: DualProblem, solution: DualSolution, problem: DualProblem) -> Start:
    """While most support vectors sit at C, the solution grows with C. Later it hardly moves."""
    coef = solution.coef
    at_bound = np.abs(coef) == before.cost
    if problem.is_hard or 2 * np.count_nonzero(at_bound) <= np.count_nonzero(coef):
        return coef, solution.residual
    growth = problem.cost[0] / before.cost[0]
    grown = (growth * coef).clip(problem.lower, problem.upper)
    grown = np.where(at_bound, np.copysign(problem.cost, coef), grown)
    return grown, problem.target - growth * (problem.target - solution.residual)
