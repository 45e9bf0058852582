"""Pickles that name each class by its public path, so that private files are free to move.

Saved models refer to `restore` by the name of this module, so neither may ever be renamed.
"""

import copyreg
from importlib import import_module
from typing import Any, TypeVar

from skcourse._compat.aliases import register_twin

Class = TypeVar("Class", bound=type)


def public(cls: Class) -> Class:
    """Mark a class that its package exports. A user's subclass is pickled in the usual way."""
    copyreg.pickle(cls, _reduce)
    register_twin(cls)
    return cls


def restore(path: str, calls_constructor: bool, *arguments: Any) -> Any:
    """An instance of the class at `path`, such as "svm.SVC". Pickle then gives it its state."""
    package, name = path.split(".")
    cls = getattr(import_module(f"skcourse.{package}"), name)
    return cls(*arguments) if calls_constructor else cls.__new__(cls, *arguments)


def _reduce(instance: Any) -> tuple[Any, ...]:
    cls, (make, arguments, *state) = type(instance), instance.__reduce_ex__(4)
    path = f"{cls.__module__.split('.')[1]}.{cls.__name__}"
    # Python's own recipe either calls the class, or passes it to a function that calls __new__.
    return (
        restore,
        (path, True, *arguments) if make is cls else (path, False, *arguments[1:]),
        *state,
    )
