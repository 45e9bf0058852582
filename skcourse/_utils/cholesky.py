"""The Cholesky factorisation, by panels where one call to LAPACK would keep Ctrl-C waiting."""

import numpy as np
from scipy.linalg.blas import dtrsv

from skcourse._native.factorisation import cholesky_in_place
from skcourse._utils.arrays import Floats, slices
from skcourse._utils.threads import blas_budget, checkpoint

_LARGEST_CALL = 3500  # about half a second on one core
_PANEL = 256


def cholesky(
    matrix: Floats, shift: Floats | float, out: Floats | None = None, *, by_numpy: bool = False
) -> Floats:
    """Return L with LLᵀ = matrix + diag(shift), or raise `LinAlgError` if there is none.

    Only the lower triangle of the result means anything. `out` must be C-ordered.
    NumPy and SciPy each have their own BLAS, whose threads go on spinning after a call and slow the
    other's severalfold. So between large NumPy products, ask for the work to be done `by_numpy`.
    """
    n = len(matrix)
    factor = np.empty((n, n)) if out is None else out
    factor[:] = matrix
    factor.flat[:: n + 1] += shift
    with blas_budget(n**3 / 6):
        if n <= _LARGEST_CALL and not by_numpy:
            if not cholesky_in_place(factor):
                raise np.linalg.LinAlgError("The matrix is not positive definite.")
            return factor
        for panel in slices(n, _PANEL):
            checkpoint()
            known, width = factor[panel.start :, : panel.start], panel.stop - panel.start
            columns = factor[panel.start :, panel] - known @ known[:width].T
            factor[panel, panel] = corner = np.linalg.cholesky(columns[:width])
            factor[panel.stop :, panel] = np.linalg.solve(corner, columns[width:].T).T
    return factor


def cholesky_solve(factor: Floats, rhs: Floats) -> Floats:
    """Solve LLᵀx = rhs for one vector."""
    upper = factor.T
    return dtrsv(upper, dtrsv(upper, rhs, trans=1))
