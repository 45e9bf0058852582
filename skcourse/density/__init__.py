"""Density estimation by windows, histograms and neighbours, and the classifier built on it."""

from skcourse.density._classifier import DensityClassifier
from skcourse.density._histogram import HistogramDensity
from skcourse.density._kernel_density import KernelDensity
from skcourse.density._neighbors import KNeighborsDensity

__all__ = ["DensityClassifier", "HistogramDensity", "KNeighborsDensity", "KernelDensity"]
