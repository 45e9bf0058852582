"""The nearest neighbours of a row, and classification and regression by them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from skcourse._namesakes import with_sklearn_names
from skcourse.neighbors._estimators import KNeighborsClassifier, KNeighborsRegressor
from skcourse.neighbors._unsupervised import NearestNeighbors

if TYPE_CHECKING:
    from skcourse.density import KernelDensity

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "KernelDensity", "NearestNeighbors"]


def _density(name: str) -> Any:
    """`KernelDensity` is here because scikit-learn's is. Only its users pay for its import."""
    return getattr(import_module("skcourse.density"), name)


__getattr__ = with_sklearn_names(__name__, _density)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
