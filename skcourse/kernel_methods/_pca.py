"""Kernel principal component analysis (Schölkopf, Smola and Müller, 1998)."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from scipy import linalg, sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Matrix, Rows, count_rows, take_rows, to_dense
from skcourse._utils.base import fitting
from skcourse._utils.cholesky import cholesky
from skcourse._utils.display import warn
from skcourse._utils.pairwise import squared_norms, used_columns
from skcourse._utils.threads import blas_budget, thread_budget
from skcourse._utils.validation import check_vectors, require_finite
from skcourse.kernel_methods import _eigen as eigen
from skcourse.kernels import RBF, Kernel, Linear, Normalized
from skcourse.kernels._base import Prepared
from skcourse.kernels._expansion import (
    FunctionKernel,
    KernelExpansion,
    KernelLike,
    as_kernel,
    check_examples,
    expand,
    is_function,
    is_precomputed,
    require_symmetric,
    resolve_kernel,
    working_form,
)
from skcourse.kernels._origin import shifted_features
from skcourse.kernels._vectors import gamma_for

MAX_DENSE_ROWS = 30_000
# Shares of the largest eigenvalue, as in scikit-learn.
_ZERO, _ZERO_IN_FLOAT32 = 1e-12, 2e-7
_NEGATIVE, _NEGATIVE_IN_FLOAT32 = 1e-5, 5e-3
_TOLERANCE, _MAX_ITER = 1e-10, 1000
_STORED_MEGABYTES = 2000
_CHEAP_COLUMNS = 48  # with more, reading a stored value is faster than computing it
_FEW_COMPONENTS = 20  # with more, the blocks of the Lanczos method cost more than they save
_WIDE = 256  # columns
_FEWEST_STREAMED_ROWS = 2000  # a smaller matrix is read from the processor's cache
_MOST_TRIANGLE_ROWS = 8000  # 256 MB

# The leading eigenvalues, their vectors, and the largest K(x, x).
Eigenpairs: TypeAlias = tuple[Floats, Floats, float]


def choose_route(
    kernel: Kernel, rows: Prepared, n: int, n_components: int | None, may_iterate: bool
) -> str:
    """The way to the eigenvectors of n rows, of which `rows` may be only the first.

    - "features": the singular vectors of a table with fewer columns than rows.
    - "arpack": products with a sparse table and its transpose.
    - "lanczos": products with a Gram matrix that is computed anew for each.
    - "triangle": the same, with its lower triangle stored.
    - "gram": the Gram matrix, held whole.
    """
    k = min(n_components or n, n)
    width = rows.shape[1] if isinstance(rows, np.ndarray) and rows.ndim == 2 else np.inf
    is_linear, most_vectors = type(kernel) is Linear, MAX_DENSE_ROWS**2 / n
    if is_linear and width < n and (k <= width or n_components is None):
        return "features"
    is_sparse = is_linear and sparse.issparse(rows)
    if may_iterate and is_sparse and eigen.suits_arpack(n, k) and 4 * k <= most_vectors:
        return "arpack"
    is_quick = kernel.is_cheap and width <= _CHEAP_COLUMNS and n >= _FEWEST_STREAMED_ROWS
    is_large = 8 * n * n > _STORED_MEGABYTES * 2**20
    if isinstance(kernel, FunctionKernel):  # too slow to call again, if that can be helped
        is_large = n > MAX_DENSE_ROWS
    wants_products = is_large or (is_quick and k <= _FEW_COMPONENTS)
    if may_iterate and wants_products and eigen.lanczos_vectors(k) <= min(n, most_vectors):
        return "triangle" if n <= _MOST_TRIANGLE_ROWS else "lanczos"
    if n > MAX_DENSE_ROWS:
        raise ValueError(
            f"KernelPCA holds no more numbers than the Gram matrix of at most {MAX_DENSE_ROWS:,} "
            f"rows, and {k:,} components of {n:,} rows need more. Use a small n_components with "
            "eigen_solver='auto', or MercerFeatures."
        )
    return "gram"


class _UnlessFittedWithout:
    """Hides `inverse_transform` from `hasattr` after a fit that did not learn it.

    Unlike `available_if`, it raises the `NotFittedError` that scikit-learn's class does.
    """

    def __init__(self, method: Callable[..., Any]) -> None:
        self.method = method

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if hasattr(model, "eigenvalues_") and not hasattr(model, "dual_coef_"):
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        return self.method.__get__(model, owner)


@public
class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelExpansion):
    """The directions of largest variance in a kernel's feature space.

    They are the leading eigenvectors of the centred Gram matrix. A few components of many rows are
    found from products with that matrix. For a kernel on a few columns, at most 256 MB of it are
    held.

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
        The relative residual at which the iteration ends. 0 asks for at least ten digits.
    max_iter : int, optional
        The most iterations, by default 1000. If they run out, a matrix that is held is diagonalised
        whole, and otherwise there is a warning.
    iterated_power, random_state, copy_X
        Taken for compatibility. The result is not random, and the model has its own copy of X. A
        generator moves on as far as scikit-learn's class would move it.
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
        # A matrix that was rounded to float32 has eigenvalues that are only noise.
        zero = _ZERO_IN_FLOAT32 if is_precomputed(self.kernel) and _is_single(X) else _ZERO
        negative = _NEGATIVE_IN_FLOAT32 if _is_single(X) else _NEGATIVE
        given = (
            check_vectors(X, self)
            if is_function(self.kernel)
            else check_examples(X, self.kernel, self, reset=True)
        )
        X = working_form(given, self.kernel)
        n_rows, kernel = count_rows(X), self._choose_kernel(X)
        self._check_limits(kernel, X)
        self._draw_as_built_in(n_rows)
        self._store_support(X, np.arange(n_rows), None)
        is_matrix = is_precomputed(self.kernel)
        self.X_fit_ = given.copy() if is_matrix or X is not given else self.support_vectors_
        rows = self._just_prepared = kernel.prepare(
            _symmetric(X) if is_matrix else self.support_vectors_
        )

        kernel, rows, self._centre = shifted_features(kernel, rows, np.full(n_rows, 1 / n_rows))
        self._store_spectrum(*self._diagonalise(kernel, rows), zero, negative)
        if self._centre is not None:
            self._weights = rows.T @ self._axes()
            self._centre = self._centre + rows.mean(axis=0)  # sparse rows were only shifted
        for stale in ("dual_coef_", "X_transformed_fit_"):
            self.__dict__.pop(stale, None)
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

    @_UnlessFittedWithout
    def inverse_transform(self, X: Any) -> Floats:
        """Return rows whose components are about `X`, by kernel ridge regression."""
        check_is_fitted(self)
        given, X, kernel = X, to_dense(check_vectors(X)), as_kernel(self.kernel_)
        if X.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {X.shape[1]} columns, and the model has {self._n_features_out} components."
            )
        with thread_budget(self.n_jobs):
            queries, support = kernel.prepare(X), kernel.prepare(self.X_transformed_fit_)
            return _like(given, require_finite(expand(kernel, queries, support, self.dual_coef_)))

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

    def _check_limits(self, kernel: Kernel, X: Rows) -> None:
        if self.fit_inverse_transform and (is_precomputed(self.kernel) or np.ndim(X) != 2):
            raise ValueError(
                "Cannot fit_inverse_transform with a precomputed kernel, or one on objects: there "
                "are no columns to go back to."
            )
        if (n := count_rows(X)) <= MAX_DENSE_ROWS:
            return
        if self.fit_inverse_transform:
            raise ValueError(
                f"fit_inverse_transform takes at most {MAX_DENSE_ROWS:,} rows. Use "
                "KernelTikhonovRegressor with n_landmarks to map the components back."
            )
        # Preparing all the objects takes long, and one shows whether there is a route.
        one = self._simplest_form(kernel, kernel.prepare(take_rows(X, slice(1))))
        choose_route(*one, n, self.n_components, self.eigen_solver != "dense")

    def _draw_as_built_in(self, n: int) -> None:
        """Take the numbers that scikit-learn's solver would, so that later draws are the same."""
        k, random = min(self.n_components or n, n), check_random_state(self.random_state)
        if self.eigen_solver == "randomized":
            for _ in range(k + 10):
                random.normal(size=n)
        elif self.eigen_solver == "arpack" or (self.eigen_solver == "auto" and n > 200 and k < 10):
            random.uniform(size=n)

    def _simplest_form(self, kernel: Kernel, rows: Prepared) -> tuple[Kernel, Prepared]:
        """The linear kernel on explicit features, where there are any."""
        if isinstance(self.kernel, str) and self.kernel == "cosine":  # linear on unit rows
            kernel, rows = (
                Linear(),
                sparse.diags_array(rows.second, format="csr") @ _narrow(rows.first),
            )
        features = kernel.features(rows)
        return (kernel, rows) if features is None else (Linear(), _narrow(features))

    def _diagonalise(self, kernel: Kernel, rows: Prepared) -> Eigenpairs:
        """Those of the centred Gram matrix. Each way to them also stores the row means of K."""
        n, (kernel, rows) = count_rows(rows), self._simplest_form(kernel, rows)
        k = min(self.n_components or n, n)
        route = choose_route(kernel, rows, n, self.n_components, self.eigen_solver != "dense")
        if route == "features":
            return self._from_features(rows, k)
        if route == "gram":
            return self._from_gram(kernel, rows, k)
        return self._from_products(kernel, rows, k, route)

    def _of_stored(self, matrix: Floats, k: int) -> tuple[Floats, Floats]:
        if self.eigen_solver == "dense":
            return eigen.by_lapack(matrix, k)
        return eigen.of_stored(matrix, k, self.tol, self.max_iter or _MAX_ITER)

    def _from_features(self, rows: Floats, k: int) -> Eigenpairs:
        """With fewer columns than rows, this is ordinary PCA."""
        scale, mean = require_finite(Linear().diagonal(rows)).max(), rows.mean(axis=0)
        self._means = np.einsum("ij,j->i", rows, mean)
        centred = rows - mean  # even if they were centred, or the mean's rounding is a component
        with blas_budget(centred.size * centred.shape[1]):
            if 2 * k < centred.shape[1]:
                centred = (
                    centred @ self._of_stored(require_finite(_inner_products(centred.T)), k)[1]
                )
            left, singular, _ = np.linalg.svd(centred, full_matrices=False)
        return singular[:k] ** 2, left[:, :k], scale

    def _from_gram(self, kernel: Kernel, rows: Prepared, k: int) -> Eigenpairs:
        # Given one argument, `pairwise_kernels` calls a plain function for only half of the pairs.
        gram = self.kernel_(rows) if isinstance(self.kernel_, partial) else _gram(kernel, rows)
        with np.errstate(over="ignore", invalid="ignore"):
            self._means, scale = require_finite(gram.mean(axis=1)), np.abs(gram.diagonal()).max()
        halves = self._means - self._means.mean() / 2
        gram -= halves
        gram -= halves[:, None]
        return *self._of_stored(gram, k), scale

    def _from_products(self, kernel: Kernel, rows: Prepared, k: int, route: str) -> Eigenpairs:
        n, max_iter = count_rows(rows), self.max_iter or _MAX_ITER
        require_symmetric(kernel, rows)
        scale = np.abs(require_finite(kernel.diagonal(rows))).max() or 1.0
        times: Callable[[Floats], Floats] = partial(kernel.weighted_sum, rows, rows)
        if route == "triangle":
            times = eigen.LowerTriangle(
                n, lambda *parts: kernel.gram(*(take_rows(rows, part) for part in parts))
            )

        def centred(columns: Floats) -> Floats:
            images = times(columns - columns.mean(axis=0))
            return (images - images.mean(axis=0)) / scale

        self._means = times(np.full(n, 1 / n))
        with blas_budget(0):  # or its threads would spin during the passes
            if route == "arpack" and (found := eigen.by_arpack(centred, n, k, self.tol, max_iter)):
                return scale * found[0], found[1], scale
            tol = max(self.tol, _TOLERANCE)
            values, vectors, converged = eigen.by_block_lanczos(centred, n, k, tol, max_iter)
        if not converged:
            warn(
                f"KernelPCA did not converge in max_iter={max_iter} passes. Raise max_iter or tol, "
                "or use eigen_solver='dense'.",
                ConvergenceWarning,
            )
        return scale * values, vectors, scale

    def _store_spectrum(
        self, values: Floats, vectors: Floats, scale: float, zero: float, negative: float
    ) -> None:
        rounding = 1e-15 * scale * len(vectors)
        if values[-1] < -max(negative * values[0], 1e5 * rounding):
            raise ValueError(
                f"There are significant negative eigenvalues, down to {values[-1]:.3g}: the kernel "
                "is not positive semi-definite on X. Lower n_components, or use another kernel."
            )
        values = np.where(values > max(zero * values[0], rounding), values, 0.0)
        kept = values > 0 if self.remove_zero_eig or self.n_components is None else slice(None)
        values, vectors = values[kept], vectors[:, kept]
        self.eigenvalues_, self.eigenvectors_ = values, vectors * eigen.signs_of_extremes(vectors)

    def _axes(self) -> Floats:
        """Each component as a unit combination of the rows in feature space, which sums to 0."""
        roots = np.sqrt(self.eigenvalues_)
        axes = self.eigenvectors_ / np.where(roots > 0, roots, np.inf)
        return axes - axes.mean(axis=0)

    def _fit_inverse(self, X: Rows) -> None:
        if not self._n_features_out:
            raise ValueError("Cannot fit_inverse_transform: no component has any variance.")
        self.X_transformed_fit_ = self.eigenvectors_ * np.sqrt(self.eigenvalues_)
        kernel = as_kernel(self.kernel_)
        scores = kernel.prepare(self.X_transformed_fit_)
        try:
            factor = cholesky(require_finite(kernel.gram(scores, scores)), self.alpha)
        except np.linalg.LinAlgError:
            raise np.linalg.LinAlgError(
                f"With alpha={self.alpha:g}, the Gram matrix of the components plus alpha·I is not "
                "positive definite, so there is no inverse transform. Raise alpha, or scale X."
            ) from None
        with blas_budget(factor.size * X.shape[1]):
            self.dual_coef_ = linalg.cho_solve((factor.T, False), to_dense(X), check_finite=False)


def _narrow(table: Matrix) -> Matrix:
    return used_columns(table)[0] if sparse.issparse(table) else table


def _symmetric(gram: Floats) -> Floats:
    """Each eigensolver would read another part of a matrix that is not symmetric."""
    if linalg.issymmetric(gram):
        return gram
    mean = gram / 2
    mean += gram.T / 2
    if np.abs(gram - mean).max() > 1e-4 * np.abs(gram).max():
        warn("The precomputed kernel is not symmetric, so K(x, z) and K(z, x) are averaged.")
    return mean


def _gram(kernel: Kernel, rows: Prepared) -> Floats:
    """For many columns, BLAS's symmetric product is quicker than a kernel's own tiles."""
    if type(kernel) in (Linear, RBF) and isinstance(rows, np.ndarray) and rows.shape[1] >= _WIDE:
        with blas_budget(rows.size * len(rows)), np.errstate(over="ignore", invalid="ignore"):
            if not isinstance(kernel, RBF):
                return _inner_products(rows)
            gamma, norms = gamma_for(kernel.gamma, rows), squared_norms(rows)
            if gamma * norms.max() < 10:  # or ‖x‖² − 2x·z + ‖z‖² would lose digits
                gram = _inner_products(rows)
                gram -= norms / 2
                gram -= norms[:, None] / 2
                return np.exp(np.multiply(gram, 2 * gamma, out=gram), out=gram)
    require_symmetric(kernel, rows)
    return kernel.gram(rows, rows)


def _inner_products(rows: Floats) -> Floats:
    """By SciPy's BLAS, which the eigensolvers use. NumPy's threads would spin and slow them."""
    is_turned = rows.flags.c_contiguous
    upper = linalg.blas.dsyrk(1.0, rows.T if is_turned else rows, trans=is_turned)
    upper += np.triu(upper, 1).T
    return upper.T


def _like(X: Any, values: Floats) -> Any:
    """The work is done in float64, and as in scikit-learn float32 goes out where it came in."""
    return values.astype(np.float32) if _is_single(X) else values


def _is_single(X: Any) -> bool:
    dtypes = getattr(X, "dtypes", [None]) if hasattr(X, "columns") else [getattr(X, "dtype", None)]
    return all(str(dtype).lower() == "float32" for dtype in dtypes)
