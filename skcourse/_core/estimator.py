"""The base of every estimator and kernel: checked parameters, whole fits and lasting pickles."""

from collections.abc import Callable, Mapping
from functools import cache, wraps
from inspect import Parameter, signature
from typing import Any, ClassVar, TypeVar, cast

from sklearn.base import BaseEstimator
from sklearn.utils import metadata_routing

from skcourse._core.parameters import Rule
from skcourse._core.path import ANSWERS
from skcourse._core.threads import thread_budget

Method = TypeVar("Method", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

FORMAT_VERSION = 1
_VERSION_KEY = "_skcourse_format"

# From 1.10 on, scikit-learn's estimators receive routed weights unasked, and others may opt in.
_AutoRequests: Any = getattr(metadata_routing, "AutoRequestMixin", None) or type("Unused", (), {})


class Component(_AutoRequests, BaseEstimator):
    """Anything with parameters that a user may search over and save."""

    _rules: ClassVar[Mapping[str, Rule]] = {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments. With `deep`, also those of each that has its own."""
        parameters = {}
        for name in _parameter_names(type(self).__init__):
            value = getattr(self, name)
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                parameters |= {f"{name}__{key}": own for key, own in value.get_params().items()}
            parameters[name] = value
        return parameters

    def _check_parameters(self) -> None:
        for name, rule in self._rules.items():
            rule.check(getattr(self, name), name, type(self).__name__)

    def _build_cache(self) -> Any:
        """Indexes and the like. They are made after `fit` and on loading, and are never saved."""
        return None

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Turn a state saved in format `version` into one in format ``version + 1``."""
        return state

    def __getstate__(self) -> dict[str, Any]:
        state = {**super().__getstate__(), _VERSION_KEY: FORMAT_VERSION}
        state.pop(ANSWERS, None)
        if "_cache" in state:
            state["_cache"] = None
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop(_VERSION_KEY, FORMAT_VERSION)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version}, and the installed "
                f"skcourse reads formats up to {FORMAT_VERSION}. Upgrade skcourse to load it."
            )
        for older in range(version, FORMAT_VERSION):
            state = self._migrate(state, older)
        super().__setstate__(state)
        if "_cache" in state:
            self._cache = self._build_cache()


@cache
def _parameter_names(constructor: Callable[..., None]) -> list[str]:
    """A search asks several times for each fit, and reading a signature takes as long as one."""
    named = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    _, *parameters = signature(constructor).parameters.values()
    return sorted(parameter.name for parameter in parameters if parameter.kind in named)


def fitting(fit: Method) -> Method:
    """Wrap a `fit`: check the parameters, grant threads, and undo everything if it fails."""

    @wraps(fit)
    def whole_fit(self: Component, *args: Any, **kwargs: Any) -> Any:
        self._check_parameters()
        before = dict(vars(self))
        self.__dict__.pop(ANSWERS, None)
        try:
            with thread_budget(getattr(self, "n_jobs", None)):
                result = fit(self, *args, **kwargs)
                self._cache = self._build_cache()
        except BaseException:
            self.__dict__ = before
            raise
        return result

    return cast(Method, whole_fit)


def public(cls: Class) -> Class:
    """Name a class after its public package, so that pickles survive moves of private files."""
    cls.__module__ = cls.__module__.partition("._")[0]
    return cls
