"""Calling and naming the basis functions that a user supplies."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from skcourse._core.parameters import CALLABLE, Rule
from skcourse._core.rows import to_dense
from skcourse._core.types import Floats, Matrix


def _are_functions(value: Any) -> bool:
    functions = list(value.values()) if isinstance(value, Mapping) else value
    is_filled = isinstance(functions, list | tuple) and len(functions) > 0
    return is_filled and all(map(CALLABLE.accepts, functions))


FUNCTIONS = CALLABLE | Rule("a list or dict of callables", _are_functions)


def named(basis: Any) -> list[tuple[str, Callable[..., Any]]]:
    """Each function with a name of its own. One that lacks or shares a name gets its position."""
    if isinstance(basis, Mapping):
        return [(str(name), function) for name, function in basis.items()]
    functions = [basis] if callable(basis) else basis
    names = [getattr(function, "__name__", "") for function in functions]
    uses = Counter(names)
    return [
        (name if name.isidentifier() and uses[name] == 1 else f"phi{position}", function)
        for position, (name, function) in enumerate(zip(names, functions, strict=True))
    ]


def evaluate(basis: Any, X: Matrix, counts: list[int] | None = None) -> list[Floats]:
    """The columns of each function. `counts` says how many it gave in `fit`."""
    parts = [_columns(name, function, X) for name, function in named(basis)]
    if counts is not None and (found := [part.shape[1] for part in parts]) != counts:
        raise ValueError(f"The basis functions returned {counts} columns in fit, and now {found}.")
    return parts


def output_names(
    functions: list[tuple[str, Any]], counts: list[int], inputs: list[str]
) -> list[str]:
    """Only a NumPy ufunc is known to work on each column apart, and so can be named after them."""
    names = []
    for (name, function), count in zip(functions, counts, strict=True):
        if isinstance(function, np.ufunc):
            names += [f"{name}({column})" for column in inputs]
        else:
            names += [name] if count == 1 else [f"{name}_{k}" for k in range(count)]
    return names


def _columns(name: str, function: Callable[..., Any], X: Matrix) -> Floats:
    # Each function gets its own copy, which it is free to overwrite.
    values = np.asarray(to_dense(function(np.array(to_dense(X)))))
    if values.ndim not in (1, 2) or len(values) != X.shape[0] or values.dtype.kind not in "biuf":
        raise ValueError(
            f"The basis function {name!r} must return real numbers, one or one row for each of the "
            f"{X.shape[0]} rows of X. Got {values.dtype} of shape {values.shape}."
        )
    values = values.astype(float, copy=False).reshape(len(values), -1)
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise ValueError(
            f"The basis function {name!r} gives NaN or infinity, first at row {finite.argmin()} of "
            "X. Keep X within the function's domain."
        )
    return values
