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

_BLOCK_ENTRIES = 2**19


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
    if not sparse.issparse(X):
        return X
    entries = X.shape[0] * X.shape[1]
    well_filled = X.nnz >= share * entries and entries <= _NEVER_DENSE_ENTRIES
    return X.toarray() if well_filled or entries <= always_up_to else X


def as_float64(array: Matrix) -> Floats:
    """A dense, aligned, C-ordered float64 array, which is what the native loops read."""
    array = np.ascontiguousarray(to_dense(array), dtype=np.float64)
    return array if array.flags.aligned else array.copy()


def slices(length: int, step: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive pieces of at most `step`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """Cut the rows of a temporary table into blocks that take a few megabytes, and little time."""
    return slices(n_rows, max(_BLOCK_ENTRIES // max(width, 1), 1))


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
