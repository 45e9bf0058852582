"""Kernel regression: a constant or a plane, fitted afresh around each query."""

from skcourse.smoothing._regressors import LocalLinearRegressor, NadarayaWatsonRegressor

__all__ = ["LocalLinearRegressor", "NadarayaWatsonRegressor"]
