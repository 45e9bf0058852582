"""An SVM on many folds of the same rows, where the kernel does not depend on which are taken.

Leaving out a row whose multiplier is 0 changes nothing. For any other row the full solution is
nearly optimal, and a few steps of SMO finish it (DeCoste and Wagstaff's *alpha seeding*, 2000).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import clone

from skcourse._utils.arrays import Floats, Indices, Mask, count_rows
from skcourse._utils.base import Candidate, FoldInputs, LeftOut, cache_answer, configured
from skcourse._utils.threads import checkpoint
from skcourse.kernels._expansion import StoredKernel, StoredRows, is_precomputed
from skcourse.svm._path import fits_cache, has_one_answer, repays_gram, stored_rows
from skcourse.svm._solvers.problem import DualProblem, DualSolution, Examples, Start
from skcourse.svm._solvers.route import SolverOptions, solve_dual

if TYPE_CHECKING:
    from skcourse.svm._base import SoftMargin, TrainingSet


def leave_one_out(
    estimator: SoftMargin, candidates: Sequence[Candidate], X: Any, y: Any
) -> Iterator[LeftOut]:
    for position, candidate in enumerate(candidates):
        model = configured(estimator, candidate)
        model._check_parameters()
        if not _has_one_gram(model, X) or np.inf == model.C or _weighs_by_rows(model):
            continue
        training = model._pose(X, y, None)
        stored = Examples.of(StoredKernel(), stored_rows(training.examples))
        found = model._solve_on_path(training, None)
        problem = replace(model._problem(training), examples=stored)
        shifts, is_exact = _shifts(problem, found, training, model._solver_options(problem))
        rows = training.distinct_of(np.arange(len(training.y)))
        cache_answer(model, X, (None, model._sums(model._queries(X)).T + shifts[rows], None))
        yield LeftOut(position, model, is_exact[rows])


def _shifts(
    problem: DualProblem, found: DualSolution, training: TrainingSet, options: SolverOptions
) -> tuple[Floats, Mask]:
    """For each distinct row and machine, how f there moves when one copy of the row is left out.

    Also whether all of a row's refits converged.
    """
    shifts = np.zeros((len(problem.examples), problem.n_machines))
    is_exact = np.full(len(shifts), found.converged.all())
    for machine in range(problem.n_machines):
        own, whole = problem.machine(machine), found.machine(problem, machine)
        rows = problem.members[problem.variables_of(machine)]
        share_left, size = 1 - 1 / training.distinct.weight[rows], np.abs(whole.coef)
        # Without a free multiplier, b is the middle of an interval that any row may bound.
        b_is_fixed = ((size > 0) & (size < own.cost)).any()
        for k in np.flatnonzero(~(b_is_fixed & ((size == 0) | (size < share_left * own.cost)))):
            checkpoint()
            factors = np.where(np.arange(len(own)) == k, share_left[k], 1.0)
            rest = replace(own, lower=own.lower * factors, upper=own.upper * factors)
            refit = solve_dual(rest, options, _feasible_start(rest, whole, int(k)))
            moved = refit.intercept[0] - whole.intercept[0]
            shifts[rows[k], machine] = moved - (refit.residual[k] - whole.residual[k])
            is_exact[rows[k]] &= refit.converged[0]
    return shifts, is_exact


def _feasible_start(problem: DualProblem, whole: DualSolution, k: int) -> Start:
    """Put β_k within its new bounds, and hand its excess to the variables that gain most by it."""
    coef, residual, stored = whole.coef.copy(), whole.residual.copy(), problem.examples.rows

    def move(i: Any, value: float) -> float:
        change, coef[i] = value - coef[i], value
        residual[:] -= change * stored.values[stored.positions[i]][stored.positions]
        return change

    excess = -move(k, min(max(coef[k], problem.lower[k]), problem.upper[k]))
    rounding = 1e-14 * abs(excess)
    while abs(excess) > rounding:
        up, low = problem.slopes(coef, residual)
        j = up.argmax() if excess > 0 else low.argmin()
        change = move(j, min(max(coef[j] + excess, problem.lower[j]), problem.upper[j]))
        excess = excess - change if change else 0.0
    return coef, residual


def share_among_folds(estimator: SoftMargin, X: Any, y: Any, n_folds: int) -> FoldInputs | None:
    """Compute K on all the rows, of which each fold then reads its part."""
    estimator._check_parameters()
    if not _has_one_gram(estimator, X) or is_precomputed(estimator.kernel):
        return None
    probe = clone(estimator)
    training = probe._pose(X, y, None)
    if training.centre is not None or len(training.distinct.originals) < len(training.y):
        return None  # a linear kernel has no values worth keeping, and a weightless class has none
    n_support = int(np.count_nonzero(probe._solve_on_path(training, None).coef))
    # A fold, or a point of a learning curve, has only some of the rows.
    if not repays_gram(len(training.examples), n_support, n_folds // 4):
        return None
    kernel = _ByPosition(stored_rows(training.examples))
    places = training.distinct_of(np.arange(len(training.y)))[:, None].astype(float)

    def inputs(train: Indices, parts: list[Indices]) -> tuple[Any, Any, list[Any]]:
        model = clone(estimator).set_params(kernel=kernel)
        return model, places[train], [places[part] for part in parts]

    return inputs


class _ByPosition(StoredKernel):
    """An example is one number, its position among `rows`."""

    def __init__(self, rows: StoredRows) -> None:
        self.rows = rows

    def __sklearn_clone__(self) -> Self:
        return self

    def prepare(self, X: Floats) -> StoredRows:
        return self.rows[X[:, 0].astype(np.intp)]


def _has_one_gram(model: SoftMargin, X: Any) -> bool:
    """Whether all folds have the same kernel, and its matrix fits in the cache."""
    draws_folds = getattr(model, "probability", False) not in (False, "deprecated")
    is_fixed = has_one_answer(model) and not (model._kernel_reads_rows() or draws_folds)
    return is_fixed and fits_cache(model, count_rows(X) ** 2)


def _weighs_by_rows(model: SoftMargin) -> bool:
    """Whether `class_weight` depends on the rows, or drops some of them."""
    factors = getattr(model, "class_weight", None) or {}
    return factors == "balanced" or not all(factors.values())
