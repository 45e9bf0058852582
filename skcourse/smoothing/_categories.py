"""Categorical columns: which they are, their codes, and their kernels.

Each step between a row's category and the query's multiplies the row's weight by a factor. Grades
lie as many steps apart as their places in the order, and the factor is the bandwidth λ (Li and
Racine). Any two of c unordered categories are one step apart. Aitchison and Aitken's kernel is
1 − λ on a match and λ / (c − 1) otherwise, so the factor is the ratio of those.
"""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Mask
from skcourse._utils.validation import column_name

CHOICE = (
    constraints.one_of("from_dtype")
    | constraints.NONE
    | constraints.Constraint(
        "a list of columns or a mask",
        lambda value: not isinstance(value, Mapping) and np.ndim(value) == 1,
    )
    | constraints.Constraint(
        "a dict from column to 'ordered' or 'unordered'",
        lambda value: (
            isinstance(value, Mapping)
            and all(kind in ("ordered", "unordered") for kind in value.values())
        ),
    )
)

_UNSEEN = -1


class Categorical(NamedTuple):
    column: int
    is_ordered: bool
    categories: list[Any]  # a value's code is its place here

    @property
    def steps(self) -> int:
        return max(self.is_ordered * (len(self.categories) - 1), 1)

    def factor(self, bandwidth: float) -> float:
        """At most 1, which ignores the column."""
        if self.is_ordered or bandwidth >= 1:
            return min(bandwidth, 1.0)
        return min(bandwidth / (1 - bandwidth) / self._others, 1.0)

    def bandwidth(self, factor: float) -> float:
        return factor if self.is_ordered else 1 / (1 + 1 / (factor * self._others))

    @property
    def _others(self) -> int:
        return max(len(self.categories) - 1, 1)


def as_table(X: Any) -> Any:
    """A frame as it is, and any other table as an array of objects."""
    if hasattr(X, "columns"):
        return X
    X = np.array(X, dtype=object) if isinstance(X, list | tuple) else X  # or numbers become text
    return check_array(X, dtype=None, ensure_all_finite=False).astype(object, copy=False)


def choose_columns(X: Any, choice: Any) -> dict[int, bool]:
    """The positions of the columns that `categorical_features` means, and which are ordered."""
    dtypes = list(X.dtypes) if hasattr(X, "columns") and hasattr(X, "dtypes") else []
    if choice is None or isinstance(choice, str):
        kinds = [type(dtype).__name__ for dtype in dtypes] if choice else []
        chosen = [at for at, kind in enumerate(kinds) if kind.startswith(("Categorical", "Enum"))]
    else:
        names, width = list(getattr(X, "columns", ())), as_table(X).shape[1]
        is_mask = {type(entry) for entry in choice} <= {bool, np.bool_} and len(choice) == width
        entries = np.flatnonzero(choice) if is_mask else choice
        chosen = [_position(entry, names, width) for entry in entries]
    if isinstance(choice, Mapping):
        return {at: kind == "ordered" for at, kind in zip(chosen, choice.values(), strict=True)}
    return {at: bool(dtypes and getattr(dtypes[at], "ordered", False)) for at in chosen}


def learn_categories(table: Any, chosen: dict[int, bool], has_weight: Mask) -> list[Categorical]:
    """Grades keep the order of a categorical dtype, and otherwise are sorted."""
    found = []
    for at, is_ordered in chosen.items():
        column = _column(table, at)
        if is_ordered and hasattr(column.dtype, "categories"):
            found.append(Categorical(at, True, list(column.dtype.categories)))
            continue
        try:
            seen = set(np.asarray(column, dtype=object)[has_weight].tolist())
            found.append(Categorical(at, is_ordered, sorted(filter(_is_present, seen))))
        except TypeError as error:
            raise TypeError(
                f"In {column_name(table, at)}, the categories of the X argument must be all "
                "strings or all numbers."
            ) from error
    return found


def encode(table: Any, categoricals: list[Categorical]) -> Any:
    """A copy with codes in place of categories. A missing value becomes NaN."""
    table = table.clone() if hasattr(table, "clone") else table.copy()
    for at, _, categories in categoricals:
        places = {value: place for place, value in enumerate(categories)}
        values = np.asarray(_column(table, at), dtype=object).tolist()
        codes = [places.get(value, _UNSEEN) if _is_present(value) else np.nan for value in values]
        if hasattr(table, "isetitem"):  # pandas
            table.isetitem(at, codes)
        elif hasattr(table, "with_columns"):  # polars
            table = table.with_columns(**{table.columns[at]: np.array(codes, dtype=float)})
        else:
            table[:, at] = codes
    return table


def count_steps(categoricals: list[Categorical], n_columns: int) -> Floats:
    steps = np.zeros(n_columns)
    steps[[each.column for each in categoricals]] = [each.steps for each in categoricals]
    return steps


def _position(entry: Any, names: list[Any], width: int) -> int:
    if isinstance(entry, str) and entry in names:
        return names.index(entry)
    if isinstance(entry, Integral) and not isinstance(entry, bool) and -width <= int(entry) < width:
        return int(entry) % width
    raise ValueError(
        f"categorical_features holds {entry!r}, which is neither the name nor the position of one "
        f"of the {width} columns of X. A mask needs an entry for each."
    )


def _column(table: Any, at: int) -> Any:
    return getattr(table, "iloc", table)[:, at]


def _is_present(value: Any) -> bool:
    if isinstance(value, Real):
        return math.isfinite(value)
    return value is not None and type(value).__name__ not in ("NAType", "NaTType")
