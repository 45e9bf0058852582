"""An SVM at many values of C: one Gram matrix, and each solution as the start of the next."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from skcourse._utils.arrays import count_rows
from skcourse._utils.base import Candidate, Path, cache_answer, configured, groups
from skcourse._utils.threads import parallel_map, thread_budget
from skcourse.kernels import Sigmoid
from skcourse.kernels._expansion import StoredKernel, StoredRows, as_kernel, prepare_queries
from skcourse.svm._solvers.problem import DualProblem, DualSolution, Examples, Start

if TYPE_CHECKING:
    from skcourse.svm._base import SoftMargin, TrainingSet

_USUAL_SUPPORT = 256  # the guess, until a fit has counted its support vectors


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
        firsts = [configured(model, candidates[group[0]]) for _ in targets]
        if len(group) * len(targets) == 1 or not has_one_answer(first := firsts[0]):
            continue
        costs = {place: candidates[place].get("C", model.C) for place in group}
        if not all(map(model._constraints["C"].accepts, costs.values())):
            continue  # each candidate's own fit will say what is wrong
        with thread_budget(first.n_jobs):
            first._check_parameters()
            walks = [
                _Walk(one, one._pose(X, y, sample_weight))
                for one, y in zip(firsts, targets, strict=True)
            ]
        if walks[0].training.centre is None:  # a linear kernel has no values worth keeping
            yield from _walk_together(walks, sorted((C, at) for at, C in costs.items()), queries)


@dataclass
class _Walk:
    """The models for one target, from the smallest C up."""

    posed: SoftMargin
    training: TrainingSet
    last: tuple[float, DualSolution] | None = None

    def step(self, C: float) -> SoftMargin:
        model = copy(self.posed)
        model.C = C
        start_for = self.last and partial(_warm_start, C / self.last[0], self.last[1])
        self.last = C, model._solve_on_path(self.training, start_for)
        return model


def _walk_together(
    walks: list[_Walk], values: list[tuple[float, int]], queries: Sequence[Any]
) -> Path:
    first, shared = walks[0].posed, walks[0].training
    blocks, n_support = None, _USUAL_SUPPORT
    for n_done, (C, place) in enumerate(values):
        n_fits = (len(values) - n_done) * len(walks)
        if blocks is None and repays_gram(len(shared.examples), n_support, n_fits):
            with thread_budget(first.n_jobs):
                blocks = [(query, _stored_block(first, query, shared)) for query in queries]
                _store_gram(first, walks)
        models = parallel_map(partial(_Walk.step, C=C), walks)
        for model in models:
            columns = shared.distinct_of(model.support_.astype(np.intp))
            support, n_support = StoredRows(np.empty((0, 0)), columns), len(columns)
            for query, block in blocks or ():
                if block is not None:
                    cache_answer(model, query, (StoredKernel(), block, support))
        yield place, models


def repays_gram(n_rows: int, n_support: int, n_fits: int) -> bool:
    """Whether so many fits would compute more than all of K. Each needs its support's rows."""
    return n_fits > 1 and n_fits * n_support >= n_rows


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


def has_one_answer(model: SoftMargin) -> bool:
    """Whether the solution is the same from every start."""
    parts = model.get_params().values()
    is_indefinite = model.kernel == "sigmoid" or (model.kernel == "poly" and model.coef0 < 0)
    # Copies of one model would share a generator, where separate fits get one each.
    unsuited = any(isinstance(part, Sigmoid | np.random.RandomState) for part in parts)
    return model.max_iter == -1 and not is_indefinite and not unsuited


def fits_cache(model: SoftMargin, n_values: int) -> bool:
    return 8 * n_values <= model.cache_size * 2**20


def _stored_block(model: SoftMargin, X: Any, training: TrainingSet) -> StoredRows | None:
    """The kernel between queries and the distinct training rows, if it fits."""
    rows = prepare_queries(X, model.kernel_, model)
    if not fits_cache(model, count_rows(rows) * len(training.distinct.first)):
        return None
    return StoredKernel().prepare(as_kernel(model.kernel_).gram(rows, training.prepared))


def _store_gram(model: SoftMargin, walks: list[_Walk]) -> None:
    """Pose the same problems on one stored Gram matrix, if it fits."""
    first = walks[0].training
    if not fits_cache(model, len(first.examples) ** 2):
        return
    rows = stored_rows(first.examples)
    for walk in walks:
        # Which rows count as copies depends on the target.
        own = rows[first.distinct_of(walk.training.distinct.first)]
        walk.training = replace(walk.training, examples=Examples.of(StoredKernel(), own))


def stored_rows(examples: Examples) -> StoredRows:
    rows = examples.rows
    return rows if isinstance(rows, StoredRows) else StoredKernel().prepare(examples.gram())
