"""A Cholesky factorisation by panels.

LAPACK's own is one long call, which Ctrl-C cannot interrupt and whose last bits depend on the
number of threads. This one hands LAPACK small pieces, on the budget's threads.
"""

from functools import partial

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.blas import dtrsv

from skcourse._core.threads import parallel_map, slices
from skcourse._core.types import Floats

_PANEL = 128
_STRIPE = 256


def cholesky(matrix: Floats, shift: Floats | float, out: Floats | None = None) -> Floats:
    """Return L with LLᵀ = matrix + diag(shift), or raise `LinAlgError` if there is none.

    Only the lower triangle of the result is written.
    """
    n = len(matrix)
    factor = np.empty((n, n)) if out is None else out
    shift = np.broadcast_to(shift, n)
    for panel in slices(n, _PANEL):
        known = factor[panel, : panel.start]
        corner = matrix[panel, panel] - known @ known.T + np.diag(shift[panel])
        factor[panel, panel] = np.linalg.cholesky(corner)
        below = [slice(top, top + _STRIPE) for top in range(panel.stop, n, _STRIPE)]
        parallel_map(partial(_fill_below, matrix, factor, panel), below)
    return factor


def _fill_below(matrix: Floats, factor: Floats, panel: slice, rows: slice) -> None:
    left = matrix[rows, panel] - factor[rows, : panel.start] @ factor[panel, : panel.start].T
    corner = factor[panel, panel]
    factor[rows, panel] = solve_triangular(corner, left.T, lower=True, check_finite=False).T


def cholesky_solve(factor: Floats, rhs: Floats) -> Floats:
    """Solve LLᵀx = rhs for one vector."""
    upper = factor.T  # in Fortran order, so that BLAS reads it without a copy
    return dtrsv(upper, dtrsv(upper, rhs, trans=1))
