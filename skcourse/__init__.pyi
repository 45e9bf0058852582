from . import (
    concept as concept,
    datasets as datasets,
    decomposition as decomposition,
    density as density,
    exceptions as exceptions,
    kernel_methods as kernel_methods,
    kernels as kernels,
    linear_model as linear_model,
    metrics as metrics,
    model_selection as model_selection,
    neighbors as neighbors,
    neural_network as neural_network,
    onnx as onnx,
    plotting as plotting,
    smoothing as smoothing,
    svm as svm,
    textbook as textbook,
    theory as theory,
)
from ._compat.accelerator import (
    accelerate as accelerate,
    is_accelerated as is_accelerated,
    load_ipython_extension as load_ipython_extension,
    unload_ipython_extension as unload_ipython_extension,
)
from ._compat.conversions import from_sklearn as from_sklearn, to_sklearn as to_sklearn
from .concept import (
    CandidateElimination as CandidateElimination,
    FindS as FindS,
    ID3Classifier as ID3Classifier,
    ListThenEliminate as ListThenEliminate,
    RoteLearner as RoteLearner,
)
from .density import (
    ConditionalDensity as ConditionalDensity,
    DensityClassifier as DensityClassifier,
    HistogramDensity as HistogramDensity,
    KernelDensity as KernelDensity,
    KNeighborsDensity as KNeighborsDensity,
)
from .kernel_methods import (
    KernelCCA as KernelCCA,
    KernelKMeans as KernelKMeans,
    KernelPCA as KernelPCA,
    KernelPerceptronClassifier as KernelPerceptronClassifier,
    KernelTikhonovClassifier as KernelTikhonovClassifier,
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
    GridSearchCV as GridSearchCV,
    HalvingGridSearchCV as HalvingGridSearchCV,
    HalvingRandomSearchCV as HalvingRandomSearchCV,
    MultiStartClassifier as MultiStartClassifier,
    MultiStartRegressor as MultiStartRegressor,
    PathSearchCV as PathSearchCV,
    RandomizedSearchCV as RandomizedSearchCV,
)
from .neighbors import (
    KNeighborsClassifier as KNeighborsClassifier,
    KNeighborsRegressor as KNeighborsRegressor,
    NearestNeighbors as NearestNeighbors,
)
from .neural_network import MLPClassifier as MLPClassifier, MLPRegressor as MLPRegressor
from .smoothing import (
    LocalLinearRegressor as LocalLinearRegressor,
    NadarayaWatsonRegressor as NadarayaWatsonRegressor,
)
from .svm import (
    SVC as SVC,
    SVR as SVR,
    IncrementalSVC as IncrementalSVC,
    OneClassSVM as OneClassSVM,
    RankSVM as RankSVM,
)
from .theory import StructuralRiskMinimizer as StructuralRiskMinimizer

__version__: str

def __getattr__(name: str) -> object: ...
