"""Linear models: least squares in closed form or by descent, the perceptron, basis functions."""

from skcourse.linear_model._basis import BasisExpansion
from skcourse.linear_model._lms_classifier import LMSClassifier
from skcourse.linear_model._lms_regressor import LMSRegressor
from skcourse.linear_model._perceptron import PerceptronClassifier
from skcourse.linear_model._tikhonov import TikhonovClassifier, TikhonovRegressor
from skcourse.linear_model._tikhonov_cv import TikhonovRegressorCV

__all__ = [
    "BasisExpansion",
    "LMSClassifier",
    "LMSRegressor",
    "PerceptronClassifier",
    "TikhonovClassifier",
    "TikhonovRegressor",
    "TikhonovRegressorCV",
]
