"""Constraints on constructor parameters. They combine with ``|`` and explain themselves."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from skcourse.exceptions import InvalidParameterError

# The built-in types come first, as the abstract ones are ten times slower to test.
_REAL, _INTEGRAL = (float, int, Real), (int, Integral)


@dataclass(frozen=True)
class Constraint:
    """A test of a value, with the words that complete "the parameter must be ..."."""

    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Constraint") -> "Constraint":
        return Constraint(
            f"{self.description}, or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )

    def check(self, value: Any, name: str, owner: str) -> None:
        if not self.accepts(value):
            raise InvalidParameterError(
                f"The {name!r} parameter of {owner} must be {self.description}. Got {value!r}."
            )


def one_of(*options: str) -> Constraint:
    listed = ", ".join(map(repr, options))
    return Constraint(
        f"one of {listed}" if len(options) > 1 else listed,
        lambda value: isinstance(value, str) and value in options,
    )


def instance_of(kind: type, description: str) -> Constraint:
    return Constraint(description, lambda value: isinstance(value, kind))


def integer(minimum: int) -> Constraint:
    return Constraint(
        f"an integer ≥ {minimum}",
        lambda value: isinstance(value, _INTEGRAL) and int(value) >= minimum,
    )


def number(description: str, accepts: Callable[[float], bool]) -> Constraint:
    return Constraint(description, lambda value: isinstance(value, _REAL) and accepts(float(value)))


NONE = Constraint("None", lambda value: value is None)
BOOLEAN = Constraint("True or False", lambda value: isinstance(value, bool | np.bool_))
CALLABLE = Constraint("a callable", lambda value: callable(value) and not isinstance(value, type))
FINITE = number("a finite number", math.isfinite)
POSITIVE = number("a finite number > 0", lambda value: 0 < value < math.inf)
NON_NEGATIVE = number("a finite number ≥ 0", lambda value: 0 <= value < math.inf)
LEVEL = number("a number between 0 and 1", lambda value: 0 < value < 1)
VERBOSE = BOOLEAN | integer(0)
N_JOBS = NONE | Constraint("an integer other than 0", lambda n: isinstance(n, Integral) and n != 0)
RANDOM_STATE = NONE | integer(0) | instance_of(np.random.RandomState, "a RandomState")
CLASS_WEIGHT = NONE | one_of("balanced") | instance_of(dict, "a dict from class to weight")
