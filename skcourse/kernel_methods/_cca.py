"""Kernel canonical correlation analysis."""

from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.sparsefuncs import mean_variance_axis
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Matrix, Rows, count_rows, to_dense, used_indices
from skcourse._utils.base import Estimator, fitting
from skcourse._utils.threads import blas_budget
from skcourse._utils.validation import (
    check_sample_weight,
    check_targets,
    check_vectors,
    holds_vectors,
)
from skcourse.kernel_methods._eigen import signs_of_extremes
from skcourse.kernel_methods._mercer import MercerFeatures, held_features, require_room
from skcourse.kernels._expansion import (
    KERNEL_CONSTRAINTS,
    KernelLike,
    check_examples,
    is_precomputed,
    working_form,
)

_UNCORRELATED = 1e-10

# What is taken off the columns of a view, if anything, and the spreads that divide them.
Scaling: TypeAlias = tuple[Floats | None, Floats] | None


@public
class KernelCCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Pairs of functions, f of one view of the examples and g of another, that correlate most.

    Maximises cov(f, g) / √((var f + α v_x ‖f‖²)(var g + α v_y ‖g‖²)), where v is a view's total
    variance in feature space. Without that penalty, a flexible kernel correlates anything. Each
    later pair does the same among the functions that the earlier ones leave.

    Each view becomes `MercerFeatures`, and linear CCA on those is one singular value decomposition.

    Parameters
    ----------
    n_components : int, default=2
        The number of pairs. Those beyond what the views have in common are 0.
    alpha : float, default=1e-3
        The penalty. With linear kernels and a tiny alpha, this is ordinary CCA.
    kernel, degree, gamma, coef0
        The kernel for X, as in `SVC`.
    y_kernel, y_gamma : optional
        The kernel for y, and its gamma. By default, the same settings as for X.
    scale : bool, default=True
        Whether a view with a named kernel first has each column divided by its standard deviation.
        gamma="scale" is then 1 over the number of columns that vary.
    n_landmarks : int or None, default=1000
        From more distinct rows than this, so many are drawn to span the functions. None takes all.
    random_state : int or RandomState, optional
        Draws the landmarks.
    n_jobs : int, optional
        The number of threads. By default, as many as BLAS may use.

    Attributes
    ----------
    correlations_ : ndarray of shape (n_components,)
        The correlation of each pair on the training rows. `score` judges it on others.
    x_features_, y_features_ : MercerFeatures
        The features of each view, after any scaling.
    x_rotations_, y_rotations_ : ndarray with n_components columns
        What turns those features into the scores, which have variance 1 on the training rows.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Examples
    --------
    >>> import numpy as np
    >>> from skcourse.kernel_methods import KernelCCA
    >>> t = np.linspace(-1, 1, 50)[:, None]
    >>> print(KernelCCA(1).fit(t, t**2).correlations_.round(2))
    [1.]
    """

    _constraints: ClassVar = {
        **KERNEL_CONSTRAINTS,
        "n_components": constraints.integer(1),
        "alpha": constraints.NON_NEGATIVE,
        "y_kernel": KERNEL_CONSTRAINTS["kernel"] | constraints.NONE,
        "y_gamma": KERNEL_CONSTRAINTS["gamma"] | constraints.NONE,
        "scale": constraints.BOOLEAN,
        "n_landmarks": constraints.integer(1) | constraints.NONE,
        "random_state": constraints.RANDOM_STATE,
        "n_jobs": constraints.N_JOBS,
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        alpha: float = 1e-3,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        y_kernel: KernelLike | None = None,
        y_gamma: float | str | None = None,
        scale: bool = True,
        n_landmarks: int | None = 1000,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.y_kernel = y_kernel
        self.y_gamma = y_gamma
        self.scale = scale
        self.n_landmarks = n_landmarks
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(MercerFeatures(kernel=self.kernel)).input_tags
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the pairs. `y` is the second view, with an entry for each example of `X`."""
        X = check_examples(X, self.kernel, self, reset=True)
        weight = check_sample_weight(sample_weight, count_rows(X))
        y_kernel = self.kernel if self.y_kernel is None else self.y_kernel
        y_gamma = self.gamma if self.y_gamma is None else self.y_gamma
        given, y = y, _second_view(y, y_kernel, len(weight))
        random, share = check_random_state(self.random_state), weight / weight.sum()
        self.x_features_, self._x_scaling, x_view = self._pose_view(
            X, self.kernel, self.gamma, weight, random
        )
        try:
            self.y_features_, self._y_scaling, y_view = self._pose_view(
                y, y_kernel, y_gamma, weight, random
            )
            B = held_features(self.y_features_.fit(y_view, sample_weight=weight), y_view)
        except ValueError as error:
            raise ValueError(
                f"y does not suit its kernel, which y_kernel sets. Read as X: {error}"
            ) from error
        A = held_features(self.x_features_.fit(x_view, sample_weight=weight), x_view)

        roots = np.sqrt(share)[:, None]
        A *= roots
        B *= roots
        with blas_budget(A.size * A.shape[1]):
            for_x, for_y = _whitening(A, self.alpha), _whitening(B, self.alpha)
            left, values, right = np.linalg.svd(for_x.T @ (A.T @ B) @ for_y, full_matrices=False)
        found = min(int(np.count_nonzero(values > _UNCORRELATED)), self.n_components)
        x_axes, y_axes = for_x @ left[:, :found], for_y @ right[:found].T
        # A pair's sign is arbitrary. Make the most extreme score of X positive.
        scores = (A @ x_axes)[weight > 0] / roots[weight > 0]
        sign = signs_of_extremes(scores)
        missing = (0, 0), (0, self.n_components - found)
        self.x_rotations_ = np.pad(sign * x_axes / np.linalg.norm(A @ x_axes, axis=0), missing)
        self.y_rotations_ = np.pad(sign * y_axes / np.linalg.norm(B @ y_axes, axis=0), missing)
        scores = A @ self.x_rotations_
        self.correlations_ = np.einsum("ij,ij->j", scores, B @ self.y_rotations_)

        self._y_mean = self._y_loadings = None
        if holds_vectors(y) and not is_precomputed(y_kernel):
            y = np.asarray(to_dense(y), dtype=np.float64)
            y = y[:, 0] if np.asarray(given).ndim == 1 else y
            self._y_mean = share @ y
            self._y_loadings = np.linalg.lstsq(scores, (roots[:, 0] * (y - self._y_mean).T).T)[0]
        return self

    def transform(self, X: Any, y: Any = None) -> Any:
        """Return the scores f(x). With `y`, return the pair of f(x) and g(y)."""
        check_is_fitted(self)
        X = check_examples(X, self.x_features_.kernel, self, reset=False)
        x_scores = self.x_features_.transform(_scaled(X, self._x_scaling)) @ self.x_rotations_
        if y is None:
            return x_scores
        y = _second_view(y, self.y_features_.kernel, len(x_scores))
        width = getattr(self.y_features_, "n_features_in_", None)
        if len(getattr(y, "shape", ())) == 2 and width not in (None, y.shape[1]):
            raise ValueError(f"y has {y.shape[1]} columns, and in fit it had {width}.")
        return x_scores, self.y_features_.transform(_scaled(y, self._y_scaling)) @ self.y_rotations_

    def predict(self, X: Any) -> Floats:
        """Return the least-squares prediction of a numeric y from the scores of `X`."""
        scores = np.asarray(self.transform(X))
        if self._y_loadings is None:
            raise ValueError("predict needs a y of numbers. Use transform.")
        return scores @ self._y_loadings + self._y_mean

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the mean correlation of the pairs on these rows."""
        f, g = map(np.asarray, self.transform(X, y))
        weight = check_sample_weight(sample_weight, len(f))
        f, g = (scores - np.average(scores, axis=0, weights=weight) for scores in (f, g))
        sizes = np.sqrt((weight @ f**2) * (weight @ g**2))
        return float(np.mean(weight @ (f * g) / np.where(sizes > 0, sizes, 1.0)))

    @property
    def _n_features_out(self) -> int:
        return len(self.correlations_)

    def _pose_view(
        self, view: Rows, kernel: KernelLike, gamma: Any, weight: Floats, random: Any
    ) -> tuple[MercerFeatures, Scaling, Rows]:
        """The view's features, not yet fitted, how its columns are scaled, and its scaled rows."""
        scaling = None
        if self.scale and isinstance(kernel, str) and not is_precomputed(kernel):
            view = working_form(view, kernel)
            spreads = _spreads(view, weight)
            # The division would round away what lies far from the origin. Only these two kernels
            # allow a shift, and a sparse view is near the origin already.
            may_shift = kernel in ("rbf", "linear") and not sparse.issparse(view)
            origin = view[weight.argmax()].copy() if may_shift else None
            scaling = origin, spreads
            gamma = 1 / max(int(np.count_nonzero(spreads)), 1) if gamma == "scale" else gamma
        settings: dict[str, Any] = {
            "degree": self.degree,
            "coef0": self.coef0,
            "n_landmarks": self.n_landmarks,
        }
        seed, view = int(random.randint(2**31 - 1)), _scaled(view, scaling)
        features = MercerFeatures(
            kernel=kernel,
            gamma=gamma,
            center=True,
            random_state=seed,
            n_jobs=self.n_jobs,
            **settings,
        )
        require_room(features.set_output(transform="default"), view, weight)
        return features, scaling, view


def _second_view(y: Any, kernel: KernelLike, n_rows: int) -> Rows:
    if y is None or getattr(kernel, "requires_vector_input", isinstance(kernel, str)):
        y = (
            check_vectors(y)
            if sparse.issparse(y)
            else check_targets(y, n_rows, multi_output=True).reshape(n_rows, -1)
        )
    if count_rows(y) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} and {count_rows(y)}."
        )
    return y


def _spreads(view: Matrix, weight: Floats) -> Floats:
    """The standard deviation of each column, which is exactly 0 for a constant one."""
    view, weight = view[np.flatnonzero(weight)], weight[weight > 0]
    if sparse.issparse(view):
        (used, places), spreads = used_indices(view), np.zeros(view.shape[1])
        if len(used):  # of hashed features, few
            view = sparse.csr_array((view.data, places, view.indptr), (len(weight), len(used)))
            varies = np.ravel(to_dense(view.max(axis=0) - view.min(axis=0))) > 0
            spreads[used] = varies * np.sqrt(mean_variance_axis(view, 0, weight)[1])
        return spreads
    offsets = view - view[0]
    offsets -= np.average(offsets, axis=0, weights=weight)
    unit = np.abs(offsets).max(axis=0, initial=np.finfo(float).tiny)  # or the squares overflow
    return unit * np.sqrt(np.average((offsets / unit) ** 2, axis=0, weights=weight))


def _scaled(view: Rows, scaling: Scaling) -> Rows:
    if scaling is None:
        return view
    origin, spreads = scaling
    if origin is None and sparse.issparse(view):
        units = spreads[view.indices]
        values = view.data / np.where(units > 0, units, 1.0)
        return sparse.csr_array((values, view.indices, view.indptr), view.shape)
    shifted = view if origin is None else to_dense(view) - origin
    return shifted / np.where(spreads > 0, spreads, 1.0)


def _whitening(centred: Floats, alpha: float) -> Floats:
    """A matrix W with Wᵀ(C + α · trace C · I)W = I, on the range of the covariance C."""
    values, vectors = np.linalg.eigh(centred.T @ centred)
    kept = values > 1e-13 * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept] + alpha * values.sum())
