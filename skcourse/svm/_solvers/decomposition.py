"""SMO on a large machine, in memory linear in the number of examples.

It takes rounds. Each picks a working set of a few hundred variables, solves their block by pair
steps, and updates the residual of all the others with one kernel sum. Variables that are in no
violating pair are set aside (Joachims' *shrinking*), and catch up before the final check.
"""

import math

import numpy as np
from scipy.linalg.blas import dnrm2

from skcourse._utils.arrays import Floats, Indices, take_rows
from skcourse._utils.threads import Report, checkpoint, silent
from skcourse.svm._solvers.problem import DualProblem
from skcourse.svm._solvers.smo import Budget, gram_steps

# A block costs size² kernel values and a round's update about n · size, which balances near √n.
_SIZE_PER_ROOT = 7
_FIRST_SIZE, _LARGEST_SIZE = 128, 2048  # an easy problem is solved before its working set has grown
_ROUND_REDUCTION = 0.1  # solving a block further is wasted, as the others will move again
_SHRINK_BELOW = 0.6  # the share of violators at which the others are set aside
_WORK_OF_A_ROUND = 200_000

# The worst violators lie close together, and moving them all at once overshoots. So half of the
# new variables of a working set are a sample from this many times as many.
_SAMPLED_FROM = 16


def decomposition_steps(
    problem: DualProblem,
    coef: Floats,
    residual: Floats,
    tol: float,
    shrinking: bool,
    budget: Budget,
    report: Report,
) -> None:
    _Decomposition(problem, coef, residual, shrinking, budget).run(tol, report)


class _Decomposition:
    """Improves `coef` and `residual` in place."""

    def __init__(
        self, problem: DualProblem, coef: Floats, residual: Floats, shrinking: bool, budget: Budget
    ) -> None:
        self.whole, self.whole_coef, self.whole_residual = problem, coef, residual
        self.shrinking, self.budget = shrinking, budget
        # The active variables, as a problem of their own.
        self.active = np.arange(len(problem))
        self.problem, self.coef, self.residual = problem, coef, residual
        # Groups of shrunk variables, each with the β that their residuals still reflect.
        self.shrunk: list[tuple[Indices, Floats]] = []
        # The active variables that the last round left strictly inside their bounds.
        self.free = np.empty(0, dtype=np.intp)

    def run(self, tol: float, report: Report) -> None:
        """Take rounds until no variable violates `tol`, or none can."""
        unit, noise = self.whole.unit, 0.0
        usual_size, size = int(_SIZE_PER_ROOT * math.sqrt(len(self.whole))), _FIRST_SIZE // 2
        while not self.budget.is_spent().all() and noise < unit:
            checkpoint()
            up, low = self.problem.slopes(self.coef, self.residual)
            top, bottom = up.max(), low.min()
            violation, goal = top - bottom, max(tol, 4 * noise)
            if not violation > goal:
                if not self.shrunk:
                    break
                self._unshrink()
                continue
            report(0.95 * math.log(2 * unit / violation) / math.log(max(2 * unit / tol, 2)))

            # Each variable's worst violation as the i of a pair, and as the j.
            violations = np.array([up - bottom, top - low])
            # Free variables settle only together, so the working set grows to hold them.
            size = min(max(usual_size, 2 * len(self.free)), 2 * size, _LARGEST_SIZE)
            if self.shrinking and len(self.active) > 1.3 * size:
                violations = self._shrink(violations)
            if len(self.active) <= 1.3 * size:  # variables that nearly fit a working set all join
                working, block_tol = np.arange(len(self.active)), 0.9 * goal
            else:
                working = self._working_set(violations, size)
                block_tol = max(0.5 * goal, _ROUND_REDUCTION * violation)
            (steps,) = self.budget.steps
            noise = self.whole.noise(self._optimise(working, block_tol))
            if self.budget.steps[0] == steps:
                break
        self._unshrink()

    def _working_set(self, violations: Floats, size: int) -> Indices:
        """The newest free variables, and for each side its worst violators and a sample of more."""
        chosen = [self.free[len(self.free) - min(len(self.free), size // 2) :]]
        quarter = (size - len(chosen[0])) // 4
        violations[:, chosen[0]] = 0.0
        for side in violations:
            pool = np.flatnonzero(side > 0)
            if len(pool) > 2 * quarter:
                pool = _largest(side, pool, _SAMPLED_FROM * quarter)
                worst = _largest(side, pool, quarter)
                side[worst] = 0.0
                others = pool[side[pool] > 0]
                sample = np.arange(quarter) * (len(others) // quarter) - self.budget.steps[0]
                pool = np.concatenate([worst, others.take(sample, mode="wrap")])
            chosen.append(pool)
            violations[:, pool] = 0.0
        return np.concatenate(chosen)

    def _optimise(self, working: Indices, tol: float) -> float:
        """Solve the working set's block, and update every active residual. Return its ‖β‖."""
        block, examples = self.problem.subset(working), self.problem.examples
        coef, residual = self.coef[working], self.residual[working]
        # Few of a working set's rows go unused, so they are computed together.
        gram_steps(block, coef, residual, tol, self.shrinking, self.budget, silent)
        if len(working) == len(examples):
            self.residual[working] = residual
        else:
            self.residual -= block.examples.expansion(examples.rows, coef - self.coef[working])
        self.coef[working] = coef
        self.free = working[(coef != 0) & (block.lower < coef) & (coef < block.upper)]
        columns = examples.rows.shape[1] if examples.is_linear else len(working)
        self.budget.work += (
            _WORK_OF_A_ROUND + 3 * len(working) ** 2 + len(examples) * (40 + columns)
        )
        return dnrm2(coef)

    def _shrink(self, violations: Floats) -> Floats:
        stays = np.maximum(*violations) > 0
        stays[self.free] = True
        if np.count_nonzero(stays) > _SHRINK_BELOW * len(stays):
            return violations
        self._write_back()
        self.shrunk.append((self.active[~stays], self.whole_coef.copy()))
        staying = np.flatnonzero(stays)
        self.active, self.problem = self.active[staying], self.problem.subset(staying)
        self.coef, self.residual = self.coef[staying], self.residual[staying]
        self.free = staying.searchsorted(self.free)
        return violations[:, staying]

    def _write_back(self) -> None:
        if self.shrunk:
            self.whole_coef[self.active] = self.coef
            self.whole_residual[self.active] = self.residual

    def _unshrink(self) -> None:
        self._write_back()
        examples = self.whole.examples
        for variables, coef_then in self.shrunk:
            rows = take_rows(examples.rows, variables)
            self.whole_residual[variables] -= examples.expansion(rows, self.whole_coef - coef_then)
        self.free = self.active[self.free]
        self.active, self.shrunk = np.arange(len(self.whole)), []
        self.problem, self.coef, self.residual = self.whole, self.whole_coef, self.whole_residual


def _largest(values: Floats, among: Indices, count: int) -> Indices:
    """Those of `among` that have the `count` largest values."""
    if len(among) <= count:
        return among
    values = values[among]
    level = np.partition(values, -count)[-count]
    above, ties = among[values > level], among[values == level]
    return np.concatenate([above, ties[: count - len(above)]])
