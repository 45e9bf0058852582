"""From the `bandwidth` parameter of a kernel density to numbers."""

import math
import warnings
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np

from skcourse._core.inputs import column_name
from skcourse._core.progress import Report
from skcourse._core.ranks import choose_rank, find_distinct, ranked_distances
from skcourse._core.threads import slices
from skcourse._core.types import Floats, Indices
from skcourse._search import build_index
from skcourse._windows import Window, effective_size
from skcourse._windows.bandwidth import gaussian_bandwidths
from skcourse._windows.reference import reference_factor
from skcourse.density._metric import Metric, cholesky_factor, positive_vector

_ROWS_IN_A_STEP = 4096
_ANCHORS = 64
_FALLBACK = 1.0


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
    conversion = window.from_gaussian(dimension, metric.p)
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
        warnings.warn(
            f"X is constant in {names}, so the bandwidth there is the geometric mean of the other "
            "columns'. Drop such columns, or give the bandwidth as numbers.",
            stacklevel=5,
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
    counts = np.bincount(position, weights) * (size / weights.sum())
    wanted = choose_rank(k, size)
    if metric.stretch is not None:
        rows = (rows - rows[0]) @ metric.stretch
    # A power of 2 changes no digit, and keeps the squares of distances in range.
    unit = 1.0 if metric.distances else math.ldexp(0.5, math.frexp(np.ptp(rows, axis=0).max())[1])
    rows, counts = rows / unit, np.append(counts, 0.0)
    index, radii = _WithoutCopies(rows, metric, p), np.empty(len(rows))
    for part in slices(len(rows), _ROWS_IN_A_STEP):
        radii[part] = ranked_distances(index, rows[part], counts, [wanted])[:, 0]
        show(part.stop / len(rows))
    return unit * radii[position] if radii.all() else np.full(len(X), _fall_back())


class _WithoutCopies:
    """A search that reports rows at distance 0 as the row after the last, which has no weight."""

    def __init__(self, rows: Floats, metric: Metric, p: float) -> None:
        self._size = len(rows)
        if metric.distances is None:
            self._index = build_index(rows, "minkowski", {"p": p})
        else:
            self._index = build_index(rows, SimpleNamespace(pairwise=metric.distances))

    def query(self, queries: Floats, k: int) -> tuple[Floats, Indices]:
        distances, rows = self._index.query(queries, min(k + 1, self._size))
        return distances, np.where(distances > 0, rows, self._size)


def _metric_spread(X: Floats, weights: Floats, metric: Metric) -> float:
    """The standard deviation of round data whose rows lie as far apart, in mean square."""
    distinct, position = find_distinct(X)
    rows = X[distinct]
    shares, size = np.bincount(position, weights) / weights.sum(), effective_size(weights)
    if metric.distances is None:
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
    warnings.warn(
        f"All rows of X are equal, so no bandwidth can be chosen, and it is {_FALLBACK}. Give the "
        "bandwidth as a number.",
        stacklevel=6,
    )
    return _FALLBACK
