"""Converting the parts of a model, wherever they are: in steps, grids or fitted attributes."""

from collections.abc import Iterable, Mapping
from numbers import Number
from typing import Any

import numpy as np

from skcourse._compat.conversions.fitted import fitted_kernel, transfer
from skcourse._compat.conversions.parameters import Conversion, conversion_of
from skcourse._compat.twins import OURS, PAIRS, Pair
from skcourse._utils.base import Estimator

_GRIDS = ("param_grid", "param_distributions")
_SET_BY_METHODS = ("_metadata_request", "_sklearn_output_config")


class Converter:
    """Replaces the parts that belong to the library `source`. It edits wrappers in place.

    One that `is_strict` refuses whatever would change the answers.
    """

    def __init__(self, source: str, pairs: Iterable[Pair] = PAIRS, is_strict: bool = True) -> None:
        self.source, self.pairs, self.is_strict = source, pairs, is_strict
        self._seen: dict[int, tuple[Any, Any]] = {}  # holding the old object keeps its id unique

    def results(self) -> list[Any]:
        return [new for _, new in self._seen.values()]

    def convert(self, value: Any) -> Any:
        if id(value) in self._seen:
            return self._seen[id(value)][1]
        if type(value) in (list, tuple):
            return type(value)(map(self.convert, value))
        if conversion := conversion_of(type(value), self.source, self.pairs):
            return self._replace(value, conversion)
        if self.source == OURS and isinstance(value, Estimator):
            raise ValueError(f"scikit-learn has no counterpart of {type(value).__name__}.")
        if isinstance(value, dict):
            self._seen[id(value)] = (value, value)
            value.update({key: self.convert(member) for key, member in value.items()})
        elif isinstance(value, np.ndarray) and value.dtype == object:
            cells = np.asarray(value)  # without the mask of a column of results
            for place, member in np.ndenumerate(cells):
                cells[place] = self.convert(member)
        elif is_estimator(value) or type(value).__module__.startswith("sklearn."):
            self._seen[id(value)] = (value, value)
            state = getattr(value, "__dict__", {})
            self._convert_grids(state)
            self.convert(state)
        return value

    def _replace(self, model: Any, conversion: Conversion) -> Any:
        parameters = model.get_params(deep=False) | fitted_kernel(model, conversion)
        if self.is_strict:
            _require_same_meaning(conversion, parameters)
        if "estimator" in parameters:
            self._convert_grids(parameters)
            parameters = self.convert(parameters)
        other = conversion.unfitted(parameters)
        self._seen[id(model)] = (model, other)
        if conversion.pair.is_exact:
            _check_parameters(other)
        transfer(model, other, conversion, self.convert)
        for name in vars(model).keys() & _SET_BY_METHODS:
            setattr(other, name, self.convert(getattr(model, name)))
        return other

    def _convert_grids(self, search: dict[str, Any]) -> None:
        for name in search.keys() & _GRIDS if "estimator" in search else ():
            if isinstance(grids := search[name], Mapping):
                search[name] = self._grid(search["estimator"], grids)
            else:
                search[name] = [self._grid(search["estimator"], grid) for grid in grids]

    def _grid(self, estimator: Any, grid: Mapping[str, Any]) -> dict[str, Any]:
        """A grid in the names and values that the counterpart of `estimator` takes."""
        parts, converted = {"": estimator, **estimator.get_params()}, {}
        for key, values in grid.items():
            path, separator, name = key.rpartition("__")
            for owner in grid.get(path, [parts.get(path)]):
                if conversion := conversion_of(type(owner), self.source, self.pairs):
                    if name not in conversion.names:
                        raise ValueError(
                            f"The search varies {key}, which has no counterpart in "
                            f"{conversion.target.__name__}."
                        )
                    key = path + separator + conversion.names[name]
                    if isinstance(values, list | tuple):  # and no array or distribution
                        values = [self._value(conversion, owner, name, one) for one in values]
            converted[key] = values
        return converted

    def _value(self, conversion: Conversion, owner: Any, name: str, value: Any) -> Any:
        if self.is_strict and not isinstance(value, Number):
            parameters = owner.get_params(deep=False) | {name: value}
            _require_same_meaning(conversion, parameters)
            _check_parameters(conversion.unfitted(parameters))
        return conversion.value(name, value)


def _check_parameters(model: Any) -> None:
    """Each library names the option whose value it does not take."""
    (model._check_parameters if isinstance(model, Estimator) else model._validate_params)()


def _require_same_meaning(conversion: Conversion, parameters: Mapping[str, Any]) -> None:
    """Refuse the values that both classes take, and read differently."""
    kernel, differing = parameters.get("kernel"), {}
    if conversion.pair.ours == "KernelDensity":
        differing = {
            "bandwidth": isinstance(parameters["bandwidth"], str),
            "metric": parameters["metric"] not in ("euclidean", "l2"),
            "kernel": kernel == "cosine",  # whose constant scikit-learn gets wrong
        }
    elif conversion.pair.ours == "KernelTikhonovRegressor":
        differing = {"kernel": callable(kernel)}  # theirs is called with a pair of rows
    for name in ("kernel", "metric"):
        differing[name] = differing.get(name) or isinstance(parameters.get(name), Estimator)
    for name in filter(differing.get, differing):
        raise conversion.refusal(name, parameters[name])


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and hasattr(value, "fit") and not isinstance(value, type)


def parts_of(value: Any) -> list[Any]:
    """The estimators in `value` and among its parameters, at any depth."""
    return [part for part in members_of(value) if is_estimator(part)]


def members_of(value: Any) -> list[Any]:
    """The same, with the values of all their other parameters."""
    if is_estimator(value):
        return [value, *members_of(value.get_params(deep=False))]
    if isinstance(value, dict | list | tuple):
        members = value.values() if isinstance(value, dict) else value
        return [part for member in members for part in members_of(member)]
    return [value]
