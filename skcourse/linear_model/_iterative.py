"""Tikhonov regression on a wide sparse X, by Paige and Saunders's LSQR.

LSQR needs only products with the matrix [A; √α·Γ]. Its steps stay in the span of that matrix's
rows, so where there are many solutions it reaches the shortest.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from skcourse._core.threads import checkpoint, parallel_map
from skcourse._core.types import Floats
from skcourse.linear_model._centred import CentredData
from skcourse.linear_model._penalty import Penalty

MOST_STEPS = 20_000
_ENTRIES_FOR_A_THREAD = 2**15
_TOLERANCE = 1e-13
_LARGEST_COSINE = 1e-8  # that a column may keep with the residual, measured against the target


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
    results = (
        parallel_map(solve, targets)
        if data.X.size >= _ENTRIES_FOR_A_THREAD
        else [*map(solve, targets)]
    )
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
