"""The largest eigenvalues of a symmetric matrix, by the method that suits how it is known.

- Many eigenvalues of a stored matrix: LAPACK.
- A few, where a product with one vector is cheap: ARPACK, and a search for what it missed.
- A few, of a matrix too large for the processor's cache: the block Lanczos method. One pass over
  it serves a block of vectors for about the price of one, so it takes far fewer passes.
"""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from skcourse._utils.arrays import Floats, slices
from skcourse._utils.threads import blas_budget, checkpoint, parallel_map

_TOLERANCE = 1e-11  # of the largest eigenvalue, in the search for missed ones
_SPARE_VECTORS = 6
_BAND, _SHARES = 192, 8
_BLOCKS_IN_A_BASIS = 24
# From SciPy 1.17 on, the vectors with which ARPACK restarts can be seeded.
_SEED = {"rng": 0} if "rng" in signature(eigsh).parameters else {}


def suits_arpack(n: int, k: int) -> bool:
    return n >= 140 + 12 * k


def lanczos_vectors(k: int) -> int:
    """How many vectors the block Lanczos method holds: a basis, and its images."""
    return 2 * _BLOCKS_IN_A_BASIS * (k + _SPARE_VECTORS)


def signs_of_extremes(columns: Floats) -> Floats:
    """The sign of each column's largest entry, by which an eigenvector's own sign is settled.

    Symmetric data have equal extremes of both signs. The first counts, or rounding would choose.
    """
    sizes = np.abs(columns)
    first = (sizes >= (1 - 1e-7) * sizes.max(axis=0)).argmax(axis=0)
    return np.sign(columns[first, np.arange(columns.shape[1])])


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
    starts = np.random.default_rng(0)

    def largest(product: Callable[[Floats], Floats], count: int, tol: float) -> Any:
        operator, start = LinearOperator((n, n), product, dtype=float), starts.normal(size=n)
        values, vectors = eigsh(
            operator, count, which="LA", v0=start, tol=tol, maxiter=max_iter, **_SEED
        )
        order = np.argsort(-values, kind="stable")
        return values[order], vectors[:, order]

    def plain(vector: Floats) -> Floats:
        checkpoint()
        return times(vector)

    try:
        values, vectors = largest(plain, k, tol)
        if k > 1:
            search = partial(largest, count=1, tol=max(tol, _TOLERANCE))
            values, vectors = _with_missed_copies(plain, search, values, vectors)
    except ArpackError:
        return None
    # Equal values make ARPACK restart, and an unseeded restart gives other vectors each time.
    is_repeatable = _SEED or (np.diff(values) < -1e-9 * np.abs(values).max()).all()
    return (values, vectors) if is_repeatable else None


def _with_missed_copies(
    times: Callable[[Floats], Floats], search: Callable[..., Any], values: Floats, vectors: Floats
) -> tuple[Floats, Floats]:
    """One starting vector has one direction in each eigenspace, so ARPACK can miss repeated values.

    Lower the known values to the last of them (Hotelling's deflation). Whatever a new `search` then
    finds above it was missed, and takes the last place.
    """
    size = np.abs(values).max()

    def deflated(vector: Floats) -> Floats:
        lowered = vectors @ ((values - values[-1]) * (vector @ vectors))
        # The shift makes the search's tolerance a share of the largest value, and not of its own.
        return times(vector) - lowered + 2 * size * vector

    for _ in range(len(values) - 1):
        (shifted,), missed = search(deflated)
        if (value := shifted - 2 * size) <= values[-1] + _TOLERANCE * size:
            break
        missed -= vectors @ (vectors.T @ missed)
        place = np.count_nonzero(values >= value)
        values = np.insert(values, place, value)[:-1]
        vectors = np.insert(vectors, place, missed[:, 0] / np.linalg.norm(missed), axis=1)[:, :-1]
    return values, vectors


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


class LowerTriangle:
    """Multiplies by a symmetric matrix, which it stores as bands of rows up to the diagonal.

    ``block(rows, columns)`` gives the entries for two slices.
    """

    def __init__(self, n: int, block: Callable[[slice, slice], Floats]) -> None:
        self.bands = slices(n, _BAND)[::-1]  # the longest first, so that the threads end together
        self.values = parallel_map(lambda band: block(band, slice(band.stop)), self.bands)

    def __call__(self, columns: Floats) -> Floats:
        def add_up(places: range) -> Floats:
            images = np.zeros(columns.shape)
            for band, values in ((self.bands[place], self.values[place]) for place in places):
                images[band] += values @ columns[: band.stop]
                images[: band.start] += (columns[band].T @ values[:, : band.start]).T
            return images

        shares = [range(first, len(self.bands), _SHARES) for first in range(_SHARES)]
        return np.sum(parallel_map(add_up, shares), axis=0)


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
