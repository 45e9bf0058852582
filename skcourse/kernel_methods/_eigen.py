"""The largest eigenvalues of a symmetric matrix, by the method that suits how it is known.

- Many eigenvalues of a stored matrix: LAPACK.
- A few, where a product with one vector is cheap: ARPACK.
- A few, where each product computes the matrix anew: the block Lanczos method. One pass over the
  kernel serves a block of vectors for about the price of one, so it takes far fewer passes.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from inspect import signature

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from skcourse._utils.arrays import Floats
from skcourse._utils.threads import blas_budget, checkpoint

_SPARE_VECTORS = 6
_BLOCKS_IN_A_BASIS = 24
# From SciPy 1.17 on, the vectors with which ARPACK restarts can be seeded.
_SEED = {"rng": 0} if "rng" in signature(eigsh).parameters else {}


def suits_arpack(n: int, k: int) -> bool:
    return n >= 140 + 12 * k


def suits_lanczos(n: int, k: int) -> bool:
    return n >= 2 * _BLOCKS_IN_A_BASIS * (k + _SPARE_VECTORS)


def by_lapack(matrix: Floats, k: int) -> tuple[Floats, Floats]:
    """The k largest values, in decreasing order, and their vectors."""
    n, values = len(matrix), np.empty(0)
    with blas_budget(n**3):
        if 4 * k <= n:
            values, vectors = linalg.eigh(
                matrix.T, subset_by_index=(n - k, n - 1), check_finite=False
            )
        if len(values) < k:  # a subset can come back short where many values are equal
            values, vectors = linalg.eigh(
                matrix.T, driver="evd", overwrite_a=True, check_finite=False
            )
    return values[::-1][:k], vectors[:, ::-1][:, :k]


def by_arpack(
    times: Callable[[Floats], Floats], n: int, k: int, tol: float, max_iter: int
) -> tuple[Floats, Floats] | None:
    """As `by_lapack`, or None if it fails. The matrix's entries should be of about size 1."""

    def product(vector: Floats) -> Floats:
        checkpoint()
        return times(vector)

    operator, start = (
        LinearOperator((n, n), product, dtype=float),
        np.sin(np.arange(1.0, n + 1) ** 2),
    )
    with suppress(ArpackError):
        values, vectors = eigsh(
            operator, k, which="LA", v0=start, tol=tol, maxiter=max_iter, **_SEED
        )
        order = np.argsort(-values, kind="stable")
        # Equal values make ARPACK restart, and an unseeded restart gives other vectors each time.
        if _SEED or (np.diff(values[order]) < -1e-9 * np.abs(values).max()).all():
            return values[order], vectors[:, order]
    return None


def of_stored(matrix: Floats, k: int, tol: float, max_iter: int) -> tuple[Floats, Floats]:
    """As `by_lapack`, and by ARPACK where that is quicker."""
    unit = np.abs(matrix.diagonal()).max()
    if suits_arpack(len(matrix), k) and unit > 1e-300:
        # The symmetric product reads only half of the matrix.
        times = partial(linalg.blas.dsymv, 1 / unit, np.asfortranarray(matrix.T))
        with blas_budget(matrix.size * 20):
            if found := by_arpack(times, len(matrix), k, tol, max_iter):
                return unit * found[0], found[1]
    return by_lapack(matrix, k)


def by_block_lanczos(
    times: Callable[[Floats], Floats], n: int, k: int, tol: float, max_iter: int
) -> tuple[Floats, Floats, bool]:
    """The k largest values, their vectors, and whether the residuals fell to `tol` of the first.

    The matrix's entries should be of about size 1, which says where rounding ends all progress.
    """
    width = k + _SPARE_VECTORS
    n_blocks = min(_BLOCKS_IN_A_BASIS, n // width - 1)
    basis, images = np.empty((2, n_blocks * width, n))  # a row for each vector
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
        if converged := bool(np.abs(block[:k]).max() * np.sqrt(n) <= max(tol * largest, 1e-15 * n)):
            break
        if size == len(basis):  # start again from the best third
            kept, size = mixes[: size // width // 3 * width], size // width // 3 * width
            basis[:size], images[:size] = kept @ basis, kept @ images
            projected[:size, :size] = np.diag(values[:size])
    return values[:k], vectors[:k].T, converged
