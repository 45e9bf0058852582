"""Classification by the vote of the k nearest neighbours, and regression by their mean."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, to_dense
from skcourse._utils.base import fitting
from skcourse._utils.validation import (
    check_labels,
    check_sample_weight,
    check_targets,
    weighted_classes,
)
from skcourse.neighbors._base import KNeighbors
from skcourse.neighbors._neighborhoods import Neighborhoods
from skcourse.neighbors._weights import Weights

# Votes this close to the highest differ from it by rounding alone, as 1/3 + 1/3 + 1/3 may from 1.
_TIED = 1 - 1e-13


@public
class KNeighborsClassifier(ClassifierMixin, KNeighbors):
    """Classification by the weighted vote of the k nearest training rows.

    P(c | x) = Σ w_i [y_i = c] / Σ w_i, where both sums run over the k rows nearest to x. The
    search is exact.

    `skcourse.textbook.knn` measures and sorts every distance. This class finds the same neighbours
    sooner, by picking likely ones with a tree or float32 products and proving that no other is
    nearer.

    Parameters
    ----------
    n_neighbors : int, default=5
        k.
    weights : str or callable, default="uniform"
        How w depends on the distance d: "uniform" (1), "distance" (1/d), "inverse_square" (1/d²),
        or a window of d / bandwidth: "gaussian", "exponential", "epanechnikov", "tophat",
        "parzen", "linear", "cosine", "biweight" or "tricube". A callable takes an array of
        distances, with a line for each query, and returns weights in the same shape.
        Infinite weights share the whole vote. Where all are 0, the nearest rows decide.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        Either kind of tree asks for a k-d tree, wherever the metric allows one. The choice changes
        the speed and never the answer.
    leaf_size : int, default=30
        The number of rows in a leaf of the tree.
    p : float, default=2
        The power of the Minkowski metric. It may be ``np.inf``, or below 1.
    metric : str, Kernel, callable or DistanceMetric, default="minkowski"
        Any of scikit-learn's metrics, or "precomputed". "hamming" also compares columns of
        symbols, and strings of one length. A `Kernel` gives √(K(x, x) − 2K(x, z) + K(z, z)), on
        whatever it reads. A callable takes two rows or two objects, and returns their distance.
    metric_params : dict, optional
        The metric's own arguments, such as column weights ``w``, variances ``V``, or an inverse
        covariance ``VI``.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.
    bandwidth : float, "adaptive" or "auto", default="auto"
        The scale of a window, in units of distance. "adaptive" is each query's distance to its
        neighbour k + 1. "auto" is 1 for "gaussian" and "exponential", which have no edge, and
        "adaptive" for the other windows.
    distance_ties : {"first", "share"}, default="first"
        If more rows lie at the k-th distance than there are places left, whether the first in row
        order take the places, or all share them. With "share", the order of the rows is immaterial.
    vote_ties : {"first", "nearest"}, default="first"
        Which of the classes with the most votes wins: the first in `classes_`, or the one with the
        nearest member. That one's probability is then larger by the last bit.
    class_weight : dict, list of dicts or "balanced", optional
        Factors on the `sample_weight` of each class. A list has a dict for each output, and the
        factors of all outputs multiply.
    verbose : int, default=0
        Whether to show a progress bar while predicting.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list of them
        The labels that have weight, sorted, for each output.
    outputs_2d_ : bool
        Whether y has several columns.
    effective_metric_ : str, Kernel or callable
        The metric in use, such as "euclidean" for "minkowski" with p=2.
    effective_metric_params_ : dict
        Its arguments.
    n_samples_fit_ : int
        The number of training rows.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Notes
    -----
    Sparse rows take the Minkowski family without column weights, "sqeuclidean", "cosine", kernels,
    functions and "precomputed".

    A scan of all pairs is avoided for the Euclidean, cosine, correlation, Mahalanobis and haversine
    distances at any width, for other Minkowski powers (1 to 20, and ∞) on few columns, and for
    powers 1 and 2 on sparse rows. Other searches are slower, but as exact, and in bounded memory.

    Under a kernel other than `Linear`, `Bilinear` or `RBF`, a distance is a difference of kernel
    values, so one below about 1e-7 · √K(x, x) counts as 0. Centre X, or normalise the kernel.

    A grid search keeps up to 2²⁴ neighbours (queries × largest k) for a fold. Beyond that, each
    candidate finds its own.

    Examples
    --------
    >>> from skcourse.neighbors import KNeighborsClassifier
    >>> model = KNeighborsClassifier(3, weights="distance").fit([[0], [3], [5]], ["a", "b", "b"])
    >>> print(model.predict([[1]]), model.predict_proba([[1]]).round(3))
    ['a'] [[0.571 0.429]]
    """

    _constraints: ClassVar = {
        **KNeighbors._constraints,
        "vote_ties": constraints.one_of("first", "nearest"),
        "class_weight": constraints.CLASS_WEIGHT
        | constraints.Constraint(
            "a list of such dicts",
            lambda value: isinstance(value, list) and all(isinstance(v, dict) for v in value),
        ),
    }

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
        vote_ties: str = "first",
        class_weight: Any = None,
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
        self.vote_ties = vote_ties
        self.class_weight = class_weight
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Store the training rows.

        Parameters
        ----------
        X : array-like, sparse matrix or list of objects, of length n_samples
            Whatever the metric reads. For "precomputed", the square matrix of distances. A fitted
            neighbours model, `KDTree` or `BallTree` stands for its rows.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The labels.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of m counts as m copies of the row, and so fills m of the k places. Weights
            that average less than 1 are first scaled up to that average.

        Returns
        -------
        self
        """
        n_rows, columns = self._store_rows(X), _outputs(y)
        weight = None
        if sample_weight is None and self.class_weight is None:
            labels = [check_labels(column, n_rows) for column in columns]
        else:
            weight = check_sample_weight(sample_weight, n_rows)
            labels = self._weigh_classes(columns, weight)
        self._store_weights(weight)
        self._codes = np.array([codes for _, codes in labels], dtype=np.intp)
        self.outputs_2d_ = len(labels) > 1
        self.classes_: Any = (
            [classes for classes, _ in labels] if self.outputs_2d_ else labels[0][0]
        )
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the most votes, for each row and output.

        With ``X=None``, each training row is classified by the others.
        """

        def winners(found: Neighborhoods, weights: Floats) -> Indices:
            return np.array([shares.argmax(axis=1) for shares in self._votes(found, weights)]).T

        codes = self._answer(X, winners).T
        labels = [classes[own] for classes, own in zip(self._classes(), codes, strict=True)]
        if len({own.dtype.kind == "U" for own in labels}) > 1:
            labels = [own.astype(object) for own in labels]  # or numbers would become text
        return np.column_stack(labels) if self.outputs_2d_ else labels[0]

    def predict_proba(self, X: Any) -> Floats | list[Floats]:
        """Return each class's share of the vote: an array, or a list with one for each output.

        With ``X=None``, each training row is judged by the others.
        """
        shares = self._answer(X, lambda *neighbors: np.hstack(list(self._votes(*neighbors))))
        ends = np.cumsum([len(classes) for classes in self._classes()])
        return np.hsplit(shares, ends[:-1]) if self.outputs_2d_ else shares

    def _votes(self, found: Neighborhoods, weights: Floats) -> Iterator[Floats]:
        distances = found.distances if self.vote_ties == "nearest" else None
        for classes, codes in zip(self._classes(), self._codes, strict=True):
            yield vote_shares(codes.take(found.rows), weights, len(classes), distances)

    def _classes(self) -> list[NDArray[Any]]:
        return self.classes_ if self.outputs_2d_ else [self.classes_]

    def _weigh_classes(
        self, columns: list[Any], weight: Floats
    ) -> list[tuple[NDArray[Any], Indices]]:
        """Multiply `class_weight` into `weight`, and return each output's classes and codes."""
        n_rows = len(weight)
        pairs = zip(columns, self._class_weights(len(columns)), strict=True)
        outputs = [weighted_classes(column, n_rows, weight, factors) for column, factors in pairs]
        for output in outputs:
            weight *= output.factors[output.codes] * (output.weight > 0)
        if not weight.any():
            raise ValueError("With this class_weight, no row has any weight.")
        if len(outputs) > 1 and not weight.all():  # one output may have emptied another's class
            outputs = [weighted_classes(column, n_rows, weight, None) for column in columns]
        return [(output.classes, output.codes) for output in outputs]

    def _class_weights(self, n_outputs: int) -> list[Any]:
        if not isinstance(self.class_weight, list):
            return [self.class_weight] * n_outputs
        if len(self.class_weight) != n_outputs:
            raise ValueError(
                f"class_weight lists {len(self.class_weight)} dicts, and y has {n_outputs} outputs."
            )
        return self.class_weight

    def _answer_width(self, k: int) -> int:
        return 2 * sum(map(len, self._classes()))


def _outputs(y: Any) -> list[Any]:
    """The columns of `y` if it has several, and otherwise `y` as it came."""
    y = to_dense(y)
    table = np.asarray(y)
    if table.ndim != 2 or table.shape[1] < 2:
        return [y]
    if table.dtype.kind == "U" and isinstance(y, list | tuple):
        return [list(column) for column in zip(*y, strict=True)]  # NumPy made text of any number
    return list(table.T)


def vote_shares(
    codes: Indices, weights: Floats, n_classes: int, distances: Floats | None = None
) -> Floats:
    """A line for each query, whose first highest entry is the winner.

    The classes that tie for the lead get equal shares. Given `distances`, the one with the nearest
    member then gets the next larger float.
    """
    queries = np.arange(len(codes))
    cells = codes + (queries * n_classes)[:, None]
    votes = np.bincount(cells.ravel(), weights.ravel(), len(codes) * n_classes)
    shares: Floats = votes.astype(np.float64, copy=False).reshape(len(codes), n_classes)
    shares /= np.einsum("ij->i", shares)[:, None]
    lead = shares[queries, shares.argmax(axis=1)][:, None]
    is_leader = shares >= _TIED * lead
    np.copyto(shares, lead, where=is_leader)
    if distances is not None:
        tied = np.flatnonzero(is_leader.sum(axis=1) > 1)
        counts = is_leader.take(cells[tied]) & (weights[tied] > 0)
        reach = np.where(counts, distances[tied], np.inf)
        is_nearest = reach == reach.min(axis=1, keepdims=True)
        winners = np.where(is_nearest, codes[tied], n_classes).min(axis=1)
        shares[tied, winners] = np.nextafter(lead[tied, 0], 1.0)
    return shares


@public
class KNeighborsRegressor(RegressorMixin, KNeighbors):
    """Regression by the weighted mean of the k nearest training rows.

    f(x) = Σ w_i y_i / Σ w_i, where both sums run over the k rows nearest to x. The search is exact.

    It gives the answers of `skcourse.textbook.knn`, but measures only likely neighbours, which is
    faster. It takes weights relative to the nearest row's, so that they cannot overflow or all
    vanish.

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
