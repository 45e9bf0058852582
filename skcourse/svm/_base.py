"""What the support vector machines share: the kernel, the solver and the fitted expansion."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Matrix, Rows, count_rows, take_rows, to_dense
from skcourse._utils.base import Candidate, Path, cached_answer, fitting
from skcourse._utils.copies import DistinctRows, distinct_rows
from skcourse._utils.display import warn
from skcourse._utils.pairwise import sparse_product
from skcourse.kernels import Kernel, Linear
from skcourse.kernels._base import Prepared
from skcourse.kernels._expansion import (
    KernelExpansion,
    as_kernel,
    for_repeated_use,
    is_precomputed,
    prepare_queries,
    prepare_rows,
    symmetric_part,
    working_form,
)
from skcourse.svm._folds import leave_one_out, share_among_folds
from skcourse.svm._path import fit_paths
from skcourse.svm._solvers.problem import DualProblem, DualSolution, Examples, Start
from skcourse.svm._solvers.route import MAX_FEATURES, SolverOptions, require_room_for_qp

# Gives a feasible start for a problem, from what is known of an earlier one.
StartFor: TypeAlias = Callable[[DualProblem], Start | None]


@dataclass(frozen=True)
class TrainingSet:
    """The training rows as the solvers see them, and the way back to the user's rows."""

    X: Rows  # as the user gave it
    y: NDArray[Any]  # each of its rows' target, or position in the classes
    distinct: DistinctRows
    prepared: Prepared  # the distinct rows, for the user's kernel
    examples: Examples  # the same, with that kernel or a faster stand-in
    centre: Floats | None  # what was taken off explicit features, where the kernel has them

    def spread(self, coef: Floats, unit_cost: Floats) -> tuple[Indices, Floats]:
        """Share each column of `coef` among the copies of its row, filling one before the next.

        Return the original rows that get any, in order, and their columns. `unit_cost` is each
        distinct row's C for a weight of 1.
        """
        distinct = self.distinct
        is_support = np.asarray(coef.any(axis=0))
        copies = np.flatnonzero(is_support[distinct.distinct_of])
        copies = copies[np.argsort(distinct.originals[copies])]
        merged = distinct.distinct_of[copies]
        if len(copies) == np.count_nonzero(is_support):  # no support vector has a copy
            return distinct.originals[copies], coef[:, merged]
        total, cost = np.abs(coef[:, merged]), unit_cost[merged]
        before, own_cost = distinct.weight_before[copies], distinct.own_weight[copies] * cost
        left = total - np.multiply(before, cost, out=np.zeros(len(copies)), where=before > 0)
        shares = np.minimum(left, own_cost) * np.sign(coef[:, merged])
        shares[left <= 1e-13 * total] = 0.0
        at_bound = total >= distinct.weight[merged] * cost
        shares = np.where(at_bound, np.copysign(own_cost, coef[:, merged]), shares)
        used = shares.any(axis=0)
        return distinct.originals[copies[used]], shares[:, used]

    def distinct_of(self, originals: Indices) -> Indices:
        """The distinct row that stands for each of some original rows."""
        lookup = np.zeros(len(self.y), dtype=np.intp)
        lookup[self.distinct.originals] = self.distinct.distinct_of
        return lookup[originals]

    def nonzero_entries(self, values: Floats) -> tuple[Indices, Indices, Floats]:
        """List the non-zero `values`, a column for each distinct row, by line and original row."""
        line, copy = (values != 0).take(self.distinct.distinct_of, axis=1).nonzero()
        return line, self.distinct.originals[copy], values[line, self.distinct.distinct_of[copy]]


class Queries(NamedTuple):
    """Rows to answer for, with a kernel and the support vectors in the form that it takes.

    Without a kernel, `rows` holds the answers already: f(x) − b, with a column for each machine.
    """

    kernel: Kernel | None
    rows: Prepared
    support: Prepared


class _Expansion(NamedTuple):
    """The fitted attributes in the form that predicting needs, and what they were made from."""

    support: Prepared
    coef: Floats
    support_vectors: Any
    dual_coef: Any


class SupportVectorMachine(KernelExpansion):
    _constraints: ClassVar = {
        **KernelExpansion._constraints,
        "tol": constraints.POSITIVE,
        "shrinking": constraints.BOOLEAN,
        "cache_size": constraints.POSITIVE,
        "verbose": constraints.VERBOSE,
        "max_iter": constraints.integer(-1),
        "solver": constraints.one_of("auto", "smo", "qp"),
    }

    tol: float
    shrinking: bool
    cache_size: float
    max_iter: int
    solver: str

    # The non-zero slacks, as the pair of classes, the training row and the value of each.
    _slacks: tuple[Indices, Indices, Floats]

    @property
    def coef_(self) -> Matrix:
        """The weight vectors, for the linear kernel only."""
        check_is_fitted(self)
        if type(self.kernel_) is not Linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        self._expansion()
        if self._weights is None:
            return sparse_product(self._coef_by_pair(), self.support_vectors_)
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
        given, X = X, working_form(X, self.kernel)
        distinct = distinct_rows(X, y, weight, by_class=hasattr(self, "classes_"))
        reads_data = isinstance(self.kernel, str) and not is_precomputed(self.kernel)
        merged = take_rows(X, distinct.first) if reads_data else X
        kernel = self._settle_kernel(merged, distinct.weight)
        prepared = merged if reads_data else prepare_rows(kernel, X, distinct.first)
        features, centre = kernel.features(prepared), None
        if features is None or (sparse.issparse(features) and features.shape[1] > MAX_FEATURES):
            symmetric = symmetric_part(kernel, prepared)
            examples = Examples.of(*for_repeated_use(*symmetric, self.cache_size))
        elif sparse.issparse(features):
            examples, centre = Examples.of(Linear(), features, True), np.zeros(features.shape[1])
        else:
            # A shift only changes the intercept, and inner products far from the origin cancel.
            centre = np.einsum("ij->j", features) / len(features)
            examples = Examples.of(Linear(), features - centre, True)
        return TrainingSet(given, y, distinct, prepared, examples, centre)

    def _solver_options(self, problem: DualProblem) -> SolverOptions:
        if self.solver == "qp":
            require_room_for_qp(problem)
        max_iter = None if self.max_iter == -1 else int(self.max_iter)
        tol = problem.scaled_tolerance(float(self.tol))
        return SolverOptions(self.solver, tol, max_iter, bool(self.shrinking))

    def _store_expansion(self, training: TrainingSet, support: Indices, dual_coef: Floats) -> None:
        X, prepared = training.X, None
        if isinstance(self.kernel, Kernel) and not self.kernel.requires_vector_input:
            prepared = take_rows(training.prepared, training.distinct_of(support))
        self._store_support(X, support.astype(np.int32), prepared)
        self.shape_fit_ = X.shape if hasattr(X, "shape") else (count_rows(X),)
        self.dual_coef_: Matrix = type(X)(dual_coef) if sparse.issparse(X) else dual_coef

    def _store_one_machine(self, training: TrainingSet, found: DualSolution, C: float) -> None:
        unit_cost = np.full(len(found.coef), C)
        self._store_expansion(training, *training.spread(found.coef[None], unit_cost))
        self.n_support_ = np.array([len(self.support_)], dtype=np.int32)
        self.n_iter_: Any = int(found.n_iter[0])
        self._slacks = training.nonzero_entries(found.slack[None])
        self._store_machines(training, found)

    def _store_machines(self, training: TrainingSet, machines: DualSolution) -> None:
        def each(values: Floats) -> Any:
            return values.copy() if len(values) > 1 else values[0]

        self.intercept_, self._weights = machines.intercept.copy(), machines.weights
        if self._weights is not None and training.centre is not None:
            self.intercept_ -= self._weights @ training.centre
        if not np.isfinite(self.intercept_).all():
            raise ValueError(
                "The solution overflows. Scale X, for example with "
                "sklearn.preprocessing.StandardScaler, or lower C."
            )
        with np.errstate(divide="ignore"):
            self.margin_ = 2 / np.sqrt(np.maximum(each(machines.squared_norm), 0.0))
        self.dual_objective_ = each(machines.dual_objective)
        self.duality_gap_ = each(machines.duality_gap)
        self.solver_ = "qp" if machines.by_qp.any() else "smo"
        self.fit_status_ = int(not machines.converged.all())
        if self.fit_status_:
            worst = np.where(machines.converged, -1.0, machines.violation).argmax()
            self._warn(machines.violation[worst], machines.n_iter[worst])

    def _warn(self, violation: float, n_iter: int) -> None:
        if 0 <= self.max_iter <= n_iter:
            advice = f"It reached max_iter={self.max_iter}. Raise that, or scale X."
        else:
            other = ", or use solver='auto'" if self.solver == "smo" else ""
            advice = f"The problem is ill-conditioned. Scale X, lower C or raise tol{other}."
        warn(
            f"{type(self).__name__} stopped short of the optimum: the KKT conditions hold to "
            f"{violation:.2g}, and tol is {self.tol:.2g}. {advice}",
            ConvergenceWarning,
        )

    def _build_cache(self) -> _Expansion:
        """Dense arrays are used as they are, so that an edit of the fitted attributes counts."""
        coef = np.asarray(to_dense(self.dual_coef_), dtype=np.float64)
        support = self._prepared_support(is_needed=coef.size > 0)
        return _Expansion(support, coef, self.support_vectors_, self.dual_coef_)

    def _expansion(self) -> _Expansion:
        """The cache, made again if the user has replaced an attribute that it came from."""
        cache = self._cache
        if cache.support_vectors is self.support_vectors_ and cache.dual_coef is self.dual_coef_:
            return cache
        if not is_precomputed(self.kernel_):
            check_consistent_length(self.support_vectors_, self.dual_coef_.T)
        self._weights, self._cache = None, self._build_cache()
        return self._cache

    def _queries(self, X: Any) -> Queries:
        if (known := cached_answer(self, X)) is not None:
            return Queries(*known)
        check_is_fitted(self)
        rows = prepare_queries(X, self.kernel_, self)
        return Queries(as_kernel(self.kernel_), rows, self._expansion().support)

    def _sums(self, queries: Queries) -> Floats:
        """f(x) − b for a model with one intercept, or with weight vectors: a row for each."""
        (kernel, rows, support), coef = queries, self._cache.coef
        if kernel is None:
            return rows.T
        if self._weights is not None:
            return (kernel.features(rows) @ self._weights.T).T
        if not coef.size:
            return np.zeros((len(self.intercept_), count_rows(rows)))
        return kernel.weighted_sum(rows, support, coef[0])[None]

    def _without_negatives(self, sample_weight: Any) -> Any:
        """`sample_weight`, with rows of negative weight dropped as scikit-learn drops them."""
        weight = np.asarray(sample_weight)
        if weight.dtype.kind not in "if" or not (weight > 0).any():
            return sample_weight
        if count := np.count_nonzero(dropped := (weight < 0) & np.isfinite(weight)):
            warn(f"{count} rows have a negative sample_weight, and are left out.")
        return np.where(dropped, 0, weight)


class SoftMargin(SupportVectorMachine, metaclass=ABCMeta):
    """The machines that have a C. A search over it poses the problem once."""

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
    def _problem(self, training: TrainingSet) -> DualProblem:
        """The dual problem at this C."""

    @abstractmethod
    def _solve(self, training: TrainingSet, start_for: StartFor | None = None) -> DualSolution:
        """The other half: solve that problem, and store the result."""

    @fitting
    def _solve_on_path(self, training: TrainingSet, start_for: StartFor | None) -> DualSolution:
        return self._solve(training, start_for)

    def _fit_path(
        self, candidates: Sequence[Candidate], X: Any, y: Any, queries: Sequence[Any], **fit: Any
    ) -> Path:
        for place, (model,) in fit_paths(self, candidates, X, [y], queries, **fit):
            yield place, model

    _fit_paths = fit_paths
    _leave_one_out = leave_one_out
    _share_among_folds = share_among_folds
