"""Inner products and squared distances of all pairs of rows, dense or sparse."""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from skcourse._native.kernel_sums import CANCELLATION_LIMIT
from skcourse._native.sparse_neighbors import SparseRows, sparse_minkowski
from skcourse._utils.arrays import Floats, Matrix, as_csr, canonical, row_sums, used_indices
from skcourse._utils.threads import map_blocks

_MOSTLY_EMPTY = 32  # columns for each stored entry
_FEW_QUERIES = 4  # so few are compared entry by entry sooner than a product is set up


def inner_products(X: Matrix, Z: Matrix) -> Floats:
    if sparse.issparse(X) and sparse.issparse(Z):
        X, Z = used_columns(X, Z)
        return safe_sparse_dot(X, Z.T, dense_output=True)
    return X @ Z.T


def used_columns(*matrices: Matrix) -> list[Matrix]:
    """A product takes time for each column, and hashed features leave nearly all of them empty."""
    if matrices[0].shape[1] < _MOSTLY_EMPTY * (sum(X.nnz for X in matrices) + 1):
        return list(matrices)
    matrices = tuple(X.tocsr() for X in matrices)
    used, columns = np.unique(np.concatenate([X.indices for X in matrices]), return_inverse=True)
    parts = np.split(columns, np.cumsum([X.nnz for X in matrices])[:-1])
    return [
        sparse.csr_array((X.data, own, X.indptr), (X.shape[0], len(used) + 1))
        for X, own in zip(matrices, parts, strict=True)
    ]


def sparse_product(A: Matrix, X: Matrix) -> Matrix:
    """A @ X. If both are sparse, the columns that X does not use cost nothing."""
    if not (sparse.issparse(A) and sparse.issparse(X)):
        return A @ X
    used, columns = used_indices(X)
    product = (A @ type(X)((X.data, columns, X.indptr), (X.shape[0], len(used) + 1))).tocsr()
    shape = A.shape[0], X.shape[1]
    return type(product)((product.data, used[product.indices], product.indptr), shape)


def squared_norms(X: Matrix) -> Floats:
    if sparse.issparse(X):
        X = canonical(X)
        with np.errstate(over="ignore"):
            return row_sums(X, X.data * X.data)
    return np.einsum("ij,ij->i", X, X)


def sparse_distances(X: Matrix, Z: Matrix, scale: float) -> Floats:
    """scale · ‖x − z‖². Centring would fill a sparse matrix, so it is expanded about the origin."""
    X, Z, out = as_csr(X), as_csr(Z), np.empty((X.shape[0], Z.shape[0]))
    if len(out) <= _FEW_QUERIES and X.has_canonical_format and Z.has_canonical_format:
        rows = np.arange(Z.shape[0])[None]
        with np.errstate(over="ignore"):
            return scale * sparse_minkowski(SparseRows(X), SparseRows(Z), rows, 2.0) ** 2
    X, Z = used_columns(X, Z)
    x_norms, z_norms, transposed = squared_norms(X), squared_norms(Z), Z.T.tocsr()

    def fill(rows: slice) -> None:
        block, norms = out[rows], x_norms[rows]
        (X[rows] @ transposed).toarray(out=block)
        block *= -2.0
        block += norms[:, None]
        block += z_norms
        for row in np.flatnonzero(abs(scale) * norms > CANCELLATION_LIMIT):
            near = np.flatnonzero(block[row] < norms[row] / CANCELLATION_LIMIT)
            block[row, near] = squared_norms(Z[near] - X[np.full(len(near), rows.start + row)])
        block *= scale

    map_blocks(fill, len(out), 8 * out.shape[1], width=out.shape[1], at_least=16)
    return out
