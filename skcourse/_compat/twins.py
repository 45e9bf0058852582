"""The table of twins: the classes that stand in for scikit-learn's of the same name.

An entry here is all that makes a class a twin. The import aliases, `isinstance`, the conversions,
`compare_with_sklearn` and the tests of the rules read it.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

OURS, THEIRS = "skcourse", "sklearn"

# By the module in which both libraries offer them.
TWINS = {
    "svm": ("SVC", "SVR", "OneClassSVM"),
    "neighbors": (
        "KNeighborsClassifier",
        "KNeighborsRegressor",
        "NearestNeighbors",
        "KernelDensity",
    ),
    "neural_network": ("MLPClassifier", "MLPRegressor"),
    "model_selection": (
        "GridSearchCV",
        "RandomizedSearchCV",
        "HalvingGridSearchCV",
        "HalvingRandomSearchCV",
    ),
    "decomposition": ("KernelPCA",),
}

# The family of each twin that belongs to another one here.
ELSEWHERE = {"KernelDensity": "density", "KernelPCA": "kernel_methods"}

_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Pair(NamedTuple):
    """A class of each library, and how their parameters correspond."""

    ours: str
    theirs: str  # with its module
    shared: str | None = None  # the parameters that carry over; by default all that both have
    renamed: Mapping[str, str] = _NOTHING  # from our name to theirs
    our_settings: Mapping[str, Any] = _NOTHING  # what it takes to pose the other's problem
    their_settings: Mapping[str, Any] = _NOTHING
    starts_from: str | None = None  # the library, if the pair holds in one direction only
    is_exact: bool = True  # so that a parameter which does not carry over must be at its default


# The twins, and the classes that pose the same problem under another name.
PAIRS = (
    *(Pair(name, f"{module}.{name}") for module, names in TWINS.items() for name in names),
    Pair("PathSearchCV", "model_selection.GridSearchCV", starts_from=OURS),
    Pair("TikhonovRegressor", "linear_model.Ridge", "alpha fit_intercept"),
    Pair("TikhonovClassifier", "linear_model.RidgeClassifier", "alpha fit_intercept class_weight"),
    Pair(
        "KernelTikhonovRegressor",
        "kernel_ridge.KernelRidge",
        "alpha kernel degree gamma coef0",
        our_settings={"fit_intercept": False, "leave_one_out": False},
    ),
)


def module_of_twin(name: str) -> str | None:
    return next((module for module, names in TWINS.items() if name in names), None)
