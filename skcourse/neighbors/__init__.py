"""Classification and regression by the k nearest neighbours."""

from skcourse.density import KernelDensity
from skcourse.neighbors._classifier import KNeighborsClassifier
from skcourse.neighbors._regressor import KNeighborsRegressor

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "KernelDensity"]
