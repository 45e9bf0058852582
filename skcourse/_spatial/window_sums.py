"""Sums of a window over weighted rows, in log space, and the one choice of their route.

A k-d tree leaves out the rows that add nothing, and a flat window counts the boxes inside it whole.
The quicker routes say for which queries they are accurate, and the tree answers the others.
"""

import math
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from skcourse._native import windows as native
from skcourse._spatial.binned import Grid, build_grid
from skcourse._spatial.formulas import unit_vectors
from skcourse._spatial.gaussian_sums import N_NODES, GaussianSums
from skcourse._spatial.metrics import Distances
from skcourse._spatial.tree import LEAF_SIZE, BoxTree, build_tree, visiting_order
from skcourse._spatial.windows import GAUSSIAN, LOG_NEGLIGIBLE, Window
from skcourse._utils.arrays import Floats, Mask, as_float64
from skcourse._utils.threads import map_blocks

_SMALLEST_SHARE = 1e-90  # the tree holds weights as they are, and not as logs
_VANISHING_BANDWIDTH = 1e-60
_COSTLY_LEAF_SIZE = 16  # where each distance takes a call of pow or asin


def choose_route(sums: "WindowSums", n_queries: int, bandwidth: float, tolerance: float) -> str:
    """One of "grid", "nodes", "all_pairs", "tree" and "formula"."""
    n, dimension = sums.points.shape
    if not sums.suits_tree:
        return "formula"
    if sums.radii is not None or sums.distances is not None:
        return "tree"
    is_binnable = tolerance > 0 and sums.p >= 1 and dimension <= 2 and n >= 4096
    if is_binnable and sums.grid(bandwidth, tolerance) is not None:
        return "grid"
    if sums.window.code == GAUSSIAN and (sums.p == 2 or dimension == 1):
        return gaussian_route(sums.gaussian, n_queries, bandwidth)
    return "tree"


def gaussian_route(gaussian: GaussianSums, n_queries: int, h: float) -> str:
    """The part of that choice which the smoothers share: "nodes", "all_pairs" or "tree"."""
    n, dimension = gaussian.rows.shape
    if dimension == 1 and n_queries >= 256:  # fewer do not repay sharing the rows out
        cells = np.ptp(gaussian.rows) / h + 1
        if cells < min(n / (2 * N_NODES), math.sqrt(n), n_queries / 8):
            return "nodes"
    # A tree gains once the rows lie many bandwidths apart, unless building it is most of the work.
    widest = 64 if n_queries * n <= 2**16 else min(4 * dimension, 64)
    return "all_pairs" if gaussian.spread <= widest * h else "tree"


def needed_depth(weights: Floats, rtol: float = 0.0) -> float:
    """Heights below exp(−depth) of the nearest row's add less than `rtol`, or than rounding."""
    slack = max(LOG_NEGLIGIBLE, math.log(min(rtol, 0.5) or math.ulp(0)))
    return math.log(weights.sum() / weights.min()) - slack


def left_out_sums(points: Floats, shares: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """At each row, the log of the Gaussian sum over the others, and its gradient in log widths."""
    tree, (n, d) = build_tree(points, shares, widths), points.shape
    logs, slopes = np.empty(n), np.empty((n, d))

    def fill(part: slice) -> None:
        near = native.Neighbourhood(tree, widths, 2.0, GAUSSIAN, needed_depth(shares))
        native.left_out_sums(near, part.start, logs[part], slopes[part])

    map_blocks(fill, n, n * (2 + d))
    places = np.argsort(tree.order)
    return logs[places], slopes[places]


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
        queries, own = as_float64(queries), 0.0 if copies is None else copies
        route = choose_route(self, len(queries), bandwidth, rtol + atol)
        if route in ("tree", "formula"):
            return self.log_table(queries, np.array([bandwidth]), rtol, copies is not None)[:, 0]
        if route == "grid":
            sums, is_accurate = self._from_grid(queries, bandwidth, rtol, atol, own)
        else:
            weights = self.shares[:, None]
            table, is_accurate = self.gaussian.sums(route == "nodes", queries, bandwidth, weights)
            sums = table[:, 0] - own
            is_accurate &= sums > own / 16  # subtracting the copies may cancel a digit, but no more
        result = np.log(np.where(is_accurate, sums, 1.0))
        if not is_accurate.all():
            rest = self.log_table(
                queries[~is_accurate], np.array([bandwidth]), rtol, copies is not None
            )
            result[~is_accurate] = rest[:, 0]
        return result

    def log_table(
        self, queries: Floats, bandwidths: Floats, rtol: float = 0.0, skip_copies: bool = False
    ) -> Floats:
        """log S with a column for each of the rising `bandwidths`, which share the distances."""
        if not self.suits_tree:
            return self._by_formula(queries, bandwidths, skip_copies)
        tree, queries = self._tree, self._in_space(queries)
        table, depth = np.empty((len(queries), len(bandwidths))), needed_depth(tree.weights, rtol)
        sphere = 1 / self.unit[0] if self._on_sphere else 0.0
        settings = (tree, np.resize(self.unit, queries.shape[1]), self.p, self.window.code, depth)

        order = visiting_order(tree, queries, settings[1])

        def fill(part: slice) -> None:
            near = native.Neighbourhood(*settings, sphere=sphere, skips_copies=skip_copies)
            found = np.empty_like(table[part])
            native.log_sums(near, queries[order[part]], bandwidths, found)
            table[order[part]] = found

        cost = len(self.unit) * (25 if self._is_costly else 0.25) + 2 * len(bandwidths)
        map_blocks(fill, len(queries), len(self.points) * cost)
        return table + self._tree_weights[1]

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
    def suits_tree(self) -> bool:
        has_boxes = self.distances is None or self._on_sphere
        return has_boxes and float(self._tree_weights[0].min()) >= _SMALLEST_SHARE

    @cached_property
    def _tree_weights(self) -> tuple[Floats, float]:
        """Shares for the tree, and the log of the weight that they stand for."""
        if self.radii is None:
            return self.shares, 0.0
        log_total = logsumexp(self._log_weights)
        return np.exp(self._log_weights - log_total), log_total

    @cached_property
    def _tree(self) -> BoxTree:
        points = self._in_space(self.points)
        leaf_size = _COSTLY_LEAF_SIZE if self._is_costly else LEAF_SIZE
        unit = np.resize(self.unit, points.shape[1])
        return build_tree(points, self._tree_weights[0], unit, self.radii, leaf_size)

    def _in_space(self, rows: Floats) -> Floats:
        """Places on the sphere become unit vectors, whose chords bound the arcs from below."""
        return unit_vectors(rows) if self._on_sphere else as_float64(rows)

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

        n, dimension = self.points.shape
        map_blocks(fill, len(queries), n * (4 * dimension + 30 * len(bandwidths)), width=2 * n)
        return table

    def grid(self, bandwidth: float, tolerance: float) -> Grid | None:
        """The sums on a grid, unless one that keeps the tolerance would be too large."""
        last = self._last_grid  # a model asks for the same one at every call
        if last is None or last[0] != (bandwidth, tolerance):
            widths = bandwidth * self.unit
            grid = build_grid(self.points, self.shares, widths, self.window, self.p, tolerance)
            last = self._last_grid = (bandwidth, tolerance), grid
        return last[1]

    def _from_grid(
        self, queries: Floats, bandwidth: float, rtol: float, atol: float, own: Floats | float
    ) -> tuple[Floats, Mask]:
        grid = self.grid(bandwidth, rtol + atol)
        assert grid is not None
        sums, errors = grid.read(queries)
        sums -= own
        # An answer within `atol` of 0 would be allowed, but its log would mean nothing.
        is_accurate = 2 * errors < sums
        return sums, is_accurate & (errors <= atol + rtol * np.where(is_accurate, sums - errors, 0))

    @cached_property
    def gaussian(self) -> GaussianSums:
        return GaussianSums(self.points, self.unit)
