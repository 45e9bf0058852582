from . import (
    concept as concept,
    datasets as datasets,
    density as density,
    exceptions as exceptions,
    kernel_methods as kernel_methods,
    kernels as kernels,
    linear_model as linear_model,
    model_selection as model_selection,
    neighbors as neighbors,
    neural_network as neural_network,
    plotting as plotting,
    smoothing as smoothing,
    svm as svm,
    textbook as textbook,
    theory as theory,
)
from .concept import (
    CandidateElimination as CandidateElimination,
    FindS as FindS,
    ID3Classifier as ID3Classifier,
    ListThenEliminate as ListThenEliminate,
    RoteLearner as RoteLearner,
)
from .density import (
    DensityClassifier as DensityClassifier,
    HistogramDensity as HistogramDensity,
    KernelDensity as KernelDensity,
    KNeighborsDensity as KNeighborsDensity,
)
from .kernel_methods import (
    KernelPerceptronClassifier as KernelPerceptronClassifier,
    KernelTikhonovRegressor as KernelTikhonovRegressor,
    MercerFeatures as MercerFeatures,
)
from .linear_model import (
    BasisExpansion as BasisExpansion,
    LMSClassifier as LMSClassifier,
    LMSRegressor as LMSRegressor,
    PerceptronClassifier as PerceptronClassifier,
    TikhonovClassifier as TikhonovClassifier,
    TikhonovRegressor as TikhonovRegressor,
    TikhonovRegressorCV as TikhonovRegressorCV,
)
from .model_selection import (
    CoarseToFineSearchCV as CoarseToFineSearchCV,
    CoordinateSearchCV as CoordinateSearchCV,
    MultiStartClassifier as MultiStartClassifier,
    MultiStartRegressor as MultiStartRegressor,
    PathSearchCV as PathSearchCV,
)
from .neighbors import (
    KNeighborsClassifier as KNeighborsClassifier,
    KNeighborsRegressor as KNeighborsRegressor,
)
from .neural_network import MLPClassifier as MLPClassifier, MLPRegressor as MLPRegressor
from .smoothing import (
    LocalLinearRegressor as LocalLinearRegressor,
    NadarayaWatsonRegressor as NadarayaWatsonRegressor,
)
from .svm import SVC as SVC, SVR as SVR
from .theory import StructuralRiskMinimizer as StructuralRiskMinimizer

__version__: str
