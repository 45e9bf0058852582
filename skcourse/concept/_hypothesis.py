"""Conjunctions of constraints, the more-general-than order, and a learner's trace of them."""

import itertools
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from skcourse._saving import public
from skcourse._utils.display import plain_text
from skcourse.concept._encoding import (
    as_category,
    check_table,
    is_missing,
    split_columns,
    warn_of_near_match,
)

MAX_TRACE_ROWS = 1000
_SHOWN_HYPOTHESES = 20


@public
class Symbol(Enum):
    """The two constraints that are not values. Neither equals any text."""

    ANY = "?"
    EMPTY = "∅"

    def __repr__(self) -> str:
        return self.value

    __str__ = __repr__

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return type(self), (self.value,)


def show(value: Any) -> str:
    """A value as text, in quotes where it could be misread as a symbol or as several values."""
    if not isinstance(value, str):
        return str(value)
    is_clear = value == value.strip() and value.isprintable() and value not in ("", "?", "∅")
    return value if is_clear and "," not in value else repr(value)


@public
class Hypothesis:
    """A conjunction with one constraint for each attribute: a value, ``?`` or ``∅``.

    It covers a row whose every cell meets its constraint. ``g >= h`` says that g is more general
    than h or equal to it: g covers every row that h covers. The order is partial, so both
    ``g >= h`` and ``h >= g`` may be false. Hypotheses are immutable and hashable.

    Parameters
    ----------
    constraints : iterable
        For each attribute, the value that it must have, `Hypothesis.ANY` or `Hypothesis.EMPTY`.
        The text "?" is a value like any other. One ``∅`` covers nothing, so all become ``∅``.
    feature_names : iterable of str, optional
        The names to speak in; by default x0, x1, and so on. Comparisons ignore them.

    Attributes
    ----------
    ANY, EMPTY : Symbol
        ``?``, which any value meets, and ``∅``, which none does.

    Examples
    --------
    >>> from skcourse.concept import Hypothesis
    >>> sunny = Hypothesis(["Sunny", Hypothesis.ANY], feature_names=["Sky", "Wind"])
    >>> sunny
    ⟨Sunny, ?⟩
    >>> sunny.as_rule()
    'Sky = Sunny'
    >>> sunny > Hypothesis(["Sunny", "Strong"]), sunny.covers(["Rainy", "Strong"])
    (True, False)
    """

    ANY: ClassVar[Symbol] = Symbol.ANY
    EMPTY: ClassVar[Symbol] = Symbol.EMPTY

    def __init__(self, constraints: Iterable[Any], feature_names: Iterable[str] | None = None):
        if isinstance(constraints, str | dict):
            raise TypeError(f"constraints must list one for each attribute. Got {constraints!r}.")
        values = tuple(map(as_category, constraints))
        if not values or any(map(is_missing, values)):
            raise ValueError(
                f"constraints must be values, Hypothesis.ANY or Hypothesis.EMPTY. Got {values}."
            )
        self._constraints = (Symbol.EMPTY,) * len(values) if Symbol.EMPTY in values else values
        self._names = None if feature_names is None else tuple(feature_names)
        if self._names is not None and not len(set(self._names)) == len(self._names) == len(values):
            raise ValueError(f"feature_names must be {len(values)} distinct names: {self._names}.")

    @classmethod
    def _unchecked(cls, constraints: tuple[Any, ...], names: tuple[str, ...] | None) -> Self:
        """For a learner's own results, of which there may be thousands."""
        hypothesis = object.__new__(cls)
        hypothesis._constraints, hypothesis._names = constraints, names
        return hypothesis

    @property
    def constraints(self) -> tuple[Any, ...]:
        """One for each attribute. Iteration and indexing give the same."""
        return self._constraints

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self._names or tuple(f"x{j}" for j in range(len(self)))

    @property
    def conditions(self) -> dict[str, Any]:
        """The constraints other than ``?``, by the name of their attribute."""
        pairs = zip(self.feature_names, self, strict=True)
        return {name: value for name, value in pairs if value is not Symbol.ANY}

    @property
    def is_empty(self) -> bool:
        """Whether this is the hypothesis that covers nothing."""
        return self._constraints[0] is Symbol.EMPTY

    def covers(self, X: Any) -> Any:
        """Whether one row meets every constraint; for a table, an array with that for each row.

        A missing value meets only ``?``.
        """
        is_row = not hasattr(X, "columns") and np.asarray(X, dtype=object).ndim == 1
        table = check_table([list(X)] if is_row else X)
        self._check_columns(table)
        covered = np.ones(table.shape[0], dtype=bool)
        for name, wanted, column in zip(
            self.feature_names, self, split_columns(table), strict=True
        ):
            if wanted is not Symbol.ANY:
                warn_of_near_match(column.values, [wanted], f"In X, column {name!r}")
                meets = [not is_missing(value) and value == wanted for value in column.values]
                covered &= np.array(meets)[column.codes]
        return bool(covered[0]) if is_row else covered

    def as_rule(self) -> str:
        """The conditions in words: "Sky = Sunny and Wind = Strong", "always" or "never"."""
        if self.is_empty:
            return "never"
        conditions = [f"{name} = {show(value)}" for name, value in self.conditions.items()]
        return " and ".join(conditions) or "always"

    def _check_columns(self, table: Any) -> None:
        if table.shape[1] != len(self):
            raise ValueError(f"X has {table.shape[1]} columns, and {self} needs {len(self)}.")
        names = tuple(getattr(table, "columns", ()))
        if self._names and any(isinstance(name, str) for name in names) and names != self._names:
            raise ValueError(f"X has the columns {names}, and {self} needs {self._names}.")

    def __ge__(self, other: "Hypothesis") -> bool:
        if not isinstance(other, Hypothesis):
            return NotImplemented
        if len(other) != len(self):
            raise ValueError(f"{self} and {other} have different numbers of attributes.")
        pairs = zip(self, other, strict=True)
        return other.is_empty or all(mine is Symbol.ANY or mine == theirs for mine, theirs in pairs)

    def __gt__(self, other: "Hypothesis") -> bool:
        if not isinstance(other, Hypothesis):
            return NotImplemented
        return self >= other and self != other

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Hypothesis):
            return NotImplemented
        return self._constraints == other._constraints

    def __hash__(self) -> int:
        return hash(self._constraints)

    def __len__(self) -> int:
        return len(self._constraints)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._constraints)

    def __getitem__(self, attribute: int | str) -> Any:
        if isinstance(attribute, str):
            return dict(zip(self.feature_names, self, strict=True))[attribute]
        return self._constraints[attribute]

    def __repr__(self) -> str:
        return f"⟨{', '.join(map(show, self))}⟩"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._constraints, self._names)


@public
class TraceStep(NamedTuple):
    """One example, and the boundaries after it.

    Attributes
    ----------
    row : int
        Its position among all the examples seen, from 0.
    example : dict
        Its values, by column name.
    label : object
        Its class.
    specific, general : list of Hypothesis
        S and G. Both are empty after a collapse. Find-S keeps no G, and has None.
    """

    row: int
    example: dict[str, Any]
    label: Any
    specific: list[Hypothesis]
    general: list[Hypothesis] | None


@public
class Trace(list[TraceStep]):
    """A list with a `TraceStep` for each example. It prints as a table, in notebooks too."""

    def __repr__(self) -> str:
        lines = [
            line for cells in self._cells() for line in itertools.zip_longest(*cells, fillvalue="")
        ]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        header, *rows = self._cells()
        body = "".join(_html_row(cells, "td") for cells in rows)
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<thead>{_html_row(header, 'th')}</thead><tbody>{body}</tbody></table>"
        )

    def _cells(self) -> list[list[list[str]]]:
        """The header and the rows. A cell is a list of lines."""
        has_general = any(step.general is not None for step in self)
        names = list(self[0].example) if self else []
        titles = ["row", ", ".join(names), "class", "S", *["G"] * has_general]
        rows = [[[title] for title in titles]]
        for step in self:
            texts = [str(step.row), ", ".join(map(show, step.example.values())), show(step.label)]
            boundaries = [step.specific, step.general or []][: 1 + has_general]
            rows.append([[text] for text in texts] + [_lines(each) for each in boundaries])
        return rows


def _lines(boundary: list[Hypothesis]) -> list[str]:
    lines = [str(hypothesis) for hypothesis in boundary[:_SHOWN_HYPOTHESES]]
    if len(boundary) > len(lines):
        lines.append(f"and {len(boundary) - len(lines):,} more")
    return lines or ["none"]


def _html_row(cells: list[list[str]], tag: str) -> str:
    style = "text-align: left; vertical-align: top; white-space: pre"
    texts = ("<br>".join(map(plain_text, lines)) for lines in cells)
    return "<tr>" + "".join(f'<{tag} style="{style}">{text}</{tag}>' for text in texts) + "</tr>"
