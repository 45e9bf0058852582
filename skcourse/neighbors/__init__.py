"""Classification and regression by the k nearest neighbours."""

from typing import TYPE_CHECKING, Any

from skcourse.neighbors._classifier import KNeighborsClassifier
from skcourse.neighbors._regressor import KNeighborsRegressor

if TYPE_CHECKING:
    from skcourse.density import KernelDensity

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "KernelDensity"]


def __getattr__(name: str) -> Any:
    """`KernelDensity` is here because scikit-learn's is. Only its users pay for its import."""
    if name != "KernelDensity":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from skcourse.density import KernelDensity

    return KernelDensity


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
