"""Kernel density estimation."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._spatial.metrics import Metric, cholesky_factor, positive_vector, read_metric
from skcourse._spatial.windows import WINDOWS
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Mask
from skcourse._utils.base import (
    ANSWERS,
    Candidate,
    Estimator,
    LeftOut,
    Path,
    cache_answer,
    cached_answer,
    configured,
    fitting,
    groups,
)
from skcourse._utils.display import warn
from skcourse._utils.threads import blocks, progress_bar, thread_budget
from skcourse._utils.validation import check_sample_weight, check_vectors
from skcourse.density._bandwidth import (
    ARRAY,
    RULES,
    bandwidth_by_rule,
    given_bandwidth,
    neighbour_radii,
)
from skcourse.density._mixture import Mixture, Reflected, check_bounds
from skcourse.density._quantiles import check_levels, invert_cdf

# The candidates of a path share one unit of length, in which their squares must stay in range.
_WIDEST_PATH = 1e50

METRICS = tuple(BallTree.valid_metrics)


@dataclass
class _Cache:
    """The density, and the public state that it was made from."""

    mixture: Mixture
    distribution: Mixture | Reflected
    kernel: str
    bandwidth: Floats
    given_tree: Any
    own_tree: Any = None


@public
class KernelDensity(Estimator):
    """Kernel density estimation: a window of unit mass on each row.

    The density is ``f(x) = Σ w_i c k(‖x − x_i‖ / h) / (h^d Σ w_i)``, where k is the window's
    profile and c gives it unit mass. Sums are exact by default and are taken in log space, so the
    far tails are right too.

    `skcourse.textbook.parzen` adds up every row's window, and underflows to 0 far from the data.
    This class leaves out the rows that add less than rounding does, which is faster, and its
    default window is the smooth Gaussian.

    Parameters
    ----------
    bandwidth : float, array-like or str, default=1.0
        The h above: the standard deviation of a Gaussian window, or the radius of a compact one.

        - A number, or one for each column.
        - A matrix H. Distances are then measured after whitening by its Cholesky factor, so H is
          the covariance of a Gaussian window.
        - "scott" or "silverman": each column's standard deviation times ``n^(−1/(d+4))``, or times
          ``(n (d+2) / 4)^(−1/(d+4))``. "nrd0" and "nrd" are R's robust versions.
        - "sheather-jones": the plug-in rule, which suits data with several modes.
        - "cv-ls" or "cv-ml": leave-one-out cross-validation, by least squares or by likelihood.
        - "adaptive": each row's window has the distance to its k-th neighbour as its bandwidth.

        A rule finds a Gaussian bandwidth, and converts it to one that smooths as much with
        `kernel`. A constant column gets the geometric mean of the other columns' bandwidths, or 1
        if all are constant, with a warning.
    algorithm : {"auto", "kd_tree", "ball_tree"}, default="auto"
        The kind of `tree_`. It changes no result.
    kernel : str, default="gaussian"
        The window: "gaussian", "exponential", "tophat", "linear", "epanechnikov", "cosine",
        "biweight", "tricube", or "parzen", which is the cube of side 2h.
    metric : str, default="euclidean"
        Any metric of scikit-learn's `BallTree`. The mass is 1 under every norm. A metric that is no
        norm, such as "haversine", gets the Euclidean constant.
    atol, rtol : float, default=0
        The density may be off by ``atol + rtol * density``. Above 0, large data in one or two
        dimensions is binned and convolved by FFT, wherever its error estimate keeps the tolerance.
    breadth_first : bool, default=True
        Accepted for compatibility. It changes no result.
    leaf_size : int, default=40
        The leaf size of `tree_`. It changes no result.
    metric_params : dict, optional
        The metric's parameters, such as ``{"p": 3}`` for "minkowski".
    n_neighbors : int, optional
        The k of "adaptive"; by default √n. Copies of a row are not its neighbours.
    bounds : pair or array-like of shape (n_features, 2), optional
        The domain, as (low, high) for all columns or for each. None leaves an end open. Mass
        beyond a bound is reflected back, and the density outside is 0.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.
    verbose : bool, default=False
        Show a progress bar while the bandwidth is chosen, and while rows are scored.

    Attributes
    ----------
    bandwidth_ : float or ndarray
        The bandwidth in use. A rule gives one for each column, or a float if there is one column.
        "adaptive" gives one for each training row, which is 0 for a row without weight.
        Like `kernel`, `atol` and `rtol`, it may be changed after `fit`.
    tree_ : KDTree or BallTree
        scikit-learn's tree over the rows that have weight, built on first use. The estimate does
        not need it, but takes its rows and weights from a tree that is assigned here.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Notes
    -----
    `bounds` allows 100,000 mirror images of a point: 10 columns bounded on both sides, or fewer if
    the window is wider than the box. For more, use a compact window or a smaller bandwidth.

    Binning needs one or two columns, a fixed bandwidth, 4,096 rows or more, and a grid of at most
    2²² cells. Otherwise the sums are direct, within the same tolerance.

    Under a metric other than a plain p-norm, the bandwidth is a number, "scott", "silverman" or
    "adaptive". One that is no norm allows no `cdf`, `ppf`, `bounds` or Parzen window, and `sample`
    warns that it draws as if Euclidean. `cdf` and `ppf` take one column. A query more than 1e150
    bandwidths from every row scores −inf.

    Examples
    --------
    >>> import numpy as np
    >>> from skcourse.density import KernelDensity
    >>> model = KernelDensity(kernel="epanechnikov").fit([[0], [1], [2]])
    >>> print(np.exp(model.score_samples([[0.5], [1.5], [5]])))
    [0.375 0.375 0.   ]
    >>> print(model.cdf([[1], [3]]).round(6))
    [0.5 1. ]
    >>> print(model.ppf([0, 0.5, 1]).round(6))
    [-1.  1.  3.]
    """

    _path_parameters: ClassVar = ("bandwidth",)
    bandwidth_: Any
    _cache: _Cache
    _constraints: ClassVar = {
        "bandwidth": constraints.POSITIVE | ARRAY | constraints.one_of(*RULES, "adaptive"),
        "algorithm": constraints.one_of("auto", "kd_tree", "ball_tree"),
        "kernel": constraints.one_of(*WINDOWS),
        "metric": constraints.one_of(*METRICS),
        "atol": constraints.NON_NEGATIVE,
        "rtol": constraints.NON_NEGATIVE,
        "breadth_first": constraints.BOOLEAN,
        "leaf_size": constraints.integer(1),
        "metric_params": constraints.NONE | constraints.instance_of(dict, "a dict"),
        "n_neighbors": constraints.NONE | constraints.integer(1),
        "bounds": constraints.NONE | ARRAY,
        "n_jobs": constraints.N_JOBS,
        "verbose": constraints.VERBOSE,
    }

    def __init__(
        self,
        *,
        bandwidth: Any = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
        n_neighbors: int | None = None,
        bounds: Any = None,
        n_jobs: int | None = None,
        verbose: int = False,
    ) -> None:
        self.bandwidth = bandwidth
        self.algorithm = algorithm
        self.kernel = kernel
        self.metric = metric
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params
        self.n_neighbors = n_neighbors
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Keep the rows, and choose the bandwidth.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The sample.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.

        Returns
        -------
        self
        """
        rows = check_vectors(X, self, allow_sparse=False)
        is_borrowed = not isinstance(X, np.ndarray) or np.may_share_memory(rows, X)
        weights, kept = self._keep_rows(rows.copy() if is_borrowed else rows, sample_weight)
        self.__dict__.pop("tree_", None)
        self._metric_choice = (self.metric, dict(self.metric_params or {}))
        metric = read_metric(*self._metric_choice, self._rows)
        self._check_metric(metric)
        self._box = None if self.bounds is None else check_bounds(self.bounds, self._rows, X)
        self._choose_bandwidth(weights, metric, X)
        if self._radii is not None:
            self.bandwidth_ = np.zeros(len(rows))
            self.bandwidth_[kept] = self._radii
        return self

    def score_samples(self, X: Any) -> Floats:
        """Return the log of the density at each row. It is −inf where the density is 0."""
        distribution = self._current().distribution
        if (known := cached_answer(self, X)) is not None:
            return known.copy()
        queries, scores = self._queries(X), []
        with thread_budget(self.n_jobs), progress_bar(self.verbose, "score") as (report,):
            for part in blocks(len(queries), report=report):
                scores.append(distribution.log_density(queries[part], self.rtol, self.atol))
        return np.concatenate(scores)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the log-likelihood of `X`: the sum of `score_samples`."""
        return float(self.score_samples(X).sum())

    def cdf(self, X: Any) -> Floats:
        """For data with one column, return the probability of a value at most each row's."""
        distribution, queries = self._on_a_line("cdf"), self._queries(X)
        with thread_budget(self.n_jobs):
            return np.clip(distribution.cdf(queries[:, 0]), 0.0, 1.0)

    def ppf(self, levels: Any) -> Floats:
        """For data with one column, return the quantiles: the values where `cdf` reaches `levels`.

        The result has the shape of `levels`. The levels 0 and 1 give the ends of the density,
        which may be infinite.
        """
        distribution, wanted = self._on_a_line("ppf"), check_levels(levels)
        mixture, p = self._cache.mixture, wanted.ravel()
        with np.errstate(divide="ignore"):
            ends = mixture.ends(np.log(np.minimum(p, 1 - p) / 2))
        low, high = ends if self._box is None else np.clip(ends, *self._box[0])
        found, inner = np.where(p == 0, low, high), (p > 0) & (p < 1)

        def evaluate(x: Floats, _: Any) -> tuple[Floats, Floats]:
            return distribution.cdf(x), np.exp(distribution.log_density(x[:, None]))

        low, high, tolerance = low[inner], high[inner], 1e-12 * mixture.widths().min()
        with thread_budget(self.n_jobs):
            found[inner] = invert_cdf(evaluate, p[inner], (low, high), (low + high) / 2, tolerance)
        return found.reshape(wanted.shape)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draw `n_samples` rows from the density. The same `random_state` gives the same rows."""
        distribution = self._current().distribution
        constraints.integer(0).check(n_samples, "n_samples", "sample")
        if not self._cache.mixture.metric.is_norm:
            warn(f"{self._no_norm('Sampling from the density')} The offsets drawn are Euclidean.")
        return distribution.draw(n_samples, check_random_state(random_state))

    def __getattr__(self, name: str) -> Any:
        # As a property, the tree would be built whenever a notebook displays the estimator.
        if name != "tree_" or "_cache" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if self._cache.own_tree is None:
            metric, parameters = self._metric_choice
            is_kd = self.algorithm != "ball_tree" and metric in KDTree.valid_metrics
            weights = None if self._total_weight is None else self._shares * self._total_weight
            self._cache.own_tree = (KDTree if is_kd else BallTree)(
                self._rows, self.leaf_size, metric, sample_weight=weights, **parameters
            )
        return self._cache.own_tree

    def _keep_rows(self, rows: Floats, sample_weight: Any) -> tuple[Floats, Mask | slice]:
        """Store the rows that have weight. Return their weights, and which they are."""
        self._total_weight: float | None = None
        if sample_weight is None:
            self._rows, self._shares = rows, np.broadcast_to(1 / len(rows), len(rows))
            return np.broadcast_to(1.0, len(rows)), slice(None)
        weights = check_sample_weight(sample_weight, len(rows))
        self._total_weight = float(weights.sum())
        shares = weights / self._total_weight
        kept = shares > 0
        self._rows, self._shares = rows[kept], shares[kept]
        return weights[kept], kept

    def _check_metric(self, metric: Metric) -> None:
        if self.algorithm == "kd_tree" and self.metric not in KDTree.valid_metrics:
            raise ValueError(f"algorithm='kd_tree' cannot use metric={self.metric!r}. Use 'auto'.")
        if metric.is_norm:
            return
        metric.distances(self._rows[:1], self._rows[:1])  # raises if the columns do not suit it
        if self.bounds is not None or self.kernel == "parzen":
            what = "kernel='parzen'" if self.bounds is None else "bounds"
            raise self._no_norm(what)

    def _on_a_line(self, what: str) -> Mixture | Reflected:
        cache = self._current()
        if (width := cache.mixture.dimension) != 1:
            raise ValueError(f"{what} needs X with one column, and this X has {width}.")
        if not cache.mixture.metric.is_norm:
            raise self._no_norm(what)
        return cache.distribution

    def _no_norm(self, what: str) -> ValueError:
        given = " with these metric_params" if self.metric_params else ""
        return ValueError(
            f"{what} needs a metric that is a norm, and {self.metric!r}{given} is not."
        )

    def _choose_bandwidth(self, weights: Floats, metric: Metric, X: Any) -> None:
        rows, window, choice = self._rows, WINDOWS[self.kernel], self.bandwidth
        self._radii: Floats | None = None
        if not isinstance(choice, str):
            self.bandwidth_ = given_bandwidth(choice, rows.shape[1], metric)
            return
        with progress_bar(self.verbose, "bandwidth") as (report,):
            if choice == "adaptive":
                p = window.norm(metric.norm)
                self._radii = neighbour_radii(rows, weights, self.n_neighbors, metric, p, report)
            else:
                found = bandwidth_by_rule(choice, rows, weights, window, metric, X, report)
                self.bandwidth_ = found

    def _current(self) -> _Cache:
        """The cache, made again if `kernel`, `bandwidth_` or `tree_` has changed since `fit`."""
        cache = vars(self).get("_cache")
        if (
            cache is None
            or cache.kernel != self.kernel
            or cache.given_tree is not vars(self).get("tree_")
            or not np.array_equal(cache.bandwidth, self.bandwidth_)
        ):
            check_is_fitted(self, ["bandwidth_", "tree_"] if cache is None else "bandwidth_")
            self.__dict__.pop(ANSWERS, None)
            self._cache = self._build_cache()
        return self._cache

    def _build_cache(self) -> _Cache:
        self._constraints["kernel"].check(self.kernel, "kernel", type(self).__name__)
        if (tree := vars(self).get("tree_")) is not None:
            self._adopt(tree)
        metric = read_metric(*self._metric_choice, self._rows)
        if self.kernel == "parzen" and not metric.is_norm:
            raise self._no_norm("kernel='parzen'")
        window, sizes = WINDOWS[self.kernel], self._window_sizes(metric)
        mixture = Mixture(self._rows, self._shares, window, metric, *sizes)
        distribution = mixture if self._box is None else Reflected(mixture, self._box)
        return _Cache(mixture, distribution, self.kernel, np.array(self.bandwidth_), tree)

    def _adopt(self, tree: Any) -> None:
        """Take the rows of a tree that was assigned to `tree_`, under the current parameters."""
        rows, weights = check_vectors(np.array(tree.data)), tree.sample_weight
        self._keep_rows(rows, None if weights is None else np.asarray(weights))
        self._metric_choice = (self.metric, dict(self.metric_params or {}))
        self._box = None if self.bounds is None else check_bounds(self.bounds, self._rows, rows)
        self._radii, self.n_features_in_ = vars(self).get("_radii"), rows.shape[1]

    def _window_sizes(self, metric: Metric) -> tuple[float | Floats, Floats | None]:
        """`bandwidth_`, as the bandwidth and the radii of a `Mixture`."""
        if self._radii is not None and np.ndim(self.bandwidth_) == 1:
            radii = np.asarray(self.bandwidth_)
            return 1.0, positive_vector(radii[radii != 0], len(self._rows), "bandwidth_")
        bandwidth = given_bandwidth(self.bandwidth_, self._rows.shape[1], metric)
        if np.ndim(bandwidth) == 2:
            bandwidth = cholesky_factor(bandwidth, self._rows.shape[1], "bandwidth_")
        return bandwidth, None

    def _queries(self, X: Any) -> Floats:
        queries = check_vectors(X, self, reset=False, allow_sparse=False)
        if queries.shape[1] != self._rows.shape[1]:  # the native loops trust this
            raise ValueError("n_features_in_ must be the number of columns that fit was given.")
        return queries

    def _fit_path(
        self, candidates: Sequence[Candidate], X: Any, y: Any, queries: Sequence[Any], **fit: Any
    ) -> Path:
        """Candidates that differ only in a numeric bandwidth share the rows and the distances."""
        for positions, first, bandwidths in self._bandwidth_paths(candidates, at_least=2):
            models = first.fit(X, y, **fit)._at_bandwidths(bandwidths)
            for query in queries:
                with thread_budget(self.n_jobs):
                    table = first._cache.mixture.log_densities(first._queries(query), bandwidths)
                for model, answer in zip(models, table.T, strict=True):
                    cache_answer(model, query, answer)
            yield from zip(positions, models, strict=True)

    def _leave_one_out(self, candidates: Sequence[Candidate], X: Any, y: Any) -> Iterator[LeftOut]:
        """One pass over the pairs of rows serves all the rows and all the bandwidths."""
        for positions, first, bandwidths in self._bandwidth_paths(candidates, at_least=1):
            mixture = first.fit(X)._cache.mixture
            if mixture.metric.is_norm:  # under others, rows that differ may be at distance 0
                table = mixture.left_out_log_densities(bandwidths)
                models = first._at_bandwidths(bandwidths)
                for position, model, answer in zip(positions, models, table.T, strict=True):
                    cache_answer(model, X, answer)
                    yield LeftOut(position, model)

    def _bandwidth_paths(
        self, candidates: Sequence[Candidate], at_least: int
    ) -> Iterator[tuple[list[int], Self, Floats]]:
        """For each path: its candidates by rising bandwidth, the first's model, and the values."""
        for group in groups(candidates, self._path_parameters):
            values = {at: candidates[at].get("bandwidth", self.bandwidth) for at in group}
            usable = [at for at in group if constraints.POSITIVE.accepts(values[at])]
            usable.sort(key=values.__getitem__)
            if len(usable) < at_least or values[usable[-1]] > _WIDEST_PATH * values[usable[0]]:
                continue
            first = configured(self, candidates[usable[0]])
            if first.bounds is None and first.rtol == first.atol == 0:
                yield usable, first, np.array([values[at] for at in usable], dtype=np.float64)

    def _at_bandwidths(self, bandwidths: Floats) -> list[Self]:
        models = [copy.copy(self).set_params(bandwidth=value) for value in bandwidths.tolist()]
        for model in models:
            model.bandwidth_ = model.bandwidth
            model._cache = model._build_cache()
        return models
