"""The kernel perceptron.

The rule in dual form: whenever t_i · f(x_i) ≤ 0, add t_i to the coefficient c_i.
Here f(x) = Σ_i c_i (K(x_i, x) + 1), where the 1 carries the bias. Every row's value of f is kept up
to date, so a visit without a mistake costs nothing, and a mistake costs one row of the Gram matrix.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from skcourse._native.linear import dual_perceptron_epoch
from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Rows, as_float64, count_rows, slices, take_rows
from skcourse._utils.base import fitting
from skcourse._utils.descent import SampleOrder, sample_order
from skcourse._utils.display import warn
from skcourse._utils.threads import Report, checkpoint, progress_bar
from skcourse._utils.validation import require_finite, signs, weighted_classes
from skcourse.kernels import Kernel
from skcourse.kernels._base import Prepared
from skcourse.kernels._expansion import (
    KernelExpansion,
    KernelLike,
    StoredKernel,
    expand,
    prepare_rows,
    require_symmetric,
)

# A cheap kernel repays storing only on few rows: most of them never cause a mistake.
_CHEAP_MEGABYTES = 32

_BLOCK = 256
_STORED_BLOCK = 4096


@public
class KernelPerceptronClassifier(ClassifierMixin, KernelExpansion):
    """The perceptron in dual form: f(x) = Σ α_i t_i K(x_i, x) + b, with targets t = ±1.

    Whenever t_i · f(x_i) ≤ 0, it adds 1 to α_i and t_i to b, so α_i counts the mistakes on row i
    and tells how hard that row is. With the linear kernel it makes the very updates of
    `PerceptronClassifier`. More than two classes get one perceptron each, against the rest.

    Training ends after a whole epoch without a mistake. If `max_iter` epochs bring none, `fit`
    issues a `ConvergenceWarning`.

    `skcourse.textbook.perceptron` stores w, which needs explicit features. This class stores how
    often each row was added to w, so that any kernel will do.

    Parameters
    ----------
    kernel, degree, gamma, coef0
        The kernel, as in `SVC`.
    fit_intercept : bool, default=True
        Whether to learn b, or hold it at 0.
    max_iter : int, default=1000
        The most epochs.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new random order, or in the given one.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows.
    cache_size : float, default=200
        The most megabytes to spend on keeping the Gram matrix.
    random_state : int or RandomState, optional
        The source of the shuffling.
    verbose : bool, default=False
        Whether to show a progress bar.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    mistakes_ : ndarray of shape (n_samples,) or (n_classes, n_samples)
        The mistakes on each training row. With `shuffle`, those on equal rows of numbers all count
        for the first.
    n_mistakes_ : int
        Their total.
    mistake_curve_ : ndarray of shape (n_iter_, 1) or (n_iter_, n_classes)
        The mistakes of each epoch and output.
    support_ : ndarray of shape (n_SV,)
        The training rows that caused a mistake. Prediction uses no others.
    support_vectors_ : array or sparse matrix of length n_SV
        Those rows themselves. It is empty for "precomputed".
    dual_coef_ : ndarray of shape (1, n_SV) or (n_classes, n_SV)
        α_i · t_i for each.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        b for each output.
    converged_ : bool
        Whether the last epoch had no mistake.
    n_iter_ : int
        The number of epochs, with that last one.
    kernel_ : Kernel, callable or "precomputed"
        The kernel that was used, with `gamma` worked out.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> from skcourse.kernel_methods import KernelPerceptronClassifier
    >>> from skcourse.kernels import Linear
    >>> X, xor = [[-1, -1], [-1, 1], [1, -1], [1, 1]], [0, 1, 1, 0]
    >>> model = KernelPerceptronClassifier(kernel=Linear() ** 2, shuffle=False).fit(X, xor)
    >>> print(model.predict(X), model.mistakes_)
    [0 1 1 0] [1 1 0 0]
    """

    _constraints: ClassVar = {
        **KernelExpansion._constraints,
        "fit_intercept": constraints.BOOLEAN,
        "max_iter": constraints.integer(1),
        "shuffle": constraints.BOOLEAN,
        "class_weight": constraints.CLASS_WEIGHT,
        "cache_size": constraints.POSITIVE,
        "random_state": constraints.RANDOM_STATE,
        "verbose": constraints.VERBOSE,
    }

    def __init__(
        self,
        *,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        shuffle: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        cache_size: float = 200,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.class_weight = class_weight
        self.cache_size = cache_size
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Correct mistakes until an epoch has none.

        Parameters
        ----------
        X : array-like, sparse matrix or list of objects, of length n_samples
            Whatever the kernel reads. For "precomputed", the square Gram matrix.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), optional
            As in `PerceptronClassifier`: a row of weight k is visited k times in each epoch.

        Returns
        -------
        self
        """
        X = self._check_training(X)
        labels = weighted_classes(y, count_rows(X), sample_weight, self.class_weight, at_least=2)
        self.classes_, targets = labels.classes, signs(labels.codes, len(labels.classes))
        random = check_random_state(self.random_state) if self.shuffle else None
        visits = sample_order(X, targets, labels.combined, random)
        rows, places = np.unique(visits.rows, return_inverse=True)
        kernel = self._settle_kernel(X, labels.weight)
        prepared = prepare_rows(kernel, X, rows)
        learner = self._learner(kernel, prepared, as_float64(targets[rows].T))
        with progress_bar(self.verbose, type(self).__name__) as (report,):
            epochs = SampleOrder(places, visits.steps, visits.seed).epochs()
            self.mistake_curve_ = learner.learn(epochs, self.max_iter, report)
        self._store(X, rows, prepared, learner)
        if not self.converged_:
            self._warn()
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return f(x): a column for each class, or one value that favours ``classes_[1]``."""
        check_is_fitted(self)
        scores = self._evaluate(X, self.dual_coef_.T, self.intercept_)
        return scores if len(self.classes_) > 2 else scores[:, 0]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the largest f(x) for each row."""
        scores = self.decision_function(X)
        winners = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.intp)
        return self.classes_[winners]

    def _learner(self, kernel: Kernel, rows: Prepared, signs: Floats) -> DualPerceptron:
        require_symmetric(kernel, rows)
        megabytes = min(self.cache_size, _CHEAP_MEGABYTES) if kernel.is_cheap else self.cache_size
        gram = None
        if 8 * count_rows(rows) ** 2 <= megabytes * 2**20:
            gram = as_float64(require_finite(kernel.gram(rows, rows)))
            kernel, rows = StoredKernel(), StoredKernel().prepare(gram)
        return DualPerceptron(kernel, rows, signs, float(self.fit_intercept), gram)

    def _store(self, X: Rows, rows: Indices, prepared: Prepared, learner: DualPerceptron) -> None:
        used = np.flatnonzero(learner.mistakes.any(axis=0))
        self._store_support(X, rows[used], take_rows(prepared, used))
        self.dual_coef_ = learner.coef[:, used]
        self.intercept_ = learner.bias_input * self.dual_coef_.sum(axis=1)
        mistakes = np.zeros((len(learner.coef), count_rows(X)), np.intp)
        mistakes[:, rows] = learner.mistakes
        self.mistakes_ = mistakes if len(mistakes) > 1 else mistakes[0]
        self.n_mistakes_, self.n_iter_ = int(mistakes.sum()), len(self.mistake_curve_)
        self.converged_ = not self.mistake_curve_[-1].any()

    def _warn(self) -> None:
        warn(
            f"The kernel perceptron still made {self.mistake_curve_[-1].sum()} mistakes in epoch "
            f"{self.n_iter_}, so this kernel may not separate the classes. Raise max_iter, choose "
            "a richer kernel, or use SVC, which tolerates overlap.",
            ConvergenceWarning,
        )


@dataclass
class DualPerceptron:
    """The arrays have a row for each output, and a column for each training row."""

    kernel: Kernel
    rows: Prepared
    signs: Floats
    bias_input: float  # 1, or 0 without an intercept
    gram: Floats | None  # the whole Gram matrix, where it is kept

    def __post_init__(self) -> None:
        self.coef, self.scores = np.zeros((2, *self.signs.shape))
        self.mistakes = np.zeros(self.signs.shape, np.intp)

    def learn(
        self, epochs: Iterator[tuple[Indices, Floats]], max_iter: int, report: Report
    ) -> Indices:
        """Sweep until an epoch has no mistake. Return those of each epoch and output."""
        curve = []
        for order, steps in islice(epochs, max_iter):
            before = self.mistakes.sum(axis=1)
            if not self._errs(slice(None)):
                # Running sums drift, so the verdict is left to fresh ones.
                support = np.flatnonzero(self.coef.any(axis=0))
                self.scores = self._sums(support, self.coef[:, support])
            self._epoch(order, steps)
            require_finite(self.scores)
            curve.append(self.mistakes.sum(axis=1) - before)
            report(len(curve) / max_iter)
            if not curve[-1].any():
                break
        return np.array(curve)

    def _errs(self, rows: Indices | slice) -> bool:
        return bool((self.signs[:, rows] * self.scores[:, rows] <= 0).any())

    def _epoch(self, order: Indices, steps: Floats) -> None:
        for part in slices(len(order), _BLOCK if self.gram is None else _STORED_BLOCK):
            checkpoint()
            if self.gram is not None:
                state = self.signs, self.scores, self.coef, self.mistakes
                dual_perceptron_epoch(self.gram, self.bias_input, order[part], steps[part], *state)
            elif self._errs(order[part]):
                self._sweep_block(order[part], steps[part])

    def _sweep_block(self, visits: Indices, steps: Floats) -> None:
        """Run the rule among a few rows, and then tell the others of all its changes at once."""
        members, order = np.unique(visits, return_inverse=True)
        block = take_rows(self.rows, members)
        signs, scores = self.signs.take(members, axis=1), self.scores.take(members, axis=1)
        change, mistakes = np.zeros(signs.shape), np.zeros(signs.shape, np.intp)
        gram = as_float64(self.kernel.gram(block, block))
        dual_perceptron_epoch(gram, self.bias_input, order, steps, signs, scores, change, mistakes)
        self.coef[:, members] += change
        self.mistakes[:, members] += mistakes
        moved = np.flatnonzero(mistakes.any(axis=0))
        self.scores += self._sums(members[moved], change[:, moved])

    def _sums(self, support: Indices, coef: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            sums = expand(self.kernel, self.rows, take_rows(self.rows, support), coef.T)
        return as_float64(require_finite(sums + self.bias_input * coef.sum(axis=1)).T)
