"""Kernel regression by a local constant (Nadaraya–Watson), or a local plane or parabola."""

from typing import Any, ClassVar

from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats
from skcourse._utils.threads import thread_budget
from skcourse.smoothing._base import KernelSmoother

# Slopes are shrunk once they would add about half the variance of one observation.
_AUTO_RIDGE = 2.0


@public
class NadarayaWatsonRegressor(KernelSmoother):
    """Kernel regression by a weighted mean, f(x) = Σ K_i y_i / Σ K_i.

    K_i is the height of the window at ‖(x − x_i) / h‖. A prediction never leaves the range of the
    targets. Where the window holds no row, it is the mean of the nearest rows, which is also the
    limit of the Gaussian window far from the data.

    `skcourse.textbook.nadaraya_watson` takes a given bandwidth, and is 0 / 0 where the window is
    empty. This class always has an answer, and by default chooses its bandwidths by leave-one-out,
    since the fit depends on them above all.

    Parameters
    ----------
    kernel : str, default="gaussian"
        The window: "gaussian", "exponential", "epanechnikov", "biweight", "tricube", "cosine",
        "linear", "tophat" (a ball, without its edge) or "parzen" (a cube, with its edge).
    bandwidth : float, array-like of shape (n_features,) or str, default="cv"
        h, in the units of X: the Gaussian's standard deviation, or a compact window's radius.

        - "cv" gives each column the bandwidth that minimises the leave-one-out squared error.
        - "aicc" minimises the corrected AIC, which tends to smooth more in small samples.
        - "scott" and "silverman" are the rules of `KernelDensity`. They are instant, and ignore y.
        - "adaptive" takes the distance from each query to its k-th neighbour, so scale the
          columns first. The two flat windows then include that neighbour.

        The first four give a constant column an infinite bandwidth, with a warning.

        With categorical columns it is "cv", "aicc" or a number for each column. Theirs is a λ from
        0, which keeps the categories apart, to 1 for ordered ones or (c − 1) / c for c unordered
        ones. From there on the column is ignored.
    n_neighbors : int, optional
        k, for ``bandwidth="adaptive"``. By default √n, rounded.
    subsample : int, optional
        Makes "cv" and "aicc" faster and noisier: they average their errors over at most this many
        distinct rows, evenly spread along the first column. Each is still predicted from all rows.
    robust : bool, default=False
        Whether to resist outliers in y, of one output, by three rounds of Cleveland's reweighting.
        "cv" and "aicc" then search again without the rows that it rejects.
    categorical_features : "from_dtype", list, dict or None, default="from_dtype"
        Which columns hold categories: those of a frame with a categorical dtype; a list of names
        or positions, or a mask; or none. They are unordered unless pandas' dtype is ordered, or a
        dict such as ``{"grade": "ordered", "town": "unordered"}`` says so. A query with a category
        that `fit` has not seen is answered as if that column were absent.
    verbose : bool, default=False
        Whether to show a progress bar.
    n_jobs : int, optional
        The number of threads. By default, as many as the BLAS pool may use.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,) or None
        h for each column. It is None for "adaptive".
    n_neighbors_ : int or None
        k, for "adaptive" only.
    effective_dof_ : float
        The effective number of parameters: the sum of the weights that the training rows have in
        their own predictions. It is computed on first use.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Notes
    -----
    With several columns, "cv" and "aicc" find a local minimum, and set the columns' proportions
    under the Gaussian window. To try others, give a grid of bandwidths to a search. Their memory is
    linear in the rows.

    Examples
    --------
    >>> from skcourse.smoothing import NadarayaWatsonRegressor
    >>> model = NadarayaWatsonRegressor(kernel="tricube", bandwidth=1.5)
    >>> model = model.fit([[0], [1], [2], [3]], [10, 11, 12, 13])
    >>> print(model.predict([[0], [1.5], [10]]).round(3))
    [10.258 11.5   13.   ]
    """


@public
class LocalLinearRegressor(KernelSmoother):
    """Kernel regression by a weighted plane, or parabola.

    f(x) is the a that minimises Σ K_i (y_i − a − b·(x_i − x))², where K_i is the height of the
    window at ‖(x − x_i) / h‖. It reproduces a linear trend exactly, so it lacks the bias that the
    weighted mean has at the edge of the data.

    Where the window holds few rows, or only rows that lie close together, the slopes b are mostly
    noise. Ridging (Seifert and Gasser, 1996) shrinks them, which moves f towards the weighted mean.
    Here they are multiplied by min(1, N / (ridge · D²)). N is the effective number of observations
    in the window, and D is the Mahalanobis distance of x from them. So a well-filled window keeps
    its plane, and far from the data f returns to the nearest targets.

    A column gets no slope where, among the rows in the window, it is constant or a linear function
    of the columns before it. Where the window holds no row, f is the mean of the nearest rows.

    It weighs the rows as `skcourse.textbook.nadaraya_watson` does. It then fits a plane and not a
    constant, to remove that bias.

    Parameters
    ----------
    kernel, bandwidth, n_neighbors, subsample, robust, categorical_features, verbose, n_jobs
        As in `NadarayaWatsonRegressor`. An infinite bandwidth fits one slope along its column.
        A categorical column gets none.
    degree : {1, 2}, default=1
        2 adds the squares and products of the columns, which are ridged like the slopes. It follows
        peaks and valleys better, and suits `gradient`.
    ridge : "auto" or float, default="auto"
        How soon the slopes are shrunk. "auto" is 2, which shrinks them once they would add about
        half the variance of one observation. 0 is the plain plane, which extrapolates without end.

    Attributes
    ----------
    bandwidth_, n_neighbors_, effective_dof_, n_features_in_, feature_names_in_
        As in `NadarayaWatsonRegressor`.

    Notes
    -----
    In d columns, each pair of a row and a query costs d² operations, or d⁴ / 4 at degree 2.
    That degree allows 43 columns.

    Examples
    --------
    >>> from skcourse.smoothing import LocalLinearRegressor
    >>> model = LocalLinearRegressor(bandwidth=1.0).fit([[0], [1], [2], [3]], [10, 11, 12, 13])
    >>> print(model.predict([[0], [1.5], [20]]).round(3))
    [10.  11.5 13. ]
    >>> model = model.set_params(ridge=0).fit([[0], [1], [2], [3]], [10, 11, 12, 13])
    >>> print(model.predict([[0], [1.5], [20]]).round(3))
    [10.  11.5 30. ]
    """

    _constraints: ClassVar = {
        **KernelSmoother._constraints,
        "degree": constraints.Constraint(
            "1 or 2", lambda value: constraints.integer(1).accepts(value) and value <= 2
        ),
        "ridge": constraints.one_of("auto") | constraints.NON_NEGATIVE,
    }

    def __init__(
        self,
        *,
        kernel: str = "gaussian",
        bandwidth: Any = "cv",
        degree: int = 1,
        ridge: float | str = "auto",
        n_neighbors: int | None = None,
        subsample: int | None = None,
        robust: bool = False,
        categorical_features: Any = "from_dtype",
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            kernel=kernel,
            bandwidth=bandwidth,
            n_neighbors=n_neighbors,
            subsample=subsample,
            robust=robust,
            categorical_features=categorical_features,
            verbose=verbose,
            n_jobs=n_jobs,
        )
        self.degree = degree
        self.ridge = ridge

    def gradient(self, X: Any) -> Floats:
        """Return the slopes of the local fit at each row, which estimate those of the true curve.

        Ridging shrinks them as it does in `predict`. They are 0 along a column that gets no slope,
        such as a categorical one.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        ndarray of shape (n_queries, n_features) or (n_queries, n_outputs, n_features)

        Examples
        --------
        >>> from skcourse.smoothing import LocalLinearRegressor
        >>> model = LocalLinearRegressor(degree=2, bandwidth=2.0)
        >>> model = model.fit([[0], [1], [2], [3], [4]], [0, 1, 4, 9, 16])
        >>> print(model.gradient([[1.5], [2]]).round(6))
        [[3.]
         [4.]]
        """
        check_is_fitted(self)
        queries = self._queries(X)
        with thread_budget(self.n_jobs):
            return self._shaped(self._cache.smoother.slopes(queries, self._scales(queries)))

    def _choose_polynomial(self) -> tuple[int, float]:
        return int(self.degree), _AUTO_RIDGE if self.ridge == "auto" else float(self.ridge)

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return {"ridge": 0} | super()._migrate(
            {"_degree": 1} | state if "_arrays" in state else state, version
        )
