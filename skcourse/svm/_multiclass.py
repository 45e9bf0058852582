"""One machine for each pair of classes: their layout, their solution and their votes.

Pairs come in the order (0, 1), (0, 2), …, (1, 2), …. A row of class c meets the other classes in
increasing order, so its coefficient against class k is on *line* k if k < c and on line k − 1
otherwise. That is the layout of scikit-learn's `dual_coef_`.
"""

from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skcourse._native import smo
from skcourse._utils.arrays import Floats, Indices, Mask, take_rows
from skcourse._utils.display import Report, in_parts, silent
from skcourse._utils.pairwise import grouped_sums
from skcourse._utils.threads import checkpoint, parallel_map
from skcourse.exceptions import NotSeparableError
from skcourse.kernels._base import Kernel, Prepared
from skcourse.svm._coordinate import suits_coordinates
from skcourse.svm._dual import DualProblem, DualSolution, Examples, Start
from skcourse.svm._smo import LARGEST_WHOLE, has_formula, is_stored, kernel_rows, needs_refresh
from skcourse.svm._solve import SolverOptions, solve_dual, work_of_qp

_PAIRS_IN_A_TASK = 2**21  # of examples; a smaller task does not repay waking a thread
_MOST_TASKS = 16
_VALUES_IN_A_CALL = 300_000  # so many sparse products take as long as solving a small pair alone
# A large problem with few support vectors ends within so many steps, before rounds would pay.
_TRIAL_STEPS = 24
_LARGEST_TRIAL = 2**20  # in entries of X


@dataclass(frozen=True)
class Machines:
    """The fields of `DualSolution` for several machines: three by line, and the rest by machine."""

    coef: Floats
    residual: Floats
    slack: Floats
    weights: Floats | None
    intercept: Floats
    squared_norm: Floats
    dual_objective: Floats
    duality_gap: Floats
    violation: Floats
    converged: Mask
    by_qp: Mask
    n_iter: NDArray[Any]

    @classmethod
    def of(cls, solution: DualSolution) -> "Machines":
        values = vars(solution).values()
        arrays: list[Any] = [None if value is None else np.array([value]) for value in values]
        return cls(*arrays)


_BY_LINE, _BY_MACHINE = fields(Machines)[:3], fields(Machines)[3:]


@dataclass(frozen=True)
class OneVsOne:
    """The dual problems of all the pairs of classes."""

    examples: Examples  # sorted by class
    bounds: Indices  # class c has the examples from bounds[c] to bounds[c + 1]
    cost: Floats  # each example's C
    first_label: float  # y for the first class of a pair
    names: list[Any]

    @property
    def pairs(self) -> Indices:
        return class_pairs(len(self.names))

    @property
    def own_class(self) -> Indices:
        return np.repeat(np.arange(len(self.names)), np.diff(self.bounds))

    @property
    def labels(self) -> Floats:
        """y for each line and example."""
        is_first = np.arange(len(self.names) - 1)[:, None] >= self.own_class
        return np.where(is_first, self.first_label, -self.first_label)

    def subset(self, rows: Indices) -> "OneVsOne":
        bounds = rows.searchsorted(self.bounds)
        return OneVsOne(self.examples[rows], bounds, self.cost[rows], self.first_label, self.names)

    def machine(self, pair: int) -> tuple[DualProblem, tuple[Indices, Indices]]:
        """The problem of one pair, and the line and the example of each of its variables."""
        first, second = self.pairs[pair]
        members = [np.arange(*self.bounds[own : own + 2]) for own in (first, second)]
        rows, sizes = np.concatenate(members), [len(own) for own in members]
        label = np.repeat([self.first_label, -self.first_label], sizes)
        bound = label * self.cost[rows]
        examples = self.examples if len(rows) == len(self.examples) else self.examples[rows]
        problem = DualProblem(examples, label, np.minimum(bound, 0.0), np.maximum(bound, 0.0))
        return problem, (np.repeat([second - 1, first], sizes), rows)


def solve_pairs(
    problem: OneVsOne, options: SolverOptions, start: Start | None = None, report: Report = silent
) -> Machines:
    """Give all the pairs to SMO together, and then those that remain to `solve_dual`."""
    examples, counts = problem.examples, np.diff(problem.bounds)[problem.pairs]
    sizes, reports = counts.sum(axis=1), in_parts(report, len(counts))
    # A fold may lack a class, whose pairs then have no machine.
    exists = counts.min(axis=1) > 0
    residual = problem.labels if start is None else start[1].copy()
    coef = np.zeros_like(residual) if start is None else start[0].copy()
    slack, results = np.zeros_like(coef), np.zeros((len(sizes), 8))

    max_work = np.where(exists, _work_together(problem, options, sizes), 0.0)
    if max_work.any():
        new_rows = kernel_rows(examples)

        def solve_together(chosen: Indices) -> None:
            budget = smo.Budget(checkpoint, options.max_steps(LARGEST_WHOLE))
            shrinking = options.shrinking and sizes[chosen[0]] <= LARGEST_WHOLE
            results[chosen] = smo.solve_pairs(
                *(new_rows(), problem.bounds, problem.pairs[chosen], problem.cost),
                *(problem.first_label, coef, residual, slack),
                *(options.tol, shrinking, budget, max_work[chosen]),
            )
            for pair in chosen if report is not silent else ():
                reports[pair](0.9)

        small = np.flatnonzero((max_work > 0) & (sizes <= LARGEST_WHOLE))
        trials = np.flatnonzero((max_work > 0) & (sizes > LARGEST_WHOLE))
        n_tasks = min(sizes[small] @ sizes[small] // _PAIRS_IN_A_TASK, len(small), _MOST_TASKS)
        tasks = [*(np.array_split(small, n_tasks) if n_tasks > 1 else [small]), trials]
        parallel_map(solve_together, [task for task in tasks if len(task)])

    intercept, violation, gap, linear_term, squared_norm, coef_norm, steps, work = results.T
    noise = examples.noise(coef_norm)
    is_proved = (max_work > 0) & (np.maximum(violation, noise) <= options.tol)
    is_proved &= np.isfinite(intercept)
    machines = Machines(
        *(coef, residual, slack, _weights(problem, coef) if examples.is_linear else None),
        *(intercept, squared_norm, linear_term - squared_norm / 2, gap, violation),
        converged=~exists | is_proved & ~needs_refresh(noise, steps, options.tol),
        by_qp=np.zeros(len(sizes), dtype=bool),
        n_iter=steps.astype(np.int64),
    )

    def solve_alone(pair: int) -> None:
        machine, places = problem.machine(pair)
        so_far, spent = (coef[places], residual[places]), (int(steps[pair]), work[pair])
        try:
            solution = solve_dual(machine, options, reports[pair], so_far, spent)
        except NotSeparableError as reason:
            one, other = (problem.names[own] for own in problem.pairs[pair])
            raise NotSeparableError(
                f"Classes {one!r} and {other!r} are not separable by a hard margin: {reason}. "
                "Use a finite C, or another kernel."
            ) from None
        for group, place in ((_BY_LINE, places), (_BY_MACHINE, pair)):
            for field in group:
                if (value := getattr(solution, field.name)) is not None:
                    getattr(machines, field.name)[place] = value
        reports[pair](1.0)

    rest = np.flatnonzero(~machines.converged)
    # Small pairs would only queue for the interpreter lock, and large ones fill the threads alone.
    if len(rest) > 1 and 600 <= sizes[rest].mean() < 4000:
        parallel_map(solve_alone, rest.tolist())
    else:
        for pair in rest.tolist():
            solve_alone(pair)
    report(1.0)
    return machines


def _work_together(problem: OneVsOne, options: SolverOptions, sizes: Indices) -> Floats:
    """The work that each pair may take in the joint call. With none, it stays out."""
    examples, n = problem.examples, len(problem.examples)
    is_computed = has_formula(examples)
    has_rows = is_computed or is_stored(examples) or n <= 2 * LARGEST_WHOLE
    if suits_coordinates(examples) and n * n > _VALUES_IN_A_CALL * len(sizes):
        has_rows = False
    if not has_rows or options.solver == "qp" or problem.cost[0] == np.inf:
        return np.zeros(len(sizes))
    trial = _TRIAL_STEPS * sizes if is_computed and examples.rows.size <= _LARGEST_TRIAL else 0
    whole = work_of_qp(examples, sizes) if options.solver == "auto" else np.inf
    return np.where(sizes <= LARGEST_WHOLE, whole, trial).astype(np.float64)


def _weights(problem: OneVsOne, coef: Floats) -> Floats:
    """w = Σ β_i x_i for each pair."""
    rows, pair = problem.examples.rows, _pairs_by_line(len(problem.names))[0]
    weights = np.zeros((len(problem.pairs), rows.shape[1]))
    for own, (start, stop) in enumerate(pairwise(problem.bounds)):
        weights[pair[own]] += coef[:, start:stop] @ rows[start:stop]
    return weights


def sums_by_line(
    training: OneVsOne, coef: Floats, held: OneVsOne, weights: Floats | None = None
) -> Floats:
    """f − b at each example of `held`, from each of the machines that its class belongs to."""
    examples, queries = training.examples, held.examples.rows
    decisions, pair = np.zeros((len(coef), len(held.cost))), _pairs_by_line(len(held.names))[0]
    if weights is None and examples.is_linear:
        weights = _weights(training, coef)
    for own in range(len(held.names)):
        mine, members = slice(*held.bounds[own : own + 2]), slice(*training.bounds[own : own + 2])
        if mine.start == mine.stop:
            continue
        rows = take_rows(queries, mine)
        if weights is not None:
            decisions[:, mine] += (rows @ weights[pair[own]].T).T
            continue
        # A column for each machine: this class's own coefficients, and those of the other class.
        other = training.own_class
        columns = np.zeros(coef.shape[::-1])
        outside = np.flatnonzero(other != own)
        is_earlier = other[outside] < own
        columns[outside, other[outside] - ~is_earlier] = coef[own - is_earlier, outside]
        columns[members] = coef[:, members].T
        used = np.flatnonzero(columns.any(axis=1))
        support = take_rows(examples.rows, used)
        decisions[:, mine] += examples.kernel.weighted_sum(rows, support, columns[used]).T
    return decisions


def pair_sums(
    kernel: Kernel, queries: Prepared, support: Prepared, coef: Floats, bounds: Indices
) -> Floats:
    """Σ β_i K(x_i, x) with a row for each pair. `support` is by class, and `coef` by line."""
    if isinstance(support, np.ndarray) and (formula := kernel._native_formula(queries, support)):
        return _by_pair(grouped_sums(formula, queries, support, coef.T, bounds))
    sums = [
        kernel.weighted_sum(queries, take_rows(support, own), coef[:, own].T).T
        for own in map(slice, bounds[:-1], bounds[1:])
    ]
    return _by_pair(np.array(sums))


def _by_pair(sums: Floats) -> Floats:
    """Add up sums[class, line] for the two classes of each pair."""
    first, second = class_pairs(len(sums)).T
    return sums[first, second - 1] + sums[second, first]


@lru_cache(maxsize=4)
def class_pairs(n_classes: int) -> Indices:
    return np.column_stack(np.triu_indices(n_classes, 1))


def pair_of(line: Indices, own_class: Indices, n_classes: int) -> Indices:
    """The position of the pair that an entry of the layout belongs to."""
    other = line + (line >= own_class)
    first, second = np.minimum(own_class, other), np.maximum(own_class, other)
    return first * (2 * n_classes - first - 1) // 2 + second - first - 1


@lru_cache(maxsize=4)
def _pairs_by_line(n_classes: int) -> tuple[Indices, Mask]:
    """For each class and line: the pair, and whether the class is its second."""
    own_class, line = np.ogrid[:n_classes, : n_classes - 1]
    return pair_of(line, own_class, n_classes), (line < own_class)[:, :, None]


def votes(decisions: Floats, n_classes: int) -> NDArray[np.int32]:
    """The pairs that each class wins, with a row for each query."""
    pair, is_second = _pairs_by_line(n_classes)
    return ((decisions >= 0)[pair] ^ is_second).sum(axis=1, dtype=np.int32).T


def scores(decisions: Floats, n_classes: int) -> Floats:
    """The votes, plus a confidence within ±⅓ that can break a tie and never overturn a lead."""
    pair, is_second = _pairs_by_line(n_classes)
    confidence = np.einsum("clq,cl->qc", decisions[pair], np.where(is_second[:, :, 0], -1.0, 1.0))
    return votes(decisions, n_classes) + confidence / (3 * (np.abs(confidence) + 1))
