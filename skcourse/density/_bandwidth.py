"""From the `bandwidth` parameter of a kernel density to numbers.

"sheather-jones" is the solve-the-equation bandwidth of Sheather and Jones (1991), for one column.
The best Gaussian bandwidth is (2√π · n · ∫f″²)^(−1/5). The integral is estimated with a pilot
bandwidth that is itself tied to h, and the resulting equation is solved for h.

"cv-ls" and "cv-ml" choose Gaussian bandwidths by leave-one-out cross-validation.
Each column is measured in its own spread, and one factor h on all of them is chosen. With f the
estimate and f₋ᵢ the estimate without row i and its copies,

    least squares minimises   ∫f² − (2/n) Σ f₋ᵢ(x_i),
    likelihood maximises      Σ log f₋ᵢ(x_i).

Ties from rounding can make both criteria improve without end as h falls. So the search stops short
of the resolution of the data, and takes only a true turning point. An outlier would drag the
likelihood's h up until it is reached, so isolated rows are not scored there.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from scipy import fft, optimize, special

from skcourse._spatial.index import Index, ranked_distances
from skcourse._spatial.metrics import Metric, cholesky_factor, positive_vector
from skcourse._spatial.window_sums import WindowSums
from skcourse._spatial.windows import WINDOWS, Window
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, as_float64
from skcourse._utils.copies import count_copies, count_observations, find_distinct
from skcourse._utils.display import warn
from skcourse._utils.threads import Report, blocks, silent
from skcourse._utils.validation import column_name
from skcourse._utils.weights import (
    as_counts,
    choose_rank,
    effective_size,
    robust_spread,
    standard_deviations,
)

_ANCHORS = 64
_FALLBACK = 1.0

ARRAY = constraints.Constraint(
    "an array", lambda value: isinstance(value, list | tuple) or hasattr(value, "__array__")
)
RULES = ("scott", "silverman", "nrd0", "nrd", "sheather-jones", "cv-ls", "cv-ml")

_THUMB_FACTORS = {"nrd0": 0.9, "nrd": 1.06}

_CELLS_IN_A_PILOT = 2000
_MOST_CELLS = 2**21
_REACH = 12  # in bandwidths; further out, even the sixth derivative of a Gaussian is nothing
_STEP = 1.25

_LOG_STEP = math.log(2) / 2  # ∫f² needs the sums at √2·h, which are then the next point's
_ISOLATED = 3.0  # times the larger of the spread and the usual gap between neighbours
_WIDEST = 6.0  # likewise
_SMALLEST_GAP = 1e-30  # in spreads
_TOLERANCE = 1e-6  # of each sum, which lets large data in one or two dimensions use a grid
_HOPELESS = 1e10  # the least-squares loss of an estimate that is worse than f = 0


def given_bandwidth(value: Any, dimension: int, metric: Metric) -> float | Floats:
    """Check a number, a vector or a matrix."""
    if isinstance(value, Real) and 0 < float(value) < math.inf:
        return float(value)
    depth = np.array(value, dtype=object).ndim
    if depth == 0:
        return float(positive_vector([value], 1, "bandwidth")[0])
    _require_plain(metric, "A bandwidth for each column, or a matrix,")
    if depth == 1:
        return positive_vector(value, dimension, "bandwidth")
    cholesky_factor(value, dimension, "bandwidth")
    return np.array(value, dtype=np.float64)


def bandwidth_by_rule(
    rule: str, X: Floats, weights: Floats, window: Window, metric: Metric, named: Any, show: Report
) -> float | Floats:
    """A bandwidth for each column, or one number if there is one column or the metric mixes them.

    `named` is the user's X, for its column names.
    """
    dimension, varies = X.shape[1], X.max(axis=0) > X.min(axis=0)
    if rule not in ("scott", "silverman"):
        _require_plain(metric, f"bandwidth={rule!r}")
    conversion = window.from_gaussian(dimension, metric.norm)
    if not metric.is_plain:
        factor = conversion * reference_factor(effective_size(weights), dimension, rule)
        return factor * _metric_spread(X, weights, metric) or _fall_back()
    if not varies.any():
        widths = np.full(dimension, _fall_back())
    elif varies.all():
        widths = conversion * gaussian_bandwidths(rule, X, weights, show)
    else:
        found = conversion * gaussian_bandwidths(rule, X[:, varies], weights, show)
        widths = np.full(dimension, np.exp(np.log(found).mean()))
        widths[varies] = found
        names = ", ".join(column_name(named, int(column)) for column in np.flatnonzero(~varies))
        warn(
            f"X is constant in {names}, so the bandwidth there is the geometric mean of the other "
            "columns'. Drop such columns, or give the bandwidth as numbers.",
        )
    return float(widths[0]) if dimension == 1 else widths


def neighbour_radii(
    X: Floats, weights: Floats, k: int | None, metric: Metric, p: float, show: Report
) -> Floats:
    """For each row, the least distance within which the rows that differ from it count `k`.

    Where they count less in all, it is the distance of the furthest.
    """
    size, (distinct, position) = effective_size(weights), find_distinct(X)
    rows = X[distinct]
    counts = as_float64(np.bincount(position, as_counts(weights)))
    wanted = choose_rank(k, size)
    if metric.stretch is not None:
        rows = (rows - rows[0]) @ metric.stretch
    # A power of 2 changes no digit, and keeps the squares of distances in range.
    unit = math.ldexp(0.5, math.frexp(np.ptp(rows, axis=0).max())[1]) if metric.is_norm else 1.0
    rows, counts = rows / unit, np.append(counts, 0.0)
    index, radii = _WithoutCopies(rows, metric, p), np.empty(len(rows))
    for part in blocks(len(rows), report=show):
        radii[part] = ranked_distances(index, rows[part], counts, [wanted])[:, 0]
    return unit * radii[position] if radii.all() else np.full(len(X), _fall_back())


class _WithoutCopies:
    """A search that reports rows at distance 0 as the row after the last, which has no weight."""

    def __init__(self, rows: Floats, metric: Metric, p: float) -> None:
        self._size = len(rows)
        self._index = Index(rows, Metric(p) if metric.is_norm else metric)

    def query(self, queries: Floats, k: int) -> tuple[Floats, Indices]:
        distances, rows = self._index.query(queries, min(k + 1, self._size))
        return distances, np.where(distances > 0, rows, self._size)


def _metric_spread(X: Floats, weights: Floats, metric: Metric) -> float:
    """The standard deviation of round data whose rows lie as far apart, in mean square."""
    distinct, position = find_distinct(X)
    rows = X[distinct]
    shares, size = np.bincount(position, weights) / weights.sum(), effective_size(weights)
    if metric.is_norm:
        offsets = (rows - rows[0]) @ metric.stretch
        half_square = shares @ np.square(offsets - shares @ offsets).sum(axis=1)
    else:
        anchors = np.searchsorted(np.cumsum(shares), (np.arange(_ANCHORS) + 0.5) / _ANCHORS)
        squares = [metric.distances(rows[[anchor]], rows)[0] ** 2 @ shares for anchor in anchors]
        half_square = np.mean(squares) / 2
    return math.sqrt(half_square / X.shape[1] * size / max(size - 1, 1))


def _require_plain(metric: Metric, what: str) -> None:
    if not metric.is_plain:
        raise ValueError(
            f"{what} needs a metric that is a plain norm, such as 'euclidean'. With this metric, "
            "the bandwidth may be a number, 'scott', 'silverman' or 'adaptive'."
        )


def _fall_back() -> float:
    warn(
        f"All rows of X are equal, so no bandwidth can be chosen, and it is {_FALLBACK}. Give the "
        "bandwidth as a number.",
    )
    return _FALLBACK


def gaussian_bandwidths(rule: str, X: Floats, weights: Floats, report: Report = silent) -> Floats:
    """Apply one of `RULES` to rows with positive weights, in which no column is constant."""
    if rule in ("scott", "silverman"):
        return normal_reference(X, weights, rule)
    if rule in _THUMB_FACTORS:
        size = effective_size(weights)
        spreads = np.array([robust_spread(column, weights, 1.34) for column in X.T])
        return _together(_THUMB_FACTORS[rule] * size**-0.2 * spreads, size)
    # The other rules look at pairs of rows, and a row makes no pair with its own copy.
    distinct, position = find_distinct(X)
    rows, shares = X[distinct], as_float64(np.bincount(position, weights / weights.sum()))
    observations = count_observations(rows, count_copies(position, weights))
    size = 1 / float(shares @ (shares / observations))  # Kish's number of observations
    if rule != "sheather-jones":
        found = cross_validated(rows, size * shares, observations, rule == "cv-ml", report)
        if found is not None:
            return found
        warn(
            f"The rows of X are so tied or so sparse that bandwidth={rule!r} has no optimum above "
            "their resolution. 'sheather-jones' is used in its place.",
        )
    alone = [sheather_jones(column, size * shares) for column in rows.T]
    return _together(np.array(alone), size)


def _together(alone: Floats, size: float) -> Floats:
    """Widen bandwidths that were chosen one column at a time, by as much as normal data need."""
    joint, single = (reference_factor(size, d, "silverman") for d in (len(alone), 1))
    return alone * joint / single


def reference_factor(size: float, dimension: int, rule: str = "scott") -> float:
    """Scott's n^(−1/(d+4)), or Silverman's (n (d+2) / 4)^(−1/(d+4))."""
    return (size if rule == "scott" else size * (dimension + 2) / 4) ** (-1 / (dimension + 4))


def normal_reference(X: Floats, weights: Floats, rule: str = "scott") -> Floats:
    """One Gaussian bandwidth for each column, by "scott" or "silverman". 0 if it is constant."""
    factor = reference_factor(effective_size(weights), X.shape[1], rule)
    return factor * standard_deviations(X, weights)


def sheather_jones(column: Floats, weights: Floats) -> float:
    """The Gaussian bandwidth for a column that is not constant."""
    spread, size = robust_spread(column, weights), max(effective_size(weights), 2.0)
    values, position = np.unique(column, return_inverse=True)
    gaps, shares = np.diff(values) / spread, np.bincount(position, weights) / weights.sum()
    first_pilot, second_pilot = 1.24 * size ** (-1 / 7), 1.23 * size ** (-1 / 9)
    roughness = _roughness_estimator(gaps, shares, size, second_pilot)
    link = 1.357 * (roughness(2, first_pilot) / roughness(3, second_pilot)) ** (1 / 7)

    def excess(h: float) -> float:
        return h - (2 * math.sqrt(math.pi) * size * roughness(2, link * h ** (5 / 7))) ** -0.2

    # Rounded data have false roots at bandwidths that resolve the rounding. Come from above, and
    # stop short of those.
    high = 1.144 * size**-0.2
    lower_bound = min(float(np.median(gaps)) / 2, 1.0)
    while excess(high) < 0:
        high *= _STEP
    while excess(high / _STEP) > 0 and high > lower_bound:
        high /= _STEP
    root = (
        optimize.brentq(excess, high / _STEP, high, xtol=1e-10 * high)
        if high > lower_bound
        else 0.0
    )
    return spread * max(root, lower_bound)


def _roughness_estimator(
    gaps: Floats, shares: Floats, size: float, pilot: float
) -> Callable[[int, float], float]:
    """A function of (r, g) that estimates ∫(r-th derivative of f)² with the bandwidth g.

    It needs only how many pairs lie at each distance, which is the autocorrelation of the binned
    rows. Gaps that no window bridges are narrowed first, so that outliers do not coarsen the bins.
    """
    positions = np.cumsum(np.append(0.0, np.minimum(gaps, 4 * _REACH * pilot)))
    step = max(pilot / _CELLS_IN_A_PILOT, positions[-1] / _MOST_CELLS)
    cells, fractions = np.divmod(positions / step, 1.0)
    nodes = np.concatenate([cells, cells + 1]).astype(np.intp)
    binned = np.bincount(nodes, np.concatenate([shares * (1 - fractions), shares * fractions]))
    length = fft.next_fast_len(2 * len(binned), real=True)
    pairs = fft.irfft(np.abs(fft.rfft(binned, length)) ** 2, length)[: len(binned)]
    pairs[1:] *= 2

    def roughness(order: int, g: float) -> float:
        near = pairs[: int(_REACH * g / step) + 1]
        t = np.arange(len(near)) * (step / g)
        total = near @ (special.eval_hermitenorm(2 * order, t) * np.exp(-t * t / 2))
        return abs(total) * size / (size - 1) / (math.sqrt(2 * math.pi) * g ** (2 * order + 1))

    return roughness


def cross_validated(
    rows: Floats, counts: Floats, observations: Floats, likelihood: bool, report: Report
) -> Floats | None:
    """One bandwidth for each column, or None if ties leave the criterion no turning point.

    The `rows` are distinct. Each weighs `counts`, and is made of so many separate `observations`.
    """
    sample, dimension = ScoredSample(rows, counts, observations), rows.shape[1]
    loss = sample.likelihood_loss if likelihood else sample.squares_loss
    # A Gaussian of width h reaches about h·√d, and smooths out a lattice from half its spacing.
    lower_bound = math.log(sample.usual_gap / (2 * math.sqrt(dimension)))
    upper_bound = math.log(_WIDEST * max(1.0, sample.usual_gap / math.sqrt(dimension)))
    grid = np.arange(lower_bound, upper_bound + _LOG_STEP, _LOG_STEP)
    losses = np.empty(len(grid))
    for place, log_h in enumerate(grid):
        losses[place] = loss(log_h)
        report(place / len(grid) / 2)
    best = _turning_point(losses)
    if best is None:
        return None
    ends = grid[best - 1], grid[min(best + 1, len(grid) - 1)]
    # About the grid point, as the search's tolerance has a part relative to its variable.
    found = optimize.minimize_scalar(
        lambda offset: loss(grid[best] + offset),
        bounds=np.subtract(ends, grid[best]),
        options={"xatol": 1e-4},
    )
    return math.exp(grid[best] + found.x) * sample.spreads


def _turning_point(losses: Floats) -> int | None:
    """The least loss, unless that is at the lower bound; then the last local minimum, if any."""
    if best := int(np.argmin(losses)):
        return best
    dips = np.flatnonzero((losses[1:-1] < losses[:-2]) & (losses[1:-1] <= losses[2:]))
    return int(dips[-1]) + 1 if len(dips) else None


class ScoredSample:
    """The distinct rows with their `shares` of the weight, of which `tied` is never left out."""

    def __init__(self, rows: Floats, counts: Floats, observations: Floats) -> None:
        self.shares = counts / counts.sum()
        self.tied = self.shares * (1 - 1 / observations)
        self.spreads = np.array([robust_spread(column, counts) for column in rows.T])
        self.rows = (rows - rows[len(rows) // 2]) / self.spreads
        unit = np.ones(rows.shape[1])
        self._sums = WindowSums(self.rows, self.shares, WINDOWS["gaussian"], 2, unit)
        gaps = self._sums.nearest_gaps()
        self.usual_gap = max(float(np.median(gaps)), _SMALLEST_GAP)
        self.is_scored = gaps <= _ISOLATED * max(1.0, self.usual_gap)
        self._recent = lru_cache(maxsize=2)(self._compute_others)

    def likelihood_loss(self, log_h: float) -> float:
        logs, shares = self._log_sums(log_h, self.tied), self.shares * self.is_scored
        return self.rows.shape[1] * log_h - np.where(shares, logs, 0.0) @ shares / shares.sum()

    def squares_loss(self, log_h: float) -> float:
        """−log(−criterion), as the criterion itself can overflow in high dimensions.

        Both terms are divided by n², after Scott and Terrell (1987), as in R's ``bw.ucv``.
        """
        dimension = self.rows.shape[1]
        fit = special.logsumexp(self._log_sums(log_h, self.tied), b=self.shares)
        square = special.logsumexp(self._log_sums(log_h + _LOG_STEP, self.shares), b=self.shares)
        excess = square - dimension * _LOG_STEP - fit - math.log(2)
        if not excess < 0:
            return _HOPELESS
        return dimension * log_h - fit - math.log(-math.expm1(excess))

    def _log_sums(self, log_h: float, own: Floats) -> Floats:
        """At each row, the log of `own` plus the sum over the other distinct rows."""
        with np.errstate(divide="ignore"):
            return np.logaddexp(self._recent(round(log_h, 12)), np.log(own))

    def _compute_others(self, log_h: float) -> Floats:
        return self._sums.log_sums(self.rows, math.exp(log_h), _TOLERANCE, copies=self.shares)
