"""Regression by the mean of the k nearest neighbours."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from skcourse._core.estimator import fitting, public
from skcourse._core.targets import check_sample_weight, check_targets
from skcourse._core.types import Floats
from skcourse.neighbors._base import KNeighbors
from skcourse.neighbors._neighborhoods import Neighborhoods
from skcourse.neighbors._weights import Weights


@public
class KNeighborsRegressor(RegressorMixin, KNeighbors):
    """Regression by the weighted mean of the k nearest training rows.

    f(x) = Σ w_i y_i / Σ w_i, where both sums run over the k rows nearest to x. The search is exact.

    Parameters
    ----------
    n_neighbors : int, default=5
        k.
    weights, bandwidth
        How w depends on the distance, as in `KNeighborsClassifier`.
    p, metric, metric_params
        The distance, as in `KNeighborsClassifier`.
    distance_ties : {"first", "share"}, default="first"
        If more rows lie at the k-th distance than there are places left, whether the first in row
        order take the places, or all share them.
    algorithm, leaf_size, n_jobs, verbose
        How to search, as in `KNeighborsClassifier`. None of them changes the answer.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_
        As in `KNeighborsClassifier`.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> from skcourse.neighbors import KNeighborsRegressor
    >>> model = KNeighborsRegressor(2, weights="inverse_square").fit([[0], [3], [9]], [0, 10, 50])
    >>> model.predict([[1], [3]])
    array([ 2., 10.])
    """

    def __init__(
        self,
        n_neighbors: int | None = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        bandwidth: float | str = "auto",
        distance_ties: str = "first",
        verbose: int = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.bandwidth = bandwidth
        self.distance_ties = distance_ties
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Store the training rows.

        Parameters
        ----------
        X : array-like, sparse matrix or list of objects, of length n_samples
            Whatever the metric reads. For "precomputed", the square matrix of distances. A fitted
            neighbours model, `KDTree` or `BallTree` stands for its rows.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of m counts as m copies of the row, and so fills m of the k places. Weights
            that average less than 1 are first scaled up to that average.

        Returns
        -------
        self
        """
        n_rows = self._store_rows(X)
        self._targets = check_targets(y, n_rows, multi_output=True)
        weight = None if sample_weight is None else check_sample_weight(sample_weight, n_rows)
        self._store_weights(weight)
        return self

    def predict(self, X: Any) -> Floats:
        """Return f(x) for each row. With ``X=None``, each training row's from the others."""
        return self._answer(X, self._mean)

    def _mean(self, found: Neighborhoods, weights: Floats) -> Floats:
        sums = np.einsum("ij,ij...->i...", weights, self._targets.take(found.rows, axis=0))
        return (sums.T / np.einsum("ij->i", weights)).T

    def _answer_width(self, k: int) -> int:
        return k * self._targets[0].size
