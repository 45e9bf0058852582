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
_TOLERANCE = 1e-13
_CONVERGED = (0, 1, 2, 4, 5)  # among LSQR's reasons to stop


def solve_iteratively(data: CentredData, penalty: Penalty, alpha: float) -> tuple[Floats, bool]:
    """Return w, with a column for each target, and whether every one of them converged."""
    units, root = _units(data, penalty, alpha), np.sqrt(alpha)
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
        found = lsqr(matrix, padded, 0.0, _TOLERANCE, _TOLERANCE, conlim=0, iter_lim=MOST_STEPS)
        return found[0] * size / units, found[1] in _CONVERGED

    results = parallel_map(solve, list(data.targets.T))
    return np.column_stack([coef for coef, _ in results]), all(done for _, done in results)


def _units(data: CentredData, penalty: Penalty, alpha: float) -> Floats:
    """Columns of equal length converge sooner, but would change which solution is the shortest."""
    with np.errstate(over="ignore", invalid="ignore"):
        squares = data.X.power(2).T @ data.weight - data.total_weight * data.x_mean**2
    if not np.isfinite(squares).all():
        raise ValueError("X has values too large to square. Scale its columns down.")
    if alpha and penalty.only_rescales:
        return np.sqrt(squares.clip(min=0) + alpha * penalty.entries**2)
    return penalty.entries if penalty.only_rescales else np.ones(data.n_columns)
