"""The compile policy: lazy, cached on disk, serial, and free of the interpreter lock.

Compiled functions never start threads. numba's own thread layers abort under fork or under other
threads, so `skcourse._core.threads` runs serial functions side by side instead. Callers pass
writable C-ordered float64 arrays, because each other layout would compile another version.
"""

import hashlib
import inspect
from collections.abc import Callable, Set
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# What a function may assume about its arithmetic. Blanket fastmath breaks logic on infinities.
STRICT: Set[str] = frozenset()
FUSED = STRICT | {"contract"}  # a * b + c may round once
ANY_ORDER = FUSED | {"reassoc", "nsz"}  # sums may be regrouped, and so vectorised
FINITE = FUSED | {"nnan", "nsz"}  # no NaN occurs

_fingerprints: dict[int, str] = {}


def compiled(arithmetic: Set[str] = STRICT) -> Callable[[Function], Function]:
    """Compile a function on its first call, and keep the result on disk where possible."""

    def decorate(function: Function) -> Function:
        options = {"nogil": True, "fastmath": set(arithmetic), "error_model": "numpy"}
        fingerprint = _fingerprint(function)
        # numba names its cache files after the function and notices edits to that one file only.
        function.__qualname__ += f"_{fingerprint}"
        try:
            dispatcher = numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no cache folder is writable
            dispatcher = numba.njit(**options)(function)
        _fingerprints[id(dispatcher)] = fingerprint
        return cast(Function, dispatcher)

    return decorate


def _fingerprint(function: Callable[..., Any]) -> str:
    """A digest of this policy, the function's file, and the compiled code that it imports."""
    imported = {_fingerprints.get(id(value), "") for value in function.__globals__.values()}
    parts = [_file_digest(__file__), _file_digest(inspect.getfile(function)), *sorted(imported)]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:8]


@cache
def _file_digest(path: str) -> str:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:  # a frozen application has no source files to edit
        return ""
