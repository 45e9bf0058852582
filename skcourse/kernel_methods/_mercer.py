"""Explicit features from the eigenvectors of a Gram matrix."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Matrix, Rows, count_rows, take_rows
from skcourse._utils.base import fitting
from skcourse._utils.copies import distinct_rows
from skcourse._utils.display import warn
from skcourse._utils.threads import blas_budget, progress_bar
from skcourse._utils.validation import check_sample_weight, require_finite
from skcourse.kernel_methods._eigen import signs_of_extremes
from skcourse.kernel_methods._nystrom import draw_landmarks
from skcourse.kernels import Kernel
from skcourse.kernels._base import Prepared
from skcourse.kernels._expansion import KernelExpansion, KernelLike, prepare_rows, require_symmetric
from skcourse.kernels._origin import shifted_features

# Shares of the Gram matrix's size: below one an eigenvalue is rounding, and beyond the other a
# negative one is not.
_NEGLIGIBLE = 1e-13
_REALLY_NEGATIVE = 1e-6
MAX_HELD_FEATURES = 2**28


@public
class MercerFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelExpansion):
    """The features √λ_k · φ_k(x) of Mercer's expansion, K(x, z) = Σ_k λ_k φ_k(x) φ_k(z).

    The λ_k and φ_k are the eigenvalues and eigenvectors of the Gram matrix of some landmark rows,
    extended to any x by φ_k(x) = Σ_i φ_k(x_i) K(x_i, x) / λ_k (the Nyström method). Inner products
    of the features equal the kernel wherever one of the two examples is a landmark, and
    approximate it elsewhere. A linear model on them thus stands in for a kernel one.

    Parameters
    ----------
    n_components : int, optional
        How many features to keep, largest λ first. By default, all whose λ is above rounding.
        Features beyond those are 0.
    kernel, degree, gamma, coef0
        The kernel, as in `SVC`.
    n_landmarks : int or None, default=1000
        From more distinct training rows than this, so many are drawn at random. None takes all.
    center : bool, default=False
        Whether to move the origin of the feature space to the mean of the training rows. With all
        of them as landmarks, that is kernel principal component analysis.
    random_state : int or RandomState, optional
        Draws the landmarks.
    verbose : bool, default=False
        Whether `fit` shows a progress bar.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components_,)
        The λ_k, in decreasing order.
    n_components_ : int
        The number of features.
    support_ : ndarray of shape (n_landmarks,)
        The training rows that are landmarks.
    support_vectors_ : array or sparse matrix of length n_landmarks
        Those rows themselves. It is empty for "precomputed".
    dual_coef_ : ndarray of shape (n_landmarks, n_components_)
        The features are ``kernel_(X, support_vectors_) @ dual_coef_ + intercept_``.
    intercept_ : ndarray of shape (n_components_,)
        It is 0 without `center`.
    kernel_ : Kernel, callable or "precomputed"
        The kernel that was used, with `gamma` worked out.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> from skcourse.kernel_methods import MercerFeatures
    >>> from skcourse.kernels import Spectrum
    >>> features = MercerFeatures(kernel=Spectrum(length=2)).fit_transform(["hello", "yellow"])
    >>> (features @ features.T).round(6)
    array([[4., 3.],
           [3., 5.]])
    """

    _constraints: ClassVar = {
        **KernelExpansion._constraints,
        "n_components": constraints.integer(1) | constraints.NONE,
        "n_landmarks": constraints.integer(1) | constraints.NONE,
        "center": constraints.BOOLEAN,
        "random_state": constraints.RANDOM_STATE,
        "verbose": constraints.VERBOSE,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        n_landmarks: int | None = 1000,
        center: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.center = center
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose the landmarks, and diagonalise their Gram matrix.

        Parameters
        ----------
        X : array-like, sparse matrix or list of objects, of length n_samples
            Whatever the kernel reads. For "precomputed", the square Gram matrix.
        y
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.

        Returns
        -------
        self
        """
        X = self._check_training(X)
        weight = check_sample_weight(sample_weight, count_rows(X))
        distinct = distinct_rows(X, np.zeros(len(weight)), weight)
        chosen = draw_landmarks(distinct.weight, self.n_landmarks, self.random_state)
        # A sample has been drawn by weight already.
        own_weight = distinct.weight if len(chosen) == len(distinct.first) else np.ones(len(chosen))
        kernel, support = self._settle_kernel(X, weight), distinct.first[chosen]
        everyone = prepare_rows(kernel, X, distinct.first) if self.center else None
        landmarks = take_rows(everyone, chosen) if self.center else prepare_rows(kernel, X, support)
        self._store_support(X, support, landmarks)
        with progress_bar(self.verbose, type(self).__name__) as (report,):
            self._fit_directions(kernel, landmarks, own_weight)
            report(0.5)
            self.intercept_ = np.zeros(self.n_components_)
            if self.center:
                self.intercept_ -= self._mean_features(kernel, landmarks, everyone, distinct.weight)
        return self

    def transform(self, X: Any) -> Floats:
        """Return the features of each example."""
        check_is_fitted(self)
        return self._evaluate(X, self.dual_coef_, self.intercept_)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _fit_directions(self, kernel: Kernel, landmarks: Prepared, weight: Floats) -> None:
        require_symmetric(kernel, landmarks)
        share = self.center * weight / weight.sum()
        kernel, landmarks, origin = shifted_features(kernel, landmarks, share)
        gram = require_finite(kernel.gram(landmarks, landmarks))
        values, coef = _principal_axes(gram, weight, bool(self.center))
        self.n_components_ = size = self.n_components or max(len(values), 1)
        self.eigenvalues_, self.dual_coef_ = np.zeros(size), np.zeros((len(gram), size))
        self.eigenvalues_[: len(values)] = values[:size]
        self.dual_coef_[:, : len(values)] = coef[:, :size]
        if origin is not None:
            self._weights = landmarks.T @ self.dual_coef_

    def _mean_features(
        self, kernel: Kernel, landmarks: Prepared, everyone: Prepared, weight: Floats
    ) -> Floats:
        share = weight / weight.sum()
        if self._weights is not None:
            features: Matrix = kernel.features(everyone)
            return share @ features @ self._weights
        return kernel.weighted_sum(landmarks, everyone, share) @ self.dual_coef_


def require_room(mercer: MercerFeatures, X: Rows, weight: Floats) -> None:
    """Refuse, before `mercer` is fitted, what `held_features` would refuse afterwards."""
    n_rows = count_rows(X)
    if n_rows * min(mercer.n_landmarks or n_rows, n_rows) > MAX_HELD_FEATURES:
        # The landmarks alone give the rank. Centring reads all rows, and lowers it by 1 at most.
        probe = clone(mercer).set_params(center=False).fit(X, sample_weight=weight)
        _check_size(n_rows, probe.n_components_ - mercer.center)


def held_features(mercer: MercerFeatures, X: Rows) -> Floats:
    """The features of `X`, for an estimator that holds them all while it fits."""
    _check_size(count_rows(X), mercer.n_components_)
    return mercer.transform(X)


def _check_size(n_rows: int, n_features: int) -> None:
    if n_rows * n_features > MAX_HELD_FEATURES:
        raise ValueError(
            f"The fit holds at most {MAX_HELD_FEATURES:,} feature values, and X needs "
            f"{n_rows:,} × {n_features:,}. Use a smaller n_landmarks."
        )


def _principal_axes(gram: Floats, weight: Floats, center: bool) -> tuple[Floats, Floats]:
    """The eigenvalues, and each axis in feature space as a unit combination of the rows."""
    roots, share = np.sqrt(weight), weight / weight.sum()
    size = np.abs(gram.diagonal()) @ weight
    if center:
        gram -= share @ gram
        gram -= (gram @ share)[:, None]
    gram *= roots[:, None]
    gram *= roots
    with blas_budget(len(gram) ** 3):
        values, vectors = np.linalg.eigh(gram)
    if values[0] < -_REALLY_NEGATIVE * max(size, values[-1]):
        warn(
            f"The kernel is not positive semi-definite on X: it has an eigenvalue of "
            f"{values[0]:.3g}. The features leave out its negative part, and do not reproduce it.",
        )
    kept = np.flatnonzero(values > _NEGLIGIBLE * max(size, values[-1]))[::-1]
    coef = roots[:, None] * vectors[:, kept] / np.sqrt(values[kept])
    if center:
        coef -= np.outer(share, coef.sum(axis=0))
    # An eigenvector's sign is arbitrary. Make each feature's most extreme value positive.
    coef *= signs_of_extremes(coef / weight[:, None])
    return values[kept], coef
