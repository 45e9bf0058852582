"""The local fits around many queries, and their standard errors.

Both smoothers are weighted sums, f(x) = Σ l_j y_j. The l_j are called the equivalent kernel.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, Self

import numpy as np

from skcourse._native import windows as native
from skcourse._native.local_fit import LocalFit
from skcourse._spatial.gaussian_sums import GaussianSums
from skcourse._spatial.tree import BoxTree, build_tree
from skcourse._spatial.window_sums import gaussian_route, needed_depth
from skcourse._spatial.windows import GAUSSIAN, Window
from skcourse._utils.arrays import Floats, Indices, Mask, as_float64
from skcourse._utils.copies import count_copies, count_observations, find_distinct
from skcourse._utils.threads import Report, map_blocks, silent
from skcourse._utils.weights import COUNT_ROUNDING, standard_deviations

_SMALLEST_WEIGHT = 1e-200

_SMALLEST_SCALE = 1e-100
# A compact window is made wider or narrower by this share, so that rounding does not decide
# whether a row on its edge is inside.
_EDGE = 5e-14
# In the tails, rows far too light to move a mean may still set a slope. exp(−92) is 1e-40.
_PLANE_DEPTH = 92.0
# Below these, the sums over all pairs do not repay their preparation.
_FEWEST_PAIRS, _FEWEST_QUERIES = 2**18, 64
_MOST_TERMS = 1000  # of a curved polynomial


class Sample(NamedTuple):
    """The rows that differ in X or in y, in order of their first column."""

    columns: Floats  # (n_features, n): X, transposed
    targets: Floats  # (n_outputs, n): y, transposed
    weights: Floats  # at most 1
    copies: Floats  # how often each row occurs
    units: Floats  # for each column, 1 / its width
    steps: Floats  # for each column, how many steps apart its categories can be; 0 if it is numeric

    @property
    def is_numeric(self) -> Mask:
        return self.steps == 0

    def reweighted(self, factors: Floats | Mask) -> Self:
        """With each weight times its factor, and without the rows where that is 0."""
        kept, weights = factors > 0, self.weights * factors
        return self._replace(
            columns=self.columns.compress(kept, axis=1),
            targets=self.targets.compress(kept, axis=1),
            weights=np.maximum(weights[kept] / weights.max(), _SMALLEST_WEIGHT),
            copies=self.copies[kept],
        )

    @property
    def counts(self) -> Floats:
        """The weights, scaled to add up to the number of rows that they stand for.

        That is Kish's (Σw)² / Σw² over all the copies, so whole weights come back as they were.
        """
        return self.weights * (self.weights.sum() / (self.weights @ (self.weights / self.copies)))

    def observations(self) -> Floats:
        """How many separate observations each row stands for: one, unless rows tie by chance."""
        return count_observations(np.vstack([self.columns, self.targets]).T, self.copies)

    def radii_on_a_line(self, queries: Floats, k: int) -> Floats:
        """In one column, the distance to the k-th neighbour, at a cost that does not grow with k.

        The k nearest rows are a run, and the best run is one of two whose middles are nearest.
        """
        x, counts = self.columns[0], self.counts * (1 + COUNT_ROUNDING)
        totals = np.cumsum(counts)
        last = np.searchsorted(totals, totals - counts + min(k, totals[-1]))
        lows, highs = x[last < len(x)], x[last[last < len(x)]]
        runs = np.searchsorted(lows / 2 + highs / 2, queries) - np.array([[0], [1]])
        runs = runs.clip(0, len(lows) - 1)
        return np.maximum(queries - lows[runs], highs[runs] - queries).min(axis=0)

    def target_spreads(self) -> Floats:
        """The standard deviation of each output, or 1 where it is constant."""
        spreads = standard_deviations(self.targets.T, self.counts)
        return np.where(spreads > 0, spreads, 1.0)


def make_sample(X: Floats, y: Floats, weight: Floats, steps: Floats | None = None) -> Sample:
    table = np.column_stack([X, y])
    if not weight.all():
        table, weight = table[weight > 0], weight[weight > 0]
    rows, position = find_distinct(table)
    table = as_float64(table.take(rows, axis=0).T)
    columns, targets = table[: X.shape[1]], table[X.shape[1] :]
    half_widths = columns.max(axis=1) / 2 - columns.min(axis=1) / 2
    units = 0.5 / np.where(half_widths > np.finfo(float).tiny, half_widths, 0.5)
    totals = np.bincount(position, weight)
    weights = np.maximum(totals / totals.max(), _SMALLEST_WEIGHT)
    steps = np.zeros(len(units)) if steps is None else steps
    return Sample(columns, targets, weights, count_copies(position, weight), units, steps)


class Answers(NamedTuple):
    """The first two axes are the query and the size of the window."""

    means: Floats  # f, for each output
    leverages: Floats  # the l of the query's own row
    variances: Floats  # Σ l_j² / copies_j; or empty, if it is not wanted
    gradients: Floats  # of the squared residual and of the leverage, in each log h; or empty
    gaps: Floats  # for each query, the distance to the nearest row, in bandwidths; or empty


@dataclass(frozen=True)
class Smoother:
    """A local polynomial on a sample. `widths` are its default bandwidths.

    That of a categorical column is the factor, from 0 to 1, by which each step lowers a weight.
    """

    sample: Sample
    window: Window
    degree: int
    widths: Floats
    has_edge: bool = False  # whether a row on the window's edge is inside it
    ridge: float = 0.0  # how soon a plane's slopes are shrunk: see `LocalFit`

    def with_targets(self, targets: Floats) -> Self:
        return replace(self, sample=self.sample._replace(targets=targets))

    def predict(self, queries: Floats, scales: Floats | float, report: Report = silent) -> Floats:
        """f at each query, with a column for each output."""
        route = "tree" if np.ndim(scales) else self.choose_route(len(queries), float(scales))
        if route == "tree":
            return self.smooth(queries, scales, report=report).means[:, 0]
        sums, is_accurate = self._gaussian.sums(
            route == "nodes", queries, float(scales), self._weighted_targets, report
        )
        is_accurate &= np.isfinite(sums).all(axis=1)
        means = sums[:, 1:] / np.where(is_accurate, sums[:, 0], 1.0)[:, None]
        if not is_accurate.all():
            means[~is_accurate] = self.smooth(queries[~is_accurate], scales).means[:, 0]
        return means

    def by_nodes(self, rows: Indices, scale: float, leaves_out: bool) -> Answers:
        """What `smooth` gives at the sample's own rows, in linear time."""
        queries, own = self.sample.columns.T[rows], self._weighted_targets[rows]
        sums, is_accurate = self._gaussian.sums(True, queries, scale, self._weighted_targets)
        left_out = own / self.observations[rows, None] * leaves_out
        sums -= left_out
        is_accurate &= sums[:, 0] > left_out[:, 0]  # or else subtracting has cancelled digits
        totals = np.where(is_accurate, sums[:, 0], 1.0)[:, None]
        means, leverages = (sums[:, 1:] / totals)[:, None], (own - left_out)[:, :1] / totals
        if not is_accurate.all():
            exact = self.smooth(rows[~is_accurate], scale, leaves_out=leaves_out)
            means[~is_accurate], leverages[~is_accurate] = exact.means, exact.leverages
        return Answers(means, leverages, *[np.empty(0)] * 3)

    def choose_route(self, n_queries: int, scale: float) -> str:
        """One of "tree", "all_pairs" and "nodes". The last two need a Gaussian weighted mean."""
        is_large = n_queries >= max(_FEWEST_QUERIES, _FEWEST_PAIRS / len(self.sample.weights))
        if self.degree or self.window.code != GAUSSIAN or not is_large or self.sample.steps.any():
            return "tree"
        return gaussian_route(self._gaussian, n_queries, scale)

    def smooth(
        self,
        at: Floats | Indices,
        scales: Floats | float = 1.0,
        *,
        widths: Floats | None = None,
        leaves_out: bool = False,
        keeps_copies: bool = False,
        variances: bool = False,
        gradients: bool = False,
        report: Report = silent,
    ) -> Answers:
        """Smooth `at` a table of queries, or at the sample's rows with these positions.

        Each column of `scales` multiplies the bandwidths, by one number or by one for each query.
        With `leaves_out`, a row of the sample is predicted without one of its observations. That
        takes its copies too, unless it `keeps_copies`.
        """
        (d, n), n_outputs = self.sample.columns.shape, len(self.sample.targets)
        own_rows, kept = np.full(len(at), -1, dtype=np.intp), np.ones(len(at))
        if at.ndim == 1:
            positions = at.astype(np.intp)
            own_rows = self._places[positions]
            if leaves_out:
                kept = (
                    1 - 1 / (self.sample.copies if keeps_copies else self.observations)[positions]
                )
        queries = as_float64(self._tree.columns.T[own_rows] if at.ndim == 1 else at)
        shape = (len(at), np.atleast_2d(scales).shape[1])
        answers = Answers(
            np.empty((*shape, n_outputs)),
            np.empty(shape),
            np.empty((len(at), shape[1] * variances)),
            np.empty((*shape, 2 * gradients, d)),
            np.empty(len(at)),
        )
        arrays: list[Any] = [queries, self._sizes(scales, shape), own_rows, kept, *answers]

        def work(rows: slice) -> None:
            fit = self._local_fit(self.widths if widths is None else widths)
            fit.answer(*(array[rows] for array in arrays))

        map_blocks(work, len(at), shape[1] * (self.cost + n * d * gradients), report=report)
        return answers

    def slopes(self, queries: Floats, scales: Floats | float) -> Floats:
        """The gradient of each query's polynomial, as (query, output, column)."""
        sizes = self._sizes(scales, (len(queries), 1))[:, 0]
        slopes = np.zeros((len(queries), len(self.sample.targets), len(self.widths)))

        def work(rows: slice) -> None:
            self._local_fit(self.widths).slopes(queries[rows], sizes[rows], slopes[rows])

        map_blocks(work, len(queries), self.cost)
        return slopes

    def kernels(self, queries: Floats, scales: Floats | float) -> Floats:
        """The l_j, with a row for each of a few queries."""
        table = np.zeros((len(queries), len(self.sample.weights)))
        sizes = self._sizes(scales, (len(queries), 1))[:, 0]
        self._local_fit(self.widths).kernels(queries, sizes, table)
        return table.take(self._places, axis=1)

    @property
    def cost(self) -> float:
        """About the nanoseconds that one query takes."""
        passes = 8 + len(self.sample.targets) + len(self.widths)
        passes += bool(self.degree) * (len(self.powers) + 4) ** 2
        return len(self.sample.weights) * passes / 4

    def noise(self, scales: Floats | float) -> Self:
        """The local mean of each row's estimate of the variance, in `target_spreads` squared.

        The residual of a row that is left out has variance σ² (1 + Σ l_j²), which gives σ² back.
        """
        sample, rows = self.sample, np.arange(len(self.sample.weights))
        answers = self.smooth(rows, scales, leaves_out=True, variances=True)
        residuals = (sample.targets.T - answers.means[:, 0]) / sample.target_spreads()
        # The own row's l² was divided by all its copies, and some of those are absent.
        absent = 1 / (sample.copies * np.maximum(self.observations - 1, 1))
        variances = answers.variances + answers.leverages**2 * absent[:, None]
        return replace(self.with_targets((residuals**2 / (1 + variances)).T), degree=0)

    @cached_property
    def observations(self) -> Floats:
        return self.sample.observations()

    def lengths(self, widths: Floats) -> Floats:
        """The unit of distance along each column. Categories add nothing to a distance."""
        return np.where(self.sample.is_numeric, widths, np.inf)

    def _sizes(self, scales: Floats | float, shape: tuple[int, int]) -> Floats:
        scales = np.clip(scales, _SMALLEST_SCALE, 1 / _SMALLEST_SCALE)
        if self.window.is_compact:
            scales = scales * (1 + _EDGE if self.has_edge else 1 - _EDGE)
        return np.broadcast_to(scales, shape)

    def _local_fit(self, widths: Floats) -> LocalFit:
        p, lengths = self.window.norm(2.0), self.lengths(widths)
        near = native.Neighbourhood(self._tree, lengths, p, self.window.code, self._depth)
        polynomial = self.sample.units, self.powers, self.ridge
        rates = -np.log(np.minimum(widths, 1.0))
        return LocalFit(near, *self._in_tree_order, *polynomial, self.sample.steps, rates)

    @cached_property
    def _depth(self) -> float:
        return max(needed_depth(self.sample.weights), _PLANE_DEPTH * bool(self.degree))

    @cached_property
    def _tree(self) -> BoxTree:
        # Small leaves fit a window more closely, and large ones cost less for each row.
        leaf_size = min(max(4 * math.isqrt(len(self.sample.weights)), 128), 512)
        lengths = self.lengths(self.widths)
        return build_tree(self.sample.columns.T, self.sample.weights, lengths, None, leaf_size)

    @cached_property
    def _places(self) -> Indices:
        """Where each row of the sample stands in the tree."""
        return np.argsort(self._tree.order)

    @cached_property
    def _in_tree_order(self) -> tuple[Floats, Floats, Floats]:
        """The targets, the copies, and the observations, which only ridging reads."""
        order, copies = self._tree.order, self.sample.copies
        observations = self.observations if self.ridge else copies
        targets = as_float64(self.sample.targets.take(order, axis=1))
        return targets, copies[order], observations[order]

    @cached_property
    def powers(self) -> Indices:
        """Each term's exponents. Along a constant column, no query counts as far from the rows."""
        columns, d = self.sample.columns, len(self.widths)
        used = np.flatnonzero(self.sample.is_numeric & (columns.min(axis=1) < columns.max(axis=1)))
        count = math.comb(len(used) + self.degree, self.degree)
        if self.degree > 1 and count > _MOST_TERMS:
            raise ValueError(
                f"This needs a polynomial of degree {self.degree} in {len(used)} columns, which "
                f"has {count:,} terms, and the limit is {_MOST_TERMS:,}. Use fewer columns."
            )
        terms = [
            np.bincount(factors, minlength=d)
            for degree in range(1, self.degree + 1)
            for factors in combinations_with_replacement(used, degree)
        ]
        return np.array(terms, dtype=np.intp).reshape(-1, d)

    @cached_property
    def _gaussian(self) -> GaussianSums:
        return GaussianSums(as_float64(self.sample.columns.T), self.widths)

    @cached_property
    def _weighted_targets(self) -> Floats:
        return np.vstack([self.sample.weights, self.sample.weights * self.sample.targets]).T
