"""What the neighbours estimators share: the stored rows, the search and the path."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, TypeAlias

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skcourse._compat.private import rows_of
from skcourse._spatial.index import Index
from skcourse._spatial.metrics import SPARSE_METRICS, is_kernel, read_metric
from skcourse._spatial.top_k import Found
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Matrix, Rows, count_rows, take_rows
from skcourse._utils.base import (
    Candidate,
    Estimator,
    FoldInputs,
    LeftOut,
    Path,
    cache_answer,
    cached_answer,
    configured,
    groups,
    variant,
)
from skcourse._utils.display import warn
from skcourse._utils.threads import Report, blocks, progress_bar, thread_budget
from skcourse._utils.weights import as_copies
from skcourse.neighbors._inputs import (
    METRIC_CONSTRAINT,
    Settings,
    check_rows,
    effective_metric,
    is_fitted_search,
    reads_objects,
    taken_parameters,
    warn_of_another_metric,
)
from skcourse.neighbors._neighborhoods import (
    Finder,
    Neighborhoods,
    Queries,
    Request,
    require_reachable,
)
from skcourse.neighbors._weights import WEIGHT_CONSTRAINTS, Weights, is_adaptive, neighbor_weights

# Parameters that only prediction reads, so that one fit and one search serve all their values.
_READ_LATE = ("n_neighbors", "weights", "bandwidth", "distance_ties", "vote_ties")

# The number of queries, and the positions and neighbourhoods of some of them at a time.
_Parts: TypeAlias = tuple[int, Iterator[tuple[Indices | slice, Neighborhoods]]]

_COUNT = constraints.integer(1)

_CACHED_ENTRIES = 2**24


@dataclass(frozen=True)
class _Search:
    """The finder, with the parameters and the fitted metric that held when it was made."""

    finder: Finder
    parameters: Settings
    metric: Settings


class NeighborSearch(Estimator):
    """The stored rows, and the search among them."""

    _constraints: ClassVar = {
        "n_neighbors": _COUNT | constraints.NONE,
        "algorithm": constraints.one_of("auto", "ball_tree", "kd_tree", "brute"),
        "leaf_size": constraints.integer(1),
        "p": constraints.number("a number > 0", lambda value: value > 0) | constraints.NONE,
        "metric": METRIC_CONSTRAINT,
        "metric_params": constraints.NONE | constraints.instance_of(dict, "a dict"),
        "n_jobs": constraints.N_JOBS,
    }

    n_neighbors: Any  # an int, or None until predictions are wanted
    algorithm: str
    leaf_size: int
    p: float | None
    metric: Any
    metric_params: Mapping[str, Any] | None
    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        name = self.metric if isinstance(self.metric, str) else None
        tags.input_tags.sparse = name in (*SPARSE_METRICS, "precomputed", "pyfunc", None)
        tags.input_tags.pairwise = tags.input_tags.positive_only = name == "precomputed"
        tags.input_tags.allow_nan = name == "nan_euclidean"
        tags.input_tags.string = name == "hamming"
        if is_kernel(self.metric) and not self.metric.requires_vector_input:
            tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest training rows. Equal distances go by row order.

        A row with weight 0 is never listed, and any other row at most once.

        Parameters
        ----------
        X : array-like, sparse matrix or list of objects, of length n_queries, optional
            By default the training rows, none of which is then its own neighbour.
        n_neighbors : int, optional
            How many to find. By default, the estimator's own number.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            In increasing order. Left out unless `return_distance` is true.
        indices : ndarray of shape (n_queries, n_neighbors)
            The positions of the neighbours in the training set.
        """
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        _COUNT.check(k, "n_neighbors", type(self).__name__)
        with thread_budget(self.n_jobs):
            queries, finder = self._queries(X), self._cache.finder
            _require_rows(k, finder.index.n_rows - (X is None))
            distances, rows = map(np.array, finder.nearest(queries, int(k)))
        require_reachable(distances, k)
        return (self._true_distances(distances), rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Matrix:
        """Return `kneighbors` as a sparse matrix.

        Parameters
        ----------
        X, n_neighbors
            As in `kneighbors`.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether to store 1 for each neighbour, or its distance.

        Returns
        -------
        CSR matrix of shape (n_queries, n_samples_fit_)
        """
        constraints.one_of("connectivity", "distance").check(mode, "mode", "kneighbors_graph")
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if mode == "distance":
            distances, rows = self.kneighbors(X, k, return_distance=True)
            values = np.ravel(distances)
        else:
            rows = self.kneighbors(X, k, return_distance=False)
            values = np.ones(rows.size)
        return self._graph(values, rows.ravel(), np.arange(0, rows.size + 1, rows.shape[1]))

    def _graph(self, values: Floats, rows: Indices, starts: Indices) -> Matrix:
        wants_array = get_config().get("sparse_interface") == "sparray"
        container = sparse.csr_array if wants_array else sparse.csr_matrix
        return container((values, rows, starts), shape=(len(starts) - 1, self.n_samples_fit_))

    @property
    def _fit_X(self) -> Rows:
        """Where scikit-learn's functions look for the rows of a model that they are given."""
        return self._rows

    def _store_rows(self, X: Any) -> int:
        """Settle the metric, keep a copy of `X`, and return its length."""
        source, X = (X, rows_of(X)) if is_fitted_search(X) else (None, X)
        names = getattr(source, "feature_names_in_", None)
        metric, parameters = effective_metric(self.metric, self.p, self.metric_params)
        self.effective_metric_, self.effective_metric_params_ = metric, deepcopy(parameters)
        self._holds_objects = reads_objects(metric, X)
        rows: Rows = check_rows(X, metric, self._holds_objects, self, reset=True)
        self._rows = _own_copy(rows, X)
        self.n_samples_fit_ = count_rows(rows)
        if names is not None:
            self.feature_names_in_ = names
        taken = taken_parameters(metric, parameters)
        if unused := [key for key in parameters.keys() - taken if parameters[key] is not None]:
            warn(f"metric_params holds {sorted(unused)}, which metric={metric!r} ignores.")
        if source is not None:
            warn_of_another_metric(source, rows, self._index().query)
        return self.n_samples_fit_

    def _store_weights(self, weight: Floats | None) -> None:
        self._copies = None if weight is None else as_copies(weight)

    def _build_cache(self) -> _Search:
        copies = self._copies
        indexed = None if copies is None or copies.all() else np.flatnonzero(copies)
        with thread_budget(self.n_jobs):
            finder = Finder(self._index(indexed), indexed, copies)
        fitted = Settings.of(self.effective_metric_, self.effective_metric_params_)
        return _Search(finder, self._metric_settings(), fitted)

    def _index(self, indexed: Indices | None = None) -> Index:
        """Over the given rows of the training set, or over all of them."""
        name = self.effective_metric_
        X = np.arange(count_rows(self._rows)) if name == "precomputed" else self._rows
        X = X if indexed is None else take_rows(X, indexed)
        metric = read_metric(name, taken_parameters(name, self.effective_metric_params_), X)
        return Index(X, metric, self.algorithm, self.leaf_size)

    def _metric_settings(self) -> Settings:
        return Settings.of(self.metric, self.metric_params, self.p)

    def _queries(self, X: Any) -> Queries:
        if isinstance(X, Queries):
            return X
        if "_cache" not in vars(self):
            check_is_fitted(self, "_cache")
        metric = self.effective_metric_
        if not self._cache.metric.equal(Settings.of(metric, self.effective_metric_params_)):
            self._cache = self._build_cache()  # the user has edited a fitted attribute
        elif not self._cache.parameters.equal(self._metric_settings()):
            warn(
                "metric, p or metric_params was set after fit, and the distances are still those "
                "of effective_metric_. Call fit again to use the new setting.",
            )
        elif (cached := cached_answer(self, X)) is not None:
            return cached
        index = self._cache.finder.index
        if X is None:
            return Queries(index.prepare(self._rows), are_training_rows=True)
        return Queries(index.prepare(check_rows(X, metric, self._holds_objects, self, reset=False)))

    def _true_distances(self, searched: Floats) -> Floats:
        return self._cache.finder.index.metric.from_measure(searched)


class KNeighbors(NeighborSearch):
    """Answers each query from the targets of its neighbours."""

    _constraints: ClassVar = {
        **NeighborSearch._constraints,
        **WEIGHT_CONSTRAINTS,
        "distance_ties": constraints.one_of("first", "share"),
        "verbose": constraints.VERBOSE,
    }
    _path_parameters: ClassVar = _READ_LATE
    weights: Weights
    bandwidth: float | str
    distance_ties: str
    verbose: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _request(self) -> Request:
        for name in self._constraints.keys() & _READ_LATE:
            self._constraints[name].check(getattr(self, name), name, type(self).__name__)
        _COUNT.check(self.n_neighbors, "n_neighbors", type(self).__name__)
        adaptive = is_adaptive(self.weights, self.bandwidth)
        return Request(int(self.n_neighbors), self.distance_ties == "share", adaptive)

    def _answer(self, X: Any, combine: Callable[[Neighborhoods, Floats], Any]) -> Any:
        """Gather ``combine(neighbourhoods, weights)``, which has a line for each of its queries."""
        title, out = type(self).__name__, None
        is_overridden = getattr(self.kneighbors, "__func__", None) is not KNeighbors.kneighbors
        true_distances: Any = np.asarray if is_overridden else self._true_distances
        with thread_budget(self.n_jobs), progress_bar(self.verbose, title) as (report,):
            n_queries, parts = (self._ask_override if is_overridden else self._search)(X, report)
            for which, found in parts:
                weights = neighbor_weights(found, self.weights, self.bandwidth, true_distances)
                lines = combine(found, weights)
                if out is None:
                    out = np.empty((n_queries, *lines.shape[1:]), dtype=lines.dtype)
                out[which] = lines
        return out

    def _search(self, X: Any, report: Report) -> _Parts:
        queries, request = self._queries(X), self._request()
        if self._copies is None:
            _require_rows(request.k, self.n_samples_fit_ - queries.are_training_rows)
        else:
            _require_rows(request.k, self._copies.sum() * (1 + 1e-12))
        return len(queries), self._cache.finder.neighborhoods(
            queries, request, self._answer_width(request.k), report
        )

    def _ask_override(self, X: Any, report: Report) -> _Parts:
        """Take the neighbours from a subclass's `kneighbors`, called as scikit-learn calls it."""
        check_is_fitted(self, "_cache")
        request, finder = self._request(), self._cache.finder
        if self._copies is not None or request.shares_ties or request.needs_next:
            # These need other numbers of neighbours than k.
            most = finder.index.n_rows - (X is None)
            search = cache(lambda width: _in_order(*self.kneighbors(X, min(width, most))))
            queries = Queries(
                range(self.n_samples_fit_ if X is None else count_rows(X)), search=search
            )
            return len(queries), finder.neighborhoods(
                queries, request, self._answer_width(request.k), report
            )
        if self.weights == "uniform" and getattr(self, "vote_ties", None) != "nearest":
            rows = np.asarray(self.kneighbors(X, return_distance=False))
            distances = np.zeros(rows.shape)
        else:
            distances, rows = _in_order(*self.kneighbors(X))
        return len(rows), (
            (part, Neighborhoods(distances[part], rows[part], np.ones(rows[part].shape)))
            for part in blocks(len(rows), width=self._answer_width(rows.shape[1]), report=report)
        )

    def _answer_width(self, k: int) -> int:
        """How many numbers it takes to answer one query."""
        raise NotImplementedError

    def _fit_path(
        self, candidates: Sequence[Candidate], X: Any, y: Any, queries: Sequence[Any], **fit: Any
    ) -> Path:
        """Fit and search once for all values of the parameters that only prediction reads."""
        if not type(self).fit.__module__.startswith(f"{__package__}."):
            return  # a subclass's own fit may read any parameter
        late = self._constraints.keys() & _READ_LATE
        for group in groups(candidates, late):
            early = {key: value for key, value in candidates[group[0]].items() if key not in late}
            first = configured(self, early).fit(X, y, **fit)
            models = {
                at: variant(first, **{key: candidates[at][key] for key in late & {*candidates[at]}})
                for at in group
            }
            requests = [model._request() for model in models.values()]
            for query in queries:
                n_queries = count_rows(X if query is None else query)
                if n_queries * max(request.k for request in requests) <= _CACHED_ENTRIES:
                    with thread_budget(first.n_jobs):
                        searched = first._cache.finder.searched_ahead(
                            first._queries(query), requests
                        )
                    for model in models.values():
                        cache_answer(model, query, searched)
            yield from models.items()

    def _leave_one_out(self, candidates: Sequence[Candidate], X: Any, y: Any) -> Iterator[LeftOut]:
        """One search among the training rows, in which none is its own neighbour."""
        for position, model in self._fit_path(candidates, X, y, [None]):
            # Weights are scaled by their mean, which depends on the rows.
            if model._copies is None and model.n_neighbors < model.n_samples_fit_:
                cache_answer(model, X, model._queries(None))
                yield LeftOut(position, model)

    def _share_among_folds(self, X: Any, y: Any, n_folds: int) -> FoldInputs | None:
        """Search all the rows once. A fold's neighbours are the first that it trains on."""
        whole = clone(self).fit(X, y)
        request, n_rows = whole._request(), whole.n_samples_fit_
        k = request.k + request.needs_next
        width = 4 * k + 16  # enough for any row, in a fold that trains on half of them
        is_plain = whole._copies is None and not request.shares_ties
        if not is_plain or self.metric == "precomputed" or n_rows * width > _CACHED_ENTRIES:
            return None
        distances, rows = whole._cache.finder.nearest(whole._queries(X), width)

        def queries(train: Indices, part: Indices) -> Any:
            place = np.full(n_rows, -1)
            place[train] = np.arange(len(train))
            places = place[rows[part]]
            counts = np.cumsum(places >= 0, axis=1)
            # Equal distances go by the order of the rows, which the fold must have kept.
            if counts[:, -1].min() < k or (np.diff(train) <= 0).any():
                return take_rows(X, part)
            first = (places >= 0) & (counts <= k)
            known = distances[part][first].reshape(-1, k), places[first].reshape(-1, k)
            return Queries(range(len(part)), known=known)

        return lambda train, parts: (
            clone(self),
            take_rows(X, train),
            [queries(train, part) for part in parts],
        )


def _own_copy(rows: Rows, X: Any) -> Rows:
    """`rows`, which validation made of `X`, copied unless that has been done already."""
    if isinstance(rows, np.ndarray) and isinstance(X, np.ndarray):
        return rows.copy() if np.may_share_memory(rows, X) else rows
    return rows.copy() if hasattr(rows, "copy") else deepcopy(rows)


def _in_order(distances: Any, rows: Any) -> Found:
    distances = np.asarray(distances, dtype=np.float64)
    order = np.argsort(distances, axis=1, kind="stable")
    return np.take_along_axis(distances, order, 1), np.take_along_axis(np.asarray(rows), order, 1)


def _require_rows(k: int, available: float) -> None:
    if k > available:
        raise ValueError(
            f"Expected n_neighbors <= n_samples_fit, but n_neighbors = {k} and only "
            f"{available:g} row(s) of the training set can be neighbours. Lower n_neighbors."
        )
