"""The machines that have a C, and their path: one Gram matrix for all its values."""

from abc import ABCMeta, abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, count_rows
from skcourse._utils.base import Candidate, Path, cache_answer, fitting, groups
from skcourse._utils.threads import parallel_map, thread_budget
from skcourse.kernels import Sigmoid
from skcourse.kernels._expansion import (
    StoredKernel,
    StoredRows,
    as_kernel,
    prepare_queries,
)
from skcourse.svm._base import Queries, SupportVectorMachine, TrainingSet
from skcourse.svm._dual import Examples, Start
from skcourse.svm._multiclass import Machines
from skcourse.svm._smo import is_stored

Blocks = list[tuple[Any, StoredRows | None]]  # each query, with its kernel values if they fit


class SoftMargin(SupportVectorMachine, metaclass=ABCMeta):
    _constraints: ClassVar = {
        **SupportVectorMachine._constraints,
        "C": constraints.number(
            "a number > 0, or np.inf for a hard margin", lambda value: value > 0
        ),
    }
    _path_parameters: ClassVar = ("C",)
    C: float

    @abstractmethod
    def _pose(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        """The half of `fit` that does not depend on C."""

    @abstractmethod
    def _solve(self, training: TrainingSet, last: tuple[float, Machines] | None) -> Machines:
        """The other half. `last` is a smaller C with its solution, to start from."""

    def _fit_path(
        self,
        candidates: Sequence[Candidate],
        X: Any,
        y: Any,
        queries: Sequence[Any],
        sample_weight: Any = None,
    ) -> Path:
        for place, (model,) in self._fit_paths(candidates, X, [y], queries, sample_weight):
            yield place, model

    def _fit_paths(
        self,
        candidates: Sequence[Candidate],
        X: Any,
        targets: Sequence[Any],
        queries: Sequence[Any],
        sample_weight: Any = None,
    ) -> Path:
        """Share the kernel values among the targets and the values of C, from the smallest up."""
        for group in groups(candidates, self._path_parameters):
            firsts = [clone(self).set_params(**candidates[group[0]]) for _ in targets]
            if len(group) * len(targets) == 1 or not (first := firsts[0])._has_one_answer():
                continue
            with thread_budget(first.n_jobs):
                first._check_parameters()
                posed = [a._pose(X, y, sample_weight) for a, y in zip(firsts, targets, strict=True)]
                if posed[0].centre is not None:
                    continue  # a linear kernel has no values worth keeping
                blocks = [(query, first._stored_block(query, posed[0])) for query in queries]
                posed = first._with_gram(posed)
            values = sorted((candidates[place].get("C", self.C), place) for place in group)
            walks = [
                model._walk([C for C, _ in values], training, blocks, posed[0])
                for model, training in zip(firsts, posed, strict=True)
            ]
            for _, place in values:
                yield place, parallel_map(next, walks)

    def _walk(
        self, values: list[float], training: TrainingSet, blocks: Blocks, shared: TrainingSet
    ) -> Iterator[Self]:
        """A model for each C. The columns of `blocks` are the distinct rows of `shared`."""
        last = None
        for C in values:
            model = copy(self)
            model.C = C
            last = C, model._solve_on_path(training, last)
            columns = shared.distinct_of(model.support_.astype(np.intp))
            support = StoredRows(np.empty((0, 0)), columns)
            for query, block in blocks:
                if block is not None:
                    cache_answer(model, query, Queries(StoredKernel(), block, support))
            yield model

    def _has_one_answer(self) -> bool:
        """Whether the solution is the same from every start."""
        parts = self.get_params().values()
        is_indefinite = self.kernel == "sigmoid" or (self.kernel == "poly" and self.coef0 < 0)
        # Copies of one model would share a generator, where separate fits get one each.
        unsuited = any(isinstance(part, Sigmoid | np.random.RandomState) for part in parts)
        return self.max_iter == -1 and not is_indefinite and not unsuited

    def _fits_cache(self, n_values: int) -> bool:
        return 8 * n_values <= self.cache_size * 2**20

    def _stored_block(self, X: Any, training: TrainingSet) -> StoredRows | None:
        """The kernel between queries and the distinct training rows, if it fits."""
        rows = prepare_queries(X, self.kernel_, self)
        if not self._fits_cache(count_rows(rows) * len(training.distinct.first)):
            return None
        return StoredKernel().prepare(as_kernel(self.kernel_).gram(rows, training.prepared))

    def _with_gram(self, posed: list[TrainingSet]) -> list[TrainingSet]:
        """The same problems, on one stored Gram matrix if it fits."""
        first, stored = posed[0], StoredKernel()
        if not self._fits_cache(len(first.examples) ** 2):
            return posed
        rows = first.examples.rows
        if not is_stored(first.examples):
            rows = stored.prepare(first.examples.gram())
        # Which rows count as copies depends on the target.
        return [
            replace(one, examples=Examples.of(stored, rows[first.distinct_of(one.distinct.first)]))
            for one in posed
        ]

    @fitting
    def _solve_on_path(
        self, training: TrainingSet, last: tuple[float, Machines] | None
    ) -> Machines:
        return self._solve(training, last)

    def _warm_start(self, last: tuple[float, Machines], target: Floats, cost: Floats) -> Start:
        """While most support vectors sit at C, the solution grows with C. Later it hardly moves."""
        growth, coef, residual = self.C / last[0], last[1].coef, last[1].residual
        if not growth < np.inf:
            return coef, residual
        at_bound = growth * np.abs(coef) >= cost * (1 - 1e-14)
        if 2 * np.count_nonzero(at_bound) <= np.count_nonzero(coef):
            return coef.clip(-cost, cost), residual
        grown = np.where(at_bound, np.copysign(cost, coef), growth * coef)
        return grown, target - growth * (target - residual)
