"""Support vector regression."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, count_rows
from skcourse._utils.base import fitting
from skcourse._utils.threads import progress_bar, thread_budget
from skcourse._utils.validation import check_sample_weight, check_targets, require_finite
from skcourse.exceptions import NotSeparableError
from skcourse.kernels._expansion import KernelLike, check_examples
from skcourse.svm._base import SoftMargin, StartFor, TrainingSet
from skcourse.svm._solvers.problem import DualProblem, DualSolution, NoMargin
from skcourse.svm._solvers.route import solve_dual


@public
class SVR(RegressorMixin, SoftMargin):
    """Support vector regression, with an ε-insensitive loss.

    Minimises ½‖w‖² + C Σ ξ_i subject to ``|y_i − ⟨w, φ(x_i)⟩ − b| ≤ ε + ξ_i`` and ξ_i ≥ 0.

    Its dual is that of `skcourse.textbook.svm_dual`, with the targets in place of ±1 and a further
    term for ε. As in `SVC`, SMO solves it first, because that is usually far faster than cvxopt.

    Parameters
    ----------
    kernel, degree, gamma, coef0
        The kernel, as in `SVC`.
    tol : float, default=1e-3
        The largest violation of the KKT conditions to accept, in the units of y. Where y or f
        can vary by less than 1, it shrinks in proportion.
    C : float, default=1.0
        The price of a unit of slack. ``np.inf`` asks that every row lie in the tube.
    epsilon : float, default=0.1
        Half the width of the tube, in the units of y.
    shrinking, cache_size, verbose, max_iter, solver, n_jobs
        The solver's settings, as in `SVC`.

    Attributes
    ----------
    support_ : ndarray of shape (n_SV,)
        The training rows that are support vectors: those on or outside the tube.
    support_vectors_ : array or sparse matrix of length n_SV
        Those rows themselves. It is empty for "precomputed".
    n_support_ : ndarray of shape (1,)
        How many there are.
    dual_coef_ : array or sparse matrix of shape (1, n_SV)
        The coefficient of each in f(x) = Σ β_i K(x_i, x) + b.
    intercept_ : ndarray of shape (1,)
        b.
    coef_ : array or sparse matrix of shape (1, n_features)
        w, for the linear kernel only.
    margin_ : float
        2 / ‖w‖, which grows with the flatness of f.
    slack_ : ndarray of shape (n_samples,)
        How far each training row lies outside the tube. It is 0 for a row with no weight.
    n_iter_ : int
        SMO steps or interior-point iterations.
    dual_objective_, duality_gap_, kernel_, solver_, fit_status_, shape_fit_
        As in `SVC`.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> from skcourse.svm import SVR
    >>> model = SVR(kernel="linear", C=100, epsilon=0.5).fit([[0], [1], [2]], [0, 2, 4])
    >>> print(model.coef_.round(6), model.intercept_.round(6))
    [[1.5]] [0.5]
    """

    _constraints: ClassVar = {
        **SoftMargin._constraints,
        "epsilon": constraints.NON_NEGATIVE,
    }

    def __init__(
        self,
        *,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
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
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.solver = solver
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the flattest function that keeps the targets near its tube.

        Parameters
        ----------
        X : array-like, sparse matrix or list of objects, of length n_samples
            Whatever the kernel reads. For "precomputed", the square Gram matrix.
        y : array-like of shape (n_samples,)
            The targets.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.

        Returns
        -------
        self

        Raises
        ------
        NotSeparableError
            If C is infinite and no function keeps every row in the tube.
        """
        self._solve(self._pose(X, y, sample_weight))
        return self

    def predict(self, X: Any) -> Floats:
        """Return f(x) for each row."""
        with thread_budget(self.n_jobs):
            return require_finite(self._sums(self._queries(X))[0] + self.intercept_)

    def _pose(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        X = check_examples(X, self.kernel, self, reset=True)
        y = check_targets(y, count_rows(X))
        weight = check_sample_weight(self._without_negatives(sample_weight), len(y))
        return self._training_set(X, y, weight)

    def _problem(self, training: TrainingSet) -> DualProblem:
        target, cost = training.y[training.distinct.first], training.distinct.weight * self.C
        target = target - _middle(training)
        unit, epsilon = float(np.abs(target).max()) or 1.0, float(self.epsilon)
        return DualProblem.single(training.examples, target, -cost, cost, unit, epsilon)

    def _solve(self, training: TrainingSet, start_for: StartFor | None = None) -> DualSolution:
        problem = self._problem(training)
        options, start = self._solver_options(problem), start_for and start_for(problem)
        try:
            with progress_bar(self.verbose, "SVR") as (report,):
                found = solve_dual(problem, options, start, report)
        except NoMargin:
            raise NotSeparableError(
                f"With this kernel, no function comes within epsilon={self.epsilon} of every "
                "target. Use a finite C, or a larger epsilon."
            ) from None
        self._store_one_machine(training, found, self.C)
        self.intercept_ += _middle(training)
        return found


def _middle(training: TrainingSet) -> float:
    """What the solver's targets are measured from, so that a far origin costs no digits."""
    target = training.y[training.distinct.first]
    return target.min() / 2 + target.max() / 2
