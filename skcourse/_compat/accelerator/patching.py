"""Replacing a function of scikit-learn, and falling back on it.

A part lists its `REPLACEMENTS` by "module:name". Each takes the built-in function and then that
one's arguments. It may raise `Declined` as long as it has changed nothing, and the built-in runs.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, reduce, wraps
from types import ModuleType
from typing import Any

from skcourse._compat.accelerator import log

NEWEST_TESTED = (1, 10)

ACTIVE: list[Any] = []  # the accelerations that have not been stopped
# "faster", "always" (for tests, whose inputs are small) or "never" (to time the built-in).
_WHEN_AT_START = os.environ.get("SKCOURSE_ACCELERATE_WHEN", "faster")
WHEN = ContextVar("WHEN", default=_WHEN_AT_START)

_installed: dict[str, tuple[Any, str, Any, Any]] = {}  # the owner, name, built-in and replacement
_is_probing = ContextVar("is_probing", default=False)
_probe_lock = threading.RLock()


class Declined(Exception):
    """The built-in's own code must run. The message is the reason that the report gives."""


def require(condition: Any, reason: str) -> None:
    if not condition:
        raise Declined(reason)


def require_gain(is_faster: Any) -> None:
    require(is_faster or WHEN.get() == "always", "too little work to gain from")


def require_built_in(*functions: Any) -> None:
    """Decline if a subclass, a mock or another library has put its own code in their place."""
    for function in functions:
        while _home(function).startswith(f"{__package__}."):  # a wrapper of ours
            function = function.__wrapped__
        name = getattr(function, "__name__", "a method")
        require(_home(function).startswith(("sklearn.", "skcourse.")), f"{name} is overridden")


def _home(function: Any) -> str:
    """Where it was defined. A wrapper copies `__module__` from what it wraps."""
    return str(getattr(function, "__globals__", {}).get("__name__"))


@contextmanager
def attempt() -> Iterator[None]:
    """Run our estimators. If they would raise or warn, the built-in does so in its own words."""
    from skcourse._utils.display import WARNINGS_RAISE

    token = WARNINGS_RAISE.set(True)
    try:
        yield
    except Declined:
        raise
    except Exception as error:
        first_line = str(error).partition("\n")[0]
        raise Declined(f"{type(error).__name__} in skcourse: {first_line}") from error
    finally:
        WARNINGS_RAISE.reset(token)


@contextmanager
def accelerating(when: str) -> Iterator[None]:
    token = WHEN.set(when)
    try:
        yield
    finally:
        WHEN.reset(token)


def install(part: ModuleType) -> None:
    """Replace all the functions of a part, or none if one is missing that is not `OPTIONAL`."""
    found, optional = {}, getattr(part, "OPTIONAL", {})
    functions = part.REPLACEMENTS | optional
    for key in functions.keys() - _installed.keys():
        module, _, path = key.partition(":")
        *owners, name = path.split(".")
        try:
            owner = reduce(getattr, owners, sys.modules[f"sklearn.{module}"])
            found[key] = (owner, name, vars(owner)[name])
        except (AttributeError, KeyError):
            if key not in optional:
                return
    for key, (owner, name, built_in) in found.items():
        replacement = _replacing(built_in, functions[key], part, isinstance(owner, type))
        _installed[key] = (owner, name, built_in, replacement)
        setattr(owner, name, replacement)


def restore_all() -> None:
    """If another library has since wrapped a replacement, it stays, and only passes calls on."""
    while _installed:
        owner, name, built_in, replacement = _installed.popitem()[1]
        if vars(owner).get(name) is replacement:
            setattr(owner, name, built_in)


def _replacing(built_in: Any, ours: Callable[..., Any], part: ModuleType, is_method: bool) -> Any:
    @wraps(built_in, updated=("__dict__",) * is_method)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        if ACTIVE and (WHEN.get() != "never" or hasattr(part, "CARRIES_WHEN")):
            with log.watching(args[0] if is_method else None, ours.__name__) as note:
                try:
                    require(_matches(part), "this version of scikit-learn works differently")
                    if is_method:  # which another library may have wrapped before we did
                        require_built_in(built_in)
                    return ours(built_in, *args, **kwargs)
                except Declined as reason:
                    note(str(reason))
                return built_in(*args, **kwargs)
        return built_in(*args, **kwargs)

    return replacement


def _matches(part: ModuleType) -> bool:
    if _is_tested(sys.modules["sklearn"].__version__) or _is_probing.get():
        return True
    with _probe_lock:
        return passes_probe(part)


@cache
def _is_tested(version: str) -> bool:
    return tuple(map(int, version.split(".")[:2])) <= NEWEST_TESTED


@cache
def passes_probe(part: ModuleType) -> bool:
    """Whether a part's small problems come out the same both ways, with the same attributes."""
    from skcourse._compat.accelerator.probing import are_alike, outcome

    token = _is_probing.set(True)
    try:
        with suppress(Exception):
            return are_alike(outcome(part, "never"), outcome(part, "always"))
        return False
    finally:
        _is_probing.reset(token)
