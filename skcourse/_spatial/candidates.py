"""The exact search through candidates: a quick, inexact way to likely neighbours, and a proof.

The candidates are ranked by their exact distances. The proof is that the k-th lies strictly below a
lower bound on the distance of every other row. A row left out can then neither beat nor tie it, so
the answer owes nothing to how the candidates were chosen.
"""

from abc import ABC, abstractmethod

import numpy as np

from skcourse._native.neighbors import standardise
from skcourse._spatial.distances import DenseRows
from skcourse._spatial.top_k import COST_OF_A_NEIGHBOR, Found, in_batches, nearest_among, scan
from skcourse._utils.arrays import EPS, Floats, Indices, as_float64

_SAMPLE = 32
_FARTHEST = 1e12
_ROUNDING = 1e-10  # of a distance between points, as a share
_GROWTH = 6


class Candidates(ABC):
    """They are found among *points*: the rows centred, weighted and scaled to about size 1."""

    is_rough: bool  # whether the bound is so loose that it needs more spare candidates
    batch: int  # the fewest queries that repay a call
    cost: float  # of one query, in nanoseconds

    def __init__(self, rows: DenseRows) -> None:
        self.rows, stretch = rows, rows.weights ** (1 / max(rows.p, 1))
        sample = rows.coordinates(as_float64(rows.X[:: -(-rows.n_rows // _SAMPLE)]))
        self._centre, self._unit = _centre_and_size(sample, stretch)
        self._factors = stretch / self._unit

    @abstractmethod
    def nearest(self, points: Floats, count: int) -> tuple[Indices, Floats]:
        """Likely rows for each point, and a lower bound on the distance of every other's point."""

    def points(self, X: Floats) -> Floats:
        # Clipping an outlier only brings points closer, so lower bounds still hold.
        return standardise(self.rows.coordinates(X), self._centre, self._factors, _FARTHEST)

    def reach(self, points: Floats, radii: Floats) -> Floats:
        """How far from these points the point of a row within each radius can lie."""
        with np.errstate(over="ignore"):
            return (radii / self._unit + _rounding(points)) / (1 - _ROUNDING)

    def search(self, queries: Floats, k: int, most: int, count: int | None = None) -> Found:
        """Take ever more candidates until they provably hold the k nearest, or exceed `most`."""
        count = count or (k + 2 + k // 8 if self.is_rough else k + 1)
        if count > most:
            return scan(self.rows, queries, k)

        def rank(batch: Floats) -> Found:
            candidates, lower_bound = self._with_bound(batch, count)
            distances, rows = nearest_among(self.rows.measure(batch, candidates), candidates, k)
            rows[~(distances[:, -1] < lower_bound), 0] = -1
            return distances, rows

        cost = self.cost + count * (4 * self.rows.cost + COST_OF_A_NEIGHBOR)
        width = 4 * (count + self.rows.width)
        distances, rows = in_batches(rank, queries, k, cost, width=width, at_least=self.batch)
        if len(unproven := np.flatnonzero(rows[:, 0] < 0)):
            # Another try may fail too, so it must cost far less than the scan.
            again = self.search(queries[unproven], k, most // 2, count * _GROWTH)
            distances[unproven], rows[unproven] = again
        return distances, rows

    def _with_bound(self, queries: Floats, count: int) -> tuple[Indices, Floats]:
        points = self.points(queries)
        rows, bound = self.nearest(points, count)
        bound = np.maximum(bound * (1 - _ROUNDING) - _rounding(points), 0.0)
        with np.errstate(over="ignore"):
            return rows, self.rows.from_coordinates(bound * self._unit)


def _rounding(points: Floats) -> Floats:
    """How far the rounding of their coordinates can move the distances from these points."""
    return 16 * EPS * (1 + np.einsum("ij->i", np.abs(points)))


def _centre_and_size(sample: Floats, stretch: Floats) -> tuple[Floats, float]:
    """Medians, which an outlier cannot move."""
    centre = np.sort(sample, axis=0)[len(sample) // 2]
    with np.errstate(over="ignore"):
        sizes = (np.abs(sample - centre) * stretch).max(axis=1)
    sizes = np.sort(sizes[sizes > 0])
    return centre, min(max(sizes[len(sizes) // 2], 1e-250), 1e250) if len(sizes) else 1.0
