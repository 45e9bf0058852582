"""A confidence band that holds at all its queries at once.

A smoother's bias is about as large as its standard error. Calonico, Cattaneo and Farrell (2018)
subtract an estimate of the bias, and count the noise of that estimate in the error. With the same
bandwidth for both, that is to fit a polynomial of higher degree.

The errors Z_i of that fit, each over its standard error, are normal. Along a path through the
queries, |Z| exceeds c only if it does so at the start, or crosses c on some step. So

    P(max |Z_i| > c) ≤ 2Φ(−c) + 4 Σ T(c, tan(θ_i / 2)),

where cos θ_i is the correlation across step i, and T is Owen's function. This is Hunter's bound.
On a fine grid in one column it becomes the tube formula, which is nearly exact.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from skcourse._spatial.tree import build_tree
from skcourse._utils.arrays import Floats, Indices
from skcourse._utils.copies import find_distinct
from skcourse._utils.threads import map_blocks
from skcourse.smoothing._local_fit import Smoother


class Corrected(NamedTuple):
    means: Floats  # (query, output)
    variances: Floats  # (query, 1): Σ l_j² / copies_j
    tail: float  # Φ(−c)


def correct_bias(
    smoother: Smoother, queries: Floats, scales: Floats | float, level: float
) -> Corrected:
    # An odd degree has the same bias as the even one below it, away from the edges. Ridging would
    # bring bias back, where the band should widen instead.
    higher = replace(smoother, degree=4 if smoother.degree == 2 else 2, ridge=0.0)
    sample, (path, places) = smoother.sample, _path(smoother, queries)
    sizes = np.broadcast_to(scales, (len(queries), 1))

    def work(part: slice) -> tuple[Floats, Floats, Floats]:
        rows = path[np.arange(part.start - 1, part.stop).clip(min=0)]  # with the query before
        kernels = higher.kernels(queries[rows], sizes[rows])
        with np.errstate(over="ignore", invalid="ignore"):  # the caller refuses what overflows
            means = kernels[1:] @ sample.targets.T
            kernels /= np.sqrt(sample.copies)
            norms = np.linalg.norm(kernels, axis=1, keepdims=True)
            kernels /= norms
            return means, norms[1:] ** 2, np.einsum("ij,ij->i", kernels[1:], kernels[:-1])

    n = len(sample.weights)
    parts = map_blocks(work, len(path), higher.cost + 10 * n, width=3 * n, at_least=8)
    means, variances, correlations = map(np.concatenate, zip(*parts, strict=True))
    return Corrected(means[places], variances[places], _tail(correlations[1:], level))


def _path(smoother: Smoother, queries: Floats) -> tuple[Indices, Indices]:
    """The distinct queries, each near the one before, and every query's place among them."""
    first, position = find_distinct(queries)
    lengths = smoother.lengths(smoother.widths)
    order = build_tree(queries[first], np.ones(len(first)), lengths, leaf_size=1).order
    codes = queries[first[order]].T[~smoother.sample.is_numeric]
    order = order[np.lexsort([np.arange(len(order)), *codes])]
    return first[order], np.argsort(order)[position]


def _tail(correlations: Floats, level: float) -> float:
    """Φ(−c), for the c at which the bound is 1 − `level`."""
    tangents = np.tan(np.arccos(np.fmin(np.abs(correlations), 1.0)) / 2)

    def excess(c: float) -> float:
        return 2 * special.ndtr(-c) + 4 * special.owens_t(c, tangents).sum() - (1 - level)

    return special.ndtr(-optimize.brentq(excess, 0, 40))
