"""LAPACK without the interpreter lock, which SciPy's own wrapper holds.

The folds of a search can then factorise side by side.
"""

from scipy.linalg.cython_lapack cimport dpotrf

from skcourse._native.matrices cimport blas_int


def cholesky_in_place(double[:, ::1] matrix):
    """Overwrite the lower triangle of a square matrix with L. Return whether there is one."""
    cdef blas_int n = matrix.shape[0], failed_at = 0
    cdef char triangle = b"U"  # LAPACK reads by columns, and so sees the transpose
    if n:
        with nogil:
            dpotrf(&triangle, &n, &matrix[0, 0], &n, &failed_at)
    return failed_at == 0
