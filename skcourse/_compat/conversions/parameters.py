"""Carrying the parameters of one estimator over to its counterpart in the other library."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from inspect import signature
from typing import Any

import skcourse
from skcourse._compat.twins import OURS, PAIRS, THEIRS, Pair

# These steer how the answer is found or shown, so the other side may lack them.
_CHANGE_NO_ANSWER = {
    *("n_jobs", "verbose", "solver", "leave_one_out", "curve_metrics"),
    *("copy_X", "max_iter", "tol", "random_state"),
}
# How the classes that are no twins write what ours call gamma="auto" and the like.
_OUR_SPELLING = {
    ("gamma", None): "auto",
    ("degree", None): 3,
    ("coef0", None): 1,
    ("kernel", "polynomial"): "poly",
}


@dataclass(frozen=True)
class Conversion:
    """A pair of classes, taken in one direction."""

    pair: Pair
    source: type
    to_ours: bool

    @cached_property
    def target(self) -> Any:
        return getattr(skcourse, self.pair.ours) if self.to_ours else built_in(self.pair.theirs)

    @cached_property
    def names(self) -> dict[str, str]:
        """The target's name for each parameter that carries over."""
        both = _defaults(self.source).keys() & _defaults(self.target).keys()
        shared = both if self.pair.shared is None else self.pair.shared.split()
        names = {**{name: name for name in shared}, **self.pair.renamed}
        return {theirs: ours for ours, theirs in names.items()} if self.to_ours else names

    def unfitted(self, parameters: Mapping[str, Any]) -> Any:
        """The counterpart of the source with these parameters."""
        if self.pair.is_exact:
            for name in parameters.keys() - self.names.keys() - _CHANGE_NO_ANSWER:
                needed = self._settings(not self.to_ours).get(name, _defaults(self.source)[name])
                if repr(parameters[name]) != repr(needed):
                    raise self.refusal(name, parameters[name], f"It needs {name}={needed!r}.")
        carried = {new: self.value(old, parameters[old]) for old, new in self.names.items()}
        if carried.get("probability") in (False, "deprecated"):
            del carried["probability"]  # scikit-learn 1.9 warns if it is given at all
        return self.target(**carried, **self._settings(self.to_ours))

    def value(self, name: str, value: Any) -> Any:
        """How the target writes this value of a parameter that carries over."""
        if self.pair.shared is None or not (value is None or isinstance(value, str)):
            return value
        if self.to_ours:
            return _OUR_SPELLING.get((name, value), value)
        is_none = name == "gamma" and _defaults(self.target)["gamma"] is None
        return None if is_none and (value == "auto" or not self.pair.is_exact) else value

    def refusal(self, name: str, value: Any, advice: str = "") -> ValueError:
        library = "skcourse" if self.to_ours else "scikit-learn"
        problem = f"{library}'s {self.target.__name__} has no counterpart of {name}={value!r}."
        return ValueError(f"{problem} {advice}".strip())

    def _settings(self, of_ours: bool) -> Mapping[str, Any]:
        return self.pair.our_settings if of_ours else self.pair.their_settings


def conversion_of(cls: type, source: str, pairs: Iterable[Pair] = PAIRS) -> Conversion | None:
    """How to convert a class of the library `source`. A user's subclass has no counterpart."""
    if cls.__module__.partition(".")[0] == source:
        for pair in pairs:
            name = pair.ours if source == OURS else pair.theirs.partition(".")[2]
            if name == cls.__name__ and pair.starts_from in (source, None):
                return Conversion(pair, cls, to_ours=source == THEIRS)
    return None


def twin_of(model: Any, path: str) -> Any:
    """An unfitted twin with the parameters that `model` has as an instance of that built-in."""
    conversion = _conversion_from(path)
    return conversion.unfitted(
        {name: getattr(model, name) for name in _defaults(conversion.source)}
    )


@cache
def _conversion_from(path: str) -> Any:
    return conversion_of(built_in(path), THEIRS)


def built_in(path: str) -> Any:
    """scikit-learn's class, such as "svm.SVC"."""
    module, _, name = path.partition(".")
    if name.startswith("Halving"):  # which older versions show only after an enabling import
        module += "._search_successive_halving"
    return getattr(import_module(f"sklearn.{module}"), name)


@cache
def _defaults(cls: type) -> dict[str, Any]:
    return {name: parameter.default for name, parameter in signature(cls).parameters.items()}
