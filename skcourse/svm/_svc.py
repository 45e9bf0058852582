"""Support vector classification."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcourse._namesakes import twin
from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Matrix, Rows, count_rows, take_rows
from skcourse._utils.base import fitting
from skcourse._utils.display import progress_bar
from skcourse._utils.pairwise import for_row_blocks
from skcourse._utils.threads import thread_budget
from skcourse._utils.validation import weighted_classes
from skcourse.kernels._base import require_finite
from skcourse.kernels._expansion import KernelLike, check_examples
from skcourse.svm import _multiclass as multiclass, _platt as platt
from skcourse.svm._base import Queries, TrainingSet
from skcourse.svm._dual import Start
from skcourse.svm._multiclass import Machines, OneVsOne
from skcourse.svm._path import SoftMargin

_DECISIONS_AT_ONCE = 2**18


def _gives_probabilities(model: "SVC") -> bool:
    if isinstance(model.probability, str) or not model.probability:
        raise AttributeError("Probabilities need probability=True.")
    return True


@public
@twin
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
        Whether to fit `predict_proba` as well, which takes five more fits.
    tol : float, default=1e-3
        The largest violation of the KKT conditions to accept.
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
        self._solve(self._pose(X, y, sample_weight), None)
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
        return self._map_decisions(X, lambda decisions: multiclass.scores(decisions, n_classes))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the most votes for each row."""
        check_is_fitted(self)
        if self.break_ties and self.decision_function_shape == "ovr" and len(self.classes_) > 2:
            return self.classes_[self.decision_function(X).argmax(axis=1)]
        return self.classes_[self._map_decisions(X, self._winners)]

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Return each class's probability. The largest is always that of `predict`."""
        check_is_fitted(self)
        if not len(self.probA_):
            raise NotFittedError("This SVC was fitted with probability=False. Fit it again.")

        def probabilities(decisions: Floats) -> Floats:
            first_wins = expit(-(self.probA_[:, None] * decisions + self.probB_[:, None]))
            coupled = platt.couple(first_wins, len(self.classes_))
            return platt.agree_with_winner(coupled, self._winners(decisions))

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

    def _problem(self, training: TrainingSet) -> OneVsOne:
        own_class = training.y[training.distinct.first]
        return OneVsOne(
            training.examples,
            bounds=own_class.searchsorted(np.arange(len(self.classes_) + 1)),
            cost=training.distinct.weight * (self.C * self.class_weight_[own_class]),
            first_label=self._orientation,
            names=self.classes_.tolist(),
        )

    def _solve(self, training: TrainingSet, last: tuple[float, Machines] | None) -> Machines:
        problem = self._problem(training)
        start = last and self._warm_start(last, problem.labels, problem.cost)
        return self._solve_from(training, problem, start)

    def _solve_from(
        self, training: TrainingSet, problem: OneVsOne, start: Start | None
    ) -> Machines:
        n_classes, options = len(self.classes_), self._solver_options(self.tol)
        weight, factors = training.distinct.weight, self.class_weight_[problem.own_class]
        n_folds = platt.N_FOLDS if self.probability and self.probability != "deprecated" else 0
        self.probA_, self.probB_ = np.empty((2, 0))
        with progress_bar(self.verbose, "SVC", 1 + n_folds) as (report, *fold_reports):
            machines = multiclass.solve_pairs(problem, options, start, report)
            if n_folds:
                random = check_random_state(self.random_state)
                self.probA_, self.probB_ = platt.fit_sigmoids(
                    problem, machines, weight * factors, options, random, fold_reports
                )

        support, coef = training.spread(machines.coef, self.C * factors)
        by_class = np.argsort(training.y[support], kind="stable")
        self._store_expansion(training, support[by_class], coef.take(by_class, axis=1))
        self.n_support_ = np.bincount(training.y[support], minlength=n_classes).astype(np.int32)
        self.n_iter_ = machines.n_iter
        line, row, value = training.nonzero_entries(machines.slack)
        self._slacks = multiclass.pair_of(line, training.y[row], n_classes), row, value
        self._store_machines(training, machines)
        return machines

    def _coef_by_pair(self) -> Matrix:
        entries = sparse.coo_array(self.dual_coef_)
        own_class = np.repeat(np.arange(len(self.classes_)), self.n_support_)
        pair = multiclass.pair_of(entries.row, own_class[entries.col], len(self.classes_))
        shape = len(self.intercept_), len(own_class)
        by_pair = sparse.csr_array((entries.data, (pair, entries.col)), shape)
        return type(self.dual_coef_)(by_pair) if sparse.issparse(self.dual_coef_) else by_pair

    def _map_decisions(self, X: Any, function: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        """Apply `function` to the decision values of a block of rows at a time, and join.

        It receives a row for each pair, positive for the pair's first class.
        """
        results: dict[int, NDArray[Any]] = {}
        height = max(_DECISIONS_AT_ONCE // len(self.intercept_), 8)

        def evaluate(rows: slice) -> None:
            for start in range(rows.start, rows.stop, height):
                part = slice(start, min(start + height, rows.stop))
                block = queries._replace(rows=take_rows(queries.rows, part))
                decisions = self._sums(block) + self.intercept_[:, None]
                results[start] = function(self._orientation * require_finite(decisions))

        with thread_budget(self.n_jobs):
            queries = self._queries(X)
            n_support = 0 if self._weights is not None else len(self.support_)
            for_row_blocks(
                count_rows(queries.rows), n_support + 4 * len(self.classes_) ** 2, evaluate
            )
        return np.concatenate([results[start] for start in sorted(results)])

    def _sums(self, queries: Queries) -> Floats:
        if self._weights is not None or len(self.classes_) == 2:
            return super()._sums(queries)
        bounds = np.append(0, self.n_support_).cumsum(dtype=np.intp)
        if bounds[-1] != self._cache.coef.shape[1]:
            raise ValueError("n_support_ must add up to the number of columns in dual_coef_.")
        return multiclass.pair_sums(*queries, self._cache.coef, bounds)

    def _winners(self, decisions: Floats) -> Indices:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        count = multiclass.scores if self.break_ties else multiclass.votes
        return count(decisions, len(self.classes_)).argmax(axis=1)
