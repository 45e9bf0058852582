"""What the classifier and the regressor share: the kernel, the solver and the fitted expansion."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skcourse._core import parameters as rules
from skcourse._core.estimator import Component
from skcourse._core.rows import count_rows, distinct_rows, take_rows, to_dense
from skcourse._core.types import Floats, Indices, Matrix, Rows
from skcourse._qp.solution import DualSolution
from skcourse._qp.solve import SolverOptions
from skcourse.kernels import Kernel, Linear
from skcourse.kernels._adapters import StoredRows
from skcourse.kernels._base import Prepared
from skcourse.kernels._resolve import (
    KERNEL_RULES,
    KernelLike,
    as_kernel,
    check_examples,
    is_precomputed,
    prepare_rows,
    resolve_kernel,
    working_form,
)
from skcourse.svm._training_set import TrainingSet


class SupportVectorMachine(Component):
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
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        tags.input_tags.sparse = not is_precomputed(self.kernel)
        if isinstance(self.kernel, Kernel) and not self.kernel.requires_vector_input:
            tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags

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

    def _coef_by_pair(self) -> Matrix:
        """The dual coefficients as a sparse matrix, with a row for each intercept."""
        return self.dual_coef_

    def _training_set(self, X: Rows, y: Any, weight: Floats) -> TrainingSet:
        """Merge equal rows, settle `kernel_`, and prepare the rows for it."""
        X = working_form(X, self.kernel)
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
        return TrainingSet.build(distinct, kernel, rows, self.cache_size)

    def _solver_options(self, tol: float) -> SolverOptions:
        max_iter = None if self.max_iter == -1 else int(self.max_iter)
        return SolverOptions(self.solver, float(tol), max_iter, bool(self.shrinking))

    def _store_support(self, X: Rows, support: Indices, dual_coef: Floats) -> None:
        self.shape_fit_ = X.shape if hasattr(X, "shape") else (count_rows(X),)
        self.support_ = support.astype(np.int32)
        precomputed = is_precomputed(self.kernel_)
        self.support_vectors_ = np.empty((0, 0)) if precomputed else take_rows(X, support)
        self.dual_coef_ = type(X)(dual_coef) if sparse.issparse(X) else dual_coef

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
            stacklevel=5,
        )

    def _build_cache(self) -> tuple[Prepared, Floats]:
        """The prepared support vectors, and their coefficients with a row for each."""
        coef = np.ascontiguousarray(to_dense(self.dual_coef_).T)
        if self._weights is not None or not len(coef):
            return None, coef
        if is_precomputed(self.kernel_):
            return StoredRows(np.empty((0, 0)), self.support_.astype(np.intp)), coef
        vectors = working_form(self.support_vectors_, self.kernel_)
        return as_kernel(self.kernel_).prepare(vectors), coef

    def _queries(self, X: Any) -> Prepared:
        check_is_fitted(self)
        X = check_examples(X, self.kernel_, self, reset=False)
        return as_kernel(self.kernel_).prepare(working_form(X, self.kernel_))

    def _expansion(self, queries: Prepared) -> Floats:
        """f(x) − b for a model with one intercept, or with weight vectors: a row for each."""
        kernel, (support, coef) = as_kernel(self.kernel_), self._cache
        if self._weights is not None:
            return (kernel.features(queries) @ self._weights.T).T
        if support is None:
            return np.zeros((len(self.intercept_), count_rows(queries)))
        return kernel.weighted_sum(queries, support, coef[:, 0])[None]
