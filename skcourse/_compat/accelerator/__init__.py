"""The accelerator: scikit-learn's classes stay in place, and the work inside them is ours.

Each part is a module here that replaces some functions of one module of scikit-learn. It is loaded
when that one is, so turning the accelerator on imports neither scikit-learn nor NumPy.
"""

from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from skcourse._compat.accelerator.patching import ACTIVE, WHEN, install, restore_all
from skcourse._compat.aliases import when_imported

# The module of scikit-learn that each part waits for.
PARTS = {
    "svm": "svm._base",
    "neighbors": "neighbors._classification",
    "density": "neighbors._kde",
    "networks": "neural_network._multilayer_perceptron",
    "kernel_pca": "decomposition._kernel_pca",
    "validation": "model_selection._search",
    "workers": "utils.parallel",
}

_of_ipython: list["Acceleration"] = []
_awaited: set[str] = set()


class Acceleration:
    """What `accelerate` returns. Leaving its ``with`` block, or calling `stop`, undoes it."""

    def stop(self) -> None:
        if self in ACTIVE:
            ACTIVE.remove(self)
        if not ACTIVE:
            restore_all()

    def __enter__(self) -> "Acceleration":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def accelerate() -> Acceleration:
    """From now on, let skcourse do the work inside scikit-learn's own estimators.

    This reaches every SVM, neighbour search, kernel density, network, kernel PCA and search,
    whenever it was imported or made, and whichever library uses it.

    Returns
    -------
    context manager
        At the end of its ``with`` block, or on its `stop`, scikit-learn is as it was.

    Examples
    --------
    >>> import skcourse
    >>> from sklearn.svm import SVC
    >>> with skcourse.accelerate():
    ...     model = SVC().fit([[0], [1]], [0, 1])
    >>> type(model) is SVC
    True
    """
    ACTIVE.append(acceleration := Acceleration())
    for part in PARTS.keys() - _awaited:
        _awaited.add(part)
        when_imported(f"sklearn.{PARTS[part]}", partial(_load, part))
    return acceleration


def is_accelerated() -> bool:
    """Return whether the accelerator is on.

    Examples
    --------
    >>> import skcourse
    >>> with skcourse.accelerate():
    ...     skcourse.is_accelerated()
    True
    """
    return bool(ACTIVE) and WHEN.get() != "never"


def load_ipython_extension(shell: Any) -> None:
    """What ``%load_ext skcourse`` calls."""
    _of_ipython.append(accelerate())


def unload_ipython_extension(shell: Any) -> None:
    """What ``%unload_ext skcourse`` calls."""
    while _of_ipython:
        _of_ipython.pop().stop()


def _load(part: str, module: ModuleType) -> None:
    _awaited.discard(part)
    if ACTIVE:
        install(import_module(f"{__name__}.{part}"))
