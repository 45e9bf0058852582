from ._cca import KernelCCA as KernelCCA
from ._kmeans import KernelKMeans as KernelKMeans
from ._mercer import MercerFeatures as MercerFeatures
from ._pca import KernelPCA as KernelPCA
from ._perceptron import KernelPerceptronClassifier as KernelPerceptronClassifier
from ._tikhonov import (
    KernelTikhonovClassifier as KernelTikhonovClassifier,
    KernelTikhonovRegressor as KernelTikhonovRegressor,
)
