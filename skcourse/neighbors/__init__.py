"""The nearest neighbours of a row, and classification and regression by them."""

from typing import TYPE_CHECKING

from skcourse._compat.aliases import with_sklearn_names
from skcourse.neighbors._estimators import KNeighborsClassifier, KNeighborsRegressor
from skcourse.neighbors._unsupervised import NearestNeighbors

if TYPE_CHECKING:
    from skcourse.density import KernelDensity

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "KernelDensity", "NearestNeighbors"]


# `KernelDensity` is here because scikit-learn's is. Only its users pay for its import.
__getattr__ = with_sklearn_names(__name__)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
