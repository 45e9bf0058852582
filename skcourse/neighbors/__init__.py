"""Classification and regression by the k nearest neighbours."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from skcourse.neighbors._estimators import KNeighborsClassifier, KNeighborsRegressor

if TYPE_CHECKING:
    from skcourse.density import KernelDensity

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "KernelDensity"]


def __getattr__(name: str) -> Any:
    """`KernelDensity` is here because scikit-learn's is. Only its users pay for its import."""
    if name != "KernelDensity":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("skcourse.density").KernelDensity


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
