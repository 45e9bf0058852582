"""What a density estimate must know of scikit-learn's metrics."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric
from sklearn.neighbors import BallTree

from skcourse._core.types import Floats
from skcourse._windows import NORMS
from skcourse._windows.sums import Distances

METRICS = tuple(BallTree.valid_metrics)

_PARAMETERS = {
    "minkowski": {"p", "w"},
    "p": {"p", "w"},
    "seuclidean": {"V"},
    "mahalanobis": {"V", "VI"},
}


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
    if name not in NORMS and name not in _PARAMETERS:
        pairwise = DistanceMetric.get_metric(name, **parameters).pairwise
        # Some metrics on sets give 0 / 0 between two empty ones.
        return Metric(
            distances=lambda A, B: np.nan_to_num(pairwise(A, B), posinf=np.inf),
            on_sphere=name == "haversine",
        )
    given = {key: value for key, value in parameters.items() if value is not None}
    if unknown := sorted(set(given) - _PARAMETERS.get(name, set())):
        raise ValueError(f"metric_params holds {unknown}, which metric={name!r} does not take.")
    if name in NORMS:
        return Metric(NORMS[name])
    if name in ("minkowski", "p"):
        return _minkowski(given, dimension)
    if len(given) != 1:
        wanted = " or ".join(map(repr, sorted(_PARAMETERS[name])))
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
    # With a unit diagonal, the units of the columns do not decide what counts as rounding.
    sizes = np.sqrt(np.abs(np.diag(matrix)))
    sizes[sizes == 0] = 1.0
    values, vectors = np.linalg.eigh(matrix / np.outer(sizes, sizes))
    if values[0] < -1e-8 * values[-1]:
        raise ValueError(
            f"{name} must be positive semi-definite, or some squared distances are negative. If it "
            "is the inverse of a singular covariance, compute it with numpy.linalg.pinv."
        )
    return _seminorm(2.0, sizes[:, None] * vectors * np.sqrt(np.maximum(values, 0.0)))


def _seminorm(p: float, stretch: Floats) -> Metric:
    """A singular `stretch` ignores some directions, so no constant gives a window unit mass."""

    def distances(A: Floats, B: Floats) -> Floats:
        return cdist((A - B[0]) @ stretch, (B - B[0]) @ stretch, "minkowski", p=p)

    return Metric(distances=distances)


def _minkowski(given: Mapping[str, Any], dimension: int) -> Metric:
    p = given.get("p", 2.0)
    if not (isinstance(p, Real) and float(p) > 0):
        raise ValueError(f"metric_params['p'] must be a number > 0. Got {p!r}.")
    if "w" not in given:
        return Metric(float(p))
    weights = _numbers(given["w"], (dimension,), "metric_params['w']")
    if weights.min() < 0:
        raise ValueError(f"No entry of metric_params['w'] may be negative. Got {weights.min()}.")
    stretch = np.diag(np.where(weights > 0, weights ** (1 / float(p)), 0.0))
    return Metric(float(p), stretch) if weights.all() else _seminorm(float(p), stretch)


def positive_vector(value: Any, dimension: int, name: str) -> Floats:
    vector = _numbers(value, (dimension,), name)
    if not np.all(vector > 0):
        raise ValueError(f"Every entry of {name} must be positive. Got {vector.min()}.")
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
        raise ValueError(f"{name} has shape {array.shape}, and the columns of X need {shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"Every entry of {name} must be finite.")
    return array
