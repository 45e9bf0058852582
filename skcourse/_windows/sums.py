"""Sums of a window over weighted rows, in log space, by the fastest method that is accurate."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from skcourse._core.pairwise import as_float64
from skcourse._core.threads import parallel_map, slices
from skcourse._core.types import Floats
from skcourse._native import windows as native
from skcourse._windows.binned import Grid, build_grid
from skcourse._windows.dense import DenseGaussian
from skcourse._windows.shapes import GAUSSIAN, LOG_NEGLIGIBLE, Window
from skcourse._windows.tree import LEAF_SIZE, BoxTree, build_tree, visiting_order

# Takes two sets of rows, and returns the matrix of their distances.
Distances = Callable[[Floats, Floats], Floats]

_SMALLEST_SHARE = 1e-90  # the tree holds weights as they are, and not as logs
_VANISHING_BANDWIDTH = 1e-60
_PAIRS_IN_A_BLOCK = 2**18
_ENTRIES_IN_A_BLOCK = 2**23

# In passes over a pair. A smaller task does not repay waking a thread; a larger one delays Ctrl-C.
_SMALLEST_TASK, _LARGEST_TASK, _TASKS_WANTED = 2**21, 2**27, 8
_PASSES_IN_A_HEIGHT = 8
_PASSES_IN_A_POWER = 100
_COSTLY_LEAF_SIZE = 16  # where each distance takes a call of pow or asin


def query_blocks(n_queries: int, passes: int) -> list[slice]:
    """Cut the queries into tasks, where each may take up to so many `passes` over a pair."""
    task = min(max(passes * n_queries // _TASKS_WANTED, _SMALLEST_TASK), _LARGEST_TASK)
    return slices(n_queries, max(task // passes, 1))


def needed_depth(weights: Floats, rtol: float = 0.0) -> float:
    """Heights below exp(−depth) of the nearest row's add less than `rtol`, or than rounding."""
    slack = max(LOG_NEGLIGIBLE, math.log(min(rtol, 0.5) or math.ulp(0)))
    return math.log(weights.sum() / weights.min()) - slack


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
    on_sphere : bool
        Whether that metric is the arc between pairs of latitude and longitude.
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
        on_sphere: bool = False,
    ) -> None:
        self.points, self.shares, self.window, self.p = as_float64(points), shares, window, p
        self.unit, self.radii, self.distances, self._on_sphere = unit, radii, distances, on_sphere
        self._is_uniform = radii is None and distances is None
        self._is_costly = on_sphere or (p not in (1, 2, math.inf) and len(unit) > 1)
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
        queries, result = as_float64(queries), np.full(len(queries), np.nan)
        own = 0.0 if copies is None else copies
        if grid := self._grid(bandwidth, rtol + atol):
            sums, errors = grid.read(queries)
            sums -= own
            # An answer within `atol` of 0 would be allowed, but its log would mean nothing.
            good = np.flatnonzero(2 * errors < sums)
            good = good[errors[good] <= atol + rtol * (sums[good] - errors[good])]
            result[good] = np.log(sums[good])
        elif (dense := self._dense_sums(queries, bandwidth)) is not None:
            sums = dense[:, 0] - own
            # Subtracting the copies may cancel a digit or two, but no more.
            np.log(sums, out=result, where=sums > own / 16)
        if len(rest := np.flatnonzero(np.isnan(result))):
            bandwidths = np.array([bandwidth])
            result[rest] = self.log_table(queries[rest], bandwidths, rtol, copies is not None)[:, 0]
        return result

    def log_table(
        self, queries: Floats, bandwidths: Floats, rtol: float = 0.0, skip_copies: bool = False
    ) -> Floats:
        """log S with a column for each of the rising `bandwidths`, which share the distances."""
        if self._tree is None:
            return self._by_formula(queries, bandwidths, skip_copies)
        (tree, log_total), queries = self._tree, self._in_space(queries)
        table, depth = np.empty((len(queries), len(bandwidths))), needed_depth(tree.weights, rtol)
        sphere = 1 / self.unit[0] if self._on_sphere else 0.0
        settings = (tree, np.resize(self.unit, queries.shape[1]), self.p, self.window.code, depth)

        order = visiting_order(tree, queries, settings[1])

        def fill(part: slice) -> None:
            near = native.Neighbourhood(*settings, sphere=sphere, skips_copies=skip_copies)
            found = np.empty_like(table[part])
            native.log_sums(near, queries[order[part]], bandwidths, found)
            table[order[part]] = found

        passes = len(self.unit) * (_PASSES_IN_A_POWER if self._is_costly else 1)
        passes += _PASSES_IN_A_HEIGHT * len(bandwidths)
        parallel_map(fill, query_blocks(len(queries), len(self.points) * passes))
        return table + log_total

    def nearest_gaps(self) -> Floats:
        """For a Gaussian window, the distance from each row to the nearest that differs from it.

        As h → 0, the log of the sum is −gap² / 2h², and all else is lost in its rounding.
        """
        h = _VANISHING_BANDWIDTH
        logs = self.log_table(self.points, np.array([h]), skip_copies=True)[:, 0]
        return h * np.sqrt(2 * np.abs(logs))

    @cached_property
    def _log_weights(self) -> Floats:
        widening = 0.0 if self.radii is None else len(self.unit) * np.log(self.radii)
        return np.log(self.shares) - widening

    @cached_property
    def _tree(self) -> tuple[BoxTree, float] | None:
        """The tree and the log of the weight that it stands for, if a tree can do the job."""
        weights, log_total = self.shares, 0.0
        if self.radii is not None:
            log_total = logsumexp(self._log_weights)
            weights = np.exp(self._log_weights - log_total)
        if (self.distances and not self._on_sphere) or weights.min() < _SMALLEST_SHARE:
            return None
        points = self._in_space(self.points)
        leaf_size = _COSTLY_LEAF_SIZE if self._is_costly else LEAF_SIZE
        unit = np.resize(self.unit, points.shape[1])
        return build_tree(points, weights, unit, self.radii, leaf_size), log_total

    def _in_space(self, rows: Floats) -> Floats:
        """Places on the sphere become unit vectors, whose chords bound the arcs from below."""
        if not self._on_sphere:
            return as_float64(rows)
        (cos_latitude, cos_longitude), (sin_latitude, sin_longitude) = (
            np.cos(rows.T),
            np.sin(rows.T),
        )
        return np.column_stack(
            [cos_latitude * cos_longitude, cos_latitude * sin_longitude, sin_latitude]
        )

    def _by_formula(self, queries: Floats, bandwidths: Floats, skip_copies: bool) -> Floats:
        table = np.empty((len(queries), len(bandwidths)))
        if self.distances is None:
            origin = self.points[len(self.points) // 2]
            with np.errstate(over="ignore"):
                queries, points = ((rows - origin) / self.unit for rows in (queries, self.points))

        def fill(rows: slice) -> None:
            if self.distances is None:
                t = cdist(queries[rows], points, "minkowski", p=self.p)
            else:
                t = self.distances(queries[rows], self.points) / self.unit[0]
            if self.radii is not None:
                t /= self.radii
            if skip_copies:
                t[t == 0] = np.inf
            for column, h in enumerate(bandwidths):
                with np.errstate(divide="ignore"):
                    terms = self.window.log_profile(t / h) + self._log_weights
                    table[rows, column] = logsumexp(terms, axis=1)

        step = min(_PAIRS_IN_A_BLOCK // len(self.points), _ENTRIES_IN_A_BLOCK // self.points.size)
        parallel_map(fill, slices(len(queries), max(step, 1)))
        return table

    def _grid(self, bandwidth: float, tolerance: float) -> Grid | None:
        if tolerance == 0 or not self._is_uniform or self.p < 1:
            return None
        last = self._last_grid
        if last is None or last[0] != (bandwidth, tolerance):
            widths = bandwidth * self.unit
            grid = build_grid(self.points, self.shares, widths, self.window, self.p, tolerance)
            last = self._last_grid = (bandwidth, tolerance), grid
        return last[1]

    def _dense_sums(self, queries: Floats, bandwidth: float) -> Floats | None:
        is_round = self.p == 2 or len(self.unit) == 1
        if not (self._is_uniform and self.window.code == GAUSSIAN and is_round):
            return None
        return self._dense.sums(queries, bandwidth, self.shares[:, None])

    @cached_property
    def _dense(self) -> DenseGaussian:
        return DenseGaussian(self.points, self.unit)
