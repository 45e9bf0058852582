"""Support vector machines, with soft or hard margins and any kernel."""

from skcourse.svm._svc import SVC
from skcourse.svm._svr import SVR

__all__ = ["SVC", "SVR"]
