"""Building an estimator's counterpart: the same model, with the other library's learners in it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from inspect import signature
from typing import Any

from sklearn.base import clone

from skcourse._compat.twins import TWINS
from skcourse._utils.base import Estimator

OURS, THEIRS = "skcourse", "sklearn"
_CHANGE_NO_ANSWER = ("n_jobs", "verbose", "solver", "leave_one_out")
_GRIDS = ("param_grid", "param_distributions")


@dataclass(frozen=True)
class _Nearest:
    """Two classes that do the same job by different methods."""

    ours: str
    theirs: str
    shared: str = ""  # the parameters that mean the same in both
    renamed: Mapping[str, str] = field(default_factory=dict)  # from our name to theirs
    our_settings: Mapping[str, Any] = field(default_factory=dict)
    their_settings: Mapping[str, Any] = field(default_factory=dict)
    starts_from: str | None = None  # the library, if the pair holds in one direction only


_LINEAR, _KERNEL = "alpha fit_intercept", "kernel degree gamma coef0"
_SVC = f"C {_KERNEL} tol probability class_weight decision_function_shape break_ties random_state"
_SEARCH = "estimator param_grid scoring n_jobs refit cv pre_dispatch error_score return_train_score"
_NEAREST = [
    _Nearest("TikhonovRegressor", "linear_model.Ridge", _LINEAR),
    _Nearest(
        "TikhonovRegressor",
        "linear_model.LinearRegression",
        "fit_intercept",
        our_settings={"alpha": 0},
        starts_from=THEIRS,
    ),
    _Nearest("TikhonovClassifier", "linear_model.RidgeClassifier", f"{_LINEAR} class_weight"),
    _Nearest("TikhonovRegressorCV", "linear_model.RidgeCV", "alphas fit_intercept"),
    _Nearest("LMSRegressor", "linear_model.SGDRegressor", "fit_intercept random_state"),
    _Nearest(
        "LMSClassifier",
        "linear_model.SGDClassifier",
        "fit_intercept class_weight random_state",
        starts_from=OURS,
    ),
    _Nearest(
        "PerceptronClassifier",
        "linear_model.Perceptron",
        "fit_intercept max_iter shuffle class_weight random_state",
    ),
    _Nearest(
        "SVC",
        "svm.LinearSVC",
        "C class_weight",
        our_settings={"kernel": "linear"},
        starts_from=THEIRS,
    ),
    _Nearest(
        "SVR", "svm.LinearSVR", "C epsilon", our_settings={"kernel": "linear"}, starts_from=THEIRS
    ),
    _Nearest("IncrementalSVC", "svm.SVC", _SVC, starts_from=OURS),
    _Nearest("KernelPerceptronClassifier", "svm.SVC", _KERNEL, starts_from=OURS),
    _Nearest("KernelTikhonovClassifier", "svm.SVC", f"{_KERNEL} class_weight", starts_from=OURS),
    _Nearest(
        "KernelTikhonovRegressor",
        "kernel_ridge.KernelRidge",
        f"alpha {_KERNEL}",
        our_settings={"fit_intercept": False, "leave_one_out": False},
    ),
    _Nearest(
        "MercerFeatures",
        "kernel_approximation.Nystroem",
        f"{_KERNEL} random_state",
        {"n_landmarks": "n_components"},
    ),
    _Nearest(
        "KernelKMeans",
        "cluster.KMeans",
        "n_clusters n_init max_iter random_state",
        starts_from=OURS,
    ),
    _Nearest("NadarayaWatsonRegressor", "neighbors.KNeighborsRegressor", starts_from=OURS),
    _Nearest("LocalLinearRegressor", "neighbors.KNeighborsRegressor", starts_from=OURS),
    _Nearest("HistogramDensity", "neighbors.KernelDensity", starts_from=OURS),
    _Nearest("KNeighborsDensity", "neighbors.KernelDensity", starts_from=OURS),
    _Nearest("DensityClassifier", "naive_bayes.GaussianNB", starts_from=OURS),
    _Nearest(
        "ID3Classifier",
        "tree.DecisionTreeClassifier",
        "max_depth",
        their_settings={"criterion": "entropy"},
        starts_from=OURS,
    ),
    _Nearest("PathSearchCV", "model_selection.GridSearchCV", _SEARCH, starts_from=OURS),
]


def library_of(estimator: Any) -> str:
    """skcourse's, if any of its learners is, or any among the candidates of a search."""
    parts = [part for part in _walk(estimator) if hasattr(part, "fit")]
    learners = [part for part in parts if not hasattr(part, "cv")]
    has_swaps = any(_pairing(type(part), THEIRS) for part in learners)
    deciding = learners if has_swaps else parts
    return OURS if any(isinstance(part, Estimator) for part in deciding) else THEIRS


def counterpart(estimator: Any) -> Any:
    """An unfitted copy in which each part that has a counterpart is replaced by it."""
    source = library_of(estimator)
    parts = [type(part) for part in _walk(estimator) if hasattr(part, "fit")]
    if source == THEIRS and not any(_pairing(cls, source) for cls in parts):
        names = ", ".join(dict.fromkeys(cls.__name__ for cls in parts))
        raise ValueError(
            f"skcourse has no counterpart of {names}. Use compare, with an estimator of your "
            "choice."
        )
    return _translate(clone(estimator), source)


def _walk(value: Any) -> list[Any]:
    if _is_estimator(value):
        return [value, *_walk(value.get_params(deep=False))]
    members = (
        value.values() if isinstance(value, dict) else value if type(value) in (list, tuple) else ()
    )
    return [part for member in members for part in _walk(member)]


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and hasattr(value, "fit") and not isinstance(value, type)


def _find(library: str, path: str) -> Any:
    module, _, name = f"{library}.{path}".rpartition(".")
    return getattr(import_module(module), name)


def _pairing(cls: type, source: str) -> tuple[Any, dict[str, str] | None, Mapping[str, Any]] | None:
    """The other class, its names for the parameters that carry over, and its fixed settings.

    The names are None for a twin.
    """
    if cls.__module__.partition(".")[0] != source:
        return None
    for module, names in TWINS.items():
        if cls.__name__ in names:
            return _find(THEIRS if source == OURS else OURS, f"{module}.{cls.__name__}"), None, {}
    for pair in _NEAREST:
        own = pair.ours if source == OURS else pair.theirs.partition(".")[2]
        if own == cls.__name__ and pair.starts_from in (source, None):
            carried = {**{name: name for name in pair.shared.split()}, **pair.renamed}
            if source == OURS:
                return _find(THEIRS, pair.theirs), carried, pair.their_settings
            return _find(OURS, pair.ours), {b: a for a, b in carried.items()}, pair.our_settings
    return None


def _translate(value: Any, source: str) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_translate(member, source) for member in value)
    if type(value) is dict:
        return {key: _translate(member, source) for key, member in value.items()}
    if not _is_estimator(value):
        return value
    own = value.get_params(deep=False)
    parameters = _translate(own, source)
    for name in set(_GRIDS) & parameters.keys():
        grids = zip(_listed(own[name]), _listed(parameters[name]), strict=True)
        parameters[name] = [_renamed(value.estimator, old, new, source) for old, new in grids]
    if (pairing := _pairing(type(value), source)) is None:
        if source == OURS and isinstance(value, Estimator):
            raise ValueError(
                f"scikit-learn has no counterpart of {type(value).__name__}. Use compare, with an "
                "estimator of your choice."
            )
        return type(value)(**parameters)
    other, names, settings = pairing
    if names is None:
        return other(**_for_twin(value, other, parameters))
    carried = {new: parameters[old] for old, new in names.items()}
    if carried.get("probability") is False:
        del carried["probability"]  # scikit-learn 1.9 warns if it is given at all
    return other(**_kernel_defaults(other, carried), **settings)


def _listed(grids: Any) -> list[Any]:
    return [grids] if isinstance(grids, Mapping) else list(grids)


def _for_twin(model: Any, other: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    defaults, known = signature(type(model)).parameters, signature(other).parameters
    changed = {
        name: value
        for name, value in parameters.items()
        if repr(value) != repr(defaults[name].default)
    }
    if extras := sorted(changed.keys() - known.keys() - set(_CHANGE_NO_ANSWER)):
        raise ValueError(
            f"scikit-learn's {other.__name__} has no counterpart of {', '.join(extras)}. Leave "
            "that at its default, or use compare with an estimator of your choice."
        )
    return {name: value for name, value in changed.items() if name in known}


def _kernel_defaults(other: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    """scikit-learn's kernel methods other than the SVMs write None for gamma = 1 / n_features."""
    if "gamma" not in parameters or other.__name__ == "SVC":
        return parameters
    if not issubclass(other, Estimator):
        return {**parameters, "gamma": None} if isinstance(parameters["gamma"], str) else parameters
    defaults = {"gamma": "auto", "degree": 3, "coef0": 1}
    return {**parameters, **{k: v for k, v in defaults.items() if parameters[k] is None}}


def _renamed(
    estimator: Any, old: Mapping[str, Any], new: Mapping[str, Any], source: str
) -> dict[str, Any]:
    """A grid under the names that the counterpart of `estimator` has for its parameters."""
    parts, grid = {"": estimator, **estimator.get_params()}, {}
    for key, values in new.items():
        path, separator, name = key.rpartition("__")
        for owner in old.get(path) or [parts.get(path)]:
            if pairing := _pairing(type(owner), source):
                other, names, _ = pairing
                names = names if names is not None else {n: n for n in signature(other).parameters}
                if name not in names:
                    raise ValueError(
                        f"The search varies {key}, which has no counterpart in {other.__name__}. "
                        "Use compare, with a search of your own for each library."
                    )
                key = path + separator + names[name]
        grid[key] = values
    return grid
