"""What a density estimate must know of scikit-learn's metrics."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import linalg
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

    @property
    def is_plain(self) -> bool:
        """Whether it treats all columns alike, so that each may have its own bandwidth."""
        return self.stretch is None and self.distances is None


def resolve_metric(name: str, parameters: Mapping[str, Any], dimension: int) -> Metric:
    if name not in NORMS and name not in _PARAMETERS:
        pairwise = DistanceMetric.get_metric(name, **parameters).pairwise
        # Some metrics on sets give 0 / 0 between two empty ones.
        return Metric(distances=lambda A, B: np.nan_to_num(pairwise(A, B), posinf=np.inf))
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
    root = cholesky_factor(value, dimension, label)
    return Metric(stretch=root if key == "VI" else inverse_transpose(root))


def _minkowski(given: Mapping[str, Any], dimension: int) -> Metric:
    p = given.get("p", 2.0)
    if not (isinstance(p, Real) and float(p) >= 1):
        raise ValueError(f"metric_params['p'] must be a number ≥ 1. Got {p!r}.")
    if "w" not in given:
        return Metric(float(p))
    weights = positive_vector(given["w"], dimension, "metric_params['w']")
    return Metric(float(p), np.diag(weights ** (1 / float(p))))


def positive_vector(value: Any, dimension: int, name: str) -> Floats:
    vector = _numbers(value, (dimension,), name)
    if not np.all(vector > 0):
        raise ValueError(f"Every entry of {name} must be positive. Got {vector.min()}.")
    return vector


def cholesky_factor(value: Any, dimension: int, name: str) -> Floats:
    """The lower triangular L with L Lᵀ = `value`."""
    matrix = _numbers(value, (dimension, dimension), name)
    sizes = np.sqrt(np.abs(np.diag(matrix)))
    try:
        if np.all(np.abs(matrix - matrix.T) <= 1e-8 * np.outer(sizes, sizes)):
            root = np.linalg.cholesky(matrix).astype(np.float64)
            # Rounding lets some singular matrices through, with pivots near √ε.
            if np.all(np.diag(root) > 1e-7 * sizes):
                return root
    except np.linalg.LinAlgError:
        pass
    raise ValueError(
        f"As a matrix, {name} must be symmetric and positive definite. If it is the covariance of "
        "X, drop the columns that are constant or that depend on others."
    )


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
