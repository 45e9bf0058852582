"""The neighbour search on its own: the k nearest rows, or all within a radius."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from skcourse._saving import public
from skcourse._spatial.radius import within
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Matrix
from skcourse._utils.base import fitting
from skcourse._utils.threads import thread_budget
from skcourse.neighbors._base import NeighborSearch

_RADIUS = constraints.number("a number ≥ 0", lambda value: value >= 0)


@public
class NearestNeighbors(NeighborSearch):
    """Finds the k nearest training rows to a query, or all that lie within a radius of it.

    It gives what measuring and sorting every distance would, as `skcourse.textbook.knn` does. It is
    faster because it measures only likely rows, and proves that no other is nearer.

    Parameters
    ----------
    n_neighbors : int, default=5
        The k that `kneighbors` takes by default.
    radius : float, default=1.0
        The radius that `radius_neighbors` takes by default.
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        As in `KNeighborsClassifier`.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
        As in `KNeighborsClassifier`.

    Examples
    --------
    >>> from skcourse.neighbors import NearestNeighbors
    >>> search = NearestNeighbors(n_neighbors=2).fit([[0], [3], [5]])
    >>> search.kneighbors([[4.5]])
    (array([[0.5, 1.5]]), array([[2, 1]]))
    >>> search.radius_neighbors([[1]], radius=2, return_distance=False)[0]
    array([0, 1])
    """

    _constraints: ClassVar = {**NeighborSearch._constraints, "radius": _RADIUS | constraints.NONE}

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float | None = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the rows. `y` is ignored."""
        self._store_rows(X)
        self._store_weights(None)
        return self

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows that lie within a radius of each query, or exactly on it.

        Parameters
        ----------
        X : array-like, optional
            The queries. By default the training rows, none of which is then its own neighbour.
        radius : float or array-like of shape (n_queries,), optional
            By default, the estimator's.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=False
            Whether to list the nearest first. Otherwise they come in the order of the rows.

        Returns
        -------
        distances, rows : object arrays of length n_queries
            Each entry is an array. Without `return_distance`, only `rows`.
        """
        distances, rows, starts = self._within(X, radius, sort_results)
        if return_distance:
            return _split(distances, starts), _split(rows, starts)
        return _split(rows, starts)

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Matrix:
        """Return `radius_neighbors` as a sparse matrix, of ones or with `mode` "distance"."""
        constraints.one_of("connectivity", "distance").check(mode, "mode", "radius_neighbors_graph")
        distances, rows, starts = self._within(X, radius, sort_results)
        return self._graph(distances if mode == "distance" else np.ones(len(rows)), rows, starts)

    def _within(self, X: Any, radius: Any, by_distance: bool) -> tuple[Floats, Indices, Indices]:
        """All the distances and rows, one query after another, and where each query's start."""
        with thread_budget(self.n_jobs):
            queries = self._queries(X)
            radii = self._radii(self.radius if radius is None else radius, len(queries))
            found = within(self._cache.finder.index, queries.prepared, radii, by_distance)
        if not queries.are_training_rows:
            return found
        distances, rows, starts = found
        others = np.flatnonzero(rows != np.arange(len(queries)).repeat(np.diff(starts)))
        return distances[others], rows[others], others.searchsorted(starts)

    def _radii(self, radius: Any, n_queries: int) -> Floats:
        if np.ndim(radius) == 0:
            _RADIUS.check(radius, "radius", type(self).__name__)
            return np.full(n_queries, float(radius))
        radii = np.asarray(radius, dtype=np.float64)
        if radii.shape != (n_queries,) or not (radii >= 0).all():
            raise ValueError(
                f"radius must be a number ≥ 0, or one for each of {n_queries} queries."
            )
        return radii


def _split(values: Any, starts: Indices) -> Any:
    bounds = starts.tolist()
    pieces = map(values.__getitem__, map(slice, bounds, bounds[1:]))
    return np.fromiter(pieces, dtype=object, count=len(bounds) - 1)
