"""The Tikhonov problem Σ s_i ‖y_i − Wx_i − b‖² + α‖Γw‖², and the choice of a way to solve it.

A wide X is first given fewer columns.
Under the penalty ‖w‖² the solution is a combination of the rows. Writing the n rows in an
orthonormal basis of their own span therefore loses nothing, and leaves at most n columns.

A wide sparse X is solved by Paige and Saunders's LSQR.
LSQR needs only products with the matrix [A; √α·Γ]. Its steps stay in the span of that matrix's
rows, so where there are many solutions it reaches the shortest.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, lsqr

from skcourse._utils.arrays import EPS, Floats, Matrix, to_dense
from skcourse._utils.threads import Report, blas_budget, blocks, checkpoint, parallel_map, silent
from skcourse.kernels._origin import near_origin
from skcourse.linear_model._centred import CentredData
from skcourse.linear_model._factorisation import SMALLEST_SQUARE, factorisations, solve_once
from skcourse.linear_model._penalty import Penalty

MOST_UNKNOWNS = 10_000  # of a factorisation, unless X itself is dense and larger
_FEW_COLUMNS = 256
_MOST_SPARSE_COLUMNS = 1000

_NEEDS_QR = 1e6  # a condition number of the matrix of inner products
_MOST_EXPANDED_ENTRIES = 2**27

MOST_STEPS = 20_000
_TOLERANCE = 1e-13
_LARGEST_COSINE = 1e-8  # that a column may keep with the residual, measured against the target


@dataclass(frozen=True)
class Solution:
    coef: Floats  # (n_targets, n_columns)
    intercept: Floats  # (n_targets,)
    converged: bool = True


def choose_route(X: Matrix, penalty: Penalty, may_iterate: bool) -> str:
    """How to solve, by the shape of X. A factorisation beyond the limit is refused.

    - "iterations": LSQR, by products with a sparse X.
    - "rows": a factorisation in the span of the rows, where those are fewer than the columns.
    - "columns": a factorisation with an unknown for each column.
    """
    n_rows, n_columns = X.shape
    if may_iterate and sparse.issparse(X) and n_columns > _MOST_SPARSE_COLUMNS:
        return "iterations"
    is_wide = n_columns > max(n_rows, _FEW_COLUMNS) and penalty.only_rescales
    unknowns = n_rows if is_wide else n_columns
    if unknowns > MOST_UNKNOWNS and unknowns**2 > X.size:
        raise ValueError(
            f"X of shape {X.shape} needs a factorisation with {unknowns:,} unknowns here, and "
            f"the limit is {MOST_UNKNOWNS:,}. Use TikhonovRegressor or TikhonovClassifier on a "
            "sparse X, which they solve by iteration, or use fewer columns."
        )
    return "rows" if is_wide else "columns"


class DirectProblem:
    """The problem in the form that is cheapest to factorise: `data` and `penalty`."""

    def __init__(self, data: CentredData, penalty: Penalty, least_alpha: float, route: str) -> None:
        self._given, self._units = data, penalty.entries
        self.data, self.penalty = data, penalty
        self._space = None
        if route == "rows":
            X = _divide_columns(data.X, self._units)
            mean = data.x_mean / self._units if data.fit_intercept else None
            self._space = row_space(X, mean, least_alpha / data.weight.max())
            rows = self._space.rows
            self.data = CentredData(rows, data.Y, data.weight, data.fit_intercept, data.report)
            self.penalty = Penalty.identity(rows.shape[1])

    def solution(self, coef: Floats) -> Solution:
        """Turn coefficients on the columns of `data` into a model of the given X."""
        if self._space is not None:
            coef = self._space.lift(coef) / self._units[:, None]
        return _with_intercept(self._given, coef)


def solve(
    X: Matrix,
    Y: Floats,
    weight: Floats,
    penalty: Penalty,
    alphas: Floats,
    fit_intercept: bool,
    report: Report = silent,
) -> list[Solution]:
    """One solution for each alpha. Every weight must be positive."""
    route = choose_route(X, penalty, may_iterate=True)
    data = CentredData(X, Y, weight, fit_intercept, report)
    if route == "iterations":
        return [_with_intercept(data, *solve_iteratively(data, penalty, alpha)) for alpha in alphas]
    problem = DirectProblem(data, penalty, alphas.min(), route)
    if len(alphas) == 1:
        return [problem.solution(solve_once(problem.data, problem.penalty, float(alphas[0])))]
    solutions = {}
    for positions, found in factorisations(problem.data, problem.penalty, alphas):
        for position, coef in zip(positions, found.coefficients(alphas[positions]), strict=True):
            solutions[position] = problem.solution(coef)
    return [solutions[position] for position in range(len(alphas))]


def _with_intercept(data: CentredData, coef: Floats, converged: bool = True) -> Solution:
    return Solution(np.ascontiguousarray(coef.T), data.y_mean - data.x_mean @ coef, converged)


def _divide_columns(X: Matrix, units: Floats) -> Matrix:
    if (units == 1).all():
        return X
    return sparse.csr_array(X.multiply(1 / units)) if sparse.issparse(X) else X / units


@dataclass(frozen=True)
class RowSpace:
    rows: Floats  # the coordinates of each row
    lift: Callable[[Floats], Floats]  # from coefficients on those to coefficients on X


def row_space(X: Matrix, mean: Floats | None, least_alpha: float) -> RowSpace:
    """The rows, less their `mean` if any, in their own span. `least_alpha` is for weights of 1."""
    origin, most_rank = np.zeros(X.shape[1]), X.shape[0]
    if mean is not None:
        if sparse.issparse(X):
            X, shift = near_origin(X)
            origin = mean if shift is None else mean - shift
        else:
            X = X - mean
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
    """XXᵀ, right at least in its lower triangle. Blocks let Ctrl-C be heard."""
    n = X.shape[0]
    products = np.zeros((n, n))
    cost = X.size if sparse.issparse(X) else X.size / 32
    for rows in blocks(n, cost, at_least=128):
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
    rank = max(int(np.count_nonzero(pivots > max(X.shape) * EPS * pivots[0])), 1)
    return RowSpace(
        R[:rank].T[np.argsort(order)], lambda coef: (Q[:, :rank] @ coef)[np.argsort(by_size)]
    )


def solve_iteratively(data: CentredData, penalty: Penalty, alpha: float) -> tuple[Floats, bool]:
    """Return w, with a column for each target, and whether every one of them converged."""
    lengths = _column_lengths(data, penalty, alpha)
    units, root = _units(lengths, penalty, alpha), np.sqrt(alpha)
    n_extra = penalty.entries.shape[0]

    def forward(vector: Floats) -> Floats:
        checkpoint()
        coef = (vector / units)[:, None]
        return np.vstack([data.times(coef), root * penalty.times(coef)])

    def backward(vector: Floats) -> Floats:
        errors, extra = np.split(vector[:, None], [data.n_rows])
        pull = data.transposed_times(errors) + root * penalty.transposed_times(extra)
        return pull[:, 0] / units

    matrix = LinearOperator((data.n_rows + n_extra, data.n_columns), forward, backward, dtype=float)

    def solve(target: Floats) -> tuple[Floats, bool]:
        size = np.abs(target).max() or 1.0
        padded = np.pad(target / size, (0, n_extra))
        found = lsqr(matrix, padded, 0.0, _TOLERANCE, _TOLERANCE, conlim=0, iter_lim=MOST_STEPS)[0]
        # LSQR's own test looks at all the columns together, and would overlook a small one.
        left = np.abs(matrix.rmatvec(padded - matrix.matvec(found))) * units
        is_solved = (left <= _LARGEST_COSINE * lengths * np.linalg.norm(padded)).all()
        return found * size / units, bool(is_solved)

    targets = list(data.targets.T)
    results = parallel_map(solve, targets, 16 * data.X.size)
    return np.column_stack([coef for coef, _ in results]), all(done for _, done in results)


def _column_lengths(data: CentredData, penalty: Penalty, alpha: float) -> Floats:
    with np.errstate(over="ignore"):
        uncentred = data.X.power(2).T @ data.weight
    if not np.isfinite(uncentred).all():
        raise ValueError("X has values too large to square. Scale its columns down.")
    centred = np.maximum(uncentred - data.total_weight * data.x_mean**2, _TOLERANCE * uncentred)
    extra = penalty.entries**2
    return np.sqrt(centred + alpha * (extra if penalty.is_diagonal else extra.sum(axis=0)))


def _units(lengths: Floats, penalty: Penalty, alpha: float) -> Floats:
    """Columns of equal length converge sooner, but would change which solution is the shortest."""
    if not penalty.only_rescales:
        return np.ones(len(lengths))
    return lengths if alpha else penalty.entries
