"""Multilayer perceptrons, trained by backpropagation."""

from skcourse.neural_network._classifier import MLPClassifier
from skcourse.neural_network._regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
