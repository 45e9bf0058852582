"""An SVM at many values of C: one Gram matrix, and each solution as the start of the next."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from skcourse._utils.arrays import count_rows
from skcourse._utils.base import Candidate, Path, cache_answer, groups
from skcourse._utils.threads import parallel_map, thread_budget
from skcourse.kernels import Sigmoid
from skcourse.kernels._expansion import StoredKernel, StoredRows, as_kernel, prepare_queries
from skcourse.svm._solvers.problem import DualProblem, DualSolution, Examples, Start

if TYPE_CHECKING:
    from skcourse.svm._base import SoftMargin, TrainingSet

Blocks = list[tuple[Any, StoredRows | None]]  # each query, with its kernel values if they fit


def fit_paths(
    model: SoftMargin,
    candidates: Sequence[Candidate],
    X: Any,
    targets: Sequence[Any],
    queries: Sequence[Any],
    sample_weight: Any = None,
) -> Path:
    """Share the kernel values among the targets and the values of C, from the smallest up."""
    for group in groups(candidates, model._path_parameters):
        firsts = [clone(model).set_params(**candidates[group[0]]) for _ in targets]
        if len(group) * len(targets) == 1 or not _has_one_answer(first := firsts[0]):
            continue
        costs = {place: candidates[place].get("C", model.C) for place in group}
        if not all(map(model._constraints["C"].accepts, costs.values())):
            continue  # each candidate's own fit will say what is wrong
        with thread_budget(first.n_jobs):
            first._check_parameters()
            posed = [a._pose(X, y, sample_weight) for a, y in zip(firsts, targets, strict=True)]
            if posed[0].centre is not None:
                continue  # a linear kernel has no values worth keeping
            blocks = [(query, _stored_block(first, query, posed[0])) for query in queries]
            posed = _with_gram(first, posed)
        values = sorted((C, place) for place, C in costs.items())
        walks = [
            _walk(own, [C for C, _ in values], training, blocks, posed[0])
            for own, training in zip(firsts, posed, strict=True)
        ]
        for _, place in values:
            yield place, parallel_map(next, walks)


def _walk(
    posed: SoftMargin,
    values: list[float],
    training: TrainingSet,
    blocks: Blocks,
    shared: TrainingSet,
) -> Iterator[SoftMargin]:
    """A model for each C. The columns of `blocks` are the distinct rows of `shared`."""
    last = None
    for C in values:
        model = copy(posed)
        model.C = C
        start_for = last and partial(_warm_start, C / last[0], last[1])
        last = C, model._solve_on_path(training, start_for)
        support = StoredRows(np.empty((0, 0)), shared.distinct_of(model.support_.astype(np.intp)))
        for query, block in blocks:
            if block is not None:
                cache_answer(model, query, (StoredKernel(), block, support))
        yield model


def _warm_start(growth: float, last: DualSolution, problem: DualProblem) -> Start:
    """While most support vectors sit at C, the solution grows with C. Later it hardly moves."""
    coef, residual, cost = last.coef, last.residual, problem.cost
    # Scaling the residual scales its rounding too, and a tiny Kβ has few digits left in it.
    if not np.abs(problem.target - residual).max() > 1e-4 * problem.unit:
        return np.zeros(len(coef)), problem.target
    if not growth < np.inf:
        return coef, residual
    at_bound = growth * np.abs(coef) >= cost * (1 - 1e-14)
    if 2 * np.count_nonzero(at_bound) <= np.count_nonzero(coef):
        return coef.clip(-cost, cost), residual
    grown = np.where(at_bound, np.copysign(cost, coef), growth * coef)
    return grown, problem.target - growth * (problem.target - residual)


def _has_one_answer(model: SoftMargin) -> bool:
    """Whether the solution is the same from every start."""
    parts = model.get_params().values()
    is_indefinite = model.kernel == "sigmoid" or (model.kernel == "poly" and model.coef0 < 0)
    # Copies of one model would share a generator, where separate fits get one each.
    unsuited = any(isinstance(part, Sigmoid | np.random.RandomState) for part in parts)
    return model.max_iter == -1 and not is_indefinite and not unsuited


def _fits_cache(model: SoftMargin, n_values: int) -> bool:
    return 8 * n_values <= model.cache_size * 2**20


def _stored_block(model: SoftMargin, X: Any, training: TrainingSet) -> StoredRows | None:
    """The kernel between queries and the distinct training rows, if it fits."""
    rows = prepare_queries(X, model.kernel_, model)
    if not _fits_cache(model, count_rows(rows) * len(training.distinct.first)):
        return None
    return StoredKernel().prepare(as_kernel(model.kernel_).gram(rows, training.prepared))


def _with_gram(model: SoftMargin, posed: list[TrainingSet]) -> list[TrainingSet]:
    """The same problems, on one stored Gram matrix if it fits."""
    first, stored = posed[0], StoredKernel()
    if not _fits_cache(model, len(first.examples) ** 2):
        return posed
    rows = first.examples.rows
    if not isinstance(rows, StoredRows):
        rows = stored.prepare(first.examples.gram())
    # Which rows count as copies depends on the target.
    return [
        replace(one, examples=Examples.of(stored, rows[first.distinct_of(one.distinct.first)]))
        for one in posed
    ]
