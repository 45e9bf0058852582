"""Kernel principal component analysis (Schölkopf, Smola and Müller, 1998)."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import linalg
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Rows, count_rows, to_dense
from skcourse._utils.base import fitting
from skcourse._utils.threads import blas_budget
from skcourse._utils.validation import check_vectors
from skcourse.kernel_methods._eigen import largest_eigenpairs, suits_lanczos
from skcourse.kernels import Kernel, Linear, Normalized
from skcourse.kernels._base import Prepared, require_finite
from skcourse.kernels._expansion import (
    KernelExpansion,
    KernelLike,
    as_kernel,
    centred_features,
    is_function,
    is_precomputed,
    require_symmetric,
    resolve_kernel,
)

MAX_DENSE_ROWS = 30_000
_ZERO, _REALLY_NEGATIVE = 1e-12, 1e-5  # as shares of the largest eigenvalue
_TOLERANCE = 1e-10
_STORED_MEGABYTES = 2000
_CHEAP_COLUMNS = 48  # with more, reading a stored value is faster than computing it


@public
class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelExpansion):
    """The directions of largest variance in a kernel's feature space.

    They are the leading eigenvectors of the centred Gram matrix. A few components of many rows are
    found from products with that matrix, which for a kernel on a few columns is never held.

    Parameters
    ----------
    n_components : int, optional
        By default, all that have a non-zero eigenvalue.
    kernel : str, Kernel or callable, default="linear"
        "linear", "poly", "rbf", "sigmoid", "cosine", "precomputed", or any `Kernel`. As in
        scikit-learn's class, a plain function takes two rows and returns a number.
    gamma : float, optional
        The scale in "rbf", "poly" and "sigmoid". By default 1 / n_features.
    degree, coef0 : float, default=3 and 1
        The power of "poly", and the constant in it and in "sigmoid".
    kernel_params : dict, optional
        Further arguments for a plain function.
    alpha : float, default=1.0
        The penalty of the regression behind `inverse_transform`.
    fit_inverse_transform : bool, default=False
        Whether to learn a way back from the components to the columns of X.
    eigen_solver : {"auto", "dense", "arpack", "randomized"}, default="auto"
        "dense" diagonalises the whole matrix. The others choose the faster exact method.
    tol : float, default=0
        The relative residual at which the iteration ends. 0 asks for ten digits.
    max_iter : int, optional
        The most passes over the kernel. By default 1000.
    iterated_power, random_state, copy_X
        Taken for compatibility. The result is not random, and the model has its own copy of X.
    remove_zero_eig : bool, default=False
        Whether to drop components with no variance, even if `n_components` asks for them.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        In decreasing order. Each is n times the variance along its component.
    eigenvectors_ : ndarray of shape (n_samples, n_components)
        Of unit length, with the largest entry of each positive.
    dual_coef_, X_transformed_fit_ : ndarray
        With `fit_inverse_transform`, that regression's coefficients and its training inputs.
    X_fit_ : array, sparse matrix or objects
        The training rows.
    gamma_ : float
        The gamma that was used.
    kernel_ : Kernel, callable or "precomputed"
        The kernel that was used.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> from skcourse.kernel_methods import KernelPCA
    >>> KernelPCA(1).fit_transform([[0, 0], [3, 4], [12, 16]]).round(2).ravel()
    array([-8.33, -3.33, 11.67])
    """

    _constraints: ClassVar = {
        **KernelExpansion._constraints,
        "n_components": constraints.integer(1) | constraints.NONE,
        "kernel": KernelExpansion._constraints["kernel"] | constraints.one_of("cosine"),
        "gamma": constraints.NON_NEGATIVE | constraints.NONE,
        "degree": constraints.NON_NEGATIVE,
        "kernel_params": constraints.instance_of(dict, "a dict") | constraints.NONE,
        "alpha": constraints.NON_NEGATIVE,
        "fit_inverse_transform": constraints.BOOLEAN,
        "eigen_solver": constraints.one_of("auto", "dense", "arpack", "randomized"),
        "tol": constraints.NON_NEGATIVE,
        "max_iter": constraints.integer(1) | constraints.NONE,
        "iterated_power": constraints.integer(0) | constraints.one_of("auto"),
        "remove_zero_eig": constraints.BOOLEAN,
        "random_state": constraints.RANDOM_STATE,
        "copy_X": constraints.BOOLEAN,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: KernelLike = "linear",
        gamma: Any = None,
        degree: Any = 3,
        coef0: float = 1,
        kernel_params: Mapping[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: int | np.random.RandomState | None = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components. `y` is ignored."""
        X = check_vectors(X, self) if is_function(self.kernel) else self._check_training(X)
        n_rows, kernel = count_rows(X), self._choose_kernel(X)
        self._store_support(X, np.arange(n_rows), None)
        self.X_fit_ = X.copy() if is_precomputed(self.kernel) else self.support_vectors_
        rows = self._just_prepared = kernel.prepare(X)

        kernel, rows, self._centre = centred_features(kernel, rows, np.full(n_rows, 1 / n_rows))
        values, vectors, self._means = self._diagonalise(kernel, rows)
        self._store_spectrum(values, vectors, np.abs(kernel.diagonal(rows)).max())
        if self._centre is not None:
            self._weights = rows.T @ self._axes()
        if self.fit_inverse_transform:
            self._fit_inverse(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Fit, and return the components of the training rows, which the eigenvectors give."""
        self.fit(X)
        return _like(X, self.eigenvectors_ * np.sqrt(self.eigenvalues_))

    def transform(self, X: Any) -> Floats:
        """Return the projection of each example on each component."""
        check_is_fitted(self)
        axes = self._axes()
        offset = self._means @ axes if self._weights is None else self._centre @ self._weights
        return _like(X, self._evaluate(X, axes, -offset))

    def inverse_transform(self, X: Any) -> Floats:
        """Return rows whose components are about `X`, by kernel ridge regression."""
        if not hasattr(self, "dual_coef_") or not self.fit_inverse_transform:
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        return _like(
            X, as_kernel(self.kernel_)(check_vectors(X), self.X_transformed_fit_) @ self.dual_coef_
        )

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _choose_kernel(self, X: Rows) -> Kernel:
        width = getattr(self, "n_features_in_", 1)
        self.gamma_ = 1 / width if self.gamma is None else self.gamma
        settings: dict[str, Any] = {
            "degree": self.degree,
            "gamma": self.gamma_,
            "coef0": self.coef0,
        }
        kernel: Any = self.kernel
        if is_function(kernel):
            kernel = partial(pairwise_kernels, metric=kernel, **self.kernel_params or {})
        elif kernel == "cosine":
            kernel = Normalized(Linear())
        elif kernel == "poly" and self.degree % 1:
            kernel = partial(pairwise_kernels, metric="poly", **settings)
        settings["degree"] = int(self.degree)
        self.kernel_ = resolve_kernel(kernel, X, np.empty(0), **settings)
        return as_kernel(self.kernel_)

    def _diagonalise(self, kernel: Kernel, rows: Prepared) -> tuple[Floats, Floats, Floats]:
        """The leading eigenpairs of the centred Gram matrix, and the mean of each row of K."""
        n = count_rows(rows)
        k = min(self.n_components or n, n)
        if type(kernel) is Linear and isinstance(rows, np.ndarray) and rows.shape[1] < min(n, 500):
            require_finite(kernel.diagonal(rows))
            with blas_budget(rows.size * rows.shape[1]):
                left, singular, _ = np.linalg.svd(rows, full_matrices=False)
            if k <= len(singular) or self.n_components is None:
                return singular[:k] ** 2, left[:, :k], np.zeros(n)
        if self.eigen_solver != "dense" and suits_lanczos(n, k):
            return self._by_lanczos(kernel, rows, k)
        if n > MAX_DENSE_ROWS:
            raise ValueError(
                f"Diagonalising the whole Gram matrix takes at most {MAX_DENSE_ROWS:,} rows, and X "
                f"has {n:,}. Use a small n_components with eigen_solver='auto', or MercerFeatures."
            )
        require_symmetric(kernel, rows)
        gram = require_finite(kernel.gram(rows, rows))
        means = gram.mean(axis=1)
        gram -= means - means.mean() / 2
        gram -= (means - means.mean() / 2)[:, None]
        method = {"driver": "evd"} if 4 * k > n else {"subset_by_index": (n - k, n - 1)}
        with blas_budget(n**3):
            values, vectors = linalg.eigh(gram.T, overwrite_a=True, check_finite=False, **method)
        return values[::-1][:k], vectors[:, ::-1][:, :k], means

    def _by_lanczos(self, kernel: Kernel, rows: Prepared, k: int) -> tuple[Floats, Floats, Floats]:
        n = count_rows(rows)
        require_symmetric(kernel, rows)
        is_narrow = (
            isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.shape[1] <= _CHEAP_COLUMNS
        )
        is_stored = not (kernel.is_cheap and is_narrow) and 8 * n * n <= _STORED_MEGABYTES * 2**20
        gram = require_finite(kernel.gram(rows, rows)) if is_stored else None

        def sums(columns: Floats) -> Floats:
            return (
                kernel.weighted_sum(rows, rows, columns) if gram is None else (columns.T @ gram).T
            )

        def centred(columns: Floats) -> Floats:
            images = sums(columns - columns.mean(axis=0))
            return images - images.mean(axis=0)

        means = sums(np.full((n, 1), 1 / n))[:, 0]
        with blas_budget(0 if gram is None else gram.size * k):
            tol, max_iter = max(self.tol, _TOLERANCE), self.max_iter or 1000
            values, vectors, converged = largest_eigenpairs(centred, n, k, tol, max_iter)
        if not converged:
            warnings.warn(
                f"KernelPCA did not converge in max_iter={max_iter} passes. Raise max_iter or tol, "
                "or use eigen_solver='dense'.",
                ConvergenceWarning,
                stacklevel=5,
            )
        return values, vectors, means

    def _store_spectrum(self, values: Floats, vectors: Floats, scale: float) -> None:
        rounding = 1e-15 * scale * len(vectors)
        if values[-1] < -max(_REALLY_NEGATIVE * values[0], 1e5 * rounding):
            raise ValueError(
                f"There are significant negative eigenvalues, down to {values[-1]:.3g}: the kernel "
                "is not positive semi-definite on X. Lower n_components, or use another kernel."
            )
        values = np.where(values > max(_ZERO * values[0], rounding), values, 0.0)
        kept = values > 0 if self.remove_zero_eig or self.n_components is None else slice(None)
        values, vectors = values[kept], vectors[:, kept]
        extreme = vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))]
        self.eigenvalues_, self.eigenvectors_ = values, vectors * np.sign(extreme)

    def _axes(self) -> Floats:
        """Each component as a unit combination of the rows in feature space, which sums to 0."""
        roots = np.sqrt(self.eigenvalues_)
        axes = self.eigenvectors_ / np.where(roots > 0, roots, np.inf)
        return axes - axes.mean(axis=0)

    def _fit_inverse(self, X: Rows) -> None:
        if is_precomputed(self.kernel) or np.ndim(X) != 2:
            raise ValueError(
                "Cannot fit_inverse_transform with a precomputed kernel, or one on objects: there "
                "are no columns to go back to."
            )
        self.X_transformed_fit_ = self.eigenvectors_ * np.sqrt(self.eigenvalues_)
        gram = as_kernel(self.kernel_)(self.X_transformed_fit_)
        gram.flat[:: len(gram) + 1] += self.alpha
        with blas_budget(len(gram) ** 3):
            self.dual_coef_ = linalg.solve(gram, to_dense(X), assume_a="pos", overwrite_a=True)


def _like(X: Any, values: Floats) -> Any:
    """The work is done in float64, and as in scikit-learn float32 goes out where it came in."""
    return values.astype(np.float32) if getattr(X, "dtype", None) == np.float32 else values
