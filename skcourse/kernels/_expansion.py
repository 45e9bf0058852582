"""An estimator's `kernel` parameter, and its fitted expansion Σ_i c_i K(x_i, x).

The parameter is a name, a `Kernel`, a function, or "precomputed".
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags

from skcourse._native.kernel_sums import gather, stored_products, stored_sums
from skcourse._utils import constraints
from skcourse._utils.arrays import (
    Floats,
    Indices,
    Matrix,
    Rows,
    as_float64,
    count_rows,
    dense_if_cheaper,
    take_rows,
    to_dense,
)
from skcourse._utils.base import Estimator
from skcourse._utils.display import warn
from skcourse._utils.threads import map_blocks, thread_budget
from skcourse._utils.validation import check_objects, check_vectors, holds_vectors, require_finite
from skcourse.kernels._base import KERNEL, Kernel, Prepared
from skcourse.kernels._vectors import RBF, Linear, Polynomial, Sigmoid

_FEW_OUTPUTS = 4  # with more, a matrix product beats a kernel's own fused sums

KernelLike: TypeAlias = str | Kernel | Callable[[Any, Any], Any]

KERNEL_CONSTRAINTS = {
    "kernel": constraints.one_of("linear", "poly", "rbf", "sigmoid", "precomputed")
    | KERNEL
    | constraints.CALLABLE,
    "degree": constraints.integer(0),
    "gamma": constraints.one_of("scale", "auto") | constraints.NON_NEGATIVE,
    "coef0": constraints.FINITE,
}

_SYMMETRY_SAMPLE = 32
_ASYMMETRY = "The kernel is not symmetric: K(x, z) differs from K(z, x) on the training rows."


class KernelExpansion(Estimator):
    """The base of every estimator whose model is a weighted sum of kernel values."""

    _constraints: ClassVar = {**KERNEL_CONSTRAINTS, "n_jobs": constraints.N_JOBS}

    kernel: KernelLike
    degree: int
    gamma: float | str
    coef0: float
    n_jobs: int | None

    support_: Any
    support_vectors_: Any
    _weights: Any  # w = Σ_i c_i φ(x_i) for each output, where the kernel has explicit features

    def __sklearn_tags__(self) -> Tags:
        tags, is_matrix = super().__sklearn_tags__(), is_precomputed(self.kernel)
        reads_objects = isinstance(self.kernel, Kernel) and not self.kernel.requires_vector_input
        tags.input_tags.pairwise, tags.input_tags.sparse = is_matrix, not is_matrix
        tags.input_tags.string = tags.input_tags.one_d_array = reads_objects
        return tags

    def _settle_kernel(self, X: Rows, weight: Floats) -> Kernel:
        """Work out `kernel_` from the rows that have weight."""
        if isinstance(self.kernel, str) and not is_precomputed(self.kernel) and not weight.all():
            X, weight = take_rows(X, np.flatnonzero(weight)), weight[weight > 0]
        settings: dict[str, Any] = {"degree": self.degree, "gamma": self.gamma, "coef0": self.coef0}
        self.kernel_ = resolve_kernel(self.kernel, X, weight, **settings)
        return as_kernel(self.kernel_)

    def _kernel_reads_rows(self) -> bool:
        """Whether other training rows would give another `kernel_`."""
        return self.kernel in ("rbf", "poly", "sigmoid") and self.gamma == "scale"

    def _check_training(self, X: Any) -> Rows:
        return working_form(check_examples(X, self.kernel, self, reset=True), self.kernel)

    def _store_support(self, X: Rows, support: Any, prepared: Prepared | None) -> None:
        """Keep the rows of the expansion. If they come `prepared`, objects are parsed only once."""
        self.support_, self._weights, self._just_prepared = support, None, prepared
        is_matrix = is_precomputed(self.kernel_)
        self.support_vectors_ = np.empty((0, 0)) if is_matrix else take_rows(X, support)

    def _prepared_support(self, is_needed: bool) -> Prepared:
        prepared = self.__dict__.pop("_just_prepared", None)
        if is_precomputed(self.kernel_):
            return StoredRows(np.empty((0, 0)), self.support_.astype(np.intp))
        if prepared is not None or not is_needed:
            return prepared
        if sparse.issparse(self.support_vectors_):
            self.support_vectors_.tocsr().check_format()  # a public attribute may have been edited
        return as_kernel(self.kernel_).prepare(working_form(self.support_vectors_, self.kernel_))

    def _build_cache(self) -> Any:
        return self._prepared_support(is_needed=self._weights is None)

    def _evaluate(self, X: Any, coef: Floats, offset: Any) -> Floats:
        """The expansion plus `offset`. Both `coef` and the result have a column for each output."""
        with thread_budget(self.n_jobs), np.errstate(over="ignore", invalid="ignore"):
            kernel, queries = as_kernel(self.kernel_), prepare_queries(X, self.kernel_, self)
            if self._weights is None:
                sums = expand(kernel, queries, self._cache, coef)
            else:
                features: Matrix = kernel.features(queries)
                sums = features @ self._weights
            sums += offset
        return require_finite(sums)


def expand(kernel: Kernel, queries: Prepared, support: Prepared, coef: Floats) -> Floats:
    """``gram(queries, support) @ coef``, in bounded memory."""
    if coef.shape[1] <= _FEW_OUTPUTS:
        return kernel.weighted_sum(queries, support, np.ascontiguousarray(coef))
    out = np.empty((count_rows(queries), coef.shape[1]))

    def fill(rows: slice) -> None:
        np.matmul(kernel.gram(take_rows(queries, rows), support), coef, out=out[rows])

    map_blocks(fill, len(out), coef.size / 8 + 2 * len(coef), width=len(coef), at_least=16)
    return out


def is_precomputed(kernel: KernelLike) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def is_function(kernel: KernelLike) -> bool:
    return not isinstance(kernel, str | Kernel)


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


def centred_features(
    kernel: Kernel, rows: Prepared, share: Floats
) -> tuple[Kernel, Prepared, Floats | None]:
    """Swap a kernel that has dense features for those, less their mean, which is also returned.

    Inner products far from the origin would cancel when they are centred afterwards.
    """
    features = kernel.features(rows)
    if not isinstance(features, np.ndarray):
        return kernel, rows, None
    centre = np.einsum("i,ij->j", share, features)
    return Linear(), features - centre, centre


def require_symmetric(kernel: Kernel, rows: Prepared) -> None:
    if not _is_symmetric(kernel, rows):
        raise ValueError(f"{_ASYMMETRY} Average the two.")


def symmetric_part(kernel: Kernel, rows: Prepared) -> tuple[Kernel, Prepared]:
    """What to train with. A quadratic form βᵀKβ depends on this part of K alone."""
    if _is_symmetric(kernel, rows):
        return kernel, rows
    warn(f"{_ASYMMETRY} Training uses the average of the two.")
    if isinstance(rows, StoredRows):
        return kernel, StoredRows(as_float64(rows.values / 2 + rows.values.T / 2), rows.positions)
    return _Symmetrised(kernel), rows


def _is_symmetric(kernel: Kernel, rows: Prepared) -> bool:
    """Test a few rows, unless the kernel is one of the formulas on vectors."""
    if kernel.is_cheap and not isinstance(kernel, StoredKernel):
        return True
    sample = take_rows(rows, slice(_SYMMETRY_SAMPLE))
    gram = kernel.gram(sample, sample)
    return bool(np.abs(gram - gram.T).max() <= 1e-4 * np.abs(gram).max())


class _Symmetrised(Kernel):
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def block(self, A: Prepared, B: Prepared) -> Floats:
        return self.kernel.gram(A, B) / 2 + self.kernel.gram(B, A).T / 2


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


class FunctionKernel(Kernel):
    """A user's ``function(X, Y)``, which returns the Gram block."""

    requires_vector_input = False

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.function = function

    def block(self, A: Rows, B: Rows) -> Floats:
        return to_dense(self.function(A, B))


@dataclass(frozen=True)
class StoredRows:
    """Examples that are known by their positions in a matrix of kernel values."""

    values: Floats
    positions: Indices

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: Indices | slice) -> "StoredRows":
        return StoredRows(self.values, self.positions[rows])

    def columns_in(self, values: Floats) -> Indices:
        """The positions, checked. Those of a fitted model come from its public `support_`."""
        if len(self) and not 0 <= self.positions.min() <= self.positions.max() < values.shape[1]:
            raise ValueError(
                f"support_ must hold positions among the {values.shape[1]} columns of the "
                "precomputed kernel."
            )
        return self.positions


class StoredKernel(Kernel):
    """Looks values up: the first argument picks rows of its matrix, and the second columns."""

    is_cheap = True

    def prepare(self, X: Floats) -> StoredRows:
        return StoredRows(as_float64(X), np.arange(len(X)))

    def block(self, A: StoredRows, B: StoredRows) -> Floats:
        out, columns = np.empty((len(A), len(B))), B.columns_in(A.values)

        def fill(rows: slice) -> None:
            gather(A.values, A.positions[rows], columns, out[rows])

        map_blocks(fill, len(A), len(B))
        return out

    gram = block

    def weighted_sum(self, A: StoredRows, B: StoredRows, weights: Floats) -> Floats:
        width = A.values.shape[1]
        if weights.ndim == 1 and A.values is not B.values and 8 * len(B) >= width:
            spread_out: Any = np.bincount(B.columns_in(A.values), weights, width)
            return stored_products(A.values, A.positions, spread_out)
        if weights.ndim > 1 or A.values is not B.values:
            return super().weighted_sum(A, B, weights)
        # A training matrix is symmetric, and its rows are faster to read than its columns.
        return stored_sums(A.values, B.positions, A.positions, weights)

    def diagonal(self, A: StoredRows) -> Floats:
        return A.values[A.positions, A.positions]
