"""The classic machine-learning algorithms as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skcourse.concept import (
        CandidateElimination,
        FindS,
        ID3Classifier,
        ListThenEliminate,
        RoteLearner,
    )
    from skcourse.density import (
        DensityClassifier,
        HistogramDensity,
        KernelDensity,
        KNeighborsDensity,
    )
    from skcourse.kernel_methods import (
        KernelPerceptronClassifier,
        KernelTikhonovRegressor,
        MercerFeatures,
    )
    from skcourse.linear_model import (
        BasisExpansion,
        LMSClassifier,
        LMSRegressor,
        PerceptronClassifier,
        TikhonovClassifier,
        TikhonovRegressor,
        TikhonovRegressorCV,
    )
    from skcourse.model_selection import (
        CoarseToFineSearchCV,
        CoordinateSearchCV,
        MultiStartClassifier,
        MultiStartRegressor,
        PathSearchCV,
    )
    from skcourse.neighbors import KNeighborsClassifier, KNeighborsRegressor
    from skcourse.neural_network import MLPClassifier, MLPRegressor
    from skcourse.smoothing import LocalLinearRegressor, NadarayaWatsonRegressor
    from skcourse.svm import SVC, SVR
    from skcourse.theory import StructuralRiskMinimizer

__version__ = "0.1.0"
__all__ = [
    "SVC",
    "SVR",
    "BasisExpansion",
    "CandidateElimination",
    "CoarseToFineSearchCV",
    "CoordinateSearchCV",
    "DensityClassifier",
    "FindS",
    "HistogramDensity",
    "ID3Classifier",
    "KNeighborsClassifier",
    "KNeighborsDensity",
    "KNeighborsRegressor",
    "KernelDensity",
    "KernelPerceptronClassifier",
    "KernelTikhonovRegressor",
    "LMSClassifier",
    "LMSRegressor",
    "ListThenEliminate",
    "LocalLinearRegressor",
    "MLPClassifier",
    "MLPRegressor",
    "MercerFeatures",
    "MultiStartClassifier",
    "MultiStartRegressor",
    "NadarayaWatsonRegressor",
    "PathSearchCV",
    "PerceptronClassifier",
    "RoteLearner",
    "StructuralRiskMinimizer",
    "TikhonovClassifier",
    "TikhonovRegressor",
    "TikhonovRegressorCV",
]

# Each public module, with the estimators that it lends to this namespace on first use.
_MODULES: dict[str, tuple[str, ...]] = {
    "concept": (
        "CandidateElimination",
        "FindS",
        "ID3Classifier",
        "ListThenEliminate",
        "RoteLearner",
    ),
    "datasets": (),
    "density": ("DensityClassifier", "HistogramDensity", "KNeighborsDensity", "KernelDensity"),
    "exceptions": (),
    "kernel_methods": ("KernelPerceptronClassifier", "KernelTikhonovRegressor", "MercerFeatures"),
    "kernels": (),
    "linear_model": (
        "BasisExpansion",
        "LMSClassifier",
        "LMSRegressor",
        "PerceptronClassifier",
        "TikhonovClassifier",
        "TikhonovRegressor",
        "TikhonovRegressorCV",
    ),
    "model_selection": (
        "CoarseToFineSearchCV",
        "CoordinateSearchCV",
        "MultiStartClassifier",
        "MultiStartRegressor",
        "PathSearchCV",
    ),
    "neighbors": ("KNeighborsClassifier", "KNeighborsRegressor"),
    "neural_network": ("MLPClassifier", "MLPRegressor"),
    "plotting": (),
    "smoothing": ("LocalLinearRegressor", "NadarayaWatsonRegressor"),
    "svm": ("SVC", "SVR"),
    "theory": ("StructuralRiskMinimizer",),
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    for module, estimators in _MODULES.items():
        if name in estimators:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_MODULES, "__version__"])
