"""Sums of a window over weighted rows, in log space, by the fastest method that is accurate.

A k-d tree leaves out the rows that add nothing, and a flat window counts the boxes inside it whole.
A wide Gaussian takes all pairs instead.
In one dimension, many rows are first replaced by a few. The line is cut into cells one bandwidth
long. Within a cell, a Gaussian equals its interpolating polynomial up to rounding, so the weight of
each row can be shared out among the cell's Chebyshev nodes (Fong and Darve, 2009).
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from skcourse._native import windows as native
from skcourse._utils.arrays import Floats, Indices, as_float64, row_blocks, slices
from skcourse._utils.display import Report, silent
from skcourse._utils.pairwise import gaussian_sums
from skcourse._utils.threads import checkpoint, parallel_map
from skcourse._utils.windows import GAUSSIAN, LOG_NEGLIGIBLE, Window
from skcourse.density._binned import Grid, build_grid
from skcourse.neighbors._metrics import Distances, unit_vectors

_SMALLEST_SHARE = 1e-90  # the tree holds weights as they are, and not as logs
_VANISHING_BANDWIDTH = 1e-60

# In passes over a pair. A smaller task does not repay waking a thread; a larger one delays Ctrl-C.
_SMALLEST_TASK, _LARGEST_TASK, _TASKS_WANTED = 2**21, 2**27, 8
_PASSES_IN_A_HEIGHT = 8
_PASSES_IN_A_POWER = 100
_COSTLY_LEAF_SIZE = 16  # where each distance takes a call of pow or asin

LEAF_SIZE = 256
_FITS_IN_CACHE = 2**16  # entries
_MOST_LOCAL_COLUMNS = 32  # with more, each query visits nearly every leaf anyway
_NONE = np.empty(0)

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


def query_blocks(n_queries: int, passes: int) -> list[slice]:
    """Cut the queries into tasks, where each may take up to so many `passes` over a pair."""
    task = min(max(passes * n_queries // _TASKS_WANTED, _SMALLEST_TASK), _LARGEST_TASK)
    return slices(n_queries, max(-(-n_queries // max(passes * n_queries // task, 1)), 1))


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
            left = queries if len(rest) == len(queries) else queries[rest]
            bandwidths = np.array([bandwidth])
            result[rest] = self.log_table(left, bandwidths, rtol, copies is not None)[:, 0]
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

        width = max(2 * len(self.points), self.points.size // 16)
        parallel_map(fill, row_blocks(len(queries), width))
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


class BoxTree(NamedTuple):
    """Node 1 is the root, the children of node i are 2i and 2i + 1, and the leaves come last."""

    order: Indices  # the original position of each row; all that follows is in the tree's order
    columns: Floats  # (column, row)
    weights: Floats
    shrink: Floats  # 1 / radius² for each row, or empty if the rows have no radii of their own
    starts: Indices  # the first row of each leaf, and then the number of rows
    boxes: Floats  # (node, column, 2): the least and the greatest value among a node's rows
    least_shrink: Floats  # (node,)
    totals: Floats  # (node,): the weight of a node's rows


def build_tree(
    points: Floats,
    weights: Floats,
    unit: Floats,
    radii: Floats | None = None,
    leaf_size: int = LEAF_SIZE,
) -> BoxTree:
    """Halve the rows across the side that is longest in `unit`s, until the parts are leaves."""
    depth = ((len(points) - 1) // leaf_size).bit_length()
    leaves = 2**depth
    # A few rows come twice at first, so that the nodes of a level have one size.
    size = leaves * -(-len(points) // leaves)
    source = np.arange(size) * len(points) // size
    keys: Indices | slice = slice(None)
    if len(unit) > _MOST_LOCAL_COLUMNS:  # a tree has too few levels to split more than the widest
        with np.errstate(over="ignore", invalid="ignore"):
            keys = np.argsort(-np.ptp(points[:: len(points) // 64 + 1], axis=0) / unit)
        keys = keys[:_MOST_LOCAL_COLUMNS]
    moves = _arrange(points.T[keys].take(source, axis=1), unit[keys], depth)
    is_first = np.append(True, source[1:] > source[:-1])[moves]
    order = source[moves][is_first]
    starts = np.append(0, is_first.reshape(leaves, -1).sum(axis=1).cumsum()).astype(np.intp)
    columns = np.empty(points.shape[::-1])
    for part in slices(len(order), max(_FITS_IN_CACHE // len(unit), 16)):
        columns[:, part] = points.take(order[part], axis=0).T

    def by_node(values: Floats, combine: np.ufunc) -> Floats:
        of_leaves = combine.reduceat(values, starts[:-1].clip(max=len(order) - 1), axis=-1)
        return _fill_upwards(of_leaves.T, combine)

    leaf_of = np.repeat(np.arange(leaves), np.diff(starts))
    return BoxTree(
        order,
        columns,
        weights[order],
        _NONE if radii is None else radii[order] ** -2.0,
        starts,
        as_float64(np.stack([by_node(columns, np.minimum), by_node(columns, np.maximum)], axis=2)),
        np.ones(2 * leaves) if radii is None else by_node(radii[order], np.maximum) ** -2,
        _fill_upwards(as_float64(np.bincount(leaf_of, weights[order], leaves)), np.add),
    )


def visiting_order(tree: BoxTree, queries: Floats, unit: Floats) -> Indices:
    """An order in which each query lies near the last, and so finds its leaves still in cache."""
    is_cached = tree.columns.size < _FITS_IN_CACHE
    if is_cached or len(queries) <= LEAF_SIZE or len(unit) > _MOST_LOCAL_COLUMNS:
        return np.arange(len(queries))
    return build_tree(queries, np.ones(len(queries)), unit, leaf_size=32).order


def _arrange(columns: Floats, unit: Floats, depth: int) -> Indices:
    """Split all the nodes of a level at once, and return the order of the rows."""
    if len(columns) == 1 and depth:
        return np.argsort(columns[0])
    order = np.arange(columns.shape[1])
    for level in range(depth):
        checkpoint()
        nodes = columns.reshape(len(columns), 2**level, -1)
        _, count, size = nodes.shape
        with np.errstate(over="ignore", invalid="ignore"):
            longest = np.argmax(np.ptp(nodes, axis=2) / unit[:, None], axis=0)
        moves = np.argpartition(nodes[longest, np.arange(count)], size // 2, axis=1)
        moves += size * np.arange(count)[:, None]
        order, columns = order.take(moves.ravel()), columns.take(moves.ravel(), axis=1)
    return order


def _fill_upwards(of_leaves: Floats, combine: np.ufunc) -> Floats:
    levels = [of_leaves]
    while len(levels[0]) > 1:
        levels.insert(0, combine(levels[0][::2], levels[0][1::2]))
    return np.concatenate([levels[0], *levels])  # there is no node 0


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
