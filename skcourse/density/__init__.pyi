from ._classifier import DensityClassifier as DensityClassifier
from ._conditional import ConditionalDensity as ConditionalDensity
from ._histogram import HistogramDensity as HistogramDensity
from ._kernel_density import KernelDensity as KernelDensity
from ._neighbors import KNeighborsDensity as KNeighborsDensity
