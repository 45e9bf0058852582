"""Multilayer perceptrons, trained by backpropagation."""

from skcourse._compat.aliases import with_sklearn_names
from skcourse.neural_network._classifier import MLPClassifier
from skcourse.neural_network._regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
__getattr__ = with_sklearn_names(__name__)
