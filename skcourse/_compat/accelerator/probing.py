"""Checking a part against a version of scikit-learn that it has not been tested with."""

import warnings
from types import ModuleType
from typing import Any

import numpy as np

from skcourse._compat.accelerator import log
from skcourse._compat.accelerator.patching import accelerating
from skcourse.model_selection._order import GlobalGenerator

# Steps, times, and an array of which LIBSVM leaves a part unset.
_MAY_DIFFER = ("n_iter_", "_num_iter", "_time", "_n_support")


def outcome(part: ModuleType, when: str) -> list[Any]:
    """The models and answers of the part's `probe`, the next random number, and warnings."""
    random, before = np.random.RandomState(0), GlobalGenerator()
    X = random.normal(size=(60, 3))
    y = np.digitize(X[:, 0] + random.normal(size=60) / 3, [-0.5, 0.5])
    try:
        with accelerating(when), log.silence(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            found = [*part.probe(X, y), np.random.random()]  # noqa: NPY002
        return [*found, sorted({str(one.message) for one in caught})]
    finally:
        before.rewind()


def are_alike(one: Any, other: Any) -> bool:
    """Whether they have the same types and attributes throughout, and nearly the same numbers."""
    if type(one) is not type(other):
        return False
    if hasattr(one, "toarray"):
        return are_alike(one.toarray(), other.toarray())
    if isinstance(one, dict):
        compared = [key for key in one if not str(key).endswith(_MAY_DIFFER)]
        return one.keys() == other.keys() and all(are_alike(one[k], other[k]) for k in compared)
    if isinstance(one, list | tuple) or getattr(one, "dtype", None) == np.dtype(object):
        return len(one) == len(other) and all(map(are_alike, one, other))
    if isinstance(one, np.ndarray | np.number | float):
        one, other = np.asarray(one), np.asarray(other)
        is_same_kind = (one.shape, one.dtype) == (other.shape, other.dtype)
        if one.dtype.kind != "f":
            return is_same_kind and np.array_equal(one, other)
        return is_same_kind and np.allclose(one, other, rtol=1e-4, atol=1e-4, equal_nan=True)
    if hasattr(one, "__dict__"):
        return are_alike(vars(one), vars(other))
    return not isinstance(one, str | int) or one == other
