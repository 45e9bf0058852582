"""Work on all pairs of rows, in bounded memory and on the budget's threads."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from skcourse._native import kernel_sums as native
from skcourse._native.kernel_sums import CANCELLATION_LIMIT, Formula, Shape
from skcourse._native.neighbors import SparseRows, sparse_minkowski
from skcourse._utils.arrays import Floats, Indices, Matrix, as_csr, as_float64, canonical, slices
from skcourse._utils.threads import parallel_map

LOG2_E = math.log2(math.e)

# In pairs. A smaller task does not repay waking a thread; a larger one delays Ctrl-C.
_SMALLEST_TASK = 2**18
_LARGEST_TASK = 2**21
_TASKS_WANTED = 8
_SHORTEST_BLOCK = 160
_STORED_COLUMNS = 4096
_MOSTLY_EMPTY = 32  # columns for each stored entry
_FEW_QUERIES = 4  # so few are compared entry by entry sooner than a product is set up
_MIRRORED_FROM = 32  # columns; with fewer, a value is computed as quickly as it is copied


def for_row_blocks(n_rows: int, n_columns: int, work: Callable[[slice], None]) -> None:
    """Call `work` on blocks of rows that together cover an n_rows × n_columns job."""
    pairs = n_rows * n_columns
    if pairs < 2 * _SMALLEST_TASK:
        return work(slice(0, n_rows))
    task = min(max(pairs // _TASKS_WANTED, _SMALLEST_TASK), _LARGEST_TASK)
    height = -(-n_rows // (pairs // task))
    parallel_map(work, slices(n_rows, max(height + -height % 16, _SHORTEST_BLOCK)))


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


def squared_norms(X: Matrix) -> Floats:
    if sparse.issparse(X):
        X = canonical(X)
        with np.errstate(over="ignore"):
            squares = np.append(X.data * X.data, 0.0)
            return np.where(np.diff(X.indptr) > 0, np.add.reduceat(squares, X.indptr[:-1]), 0.0)
    return np.einsum("ij,ij->i", X, X)


def gaussian(gamma: float) -> Formula:
    """exp(−gamma · ‖x − z‖²)."""
    return Formula(Shape.GAUSSIAN, -gamma * LOG2_E)


def scaled_squared_distances(X: Matrix, Z: Matrix, scale: float) -> Floats:
    """scale · ‖x − z‖² for each pair, to about 1e-12 absolute or relative, at any origin."""
    return kernel_block(Formula(Shape.DISTANCE, scale), X, Z)


def gaussian_block(X: Matrix, Z: Matrix, gamma: float) -> Floats:
    """exp(−gamma · ‖x − z‖²) for each pair."""
    return kernel_block(gaussian(gamma), X, Z)


def gaussian_sums(X: Matrix, Z: Matrix, gamma: float, weights: Floats) -> Floats:
    """Σ_j weights[j] · exp(−gamma · ‖x − z_j‖²) for each x. `weights` may have columns."""
    return kernel_sums(gaussian(gamma), X, Z, weights)


def kernel_block(formula: Formula, X: Matrix, Z: Matrix) -> Floats:
    """K(x, z) for each pair. Only a formula of distances takes a sparse `Z`."""
    out = np.empty((X.shape[0], Z.shape[0]))
    if not isinstance(Z, np.ndarray):
        _sparse_distances(as_csr(X), as_csr(Z), formula.scale, out)
        return np.exp2(out, out=out) if formula.shape == Shape.GAUSSIAN else out
    is_mirrored = X is Z and Z.shape[1] >= _MIRRORED_FROM
    Z = as_float64(Z)

    def fill(rows: slice) -> None:
        if not is_mirrored:
            return native.kernel_block(formula, as_float64(X[rows]), Z, out[rows])
        for top in range(rows.start, rows.stop, _SHORTEST_BLOCK):
            band = slice(top, min(top + _SHORTEST_BLOCK, rows.stop))
            native.kernel_block(formula, Z[: band.stop], Z[band], out[: band.stop, band])
            for square in slices(top, _SHORTEST_BLOCK):  # a whole strip would leave the cache
                out[band, square] = out[square, band].T

    for_row_blocks(len(out), out.shape[1], fill)
    return out


def kernel_sums(formula: Formula, X: Matrix, Z: Matrix, weights: Floats) -> Floats:
    """Σ_j weights[j] · K(x, z_j) for each x. `weights` may have columns."""
    columns = as_float64(weights[:, None] if weights.ndim == 1 else weights)
    sums, bounds = np.empty((X.shape[0], columns.shape[1])), np.array([0, len(columns)])

    def by_tiles(rows: slice) -> None:
        sums[rows] = grouped_sums(formula, X[rows], Z, columns, bounds)[0].T

    def by_blocks(rows: slice) -> None:
        parts = slices(len(columns), _STORED_COLUMNS)
        sums[rows] = sum(kernel_block(formula, X[rows], Z[part]) @ columns[part] for part in parts)

    if is_dense := isinstance(Z, np.ndarray):
        Z = as_float64(Z)
    elif len(sums) <= _FEW_QUERIES:  # cutting a sparse matrix would take longer than the sums
        return kernel_block(formula, X, Z) @ weights
    for_row_blocks(len(sums), len(columns), by_tiles if is_dense else by_blocks)
    return sums[:, 0] if weights.ndim == 1 else sums


def grouped_sums(
    formula: Formula, X: Matrix, Z: Floats, weights: Floats, bounds: Indices
) -> Floats:
    """The sums over each run of `Z` between two `bounds`, by group, column of weights and x."""
    if not X.shape[1] == Z.shape[1] > 0 or not len(weights) == len(Z) == bounds[-1]:
        raise ValueError(f"Shapes {X.shape}, {Z.shape} and {weights.shape} do not match.")
    return native.kernel_sums(formula, as_float64(X), as_float64(Z), weights, bounds)


def _sparse_distances(X: Matrix, Z: Matrix, scale: float, out: Floats) -> None:
    """Centring would fill a sparse matrix, so here the expansion is about the origin."""
    if len(out) <= _FEW_QUERIES and X.has_canonical_format and Z.has_canonical_format:
        rows = np.arange(Z.shape[0])[None]
        with np.errstate(over="ignore"):
            out[:] = scale * sparse_minkowski(SparseRows(X), SparseRows(Z), rows, 2.0) ** 2
        return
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

    for_row_blocks(len(out), out.shape[1], fill)
