"""The machines that have a C, and their path: one Gram matrix for all its values."""

from abc import ABCMeta, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, count_rows
from skcourse._utils.base import Candidate, Path, cache_answer, fitting, groups
from skcourse._utils.threads import thread_budget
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
        """Share the kernel values among candidates that differ in C, and take them in its order."""
        for group in groups(candidates, self._path_parameters):
            first = clone(self).set_params(**candidates[group[0]])
            if len(group) == 1 or not first._has_one_answer():
                continue
            with thread_budget(first.n_jobs):
                first._check_parameters()
                training = first._pose(X, y, sample_weight)
                if training.centre is not None:
                    continue  # a linear kernel has no values worth keeping
                blocks = [(query, first._stored_block(query, training)) for query in queries]
                training = first._with_gram(training)
            last = None
            for C, place in sorted((candidates[place].get("C", self.C), place) for place in group):
                model = copy(first)
                model.C = C
                last = C, model._solve_on_path(training, last, blocks)
                yield place, model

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

    def _with_gram(self, training: TrainingSet) -> TrainingSet:
        examples, stored = training.examples, StoredKernel()
        if is_stored(examples) or not self._fits_cache(len(examples) ** 2):
            return training
        return replace(training, examples=Examples.of(stored, stored.prepare(examples.gram())))

    @fitting
    def _solve_on_path(
        self,
        training: TrainingSet,
        last: tuple[float, Machines] | None,
        blocks: list[tuple[Any, StoredRows | None]],
    ) -> Machines:
        machines = self._solve(training, last)
        columns = training.distinct_of(self.support_.astype(np.intp))
        support = StoredRows(np.empty((0, 0)), columns)
        for query, block in blocks:
            if block is not None:
                cache_answer(self, query, Queries(StoredKernel(), block, support))
        return machines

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
