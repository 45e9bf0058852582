"""The ranking SVM (Herbrich, Graepel and Obermayer, 2000; Joachims, 2002)."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, count_rows, take_rows
from skcourse._utils.base import fitting
from skcourse._utils.copies import distinct_rows
from skcourse._utils.display import warn
from skcourse._utils.threads import blas_budget, progress_bar
from skcourse._utils.validation import (
    check_labels,
    check_sample_weight,
    check_targets,
    require_finite,
)
from skcourse.kernel_methods._mercer import MercerFeatures, held_features, require_room
from skcourse.kernels import Linear
from skcourse.kernels._expansion import KernelExpansion, KernelLike
from skcourse.svm._solvers.ranking import Pairs, solve_ranking


@public
class RankSVM(KernelExpansion):
    """Learns a score that puts the rows in the order of their grades.

    Minimises ½‖w‖² + C Σ ξ_ij subject to f(x_i) − f(x_j) ≥ 1 − ξ_ij and ξ_ij ≥ 0, for each pair of
    rows in one group with y_i > y_j. Only the order of the grades matters, and only that of the
    scores means anything.

    It is `skcourse.textbook.svm_dual` without an intercept, on the differences φ(x_i) − φ(x_j).
    There are about n² of those, so this class sums over them by sorting, on `MercerFeatures`.

    Parameters
    ----------
    C : float or "scale", default="scale"
        The price of a unit of slack in one pair. "scale" is the number of rows over the number of
        pairs, which makes the loss as heavy as that of an `SVC` with C=1.
    kernel, degree, gamma, coef0
        The kernel, as in `SVC`.
    tol : float, default=1e-5
        The duality gap to accept, as a share of the objective. Rounding may not allow less than
        about 1e-6.
    n_landmarks : int or None, default=1000
        From more distinct rows than this, so many are drawn to span f, which is still fitted to
        all the pairs. None takes all.
    random_state : int or RandomState, optional
        Draws the landmarks.
    verbose : bool, default=False
        Whether to show a progress bar.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.

    Attributes
    ----------
    support_, support_vectors_
        The landmarks: their positions among the training rows, and themselves.
    dual_coef_ : ndarray of shape (n_landmarks,)
        The c_i in f(x) = Σ c_i K(x_i, x) + b.
    intercept_ : float
        b, which gives the training rows a mean score of 0.
    coef_ : ndarray of shape (n_features,)
        w, for the linear kernel only.
    C_ : float
        The C that was used.
    objective_, duality_gap_ : float
        The value of the objective, and how far at most it lies above the minimum.
    n_iter_ : int
        The number of Newton steps.
    kernel_, n_features_in_, feature_names_in_
        As in `SVC`.

    Examples
    --------
    >>> from skcourse.svm import RankSVM
    >>> X, stars, shops = [[1], [2], [8], [9]], [4, 5, 1, 2], ["a", "a", "b", "b"]
    >>> print(RankSVM(kernel="linear").fit(X, stars, groups=shops).coef_.round(3))
    [1.]
    """

    _constraints: ClassVar = {
        **KernelExpansion._constraints,
        "C": constraints.POSITIVE | constraints.one_of("scale"),
        "tol": constraints.POSITIVE,
        "n_landmarks": constraints.integer(1) | constraints.NONE,
        "random_state": constraints.RANDOM_STATE,
        "verbose": constraints.VERBOSE,
    }

    def __init__(
        self,
        *,
        C: float | str = "scale",
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-5,
        n_landmarks: int | None = 1000,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.n_landmarks = n_landmarks
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the order.

        Parameters
        ----------
        X : array-like, sparse matrix or list of objects, of length n_samples
            Whatever the kernel reads. For "precomputed", the square Gram matrix.
        y : array-like of shape (n_samples,)
            Numeric grades. Higher is better.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.
        groups : array-like of shape (n_samples,), optional
            Only rows of one group, such as the answers to one query, are compared.

        Returns
        -------
        self
        """
        X = self._check_training(X)
        y, groups, weight = _check_grades(y, groups, sample_weight, count_rows(X))
        distinct = distinct_rows(X, np.column_stack([y, groups]), weight)
        mercer, rows = self._mercer_features(), take_rows(X, distinct.first)
        require_room(mercer, rows, distinct.weight)
        pairs = Pairs(y[distinct.first], groups[distinct.first], distinct.weight)
        n_pairs = _require_pairs(pairs)
        self.C_ = float(weight.sum() / n_pairs if isinstance(self.C, str) else self.C)

        with progress_bar(self.verbose, "RankSVM") as (report,):
            features = held_features(mercer.fit(X, sample_weight=weight), rows)
            with blas_budget(features.size * features.shape[1]):
                found = solve_ranking(features, pairs, self.C_, float(self.tol), report)

        self.kernel_ = mercer.kernel_
        self._store_support(X, mercer.support_, mercer._cache)
        self._weights = (
            None if mercer._weights is None else mercer._weights @ found.weights[:, None]
        )
        self.dual_coef_ = require_finite(mercer.dual_coef_ @ found.weights)
        self.intercept_ = float(mercer.intercept_ @ found.weights)
        self.objective_, self.duality_gap_, self.n_iter_ = (
            found.objective,
            found.duality_gap,
            found.n_iter,
        )
        if not found.duality_gap <= max(self.tol, 1e-8) * found.objective:
            warn(
                f"RankSVM stopped with a duality gap of {found.duality_gap / found.objective:.2g} "
                f"of its objective, and tol is {self.tol:.2g}. Scale X, lower C or raise tol.",
                ConvergenceWarning,
            )
        return self

    def predict(self, X: Any) -> Floats:
        """Return the score of each row. Sort by it, with the highest first."""
        check_is_fitted(self)
        return self._evaluate(X, self.dual_coef_[:, None], self.intercept_)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> float:
        """Return the share of the pairs that the scores put in order. A tie counts as half."""
        f = self.predict(X)
        pairs = Pairs(*_check_grades(y, groups, sample_weight, len(f)))
        ranks = np.unique(f, return_inverse=True)[1].astype(np.float64)
        wrong = pairs.weight @ pairs.sums(ranks, 0.5, -0.5)[0].mean(axis=0)
        return float(1 - wrong / _require_pairs(pairs))

    @property
    def coef_(self) -> Floats:
        """The weight vector, for the linear kernel only."""
        check_is_fitted(self)
        if type(self.kernel_) is not Linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return (
            self.dual_coef_ @ self.support_vectors_
            if self._weights is None
            else self._weights[:, 0]
        )

    def _mercer_features(self) -> MercerFeatures:
        names = (*KernelExpansion._constraints, "n_landmarks", "random_state")
        mercer = MercerFeatures(center=True, **{name: getattr(self, name) for name in names})
        return mercer.set_output(transform="default")


def _check_grades(
    y: Any, groups: Any, sample_weight: Any, n_rows: int
) -> tuple[Floats, Indices, Floats]:
    y, weight = check_targets(y, n_rows), check_sample_weight(sample_weight, n_rows)
    try:
        codes = np.zeros(n_rows, np.intp) if groups is None else check_labels(groups, n_rows)[1]
    except ValueError as error:
        raise ValueError(f"groups needs a label for each row. Read as y: {error}") from error
    return y, codes, weight


def _require_pairs(pairs: Pairs) -> float:
    if not (total := pairs.total()) > 0:
        raise ValueError(
            "There is no pair to put in order: within each group, y has only one class. Some two "
            "rows of one group need different grades."
        )
    return total
