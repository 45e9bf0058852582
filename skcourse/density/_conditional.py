"""The density of a target given the columns, and the search for its bandwidths."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import optimize, special
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._spatial.metrics import Metric, positive_vector
from skcourse._spatial.window_sums import left_out_sums
from skcourse._spatial.windows import WINDOWS
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, as_float64
from skcourse._utils.base import Estimator, fitting
from skcourse._utils.copies import count_copies, count_observations, find_distinct
from skcourse._utils.display import warn
from skcourse._utils.threads import Report, map_blocks, progress_bar, thread_budget
from skcourse._utils.validation import check_sample_weight, check_targets, check_vectors
from skcourse.density._bandwidth import ARRAY, ScoredSample, normal_reference, reference_factor
from skcourse.density._mixture import Mixture
from skcourse.density._quantiles import check_levels, invert_cdf

_MAX_STEPS = 200
_LIMIT = 14.0  # on the log of a bandwidth over its column's spread
_SMALLEST_SHARE = 1e-90
_FARTHEST = 1e150  # in bandwidths, so that its square is finite


class _Cache(NamedTuple):
    joint: Mixture
    marginal: Mixture
    widths: Floats


@public
class ConditionalDensity(Estimator):
    """The density of y given x: a Gaussian window on each target, weighed by how near its row is.

    The density is ``f(y | x) = Σ K_i φ((y − y_i) / b) / (b Σ K_i)``, where φ is the normal density,
    and K_i is the height of a Gaussian window at ‖(x − x_i) / h‖. It may be skewed, have several
    modes and change its spread with x. Its mean is the Nadaraya–Watson estimate.

    Parameters
    ----------
    bandwidth : str, float or array-like of shape (n_features + 1,), default="cv-ml"
        h for each column of X and then b, or one number for them all.

        - "cv-ml" maximises the likelihood of each target given its row, by leave-one-out.
        - "scott" and "silverman" are the rules of `KernelDensity`, for X and y together.

        These three give a constant column the bandwidth 1, with a warning if it is y.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.
    verbose : bool, default=False
        Show a progress bar while the bandwidths are chosen.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features + 1,)
        h for each column of X, and then b.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> from skcourse.density import ConditionalDensity
    >>> model = ConditionalDensity(bandwidth=[0.1, 1]).fit([[0], [0], [5]], [10, 20, 40])
    >>> print(model.predict([[0], [5]]), model.cdf([[0]], [15]))
    [15. 40.] [0.5]
    >>> print(model.predict_quantiles([[0], [5]], [0.05, 0.95]).round(2))
    [[ 8.72 21.28]
     [38.36 41.64]]
    """

    _cache: _Cache
    _constraints: ClassVar = {
        "bandwidth": constraints.one_of("cv-ml", "scott", "silverman")
        | constraints.POSITIVE
        | ARRAY,
        "n_jobs": constraints.N_JOBS,
        "verbose": constraints.VERBOSE,
    }

    def __init__(
        self, *, bandwidth: Any = "cv-ml", n_jobs: int | None = None, verbose: int = False
    ) -> None:
        self.bandwidth = bandwidth
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Keep the rows, and choose the bandwidths.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row, which are left out together.

        Returns
        -------
        self
        """
        rows = check_vectors(X, self, allow_sparse=False)
        table = np.column_stack([rows, check_targets(y, len(rows))])
        weights = check_sample_weight(sample_weight, len(rows))
        table, weights = table[weights > 0], weights[weights > 0]
        distinct, position = find_distinct(table, table[:, -1])
        self._table = table[distinct]  # in order of y
        shares = np.bincount(position, weights) / weights.sum()
        self._shares = np.maximum(shares, _SMALLEST_SHARE)
        if isinstance(self.bandwidth, str):
            self.bandwidth_ = self._apply_rule(table, weights, position)
        else:
            given = [self.bandwidth] * table.shape[1]
            given = given if np.isscalar(self.bandwidth) else self.bandwidth
            self.bandwidth_ = positive_vector(given, table.shape[1], "bandwidth, for X and then y,")
        return self

    def score_samples(self, X: Any, y: Any = None) -> Floats:
        """Return log f(y | x) for each row.

        Without `y`, as scikit-learn's tools call it, return the log of the density of x alone,
        under the same bandwidths. Where that is low, few rows stand behind the other answers.
        """
        queries = self._queries(X)
        with thread_budget(self.n_jobs):
            marginal = self._cache.marginal.log_density(queries)
            if y is None:
                return marginal
            table = np.column_stack([queries, check_targets(y, len(queries))])
            return self._cache.joint.log_density(table) - np.nan_to_num(marginal, neginf=0.0)

    def score(self, X: Any, y: Any) -> float:
        """Return the log-likelihood of the targets given their rows: the sum of log f(y | x)."""
        return float(self.score_samples(X, check_targets(y, len(self._queries(X)))).sum())

    def predict(self, X: Any) -> Floats:
        """Return the mean of y at each row."""
        return self._map(self._queries(X), lambda shares, _: shares @ self._table[:, -1])

    def cdf(self, X: Any, y: Any) -> Floats:
        """Return for each row the probability of a target at most its `y`."""
        queries = self._queries(X)
        targets = check_targets(y, len(queries))
        masses = self._map(queries, lambda shares, part: self._at(targets[part], shares)[0])
        return np.minimum(masses, 1.0)

    def predict_quantiles(self, X: Any, levels: Any) -> Floats:
        """Return the y at which `cdf` reaches each level.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.
        levels : float or array-like of shape (n_levels,)
            Probabilities. ``[0.05, 0.95]`` gives a 90 % prediction interval.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_levels)
        """
        queries, wanted = self._queries(X), check_levels(levels)

        def quantiles(shares: Floats, _: slice) -> Floats:
            found = [self._quantile(shares, level) for level in wanted.flat]
            return np.reshape(found, (wanted.size, len(shares))).T

        return self._map(queries, quantiles).reshape(len(queries), *wanted.shape)

    def sample(self, X: Any, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draw `n_samples` targets for each row, as an array of shape (n_queries, n_samples)."""
        queries, rng = self._queries(X), check_random_state(random_state)
        constraints.integer(0).check(n_samples, "n_samples", "sample")
        levels = rng.uniform(size=(len(queries), n_samples))
        centres = self._map(queries, lambda shares, part: self._ranked(shares, levels[part]))
        return centres + self._cache.widths[-1] * rng.standard_normal(centres.shape)

    def _apply_rule(self, table: Floats, weights: Floats, position: Indices) -> Floats:
        widths, varies = np.ones(table.shape[1]), table.max(axis=0) > table.min(axis=0)
        if not varies[-1]:
            warn("y is constant, so no bandwidth can be chosen for it, and it is 1.")
        if not varies.any():
            return widths
        if self.bandwidth != "cv-ml" or not varies[-1]:
            rule = "silverman" if self.bandwidth == "silverman" else "scott"
            widths[varies] = normal_reference(table[:, varies], weights, rule)
            return widths
        rows, copies = self._table[:, varies], count_copies(position, weights)
        with progress_bar(self.verbose, "bandwidth") as (report,):
            widths[varies] = _most_likely(rows, self._shares, copies, report)
        return widths

    def _map(self, queries: Floats, answer: Callable[[Floats, slice], Floats]) -> Floats:
        """Join the answers for blocks of queries, given each one's K_i / Σ K as a row of shares."""
        origin, widths, n = self._table[0, :-1], self._cache.widths[:-1], len(self._table)
        with np.errstate(over="ignore"):
            queries, rows = (
                np.clip((points - origin) / widths, -_FARTHEST, _FARTHEST)
                for points in (queries, self._table[:, :-1])
            )

        def work(part: slice) -> Floats:
            squares = cdist(queries[part], rows, "sqeuclidean")
            shares = np.exp((squares.min(axis=1, keepdims=True) - squares) / 2) * self._shares
            return answer(shares / shares.sum(axis=1, keepdims=True), part)

        with thread_budget(self.n_jobs):
            return np.concatenate(map_blocks(work, len(queries), 30 * n, width=4 * n))

    def _at(self, targets: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """The mass below each target and the density there, under its row of `shares`."""
        b = self._cache.widths[-1]
        with np.errstate(over="ignore"):
            t = (targets[:, None] - self._table[:, -1]) / b
            heights = np.einsum("ij,ij->i", shares, np.exp(-t * t / 2))
        return np.einsum("ij,ij->i", shares, special.ndtr(t)), heights / (b * math.tau**0.5)

    def _ranked(self, shares: Floats, levels: Floats) -> Floats:
        """The training targets at which each row of `shares` has added up to its `levels`."""
        ends = np.cumsum(shares[:, :-1], axis=1)
        return self._table[np.array(list(map(np.searchsorted, ends, levels))), -1]

    def _quantile(self, shares: Floats, level: float) -> Floats:
        b, levels = self._cache.widths[-1], np.full(len(shares), level)
        offsets = b * special.ndtri(levels)
        if level in (0, 1):
            return offsets
        bracket = self._table[0, -1] + offsets, self._table[-1, -1] + offsets
        start = self._ranked(shares, levels) + offsets
        return invert_cdf(lambda y, at: self._at(y, shares[at]), levels, bracket, start, 1e-9 * b)

    def _queries(self, X: Any) -> Floats:
        check_is_fitted(self)
        queries = check_vectors(X, self, reset=False, allow_sparse=False)
        if queries.shape[1] != self._table.shape[1] - 1:  # the native loops trust this
            raise ValueError("n_features_in_ must be the number of columns that fit was given.")
        return queries

    def _build_cache(self) -> _Cache:
        widths = positive_vector(self.bandwidth_, self._table.shape[1], "bandwidth_")
        settings = self._shares, WINDOWS["gaussian"], Metric(2.0)
        marginal = Mixture(as_float64(self._table[:, :-1]), *settings, widths[:-1], None)
        return _Cache(Mixture(self._table, *settings, widths, None), marginal, widths)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _most_likely(table: Floats, shares: Floats, copies: Floats, report: Report) -> Floats:
    """The bandwidths that maximise Σ log f₋ᵢ(y_i | x_i), for distinct rows that end in y.

    As for a plain density, isolated rows are not scored, and b stops short of the resolution of y.
    """
    observations = count_observations(table, copies)
    size = 1 / float(shares @ (shares / observations))
    sample, d, n_evaluations = ScoredSample(table, size * shares, observations), table.shape[1], 0
    scored = shares * sample.is_scored / (shares @ sample.is_scored)

    def mean_log_sum(log_widths: Floats) -> tuple[float, Floats]:
        """Over the leading columns, with its gradient."""
        rows = sample.rows[:, : len(log_widths)]
        others, slopes = left_out_sums(rows, shares, np.exp(log_widths))
        with np.errstate(divide="ignore"):
            logs = np.logaddexp(others, np.log(sample.tied))
        return scored @ logs, (scored * np.exp(others - logs)) @ slopes

    def loss(log_widths: Floats) -> tuple[float, Floats]:
        nonlocal n_evaluations
        joint, joint_slopes = mean_log_sum(log_widths)
        marginal, slopes = mean_log_sum(log_widths[:-1]) if d > 1 else (0.0, np.empty(0))
        report(1 - 0.95 ** (n_evaluations := n_evaluations + 1))
        return log_widths[-1] + marginal - joint, np.append(slopes, 1.0) - joint_slopes

    gap = float(np.median(np.diff(np.unique(table[:, -1])))) / sample.spreads[-1]
    least = float(np.clip(math.log(gap / 2), -_LIMIT, 0))
    bounds = [(-_LIMIT, _LIMIT)] * (d - 1) + [(least, _LIMIT)]
    options = {"maxiter": _MAX_STEPS, "ftol": 1e-8, "gtol": 1e-5}
    # An unusual target is reached by a wide h or by a wide b, and each can be a local maximum.
    starts = np.log(reference_factor(size, d) * np.array([[1.0] * d, [1 / 8] * (d - 1) + [2]]))
    results = [
        optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        for start in starts
    ]
    # Where both find the same maximum, rounding must not choose between them.
    result = results[int(results[1].fun < results[0].fun - 1e-4)]
    if result.nit >= _MAX_STEPS:
        warn(
            "The search for bandwidth='cv-ml' was still improving when it ran out of steps. Use "
            "fewer columns, or give the bandwidth.",
            ConvergenceWarning,
        )
    return np.exp(result.x) * sample.spreads
