"""An estimator's `kernel` parameter: a name, a `Kernel`, a function, or "precomputed"."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags

from skcourse._core import parameters as rules
from skcourse._core.inputs import check_objects, check_vectors, holds_vectors
from skcourse._core.rows import count_rows, dense_if_cheaper, take_rows
from skcourse._core.types import Floats, Indices, Matrix, Rows
from skcourse.kernels._adapters import FunctionKernel, StoredKernel
from skcourse.kernels._base import KERNEL, Kernel, Prepared
from skcourse.kernels._inner_product import Linear, Polynomial, Sigmoid
from skcourse.kernels._radial import RBF

KernelLike: TypeAlias = str | Kernel | Callable[[Any, Any], Any]

KERNEL_RULES = {
    "kernel": rules.one_of("linear", "poly", "rbf", "sigmoid", "precomputed")
    | KERNEL
    | rules.CALLABLE,
    "degree": rules.integer(0),
    "gamma": rules.one_of("scale", "auto") | rules.NON_NEGATIVE,
    "coef0": rules.FINITE,
}

_SYMMETRY_SAMPLE = 32


def is_precomputed(kernel: KernelLike) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def is_function(kernel: KernelLike) -> bool:
    return not isinstance(kernel, str | Kernel)


def with_input_tags(tags: Tags, kernel: KernelLike) -> Tags:
    """Declare in `tags` the kind of input that `kernel` reads."""
    is_matrix = is_precomputed(kernel)
    reads_objects = isinstance(kernel, Kernel) and not kernel.requires_vector_input
    tags.input_tags.pairwise, tags.input_tags.sparse = is_matrix, not is_matrix
    tags.input_tags.string = tags.input_tags.one_d_array = reads_objects
    return tags


def check_examples(X: Any, kernel: KernelLike, estimator: BaseEstimator, *, reset: bool) -> Rows:
    """Validate `X` as the kind of input that `kernel` reads."""
    if isinstance(kernel, Kernel):
        if reset:
            kernel._check_parameters()
        if not kernel.requires_vector_input:
            return check_objects(X, estimator, reset=reset)
    elif is_function(kernel):
        # A function may rely on pandas column names or on integer dtypes, so both are kept.
        wants_array = not hasattr(X, "iloc") and not sparse.issparse(X) and holds_vectors(X)
        table = np.asarray(X) if wants_array else X
        checked = check_objects(X if hasattr(X, "columns") else table, estimator, reset=reset)
        return table if wants_array else checked
    X = check_vectors(X, estimator, reset=reset, allow_sparse=not is_precomputed(kernel))
    if reset and is_precomputed(kernel) and X.shape[0] != X.shape[1]:
        raise ValueError(f"A precomputed kernel must be a square matrix. X has shape {X.shape}.")
    return X


def resolve_kernel(
    kernel: KernelLike, X: Rows, weight: Floats, *, degree: int, gamma: float | str, coef0: float
) -> KernelLike:
    """Return what an estimator keeps as `kernel_`: names become objects, and objects are copied."""
    if not isinstance(kernel, str):
        return clone(kernel) if hasattr(kernel, "get_params") else kernel
    if kernel in ("precomputed", "linear"):
        return Linear() if kernel == "linear" else kernel
    if isinstance(gamma, str):
        gamma = 1.0 / X.shape[1] if gamma == "auto" else _scaled_gamma(X, weight)
    if kernel == "rbf":
        return RBF(gamma)
    return Polynomial(degree, gamma, coef0) if kernel == "poly" else Sigmoid(gamma, coef0)


def as_kernel(resolved: KernelLike) -> Kernel:
    if isinstance(resolved, str):
        return StoredKernel()
    return resolved if isinstance(resolved, Kernel) else FunctionKernel(resolved)


def working_form(X: Rows, kernel: KernelLike) -> Rows:
    """`X` in the container that is fastest. A user's function gets the one that it was given."""
    return X if is_function(kernel) else dense_if_cheaper(X)


def prepare_rows(kernel: Kernel, X: Rows, rows: Indices) -> Prepared:
    """Prepare some of the training rows. A precomputed matrix is left whole, and only indexed."""
    if isinstance(kernel, StoredKernel):
        return kernel.prepare(X)[rows]
    try:
        return kernel.prepare(take_rows(X, rows))
    except ValueError as error:
        failure = error
    # That error counts the rows in the order of `rows`. This one will count them as the user does.
    kernel.prepare(X)
    raise failure


def prepare_queries(X: Any, kernel: KernelLike, estimator: BaseEstimator) -> Prepared:
    """Hold `X` to what a fitted `estimator` saw, and prepare it for its resolved `kernel`."""
    X = check_examples(X, kernel, estimator, reset=False)
    return as_kernel(kernel).prepare(working_form(X, kernel))


def for_repeated_use(kernel: Kernel, rows: Prepared, megabytes: float) -> tuple[Kernel, Prepared]:
    """Swap a costly kernel for its Gram matrix, if that fits. Refuse one that is not symmetric."""
    if not kernel.is_cheap and 8 * count_rows(rows) ** 2 <= megabytes * 2**20:
        kernel, rows = StoredKernel(), StoredKernel().prepare(kernel.gram(rows, rows))
    require_symmetric(kernel, rows)
    return kernel, rows


def require_symmetric(kernel: Kernel, rows: Prepared) -> None:
    """Test a few rows, unless the kernel is one of the formulas on vectors."""
    if isinstance(kernel, StoredKernel) or not kernel.is_cheap:
        sample = take_rows(rows, slice(_SYMMETRY_SAMPLE))
        gram = kernel.gram(sample, sample)
        if np.abs(gram - gram.T).max() > 1e-4 * np.abs(gram).max():
            raise ValueError(
                "The kernel is not symmetric: K(x, z) differs from K(z, x) on the training rows. "
                "Average the two."
            )


def _scaled_gamma(X: Matrix, weight: Floats) -> float:
    """1 / (n_features · the variance of all entries), with row i counted `weight[i]` times."""
    share = weight / weight.sum() / X.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        if sparse.issparse(X):
            stored = np.repeat(share, np.diff(X.indptr))
            mean = stored @ X.data
            zeros = share @ (X.shape[1] - np.diff(X.indptr))
            variance = stored @ (X.data - mean) ** 2 + zeros * mean**2
        else:
            # About one of its own entries, so that constant data has a variance of exactly 0.
            deviations = X - X[0, 0]
            # Not through BLAS, whose threads would go on spinning during the fit.
            deviations -= (share * np.einsum("ij->i", deviations)).sum()
            variance = (share * np.einsum("ij,ij->i", deviations, deviations)).sum()
        gamma = 1.0 / (X.shape[1] * variance) if variance else 1.0
    if not 0 < gamma < np.inf:
        raise ValueError(
            "gamma='scale' overflows, as X is too large or too small to square. Scale X first, "
            "for example with sklearn.preprocessing.MaxAbsScaler."
        )
    return float(gamma)
