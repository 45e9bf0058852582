"""Sums of a window over weighted rows, in log space, by the fastest method that is accurate."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from skcourse._native.kernel_sums import CANCELLATION_LIMIT
from skcourse._core.pairwise import plain
from skcourse._core.threads import parallel_map, slices
from skcourse._core.types import Floats
from skcourse._windows.binned import Grid, build_grid
from skcourse._windows.products import gaussian_sums, pack_rows
from skcourse._windows.profiles import GAUSSIAN
from skcourse._windows.shapes import LOG_NEGLIGIBLE, Window
from skcourse._windows.tree import BoxTree, build_tree
from skcourse._windows.walk import walk

# Takes two sets of rows, and returns the matrix of their distances.
Distances = Callable[[Floats, Floats], Floats]

_SMALLEST_SHARE = 1e-90  # the compiled loops hold weights as they are, and not as logs
_SMALLEST_SUM = 1e-280  # a plain sum below this may have lost terms to underflow
_PAIRS_IN_A_BLOCK = 2**18
_PAIRS_IN_A_WALK = 2**25
_QUERIES_IN_A_WALK = 256
# In bandwidths. Where rows lie this close to their centre, the tree can leave out too few of them.
_CROWDED = 8.0


class WindowSums:
    """S(q) = Σ_j shares_j · r_j^(−d) · k(‖(q − x_j) / unit‖_p / (bandwidth · r_j)).

    Parameters
    ----------
    points : ndarray of shape (n, d)
    shares : ndarray of shape (n,)
        Positive, with sum 1.
    window, p
        The profile k and the norm.
    unit : ndarray of shape (d,)
        The length that counts as 1 in each column.
    radii : ndarray of shape (n,), optional
        Each row's own factor r_j on the bandwidth. It is 1 by default.
    distances : callable, optional
        A metric to use in place of the norm. All of `unit` must then be equal.
    """

    def __init__(
        self,
        points: Floats,
        shares: Floats,
        window: Window,
        p: float,
        unit: Floats,
        radii: Floats | None = None,
        distances: Distances | None = None,
    ) -> None:
        self.points, self.shares, self.window, self.p = plain(points), shares, window, p
        self.unit, self.radii, self.distances = unit, radii, distances
        self._is_uniform = radii is None and distances is None
        self._last_grid: tuple[tuple[float, float], Grid | None] | None = None

    def log_sums(
        self,
        queries: Floats,
        bandwidth: float,
        rtol: float = 0.0,
        atol: float = 0.0,
        copies: Floats | None = None,
    ) -> Floats:
        """log S for each query, where S may be off by atol + rtol · S.

        To leave out the rows that equal a query, pass their total share for each as `copies`.
        """
        queries, result = plain(queries), np.full(len(queries), np.nan)
        if grid := self._grid(bandwidth, rtol + atol):
            sums, errors = grid.read(queries)
            sums -= 0.0 if copies is None else copies
            # An answer within `atol` of 0 would be allowed, but its log would mean nothing.
            good = np.flatnonzero(2 * errors < sums)
            good = good[errors[good] <= atol + rtol * (sums[good] - errors[good])]
            result[good] = np.log(sums[good])
        elif self._suits_matrix_products(bandwidth):
            sums = self._gaussian_sums(queries, bandwidth)
            # Subtracting the copies may cancel a digit or two, but no more.
            least = _SMALLEST_SUM if copies is None else copies / 16 + _SMALLEST_SUM
            sums -= 0.0 if copies is None else copies
            np.log(sums, out=result, where=sums > least)
        if len(rest := np.flatnonzero(np.isnan(result))):
            bandwidths = np.array([bandwidth])
            result[rest] = self.log_table(queries[rest], bandwidths, rtol, copies is not None)[:, 0]
        return result

    def log_table(
        self, queries: Floats, bandwidths: Floats, rtol: float = 0.0, skip_copies: bool = False
    ) -> Floats:
        """log S with a column for each of the rising `bandwidths`, which share the distances."""
        queries, table = plain(queries), np.empty((len(queries), len(bandwidths)))
        if self._tree is None:
            step = max(_PAIRS_IN_A_BLOCK // len(self.points), 1)

            def fill(rows: slice) -> None:
                table[rows] = self._by_formula(queries[rows], bandwidths, skip_copies)
        else:
            step = _PAIRS_IN_A_WALK // (len(self.points) * len(bandwidths))
            step = min(max(step, 16), _QUERIES_IN_A_WALK)
            tree, log_total = self._tree
            slack = max(LOG_NEGLIGIBLE, math.log(min(rtol, 0.5) or math.ulp(0)))
            settings = (1 / self.unit, float(self.p), self.window.code, bandwidths, slack)

            def fill(rows: slice) -> None:
                walk(tree, queries[rows], *settings, skip_copies, table[rows])
                table[rows] += log_total

        parallel_map(fill, slices(len(queries), step))
        return table

    @cached_property
    def _log_weights(self) -> Floats:
        widening = 0.0 if self.radii is None else len(self.unit) * np.log(self.radii)
        return np.log(self.shares) - widening

    @cached_property
    def _tree(self) -> tuple[BoxTree, float] | None:
        """The tree and the log of the weight that it stands for, if the walk can do the job."""
        weights, log_total = self.shares, 0.0
        if self.radii is not None:
            log_total = logsumexp(self._log_weights)
            weights = np.exp(self._log_weights - log_total)
        if self.distances or self.p not in (1, 2, math.inf) or weights.min() < _SMALLEST_SHARE:
            return None
        return build_tree(self.points, weights, self.unit, self.radii), log_total

    def _by_formula(self, queries: Floats, bandwidths: Floats, skip_copies: bool) -> Floats:
        if self.distances:
            t = self.distances(queries, self.points) / self.unit[0]
        else:
            t = cdist(self._standardised(queries), self._standard_points, "minkowski", p=self.p)
        if self.radii is not None:
            t /= self.radii
        if skip_copies:
            t[t == 0] = np.inf
        terms = (self.window.log_profile(t / h) + self._log_weights for h in bandwidths)
        with np.errstate(divide="ignore"):
            return np.column_stack([logsumexp(block, axis=1) for block in terms])

    def _grid(self, bandwidth: float, tolerance: float) -> Grid | None:
        if tolerance == 0 or not self._is_uniform:
            return None
        last = self._last_grid
        if last is None or last[0] != (bandwidth, tolerance):
            widths = bandwidth * self.unit
            grid = build_grid(self.points, self.shares, widths, self.window, self.p, tolerance)
            last = self._last_grid = (bandwidth, tolerance), grid
        return last[1]

    def _suits_matrix_products(self, bandwidth: float) -> bool:
        """They take every pair, but at a fraction of the cost of a pair in the tree."""
        if not (self._is_uniform and self.window.code == GAUSSIAN and self.p == 2):
            return False
        dimension = len(self.unit)
        return self._spread <= bandwidth * min(_CROWDED * dimension, CANCELLATION_LIMIT**0.5 / 2)

    def _gaussian_sums(self, queries: Floats, bandwidth: float) -> Floats:
        return gaussian_sums(self._standardised(queries), self._packed, bandwidth)

    @cached_property
    def _packed(self) -> Floats:
        return pack_rows(self._standard_points, self.shares)

    @cached_property
    def _centre(self) -> Floats:
        return np.quantile(self.points[:: len(self.points) // 64 + 1], 0.5, axis=0, method="lower")

    @cached_property
    def _standard_points(self) -> Floats:
        return self._standardised(self.points)

    @cached_property
    def _spread(self) -> float:
        """The root mean square of the rows' distances from their centre."""
        with np.errstate(over="ignore"):
            return math.sqrt(np.square(self._standard_points).sum() / len(self.points))

    def _standardised(self, rows: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (rows - self._centre) / self.unit
