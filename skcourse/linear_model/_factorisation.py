"""Minimise ‖B − Aw‖² + α‖Γw‖² by a factorisation that serves many values of α.

At one value α₀, a *basis* M makes the problem trivial: Mᵀ(AᵀA + α₀ΓᵀΓ)M = I. The solution is then
w = Mz, with z = MᵀAᵀB. Rotating M until MᵀΓᵀΓM is a diagonal μ keeps that, and any larger α only
shrinks each coordinate z_j by 1 / (1 + (α − α₀)μ_j).

M comes from a Cholesky factor where the normal equations are well conditioned. They square the
condition number, so elsewhere it comes from a QR factorisation of A itself.

The exact leave-one-out errors follow from the same factorisation.
The fitted values are Hy. Leaving row i out turns its residual e_i into e_i / (1 − H_ii). With
U = AM for the basis M of a factorisation, H = U·diag(shrinking)·Uᵀ plus the intercept's share, so
one product with the rows serves every alpha.

A row is left out with all its weight, so copies of a row must have been merged into one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, sparse

from skcourse._utils.arrays import EPS, Floats, Indices, Matrix, slices, to_dense
from skcourse._utils.cholesky import cholesky
from skcourse._utils.constraints import NONE, Constraint
from skcourse._utils.threads import blas_budget, checkpoint
from skcourse.exceptions import InvalidParameterError
from skcourse.linear_model._centred import (
    CACHED_ENTRIES,
    CentredData,
    column_norms,
    reduce_row_blocks,
)

PENALTY = NONE | Constraint(
    "a vector with a factor for each column, or a matrix",
    lambda value: sparse.issparse(value) or isinstance(value, list | tuple) or np.ndim(value) > 0,
)

# Condition numbers of the normal equations, with the columns scaled to equal length.
_NEEDS_REFINING = 1e4
_NEEDS_QR = 1e7
# The widest spread of the shrinking factors for which rounding in μ stays below 1e-10.
_WIDEST_SHRINKING = 1e11
SMALLEST_SQUARE = 1e-280
_ALWAYS_REFINED_ENTRIES = 2**16  # up to here, another pass over X costs next to nothing

_TRUSTED_GAP = 1e8  # 1 − H_ii has eight digits where it is this many times its rounding error


@dataclass(frozen=True)
class Penalty:
    """Γ, or only its diagonal where it has nothing else."""

    entries: Matrix

    @classmethod
    def identity(cls, n_columns: int) -> "Penalty":
        return cls(np.ones(n_columns))

    @property
    def is_diagonal(self) -> bool:
        return self.entries.ndim == 1

    @property
    def only_rescales(self) -> bool:
        """Whether a change of the columns' units turns it into the plain ‖w‖²."""
        return self.is_diagonal and bool(self.entries.all())

    def times(self, coef: Floats) -> Floats:
        return self.entries[:, None] * coef if self.is_diagonal else self.entries @ coef

    def transposed_times(self, values: Floats) -> Floats:
        return self.times(values) if self.is_diagonal else self.entries.T @ values

    def dense(self) -> Floats:
        return np.diag(self.entries) if self.is_diagonal else to_dense(self.entries)

    def added_to(self, gram: Floats, alpha: float) -> Floats:
        """gram + αΓᵀΓ, in a new array."""
        if not self.is_diagonal:
            return gram + alpha * to_dense(self.entries.T @ self.entries)
        total = gram.copy()
        np.fill_diagonal(total, gram.diagonal() + alpha * self.entries**2)
        return total


def check_penalty(penalty: Any, n_columns: int) -> Penalty:
    """Read the `penalty` parameter. A vector holds the diagonal of ΓᵀΓ."""
    if penalty is None:
        return Penalty.identity(n_columns)
    try:
        convert = sparse.csr_array if sparse.issparse(penalty) else np.asarray
        entries = convert(penalty, dtype=float)
    except (ValueError, TypeError) as error:
        raise InvalidParameterError(f"penalty must hold numbers: {error}") from error
    if entries.ndim > 2 or entries.shape[-1] != n_columns or not entries.shape[0]:
        raise InvalidParameterError(
            f"penalty has shape {entries.shape}, and X has {n_columns} columns. Give a vector of "
            f"{n_columns} factors or a matrix with {n_columns} columns. The intercept has no entry."
        )
    if not np.isfinite(entries.data if sparse.issparse(entries) else entries).all():
        raise InvalidParameterError("penalty must be finite. To remove a column, drop it from X.")
    if entries.ndim == 2:
        return Penalty(entries)
    factors = to_dense(entries)
    if (factors < 0).any():
        raise InvalidParameterError(f"penalty must not be negative. Got {factors.min()}.")
    return Penalty(np.sqrt(factors))


@dataclass(frozen=True)
class Factorisation:
    alpha: float  # α₀
    basis: Floats  # M, with a column for each direction that the problem determines
    coordinates: Floats  # z, with a column for each target
    error: float  # roughly, how far Mᵀ(AᵀA + α₀ΓᵀΓ)M is from I
    penalty_eigenvalues: Floats  # μ, which is left at zero where only α₀ is wanted

    def shrinking(self, alphas: Floats) -> Floats:
        """The factor on each coordinate (row) at each alpha (column)."""
        with np.errstate(over="ignore"):
            return 1 / (1 + np.outer(self.penalty_eigenvalues, alphas - self.alpha))

    def coefficients(self, alphas: Floats) -> Floats:
        """w, of shape (n_alphas, n_columns, n_targets)."""
        return self.basis @ (self.shrinking(alphas).T[:, :, None] * self.coordinates)


def solve_once(data: CentredData, penalty: Penalty, alpha: float) -> Floats:
    """w for a single alpha, which as a rule needs no basis."""
    if normal := _solve_normal(data, penalty, alpha):
        return normal.coef
    found = _by_qr(data, penalty, alpha)
    return found.basis @ found.coordinates


def factorisations(
    data: CentredData, penalty: Penalty, alphas: Floats, *, rotated: bool = False
) -> Iterator[tuple[Indices, Factorisation]]:
    """Yield factorisations, each with the positions of the alphas that it serves accurately.

    One is enough unless both the alphas and the data span very many orders of magnitude.
    """
    waiting = np.argsort(alphas, kind="stable")
    while len(waiting):
        alpha = float(alphas[waiting[0]])
        normal = _solve_normal(data, penalty, alpha)
        found = _by_cholesky(normal, alpha) if normal else _by_qr(data, penalty, alpha)
        if rotated or alphas[waiting[-1]] > alpha:
            found = _rotate(found, penalty)
        factors = found.shrinking(alphas[waiting])
        served = factors.min(axis=0, initial=1) * _WIDEST_SHRINKING > factors.max(axis=0, initial=0)
        served &= (alphas[waiting] == alpha) | found.penalty_eigenvalues.any()
        served[0] = True
        yield waiting[served], found
        waiting = waiting[~served]


def _rotate(found: Factorisation, penalty: Penalty) -> Factorisation:
    penalised, rank = penalty.times(found.basis), found.basis.shape[1]
    if not penalised.size or np.abs(penalised).max() > SMALLEST_SQUARE**-0.5:
        return found
    checkpoint()
    with blas_budget(penalised.size * rank):
        _, values, rotation = np.linalg.svd(penalised, full_matrices=len(penalised) < rank)
        basis = found.basis @ rotation.T
    return replace(
        found,
        basis=basis,
        coordinates=rotation @ found.coordinates,
        penalty_eigenvalues=np.pad(values**2, (0, rank - len(values))),
    )


@dataclass(frozen=True)
class _Normal:
    """The normal equations, solved through UᵀU = D⁻¹(AᵀA + αΓᵀΓ)D⁻¹, whose diagonal is 1."""

    upper: Floats  # U; what lies below its diagonal means nothing
    lengths: Floats  # D, as a column
    condition: float
    coef: Floats


def _solve_normal(data: CentredData, penalty: Penalty, alpha: float) -> _Normal | None:
    """Use the normal equations, or return None where they would lose digits."""
    gram, moments = data.normal_equations
    with np.errstate(over="ignore", invalid="ignore"):
        matrix = penalty.added_to(gram, alpha)
        squares, offsets = matrix.diagonal(), data.total_weight * data.x_mean**2
    # No entry of such a matrix is larger than all those on its diagonal.
    if not all(np.isfinite(part).all() for part in (squares, moments, offsets)):
        return None
    if squares.min() < SMALLEST_SQUARE:
        return None
    # Sparse products are centred afterwards, which cancels. Dense values were only rounded.
    exposure = (1.0 if sparse.issparse(data.X) else EPS) * (offsets / squares).max()
    lengths = np.sqrt(squares)[:, None]
    matrix *= 1 / lengths
    matrix *= 1 / lengths.T
    try:
        upper = cholesky(matrix, 0.0, by_numpy=True).T
    except np.linalg.LinAlgError:
        return None
    norm = np.abs(matrix, out=matrix).sum(axis=0).max()
    condition = 1 / max(linalg.lapack.dpocon(upper, norm)[0], EPS)
    if not condition * (1 + exposure) <= _NEEDS_QR:
        return None

    def solve(right: Floats) -> Floats:
        return linalg.lapack.dpotrs(upper, right / lengths)[0] / lengths

    with np.errstate(over="ignore", invalid="ignore"):
        coef = solve(moments)
        is_cheap = sparse.issparse(data.X) or data.X.size <= _ALWAYS_REFINED_ENTRIES
        if is_cheap or condition > _NEEDS_REFINING:
            # Residuals taken from the rows themselves win back the digits that squaring lost.
            pull = alpha * penalty.transposed_times(penalty.times(coef))
            coef += solve(data.residual_sums(coef)[0] - pull)
    return _Normal(upper, lengths, condition, coef)


def _by_cholesky(normal: _Normal, alpha: float) -> Factorisation:
    upper, lengths = np.triu(normal.upper), normal.lengths
    with blas_budget(len(upper) ** 3):
        basis = linalg.lapack.dtrtri(upper)[0] / lengths
    coordinates = upper @ (normal.coef * lengths)
    return Factorisation(alpha, basis, coordinates, EPS * normal.condition, np.zeros(len(basis)))


def _by_qr(data: CentredData, penalty: Penalty, alpha: float) -> Factorisation:
    """Treat the penalty as more rows, and keep the directions that stand out from rounding."""
    triangle, projected = data.triangle
    stacked = np.vstack([triangle, np.sqrt(alpha) * penalty.dense()]) if alpha else triangle
    noise = _rounding_noise(data, column_norms(stacked))
    with blas_budget(stacked.size * data.n_columns):
        Q, R, order = linalg.qr(stacked / noise, mode="economic", pivoting=True)
        pivots = np.abs(R.diagonal())
        rank = int(np.count_nonzero(pivots > 1))
        inverse = linalg.solve_triangular(R[:rank, :rank], np.eye(rank))
    basis = np.zeros((data.n_columns, rank))
    basis[order[:rank]] = inverse / noise[order[:rank], None]
    if 0 < rank < data.n_columns:
        basis = _least_penalised(basis, _null_space(R[:rank], inverse, order, noise), penalty)
    coordinates = Q[: len(triangle), :rank].T @ projected
    condition = (column_norms(R[:rank, :rank]) / pivots[:rank]).max(initial=1.0)
    return Factorisation(alpha, basis, coordinates, EPS * condition, np.zeros(rank))


def _rounding_noise(data: CentredData, lengths: Floats) -> Floats:
    """For each column, a length that the factorisation or the rounding of X could account for."""
    from_factorising = max(data.n_columns, np.sqrt(data.n_rows)) * lengths
    from_storing = np.sqrt(data.n_columns * data.total_weight) * np.abs(data.x_mean)
    noise = 4 * EPS * (from_factorising + from_storing)
    return np.where(noise > 0, noise, 1.0)


def _null_space(R: Floats, inverse: Floats, order: Indices, noise: Floats) -> Floats:
    """An orthonormal basis of the changes to w that leave the fit as it is."""
    rank, n_columns = R.shape
    combinations = inverse @ R[:, rank:]  # each dependent column, in terms of the others
    # A coefficient that is mere rounding would grow with the ratio of the columns' units.
    combinations[np.abs(combinations) < column_norms(inverse.T)[:, None] / n_columns] = 0.0
    null = np.empty((n_columns, n_columns - rank))
    null[order] = np.vstack([-combinations, np.eye(n_columns - rank)])
    null /= noise[:, None] / noise.min()
    # Reflections respect small rows only if the large ones come first, and zero rows last.
    by_size = np.argsort(-np.abs(null).max(axis=1), kind="stable")
    null[by_size] = linalg.qr(null[by_size], mode="economic", pivoting=True)[0]
    return null


def _least_penalised(basis: Floats, null: Floats, penalty: Penalty) -> Floats:
    """Among equal fits choose the smallest ‖Γw‖, and among those the smallest ‖w‖."""
    basis = basis - null @ (null.T @ basis)
    if penalty.is_diagonal and np.ptp(penalty.entries) == 0:
        return basis
    negligible = len(null) * EPS * abs(penalty.entries).max()
    return basis - null @ (linalg.pinv(penalty.times(null), atol=negligible) @ penalty.times(basis))


class LeaveOneOut:
    """The errors at the alphas that one rotated factorisation serves."""

    def __init__(self, data: CentredData, found: Factorisation, alphas: Floats) -> None:
        self._data, self._found, self._alphas = data, found, alphas
        self._kept = found.shrinking(alphas)

    def mean_squares(self, squares: Floats | None = None) -> Floats:
        """The weighted mean for each target and alpha. `squares` receives each row's own."""
        data, kept = self._data, self._kept
        shrunk = self._found.coordinates[:, :, None] * kept[:, None, :]
        shape = shrunk.shape[1:]
        shrunk = shrunk.reshape(len(kept), shape[0] * shape[1])
        smallest_gap = min(_TRUSTED_GAP * self._found.error, 0.01)

        def total(rows: slice | Indices, errors: Floats) -> Floats:
            errors *= errors
            if squares is not None:
                squares[rows] = errors / data.weight[rows, None, None]
            return errors.sum(axis=0)

        is_tight = np.zeros(data.n_rows, dtype=bool)

        def sweep(rows: slice) -> Floats:
            U, B, constant = self._rotated(rows)
            errors = B[:, :, None] - (U @ shrunk).reshape(len(U), *shape)
            gaps = (1 - constant**2) - np.square(U, out=U) @ kept
            is_tight[rows] = gaps.min(axis=1) < smallest_gap
            gaps[is_tight[rows]] = np.inf
            return total(rows, errors / gaps[:, None, :])

        height = max(CACHED_ENTRIES // max(data.n_columns, shrunk.shape[1]), 64)
        result = reduce_row_blocks(sweep, slices(data.n_rows, height), shrunk.shape[1])
        if len(rows := np.flatnonzero(is_tight)):
            result += total(rows, self._tight_errors(rows))
        return result / data.total_weight

    def _rotated(self, rows: slice | Indices) -> tuple[Floats, Floats, Floats]:
        """Rows of U and of B, and of the unit vector that the intercept adds to U."""
        data = self._data
        A, B = data.row_block(rows)
        constant = data.root_weight[rows] * (data.fit_intercept / np.sqrt(data.total_weight))
        return A @ self._found.basis, B, constant

    def _tight_errors(self, rows: Indices) -> Floats:
        """The errors of rows that the model fits almost exactly, where e_i and 1 − H_ii cancel.

        Both are found at α₀ without subtracting, and a larger alpha only adds to them.
        """
        found = self._found
        U, _, constant = self._rotated(rows)
        gap, error = self._gaps_and_errors(rows, U, constant)
        alone = gap[:, 0] < (1000 * found.error) ** 2  # no other row says anything about these
        gap[alone], error[alone] = 0.0, 0.0
        errors = np.empty((len(rows), error.shape[1], len(self._alphas)))
        for column, extra in enumerate(self._alphas - found.alpha):
            checkpoint()
            # Lone rows have 0/0 at α₀. The factor `extra` cancels, which leaves the limit.
            lost = (
                U
                * found.penalty_eigenvalues
                * self._kept[:, column]
                * np.where(alone, 1, extra)[:, None]
            )
            gaps = gap + (lost * U).sum(axis=1, keepdims=True)
            undetermined = np.full(error.shape, np.inf)
            numerator = error + lost @ found.coordinates
            errors[:, :, column] = np.divide(numerator, gaps, out=undetermined, where=gaps > 0)
        return errors

    def _gaps_and_errors(self, rows: Indices, U: Floats, constant: Floats) -> tuple[Floats, Floats]:
        """1 − H_ii and e_i at α₀, from the other rows.

        With the penalty as more rows H is a projection, and so H² = H and He = 0.
        """
        found = self._found

        def from_others(block: slice) -> Floats:
            others, B, their_constant = self._rotated(block)
            hat = U @ others.T + constant * their_constant.T
            inside = np.flatnonzero((rows >= block.start) & (rows < block.stop))
            hat[inside, rows[inside] - block.start] = 0.0
            return np.column_stack([(hat**2).sum(axis=1), hat @ (others @ found.coordinates - B)])

        sums = reduce_row_blocks(from_others, self._data.row_blocks(), U.size)
        pull = U * (found.alpha * found.penalty_eigenvalues)
        sums += np.column_stack([(pull * U).sum(axis=1), pull @ found.coordinates])
        sums /= (U**2).sum(axis=1, keepdims=True) + constant**2
        return sums[:, :1], sums[:, 1:]
