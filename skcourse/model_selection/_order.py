"""When fits may leave scikit-learn's order: only where nobody could tell that they had."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from skcourse._utils.base import Estimator, offers
from skcourse.model_selection._folds import Fold, Wrapper

# Their code remembers nothing from one fit to the next, NumPy's global generator apart.
_LIBRARIES = ("skcourse.", "sklearn.", "numpy.", "scipy.", "builtins.")


class GeneratorMoved(Exception):
    """Something drew from NumPy's global generator, so the order of the fits matters."""


class GlobalGenerator:
    """The state of NumPy's global generator at one moment."""

    def __init__(self) -> None:
        self._state = _state(np.random)

    def has_moved(self) -> bool:
        return not _is_equal(self._state, GlobalGenerator()._state)

    def rewind(self) -> None:
        np.random.set_state(self._state)  # noqa: NPY002

    @contextmanager
    def undoing_draws(self) -> Iterator[None]:
        """Leave the block at `GeneratorMoved`, with the generator back where it was."""
        try:
            yield
        except GeneratorMoved:
            self.rewind()


def with_generators(folds: Iterable[Fold], estimator: Any) -> list[Fold]:
    """List the folds. Their splitter may draw from a `RandomState` that the estimator holds too.

    Each fit must then start from the state after its own split, so each fold keeps a copy.
    """
    parameters = estimator.get_params().items()
    held = {name: value for name, value in parameters if isinstance(value, np.random.RandomState)}
    pairs = [(fold, deepcopy(held)) for fold in folds]
    if all(_is_equal(_state(held[name]), _state(first)) for name, first in pairs[0][1].items()):
        return [fold for fold, _ in pairs]
    return [replace(fold, generators=copies) for fold, copies in pairs]


def _state(generator: Any) -> Any:
    return generator.get_state(legacy=False)


def _is_equal(one: Any, other: Any) -> bool:
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(_is_equal(one[key], other[key]) for key in one)
    return bool(np.all(one == other))


def needs_order(value: Any) -> bool:
    """Whether it holds the user's own code, or a part that prints, caches or has callbacks."""
    if isinstance(value, list | tuple | dict):
        return any(map(needs_order, value.values() if isinstance(value, dict) else value))
    if not hasattr(value, "fit") or isinstance(value, type):
        return callable(value) and not _is_from_library(value)
    if not (_is_from_library(type(value)) or _has_own_path(value)) or _reports_fits(value):
        return True
    parameters = list(value.get_params(deep=False).values())
    if isinstance(value, Estimator) and not isinstance(value, Wrapper):
        if _is_unseeded_learner(value):
            return True
        # Kernels, metrics and weight functions depend on their arguments alone.
        parameters = [part for part in parameters if hasattr(part, "fit")]
    return needs_order(parameters)


def has_callbacks(estimator: Any) -> bool:
    return any("callbacks" in name for name in vars(estimator))


def _reports_fits(estimator: Any) -> bool:
    caches = getattr(estimator, "memory", None) is not None
    return bool(getattr(estimator, "verbose", False)) or caches or has_callbacks(estimator)


def _is_unseeded_learner(estimator: Any) -> bool:
    """Watching the generator would find it out too, but only after a long fit had been wasted."""
    is_unseeded = getattr(estimator, "random_state", 0) is None
    return is_unseeded and not (offers(estimator, "_fit_path") or hasattr(estimator, "transform"))


def _is_from_library(value: Any) -> bool:
    return f"{getattr(value, '__module__', type(value).__module__)}.".startswith(_LIBRARIES)


def _has_own_path(estimator: Any) -> bool:
    """Whoever writes the hook asks for shared work. Whoever only inherits it does not."""
    owners = [cls for cls in type(estimator).__mro__ if "_fit_path" in vars(cls)]
    return offers(estimator, "_fit_path") and not _is_from_library(owners[0])


def suits_threads(estimator: Any) -> bool:
    """Whether copies of `estimator` can be fitted side by side with unchanged results.

    Predictors from elsewhere are not trusted to: liblinear and LIBSVM, for two, draw from one
    generator for the whole process. A search or a multi-start uses the threads for its own fits.
    """
    parts = [part for part in (estimator, *estimator.get_params().values()) if hasattr(part, "fit")]
    if any(isinstance(part, Wrapper) for part in parts):
        return False
    wrappers = ("MultiOutputRegressor", "TransformedTargetRegressor")
    learners = [p for p in parts if not (isinstance(p, Pipeline) or type(p).__name__ in wrappers)]
    predictors = [part for part in learners if not hasattr(part, "transform")]
    return bool(predictors) and all(isinstance(part, Estimator) for part in predictors)
