"""The record behind ``--report``: where the time went, and why the built-in ran.

Each process appends to a file of its own. A call's time leaves out the calls of other estimators
inside it.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from time import perf_counter
from types import FunctionType, ModuleType
from typing import Any

from skcourse._compat.aliases import when_imported

ACCELERATED, NO_ROUTE, TIES = "", "skcourse does not replace it", "tied neighbours"
_METHODS = (
    *("fit", "partial_fit", "fit_transform", "fit_predict", "transform", "predict"),
    *("predict_proba", "decision_function", "score_samples", "kneighbors", "radius_neighbors"),
)


@dataclass
class _Call:
    owner: Any
    verdict: str = NO_ROUTE
    inner_seconds: float = 0.0
    hides_inner_calls: bool = False


_folder: str | None = None
_current: ContextVar[_Call | None] = ContextVar("call", default=None)
_UNWATCHED = nullcontext(lambda reason: None)


def start(folder: str, times_every_estimator: bool) -> None:
    global _folder
    _folder = folder
    if times_every_estimator:
        when_imported("sklearn.base", _time_every_estimator)


def is_on() -> bool:
    return _folder is not None


def write(title: str, verdict: str, seconds: float = 0.0) -> None:
    # A worker may outlive the command, which then has removed the folder.
    if _folder is not None and os.path.isdir(_folder):
        with open(os.path.join(_folder, str(os.getpid())), "a") as file:
            file.write(json.dumps([title, verdict, seconds]) + "\n")


def read(folder: str) -> list[tuple[str, str, float]]:
    calls = []
    for name in os.listdir(folder):
        with open(os.path.join(folder, name)) as file:
            calls += [tuple(json.loads(line)) for line in file if line.endswith("\n")]
    return calls


def watching(model: Any, method: str) -> Any:
    """A context around a replacement. It gives a function that takes the reason to decline."""
    if _folder is None or not hasattr(model, "get_params"):
        return _UNWATCHED
    return verdict_on(model, f"{type(model).__name__}.{method.strip('_')}")


@contextmanager
def verdict_on(owner: Any, title: str) -> Iterator[Callable[[str], None]]:
    def decline(reason: str) -> None:
        call.verdict, call.hides_inner_calls = reason, hid

    with _timing(owner, title) as call:
        hid, call.verdict, call.hides_inner_calls = call.hides_inner_calls, ACCELERATED, True
        try:
            yield decline
        finally:
            call.hides_inner_calls = hid


@contextmanager
def silence() -> Iterator[None]:
    token = _current.set(_Call(None, hides_inner_calls=True))
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def _timing(owner: Any, title: str) -> Iterator[_Call]:
    outer = _current.get()
    if outer is not None and (outer.hides_inner_calls or outer.owner is owner):
        yield _Call(owner) if outer.hides_inner_calls else outer
        return
    call, start = _Call(owner), perf_counter()
    token = _current.set(call)
    try:
        yield call
    finally:
        _current.reset(token)
        seconds = perf_counter() - start
        write(title, call.verdict, seconds - call.inner_seconds)
        if outer is not None:
            outer.inner_seconds += seconds


def _time_every_estimator(base: ModuleType) -> None:
    """Wrap the methods of each estimator class as it is defined."""
    own = vars(base.BaseEstimator).get("__init_subclass__")

    def on_subclass(cls: Any, **kwargs: Any) -> None:
        parent: Any = super(base.BaseEstimator, cls)
        (own.__get__(None, cls) if own else parent.__init_subclass__)(**kwargs)
        for owner in cls.__mro__:
            for name in vars(owner).keys() & _METHODS:
                method = vars(owner)[name]
                if isinstance(method, FunctionType) and method.__globals__ is not globals():
                    setattr(owner, name, _timed(method, name))

    base.BaseEstimator.__init_subclass__ = classmethod(on_subclass)


def _timed(method: Callable[..., Any], name: str) -> Any:
    @wraps(method)
    def timed(self: Any, *args: Any, **kwargs: Any) -> Any:
        with _timing(self, f"{type(self).__name__}.{name}") as call:
            if type(self).__module__.startswith("skcourse."):
                call.verdict = ACCELERATED
            return method(self, *args, **kwargs)

    return timed
