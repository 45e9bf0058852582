"""Support vector machines, with soft or hard margins and any kernel."""

from skcourse.svm._classifier import SVC
from skcourse.svm._regressor import SVR

__all__ = ["SVC", "SVR"]
