"""Support vector classification."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Matrix, Rows, count_rows, take_rows
from skcourse._utils.base import draw_seed, fitting
from skcourse._utils.threads import Report, map_blocks, progress_bar, thread_budget
from skcourse._utils.validation import require_finite, weighted_classes
from skcourse.exceptions import NotSeparableError
from skcourse.kernels._expansion import KernelLike, check_examples
from skcourse.svm import _one_vs_one as one_vs_one, _platt as platt
from skcourse.svm._base import Queries, SoftMargin, StartFor, TrainingSet
from skcourse.svm._one_vs_one import Pairing
from skcourse.svm._solvers.problem import DualProblem, DualSolution, NoMargin, Start
from skcourse.svm._solvers.route import SolverOptions, solve_dual


def _gives_probabilities(model: "SVC") -> bool:
    if isinstance(model.probability, str) or not model.probability:
        raise AttributeError("Probabilities need probability=True.")
    return True


@public
class SVC(ClassifierMixin, SoftMargin):
    """Support vector classifier, with a soft or a hard margin.

    Minimises ½‖w‖² + C Σ ξ_i subject to y_i (⟨w, φ(x_i)⟩ + b) ≥ 1 − ξ_i and ξ_i ≥ 0. With more
    than two classes, each pair gets its own machine, and the machines vote.

    `skcourse.textbook.svm_dual` hands the whole dual problem to cvxopt, at a cost that grows as the
    cube of the rows. This class optimises two multipliers at a time (SMO), and turns to cvxopt only
    for a hard margin, on slow progress, or if asked.

    Parameters
    ----------
    C : float, default=1.0
        The price of a unit of slack. ``np.inf`` asks for a hard margin.
    kernel : {"linear", "poly", "rbf", "sigmoid", "precomputed"}, Kernel or callable, default="rbf"
        A callable takes two collections of examples and returns their Gram block.
    degree : int, default=3
        The exponent of "poly".
    gamma : {"scale", "auto"} or float, default="scale"
        The factor in "rbf", "poly" and "sigmoid". "auto" is 1 / n_features, and "scale" divides
        that by the weighted variance of X. A `Kernel` object uses its own parameters instead.
    coef0 : float, default=0.0
        The constant in "poly" and "sigmoid".
    shrinking : bool, default=True
        Whether SMO sets aside variables that look settled. It changes only the speed.
    probability : bool, default=False
        Whether to fit `predict_proba` as well, which takes five more fits. The probabilities
        describe the classes as they occur in y, whatever `class_weight` is.
    tol : float, default=1e-3
        The largest violation of the KKT conditions to accept. Where C or `gamma` is so small that
        f can vary by less than 1, it shrinks in proportion.
    cache_size : float, default=200
        Megabytes in which the Gram matrix of a costly kernel may be kept.
    class_weight : dict or "balanced", optional
        A factor on C for each class. "balanced" makes the classes' total weights equal.
    verbose : bool, default=False
        Whether to show a progress bar.
    max_iter : int, default=-1
        The most SMO steps or interior-point iterations for one machine. −1 leaves the limit to
        the solver.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class or for each pair.
    break_ties : bool, default=False
        Whether a tied vote goes to the most confident class instead of the first.
    random_state : int or RandomState, optional
        Draws the folds for `probability`. Nothing else is random.
    solver : {"auto", "smo", "qp"}, default="auto"
        "qp" is cvxopt's interior-point method, and "smo" a decomposition in linear memory. "auto"
        starts with SMO, and takes the QP for hard margins and where SMO is slow.
    n_jobs : int, optional
        The number of threads; −1 is one for each core. By default, as many as BLAS may use.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels that have any weight, sorted.
    class_weight_ : ndarray of shape (n_classes,)
        The factor on C for each of them.
    support_ : ndarray of shape (n_SV,)
        The training rows that are support vectors, by class.
    support_vectors_ : array or sparse matrix of length n_SV
        Those rows themselves. It is empty for "precomputed".
    n_support_ : ndarray of shape (n_classes,)
        How many belong to each class.
    dual_coef_ : array or sparse matrix of shape (n_classes - 1, n_SV)
        y_i α_i, with a line for each class that a support vector meets.
    intercept_ : ndarray of shape (n_pairs,)
        b.
    coef_ : array or sparse matrix of shape (n_pairs, n_features)
        w, for the linear kernel only.
    margin_ : float, or ndarray of shape (n_pairs,)
        The full width of the margin, 2 / ‖w‖.
    slack_ : ndarray of shape (n_samples,) or (n_pairs, n_samples)
        ξ. It is 0 for a row that is not in the pair or has no weight.
    dual_objective_, duality_gap_ : float, or ndarray of shape (n_pairs,)
        The dual value reached, and the primal value's excess over it. The optimum lies between.
    kernel_ : Kernel, callable or "precomputed"
        The kernel that was used, with `gamma` worked out.
    solver_ : {"smo", "qp"}
        "qp" if cvxopt solved any pair.
    n_iter_ : ndarray of shape (n_pairs,)
        SMO steps or interior-point iterations.
    fit_status_ : int
        0 if every machine passed its optimality check, and 1 after a `ConvergenceWarning`.
    probA_, probB_ : ndarray of shape (n_pairs,)
        The slope and offset of each sigmoid. They are empty without `probability`.
    shape_fit_ : tuple
        The shape of the training X.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Notes
    -----
    ``solver="qp"`` takes 10,000 rows for each pair of classes. With a linear kernel it takes any
    number on up to 2,000 columns, within 2²⁸ entries. At ``max_iter=-1``, SMO stops with a
    `ConvergenceWarning` after 10⁷ steps, or 100 for each row if that is more.

    A hard margin must be at least about 3e-7 of the data's radius in feature space, or 1e-11 with a
    linear kernel. A thinner one raises `NotSeparableError`. Its `duality_gap_` is that of the
    smallest C which gives the same solution, the largest α_i.

    Examples
    --------
    >>> import numpy as np
    >>> from skcourse.svm import SVC
    >>> model = SVC(kernel="linear", C=np.inf).fit([[0], [1], [3], [4]], ["no", "no", "yes", "yes"])
    >>> print(model.support_, round(model.margin_, 6), model.predict([[2.5]]))
    [1 2] 2.0 ['yes']
    """

    _constraints: ClassVar = {
        **SoftMargin._constraints,
        # "deprecated" is how scikit-learn 1.9 spells False, and what its `get_params` returns.
        "probability": constraints.BOOLEAN | constraints.one_of("deprecated"),
        "class_weight": constraints.CLASS_WEIGHT,
        "decision_function_shape": constraints.one_of("ovr", "ovo"),
        "break_ties": constraints.BOOLEAN,
        "random_state": constraints.RANDOM_STATE,
    }
    _optional_work: ClassVar = {"probability": ("predict_proba", "predict_log_proba")}

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        solver: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.solver = solver
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the widest margin between each pair of classes.

        Parameters
        ----------
        X : array-like, sparse matrix or list of objects, of length n_samples
            Whatever the kernel reads. For "precomputed", the square Gram matrix.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.

        Returns
        -------
        self

        Raises
        ------
        NotSeparableError
            If C is infinite and two classes overlap in feature space.
        """
        self._solve(self._pose(X, y, sample_weight))
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return f(x), which is ±1 on the margin.

        With two classes there is one value for each row, positive for ``classes_[1]``. With more,
        "ovo" gives f for each pair, positive for its first class, and "ovr" gives each class's
        votes plus a confidence between −⅓ and ⅓.
        """
        check_is_fitted(self)
        n_classes = len(self.classes_)
        if n_classes == 2:
            return self._map_decisions(X, lambda decisions: -decisions[0])
        if self.decision_function_shape == "ovo":
            return self._map_decisions(X, np.transpose)
        return self._map_decisions(X, lambda decisions: one_vs_one.scores(decisions, n_classes))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the most votes for each row."""
        check_is_fitted(self)
        if self.break_ties and self.decision_function_shape == "ovr" and len(self.classes_) > 2:
            return self.classes_[self.decision_function(X).argmax(axis=1)]
        return self.classes_[self._map_decisions(X, self._winners)]

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Return each class's probability. The likeliest class need not be that of `predict`."""
        check_is_fitted(self)
        if not len(self.probA_):
            raise NotFittedError("This SVC was fitted with probability=False. Fit it again.")

        def probabilities(decisions: Floats) -> Floats:
            first_wins = expit(-(self.probA_[:, None] * decisions + self.probB_[:, None]))
            return platt.couple(first_wins, len(self.classes_))

        return self._map_decisions(X, probabilities)

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    @property
    def _orientation(self) -> float:
        """The sign of a pair's first class. With two classes, scikit-learn makes it negative."""
        return -1.0 if len(self.classes_) == 2 else 1.0

    def _pose(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        return self._pose_checked(
            check_examples(X, self.kernel, self, reset=True), y, sample_weight
        )

    def _pose_checked(self, X: Rows, y: Any, sample_weight: Any) -> TrainingSet:
        weight = self._without_negatives(sample_weight)
        labels = weighted_classes(y, count_rows(X), weight, self.class_weight, at_least=2)
        self.classes_, self.class_weight_ = labels.classes, labels.factors
        return self._training_set(X, labels.codes, labels.weight)

    def _pairing(self, training: TrainingSet) -> Pairing:
        """A variable for each distinct row and each pair of classes that it is in."""
        return Pairing.of(training.y[training.distinct.first], len(self.classes_))

    def _unit_cost(self, training: TrainingSet) -> Floats:
        """Each distinct row's C for a weight of 1."""
        return self.C * self.class_weight_[training.y[training.distinct.first]]

    def _problem(self, training: TrainingSet, variables: Pairing | None = None) -> DualProblem:
        variables = variables or self._pairing(training)
        cost = (training.distinct.weight * self._unit_cost(training))[variables.rows]
        return variables.problem(training.examples, cost, self._orientation)

    def _solve(self, training: TrainingSet, start_for: StartFor | None = None) -> DualSolution:
        variables, unit_cost = self._pairing(training), self._unit_cost(training)
        problem = self._problem(training, variables)
        options = self._solver_options(problem)
        n_folds = platt.N_FOLDS if self.probability and self.probability != "deprecated" else 0

        def decide(fold: int, weight: Floats) -> Floats:
            cost = weight * np.where(weight > 0, unit_cost[variables.rows], 0.0)
            rest = variables.problem(training.examples, cost, self._orientation)
            found = self._solve_pairs(rest, options, None, fold_reports[fold])
            decisions = rest.target - found.residual + found.intercept[variables.pairs]
            return self._orientation * decisions

        self.probA_, self.probB_ = np.empty((2, 0))
        with progress_bar(self.verbose, "SVC", 1 + n_folds) as (report, *fold_reports):
            found = self._solve_pairs(problem, options, start_for and start_for(problem), report)
            if n_folds:
                seed = draw_seed(self.random_state)
                self.probA_, self.probB_ = platt.fit_sigmoids(training, variables, decide, seed)
        self._store_pairs(training, variables, found, unit_cost)
        return found

    def _solve_pairs(
        self, problem: DualProblem, options: SolverOptions, start: Start | None, report: Report
    ) -> DualSolution:
        try:
            return solve_dual(problem, options, start, report)
        except NoMargin as reason:
            pair = one_vs_one.class_pairs(len(self.classes_))[reason.machine]
            one, other = self.classes_[pair].tolist()
            raise NotSeparableError(
                f"Classes {one!r} and {other!r} are not separable by a hard margin: {reason}. "
                "Use a finite C, or another kernel."
            ) from None

    def _store_pairs(
        self, training: TrainingSet, variables: Pairing, found: DualSolution, unit_cost: Floats
    ) -> None:
        n_classes = len(self.classes_)
        support, coef = training.spread(variables.by_line(found.coef), unit_cost)
        by_class = np.argsort(training.y[support], kind="stable")
        self._store_expansion(training, support[by_class], coef.take(by_class, axis=1))
        self.n_support_ = np.bincount(training.y[support], minlength=n_classes).astype(np.int32)
        self.n_iter_ = found.n_iter
        line, row, value = training.nonzero_entries(variables.by_line(found.slack))
        self._slacks = one_vs_one.pair_of(line, training.y[row], n_classes), row, value
        self._store_machines(training, found)

    def _coef_by_pair(self) -> Matrix:
        entries = sparse.coo_array(self.dual_coef_)
        own_class = np.repeat(np.arange(len(self.classes_)), self.n_support_)
        pair = one_vs_one.pair_of(entries.row, own_class[entries.col], len(self.classes_))
        shape = len(self.intercept_), len(own_class)
        by_pair = sparse.csr_array((entries.data, (pair, entries.col)), shape)
        return type(self.dual_coef_)(by_pair) if sparse.issparse(self.dual_coef_) else by_pair

    def _map_decisions(self, X: Any, function: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        """Apply `function` to the decision values of a block of rows at a time, and join.

        It receives a row for each pair, positive for the pair's first class.
        """

        def evaluate(rows: slice) -> NDArray[Any]:
            block = queries._replace(rows=take_rows(queries.rows, rows))
            decisions = self._sums(block) + self.intercept_[:, None]
            return function(self._orientation * require_finite(decisions))

        with thread_budget(self.n_jobs):
            queries, width = self._queries(X), len(self.classes_) ** 2
            cost = 4 * width + (0 if self._weights is not None else 2 * len(self.support_))
            parts = map_blocks(evaluate, count_rows(queries.rows), cost, width=width, at_least=80)
        return np.concatenate(parts)

    def _sums(self, queries: Queries) -> Floats:
        if self._weights is not None or len(self.classes_) == 2 or queries.kernel is None:
            return super()._sums(queries)
        bounds = np.concatenate([[0], self.n_support_]).cumsum(dtype=np.intp)
        shape = len(self.n_support_) - 1, bounds[-1]
        if shape != self._cache.coef.shape or np.min(self.n_support_) < 0:
            raise ValueError(
                "n_support_ must hold a count ≥ 0 for each class, and add up to the number of "
                "columns in dual_coef_."
            )
        return one_vs_one.pair_sums(queries.kernel, *queries[1:], self._cache.coef, bounds)

    def _winners(self, decisions: Floats) -> Indices:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        return one_vs_one.votes(decisions > 0, len(self.classes_)).argmax(axis=1)
