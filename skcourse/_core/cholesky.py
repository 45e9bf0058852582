"""A Cholesky factorisation by panels.

LAPACK's own is one long call, which Ctrl-C cannot interrupt and whose last bits depend on the
number of threads. This one hands BLAS small pieces, on the budget's threads.
"""

import ctypes
from functools import cache, partial
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg.blas import dtrsv

from skcourse._core.threads import parallel_map, slices
from skcourse._core.types import Floats

_PANEL = 128
_STRIPE = 1024


def cholesky(matrix: Floats, shift: Floats | float, out: Floats | None = None) -> Floats:
    """Return L with LLᵀ = matrix + diag(shift), or raise `LinAlgError` if there is none.

    Only the lower triangle of the result is written. `out` must be C-ordered.
    """
    n = len(matrix)
    factor = np.empty((n, n)) if out is None else out
    if factor.shape != (n, n) or factor.dtype != np.float64 or not factor.flags.carray:
        raise ValueError("out must be a writable C-ordered float64 array of the matrix's shape.")
    shift = np.broadcast_to(shift, n)
    for panel in slices(n, _PANEL):
        parallel_map(partial(_subtract_known, matrix, factor, panel), _stripes(panel.start, n))
        factor[panel, panel] = np.linalg.cholesky(factor[panel, panel] + np.diag(shift[panel]))
        parallel_map(partial(_divide_by_corner, factor, panel), _stripes(panel.stop, n))
    return factor


def cholesky_solve(factor: Floats, rhs: Floats) -> Floats:
    """Solve LLᵀx = rhs for one vector."""
    upper = factor.T  # in Fortran order, so that BLAS reads it without a copy
    return dtrsv(upper, dtrsv(upper, rhs, trans=1))


def _stripes(start: int, stop: int) -> list[slice]:
    """An even number of equal stripes, where there are rows enough."""
    count = 2 * -(-(stop - start) // (2 * _STRIPE)) or 1
    height = max(-(-(stop - start) // count), _PANEL)
    return [slice(top, min(top + height, stop)) for top in range(start, stop, height)]


def _subtract_known(matrix: Floats, factor: Floats, panel: slice, rows: slice) -> None:
    block = factor[rows, panel]
    block[:] = matrix[rows, panel]
    if known := panel.start:
        step, left, right = len(factor), factor[panel], factor[rows]
        sizes = block.shape[1], block.shape[0], known
        _call("dgemm", b"T", b"N", *sizes, -1.0, left, step, right, step, 1.0, block, step)


def _divide_by_corner(factor: Floats, panel: slice, rows: slice) -> None:
    block, corner, step = factor[rows, panel], factor[panel, panel], len(factor)
    sizes = block.shape[1], block.shape[0]
    _call("dtrsm", b"L", b"U", b"T", b"N", *sizes, 1.0, corner, step, block, step)


def _call(routine: str, *arguments: Any) -> None:
    """Call BLAS on blocks where they lie. It reads Fortran order, and so sees each transposed.

    SciPy's Python wrappers would copy the blocks and hold the interpreter lock.
    """
    _routine(routine)(*map(_by_reference, arguments))


@cache
def _routine(name: str) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_blas", name)
    return ctypes.CFUNCTYPE(None)(address)


def _by_reference(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, bytes):
        return ctypes.c_char_p(value)
    return ctypes.byref(ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int(value))
