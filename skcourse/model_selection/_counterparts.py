"""Building an estimator's counterpart: the same model, with the other library's learners in it."""

from copy import deepcopy
from typing import Any

from sklearn.base import clone

from skcourse._compat.conversions.nested import Converter, parts_of
from skcourse._compat.conversions.parameters import conversion_of
from skcourse._compat.twins import OURS, PAIRS, THEIRS, Pair
from skcourse._utils.base import Estimator

_KERNEL = "kernel degree gamma coef0"
_SVC = f"C {_KERNEL} tol probability class_weight decision_function_shape break_ties random_state"
# Classes that do the same job by different methods.
_NEAREST = [
    Pair(
        "TikhonovRegressor",
        "linear_model.LinearRegression",
        "fit_intercept",
        our_settings={"alpha": 0},
        starts_from=THEIRS,
    ),
    Pair("TikhonovRegressorCV", "linear_model.RidgeCV", "alphas fit_intercept"),
    Pair("LMSRegressor", "linear_model.SGDRegressor", "fit_intercept random_state"),
    Pair(
        "LMSClassifier",
        "linear_model.SGDClassifier",
        "fit_intercept class_weight random_state",
        starts_from=OURS,
    ),
    Pair(
        "PerceptronClassifier",
        "linear_model.Perceptron",
        "fit_intercept max_iter shuffle class_weight random_state",
    ),
    Pair(
        "SVC",
        "svm.LinearSVC",
        "C class_weight",
        our_settings={"kernel": "linear"},
        starts_from=THEIRS,
    ),
    Pair(
        "SVR", "svm.LinearSVR", "C epsilon", our_settings={"kernel": "linear"}, starts_from=THEIRS
    ),
    Pair("IncrementalSVC", "svm.SVC", _SVC, starts_from=OURS),
    Pair("KernelPerceptronClassifier", "svm.SVC", _KERNEL, starts_from=OURS),
    Pair("KernelTikhonovClassifier", "svm.SVC", f"{_KERNEL} class_weight", starts_from=OURS),
    Pair(
        "MercerFeatures",
        "kernel_approximation.Nystroem",
        f"{_KERNEL} random_state",
        {"n_landmarks": "n_components"},
    ),
    Pair(
        "KernelKMeans",
        "cluster.KMeans",
        "n_clusters n_init max_iter random_state",
        starts_from=OURS,
    ),
    Pair("NadarayaWatsonRegressor", "neighbors.KNeighborsRegressor", starts_from=OURS),
    Pair("LocalLinearRegressor", "neighbors.KNeighborsRegressor", starts_from=OURS),
    Pair("HistogramDensity", "neighbors.KernelDensity", starts_from=OURS),
    Pair("KNeighborsDensity", "neighbors.KernelDensity", starts_from=OURS),
    Pair("DensityClassifier", "naive_bayes.GaussianNB", starts_from=OURS),
    Pair(
        "ID3Classifier",
        "tree.DecisionTreeClassifier",
        "max_depth",
        their_settings={"criterion": "entropy"},
        starts_from=OURS,
    ),
]
# Only a twin must be given all the options. Any other takes along those that it has.
_PAIRS = [
    *(pair._replace(is_exact=pair.shared is None) for pair in PAIRS),
    *(pair._replace(shared=pair.shared or "", is_exact=False) for pair in _NEAREST),
]


def library_of(estimator: Any) -> str:
    """skcourse's, if any of its learners is, or any among the candidates of a search."""
    parts = parts_of(estimator)
    learners = [part for part in parts if not hasattr(part, "cv")]
    has_swaps = any(conversion_of(type(part), THEIRS, _PAIRS) for part in learners)
    deciding = learners if has_swaps else parts
    return OURS if any(isinstance(part, Estimator) for part in deciding) else THEIRS


def counterpart(estimator: Any) -> Any:
    """An unfitted copy in which each part that has a counterpart is replaced by it."""
    source, classes = library_of(estimator), [type(part) for part in parts_of(estimator)]
    try:
        if source == THEIRS and not any(conversion_of(cls, source, _PAIRS) for cls in classes):
            names = ", ".join(dict.fromkeys(cls.__name__ for cls in classes))
            raise ValueError(f"skcourse has no counterpart of {names}.")
        return Converter(source, _PAIRS, is_strict=False).convert(deepcopy(clone(estimator)))
    except ValueError as error:
        raise ValueError(f"{error} Use compare, with an estimator of your choice.") from None
