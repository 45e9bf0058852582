"""The classic machine-learning algorithms as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skcourse.svm import SVC, SVR

__version__ = "0.1.0"
__all__ = ["SVC", "SVR"]

# Each public module, with the estimators that it lends to this namespace on first use.
_MODULES = {
    "exceptions": (),
    "kernels": (),
    "svm": ("SVC", "SVR"),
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
