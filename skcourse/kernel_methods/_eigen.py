"""The largest eigenvalues of a symmetric matrix that is known only through its products.

This is the block Lanczos method. The basis grows by a block of vectors at a time, and the matrix is
diagonalised within it. One pass over the kernel serves a whole block for about the price of one
vector, so it takes far fewer passes than ARPACK would.
"""

from collections.abc import Callable

import numpy as np

from skcourse._utils.arrays import Floats
from skcourse._utils.threads import checkpoint

_SPARE_VECTORS = 6
_BLOCKS_IN_A_BASIS = 24


def suits_lanczos(n: int, k: int) -> bool:
    return n >= max(2 * _BLOCKS_IN_A_BASIS * (k + _SPARE_VECTORS), 400)


def largest_eigenpairs(
    times: Callable[[Floats], Floats], n: int, k: int, tol: float, max_iter: int
) -> tuple[Floats, Floats, bool]:
    """The k largest values, their vectors, and whether the residuals fell to `tol` of the first."""
    width = k + _SPARE_VECTORS
    basis, images = np.empty((2, _BLOCKS_IN_A_BASIS * width, n))  # a row for each vector
    projected = np.empty((len(basis), len(basis)))
    block, size = np.random.default_rng(0).normal(size=(width, n)), 0
    for _ in range(max_iter):
        checkpoint()
        for _ in range(2):  # one round leaves what rounding has put back
            block = np.linalg.qr((block - (block @ basis[:size].T) @ basis[:size]).T)[0].T
        new, size = slice(size, size + width), size + width
        basis[new], images[new] = block, times(block.T).T
        projected[new, :size] = images[new] @ basis[:size].T
        values, mixes = np.linalg.eigh(projected[:size, :size])
        largest = np.abs(values).max()
        values, mixes = values[::-1], mixes[:, ::-1].T
        vectors = mixes[:width] @ basis[:size]
        block = mixes[:width] @ images[:size] - values[:width, None] * vectors
        if converged := bool(np.abs(block[:k]).max() * np.sqrt(n) <= tol * largest):
            break
        if size == len(basis):  # start again from the best third
            kept, size = mixes[: size // width // 3 * width], size // width // 3 * width
            basis[:size], images[:size] = kept @ basis, kept @ images
            projected[:size, :size] = np.diag(values[:size])
    return values[:k], vectors[:k].T, converged
