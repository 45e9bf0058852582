"""The dual problem by sequential minimal optimisation (SMO): two variables at a time.

The pair steps themselves are in `_native/smo.pyx`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from skcourse._native import smo
from skcourse._native.kernel_rows import FormulaRows, GramRows
from skcourse._utils.arrays import Floats
from skcourse._utils.threads import Report, checkpoint, map_blocks, silent
from skcourse.kernels._expansion import StoredRows
from skcourse.svm._solvers.problem import DualProblem, DualSolution, Start, assess

_ATTEMPTS = 4


class Budget:
    """The steps and the work that each machine may take, and those that it has taken.

    Work is counted in entries scanned, each of which takes about half a nanosecond.
    """

    def __init__(self, n_machines: int, max_steps: int, max_work: float = np.inf) -> None:
        self.max_steps, self.max_work = max_steps, max_work
        self.steps, self.work = np.zeros(n_machines, dtype=np.int64), np.zeros(n_machines)

    def is_spent(self) -> Any:
        return (self.steps >= self.max_steps) | (self.work >= self.max_work)


# Takes a problem, β, its residual, tol, whether to shrink, a budget and a report. It improves β and
# the residual in place.
Steps: TypeAlias = Callable[[DualProblem, Floats, Floats, float, bool, Budget, Report], None]


def solve_smo(
    problem: DualProblem,
    steps: Steps,
    tol: float,
    budget: Budget,
    *,
    shrinking: bool = True,
    start: Start | None = None,
    report: Report = silent,
) -> DualSolution:
    """Take `steps` from a feasible `start`, until the violation is `tol` or the `budget` ends."""
    coef, residual = np.empty((2, len(problem)))
    coef[:], residual[:] = start or (0.0, problem.target)
    if start and (solution := assess(problem, coef, residual, tol, budget.steps)).converged.all():
        return solution  # without a single kernel value
    for _ in range(_ATTEMPTS):
        steps(problem, coef, residual, tol, shrinking, budget, report)
        with np.errstate(over="ignore"):
            noise = problem.noise(np.sqrt(np.add.reduceat(coef * coef, problem.starts[:-1])))
        # Each update of a residual rounds. Where that could add up, it is computed afresh.
        for machine in np.flatnonzero(noise * np.sqrt(budget.steps) > 0.01 * tol).tolist():
            own = problem.variables_of(machine)
            residual[own] = problem.machine(machine).residual(coef[own])
        solution = assess(problem, coef, residual, tol, budget.steps)
        if (solution.converged | budget.is_spent() | ~(noise < problem.unit)).all():
            break
    return solution


def pair_steps(
    problem: DualProblem,
    coef: Floats,
    residual: Floats,
    tol: float,
    shrinking: bool,
    budget: Budget,
    report: Report,
    *,
    on_gram: bool = False,
) -> None:
    """Solve each machine whole. Rows of K are computed as needed, or all at once `on_gram`."""
    examples, rows = problem.examples, problem.examples.rows
    new_kernel: Callable[
        [], Any
    ]  # each thread needs its own, which keeps the rows that it has used
    if isinstance(rows, StoredRows):
        new_kernel = partial(GramRows, rows.values, rows.positions)
    elif on_gram:
        new_kernel = partial(GramRows, examples.gram(), np.arange(len(examples)))
    else:
        formula: Any = examples.kernel._native_formula(rows, rows)
        new_kernel = partial(FormulaRows, formula, rows, examples.diagonal)

    def solve(machines: slice) -> None:
        settings = tol, shrinking, budget, checkpoint
        smo.take_steps(new_kernel(), problem, machines, coef, residual, *settings)

    map_blocks(solve, problem.n_machines, (len(problem) / problem.n_machines) ** 2, report=report)


gram_steps = partial(pair_steps, on_gram=True)
