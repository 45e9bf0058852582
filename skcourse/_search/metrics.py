"""From a metric and its parameters to the index that serves it."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from skcourse._core.inputs import check_vectors
from skcourse._core.pairwise import as_float64
from skcourse._core.rows import count_rows, dense_if_cheaper, take_rows
from skcourse._core.threads import checkpoint, slices
from skcourse._core.types import Floats, Matrix, Rows
from skcourse._search.dense import CosineIndex, Method, MinkowskiIndex, NanEuclideanIndex
from skcourse._search.general import FunctionIndex, KernelIndex, KernelValues
from skcourse._search.index import STEPS_BETWEEN_CHECKS, Converted, Index
from skcourse._search.merged import MergedIndex, has_many_copies
from skcourse._search.sparse import SparseCosineIndex, SparseMinkowskiIndex
from skcourse._search.symbols import Alphabets

POWERS = {
    **dict.fromkeys(["euclidean", "l2", "minkowski", "p"], 2.0),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], 1.0),
    **dict.fromkeys(["chebyshev", "infinity"], np.inf),
}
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
    if isinstance(metric, KernelValues):
        return _by_kernel(X, metric, method)
    if hasattr(metric, "pairwise"):
        return FunctionIndex(X, metric.pairwise)
    if callable(metric):
        return FunctionIndex(X, partial(_pair_by_pair, partial(metric, **parameters)))
    given = {name for name, value in parameters.items() if value is not None}
    if unknown := sorted(given - set(METRICS[metric])):
        taken = ", ".join(METRICS[metric]) or "none"
        raise ValueError(f"metric_params holds {unknown}, and {metric!r} takes {taken}.")
    if sparse.issparse(X) and (metric not in SPARSE_METRICS or parameters.get("w") is not None):
        raise ValueError(
            f"With sparse X, the metric must be one of {SPARSE_METRICS}, without weights. "
            f"For {metric!r} as given, use X.toarray()."
        )
    build = partial(_by_name, name=metric, parameters=parameters, method=method)
    X = dense_if_cheaper(X)
    return MergedIndex(X, build) if has_many_copies(X) else build(X)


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
            return _minkowski(X, 2, method, 1 / _variances(parameters.get("V"), X.shape[1]))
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
            return Converted(MinkowskiIndex(_on_sphere(X), 2, method), _on_sphere, _arc)
    whiten = partial(_whitened, X[0], _whitening(parameters, X.shape[1]))
    return Converted(MinkowskiIndex(whiten(X), 2, method), whiten)


def _minkowski(X: Matrix, p: Any, method: Method, weights: Floats | None = None) -> Index:
    if not (isinstance(p, Real) and float(p) > 0):
        raise ValueError(f"The Minkowski metric needs a number p > 0. Got p={p!r}.")
    if sparse.issparse(X):
        return SparseMinkowskiIndex(X, float(p))
    if weights is None or weights.all():
        return MinkowskiIndex(X, float(p), method, weights)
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


def _numbers(value: Any, name: str, shape: tuple[int, ...]) -> Floats:
    try:
        array = np.array(value, dtype=np.float64)
    except (ValueError, TypeError):
        array = np.empty(0)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(
            f"For this metric and X, metric_params[{name!r}] must hold finite numbers in shape "
            f"{shape}. Got {value!r}."
        )
    return array


def _column_weights(value: Any, width: int) -> Floats | None:
    if value is None:
        return None
    weights = _numbers(value, "w", (width,))
    if weights.min() < 0 or not weights.any():
        raise ValueError("The weights in metric_params['w'] must be ≥ 0, and not all 0.")
    return weights


def _variances(value: Any, width: int) -> Floats:
    variances = _numbers(value, "V", (width,))
    if variances.min() <= 0:
        raise ValueError("The variances in metric_params['V'] must be > 0. Drop constant columns.")
    return variances


def _whitening(parameters: dict[str, Any], width: int) -> Floats:
    """A matrix W with WWᵀ = V⁻¹, which turns the Mahalanobis distance into the Euclidean."""
    name = "V" if parameters.get("VI") is None and "V" in parameters else "VI"
    matrix = _numbers(parameters.get(name), name, (width, width))
    # On a unit diagonal, columns of very different sizes do not make the matrix look singular.
    sizes = np.sqrt(np.abs(matrix.diagonal()))
    sizes[sizes == 0] = 1.0
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2 / np.outer(sizes, sizes))
    if name == "VI" and values[0] >= -1e-8:
        return sizes[:, None] * vectors * np.sqrt(values.clip(min=0))
    if name == "V" and values[0] > 1e-14:
        return vectors / np.sqrt(values) / sizes[:, None]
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


def _on_sphere(X: Matrix) -> Floats:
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
