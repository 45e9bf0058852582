"""The base of every estimator and kernel: checked parameters, whole fits and lasting pickles.

An estimator shares work among the candidates of a search by defining the hook::

    def _fit_path(self, candidates, X, y, queries, **fit_params) -> Path

For each dict of parameters in `candidates`, it may yield that dict's position and a model equal to
``clone(self).set_params(**candidate).fit(X, y, **fit_params)``, up to solver tolerance. The order
is free, and `self` is left unchanged. The search fits in the ordinary way whatever was not yielded,
also after an exception, so a hook skips the candidates that it cannot speed up.

`queries` lists the very objects on which the models will be scored. A hook may work out its answers
for them ahead, and `cache_answer` those. It never sees their targets, and learns nothing from them.

An estimator that can also share work among targets defines `_fit_paths`. It takes a list of them in
the place of `y`, and yields a list of models.

Two more hooks, for skcourse's own estimators, share work among folds:

- ``_leave_one_out(candidates, X, y)`` yields a `LeftOut` for each candidate that it can serve.
- ``_share_among_folds(X, y, n_folds)`` returns a `FoldInputs`, or None where that would not pay.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, wraps
from inspect import Parameter, signature
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state, metadata_routing

from skcourse._utils.arrays import Indices, Mask
from skcourse._utils.constraints import Constraint
from skcourse._utils.threads import thread_budget
from skcourse._version import __version__

Method = TypeVar("Method", bound=Callable[..., Any])

Candidate: TypeAlias = Mapping[str, Any]
Path: TypeAlias = Iterator[tuple[int, Any]]

# Takes a fold's training rows and the parts to score, by position. Returns an unfitted model that
# stands for the estimator, what to fit it on, and what to ask it for each part.
FoldInputs: TypeAlias = Callable[[Indices, list[Indices]], tuple[Any, Any, list[Any]]]


class LeftOut(NamedTuple):
    """A model that answers for each row of the very object X as if it had never seen that row."""

    position: int  # of the candidate
    model: Any
    is_exact: Mask | bool = True  # the other rows need fits of their own


ANSWERS = "_answers"

FORMAT_VERSION = 4
_VERSION_KEY, _RELEASE_KEY = "_skcourse_format", "_skcourse_release"

# From 1.10 on, scikit-learn's estimators receive routed weights unasked, and others may opt in.
_AutoRequests: Any = getattr(metadata_routing, "AutoRequestMixin", None) or type("Unused", (), {})


class Estimator(_AutoRequests, BaseEstimator):
    """Anything with parameters that a user may search over and save."""

    _constraints: ClassVar[Mapping[str, Constraint]] = {}
    _path_parameters: ClassVar[Collection[str]] = ()  # those along which `_fit_path` shares work
    # Switches for work that only the listed methods read. Scoring by others turns them off.
    _optional_work: ClassVar[Mapping[str, Collection[str]]] = {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments. With `deep`, also those of each that has its own."""
        parameters: dict[str, Any] = {}
        for name in _parameter_names(type(self).__init__):
            value = getattr(self, name)
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                parameters |= {f"{name}__{key}": own for key, own in value.get_params().items()}
            parameters[name] = value
        return parameters

    def _check_parameters(self) -> None:
        for name, constraint in self._constraints.items():
            constraint.check(getattr(self, name), name, type(self).__name__)

    def _build_cache(self) -> Any:
        """Indexes and the like. They are made after `fit` and on loading, and are never saved."""
        return None

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Bring up to date a state that was saved in format `version`, which may be today's.

        Afterwards, each parameter that the state still lacks gets its default. So a new parameter
        needs a line here only if older models behaved as another of its values does.
        """
        return state

    def __getstate__(self) -> dict[str, Any]:
        state = {**super().__getstate__(), _VERSION_KEY: FORMAT_VERSION, _RELEASE_KEY: __version__}
        state.pop(ANSWERS, None)
        if "_cache" in state:
            state["_cache"] = None
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version, release = state.pop(_VERSION_KEY, FORMAT_VERSION), state.pop(_RELEASE_KEY, None)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version}, which skcourse "
                f"{__version__} cannot read. Upgrade skcourse to {release} or later."
            )
        parameters = signature(type(self).__init__).parameters.values()
        defaults = {
            each.name: each.default for each in parameters if each.default is not each.empty
        }
        super().__setstate__(defaults | self._migrate(state, version))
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
    def whole_fit(self: Estimator, *args: Any, **kwargs: Any) -> Any:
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


def offers(estimator: Any, hook: str) -> bool:
    """Whether it has the hook, and has not inherited it from a class whose `fit` it overrides."""
    n_fits = 0
    for cls in type(estimator).__mro__:
        n_fits += "fit" in vars(cls)
        if hook in vars(cls):
            return n_fits <= 1 and callable(getattr(estimator, hook))
    return False


def configured(estimator: Any, settings: Candidate) -> Any:
    """A new estimator, which shares nothing with the user's estimator or grid."""
    model = clone(estimator)
    return model.set_params(**clone(dict(settings), safe=False)) if settings else model


def variant(model: Any, **changes: Any) -> Any:
    """A model that shares this one's arrays and cache. `copy` would build the cache again."""
    other: Any = object.__new__(type(model))
    vars(other).update(vars(model), **changes)
    return other


def draw_seed(random_state: Any) -> int:
    """The one number that scikit-learn's SVMs draw in a fit."""
    return check_random_state(random_state).randint(np.iinfo(np.int32).max)


def groups(candidates: Sequence[Candidate], varying: Collection[str]) -> list[list[int]]:
    """The positions of the candidates, grouped so that each group differs only in `varying`."""
    found: dict[tuple[Any, ...], list[int]] = {}
    for position, candidate in enumerate(candidates):
        fixed = sorted(name for name in candidate if name not in varying)
        key = tuple((name, identity(candidate[name])) for name in fixed)
        found.setdefault(key, []).append(position)
    return list(found.values())


def cache_answer(model: Any, query: Any, answer: Any) -> None:
    """Let `cached_answer` find `answer` for this very `query` object. It is never pickled."""
    vars(model).setdefault(ANSWERS, []).append((query, answer))


def cached_answer(model: Any, query: Any) -> Any:
    """What was cached for `query`, or None."""
    return next((answer for known, answer in vars(model).get(ANSWERS, ()) if known is query), None)


def identity(value: Any) -> Any:
    """Plain values are compared by type and value, and all others by identity."""
    return (type(value), value) if value is None or np.isscalar(value) else id(value)
