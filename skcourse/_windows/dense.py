"""Gaussian sums over all pairs, for windows so wide that a tree could leave out few rows.

In one dimension, many rows are first replaced by a few. The line is cut into cells one bandwidth
long. Within a cell, a Gaussian equals its interpolating polynomial up to rounding, so the weight of
each row can be shared out among the cell's Chebyshev nodes (Fong and Darve, 2009).
"""

import math

import numpy as np
from numpy.polynomial import chebyshev

from skcourse._core.pairwise import as_float64, gaussian_sums
from skcourse._core.progress import Report, silent
from skcourse._core.threads import slices
from skcourse._core.types import Floats

# The root mean square of the rows' distances from their mean, in bandwidths, up to which all pairs
# cost less than the tree: for each column, and at most.
_SPREAD_PER_COLUMN, _WIDEST_SPREAD = 4.0, 64.0
_FEW_PAIRS = 2**16  # these cost less than building the tree
_FARTHEST = 1e100
_PAIRS_PER_REPORT = 2**28

_N_NODES = 20  # the interpolation errs by less than 1e-20 of the peak
_NODES = chebyshev.chebpts1(_N_NODES)
# Turns the values of the Chebyshev polynomials at a point into Lagrange's weights for the nodes.
_TO_NODES = chebyshev.chebvander(_NODES, _N_NODES - 1) * np.minimum(np.arange(1, _N_NODES + 1), 2)
_TO_NODES /= _N_NODES
_FEWEST_QUERIES = 256  # to repay the sharing out

# As shares of the total weight. A smaller sum may have lost terms to underflow, or where nodes with
# weights of both signs stand in for the rows, digits to cancellation.
_SMALLEST_SUM, _SMALLEST_NODE_SUM = 1e-250, 1e-4


class DenseGaussian:
    """Σ_j weights_j · exp(−‖(q − x_j) / unit‖² / 2h²), where the x_j are the `points`."""

    def __init__(self, points: Floats, unit: Floats) -> None:
        self._origin, self._unit = points[len(points) // 2], unit
        self._rows = self._standardised(points)
        # Not through BLAS, whose threads would go on spinning while ours take the sums.
        mean = np.einsum("ij->j", self._rows) / len(points)
        square = np.einsum("ij,ij->", self._rows, self._rows) / len(points) - mean @ mean
        self._spread = math.sqrt(max(square, 0.0))

    def sums(
        self, queries: Floats, h: float, weights: Floats, report: Report = silent
    ) -> Floats | None:
        """The sums for each column of `weights`, or None if the tree would be faster.

        The first column must be positive. A query whose sum of it is too small to trust gets NaN.
        """
        rows, smallest = self._rows, weights[:, 0].sum()
        if self.nodes_pay(len(queries), h):
            rows, weights = _share_out(rows[:, 0], h, weights)
            smallest *= _SMALLEST_NODE_SUM
        elif self._all_pairs_pay(len(queries), h):
            smallest *= _SMALLEST_SUM
        else:
            return None
        queries, sums = self._standardised(queries), np.empty((len(queries), weights.shape[1]))
        for part in slices(len(queries), max(_PAIRS_PER_REPORT // len(rows), 2048)):
            sums[part] = gaussian_sums(queries[part], rows, 0.5 / h**2, weights)
            report(part.stop / len(queries))
        sums[~(sums[:, 0] > smallest)] = np.nan
        return sums

    def _all_pairs_pay(self, n_queries: int, h: float) -> bool:
        count, dimension = self._rows.shape
        if self._spread > h * _WIDEST_SPREAD:
            return False
        return n_queries * count <= _FEW_PAIRS or self._spread <= h * _SPREAD_PER_COLUMN * dimension

    def nodes_pay(self, n_queries: int, h: float) -> bool:
        """Whether a few nodes would stand in for the rows."""
        count, dimension = self._rows.shape
        if dimension > 1 or n_queries < _FEWEST_QUERIES:
            return False
        cells = np.ptp(self._rows) / h + 1
        return bool(cells < min(count / (2 * _N_NODES), math.sqrt(count), n_queries / 8))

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
        for _ in range(_N_NODES):
            moments.append(np.bincount(cells, term))
            before, term = term, 2 * within * term - before
    at_nodes = _TO_NODES @ np.reshape(moments, (weights.shape[1], _N_NODES, -1))
    nodes = h * (first + np.arange(at_nodes.shape[2])[:, None] + _NODES / 2)
    return nodes.reshape(-1, 1), as_float64(at_nodes.T).reshape(nodes.size, -1)
