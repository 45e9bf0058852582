from ._base import (
    Constant as Constant,
    Kernel as Kernel,
    Power as Power,
    Product as Product,
    Scaled as Scaled,
    Sum as Sum,
)
from ._diagnose import Diagnosis as Diagnosis, diagnose as diagnose
from ._fisher import Fisher as Fisher
from ._functional import (
    Agreement as Agreement,
    Mapped as Mapped,
    Normalized as Normalized,
    Rescaled as Rescaled,
)
from ._graphs import WeisfeilerLehman as WeisfeilerLehman
from ._parts import (
    Convolution as Convolution,
    DirectSum as DirectSum,
    TensorProduct as TensorProduct,
    ZeroExtension as ZeroExtension,
)
from ._semantic import Semantic as Semantic
from ._sets import Subsets as Subsets
from ._strings import Spectrum as Spectrum, Subsequence as Subsequence
from ._trees import SubsetTree as SubsetTree
from ._vectors import (
    RBF as RBF,
    Bilinear as Bilinear,
    InverseMultiquadric as InverseMultiquadric,
    Linear as Linear,
    Polynomial as Polynomial,
    Sigmoid as Sigmoid,
)
