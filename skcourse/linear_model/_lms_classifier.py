"""Least-squares classification by gradient descent."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices
from skcourse._utils.base import fitting
from skcourse._utils.validation import (
    check_labels,
    check_sample_weight,
    check_vectors,
    class_weights,
    signs,
)
from skcourse.linear_model._base import LinearClassifier, Training
from skcourse.linear_model._lms import LeastMeanSquares


@public
class LMSClassifier(LinearClassifier, LeastMeanSquares):
    """Least mean squares on targets of ±1, also known as the delta rule or Adaline.

    Descends the loss of `LMSRegressor`, with the target +1 for one class and −1 for the rest. Its
    minimum is that of `TikhonovClassifier` with the same `alpha`. Unlike the perceptron it
    converges on classes that overlap, and may misplace a row of classes that do not.

    By default it descends on all rows at once with momentum, where `skcourse.textbook.lms` steps
    after each row and needs a tuned step size. `LMSRegressor` lists the settings that give the
    textbook's steps.

    Parameters
    ----------
    alpha, fit_intercept, standardize, batch_size
        The loss and the kind of descent, as in `LMSRegressor`.
    learning_rate, learning_rate_init, power_t, decay_epochs, momentum, nesterovs_momentum
        The steps, as in `LMSRegressor`.
    max_iter, tol, n_iter_no_change, relative_tol, error_tol, pattern_tol
        When to stop, as in `LMSRegressor`.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows. "balanced" gives the classes equal totals.
    shuffle, warm_start, random_state, verbose, n_jobs
        As in `LMSRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        w for each output.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        b for each output.
    loss_curve_, error_curve_, loss_, learning_rate_init_, stop_reason_, n_iter_, t_
        As in `LMSRegressor`.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> from skcourse.linear_model import LMSClassifier
    >>> X, y = [[1], [2], [3], [4], [30]], ["-", "-", "+", "+", "+"]
    >>> print(LMSClassifier().fit(X, y).score(X, y))
    0.8
    """

    _constraints: ClassVar = {
        **LeastMeanSquares._constraints,
        "class_weight": constraints.CLASS_WEIGHT,
    }

    def __init__(
        self,
        alpha: float = 0.0,
        *,
        fit_intercept: bool = True,
        standardize: bool = True,
        batch_size: int | str = "auto",
        learning_rate: str = "auto",
        learning_rate_init: float | str = "auto",
        power_t: float = 0.5,
        decay_epochs: int = 200,
        momentum: float | str = "auto",
        nesterovs_momentum: bool = True,
        max_iter: int | str = "auto",
        tol: float | str | None = "auto",
        n_iter_no_change: int = 5,
        relative_tol: float | None = None,
        error_tol: float | None = None,
        pattern_tol: float | None = None,
        shuffle: bool = True,
        warm_start: bool = False,
        class_weight: dict[Any, float] | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.decay_epochs = decay_epochs
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.relative_tol = relative_tol
        self.error_tol = error_tol
        self.pattern_tol = pattern_tol
        self.shuffle = shuffle
        self.warm_start = warm_start
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @fitting
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Run one epoch on these rows, as `LMSRegressor.partial_fit` does.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        classes : array-like of shape (n_classes,), optional
            Every label that the stream will hold. The first call needs it.

        Returns
        -------
        self
        """
        is_first = not hasattr(self, "coef_")
        X = check_vectors(X, self, reset=is_first)
        self.classes_ = self._stream_classes(classes, is_first)
        codes = self._codes(y, X.shape[0])
        weight = self._stream_weight(codes, check_sample_weight(sample_weight, len(codes)))
        if weight.any():
            self._learn_more(Training.of(X, signs(codes, len(self.classes_)), weight))
        elif is_first:
            raise ValueError("class_weight gives every row of this first call a weight of zero.")
        return self

    def _stream_classes(self, classes: Any, is_first: bool) -> NDArray[Any]:
        if classes is None:
            if is_first:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            return self.classes_
        classes = check_labels(classes, len(classes))[0]
        if not is_first and classes.tolist() != self.classes_.tolist():
            raise ValueError(
                f"classes is {classes.tolist()}, and the model has {self.classes_.tolist()}."
            )
        if len(classes) < 2:
            raise ValueError(f"classes needs at least 2 labels. Got 1 class: {classes.tolist()}.")
        return classes

    def _codes(self, y: Any, n_rows: int) -> Indices:
        present, codes = check_labels(y, n_rows)
        known = self.classes_.tolist()
        if unknown := [label for label in present.tolist() if label not in known]:
            raise ValueError(f"y holds {unknown}, and the classes are {known}.")
        return np.array([known.index(label) for label in present.tolist()])[codes]

    def _stream_weight(self, codes: Indices, weight: Floats) -> Floats:
        if self.class_weight == "balanced":
            raise ValueError(
                'partial_fit cannot take class_weight="balanced", because one call does not show '
                "the whole stream. Use a dict, such as one from sklearn.utils.compute_class_weight."
            )
        return weight * class_weights(self.class_weight, self.classes_, codes, weight)[codes]
