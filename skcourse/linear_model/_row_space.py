"""Fewer columns for a wide X.

Under the penalty ‖w‖² the solution is a combination of the rows. Writing the n rows in an
orthonormal basis of their own span therefore loses nothing, and leaves at most n columns.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from skcourse._core.rows import to_dense
from skcourse._core.threads import blas_budget, checkpoint, slices
from skcourse._core.types import Floats, Matrix
from skcourse.linear_model._factorisation import EPSILON, SMALLEST_SQUARE

_NEEDS_QR = 1e6  # a condition number of the matrix of inner products
_MOST_EXPANDED_ENTRIES = 2**27
_WORK_A_CALL, _WORK_A_SPARSE_CALL = 2**32, 2**27


@dataclass(frozen=True)
class RowSpace:
    rows: Floats  # the coordinates of each row
    lift: Callable[[Floats], Floats]  # from coefficients on those to coefficients on X


def row_space(X: Matrix, mean: Floats | None, least_alpha: float) -> RowSpace:
    """The rows, less their `mean` if any, in their own span. `least_alpha` is for weights of 1."""
    origin, most_rank = np.zeros(X.shape[1]), X.shape[0]
    if mean is not None:
        X, origin = (X, mean) if sparse.issparse(X) else (X - mean, origin)
        most_rank -= 1
    with blas_budget(X.shape[0] * X.size):
        return _by_cholesky(X, origin, most_rank, least_alpha) or _by_qr(X, origin)


def _by_cholesky(X: Matrix, origin: Floats, most_rank: int, least_alpha: float) -> RowSpace | None:
    """Factorise the inner products of the rows, if their rounding errors cannot matter."""
    with np.errstate(over="ignore", invalid="ignore"):
        products = _lower_products(X)
        size = products.trace() / np.sqrt(len(products))
    if not SMALLEST_SQUARE < size < np.inf:
        return None
    along = X @ origin
    products += origin @ origin - along - along[:, None]
    factor, order, rank, _ = linalg.lapack.dpstrf(products, lower=True)
    rank = min(rank, most_rank)
    least_pivot = factor[rank - 1, rank - 1] ** 2 if rank == most_rank else 0.0
    if not rank or size > _NEEDS_QR * (least_pivot + least_alpha):
        return None
    factor, order = np.tril(factor[:, :rank]), order - 1

    def lift(coef: Floats) -> Floats:
        dual = np.zeros((len(order), coef.shape[1]))
        dual[order[:rank]] = linalg.solve_triangular(factor[:rank], coef, lower=True, trans="T")
        return X.T @ dual - np.outer(origin, dual.sum(axis=0))

    return RowSpace(factor[np.argsort(order)], lift)


def _lower_products(X: Matrix) -> Floats:
    """XXᵀ, right at least in its lower triangle. Stripes let Ctrl-C be heard."""
    n = X.shape[0]
    products = np.zeros((n, n))
    work = _WORK_A_SPARSE_CALL if sparse.issparse(X) else _WORK_A_CALL
    for rows in slices(n, max(work // (X.size + 1), 128)):
        checkpoint()
        products[rows, : rows.stop] = to_dense(X[rows] @ X[: rows.stop].T)
    return products


def _by_qr(X: Matrix, origin: Floats) -> RowSpace:
    if sparse.issparse(X) and X.shape[0] * X.shape[1] > _MOST_EXPANDED_ENTRIES:
        raise ValueError(
            f"So small an alpha needs X as a dense array, which may have at most "
            f"{_MOST_EXPANDED_ENTRIES:,} entries. Use larger alphas, or use TikhonovRegressor in "
            "GridSearchCV."
        )
    X = to_dense(X) - origin
    by_size = np.argsort(-np.abs(X).max(axis=0), kind="stable")
    Q, R, order = linalg.qr(X.T[by_size], mode="economic", pivoting=True, overwrite_a=True)
    pivots = np.abs(R.diagonal())
    rank = max(int(np.count_nonzero(pivots > max(X.shape) * EPSILON * pivots[0])), 1)
    return RowSpace(
        R[:rank].T[np.argsort(order)], lambda coef: (Q[:, :rank] @ coef)[np.argsort(by_size)]
    )
