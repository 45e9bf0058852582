"""The one-class SVM of Schölkopf et al. (2001).

    minimise  ½ αᵀKα    subject to  0 ≤ α ≤ weight  and  Σα = ν Σ weight

Given any feasible α₀, the change β = α − α₀ sums to 0, and so solves the problem of
`_solvers/problem.py` with the targets −Kα₀. Every solver then serves as it is.
"""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OutlierMixin

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, count_rows, take_rows
from skcourse._utils.base import fitting
from skcourse._utils.threads import progress_bar, thread_budget
from skcourse._utils.validation import check_sample_weight, require_finite
from skcourse.kernels._expansion import KernelLike, as_kernel, check_examples
from skcourse.svm._base import SupportVectorMachine, TrainingSet
from skcourse.svm._solvers.problem import DualProblem, DualSolution, assess
from skcourse.svm._solvers.route import solve_dual

_SAMPLE = 512


@public
class OneClassSVM(OutlierMixin, SupportVectorMachine):
    """Finds a small region that holds most of the rows, and calls what lies outside an outlier.

    In feature space, it separates the rows from the origin by the widest margin: it minimises
    ½‖w‖² + Σ ξ_i − νnρ subject to ⟨w, φ(x_i)⟩ ≥ ρ − ξ_i and ξ_i ≥ 0.

    Its dual is that of `skcourse.textbook.svm_dual` with one class, and with multipliers that sum
    to νn. It starts from the rows that are least like the others, which saves most of the steps.

    Parameters
    ----------
    kernel, degree, gamma, coef0
        The kernel, as in `SVC`.
    tol : float, default=1e-3
        The largest violation of the KKT conditions to accept. Where `nu` or `gamma` is so small
        that f can vary by less than 1, it shrinks in proportion.
    nu : float in (0, 1], default=0.5
        At most this share of the training rows lie outside, and at least this share are support
        vectors.
    shrinking, cache_size, verbose, max_iter, solver, n_jobs
        The solver's settings, as in `SVC`.

    Attributes
    ----------
    support_, support_vectors_, n_support_, coef_, n_iter_
        As in `SVR`.
    dual_coef_ : array or sparse matrix of shape (1, n_SV)
        The α_i in f(x) = Σ α_i K(x_i, x) − ρ.
    offset_, intercept_ : ndarray of shape (1,)
        ρ and −ρ.
    margin_ : float
        ρ / ‖w‖, the distance of the boundary from the origin of feature space.
    slack_ : ndarray of shape (n_samples,)
        How far f lies below 0 at each training row.
    dual_objective_, duality_gap_, kernel_, solver_, fit_status_, shape_fit_
        As in `SVC`.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> from skcourse.svm import OneClassSVM
    >>> OneClassSVM(nu=0.2, gamma=0.1).fit([[0], [1], [2], [3]]).predict([[1.5], [9]])
    array([ 1, -1])
    """

    _constraints: ClassVar = {
        **SupportVectorMachine._constraints,
        "nu": constraints.number("a number in (0, 1]", lambda value: 0 < value <= 1),
    }

    def __init__(
        self,
        *,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int = -1,
        solver: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.solver = solver
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the region. `y` is ignored, and a weight of k counts as k copies of the row."""
        X = check_examples(X, self.kernel, self, reset=True)
        weight = check_sample_weight(self._without_negatives(sample_weight), count_rows(X))
        training = self._training_set(X, np.zeros(len(weight)), weight)
        weight = training.distinct.weight

        start = self._feasible_start(training)
        target = -self._sums_on(training, start)
        unit = float(np.abs(target).max()) or 1.0
        problem = DualProblem.single(training.examples, target, -start, weight - start, unit)
        with progress_bar(self.verbose, "OneClassSVM") as (report,):
            change = solve_dual(problem, self._solver_options(problem), None, report)
        found = self._shift_back(training, start, change)
        self._store_one_machine(replace(training, centre=None), found, 1.0)
        # Rows on the boundary are inside, and rounding must not put them out.
        self.intercept_ += 1e-11 * np.abs(self.intercept_)
        self.offset_ = -self.intercept_
        self.margin_ = self.offset_[0] * self.margin_ / 2 if self.offset_[0] else 0.0
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return f(x), which is negative outside the region."""
        with thread_budget(self.n_jobs):
            return require_finite(self._sums(self._queries(X))[0] + self.intercept_)

    def score_samples(self, X: Any) -> Floats:
        """Return f(x) + ρ, which is the lower the less a row is like the training rows."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Indices:
        """Return 1 for a row inside the region, and −1 for an outlier."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def _sums_on(self, training: TrainingSet, coef: Floats) -> Floats:
        """K · coef. Explicit features are centred for the solvers, and here the origin counts."""
        if training.centre is None:
            return training.examples.expansion(training.examples.rows, coef)
        used, rows = np.flatnonzero(coef), training.prepared
        with np.errstate(over="ignore", invalid="ignore"):
            sums = as_kernel(self.kernel_).weighted_sum(rows, take_rows(rows, used), coef[used])
        return require_finite(sums)

    def _feasible_start(self, training: TrainingSet) -> Floats:
        """Fill the bounds of the rows that are least similar to a sample, until Σα is reached."""
        weight = training.distinct.weight
        sample = np.where(np.arange(len(weight)) < _SAMPLE, weight, 0.0)
        similarity: Any = self._sums_on(training, sample)
        # Rounding must not decide among equals, or a shift of X would change the solver's path.
        similarity = np.round(similarity / (np.abs(similarity).max() or 1.0), 7)
        order = np.argsort(similarity, kind="stable")
        wanted = self.nu * weight.sum() - (weight[order].cumsum() - weight[order])
        start = np.empty(len(weight))
        start[order] = np.where(wanted > 1e-12 * self.nu * weight.sum(), wanted, 0.0)
        return np.where(start >= weight * (1 - 1e-12), weight, start)

    def _shift_back(
        self, training: TrainingSet, start: Floats, found: DualSolution
    ) -> DualSolution:
        weight, offset, weights = training.distinct.weight, 0.0, None
        # Whether a multiplier is at a bound, up to rounding, must be judged on α itself.
        coef, zeros = start + found.coef, np.zeros(len(weight))
        unshifted = DualProblem.single(
            replace(training.examples, is_linear=False), zeros, zeros, weight
        )
        (middle,) = assess(unshifted, coef, found.residual, self.tol, 0).intercept
        if training.centre is not None and found.weights is not None:
            weights = found.weights + training.examples.rows.T @ start
            weights += start.sum() * training.centre
            offset = float(training.centre @ found.weights[0])
        # The rows on the boundary agree on ρ only to `tol`. The least of their values puts them all
        # inside, and leaves outside only rows at their bound, of which there are at most ν.
        intercept = found.residual[coef < weight].max(initial=middle)
        errors = found.residual - intercept  # −f at each row
        slack, squared_norm = np.maximum(errors, 0.0), coef @ (offset - found.residual)
        return replace(
            found,
            coef=coef,
            slack=slack,
            weights=weights,
            intercept=np.array([intercept - offset]),
            squared_norm=np.array([squared_norm]),
            dual_objective=np.array([-squared_norm / 2]),
            duality_gap=np.sum(weight * slack - coef * errors, keepdims=True),
        )
