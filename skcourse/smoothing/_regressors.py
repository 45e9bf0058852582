"""The local constant and the local plane."""

from skcourse._core.estimator import public
from skcourse.smoothing._base import KernelSmoother


@public
class NadarayaWatsonRegressor(KernelSmoother):
    """Kernel regression by a weighted mean, f(x) = Σ K_i y_i / Σ K_i.

    K_i is the height of the window at ‖(x − x_i) / h‖. A prediction never leaves the range of the
    targets. Where the window holds no row, it is the mean of the nearest rows, which is also the
    limit of the Gaussian window far from the data.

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
    n_neighbors : int, optional
        k, for ``bandwidth="adaptive"``. By default √n, rounded.
    subsample : int, optional
        Makes "cv" and "aicc" faster and noisier: they average their errors over at most this many
        distinct rows, evenly spread along the first column. Each is still predicted from all rows.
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
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> from skcourse.smoothing import NadarayaWatsonRegressor
    >>> model = NadarayaWatsonRegressor(kernel="tricube", bandwidth=1.5)
    >>> model = model.fit([[0], [1], [2], [3]], [10, 11, 12, 13])
    >>> print(model.predict([[0], [1.5], [10]]).round(3))
    [10.258 11.5   13.   ]
    """

    _is_linear = False


@public
class LocalLinearRegressor(KernelSmoother):
    """Kernel regression by a weighted plane.

    f(x) is the a that minimises Σ K_i (y_i − a − b·(x_i − x))², where K_i is the height of the
    window at ‖(x − x_i) / h‖. It reproduces a linear trend exactly, so it lacks the bias that the
    weighted mean has at the edge of the data. Beyond that edge it extrapolates.

    A column gets no slope where, among the rows in the window, it is constant or a linear function
    of the columns before it. Where the window holds no row, f is the mean of the nearest rows.

    Parameters
    ----------
    kernel, bandwidth, n_neighbors, subsample, verbose, n_jobs
        As in `NadarayaWatsonRegressor`. An infinite bandwidth fits one slope along its column.

    Attributes
    ----------
    bandwidth_, n_neighbors_, n_features_in_, feature_names_in_
        As in `NadarayaWatsonRegressor`.

    Examples
    --------
    >>> from skcourse.smoothing import LocalLinearRegressor
    >>> model = LocalLinearRegressor(bandwidth=1.0).fit([[0], [1], [2], [3]], [10, 11, 12, 13])
    >>> print(model.predict([[0], [1.5], [10]]).round(3))
    [10.  11.5 20. ]
    """

    _is_linear = True
