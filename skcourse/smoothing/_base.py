"""What the kernel smoothers share: from parameters and data to a `Smoother`, and its answers."""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import special
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skcourse._spatial.index import Index, ranked_distances
from skcourse._spatial.metrics import Metric
from skcourse._spatial.windows import WINDOWS
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Mask, as_float64
from skcourse._utils.base import (
    Candidate,
    Estimator,
    Path,
    cached_answer,
    fitting,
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
from skcourse.smoothing import _categories
from skcourse.smoothing._band import correct_bias
from skcourse.smoothing._bandwidth import column_spreads, select_bandwidths
from skcourse.smoothing._local_fit import Sample, Smoother, make_sample
from skcourse.smoothing._path import fit_path, leave_one_out
from skcourse.smoothing._robust import linearised, robustness_weights

_SMALLEST_BANDWIDTH = 1e-300

_MOST_SEARCHES = 4  # of a robust fit, each without the outliers that the last one showed
# A query is far from a row beyond so many Gaussian bandwidths along every column.
_NEAR = 2.0

_WIDTH = constraints.number("a number > 0", lambda value: value > 0)
_WIDTH_OR_ZERO = constraints.number("a number ≥ 0", lambda value: value >= 0)
_WIDTHS = constraints.Constraint(
    "one such number for each column",
    lambda value: (
        np.iterable(value)
        and not isinstance(value, Mapping | Set)
        and {*map(_WIDTH_OR_ZERO.accepts, value)} == {True}
    ),
)


@dataclass
class _Cache:
    sample: Sample  # with any rows that a robust smoother has rejected
    smoother: Smoother
    index: Any = None  # the neighbour search, for bandwidth="adaptive"
    errors: "_Errors | None" = None  # made when they are first asked for
    dof: float | None = None  # likewise


class _Errors(NamedTuple):
    linear: Smoother  # the smoother itself, or the plain one that errs as a robust one does
    noise: Smoother
    near: float  # the distance, in `linear.widths`, at which far begins

    def deviations(self, noise: Floats, variances: Floats, gaps: Floats) -> Floats:
        """Far from the rows, an error gains the share of y's variance that they leave open."""
        sample = self.linear.sample
        closeness = np.divide(self.near, gaps, out=np.ones_like(gaps), where=gaps > self.near)
        varies = sample.targets.min(axis=1) < sample.targets.max(axis=1)
        remoteness = np.outer((1 - closeness) ** 2, varies)
        return np.sqrt(noise * variances + remoteness) * sample.target_spreads()


class KernelSmoother(RegressorMixin, Estimator):
    """A weighted least-squares fit around each query."""

    _cache: _Cache
    _constraints: ClassVar = {
        "kernel": constraints.one_of(*WINDOWS),
        "bandwidth": constraints.one_of("cv", "aicc", "scott", "silverman", "adaptive")
        | _WIDTH
        | _WIDTHS,
        "n_neighbors": constraints.NONE | constraints.integer(1),
        "subsample": constraints.NONE | constraints.integer(1),
        "robust": constraints.BOOLEAN,
        "categorical_features": _categories.CHOICE,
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
        robust: bool = False,
        categorical_features: Any = "from_dtype",
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.n_neighbors = n_neighbors
        self.subsample = subsample
        self.robust = robust
        self.categorical_features = categorical_features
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
        categoricals = []
        if chosen := _categories.choose_columns(X, self.categorical_features):
            X = _categories.as_table(X)
            has_weight = check_sample_weight(sample_weight, len(X)) > 0
            categoricals = _categories.learn_categories(X, chosen, has_weight)
            X = _categories.encode(X, categoricals)
        rows = check_vectors(X, self, allow_sparse=False)
        y = check_targets(y, len(rows), multi_output=True)
        self._check_combination(y, X, list(chosen))
        y = check_targets(y, len(y)) if self.robust else y
        steps = _categories.count_steps(categoricals, rows.shape[1])
        sample = make_sample(rows, y, check_sample_weight(sample_weight, len(y)), steps)
        self._categories: list[Any] = [tuple(each) for each in categoricals]
        self._robustness: Floats | None = None
        self._arrays, self._output_shape = tuple(sample), y.shape[1:]
        self._window, (self._degree, self._ridge) = self.kernel, self._choose_polynomial()
        is_adaptive = isinstance(self.bandwidth, str) and self.bandwidth == "adaptive"
        self.n_neighbors_: int | None = None
        if is_adaptive:
            self.n_neighbors_ = choose_rank(self.n_neighbors, float(sample.counts.sum()))
        self.bandwidth_ = None if is_adaptive else self._choose_bandwidths(sample, X)
        if self.robust:
            self._robustness = self._resist_outliers(sample)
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
            if (errors := self._errors()) is None:
                means = self._shaped(smoother.predict(queries, scales, report))
                return means, np.full_like(means, np.inf)
            answers = errors.linear.smooth(queries, scales, variances=True, report=report)
            is_plain = errors.linear is smoother
            means = answers.means[:, 0] if is_plain else smoother.predict(queries, scales)
            noise = errors.noise.predict(queries, scales)
        deviations = errors.deviations(noise, answers.variances, answers.gaps)
        return self._shaped(means), deviations.reshape(-1, *self._output_shape)

    def confidence_band(self, X: Any, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return two curves that enclose the true mean of y at all these rows at once.

        The band is centred on a fit of higher degree, which corrects the bias of smoothing, and so
        not exactly on `predict`. It follows noise that varies, and widens where rows are few. It
        does not cover new targets: for those, see `skcourse.density.ConditionalDensity`.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries. The more ground they cover, the wider the band is at each.
        level : float, default=0.95
            The chance that the band holds everywhere, for each output.

        Returns
        -------
        lower, upper : ndarray of shape (n_queries,) or (n_queries, n_outputs)
            They are infinite if the model has seen one distinct row.
        """
        check_is_fitted(self)
        constraints.LEVEL.check(level, "level", "confidence_band")
        queries = self._queries(X)
        with thread_budget(self.n_jobs):
            if (errors := self._errors()) is None:
                upper = np.full((len(queries), *self._output_shape), np.inf)
                return -upper, upper
            scales = self._scales(queries)
            fit = correct_bias(errors.linear, queries, scales, level)
            noise = errors.noise.smooth(queries, scales, variances=True)
        # The noise is itself estimated, from the effective number of rows in the window.
        widths = -special.stdtrit(1 / noise.variances, fit.tail)
        widths = widths * errors.deviations(noise.means[:, 0], fit.variances, noise.gaps)
        return self._shaped(fit.means - widths), self._shaped(fit.means + widths)

    def __getattr__(self, name: str) -> Any:
        # As a property, it would smooth all rows whenever a notebook displays the estimator.
        if name != "effective_dof_" or "_cache" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if self._cache.dof is None:
            smoother = self._cache.smoother
            with thread_budget(self.n_jobs):
                rows, scales = (
                    np.arange(len(smoother.sample.weights)),
                    self._own_scales(smoother.sample),
                )
                self._cache.dof = float(smoother.smooth(rows, scales).leverages.sum())
        return self._cache.dof

    @property
    def _categoricals(self) -> list[_categories.Categorical]:
        """They are stored as plain tuples, so that a pickle names no private class."""
        return [_categories.Categorical(*each) for each in self._categories]

    @property
    def _searches(self) -> bool:
        return isinstance(self.bandwidth, str) and self.bandwidth in ("cv", "aicc")

    def _check_combination(self, y: Floats, X: Any, categorical: list[int]) -> None:
        if self.robust and y.size > len(y):
            raise ValueError(
                f"robust=True takes one output, and y has {y.shape[1]}. Fit a model to each, for "
                "example with sklearn.multioutput.MultiOutputRegressor."
            )
        if categorical and np.isscalar(self.bandwidth) and not self._searches:
            raise ValueError(
                f"bandwidth={self.bandwidth!r} cannot weigh the categories in "
                f"{column_name(X, categorical[0])}. Use 'cv', 'aicc' or a number for each column, "
                "or categorical_features=None to take them as numbers."
            )

    def _queries(self, X: Any) -> Floats:
        """Native code relies on these checks, as a user may have edited the attributes."""
        if self._categories:
            X = _categories.as_table(X)
            validate_data(self, X, reset=False, skip_check_array=True)
            X = _categories.encode(X, self._categoricals)
        queries = check_vectors(X, self, reset=False, allow_sparse=False)
        if queries.shape[1] != (n_columns := len(self._cache.smoother.widths)):
            raise ValueError(f"X has {queries.shape[1]} features, and fit was given {n_columns}.")
        if self._cache.index is not None or self.n_neighbors_ is not None:
            constraints.integer(1).check(self.n_neighbors_, "n_neighbors_", type(self).__name__)
            choose_rank(self.n_neighbors_, float(self._cache.sample.counts.sum()))
            if self._cache.index is None:
                raise ValueError("n_neighbors_ must be None, as the model has a fixed bandwidth_.")
        return queries

    def _choose_polynomial(self) -> tuple[int, float]:
        """The degree and the ridge."""
        return 0, 0.0

    def _choose_bandwidths(self, sample: Sample, X: Any) -> Floats:
        if not isinstance(self.bandwidth, str):
            return _check_bandwidths(self.bandwidth, sample.is_numeric, X)
        varies = column_spreads(sample) > 0
        if not varies.all():
            names = ", ".join(column_name(X, int(column)) for column in np.flatnonzero(~varies))
            warn(
                f"X is constant in {names}. Such a column is ignored: its bandwidth is infinite.",
            )
        return self._apply_rule(sample)

    def _apply_rule(self, sample: Sample) -> Floats:
        spreads, window = column_spreads(sample), WINDOWS[self.kernel]
        bandwidths, varies = np.full(len(spreads), np.inf), spreads > 0
        if not varies.any():
            return bandwidths
        sample = sample._replace(
            columns=sample.columns[varies], units=sample.units[varies], steps=sample.steps[varies]
        )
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
        for each in self._categoricals:
            if varies[each.column]:
                bandwidths[each.column] = each.bandwidth(bandwidths[each.column])
        return bandwidths

    def _resist_outliers(self, sample: Sample) -> Floats:
        """Return the robustness weights. A search is repeated until it rejects the same rows."""
        kept: Mask = np.ones(len(sample.weights), dtype=bool)
        for search in range(1, _MOST_SEARCHES + 1):
            self._cache = self._build_cache()
            factors = robustness_weights(self._cache.smoother, self._own_scales(sample))
            if not self._searches or search == _MOST_SEARCHES or np.array_equal(factors > 0, kept):
                break
            kept = factors > 0
            self.bandwidth_ = self._apply_rule(sample.reweighted(kept))
        return factors

    def _smoother(self, sample: Sample, widths: Floats) -> Smoother:
        # A flat window at the k-th neighbour's radius averages k rows, as k-NN regression does.
        is_adaptive = self.n_neighbors_ is not None
        has_edge = self._window == "parzen" or (self._window == "tophat" and is_adaptive)
        window = WINDOWS[self._window]
        return Smoother(sample, window, self._degree, widths, has_edge, self._ridge)

    def _scales(self, queries: Floats) -> Floats | float:
        return 1.0 if self.n_neighbors_ is None else self._radii(queries, [self.n_neighbors_])

    def _radii(self, queries: Floats, ranks: Sequence[int]) -> Floats:
        sample = self._cache.sample
        if len(sample.columns) == 1:
            radii = np.column_stack([sample.radii_on_a_line(queries[:, 0], k) for k in ranks])
        else:
            radii = ranked_distances(self._cache.index, queries, sample.counts, ranks)
        return radii / self._cache.smoother.widths[0]

    def _own_scales(self, sample: Sample) -> Floats | float:
        """The scales at a sample's own rows."""
        return self._scales(as_float64(sample.columns.T))

    def _errors(self) -> _Errors | None:
        """None if there is one distinct row, which says nothing of the noise."""
        sample, linear = self._cache.sample, self._cache.smoother
        if self._cache.errors is None and len(sample.weights) > 1:
            scales, d = self._own_scales(sample), max(int(sample.is_numeric.sum()), 1)
            if self._robustness is not None:
                linear = linearised(linear, sample, self._robustness, scales)
            fixed = _NEAR * math.sqrt(d) / linear.window.from_gaussian(d)
            near = fixed if self.n_neighbors_ is None else float(np.max(scales))
            self._cache.errors = _Errors(linear, linear.noise(scales), near)
        return self._cache.errors

    def _shaped(self, means: Floats) -> Floats:
        if not np.isfinite(means).all():
            raise ValueError(
                f"The prediction for row {np.argwhere(~np.isfinite(means))[0, 0]} of X overflows. "
                "Scale X and y down."
            )
        return means.reshape(-1, *self._output_shape, *means.shape[2:])

    def _build_cache(self) -> _Cache:
        weighted = sample = Sample(*map(as_float64, self._arrays))
        if self._robustness is not None:
            weighted = sample.reweighted(self._robustness)
        if self.bandwidth_ is not None:
            widths = np.array(self.bandwidth_, dtype=float)
            if widths.shape != sample.units.shape or not (widths >= 0).all():
                raise ValueError(
                    f"bandwidth_ must hold a positive number for each of the {len(sample.units)} "
                    f"columns. Got {self.bandwidth_!r}."
                )
            for each in self._categoricals:
                widths[each.column] = each.factor(widths[each.column])
            return _Cache(sample, self._smoother(weighted, np.maximum(widths, _SMALLEST_BANDWIDTH)))
        # Each query's radius is a multiple of these widths, which keep its square in range.
        widest = float(np.ptp(sample.columns / 2, axis=1).max())
        widths = np.full(len(sample.units), max(widest, _SMALLEST_BANDWIDTH) if widest else 1.0)
        index = Index(as_float64(sample.columns.T), Metric(WINDOWS[self._window].norm(2.0)))
        return _Cache(sample, self._smoother(weighted, widths), index)

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        if "_arrays" not in state:
            return state
        arrays = state["_arrays"]
        if len(arrays) < len(Sample._fields):  # saved without steps, so all columns are numeric
            arrays = (*arrays, np.zeros(len(arrays[0])))
        plain: dict[str, Any] = {
            "_degree": 0,
            "_ridge": 0.0,
            "_robustness": None,
            "_categories": [],
        }
        return plain | state | {"_arrays": arrays}

    def _fit_path(
        self, candidates: Sequence[Candidate], X: Any, y: Any, queries: Sequence[Any], **fit: Any
    ) -> Path:
        return fit_path(self, candidates, X, y, queries, fit)

    _leave_one_out = leave_one_out

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = not self.robust
        return tags


def _check_bandwidths(bandwidth: Any, is_numeric: Mask, X: Any) -> Floats:
    widths, n_columns = np.array(bandwidth, dtype=float), len(is_numeric)
    if widths.ndim and len(widths) != n_columns:
        raise ValueError(f"bandwidth has {len(widths)} entries, and X has {n_columns} columns.")
    widths = np.full(n_columns, widths)
    for at in np.flatnonzero(np.where(is_numeric, widths == 0, (widths > 1) & (widths < np.inf))):
        wanted = "> 0" if is_numeric[at] else "from 0 to 1, as it is categorical"
        raise ValueError(
            f"For {column_name(X, int(at))}, the 'bandwidth' parameter must be {wanted}. "
            f"Got {widths[at]}."
        )
    return widths
