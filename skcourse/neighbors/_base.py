"""What the classifier and the regressor share: the stored rows, the search and the path."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skcourse._core import parameters as rules
from skcourse._core.estimator import Component
from skcourse._core.path import Candidate, Path, groups, recall, remember
from skcourse._core.progress import progress_bar
from skcourse._core.rows import count_rows
from skcourse._core.threads import thread_budget
from skcourse._core.types import Floats, Matrix, Rows
from skcourse._search import SPARSE_METRICS, Method
from skcourse.kernels import Kernel
from skcourse.neighbors._metric import (
    METRIC_RULE,
    check_rows,
    effective_metric,
    index_for,
    reads_objects,
    true_distances,
)
from skcourse.neighbors._neighborhoods import (
    Demand,
    Finder,
    Neighborhoods,
    Queries,
    as_copies,
    require_reachable,
)
from skcourse.neighbors._weights import WEIGHT_RULES, Weights, is_adaptive, neighbor_weights

# Parameters that only prediction reads, so that one fit and one search serve all their values.
_READ_LATE = ("n_neighbors", "weights", "bandwidth", "distance_ties", "vote_ties")

_QUERIES_AT_ONCE = 2**14
_QUERIES_IN_A_TICK = 2**10
_ANSWERS_AT_ONCE = 2**21
_REMEMBERED_ENTRIES = 2**24


class KNeighbors(Component):
    _rules: ClassVar[dict[str, rules.Rule]] = {
        **WEIGHT_RULES,
        "n_neighbors": rules.integer(1),
        "algorithm": rules.one_of("auto", "ball_tree", "kd_tree", "brute"),
        "leaf_size": rules.integer(1),
        "p": rules.number("a number > 0", lambda value: value > 0) | rules.NONE,
        "metric": METRIC_RULE,
        "metric_params": rules.NONE | rules.instance_of(dict, "a dict"),
        "n_jobs": rules.N_JOBS,
        "distance_ties": rules.one_of("first", "share"),
        "verbose": rules.VERBOSE,
    }

    n_neighbors: int
    weights: Weights
    algorithm: str
    leaf_size: int
    p: float | None
    metric: Any
    metric_params: Mapping[str, Any] | None
    n_jobs: int | None
    bandwidth: float | str
    distance_ties: str
    verbose: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        name = self.metric if isinstance(self.metric, str) else None
        tags.target_tags.multi_output = True
        tags.input_tags.sparse = name in (*SPARSE_METRICS, "precomputed", "pyfunc", None)
        tags.input_tags.pairwise = tags.input_tags.positive_only = name == "precomputed"
        tags.input_tags.allow_nan = name == "nan_euclidean"
        tags.input_tags.string = name == "hamming"
        if isinstance(self.metric, Kernel) and not self.metric.requires_vector_input:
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
        self._rules["n_neighbors"].check(k, "n_neighbors", type(self).__name__)
        with thread_budget(self.n_jobs):
            queries = self._queries(X)
            _require_rows(k, self._cache.index.n_rows - (X is None))
            distances, rows = map(np.array, self._cache.nearest(queries, int(k)))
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
        rules.one_of("connectivity", "distance").check(mode, "mode", "kneighbors_graph")
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        wants_array = get_config().get("sparse_interface") == "sparray"
        container = sparse.csr_array if wants_array else sparse.csr_matrix
        return container((values, rows.ravel(), starts), shape=(len(rows), self.n_samples_fit_))

    def _store_rows(self, X: Any) -> int:
        """Settle the metric, keep a copy of `X`, and return its length."""
        metric, parameters = effective_metric(self.metric, self.p, self.metric_params)
        self.effective_metric_, self.effective_metric_params_ = metric, deepcopy(parameters)
        self._holds_objects = reads_objects(metric, X)
        rows: Rows = check_rows(X, metric, self._holds_objects, self, reset=True)
        self._rows = rows.copy() if hasattr(rows, "copy") else deepcopy(rows)
        self.n_samples_fit_ = count_rows(rows)
        return self.n_samples_fit_

    def _store_weights(self, weight: Floats) -> None:
        self._copies = as_copies(weight)

    def _build_cache(self) -> Finder:
        copies = self._copies
        indexed = None if copies is None or copies.all() else np.flatnonzero(copies)
        metric = self.effective_metric_, self.effective_metric_params_
        with thread_budget(self.n_jobs):
            index = index_for(self._rows, indexed, *metric, Method(self.algorithm, self.leaf_size))
        return Finder(index, indexed, copies)

    def _queries(self, X: Any) -> Queries:
        if (remembered := recall(self, X)) is not None:
            return remembered
        check_is_fitted(self)
        if X is None:
            return Queries(self._cache.index.prepare(self._rows), are_training_rows=True)
        X = check_rows(X, self.effective_metric_, self._holds_objects, self, reset=False)
        return Queries(self._cache.index.prepare(X))

    def _true_distances(self, searched: Floats) -> Floats:
        return true_distances(self.effective_metric_, self._rows, searched)

    def _demand(self) -> Demand:
        for name in self._rules.keys() & _READ_LATE:
            self._rules[name].check(getattr(self, name), name, type(self).__name__)
        adaptive = is_adaptive(self.weights, self.bandwidth)
        return Demand(int(self.n_neighbors), self.distance_ties == "share", adaptive)

    def _answer(self, X: Any, combine: Callable[[Neighborhoods, Floats], Any]) -> Any:
        """Gather ``combine(neighbourhoods, weights)``, which has a line for each of its queries."""
        title, out, done = type(self).__name__, None, 0
        with thread_budget(self.n_jobs), progress_bar(self.verbose, title) as (report,):
            queries, demand = self._queries(X), self._demand()
            if self._copies is None:
                _require_rows(demand.k, self.n_samples_fit_ - (X is None))
            else:
                _require_rows(demand.k, self._copies.sum() * (1 + 1e-12))
            step = _QUERIES_IN_A_TICK if self.verbose else _QUERIES_AT_ONCE
            step = min(step, _ANSWERS_AT_ONCE // self._answer_width(demand.k))
            for which, found in self._cache.neighborhoods(queries, demand, step):
                weights = neighbor_weights(
                    found, self.weights, self.bandwidth, self._true_distances
                )
                lines = combine(found, weights)
                if out is None:
                    out = np.empty((len(queries), *lines.shape[1:]), dtype=lines.dtype)
                out[which], done = lines, done + len(lines)
                report(done / len(queries))
        return out

    def _answer_width(self, k: int) -> int:
        """How many numbers it takes to answer one query."""
        raise NotImplementedError

    def _fit_path(
        self, candidates: Sequence[Candidate], X: Any, y: Any, queries: Sequence[Any], **fit: Any
    ) -> Path:
        """Fit and search once for all values of the parameters that only prediction reads."""
        late = self._rules.keys() & _READ_LATE
        for group in groups(candidates, late):
            early = {key: value for key, value in candidates[group[0]].items() if key not in late}
            first = clone(self).set_params(**clone(early, safe=False))
            first.fit(X, y, **fit)
            models = {position: first._variant(candidates[position], late) for position in group}
            demands = [model._demand() for model in models.values()]
            for query in queries:
                if count_rows(query) * max(demand.k for demand in demands) <= _REMEMBERED_ENTRIES:
                    with thread_budget(first.n_jobs):
                        searched = first._cache.searched_ahead(first._queries(query), demands)
                    for model in models.values():
                        remember(model, query, searched)
            yield from models.items()

    def _variant(self, candidate: Candidate, names: set[str]) -> Any:
        """A model that shares this one's rows and index. `copy` would build the index again."""
        model: Any = object.__new__(type(self))
        vars(model).update(vars(self), **{name: candidate[name] for name in names & set(candidate)})
        return model


def _require_rows(k: int, available: float) -> None:
    if k > available:
        raise ValueError(
            f"Expected n_neighbors <= n_samples_fit, but n_neighbors = {k} and only "
            f"{available:g} training rows can be neighbours. Lower n_neighbors."
        )
