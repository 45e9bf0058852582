"""Linear models: least squares in closed form and by descent, the perceptron, and basis functions."""

from skcourse.linear_model._tikhonov import TikhonovClassifier, TikhonovRegressor
from skcourse.linear_model._tikhonov_cv import TikhonovRegressorCV

__all__ = ["TikhonovClassifier", "TikhonovRegressor", "TikhonovRegressorCV"]
