"""The containers that hold rows: their types, and how to cut and convert them."""

from typing import Any, TypeAlias

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the pools are listed)
from numpy.typing import NDArray
from scipy import sparse

EPS = float(np.finfo(np.float64).eps)

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

# A float64 array or CSR matrix. SciPy ships no types for the second.
Matrix: TypeAlias = Any

# One entry for each example, in any container that `take_rows` can cut.
Rows: TypeAlias = Any

# BLAS beats sparse products once this share of the entries is non-zero.
_DENSE_SHARE = 0.05
_NEVER_DENSE_ENTRIES = 2**25


def count_rows(X: Rows) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Rows, rows: Indices | slice) -> Rows:
    if isinstance(X, np.ndarray) and not isinstance(rows, slice):
        return X.take(rows, axis=0)
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def to_dense(X: Matrix) -> Floats:
    return X.toarray() if hasattr(X, "toarray") else X


def dense_if_cheaper(X: Rows, always_up_to: int = 2**18, share: float = _DENSE_SHARE) -> Rows:
    """Expand a sparse matrix that is small or well filled. Anything else passes through."""
    if not sparse.issparse(X) or (entries := X.shape[0] * X.shape[1]) > _NEVER_DENSE_ENTRIES:
        return X
    return X.toarray() if X.nnz >= share * entries or entries <= always_up_to else X


def as_float64(array: Matrix) -> Floats:
    """A dense, aligned, C-ordered float64 array, which is what the native loops read."""
    array = np.ascontiguousarray(to_dense(array), dtype=np.float64)
    return array if array.flags.aligned else array.copy()


def slices(length: int, step: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive pieces of at most `step`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def as_csr(X: Matrix) -> Matrix:
    if not sparse.issparse(X) or X.format != "csr":
        return sparse.csr_array(X, dtype=np.float64)
    if X.dtype == np.float64:
        return X
    return type(X)((X.data.astype(np.float64), X.indices, X.indptr), X.shape)


def canonical(X: Matrix) -> Matrix:
    """Float64 CSR with sorted columns, each at most once in a row."""
    X = as_csr(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def row_sums(X: Matrix, values: Floats) -> Floats:
    """Add up a value for each stored entry of a CSR matrix, in the order of the columns."""
    shape, zeros = (X.shape[0], 1), np.zeros(len(values), X.indices.dtype)
    return sparse.csr_array((values, zeros, X.indptr), shape) @ np.ones(1)


def used_indices(X: Matrix) -> tuple[Indices, Indices]:
    """The columns that a CSR matrix uses, and the position of each entry's column among those."""
    if X.shape[1] > 4 * X.nnz:
        return np.unique(X.indices, return_inverse=True)
    is_used = np.bincount(X.indices, minlength=X.shape[1]) > 0  # quicker than sorting
    return np.flatnonzero(is_used), (is_used.cumsum() - 1)[X.indices]
