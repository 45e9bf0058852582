"""Work on all pairs of rows, in bounded memory and on the budget's threads."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from skcourse._core import distance_tiles as tiles
from skcourse._core.exponential import LOG2_E
from skcourse._core.rows import to_dense
from skcourse._core.threads import parallel_map, slices
from skcourse._core.types import Floats, Matrix

# In pairs. A smaller task does not repay waking a thread; a larger one delays Ctrl-C.
_SMALLEST_TASK = 2**17
_LARGEST_TASK = 2**21
_TASKS_WANTED = 8
_STORED_COLUMNS = 4096

_NO_WEIGHTS = np.empty((0, 0))


def for_stripes(n_rows: int, n_columns: int, work: Callable[[slice], None]) -> None:
    """Call `work` on stripes of rows that together cover an n_rows × n_columns job."""
    pairs = n_rows * n_columns
    if pairs < 2 * _SMALLEST_TASK:
        return work(slice(0, n_rows))
    task = min(max(pairs // _TASKS_WANTED, _SMALLEST_TASK), _LARGEST_TASK)
    height = -(-n_rows // (pairs // task))
    parallel_map(work, slices(n_rows, max(height + -height % 16, tiles.TILE_ROWS)))


def inner_products(X: Matrix, Z: Matrix) -> Floats:
    return to_dense(X @ Z.T)


def squared_norms(X: Matrix) -> Floats:
    if sparse.issparse(X):
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", X, X)


def scaled_squared_distances(X: Matrix, Z: Matrix, scale: float) -> Floats:
    """scale · ‖x − z‖² for each pair, to about 1e-12 absolute or relative, at any origin."""
    return _block(X, Z, scale, tiles.DISTANCES)


def gaussian_block(X: Matrix, Z: Matrix, gamma: float) -> Floats:
    """exp(−gamma · ‖x − z‖²) for each pair."""
    return _block(X, Z, -gamma * LOG2_E, tiles.GAUSSIANS)


def gaussian_sums(X: Matrix, Z: Matrix, gamma: float, weights: Floats) -> Floats:
    """Σ_j weights[j] · exp(−gamma · ‖x − z_j‖²) for each x. `weights` may have columns."""
    columns = plain(weights[:, None] if weights.ndim == 1 else weights)
    sums, scale = np.empty((X.shape[0], columns.shape[1])), -gamma * LOG2_E

    def by_tiles(rows: slice) -> None:
        stripe = np.zeros((columns.shape[1], rows.stop - rows.start))
        tiles.sweep(Z, plain(X[rows]), scale, tiles.GAUSSIAN_SUMS, columns, stripe)
        sums[rows] = stripe.T

    def by_blocks(rows: slice) -> None:
        parts = slices(len(columns), _STORED_COLUMNS)
        sums[rows] = sum(gaussian_block(X[rows], Z[part], gamma) @ columns[part] for part in parts)

    if is_dense := isinstance(Z, np.ndarray):
        Z = plain(Z)
    for_stripes(len(sums), len(columns), by_tiles if is_dense else by_blocks)
    return sums[:, 0] if weights.ndim == 1 else sums


def _block(X: Matrix, Z: Matrix, scale: float, result: int) -> Floats:
    out = np.empty((X.shape[0], Z.shape[0]))
    if isinstance(Z, np.ndarray):
        Z = plain(Z)

        def sweep(rows: slice) -> None:
            tiles.sweep(plain(X[rows]), Z, scale, result, _NO_WEIGHTS, out[rows])

        for_stripes(len(out), out.shape[1], sweep)
        return out
    _sparse_distances(sparse.csr_array(X), sparse.csr_array(Z), scale, out)
    return np.exp2(out, out=out) if result == tiles.GAUSSIANS else out


def plain(array: Matrix) -> Floats:
    """Dense, C-ordered, writable float64: the one kind of array that loops are compiled for."""
    array = to_dense(array)
    is_plain = array.flags.carray and array.dtype == np.float64
    return array if is_plain else np.array(array, dtype=np.float64, order="C")


def _sparse_distances(X: Matrix, Z: Matrix, scale: float, out: Floats) -> None:
    """Centring would fill a sparse matrix, so here the expansion is about the origin."""
    x_norms, z_norms, transposed = squared_norms(X), squared_norms(Z), Z.T.tocsr()

    def fill(rows: slice) -> None:
        stripe, norms = out[rows], x_norms[rows]
        (X[rows] @ transposed).toarray(out=stripe)
        stripe *= -2.0
        stripe += norms[:, None]
        stripe += z_norms
        for row in np.flatnonzero(abs(scale) * norms > tiles.CANCELLATION_LIMIT):
            near = np.flatnonzero(stripe[row] < norms[row] / tiles.CANCELLATION_LIMIT)
            stripe[row, near] = squared_norms(Z[near] - X[np.full(len(near), rows.start + row)])
        stripe *= scale

    for_stripes(len(out), out.shape[1], fill)
