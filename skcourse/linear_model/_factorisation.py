"""Minimise ‖B − Aw‖² + α‖Γw‖² by a factorisation that serves many values of α.

At one value α₀, a *basis* M makes the problem trivial: Mᵀ(AᵀA + α₀ΓᵀΓ)M = I. The solution is then
w = Mz, with z = MᵀAᵀB. Rotating M until MᵀΓᵀΓM is a diagonal μ keeps that, and any larger α only
shrinks each coordinate z_j by 1 / (1 + (α − α₀)μ_j).

M comes from a Cholesky factor where the normal equations are well conditioned. They square the
condition number, so elsewhere it comes from a QR factorisation of A itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from skcourse._utils.arrays import EPS, Floats, Indices
from skcourse._utils.cholesky import cholesky
from skcourse._utils.threads import blas_budget, checkpoint
from skcourse.linear_model._centred import (
    CentredData,
    column_norms,
)
from skcourse.linear_model._penalty import Penalty

# Condition numbers of the normal equations, with the columns scaled to equal length.
_NEEDS_REFINING = 1e4
_NEEDS_QR = 1e7
# The widest spread of the shrinking factors for which rounding in μ stays below 1e-10.
_WIDEST_SHRINKING = 1e11
SMALLEST_SQUARE = 1e-280
_ALWAYS_REFINED_ENTRIES = 2**16  # up to here, another pass over X costs next to nothing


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
