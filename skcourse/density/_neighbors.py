"""The density estimate that fixes the number of rows and measures the volume that holds them."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._spatial.index import Index, ranked_distances
from skcourse._spatial.metrics import NORMS, Metric
from skcourse._spatial.windows import log_ball_volume
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats
from skcourse._utils.base import Estimator, fitting
from skcourse._utils.copies import find_distinct
from skcourse._utils.display import warn
from skcourse._utils.threads import thread_budget
from skcourse._utils.validation import check_sample_weight, check_vectors
from skcourse._utils.weights import as_counts, choose_rank, effective_size


@public
class KNeighborsDensity(DensityMixin, Estimator):
    """The k-nearest-neighbour density estimate, p(x) = k / (n V).

    V is the volume of the smallest ball around x that holds k of the n rows. The estimate adapts
    to the local spacing and is positive everywhere, but its tails fall so slowly that its integral
    is infinite. It converges to the true density if k → ∞ while k/n → 0.

    Where m ≥ k rows coincide with x, V would be 0. The ball then grows until it meets another row,
    and p(x) = m / (n V). If there is no other row, its radius is 1.

    Parameters
    ----------
    n_neighbors : int, optional
        k. By default √n, rounded.
    metric : {"euclidean", "manhattan", "chebyshev"}, default="euclidean"
        The norm that shapes the ball. "l2", "l1", "cityblock" and "infinity" are other names.
    n_jobs : int, optional
        The number of threads. By default, as many as the BLAS pool may use.

    Attributes
    ----------
    n_neighbors_ : int
        k.
    n_samples_fit_ : float
        n: the number of rows that the weights stand for.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> import numpy as np
    >>> from skcourse.density import KNeighborsDensity
    >>> model = KNeighborsDensity(n_neighbors=2).fit([[0], [1], [2], [6]])
    >>> print(np.exp(model.score_samples([[0.5], [4]])))
    [0.5   0.125]
    """

    _constraints: ClassVar = {
        "n_neighbors": constraints.NONE | constraints.integer(1),
        "metric": constraints.one_of(*NORMS),
        "n_jobs": constraints.N_JOBS,
    }

    def __init__(
        self,
        n_neighbors: int | None = None,
        *,
        metric: str = "euclidean",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Store the rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row. Weights that are shares, such as those that
            sum to 1, are first scaled to sum to their effective number, (Σw)² / Σw².

        Returns
        -------
        self
        """
        X = check_vectors(X, self, allow_sparse=False)
        weight = check_sample_weight(sample_weight, len(X))
        X, weight = X[weight > 0], weight[weight > 0]
        self.n_samples_fit_ = size = effective_size(weight)
        self.n_neighbors_ = choose_rank(self.n_neighbors, size)
        distinct, position = find_distinct(X)
        self._counts = np.bincount(position, as_counts(weight)).astype(np.float64)
        self._rows, self._norm = X[distinct], NORMS[self.metric]
        if len(distinct) == 1:
            warn(
                "The rows of X are all equal, so the density there uses a ball of radius 1.",
            )
        return self

    def score_samples(self, X: Any) -> Floats:
        """Return the log of the density at each row."""
        check_is_fitted(self)
        X = check_vectors(X, self, reset=False, allow_sparse=False)
        with thread_budget(self.n_jobs):
            held, radius = self._balls(X)
        log_volume = log_ball_volume(X.shape[1], self._norm) + X.shape[1] * np.log(radius)
        return np.log(held / self.n_samples_fit_) - log_volume

    def score(self, X: Any, y: Any = None) -> float:
        """Return the sum of `score_samples`.

        It is no likelihood, since the estimate does not have unit mass. A search over `n_neighbors`
        that uses it favours values that are too small.
        """
        return float(self.score_samples(X).sum())

    def _balls(self, X: Floats) -> tuple[Floats, Floats]:
        """How many rows the ball around each query holds, and its radius."""
        held = np.full(len(X), float(self.n_neighbors_))
        radius = ranked_distances(self._cache, X, self._counts, [self.n_neighbors_])[:, 0]
        if (on_copies := radius == 0).any():
            distances, rows = self._cache.query(X[on_copies], min(len(self._rows), 2))
            held[on_copies] = self._counts[rows[:, 0]]
            radius[on_copies] = np.where(distances[:, -1] > 0, distances[:, -1], 1.0)
        return held, radius

    def _build_cache(self) -> Any:
        return Index(self._rows, Metric(self._norm))
