"""The dual problem by decomposition, in memory linear in the number of examples.

Each round picks a working set of a few hundred variables, solves their dense block by SMO, and
updates the residual of all the others with one kernel sum. Variables that are in no violating pair
are put to sleep (Joachims' *shrinking*), and catch up on what they missed before the final check.
"""

import math
from dataclasses import replace

import numpy as np

from skcourse._core.progress import Report, silent
from skcourse._core.rows import take_rows
from skcourse._core.threads import checkpoint
from skcourse._core.types import Floats, Indices, Mask
from skcourse._qp.problem import DualProblem, DualSolution, assess
from skcourse._qp.smo_block import COEF, LOWER, RESIDUAL, UPPER, solve_block
from skcourse._qp.working_set import add_violators, survey

# A block costs size² kernel values and a round's update about n · size, which balances near √n.
_SIZE_PER_ROOT = 7
_LARGEST_WORKING_SET = 2048
_WHOLE_IF_WITHIN = 1.3  # variables that nearly fit a working set all join it

_ROUND_REDUCTION = 0.1  # solving a block further is wasted, as the others will move again
_STEPS_PER_ROUND = 100_000  # Ctrl-C is heard between rounds
_SHRINK_BELOW = 0.6
_REFRESHES = 3


def solve_smo(
    problem: DualProblem,
    tol: float,
    max_steps: int,
    *,
    shrinking: bool = True,
    start: Floats | None = None,
    report: Report = silent,
) -> DualSolution:
    """Take at most `max_steps` pair steps towards a violation of `tol`, from a feasible `start`."""
    coef = np.zeros(len(problem)) if start is None else start
    residual = problem.target if start is None else _fresh_residual(problem, coef)
    steps = 0
    for _ in range(_REFRESHES):
        search = _Decomposition(problem, coef, residual)
        steps += search.run(tol, max_steps - steps, shrinking, report)
        coef, residual = search.state[COEF], search.state[RESIDUAL]
        noise = problem.noise(coef)
        # Each update rounds. Where that could add up to matter, start again from the definition.
        if noise * math.sqrt(steps) > 0.01 * tol:
            residual = _fresh_residual(problem, coef)
        weights = problem.rows.T @ coef if problem.is_linear else None
        solution = assess(problem, coef, residual, weights, tol, noise)
        if solution.converged or steps >= max_steps:
            break
    return replace(solution, solver="smo", n_iter=steps)


def _fresh_residual(problem: DualProblem, coef: Floats) -> Floats:
    return problem.target - problem.expansion(problem.rows, coef)


class _Decomposition:
    def __init__(self, problem: DualProblem, coef: Floats, residual: Floats) -> None:
        self.problem = problem
        self.state = np.array([coef, residual, problem.lower, problem.upper])
        self.rounds = 0
        self.noise = 0.0

        # The variables that are awake, with their own copy of the state and of the examples.
        self.awake = np.arange(len(problem))
        self.active, self.rows = self.state, problem.rows
        # Groups of sleeping variables, each with the β that their residuals still reflect.
        self.asleep: list[tuple[Indices, Floats]] = []
        # Which awake variables were left strictly inside their bounds by the last round.
        self.free = np.empty(0, dtype=np.intp)

    def run(self, tol: float, max_steps: int, shrinking: bool, report: Report) -> int:
        steps, start = 0, 2 * self.problem.unit
        while steps < max_steps and self.noise < self.problem.unit:
            checkpoint()
            appeal = np.empty((2, len(self.awake)))
            top, bottom, violators = survey(self.active, self.problem.epsilon, appeal)
            violation, goal = top - bottom, max(tol, 4 * self.noise)
            if violation <= goal:
                if not self.asleep:
                    break
                self._wake()
                continue
            report(0.95 * math.log(start / violation) / math.log(max(start / tol, 2)))
            if shrinking and violators < _SHRINK_BELOW * len(self.awake) and not self._all_fit():
                appeal = self._shrink(appeal)
            working = self._choose(appeal, violation)
            whole = len(working) == len(self.awake)
            block_tol = 0.9 * goal if whole else max(0.5 * goal, _ROUND_REDUCTION * violation)
            budget = min(max_steps - steps, _STEPS_PER_ROUND)
            taken = self._optimise(working, (top + bottom) / 2, block_tol, budget)
            steps += taken
            if not taken:
                break
        self._wake()
        return steps

    def _working_size(self) -> int:
        """Free variables settle only together, so the working set grows to hold them."""
        usual = int(_SIZE_PER_ROOT * math.sqrt(len(self.problem)))
        return min(max(usual, 2 * len(self.free), 128), _LARGEST_WORKING_SET)

    def _all_fit(self) -> bool:
        return len(self.awake) <= _WHOLE_IF_WITHIN * self._working_size()

    def _choose(self, appeal: Floats, violation: float) -> Indices:
        if self._all_fit():
            return np.arange(len(self.awake))
        chosen = np.empty(self._working_size(), dtype=np.intp)
        # The newest come last, and so the oldest leave when there are too many.
        kept = self.free[-(len(chosen) // 2) :]
        chosen[: len(kept)] = kept
        somewhere_new = self.rounds * 7919 % len(self.awake)
        return chosen[: add_violators(appeal, violation, chosen, len(kept), somewhere_new)]

    def _optimise(self, working: Indices, centre: float, tol: float, max_steps: int) -> int:
        """Solve the block of the working set, and bring every awake residual up to date."""
        kernel, rows = self.problem.kernel, take_rows(self.rows, working)
        block = self.active.take(working, axis=1)
        before = block[COEF].copy()
        block[RESIDUAL] -= centre  # the index tags cost less precision near zero
        steps = solve_block(kernel.gram(rows, rows), block, self.problem.epsilon, tol, max_steps)

        coef = block[COEF]
        self.active[COEF, working] = coef
        if len(working) == len(self.awake):
            self.active[RESIDUAL, working] = block[RESIDUAL] + centre
        else:
            moved = (coef != before).nonzero()[0]
            change = (coef - before)[moved]
            self.active[RESIDUAL] -= kernel.weighted_sum(self.rows, take_rows(rows, moved), change)
        self.free = working[(coef != 0) & (coef > block[LOWER]) & (coef < block[UPPER])]
        self.noise = self.problem.noise(coef)
        self.rounds += 1
        return steps

    def _shrink(self, appeal: Floats) -> Floats:
        stays: Mask = appeal.max(axis=0) > 0
        stays[self.free] = True
        self.state[:, self.awake] = self.active
        self.asleep.append((self.awake[~stays], self.state[COEF].copy()))
        staying = stays.nonzero()[0]
        self.awake, self.rows = self.awake[staying], take_rows(self.rows, staying)
        self.active = self.active.take(staying, axis=1)
        self.free = staying.searchsorted(self.free)
        return appeal.take(staying, axis=1)

    def _wake(self) -> None:
        if not self.asleep:
            return
        self.state[:, self.awake] = self.active
        for sleepers, remembered in self.asleep:
            rows = take_rows(self.problem.rows, sleepers)
            missed = self.state[COEF] - remembered
            self.state[RESIDUAL, sleepers] -= self.problem.expansion(rows, missed)
        self.free = self.awake[self.free]
        self.awake, self.asleep = np.arange(len(self.problem)), []
        self.active, self.rows = self.state, self.problem.rows
