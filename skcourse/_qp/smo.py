"""The dual problem by decomposition, in memory linear in the number of examples.

Each round picks a working set of a few hundred variables, solves their dense block by SMO, and
updates the residual of all the others with one kernel sum. Variables that are in no violating pair
are put to sleep (Joachims' *shrinking*), and catch up on what they missed before the final check.
"""

import math
from typing import TypeAlias

import numpy as np
from scipy.linalg.blas import dnrm2

from skcourse._core.progress import Report, silent
from skcourse._core.rows import take_rows
from skcourse._core.threads import checkpoint
from skcourse._core.types import Floats, Indices, Mask
from skcourse._qp.problem import DualProblem
from skcourse._qp.smo_block import COEF, LARGEST_BLOCK, LOWER, RESIDUAL, UPPER, solve_block
from skcourse._qp.solution import DualSolution, assess
from skcourse._qp.working_set import choose, solve_working_set, survey

# A block costs size² kernel values and a round's update about n · size, which balances near √n.
_SIZE_PER_ROOT = 7
_SMALLEST_WORKING_SET = 192
_LARGEST_WORKING_SET = 2048
_WHOLE_IF_WITHIN = 1.3  # variables that nearly fit a working set all join it

_ROUND_REDUCTION = 0.1  # solving a block further is wasted, as the others will move again
_STEPS_PER_ROUND = 100_000  # Ctrl-C is heard between rounds
_SHRINK_BELOW = 0.6  # the share of violators at which the others go to sleep
_DIRECT_ROWS = 450
_DIRECT_STEPS = 2500  # on a whole Gram matrix; after these, shrinking is faster
_ATTEMPTS = 4

# A feasible β, and its residual.
Start: TypeAlias = tuple[Floats, Floats]


def solve_smo(
    problem: DualProblem,
    tol: float,
    max_steps: int,
    *,
    shrinking: bool = True,
    start: Start | None = None,
    report: Report = silent,
) -> DualSolution:
    """Take at most `max_steps` pair steps towards a violation of `tol`, from a feasible `start`."""
    state = np.empty((4, len(problem)))
    state[COEF], state[RESIDUAL] = start or (0.0, problem.target)
    state[LOWER], state[UPPER] = problem.lower, problem.upper
    steps, gram = 0, _whole_gram(problem)
    for attempt in range(_ATTEMPTS):
        if attempt == 0 and gram is not None:
            steps = solve_block(gram, state, problem.epsilon, tol, min(max_steps, _DIRECT_STEPS))
        else:
            steps += _Decomposition(problem, state).run(tol, max_steps - steps, shrinking, report)
        solution = _certify(problem, state, tol, steps)
        if solution.converged or steps >= max_steps:
            break
    return solution


def _whole_gram(problem: DualProblem) -> Floats | None:
    """K, if it is at hand or small. Many such problems are solved before rounds would pay."""
    if problem.gram is not None and len(problem) <= LARGEST_BLOCK:
        return problem.gram
    is_small = len(problem) <= _DIRECT_ROWS
    return problem.kernel.gram(problem.rows, problem.rows) if is_small else None


def _certify(problem: DualProblem, state: Floats, tol: float, steps: int) -> DualSolution:
    coef, residual = state[COEF], state[RESIDUAL]
    noise = problem.noise(dnrm2(coef))
    # Each update rounds. Where that could add up to matter, start again from the definition.
    if noise * math.sqrt(steps) > 0.01 * tol:
        residual[:] = problem.target - problem.expansion(problem.rows, coef)
    weights = problem.rows.T @ coef if problem.is_linear else None
    return assess(
        problem, coef, residual, weights, tol=tol, noise=noise, solver="smo", n_iter=steps
    )


class _Decomposition:
    def __init__(self, problem: DualProblem, state: Floats) -> None:
        self.problem, self.state = problem, state
        self.usual_size = max(int(_SIZE_PER_ROOT * math.sqrt(len(problem))), _SMALLEST_WORKING_SET)
        self.noise = 0.0

        # The variables that are awake, with their own copy of the state and of the examples.
        self.awake = np.arange(len(problem))
        self.active, self.rows = self.state, problem.rows
        # Groups of sleeping variables, each with the β that their residuals still reflect.
        self.asleep: list[tuple[Indices, Floats]] = []
        # Which awake variables were left strictly inside their bounds by the last round.
        self.free = np.empty(0, dtype=np.intp)

    def run(self, tol: float, max_steps: int, shrinking: bool, report: Report) -> int:
        """Take rounds until no variable violates `tol`, or none can. Return the steps taken."""
        steps, start = 0, 2 * self.problem.unit
        while steps < max_steps and self.noise < self.problem.unit:
            checkpoint()
            appeal, top, bottom, violators = survey(self.active, self.problem.epsilon)
            violation, goal = top - bottom, max(tol, 4 * self.noise)
            if violation <= goal:
                if not self.asleep:
                    break
                self._wake()
                continue
            report(0.95 * math.log(start / violation) / math.log(max(start / tol, 2)))

            # Free variables settle only together, so the working set grows to hold them.
            size = min(max(self.usual_size, 2 * len(self.free)), _LARGEST_WORKING_SET)
            whole = _WHOLE_IF_WITHIN * size
            if shrinking and len(self.awake) > max(whole, violators / _SHRINK_BELOW):
                appeal = self._shrink(appeal)
            if len(self.awake) <= whole:
                working, block_tol = np.arange(len(self.awake)), 0.9 * goal
            else:
                somewhere_new = steps * 7919 % len(self.awake)
                working = choose(appeal, violation, self.free, size, somewhere_new)
                block_tol = max(0.5 * goal, _ROUND_REDUCTION * violation)
            budget = min(max_steps - steps, _STEPS_PER_ROUND)
            if not (taken := self._optimise(working, (top + bottom) / 2, block_tol, budget)):
                break
            steps += taken
        self._wake()
        return steps

    def _optimise(self, working: Indices, centre: float, tol: float, max_steps: int) -> int:
        """Solve the block of the working set, and bring every awake residual up to date."""
        kernel, is_whole = self.problem.kernel, len(working) == len(self.awake)
        rows = self.rows if is_whole else take_rows(self.rows, working)
        steps, moved, change, self.free, norm = solve_working_set(
            kernel.gram(rows, rows),
            self.active,
            working,
            self.problem.epsilon,
            centre,
            tol,
            max_steps,
        )
        if not is_whole:
            moved_rows = take_rows(self.rows, moved)
            self.active[RESIDUAL] -= kernel.weighted_sum(self.rows, moved_rows, change)
        self.noise = self.problem.noise(norm)
        return steps

    def _shrink(self, appeal: Floats) -> Floats:
        stays: Mask = np.maximum(appeal[0], appeal[1]) > 0
        stays[self.free] = True
        self._write_back()
        self.asleep.append((self.awake[~stays], self.state[COEF].copy()))
        staying = stays.nonzero()[0]
        self.awake, self.rows = self.awake[staying], take_rows(self.rows, staying)
        self.active = self.active.take(staying, axis=1)
        self.free = staying.searchsorted(self.free)
        return appeal.take(staying, axis=1)

    def _write_back(self) -> None:
        if self.asleep:
            self.state[COEF][self.awake] = self.active[COEF]
            self.state[RESIDUAL][self.awake] = self.active[RESIDUAL]

    def _wake(self) -> None:
        if not self.asleep:
            return
        self._write_back()
        for sleepers, remembered in self.asleep:
            rows = take_rows(self.problem.rows, sleepers)
            missed = self.state[COEF] - remembered
            self.state[RESIDUAL][sleepers] -= self.problem.expansion(rows, missed)
        self.free = self.awake[self.free]
        self.awake, self.asleep = np.arange(len(self.problem)), []
        self.active, self.rows = self.state, self.problem.rows
