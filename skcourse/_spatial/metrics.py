"""Reading a metric's name and parameters, for the neighbour searches and the densities alike."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

from skcourse._spatial import formulas
from skcourse._utils.arrays import Floats, Rows, as_float64, dense_if_cheaper, take_rows
from skcourse._utils.validation import check_vectors

if TYPE_CHECKING:
    from skcourse.kernels import Kernel

# The p of each metric that is a plain norm, under scikit-learn's names.
NORMS = {
    **dict.fromkeys(["euclidean", "l2"], 2.0),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], 1.0),
    **dict.fromkeys(["chebyshev", "infinity"], math.inf),
}
POWERS = {**NORMS, "minkowski": 2.0, "p": 2.0}
SPARSE_METRICS = (*POWERS, "sqeuclidean", "cosine")

_BOOLEAN = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath")
_FROM_SCIPY = (*_BOOLEAN, "yule", "canberra", "hamming")

# The parameters that each metric takes.
METRICS: Mapping[str, tuple[str, ...]] = {
    **dict.fromkeys([*POWERS, "sqeuclidean", "correlation", "braycurtis", *_FROM_SCIPY], ("w",)),
    **dict.fromkeys(["minkowski", "p"], ("p", "w")),
    **dict.fromkeys(["cosine", "haversine"], ()),
    "nan_euclidean": ("missing_values", "squared", "copy"),
    "seuclidean": ("V",),
    "mahalanobis": ("V", "VI"),
}

# Takes two sets of rows, and returns the matrix of their distances.
Distances: TypeAlias = Callable[[Rows, Rows], Floats]


@dataclass(frozen=True)
class Metric:
    """A distance in three steps: a map `before` of each row, a measure, and a function `after`.

    The measure is `pairwise` if there is one, or 1 − cos(x, z), or (Σ w_j |x_j − z_j|^p)^(1/p).
    Rows are ranked by the measure alone, as the increasing function after it may round them alike.
    """

    p: float = 2.0
    weights: Floats | None = None  # w, all positive
    is_cosine: bool = False
    pairwise: Distances | None = None
    before: Callable[[Rows], Rows] | None = None
    after: Callable[[Floats], Floats] | None = None
    whitening: Floats | None = None  # if the metric is ‖(x − z) @ whitening‖, as `before` has it

    def transformed(self, X: Rows) -> Rows:
        return self.before(X) if self.before else X

    def from_measure(self, measured: Floats) -> Floats:
        """The metric's distances. Infinity marks a row that is missing, and stays so."""
        if self.after is None:
            return measured
        with np.errstate(over="ignore"):
            return np.where(measured < formulas.UNDEFINED, self.after(measured), np.inf)

    @property
    def is_norm(self) -> bool:
        """Whether it is ‖(x − z) @ stretch‖_p for an invertible matrix, or for none."""
        is_linear = self.before is None or self.whitening is not None
        return is_linear and not (self.is_cosine or self.pairwise or self.after)

    @property
    def stretch(self) -> Floats | None:
        if self.weights is None or not self.is_norm:
            return self.whitening
        return np.diag(self.weights ** (1 / self.p))

    @property
    def is_plain(self) -> bool:
        """Whether it treats all columns alike, so that each may have its own bandwidth."""
        return self.is_norm and self.stretch is None

    @property
    def norm(self) -> float:
        """The p of the ball that gives a window its constant. Without a norm it is Euclidean."""
        return self.p if self.is_norm else 2.0

    @property
    def on_sphere(self) -> bool:
        return self.after is formulas.arc

    def distances(self, A: Floats, B: Floats) -> Floats:
        """Between all pairs of dense rows, by the plain formula. It does not serve for cosines."""
        measure = self.pairwise or partial(cdist, metric="minkowski", p=self.p, w=self.weights)
        return self.from_measure(measure(self.transformed(A), self.transformed(B)))


# Each query is its own list of distances, and the indexed rows are the numbers of its columns.
PRECOMPUTED = Metric(pairwise=lambda queries, columns: queries[:, columns])


def is_kernel(metric: Any) -> TypeGuard["Kernel"]:
    """A metric that has a name should not cost the import of all the kernels."""
    if isinstance(metric, str):
        return False
    from skcourse.kernels import Kernel

    return isinstance(metric, Kernel)


def read_metric(metric: Any, parameters: Mapping[str, Any], X: Rows) -> Metric:
    """Check a metric against its parameters and the validated rows `X`.

    It is a name, a kernel, an object with a ``pairwise(A, B)`` method, or a function of two rows.
    """
    if is_kernel(metric):
        return _of_kernel(metric, X)
    if hasattr(metric, "pairwise"):
        return Metric(pairwise=metric.pairwise)
    if metric == "pyfunc":
        metric, parameters = function_of(parameters)
    if callable(metric):
        return Metric(pairwise=partial(formulas.pair_by_pair, partial(metric, **parameters)))
    if metric == "precomputed":
        return PRECOMPUTED
    given = _given(metric, parameters, METRICS[metric])
    if sparse.issparse(X) and (metric not in SPARSE_METRICS or "w" in given):
        raise ValueError(
            f"With sparse X, the metric must be one of {SPARSE_METRICS}, without weights. "
            f"For {metric!r} as given, use X.toarray()."
        )
    if metric == "hamming" and X.dtype == object:
        encode = formulas.Alphabets(X).encode
        return replace(_of_name(metric, given, encode(X[:1])), before=encode)
    return _of_name(metric, given, X)


def function_of(parameters: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The function of "pyfunc", and its own arguments."""
    others = dict(parameters)
    if not callable(function := others.pop("func", None)):
        raise ValueError("metric='pyfunc' needs a function in metric_params['func'].")
    return function, others


def _of_name(name: str, given: dict[str, Any], X: Rows) -> Metric:
    width = X.shape[1]
    weights = _column_weights(given.get("w"), width)
    if name in POWERS:
        return _minkowski(_power(given.get("p", POWERS[name])), weights)
    if name in _FROM_SCIPY:
        return Metric(pairwise=partial(formulas.from_scipy, name, weights))
    match name:
        case "sqeuclidean":
            return replace(_minkowski(2.0, weights), after=np.square)
        case "cosine":
            return Metric(is_cosine=True)
        case "correlation":
            return Metric(is_cosine=True, before=partial(formulas.centred, weights))
        case "braycurtis":
            return Metric(pairwise=partial(formulas.bray_curtis, weights))
        case "nan_euclidean":
            mark = partial(formulas.gaps_as_nan, given.get("missing_values", np.nan))
            after = np.square if given.get("squared") else np.positive
            return Metric(pairwise=formulas.nan_euclidean, before=mark, after=after)
        case "haversine":
            return Metric(before=formulas.unit_vectors, after=formulas.arc)
    if not given:
        wanted = " or ".join(f"metric_params[{key!r}]" for key in METRICS[name])
        raise ValueError(f"metric={name!r} needs {wanted}.")
    if name == "seuclidean":
        return Metric(weights=1 / positive_vector(given["V"], width, "metric_params['V']"))
    return _mahalanobis(given, as_float64(X[0]))


def _minkowski(p: float, weights: Floats | None) -> Metric:
    if weights is None or weights.all():
        return Metric(p, weights)
    used = weights > 0
    return Metric(p, weights[used], before=lambda X: as_float64(X).compress(used, axis=1))


def _mahalanobis(given: dict[str, Any], origin: Floats) -> Metric:
    """√(uᵀ V⁻¹ u) is the Euclidean length of uᵀW, for any W with WWᵀ = V⁻¹."""
    key, width = "VI" if "VI" in given else "V", len(origin)
    name = f"metric_params[{key!r}]"
    matrix = _numbers(given[key], (width, width), name)
    matrix = matrix / 2 + matrix.T / 2  # the distance depends on this part alone
    if (root := _root_if_definite(matrix)) is not None:
        whitening = root if key == "VI" else inverse_transpose(root)
        return Metric(before=partial(formulas.whitened, origin, whitening), whitening=whitening)
    # With a unit diagonal, the units of the columns do not decide what counts as rounding.
    sizes = np.sqrt(np.abs(matrix.diagonal()))[:, None]
    sizes[sizes == 0] = 1.0
    values, vectors = np.linalg.eigh(matrix / (sizes * sizes.T))
    if key == "V" or values[0] < -1e-8 * max(values[-1], 1.0):
        raise ValueError(
            f"{name} is not positive definite. Drop the columns of X that depend on others, or "
            "pass numpy.linalg.pinv of the covariance, which is positive semi-definite, as 'VI'."
        )
    root = sizes * vectors * np.sqrt(values.clip(min=0))
    return Metric(before=partial(formulas.whitened, origin, root))  # it ignores some directions


def _of_kernel(kernel: "Kernel", X: Rows) -> Metric:
    from skcourse.kernels._vectors import RBF, gamma_for

    if type(kernel) is RBF:  # all far rows lie at √2, and the Euclidean distance tells them apart
        gamma = gamma_for(kernel.gamma, X)
        return Metric(after=lambda euclidean: np.sqrt(-2 * np.expm1(-gamma * euclidean**2)))

    def prepare(rows: Rows) -> Any:
        return kernel.prepare(dense_if_cheaper(rows) if kernel.requires_vector_input else rows)

    def examples(rows: Rows) -> formulas.KernelExamples:
        prepared = prepare(rows)
        return formulas.KernelExamples(prepared, kernel.diagonal(prepared))

    if kernel.features(prepare(take_rows(X, slice(1)))) is not None:
        return Metric(before=lambda rows: check_vectors(kernel.features(prepare(rows))))
    return Metric(pairwise=partial(formulas.in_feature_space, kernel), before=examples)


def _column_weights(value: Any, width: int) -> Floats | None:
    if value is None:
        return None
    weights = _numbers(value, (width,), "metric_params['w']")
    if weights.min() < 0 or not weights.any():
        raise ValueError("The weights in metric_params['w'] must be ≥ 0: none negative, not all 0.")
    return weights


def _power(p: Any) -> float:
    if not (isinstance(p, Real) and float(p) > 0):
        raise ValueError(f"The Minkowski metric needs a number p > 0. Got p={p!r}.")
    return float(p)


def _given(name: str, parameters: Mapping[str, Any], taken: Collection[str]) -> dict[str, Any]:
    given = {key: value for key, value in parameters.items() if value is not None}
    if unknown := sorted(given.keys() - taken):
        raise ValueError(
            f"metric_params holds {unknown}, which metric={name!r} does not take. "
            f"It takes {', '.join(taken) or 'none'}."
        )
    return given


def positive_vector(value: Any, dimension: int, name: str) -> Floats:
    vector = _numbers(value, (dimension,), name)
    if not np.all(vector > 0):
        raise ValueError(
            f"Every entry of {name} must be positive. Got {vector.min()}. If it comes from the "
            "spread of X, drop the constant columns."
        )
    return vector


def cholesky_factor(value: Any, dimension: int, name: str) -> Floats:
    """The lower triangular L with L Lᵀ = `value`."""
    matrix = _numbers(value, (dimension, dimension), name)
    sizes = np.sqrt(np.abs(np.diag(matrix)))
    is_symmetric = np.all(np.abs(matrix - matrix.T) <= 1e-8 * np.outer(sizes, sizes))
    if is_symmetric and (root := _root_if_definite(matrix)) is not None:
        return root
    raise ValueError(
        f"As a matrix, {name} must be symmetric and positive definite. If it is the covariance of "
        "X, drop the columns that are constant or that depend on others."
    )


def _root_if_definite(matrix: Floats) -> Floats | None:
    try:
        root = np.linalg.cholesky(matrix).astype(np.float64)
    except np.linalg.LinAlgError:
        return None
    # Rounding lets some singular matrices through, with pivots near √ε.
    return root if np.all(np.diag(root) > 1e-7 * np.sqrt(np.diag(matrix))) else None


def inverse_transpose(root: Floats) -> Floats:
    """L⁻ᵀ. Rows whose covariance is L Lᵀ have the identity once multiplied by it."""
    return linalg.solve_triangular(root, np.eye(len(root)), lower=True).T


def _numbers(value: Any, shape: tuple[int, ...], name: str) -> Floats:
    try:
        array = np.array(value, dtype=np.float64)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from error
    if array.shape != shape:
        raise ValueError(
            f"{name} has shape {array.shape}, and the columns of X need shape {shape}."
        )
    if not np.isfinite(array).all():
        raise ValueError(f"Every entry of {name} must be finite.")
    return array
