"""k-means in a kernel's feature space.

A centre is the weighted mean of its cluster's φ(x_j), and is never formed. With s = Σ w_j over the
cluster, the squared distance of any x from it is

    K(x, x) − 2 Σ_j w_j K(x, x_j) / s + Σ_ij w_i w_j K(x_i, x_j) / s².

The middle sums are kept for each row and cluster, and only the rows that move change them.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, count_rows, take_rows
from skcourse._utils.base import fitting
from skcourse._utils.copies import distinct_rows
from skcourse._utils.display import warn
from skcourse._utils.pairwise import squared_norms
from skcourse._utils.threads import checkpoint, progress_bar, thread_budget
from skcourse._utils.validation import check_sample_weight, require_finite
from skcourse.kernels import Kernel
from skcourse.kernels._base import Prepared
from skcourse.kernels._expansion import (
    KernelExpansion,
    KernelLike,
    as_kernel,
    expand,
    for_repeated_use,
    is_precomputed,
    prepare_queries,
    prepare_rows,
)
from skcourse.kernels._origin import less, shifted_features

_ROUNDING = 1e-12  # of the largest K(x, x)


@public
class KernelKMeans(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, KernelExpansion
):
    """Clusters that are compact in a kernel's feature space, and may have any shape outside it.

    Minimises the inertia, Σ ‖φ(x_i) − the centre of its cluster‖², by Lloyd's algorithm: put each
    row with its nearest centre, move each centre to the mean of its rows, and repeat. That finds
    a local minimum, so it is started several times, from seeds drawn by k-means++.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    kernel, degree, gamma, coef0
        The kernel, as in `SVC`. With "linear", this is ordinary k-means.
    n_init : int, default=10
        The number of starts. The one with the least inertia is kept.
    max_iter : int, default=300
        The most rounds for each start.
    cache_size : float, default=200
        The megabytes in which the Gram matrix of a costly kernel is kept, if it fits.
    random_state : int or RandomState, optional
        Draws the seeds.
    verbose : bool, default=False
        Whether to show a progress bar.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each training row.
    inertia_ : float
        The weighted sum of the squared distances to the centres.
    n_iter_ : int
        The rounds of the start that was kept.
    support_, support_vectors_
        The training rows that have weight, one of any that are equal: by position, and themselves.
    dual_coef_ : ndarray of shape (n_SV, n_clusters)
        Each centre as a weighted mean of those rows.
    kernel_, n_features_in_, feature_names_in_
        As in `SVC`.

    Examples
    --------
    >>> from skcourse.kernel_methods import KernelKMeans
    >>> from skcourse.kernels import Spectrum
    >>> model = KernelKMeans(2, kernel=Spectrum(2), random_state=0)
    >>> labels = model.fit_predict(["banana", "bandana", "mississippi", "missing"])
    >>> print(labels == model.predict(["cabana"]))
    [ True  True False False]
    """

    _constraints: ClassVar = {
        **KernelExpansion._constraints,
        "n_clusters": constraints.integer(1),
        "n_init": constraints.integer(1),
        "max_iter": constraints.integer(1),
        "cache_size": constraints.POSITIVE,
        "random_state": constraints.RANDOM_STATE,
        "verbose": constraints.VERBOSE,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        n_init: int = 10,
        max_iter: int = 300,
        cache_size: float = 200,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.n_init = n_init
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters. `y` is ignored, and a weight of k counts as k copies of the row."""
        X = self._check_training(X)
        weight = check_sample_weight(sample_weight, count_rows(X))
        if len(weight) < self.n_clusters:
            raise ValueError(f"n_samples={len(weight)} is fewer than n_clusters={self.n_clusters}.")
        distinct, given = (
            distinct_rows(X, np.zeros(len(weight)), weight),
            self._settle_kernel(X, weight),
        )
        prepared, share = prepare_rows(given, X, distinct.first), distinct.weight / weight.sum()
        kernel, rows, self._centre = shifted_features(given, prepared, share)

        lloyd = _Lloyd(
            *for_repeated_use(kernel, rows, self.cache_size), distinct.weight, self.n_clusters
        )
        random, best = check_random_state(self.random_state), None
        with progress_bar(self.verbose, type(self).__name__) as (report,):
            for start in range(self.n_init):
                found = lloyd.run(lloyd.seed(random), self.max_iter)
                if best is None or found.inertia < best.inertia - lloyd.rounding * weight.sum():
                    best = found
                report((start + 1) / self.n_init)
        assert best is not None

        self._store_support(X, distinct.first, prepared)
        self.dual_coef_, self._squares = best.coef, best.squares
        self.inertia_, self.n_iter_ = best.inertia, best.n_iter
        if self._centre is not None:
            self._weights = rows.T @ best.coef
        self.labels_ = np.empty(len(weight), dtype=np.intp)
        self.labels_[distinct.originals] = best.labels[distinct.distinct_of]
        if len(absent := np.flatnonzero(weight == 0)):
            self.labels_[absent] = self._nearness(prepare_rows(given, X, absent), prepared).argmin(
                1
            )
        self._warn(best)
        return self

    def predict(self, X: Any) -> Indices:
        """Return the cluster with the nearest centre for each example."""
        check_is_fitted(self)
        with thread_budget(self.n_jobs):
            return self._nearness(prepare_queries(X, self.kernel_, self), self._cache).argmin(
                axis=1
            )

    def transform(self, X: Any) -> Floats:
        """Return the distance in feature space from each example to each centre."""
        return np.sqrt(self._squared_distances(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of `X`. It cannot compare different kernels."""
        least = self._squared_distances(X).min(axis=1)
        return -float(check_sample_weight(sample_weight, len(least)) @ least)

    @property
    def _n_features_out(self) -> int:
        return len(self._squares)

    def _nearness(self, queries: Prepared, support: Prepared) -> Floats:
        """The squared distances to the centres, less the K(x, x) that they all share."""
        kernel = as_kernel(self.kernel_)
        if self._centre is None:
            return self._squares - 2 * expand(kernel, queries, support, self.dual_coef_)
        centred = less(kernel.features(queries), self._centre)
        return self._squares - 2 * require_finite(centred @ self._weights)

    def _squared_distances(self, X: Any) -> Floats:
        check_is_fitted(self)
        if is_precomputed(self.kernel_):
            raise ValueError("Distances need K(x, x), which a precomputed X lacks. Use predict.")
        with thread_budget(self.n_jobs):
            kernel, queries = as_kernel(self.kernel_), prepare_queries(X, self.kernel_, self)
            if self._centre is None:
                own = kernel.diagonal(queries)
            else:
                own = squared_norms(less(kernel.features(queries), self._centre))
            return np.maximum(
                require_finite(own)[:, None] + self._nearness(queries, self._cache), 0
            )

    def _warn(self, best: "_Clustering") -> None:
        if (found := len(np.unique(best.labels))) < self.n_clusters:
            problem = (
                f"found only {found} distinct clusters: too many rows are equal under the kernel"
            )
        elif not best.converged:
            problem = f"still moved rows after max_iter={self.max_iter} rounds. Raise max_iter"
        else:
            return
        warn(f"KernelKMeans {problem}.", ConvergenceWarning)


@dataclass(frozen=True)
class _Clustering:
    labels: Indices
    coef: Floats
    squares: Floats  # ‖centre‖²
    inertia: float
    n_iter: int
    converged: bool


class _Lloyd:
    def __init__(self, kernel: Kernel, rows: Prepared, weight: Floats, n_clusters: int) -> None:
        self.kernel, self.rows, self.weight, self.n_clusters = kernel, rows, weight, n_clusters
        self.own = require_finite(kernel.diagonal(rows))
        self.rounding = _ROUNDING * np.abs(self.own).max()

    def seed(self, random: np.random.RandomState) -> Indices:
        """Each row's nearest seed, by greedy k-means++ (Arthur and Vassilvitskii, 2007).

        Candidates are drawn in proportion to their squared distance from the seeds so far, and the
        one that lowers the inertia most is taken.
        """
        labels, least = np.zeros(len(self.own), dtype=np.intp), np.full(len(self.own), np.inf)
        for cluster in range(self.n_clusters):
            ends = np.cumsum(self.weight * least if cluster else self.weight)
            draws = random.uniform(size=2 + int(np.log(self.n_clusters)) if cluster else 1)
            candidates = np.searchsorted(ends[:-1], draws * ends[-1], side="right")
            gram = self.kernel.gram(self.rows, take_rows(self.rows, candidates))
            squares = np.maximum(self.own[:, None] + self.own[candidates] - 2 * gram, 0.0)
            inertias = np.einsum("i,ij->j", self.weight, np.minimum(squares, least[:, None]))
            is_best = inertias <= inertias.min() + self.rounding * self.weight.sum()
            squares = squares[:, is_best.argmax()]
            labels[squares < least - self.rounding], least = cluster, np.minimum(least, squares)
        return labels

    def run(self, labels: Indices, max_iter: int) -> _Clustering:
        everyone, weight = np.arange(len(labels)), self.weight
        sums = self._sums(everyone, self._members(labels, everyone))
        n_iter = 0
        while True:
            checkpoint()
            sizes = np.bincount(labels, weight, self.n_clusters)
            inverse = np.divide(1.0, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
            squares = np.bincount(labels, weight * sums[everyone, labels], len(sizes)) * inverse**2
            nearness = np.where(sizes > 0, squares, np.inf) - 2 * inverse * sums
            present, nearest = nearness[everyone, labels], nearness.argmin(axis=1)
            nearest = np.where(
                nearness[everyone, nearest] < present - self.rounding, nearest, labels
            )
            errors = np.maximum(self.own + present, 0.0)
            if not sizes.all() and errors.max() > self.rounding:
                nearest[errors.argmax()] = sizes.argmin()  # the worst-served row starts it afresh
            moved, n_iter = np.flatnonzero(nearest != labels), n_iter + 1
            if not len(moved) or n_iter == max_iter:
                break
            sums += self._sums(moved, self._members(nearest, moved) - self._members(labels, moved))
            labels = nearest
        coef = self._members(labels, everyone) * inverse
        # A cluster that stayed empty repeats another, which wins each tie as it comes first.
        empty, first = sizes == 0, int(np.flatnonzero(sizes)[0])
        coef[:, empty], squares[empty] = coef[:, [first]], squares[first]
        nearest = np.where(sizes[nearest] > 0, nearest, nearness.argmin(axis=1))
        errors = np.maximum(self.own + nearness[everyone, nearest], 0.0)
        inertia = float(np.einsum("i,i", weight, errors))
        return _Clustering(nearest, coef, squares, inertia, n_iter, converged=not len(moved))

    def _members(self, labels: Indices, rows: Indices) -> Floats:
        """The weight of each of some rows, in the column of its cluster."""
        return (labels[rows, None] == np.arange(self.n_clusters)) * self.weight[rows, None]

    def _sums(self, rows: Indices, columns: Floats) -> Floats:
        return self.kernel.weighted_sum(self.rows, take_rows(self.rows, rows), columns)
