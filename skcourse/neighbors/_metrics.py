"""Reading a metric and its parameters: into the index that searches it, or into a norm."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

from skcourse._utils.arrays import (
    Floats,
    Matrix,
    Rows,
    as_float64,
    count_rows,
    slices,
    take_rows,
    to_dense,
)
from skcourse._utils.threads import checkpoint
from skcourse._utils.validation import check_vectors
from skcourse._utils.windows import NORMS
from skcourse.neighbors._dense import CosineIndex, Method, MinkowskiIndex, NanEuclideanIndex
from skcourse.neighbors._search import (
    STEPS_BETWEEN_CHECKS,
    Converted,
    FunctionIndex,
    Index,
    KernelIndex,
    KernelValues,
    MergedIndex,
    has_many_copies,
)
from skcourse.neighbors._sparse import DenseOnceRepaid, SparseCosineIndex, SparseMinkowskiIndex

_ALWAYS_DENSE = 2**14  # entries
POWERS = {**NORMS, "minkowski": 2.0, "p": 2.0}
SPARSE_METRICS = (*POWERS, "sqeuclidean", "cosine")

_BOOLEAN = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath")
_ON_NUMBERS = ("canberra", "hamming")
_FROM_SCIPY = (*_BOOLEAN, "yule", *_ON_NUMBERS)

# The parameters that each metric takes.
METRICS: Mapping[str, tuple[str, ...]] = {
    **dict.fromkeys([*POWERS, "sqeuclidean", "correlation", "braycurtis", *_FROM_SCIPY], ("w",)),
    **dict.fromkeys(["minkowski", "p"], ("p", "w")),
    **dict.fromkeys(["cosine", "haversine"], ()),
    "nan_euclidean": ("missing_values", "squared", "copy"),
    "seuclidean": ("V",),
    "mahalanobis": ("V", "VI"),
}

_UNSEEN = -1

_STRETCHED_NORMS = ("minkowski", "p", "seuclidean", "mahalanobis")

# Takes two sets of rows, and returns the matrix of their distances.
Distances = Callable[[Floats, Floats], Floats]


def build_index(
    X: Rows,
    metric: Any = "euclidean",
    parameters: Mapping[str, Any] | None = None,
    method: Method | None = None,
) -> Index:
    """Index the rows of `X`, which the caller has validated and will not change.

    `metric` is a name in `METRICS`, a kernel, an object with a ``pairwise(A, B)`` method, or a
    function of two rows.
    """
    parameters, method = dict(parameters or {}), method or Method()
    if not isinstance(metric, str) and isinstance(metric, KernelValues):
        return _by_kernel(X, metric, method)
    if hasattr(metric, "pairwise"):
        return FunctionIndex(X, metric.pairwise)
    if callable(metric):
        return FunctionIndex(X, partial(_pair_by_pair, partial(metric, **parameters)))
    _given(metric, parameters, METRICS[metric])
    if sparse.issparse(X) and (metric not in SPARSE_METRICS or parameters.get("w") is not None):
        raise ValueError(
            f"With sparse X, the metric must be one of {SPARSE_METRICS}, without weights. "
            f"For {metric!r} as given, use X.toarray()."
        )
    if metric not in SPARSE_METRICS and getattr(X, "dtype", None) == np.float32:
        X = as_float64(X)
    build = partial(_by_name, name=metric, parameters=parameters, method=method)

    def build_any(rows: Matrix) -> Index:
        return MergedIndex(rows, build) if has_many_copies(rows) else build(rows)

    if sparse.issparse(X) and X.shape[0] * X.shape[1] > _ALWAYS_DENSE:
        return DenseOnceRepaid(X, build_any)
    return build_any(to_dense(X))


def _by_name(X: Matrix, name: str, parameters: dict[str, Any], method: Method) -> Index:
    if name == "hamming" and X.dtype == object:
        encode = Alphabets(X).encode
        return Converted(_by_name(encode(X), name, parameters, method), encode)
    weights = _column_weights(parameters.get("w"), X.shape[1])
    if name in POWERS:
        return _minkowski(X, parameters.get("p", POWERS[name]), method, weights)
    if name in _FROM_SCIPY:
        return Converted(FunctionIndex(X, partial(_from_scipy, name, weights)), as_float64)
    match name:
        case "sqeuclidean":
            return Converted(_minkowski(X, 2, method, weights), after=np.square)
        case "seuclidean":
            variances = positive_vector(parameters.get("V"), X.shape[1], "metric_params['V']")
            return _minkowski(X, 2, method, 1 / variances)
        case "cosine":
            return SparseCosineIndex(X) if sparse.issparse(X) else CosineIndex(X, method)
        case "correlation":
            centre = partial(_centred, weights)
            return Converted(CosineIndex(centre(X), method), centre)
        case "braycurtis":
            return Converted(FunctionIndex(X, partial(_bray_curtis, weights)), as_float64)
        case "nan_euclidean":
            mark = partial(_gaps_as_nan, parameters.get("missing_values", np.nan))
            after = np.square if parameters.get("squared") else None
            return Converted(NanEuclideanIndex(mark(X)), mark, after)
        case "haversine":
            return Converted(MinkowskiIndex(unit_vectors(X), 2, method), unit_vectors, _arc)
    whiten = partial(_whitened, X[0], _whitening(parameters, X.shape[1]))
    return Converted(MinkowskiIndex(whiten(X), 2, method), whiten)


def _minkowski(X: Matrix, p: Any, method: Method, weights: Floats | None = None) -> Index:
    p = _power(p)
    if sparse.issparse(X):
        return SparseMinkowskiIndex(X, p)
    if weights is None or weights.all():
        return MinkowskiIndex(X, p, method, weights)
    used = weights > 0
    return Converted(
        _minkowski(X[:, used], p, method, weights[used]), lambda Q: as_float64(Q)[:, used]
    )


def _by_kernel(X: Rows, kernel: KernelValues, method: Method) -> Index:
    prepared = kernel.prepare(X)
    features = kernel.features(prepared)
    if features is None:
        return KernelIndex(prepared, kernel)
    index = _minkowski(check_vectors(features), 2, method)
    return Converted(index, lambda Q: check_vectors(kernel.features(kernel.prepare(Q))))


def _pair_by_pair(function: Callable[[Any, Any], float], A: Rows, B: Rows) -> Floats:
    def each(X: Rows) -> list[Any]:
        if isinstance(X, np.ndarray):
            return list(X)
        return [take_rows(X, slice(row, row + 1)) for row in range(count_rows(X))]

    out, others = np.empty((count_rows(A), count_rows(B))), each(B)
    for line, one in zip(out, each(A), strict=True):
        values = []
        for other in others:
            checkpoint()  # one call may be slow
            values.append(function(one, other))
        line[:] = np.ravel(values)
    return out


def _from_scipy(name: str, weights: Floats | None, A: Floats, B: Floats) -> Floats:
    if name not in _ON_NUMBERS:
        A, B = A != 0, B != 0
    # SciPy has dropped the name "sokalmichener", whose formula was that of Rogers and Tanimoto.
    distances = cdist(A, B, name.replace("sokalmichener", "rogerstanimoto"), w=weights)
    distances[np.ix_(~A.any(axis=1), ~B.any(axis=1))] = name == "russellrao"  # elsewhere 0 / 0
    return distances


def _bray_curtis(weights: Floats | None, A: Floats, B: Floats) -> Floats:
    """Σ |x − z| / Σ (|x| + |z|), as in scikit-learn. SciPy divides by Σ |x + z|."""
    origin = np.zeros((1, A.shape[1]))
    sizes = cdist(A, origin, "cityblock", w=weights) + cdist(origin, B, "cityblock", w=weights)
    return cdist(A, B, "cityblock", w=weights) / np.where(sizes > 0, sizes, 1.0)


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


def _whitening(parameters: dict[str, Any], width: int) -> Floats:
    """A matrix W with WWᵀ = V⁻¹, which turns the Mahalanobis distance into the Euclidean."""
    name = "V" if parameters.get("VI") is None and "V" in parameters else "VI"
    matrix = _numbers(parameters.get(name), (width, width), f"metric_params[{name!r}]")
    sizes, values, vectors = _balanced_eigenvectors(matrix)
    if name == "VI" and values[0] >= -1e-8:
        return sizes * vectors * np.sqrt(values.clip(min=0))
    if name == "V" and values[0] > 1e-14:
        return vectors / np.sqrt(values) / sizes
    raise ValueError(
        f"metric_params[{name!r}] is not positive definite. Drop the columns of X that depend on "
        "others, or pass the pseudo-inverse of the covariance as 'VI'."
    )


def _whitened(origin: Floats, whitening: Floats, X: Matrix) -> Floats:
    # BLAS may round a row differently depending on where it stands; einsum does not.
    rows = as_float64(X) - origin
    for part in slices(len(rows), max(STEPS_BETWEEN_CHECKS // whitening.size, 1)):
        checkpoint()
        rows[part] = np.einsum("ij,jk->ik", rows[part], whitening)
    return rows


def _gaps_as_nan(missing: Any, X: Matrix) -> Floats:
    if not isinstance(missing, Real):
        raise ValueError(f"metric_params['missing_values'] must be a number. Got {missing!r}.")
    is_gap = missing == X
    return np.where(is_gap, np.nan, X) if is_gap.any() else X


def _centred(weights: Floats | None, X: Matrix) -> Floats:
    """Rows whose cosine is their correlation, with these weights on the columns."""
    X = as_float64(X)
    X = X - X[:, [0 if weights is None else weights.argmax()]]  # a constant row becomes exactly 0
    X -= np.average(X, axis=1, weights=weights, keepdims=True)
    return X if weights is None else X * np.sqrt(weights)


def unit_vectors(X: Matrix) -> Floats:
    """Latitudes and longitudes, as points on the unit sphere."""
    if X.shape[1] != 2:
        raise ValueError(
            "The haversine metric needs two columns, latitude and longitude in radians. "
            f"X has {X.shape[1]}."
        )
    latitude, longitude = as_float64(X).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def _arc(chord: Floats) -> Floats:
    return 2 * np.arcsin(np.minimum(chord / 2, 1.0))


class Alphabets:
    """Numbers the symbols in each column of a table, or in each position of some strings."""

    def __init__(self, X: NDArray[Any]) -> None:
        self._codes = [
            {symbol: code for code, symbol in enumerate(dict.fromkeys(column))}
            for column in _columns(X)
        ]

    def encode(self, X: NDArray[Any]) -> Floats:
        """A symbol that the training rows lack differs from all of theirs."""
        columns = _columns(X)
        if len(columns) != len(self._codes):
            raise ValueError(
                f"The examples in X have {len(columns)} symbols, and those in training had "
                f"{len(self._codes)}. The Hamming distance needs equal lengths."
            )
        table = np.empty((len(X), len(columns)))
        for position, (codes, column) in enumerate(zip(self._codes, columns, strict=True)):
            table[:, position] = [codes.get(symbol, _UNSEEN) for symbol in column]
        return table


def _columns(X: NDArray[Any]) -> list[Any]:
    if X.ndim == 2:
        return X.T.tolist()
    for row, text in enumerate(X):
        if not isinstance(text, str | bytes) or not text:
            raise ValueError(
                "For the Hamming distance, X must be a table or a list of strings that are not "
                f"empty. Row {row} is {text!r}."
            )
        if len(text) != len(X[0]):
            raise ValueError(
                f"The Hamming distance needs strings of one length, and in X row 0 has {len(X[0])} "
                f"characters and row {row} has {len(text)}. Pad them, or use a string kernel such "
                "as skcourse.kernels.Spectrum as the metric."
            )
    return list(zip(*X, strict=True))


@dataclass(frozen=True)
class Metric:
    """Either the norm ‖(x − z) @ stretch‖_p, or a function for a metric that is no norm."""

    p: float = 2.0
    stretch: Floats | None = None
    distances: Distances | None = None
    on_sphere: bool = False  # whether `distances` are arcs between latitudes and longitudes

    @property
    def is_plain(self) -> bool:
        """Whether it treats all columns alike, so that each may have its own bandwidth."""
        return self.stretch is None and self.distances is None


def resolve_metric(name: str, parameters: Mapping[str, Any], dimension: int) -> Metric:
    if name not in NORMS and name not in _STRETCHED_NORMS:
        from sklearn.metrics import DistanceMetric  # slow to import, and seldom needed

        pairwise = DistanceMetric.get_metric(name, **parameters).pairwise
        # Some metrics on sets give 0 / 0 between two empty ones.
        return Metric(
            distances=lambda A, B: np.nan_to_num(pairwise(A, B), posinf=np.inf),
            on_sphere=name == "haversine",
        )
    given = _given(name, parameters, () if name in NORMS else METRICS[name])
    if name in NORMS:
        return Metric(NORMS[name])
    if name in ("minkowski", "p"):
        return _minkowski_norm(given, dimension)
    if len(given) != 1:
        wanted = " or ".join(map(repr, METRICS[name]))
        raise ValueError(f"metric={name!r} needs {wanted} in metric_params.")
    ((key, value),) = given.items()
    label = f"metric_params[{key!r}]"
    if name == "seuclidean":
        return Metric(stretch=np.diag(positive_vector(value, dimension, label) ** -0.5))
    if key == "V":
        return Metric(stretch=inverse_transpose(cholesky_factor(value, dimension, label)))
    return _quadratic_form(_numbers(value, (dimension, dimension), label), label)


def _quadratic_form(matrix: Floats, name: str) -> Metric:
    """The distance √(uᵀ M u), which depends on the symmetric part of M alone."""
    matrix = matrix / 2 + matrix.T / 2
    if (root := _root_if_definite(matrix)) is not None:
        return Metric(stretch=root)
    sizes, values, vectors = _balanced_eigenvectors(matrix)
    if values[0] < -1e-8 * values[-1]:
        raise ValueError(
            f"{name} must be positive semi-definite, or some squared distances are negative. If it "
            "is the inverse of a singular covariance, compute it with numpy.linalg.pinv."
        )
    return _seminorm(2.0, sizes * vectors * np.sqrt(np.maximum(values, 0.0)))


def _seminorm(p: float, stretch: Floats) -> Metric:
    """A singular `stretch` ignores some directions, so no constant gives a window unit mass."""

    def distances(A: Floats, B: Floats) -> Floats:
        return cdist((A - B[0]) @ stretch, (B - B[0]) @ stretch, "minkowski", p=p)

    return Metric(distances=distances)


def _minkowski_norm(given: Mapping[str, Any], dimension: int) -> Metric:
    p, weights = _power(given.get("p", 2.0)), _column_weights(given.get("w"), dimension)
    if weights is None:
        return Metric(p)
    stretch = np.diag(np.where(weights > 0, weights ** (1 / p), 0.0))
    return Metric(p, stretch) if weights.all() else _seminorm(p, stretch)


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


def _balanced_eigenvectors(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The roots of the diagonal, and the eigenvalues and eigenvectors once that is scaled to 1.

    The units of the columns then do not decide what counts as rounding.
    """
    sizes = np.sqrt(np.abs(matrix.diagonal()))[:, None]
    sizes[sizes == 0] = 1.0
    values, vectors = np.linalg.eigh((matrix / 2 + matrix.T / 2) / (sizes * sizes.T))
    return sizes, values, vectors
