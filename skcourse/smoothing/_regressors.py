"""Kernel regression by a local constant (Nadaraya–Watson) or a local plane."""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._spatial.index import Index, ranked_distances
from skcourse._spatial.metrics import Metric
from skcourse._spatial.windows import WINDOWS
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, as_float64
from skcourse._utils.base import (
    Candidate,
    Estimator,
    Path,
    cache_answer,
    cached_answer,
    fitting,
    groups,
)
from skcourse._utils.display import warn
from skcourse._utils.threads import progress_bar, thread_budget
from skcourse._utils.validation import (
    check_sample_weight,
    check_targets,
    check_vectors,
    column_name,
)
from skcourse._utils.weights import choose_rank
from skcourse.density._bandwidth import normal_reference
from skcourse.smoothing._bandwidth import column_spreads, select_bandwidths
from skcourse.smoothing._local_fit import Sample, Smoother, make_sample

_SMALLEST_BANDWIDTH = 1e-300

# Slopes are shrunk once they would add about half the variance of one observation.
_AUTO_RIDGE = 2.0
# A query is far from a row beyond so many Gaussian bandwidths along every column.
_NEAR = 2.0

_WIDTH = constraints.number("a number > 0", lambda value: value > 0)
_WIDTHS = constraints.Constraint(
    "one such number for each column",
    lambda value: (
        np.iterable(value)
        and not isinstance(value, Mapping | Set)
        and {*map(_WIDTH.accepts, value)} == {True}
    ),
)

# Within these limits, the squared ratio of two bandwidths neither overflows nor underflows.
_MODERATE = constraints.number("a moderate bandwidth", lambda value: 1e-40 < value < 1e40)


@dataclass
class _Cache:
    smoother: Smoother
    index: Any = None  # the neighbour search, for bandwidth="adaptive"
    noise: Smoother | None = None  # made when a standard error is first asked for
    near: float = math.inf  # made with it: the distance, in `smoother.widths`, at which far begins


class KernelSmoother(RegressorMixin, Estimator):
    """A weighted least-squares fit around each query."""

    _is_linear: ClassVar[bool]
    _constraints: ClassVar = {
        "kernel": constraints.one_of(*WINDOWS),
        "bandwidth": constraints.one_of("cv", "aicc", "scott", "silverman", "adaptive")
        | _WIDTH
        | _WIDTHS,
        "n_neighbors": constraints.NONE | constraints.integer(1),
        "subsample": constraints.NONE | constraints.integer(1),
        "verbose": constraints.VERBOSE,
        "n_jobs": constraints.N_JOBS,
    }

    def __init__(
        self,
        *,
        kernel: str = "gaussian",
        bandwidth: Any = "cv",
        n_neighbors: int | None = None,
        subsample: int | None = None,
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.n_neighbors = n_neighbors
        self.subsample = subsample
        self.verbose = verbose
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Store the rows and choose the bandwidths.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets. All outputs share the bandwidths.
        sample_weight : array-like of shape (n_samples,), optional
            Each row's factor in the local fits. If all are whole numbers, a weight of k counts as k
            copies of the row. Leave-one-out leaves out all copies of a row together.

        Returns
        -------
        self
        """
        rows = check_vectors(X, self, allow_sparse=False)
        y = check_targets(y, len(rows), multi_output=True)
        sample = make_sample(rows, y, check_sample_weight(sample_weight, len(y)))
        self._arrays, self._output_shape = tuple(sample), y.shape[1:]
        self._window, self._ridge = self.kernel, self._choose_ridge()
        is_adaptive = isinstance(self.bandwidth, str) and self.bandwidth == "adaptive"
        self.n_neighbors_: int | None = None
        if is_adaptive:
            self.n_neighbors_ = choose_rank(self.n_neighbors, float(sample.counts.sum()))
        self.bandwidth_ = None if is_adaptive else self._choose_bandwidths(sample, X)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return f(x) for each row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.
        return_std : bool, default=False
            Whether to return the standard error of f(x) too. For f(x) = Σ l_i y_i it is
            σ(x) √(Σ l_i²), where σ²(x) is the window's mean of the squared leave-one-out residuals,
            each scaled to have variance σ². It leaves out the bias of smoothing, and the noise of
            a new target. Far from all rows, which then say little about f(x), its square gains up
            to the variance of y. The first such call smooths all training rows.

        Returns
        -------
        mean : ndarray of shape (n_queries,) or (n_queries, n_outputs)
        std : ndarray of the same shape
            Only with `return_std`. It is infinite if the model has seen one distinct row.
        """
        check_is_fitted(self)
        if not return_std and (known := cached_answer(self, X)) is not None:
            return known.copy()
        queries = self._queries(X)
        with thread_budget(self.n_jobs), progress_bar(self.verbose, "predict") as (report,):
            smoother, scales = self._cache.smoother, self._scales(queries)
            if not return_std:
                return self._shaped(smoother.predict(queries, scales, report))
            answers = smoother.smooth(queries, scales, variances=True, report=report)
            errors = np.full_like(answers.means[:, 0], np.inf)
            if len(smoother.sample.weights) > 1:
                variances = self._noise().predict(queries, scales) * answers.variances
                variances += self._remoteness(answers.gaps)
                errors = np.sqrt(variances) * smoother.sample.target_spreads()
        return self._shaped(answers.means[:, 0]), errors.reshape(-1, *self._output_shape)

    def _queries(self, X: Any) -> Floats:
        """Native code relies on these checks, as a user may have edited the attributes."""
        queries = check_vectors(X, self, reset=False, allow_sparse=False)
        if queries.shape[1] != (n_columns := len(self._cache.smoother.widths)):
            raise ValueError(f"X has {queries.shape[1]} features, and fit was given {n_columns}.")
        if self._cache.index is not None or self.n_neighbors_ is not None:
            constraints.integer(1).check(self.n_neighbors_, "n_neighbors_", type(self).__name__)
            choose_rank(self.n_neighbors_, float(self._cache.smoother.sample.counts.sum()))
            if self._cache.index is None:
                raise ValueError("n_neighbors_ must be None, as the model has a fixed bandwidth_.")
        return queries

    def _choose_ridge(self) -> float:
        return 0.0

    def _choose_bandwidths(self, sample: Sample, X: Any) -> Floats:
        if not isinstance(self.bandwidth, str):
            return _check_bandwidths(self.bandwidth, len(sample.columns))
        spreads, window = column_spreads(sample), WINDOWS[self.kernel]
        varies = spreads > 0
        if not varies.all():
            names = ", ".join(column_name(X, int(column)) for column in np.flatnonzero(~varies))
            warn(
                f"X is constant in {names}. Such a column is ignored: its bandwidth is infinite.",
            )
        bandwidths = np.full(len(spreads), np.inf)
        if not varies.any():
            return bandwidths
        sample = sample._replace(columns=sample.columns[varies], units=sample.units[varies])
        if self.bandwidth in ("scott", "silverman"):
            gaussian = normal_reference(sample.columns.T, sample.counts, self.bandwidth)
            bandwidths[varies] = gaussian * window.from_gaussian(len(gaussian))
            return bandwidths
        smoother = self._smoother(sample, spreads[varies])
        with progress_bar(self.verbose, "bandwidth") as (report,):
            found = select_bandwidths(smoother, self.bandwidth, self.subsample, report)
        if not found.converged:
            warn(
                f"The search for bandwidth={self.bandwidth!r} was still improving when it ran out "
                "of steps. Use fewer columns, or give the bandwidth.",
                ConvergenceWarning,
            )
        bandwidths[varies] = found.bandwidths
        return bandwidths

    def _smoother(self, sample: Sample, widths: Floats) -> Smoother:
        # A flat window at the k-th neighbour's radius averages k rows, as k-NN regression does.
        is_adaptive = self.n_neighbors_ is not None
        has_edge = self._window == "parzen" or (self._window == "tophat" and is_adaptive)
        window = WINDOWS[self._window]
        return Smoother(sample, window, self._is_linear, widths, has_edge, self._ridge)

    def _scales(self, queries: Floats) -> Floats | float:
        return 1.0 if self.n_neighbors_ is None else self._radii(queries, [self.n_neighbors_])

    def _radii(self, queries: Floats, ranks: Sequence[int]) -> Floats:
        smoother = self._cache.smoother
        radii = ranked_distances(self._cache.index, queries, smoother.sample.counts, ranks)
        return radii / smoother.widths[0]

    def _noise(self) -> Smoother:
        if self._cache.noise is None:
            smoother = self._cache.smoother
            scales, d = self._scales(as_float64(smoother.sample.columns.T)), len(smoother.widths)
            fixed = _NEAR * math.sqrt(d) / smoother.window.from_gaussian(d)
            self._cache.near = fixed if self.n_neighbors_ is None else float(np.max(scales))
            self._cache.noise = smoother.noise(scales)
        return self._cache.noise

    def _remoteness(self, gaps: Floats) -> Floats:
        """The share of each output's variance that the rows leave open, at these distances."""
        near, sample = self._cache.near, self._cache.smoother.sample
        closeness = np.divide(near, gaps, out=np.ones_like(gaps), where=gaps > near)
        varies = sample.targets.min(axis=1) < sample.targets.max(axis=1)
        return np.outer((1 - closeness) ** 2, varies)

    def _shaped(self, means: Floats) -> Floats:
        if not np.isfinite(means).all():
            raise ValueError(
                f"The prediction for row {np.argwhere(~np.isfinite(means))[0, 0]} of X overflows. "
                "Scale X and y down."
            )
        return means.reshape(-1, *self._output_shape)

    def _build_cache(self) -> _Cache:
        sample = Sample(*map(as_float64, self._arrays))
        if self.bandwidth_ is not None:
            widths = np.asarray(self.bandwidth_, dtype=float)
            if widths.shape != sample.units.shape or not (widths >= 0).all():
                raise ValueError(
                    f"bandwidth_ must hold a positive number for each of the {len(sample.units)} "
                    f"columns. Got {self.bandwidth_!r}."
                )
            return _Cache(self._smoother(sample, np.maximum(widths, _SMALLEST_BANDWIDTH)))
        # Each query's radius is a multiple of these widths, which keep its square in range.
        widest = float(np.ptp(sample.columns / 2, axis=1).max())
        widths = np.full(len(sample.units), max(widest, _SMALLEST_BANDWIDTH) if widest else 1.0)
        index = Index(as_float64(sample.columns.T), Metric(WINDOWS[self._window].norm(2.0)))
        return _Cache(self._smoother(sample, widths), index)

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return {"_ridge": 0.0} | state if "_arrays" in state else state

    def _fit_path(
        self, candidates: Sequence[Candidate], X: Any, y: Any, queries: Sequence[Any], **fit: Any
    ) -> Path:
        return fit_path(self, candidates, X, y, queries, fit)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _check_bandwidths(bandwidth: Any, n_columns: int) -> Floats:
    widths = np.array(bandwidth, dtype=float)
    if widths.ndim and len(widths) != n_columns:
        raise ValueError(f"bandwidth has {len(widths)} entries, and X has {n_columns} columns.")
    return np.full(n_columns, widths)


@public
class NadarayaWatsonRegressor(KernelSmoother):
    """Kernel regression by a weighted mean, f(x) = Σ K_i y_i / Σ K_i.

    K_i is the height of the window at ‖(x − x_i) / h‖. A prediction never leaves the range of the
    targets. Where the window holds no row, it is the mean of the nearest rows, which is also the
    limit of the Gaussian window far from the data.

    `skcourse.textbook.nadaraya_watson` takes a given bandwidth, and is 0 / 0 where the window is
    empty. This class always has an answer, and by default chooses its bandwidths by leave-one-out,
    since the fit depends on them above all.

    Parameters
    ----------
    kernel : str, default="gaussian"
        The window: "gaussian", "exponential", "epanechnikov", "biweight", "tricube", "cosine",
        "linear", "tophat" (a ball, without its edge) or "parzen" (a cube, with its edge).
    bandwidth : float, array-like of shape (n_features,) or str, default="cv"
        h, in the units of X: the Gaussian's standard deviation, or a compact window's radius.

        - "cv" gives each column the bandwidth that minimises the leave-one-out squared error.
        - "aicc" minimises the corrected AIC, which tends to smooth more in small samples.
        - "scott" and "silverman" are the rules of `KernelDensity`. They are instant, and ignore y.
        - "adaptive" takes the distance from each query to its k-th neighbour, so scale the
          columns first. The two flat windows then include that neighbour.

        The first four give a constant column an infinite bandwidth, with a warning.
    n_neighbors : int, optional
        k, for ``bandwidth="adaptive"``. By default √n, rounded.
    subsample : int, optional
        Makes "cv" and "aicc" faster and noisier: they average their errors over at most this many
        distinct rows, evenly spread along the first column. Each is still predicted from all rows.
    verbose : bool, default=False
        Whether to show a progress bar.
    n_jobs : int, optional
        The number of threads. By default, as many as the BLAS pool may use.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,) or None
        h for each column. It is None for "adaptive".
    n_neighbors_ : int or None
        k, for "adaptive" only.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Notes
    -----
    With several columns, "cv" and "aicc" find a local minimum, and set the columns' proportions
    under the Gaussian window. To try others, give a grid of bandwidths to a search. Their memory is
    linear in the rows.

    Examples
    --------
    >>> from skcourse.smoothing import NadarayaWatsonRegressor
    >>> model = NadarayaWatsonRegressor(kernel="tricube", bandwidth=1.5)
    >>> model = model.fit([[0], [1], [2], [3]], [10, 11, 12, 13])
    >>> print(model.predict([[0], [1.5], [10]]).round(3))
    [10.258 11.5   13.   ]
    """

    _is_linear = False


@public
class LocalLinearRegressor(KernelSmoother):
    """Kernel regression by a weighted plane.

    f(x) is the a that minimises Σ K_i (y_i − a − b·(x_i − x))², where K_i is the height of the
    window at ‖(x − x_i) / h‖. It reproduces a linear trend exactly, so it lacks the bias that the
    weighted mean has at the edge of the data.

    Where the window holds few rows, or only rows that lie close together, the slopes b are mostly
    noise. Ridging (Seifert and Gasser, 1996) shrinks them, which moves f towards the weighted mean.
    Here they are multiplied by min(1, N / (ridge · D²)). N is the effective number of observations
    in the window, and D is the Mahalanobis distance of x from them. So a well-filled window keeps
    its plane, and far from the data f returns to the nearest targets.

    A column gets no slope where, among the rows in the window, it is constant or a linear function
    of the columns before it. Where the window holds no row, f is the mean of the nearest rows.

    It weighs the rows as `skcourse.textbook.nadaraya_watson` does. It then fits a plane and not a
    constant, to remove that bias.

    Parameters
    ----------
    kernel, bandwidth, n_neighbors, subsample, verbose, n_jobs
        As in `NadarayaWatsonRegressor`. An infinite bandwidth fits one slope along its column.
    ridge : "auto" or float, default="auto"
        How soon the slopes are shrunk. "auto" is 2, which shrinks them once they would add about
        half the variance of one observation. 0 is the plain plane, which extrapolates without end.

    Attributes
    ----------
    bandwidth_, n_neighbors_, n_features_in_, feature_names_in_
        As in `NadarayaWatsonRegressor`.

    Notes
    -----
    In d columns, each pair of a row and a query costs d² operations.

    Examples
    --------
    >>> from skcourse.smoothing import LocalLinearRegressor
    >>> model = LocalLinearRegressor(bandwidth=1.0).fit([[0], [1], [2], [3]], [10, 11, 12, 13])
    >>> print(model.predict([[0], [1.5], [20]]).round(3))
    [10.  11.5 13. ]
    >>> model = model.set_params(ridge=0).fit([[0], [1], [2], [3]], [10, 11, 12, 13])
    >>> print(model.predict([[0], [1.5], [20]]).round(3))
    [10.  11.5 30. ]
    """

    _is_linear = True
    _constraints: ClassVar = {
        **KernelSmoother._constraints,
        "ridge": constraints.one_of("auto") | constraints.NON_NEGATIVE,
    }

    def __init__(
        self,
        *,
        kernel: str = "gaussian",
        bandwidth: Any = "cv",
        ridge: float | str = "auto",
        n_neighbors: int | None = None,
        subsample: int | None = None,
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            kernel=kernel,
            bandwidth=bandwidth,
            n_neighbors=n_neighbors,
            subsample=subsample,
            verbose=verbose,
            n_jobs=n_jobs,
        )
        self.ridge = ridge

    def _choose_ridge(self) -> float:
        return _AUTO_RIDGE if self.ridge == "auto" else float(self.ridge)

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return {"ridge": 0} | super()._migrate(state, version)


def fit_path(
    smoother: Any,
    candidates: Sequence[Candidate],
    X: Any,
    y: Any,
    queries: Sequence[Any],
    fit_params: Mapping[str, Any],
) -> Path:
    """Yield the candidates that differ from another only in one bandwidth, or only in k."""
    for group in groups(candidates, {"bandwidth", "n_neighbors"}):
        models = {place: clone(smoother).set_params(**candidates[place]) for place in group}
        for kind in (_MODERATE, constraints.one_of("adaptive")):
            places = [place for place in group if kind.accepts(models[place].bandwidth)]
            if len(places) > 1:
                fitted = [models[place].fit(X, y, **fit_params) for place in places]
                with thread_budget(fitted[0].n_jobs):
                    for query in queries:
                        _answer_together(fitted, query)
                yield from zip(places, fitted, strict=True)


def _answer_together(models: list[Any], query: Any) -> None:
    first = models[0]
    rows = first._queries(query)
    if first.n_neighbors_ is None:
        if any(one._cache.smoother.choose_route(len(rows), 1.0) != "tree" for one in models):
            return  # each model is faster on its own
        scales = np.array([model.bandwidth_[0] for model in models]) / first.bandwidth_[0]
    else:
        scales = first._radii(rows, [model.n_neighbors_ for model in models])
    answers = first._cache.smoother.smooth(rows, scales)
    for position, model in enumerate(models):
        cache_answer(model, query, model._shaped(answers.means[:, position]))
