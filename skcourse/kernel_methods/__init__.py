"""Learning methods other than the SVM that work with any kernel."""

from skcourse.kernel_methods._mercer import MercerFeatures
from skcourse.kernel_methods._perceptron import KernelPerceptronClassifier
from skcourse.kernel_methods._tikhonov import KernelTikhonovRegressor

__all__ = ["KernelPerceptronClassifier", "KernelTikhonovRegressor", "MercerFeatures"]
