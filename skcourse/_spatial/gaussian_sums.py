"""Sums of a Gaussian over all pairs, or in one dimension over a few nodes in place of the rows.

The line is cut into cells one bandwidth long. Within a cell, a Gaussian equals its interpolating
polynomial up to rounding, so the weight of each row can be shared out among the cell's Chebyshev
nodes (Fong and Darve, 2009).
"""

import math

import numpy as np
from numpy.polynomial import chebyshev

from skcourse._utils.arrays import Floats, Mask, as_float64
from skcourse._utils.threads import Report, blocks, silent
from skcourse.kernels._vectors import RBF

_FARTHEST = 1e100

N_NODES = 20  # the interpolation errs by less than 1e-20 of the peak
_NODES = chebyshev.chebpts1(N_NODES)
# Turns the values of the Chebyshev polynomials at a point into Lagrange's weights for the nodes.
_TO_NODES = chebyshev.chebvander(_NODES, N_NODES - 1) * np.minimum(np.arange(1, N_NODES + 1), 2)
_TO_NODES /= N_NODES

# As shares of the total weight. A smaller sum may have lost terms to underflow, or where nodes with
# weights of both signs stand in for the rows, digits to cancellation.
_SMALLEST_SUM, _SMALLEST_NODE_SUM = 1e-250, 1e-4


class GaussianSums:
    """Σ_j weights_j · exp(−‖(q − x_j) / unit‖² / 2h²), where the x_j are the `points`."""

    def __init__(self, points: Floats, unit: Floats) -> None:
        self._origin, self._unit = points[len(points) // 2], unit
        self.rows = self._standardised(points)
        # Not through BLAS, whose threads would go on spinning while ours take the sums.
        mean = np.einsum("ij->j", self.rows) / len(points)
        square = np.einsum("ij,ij->", self.rows, self.rows) / len(points) - mean @ mean
        self.spread = math.sqrt(max(square, 0.0))  # the root mean square distance from the mean

    def sums(
        self, by_nodes: bool, queries: Floats, h: float, weights: Floats, report: Report = silent
    ) -> tuple[Floats, Mask]:
        """The sums for each column of `weights`, and whether each query's are accurate.

        That is judged by the first column, which must be positive.
        """
        smallest = weights[:, 0].sum() * (_SMALLEST_NODE_SUM if by_nodes else _SMALLEST_SUM)
        rows, weights = (
            _share_out(self.rows[:, 0], h, weights) if by_nodes else (self.rows, weights)
        )
        queries, sums = self._standardised(queries), np.empty((len(queries), weights.shape[1]))
        for part in blocks(len(queries), report=report):
            sums[part] = RBF(0.5 / h**2).weighted_sum(queries[part], rows, weights)
        return sums, sums[:, 0] > smallest

    def _standardised(self, rows: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            rows = rows - self._origin
            rows /= self._unit
        # Unlike clip, these also replace the NaN of an overflow in an infinite unit.
        return np.fmax(np.fmin(rows, _FARTHEST, out=rows), -_FARTHEST, out=rows)


def _share_out(x: Floats, h: float, weights: Floats) -> tuple[Floats, Floats]:
    """The nodes of all cells, as one column, and the weights that the rows give them."""
    nearest = np.rint(x / h)
    first, within = nearest.min(), 2 * (x / h - nearest)
    cells = (nearest - first).astype(np.intp)
    moments = []
    for column in weights.T:
        # T₋₁ = T₁ starts the recurrence of the Chebyshev polynomials.
        before, term = column * within, column
        for _ in range(N_NODES):
            moments.append(np.bincount(cells, term))
            before, term = term, 2 * within * term - before
    at_nodes = _TO_NODES @ np.reshape(moments, (weights.shape[1], N_NODES, -1))
    nodes = h * (first + np.arange(at_nodes.shape[2])[:, None] + _NODES / 2)
    return nodes.reshape(-1, 1), as_float64(at_nodes.T).reshape(nodes.size, -1)
