"""The neighbour search on its own: the k nearest rows, or all within a radius."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from skcourse._namesakes import twin
from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Matrix, row_blocks, slices
from skcourse._utils.base import fitting
from skcourse._utils.threads import parallel_map, thread_budget
from skcourse.neighbors._base import NeighborSearch
from skcourse.neighbors._dense import MinkowskiIndex
from skcourse.neighbors._weights import Queries

_RADIUS = constraints.number("a number ≥ 0", lambda value: value >= 0)
_QUERIES_AT_ONCE = 256
_PROBES = 32
_FIRST_WIDTH = 8
_GROWTH = 4


@public
@twin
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
            index, is_named = self._cache.finder.index, isinstance(self.effective_metric_, str)
            if (
                is_named
                and isinstance(index, MinkowskiIndex)
                and index.filters_by_radius(len(queries))
            ):
                one_batch = partial(_filtered, index, queries, radii, by_distance)
                parts = parallel_map(one_batch, slices(len(queries), _QUERIES_AT_ONCE))
            else:
                parts = list(self._searches(queries, radii, by_distance))
        counts = np.zeros(len(queries), dtype=np.intp)
        for which, own_counts, _, _ in parts:
            counts[which] = own_counts
        starts = np.append(0, counts.cumsum())
        distances, rows = np.empty(starts[-1]), np.empty(starts[-1], dtype=np.intp)
        while parts:
            which, own_counts, own_distances, own_rows = parts.pop()
            places = np.repeat(starts[which + 1] - own_counts.cumsum(), own_counts)
            places += np.arange(len(places))
            distances[places], rows[places] = own_distances, own_rows
        return distances, rows, starts

    def _searches(
        self, queries: Queries, radii: Floats, by_distance: bool
    ) -> Iterator[tuple[Indices, Indices, Floats, Indices]]:
        """Ask for ever more neighbours, until the farthest of each query is beyond its radius."""
        finder, pending = self._cache.finder, np.arange(len(queries))
        n_rows, width = finder.index.n_rows, _FIRST_WIDTH
        # A few queries go first, and show how many neighbours are usual.
        is_probe = pending % max(len(pending) // _PROBES, 1) == 0
        stages = [pending] if is_probe.all() else [pending[is_probe], pending[~is_probe]]
        for pending in stages:
            seen = []
            while len(pending):
                width, unsettled = min(width, n_rows), []
                for block in row_blocks(len(pending), width):
                    which = pending[block]
                    distances, rows = finder.nearest(queries, width, which)
                    distances = self._true_distances(distances)
                    is_inside: Any = (distances <= radii[which, None]) & (distances < np.inf)
                    done = ~is_inside[:, -1] | (width == n_rows)
                    unsettled.append(which[~done])
                    seen.append(counts := is_inside[done].sum(axis=1))
                    used = slice(counts.max(initial=0))
                    distances, rows, is_inside = (
                        a[done, used] for a in (distances, rows, is_inside)
                    )
                    if not by_distance:
                        order = np.argsort(np.where(is_inside, rows, n_rows), axis=1)
                        distances, rows = (
                            np.take_along_axis(a, order, 1) for a in (distances, rows)
                        )
                    yield which[done], counts, distances[is_inside], rows[is_inside]
                pending, width = np.concatenate(unsettled), width * _GROWTH
            width = int(1.1 * np.percentile(np.concatenate(seen), 80)) + 2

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


def _filtered(
    index: MinkowskiIndex, queries: Queries, radii: Floats, by_distance: bool, part: slice
) -> tuple[Indices, Indices, Floats, Indices]:
    """What `_searches` yields, in one pass over the rows."""
    which, rows, distances = index.within(queries.prepared[part], radii[part])
    if queries.are_training_rows:
        which, rows, distances = (a[rows != which + part.start] for a in (which, rows, distances))
    order = np.lexsort((distances, which)) if by_distance else slice(None)
    counts = np.bincount(which, minlength=part.stop - part.start)
    return np.arange(part.start, part.stop), counts, distances[order], rows[order]


def _split(values: Any, starts: Indices) -> Any:
    bounds = starts.tolist()
    pieces = map(values.__getitem__, map(slice, bounds, bounds[1:]))
    return np.fromiter(pieces, dtype=object, count=len(bounds) - 1)
