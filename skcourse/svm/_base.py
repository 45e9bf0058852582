"""What the classifier and the regressor share: the kernel, the solver and the fitted expansion."""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skcourse._core import parameters as rules
from skcourse._core.estimator import Component, fitting
from skcourse._core.path import Candidate, Path, groups, recall, remember
from skcourse._core.rows import count_rows, distinct_rows, take_rows, to_dense
from skcourse._core.threads import thread_budget
from skcourse._core.types import Floats, Indices, Matrix, Rows
from skcourse._qp.solution import DualSolution
from skcourse._qp.solve import SolverOptions
from skcourse.kernels import Kernel, Linear, Sigmoid
from skcourse.kernels._adapters import StoredKernel, StoredRows
from skcourse.kernels._base import Prepared
from skcourse.kernels._resolve import (
    KERNEL_RULES,
    KernelLike,
    as_kernel,
    is_precomputed,
    prepare_queries,
    prepare_rows,
    resolve_kernel,
    with_input_tags,
    working_form,
)
from skcourse.svm._path import PathSolver, Solver
from skcourse.svm._training_set import TrainingSet


class Queries(NamedTuple):
    """Rows to answer for, with a kernel and the support vectors in the form that it takes."""

    kernel: Kernel
    rows: Prepared
    support: Prepared


class SupportVectorMachine(Component, metaclass=ABCMeta):
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **KERNEL_RULES,
        "C": rules.number("a number > 0, or np.inf for a hard margin", lambda value: value > 0),
        "tol": rules.POSITIVE,
        "shrinking": rules.BOOLEAN,
        "cache_size": rules.POSITIVE,
        "verbose": rules.VERBOSE,
        "max_iter": rules.integer(-1),
        "solver": rules.one_of("auto", "smo", "qp"),
        "n_jobs": rules.N_JOBS,
    }

    kernel: KernelLike
    degree: int
    gamma: float | str
    coef0: float
    C: float
    tol: float
    shrinking: bool
    cache_size: float
    max_iter: int
    solver: str
    n_jobs: int | None

    # The non-zero slacks, as the pair of classes, the training row and the value of each.
    _slacks: tuple[Indices, Indices, Floats]

    def __sklearn_tags__(self) -> Tags:
        return with_input_tags(super().__sklearn_tags__(), self.kernel)

    @property
    def coef_(self) -> Matrix:
        """The weight vectors, for the linear kernel only."""
        check_is_fitted(self)
        if type(self.kernel_) is not Linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        if self._weights is None:
            return self._coef_by_pair() @ self.support_vectors_
        if sparse.issparse(self.support_vectors_):
            return type(self.support_vectors_)(self._weights)
        weights = self._weights.view()
        weights.flags.writeable = False
        return weights

    @property
    def slack_(self) -> Floats:
        """How far each training row is on the wrong side of its margin."""
        check_is_fitted(self)
        pair, row, value = self._slacks
        slack = np.zeros((len(self.intercept_), self.shape_fit_[0]))
        slack[pair, row] = value
        return slack[0] if len(slack) == 1 else slack

    @abstractmethod
    def _pose(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        """The half of `fit` that does not depend on C."""

    @abstractmethod
    def _solve(self, training: TrainingSet, solver: Solver) -> None:
        """The other half."""

    def _fit_path(
        self,
        candidates: Sequence[Candidate],
        X: Any,
        y: Any,
        queries: Sequence[Any],
        sample_weight: Any = None,
    ) -> Path:
        """Share the kernel values among candidates that differ in C, and take them in its order."""
        for group in groups(candidates, varying={"C"}):
            first = clone(self).set_params(**candidates[group[0]])
            if len(group) == 1 or not first._has_one_answer():
                continue
            with thread_budget(first.n_jobs):
                first._check_parameters()
                training = first._pose(X, y, sample_weight)
                if training.centre is not None:
                    continue  # an interior-point method gains nothing from a nearby solution
                blocks = [(query, first._stored_block(query, training)) for query in queries]
            # The Gram matrices of all pairs of classes are at most twice that of all rows.
            solver = PathSolver(keeps_gram=first._fits_cache(2 * len(training.distinct.first) ** 2))
            for C, place in sorted((candidates[place].get("C", self.C), place) for place in group):
                model = copy(first)
                model.C = C
                model._solve_on_path(training, solver, blocks)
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

    @fitting
    def _solve_on_path(
        self, training: TrainingSet, solver: Solver, blocks: list[tuple[Any, StoredRows | None]]
    ) -> None:
        self._solve(training, solver)
        columns = training.distinct_of(self.support_.astype(np.intp))
        support = StoredRows(np.empty((0, 0)), columns)
        for query, block in blocks:
            if block is not None:
                remember(self, query, Queries(StoredKernel(), block, support))

    def _coef_by_pair(self) -> Matrix:
        """The dual coefficients as a sparse matrix, with a row for each intercept."""
        return self.dual_coef_

    def _training_set(self, X: Rows, y: Any, weight: Floats) -> TrainingSet:
        """Merge equal rows, settle `kernel_`, and prepare the rows for it."""
        given, X = X, working_form(X, self.kernel)
        distinct = distinct_rows(X, y, weight)
        reads_data = isinstance(self.kernel, str) and not is_precomputed(self.kernel)
        self.kernel_ = resolve_kernel(
            self.kernel,
            take_rows(X, distinct.first) if reads_data else X,
            distinct.weight,
            degree=self.degree,
            gamma=self.gamma,
            coef0=self.coef0,
        )
        kernel = as_kernel(self.kernel_)
        rows = prepare_rows(kernel, X, distinct.first)
        return TrainingSet.build(given, y, distinct, kernel, rows, self.cache_size)

    def _solver_options(self, tol: float) -> SolverOptions:
        max_iter = None if self.max_iter == -1 else int(self.max_iter)
        return SolverOptions(self.solver, float(tol), max_iter, bool(self.shrinking))

    def _store_support(self, training: TrainingSet, support: Indices, dual_coef: Floats) -> None:
        X = training.X
        if isinstance(self.kernel_, Kernel) and not self.kernel_.requires_vector_input:
            self._just_prepared = take_rows(training.prepared, training.distinct_of(support))
        self.shape_fit_ = X.shape if hasattr(X, "shape") else (count_rows(X),)
        self.support_ = support.astype(np.int32)
        precomputed = is_precomputed(self.kernel_)
        self.support_vectors_ = np.empty((0, 0)) if precomputed else take_rows(X, support)
        self.dual_coef_: Matrix = type(X)(dual_coef) if sparse.issparse(X) else dual_coef

    def _store_solutions(self, training: TrainingSet, solutions: Sequence[DualSolution]) -> None:
        def each(name: str) -> Any:
            values = np.array([getattr(solution, name) for solution in solutions])
            return values if len(values) > 1 else values[0]

        self.intercept_ = np.array([solution.intercept for solution in solutions])
        self._weights = None
        if training.centre is not None:
            self._weights = np.array([solution.weights for solution in solutions])
            self.intercept_ -= self._weights @ training.centre
        with np.errstate(divide="ignore"):
            self.margin_ = 2 / np.sqrt(np.maximum(each("squared_norm"), 0.0))
        self.dual_objective_, self.duality_gap_ = each("dual_objective"), each("duality_gap")
        self.solver_ = "qp" if any(solution.solver == "qp" for solution in solutions) else "smo"
        unsolved = [solution for solution in solutions if not solution.converged]
        self.fit_status_ = int(bool(unsolved))
        if unsolved:
            self._warn(max(unsolved, key=lambda solution: solution.violation))

    def _warn(self, worst: DualSolution) -> None:
        if 0 <= self.max_iter <= worst.n_iter:
            advice = f"It reached max_iter={self.max_iter}. Raise that, or scale X."
        else:
            other = ", or use solver='auto'" if self.solver == "smo" else ""
            advice = f"The problem is ill-conditioned. Scale X, lower C or raise tol{other}."
        warnings.warn(
            f"{type(self).__name__} stopped short of the optimum: the KKT conditions hold to "
            f"{worst.violation:.2g}, and tol is {self.tol:.2g}. {advice}",
            ConvergenceWarning,
            stacklevel=6,
        )

    def _build_cache(self) -> tuple[Prepared, Floats]:
        """The prepared support vectors, and their coefficients with a row for each."""
        coef = np.ascontiguousarray(to_dense(self.dual_coef_).T)
        prepared = self.__dict__.pop("_just_prepared", None)  # objects are parsed once in a fit
        if self._weights is not None or not len(coef):
            return None, coef
        if prepared is not None:
            return prepared, coef
        if is_precomputed(self.kernel_):
            return StoredRows(np.empty((0, 0)), self.support_.astype(np.intp)), coef
        vectors = working_form(self.support_vectors_, self.kernel_)
        return as_kernel(self.kernel_).prepare(vectors), coef

    def _queries(self, X: Any) -> Queries:
        if (known := recall(self, X)) is not None:
            return known
        check_is_fitted(self)
        return Queries(
            as_kernel(self.kernel_), prepare_queries(X, self.kernel_, self), self._cache[0]
        )

    def _expansion(self, queries: Queries) -> Floats:
        """f(x) − b for a model with one intercept, or with weight vectors: a row for each."""
        (kernel, rows, support), coef = queries, self._cache[1]
        if self._weights is not None:
            return (kernel.features(rows) @ self._weights.T).T
        if not len(coef):
            return np.zeros((len(self.intercept_), count_rows(rows)))
        return kernel.weighted_sum(rows, support, coef[:, 0])[None]
