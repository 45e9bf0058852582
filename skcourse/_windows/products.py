"""Sums of Gaussians over all pairs, through small matrix products.

With s = log₂e / h², the base-2 exponent of a weighted Gaussian is one inner product:

    log₂ w − s‖q − x‖²/2 = (s·q, s, 1, −s‖q‖²/2) · (x, −‖x‖²/2, log₂ w, 1).

Each tile of exponents is small enough to stay in cache, and is used up in a single pass.
"""

import numpy as np

from skcourse._core.compile import ANY_ORDER, compiled
from skcourse._native.kernel_sums import CANCELLATION_LIMIT
from skcourse._core.exponential import LOG2_E, exp2
from skcourse._core.pairwise import for_stripes
from skcourse._core.types import Floats
from skcourse._core.wide_vectors import use_wide_vectors

_TILE_QUERIES = 32
_TILE_ROWS = 256
_LOG2_OF_NOTHING = -2000.0


def pack_rows(points: Floats, shares: Floats) -> Floats:
    """The right-hand factors, as (tile, term, row). `points` lie around the origin."""
    count, dimension = points.shape
    tiles = -(-count // _TILE_ROWS)
    terms = np.zeros((dimension + 3, tiles * 32 * -(-count // (32 * tiles))))
    terms[:dimension, :count] = points.T
    terms[-3, :count] = -0.5 * np.einsum("ij,ij->i", points, points)
    terms[-2, :count], terms[-2, count:], terms[-1] = np.log2(shares), _LOG2_OF_NOTHING, 1.0
    return np.ascontiguousarray(terms.reshape(len(terms), tiles, -1).transpose(1, 0, 2))


def gaussian_sums(queries: Floats, packed: Floats, bandwidth: float) -> Floats:
    """Σ_j w_j exp(−‖q − x_j‖² / 2h²), or NaN for a query so far out that the product cancels."""
    scale = LOG2_E / bandwidth**2
    with np.errstate(over="ignore"):
        lengths = 0.5 * scale * np.einsum("ij,ij->i", queries, queries)
    near = lengths <= CANCELLATION_LIMIT
    left = np.ones((near.sum(), packed.shape[1]))
    left[:, :-3], left[:, -3], left[:, -1] = scale * queries[near], scale, -lengths[near]
    found, sums = np.zeros(len(left)), np.full(len(queries), np.nan)
    for_stripes(len(left), packed[:, 0].size, lambda rows: _sweep(left[rows], packed, found[rows]))
    sums[near] = found
    return sums


@compiled(ANY_ORDER)
def _sweep(left: Floats, packed: Floats, sums: Floats) -> None:
    use_wide_vectors()
    buffer = np.empty((_TILE_QUERIES, packed.shape[2]))
    for block in range(len(packed)):
        for top in range(0, len(left), _TILE_QUERIES):
            height = min(_TILE_QUERIES, len(left) - top)
            np.dot(left[top : top + height], packed[block], buffer[:height])
            for i in range(height):
                total = 0.0
                for j in range(buffer.shape[1]):
                    total += exp2(buffer[i, j])
                sums[top + i] += total
