"""Neighbour searches, through which also `DBSCAN`, `LocalOutlierFactor` and `SMOTE` go.

The built-in fits as ever. Each large query builds our index anew, so that none can be out of date.
"""

from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances
from sklearn.utils.validation import validate_data

import skcourse
from skcourse._compat.accelerator import log
from skcourse._compat.accelerator.patching import attempt, require, require_built_in, require_gain

_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "l1": 1, "cityblock": 1, "chebyshev": np.inf}
_TREE_METRICS = {1: "Manhattan", 2: "Euclidean", np.inf: "Chebyshev"}
_ROUNDING, _SAMPLE = 1e-12, 6


def check(model: Any, is_dense: bool) -> None:
    """Decline the parameters that a twin, in a search, would not read as the built-in does."""
    model._check_algorithm_metric()
    require(model.weights in ("uniform", "distance"), "weights is a function")
    require(model.metric_params is None, "metric_params is set")
    require(model.metric in (*_POWERS, "minkowski", "cosine"), f"metric={model.metric!r}")
    p = model.p if model.metric == "minkowski" else _POWERS.get(model.metric, 2)
    require(p >= 1, "p < 1")
    require(is_dense or (p in (1, 2) and model.algorithm in ("auto", "brute")), "sparse rows")


def _metric(model: Any) -> dict[str, Any]:
    """The twin's parameters for the metric that the built-in would search by."""
    name, settings = model.effective_metric_, dict(model.effective_metric_params_)
    require(isinstance(name, str), "the metric is a function")
    require(name in (*_POWERS, "minkowski", "cosine"), f"metric={name!r}")
    p = settings.pop("p", 2) if name == "minkowski" else _POWERS.get(name, 2)
    require(p >= 1, "p < 1")
    require(all(value is None for value in settings.values()), "metric_params is set")
    if model._fit_method != "brute":
        # A tree that was handed to fit has a metric of its own.
        own = {type(part).__name__ for part in model._tree.__getstate__()}
        require(f"{_TREE_METRICS.get(p, 'Minkowski')}Distance64" in own, "the tree's metric")
    return {"metric": "cosine"} if name == "cosine" else {"p": p}


def _prepare(model: Any, X: Any, k: int = 0, radius: Any = None) -> tuple[Any, Any, Any]:
    """An unfitted twin, the training rows, and the checked queries."""
    require(hasattr(model, "_fit_method"), "it is not fitted")
    require(X is None or hasattr(X, "shape") or isinstance(X, list), "the queries are no table")
    is_tree, (n, width) = model._fit_method != "brute", model._fit_X.shape
    n_queries = n if X is None else len(X) if isinstance(X, list) else (*X.shape, 0)[0]
    require_gain(n_queries >= (32 if is_tree else 100 + min(width, 400)) and n_queries * n >= 2e5)
    twin = skcourse.NearestNeighbors(n_jobs=model.n_jobs, **_metric(model))
    if is_tree:
        twin.algorithm = _choose_algorithm(model._tree, n_queries, twin.p, k, radius)
    else:
        require_gain(n_queries * n * (1 + width / 30) >= 2e6)
        require_gain(k <= 64 and (radius is None or _share_within(model, radius) <= 0.02))
        is_sparse_l2 = sparse.issparse(model._fit_X) and model.effective_metric_ == "euclidean"
        require_gain(radius is None or not is_sparse_l2)
    rows = np.asarray(model._tree.data) if is_tree else model._fit_X
    require(X is None or sparse.issparse(X) == sparse.issparse(rows), "sparse and dense rows")
    if X is not None:
        X = validate_data(model, X, accept_sparse="csr", reset=False, order="C")
    return twin, rows, X


def _share_within(model: Any, radius: float) -> float:
    """That of all pairs, to judge by a few rows. The built-in lists many neighbours faster."""
    rows, settings = model._fit_X, model.effective_metric_params_
    sample = rows[:: max(rows.shape[0] // _SAMPLE, 1)]
    return (pairwise_distances(sample, rows, model.effective_metric_, **settings) <= radius).mean()


def _choose_algorithm(tree: Any, n_queries: int, p: Any, k: int, radius: Any) -> str:
    """Ours that should beat the built-in's tree, to judge by how far that prunes for a few rows."""
    rows = np.asarray(tree.data)
    (n, width), sample = rows.shape, rows[:: max(len(rows) // _SAMPLE, 1)]
    if radius is None:
        n_found, reach = k, tree.query(sample, min(k + 1, n))[0][:, -1:]
    else:
        n_found, reach = tree.query_radius(sample, radius, count_only=True).mean(), radius
    n_measured = n * np.mean(_gaps_to_leaves(tree, sample, p) <= reach)
    # Nanoseconds for one query. Other powers take a call of pow for each column.
    slowness = 1 if p in (1, 2, np.inf) else 10
    theirs = 1500 + n_measured * (8 + 1.5 * width * slowness) + 10 * n_found
    for_pair = 0.3 + 0.03 * width if p == 2 else 0.5 + 0.2 * width * slowness**1.7
    for_found = 60 + width if p == 2 and radius is not None else 400
    ours = {"brute": n * for_pair + n_found * for_found + (5e5 + 10 * n * width) / n_queries}
    if radius is None and k <= 32:
        ours["kd_tree"] = (0.7 if width > 2 else 0.9) * theirs + (5e5 + 400 * n) / n_queries
    require_gain(min(ours.values()) < theirs)
    return min(ours, key=ours.__getitem__)


def _gaps_to_leaves(tree: Any, queries: Any, p: float) -> Any:
    """The distance from each query to each leaf's box, or to its ball."""
    _, _, nodes, bounds = map(np.asarray, tree.get_arrays())
    is_leaf = nodes["is_leaf"].astype(bool)
    lowest, highest = bounds[0, is_leaf], bounds[-1, is_leaf]  # of a ball, both are its centre
    gaps = [np.linalg.norm(one - one.clip(lowest, highest), p, axis=1) for one in queries]
    return np.array(gaps) - (nodes["radius"][is_leaf] if len(bounds) == 1 else 0)


def _precision(model: Any, X: Any) -> Any:
    """The built-in answers in float32 only where it searches with NumPy, and not in Cython."""
    tables = [model._fit_X] if X is None else [model._fit_X, X]
    by_numpy = ("cosine", "euclidean") if sparse.issparse(model._fit_X) else ("cosine",)
    is_single = model.effective_metric_ in by_numpy and all(t.dtype == np.float32 for t in tables)
    return np.float32 if is_single else np.float64


def _kneighbors(
    built_in: Any, model: Any, X: Any = None, n_neighbors: Any = None, return_distance: bool = True
) -> Any:
    k = model.n_neighbors if n_neighbors is None else n_neighbors
    most = getattr(model, "n_samples_fit_", 0) - (X is None)
    require(isinstance(k, Integral) and 0 < int(k) <= most, "n_neighbors is out of range")
    twin, rows, X = _prepare(model, X, k)
    with attempt():
        # One more shows whether the last place is tied, which --compare wants to know.
        distances, found = twin.fit(rows).kneighbors(X, min(k + log.is_on(), most))
    note_ties(distances)
    found = np.ascontiguousarray(found[:, :k])
    distances = np.ascontiguousarray(distances[:, :k], _precision(model, X))
    return (distances, found) if return_distance else found


def note_ties(distances: Any) -> None:
    if log.is_on() and (np.diff(distances) <= _ROUNDING * distances[:, 1:]).any():
        log.write("", log.TIES)


def _radius_neighbors(
    built_in: Any,
    model: Any,
    X: Any = None,
    radius: Any = None,
    return_distance: bool = True,
    sort_results: bool = False,
) -> Any:
    radius = model.radius if radius is None else radius
    require(isinstance(radius, Real) and 0 < float(radius) < np.inf, "the radius is no number > 0")
    require(return_distance or not sort_results, "sort_results needs return_distance")
    twin, rows, X = _prepare(model, X, radius=radius)
    # Unsorted neighbours come in the order in which the built-in's tree holds its rows.
    order = None if model._fit_method == "brute" else np.asarray(model._tree.get_arrays()[1])
    with attempt():
        twin.fit(rows if order is None else rows[order])
        reach, queries = radius * (1 + _ROUNDING), rows if X is None else X
        graph = twin.radius_neighbors_graph(queries, reach, "distance", sort_results)
    distances, starts = graph.data, graph.indptr
    require(distances.max(initial=0) < radius * (1 - _ROUNDING), "rounding decides at the radius")
    found = graph.indices.astype(np.intp) if order is None else order[graph.indices]
    if X is None:
        others = np.flatnonzero(found != np.arange(len(starts) - 1).repeat(np.diff(starts)))
        distances, found, starts = distances[others], found[others], others.searchsorted(starts)
    if not return_distance:
        return _split(found, starts)
    return _split(distances.astype(_precision(model, X), copy=False), starts), _split(found, starts)


def _split(values: Any, starts: Any) -> Any:
    pieces = (values[start:stop] for start, stop in pairwise(starts.tolist()))
    return np.fromiter(pieces, dtype=object, count=len(starts) - 1)


def _predict_proba(built_in: Any, model: Any, X: Any) -> Any:
    """Under brute force, the built-in's uniform vote has a search of its own."""
    is_brute = getattr(model, "_fit_method", None) == "brute"
    require(is_brute and model.weights == "uniform" and not model.outputs_2d_, "it asks kneighbors")
    require_built_in(model.kneighbors)
    # That search goes by the parameters, even if they were set after the fit.
    p = model.p if model.metric == "minkowski" else _POWERS.get(model.metric)
    require(not model.metric_params and _metric(model).get("p") == p, "the metric was changed")
    codes = model._y[_kneighbors(None, model, X, return_distance=False)]
    n_classes = len(model.classes_)
    cells = codes + n_classes * np.arange(len(codes))[:, None]
    votes = np.bincount(cells.ravel(), minlength=n_classes * len(codes))
    return votes.reshape(-1, n_classes) / model.n_neighbors


REPLACEMENTS = {
    "neighbors._base:KNeighborsMixin.kneighbors": _kneighbors,
    "neighbors._base:RadiusNeighborsMixin.radius_neighbors": _radius_neighbors,
    "neighbors._classification:KNeighborsClassifier.predict_proba": _predict_proba,
}


def probe(X: Any, y: Any) -> Any:
    from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

    for algorithm in ("brute", "kd_tree"):
        yield KNeighborsClassifier(algorithm=algorithm).fit(X, y).predict_proba(X / 2)
        model = NearestNeighbors(algorithm=algorithm).fit(X)
        for queries in (None, X / 2):
            yield model.kneighbors(queries), model.radius_neighbors(queries), model
