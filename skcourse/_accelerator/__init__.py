"""Puts the twins in the place of scikit-learn's classes, for the user's own code.

A module such as `sklearn.svm` keeps its contents. Only its class changes, to one that looks at who
is asking for a name. scikit-learn and other installed libraries may rely on private parts of the
built-ins, and so still get those. A twin is imported when it is first asked for.
"""

import os
import sys
from importlib import import_module
from types import FrameType, ModuleType
from typing import Any

from skcourse._compat.aliases import when_imported
from skcourse._compat.twins import TWINS

_TOOLS = ("sklearn", "skcourse")
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}

_active: list["Acceleration"] = []
_of_ipython: list["Acceleration"] = []


class Acceleration:
    """What `accelerate` returns. Leaving its ``with`` block, or calling `stop`, undoes it."""

    def stop(self) -> None:
        if self in _active:
            _active.remove(self)
        for name in TWINS if not _active else ():
            if isinstance(module := sys.modules.get(f"sklearn.{name}"), _WithTwins):
                module.__class__ = ModuleType  # type: ignore[assignment]

    def __enter__(self) -> "Acceleration":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def accelerate() -> Acceleration:
    """From now on, hand out skcourse's twins where scikit-learn's classes are imported.

    Names that were imported earlier stay what they are. scikit-learn and other installed libraries
    keep the built-ins for their own use.

    Returns
    -------
    context manager
        At the end of its ``with`` block, or on its `stop`, the built-ins are back.

    Examples
    --------
    ::

        with skcourse.accelerate():
            from sklearn.svm import SVC  # skcourse's
    """
    _active.append(acceleration := Acceleration())
    for name in TWINS:
        when_imported(f"sklearn.{name}", _offer_twins)
    when_imported("skl2onnx", _offer_converters)
    return acceleration


def load_ipython_extension(shell: Any) -> None:
    """What ``%load_ext skcourse`` calls."""
    _of_ipython.append(accelerate())


def unload_ipython_extension(shell: Any) -> None:
    """What ``%unload_ext skcourse`` calls."""
    while _of_ipython:
        _of_ipython.pop().stop()


def _offer_twins(module: ModuleType) -> None:
    if _active:
        module.__class__ = _WithTwins


def _offer_converters(module: ModuleType) -> None:
    """A script that exports its model must find a converter for the twin."""
    if _active and "skcourse.onnx" not in sys.modules:
        import_module("skcourse.onnx")


class _WithTwins(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        family = super().__getattribute__("__name__").removeprefix("sklearn.")
        # A class that somebody has put there, as a test's mock is, stays.
        is_built_in = name in TWINS[family] and str(value.__module__).startswith("sklearn.")
        if is_built_in and _is_users(sys._getframe().f_back):
            return getattr(import_module(f"skcourse.{family}"), name)
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        """joblib sends a function to its workers together with the modules that it names."""
        return _copy_with_twins, (self.__name__,)


def _copy_with_twins(name: str) -> ModuleType:
    """A copy, because a worker may outlive the acceleration."""
    module = _WithTwins(name)
    vars(module).update(vars(import_module(name)))
    return module


def _is_users(frame: FrameType | None) -> bool:
    """Whether the nearest caller outside the standard library is the user's own code."""
    while frame is not None:
        package, *parts = str(frame.f_globals.get("__name__")).split(".")
        if package not in sys.stdlib_module_names:
            # What runs under `-m` is the user's program, wherever it is installed. So are tests.
            program = getattr(getattr(sys.modules.get("__main__"), "__spec__", None), "name", "")
            is_program = (
                package in ("__main__", program.partition(".")[0]) and package not in _TOOLS
            )
            if "tests" in parts or is_program:
                return True
            folders = os.path.normpath(str(frame.f_globals.get("__file__"))).split(os.sep)
            return package not in _TOOLS and _LIBRARY_FOLDERS.isdisjoint(folders)
        frame = frame.f_back
    return True
