"""Kernels on rows whose columns are of different kinds."""

from collections.abc import Mapping, Sequence
from functools import reduce
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from skcourse._core import parameters as rules
from skcourse._core.estimator import public
from skcourse._core.types import Floats, Rows
from skcourse.kernels._algebra import Bundle
from skcourse.kernels._base import Kernel, Prepared
from skcourse.kernels._examples import BadExample, brief, is_table
from skcourse.kernels._named import NamedParts


def _is_column(value: Any) -> bool:
    return isinstance(value, str | Integral) and not isinstance(value, bool)


def _are_names(columns: Any) -> bool:
    listed = [columns] if _is_column(columns) or isinstance(columns, slice) else columns
    return all(isinstance(column, str) for column in listed)


def _is_part(part: Any) -> bool:
    if not isinstance(part, tuple | list) or len(part) != 3:
        return False
    name, kernel, columns = part
    is_list = isinstance(columns, list | tuple | range) or np.ndim(columns) == 1
    are_columns = is_list and len(columns) > 0 and all(map(_is_column, columns))
    is_name = isinstance(name, str) and "__" not in name and name != "kernels"
    is_selection = are_columns or _is_column(columns) or isinstance(columns, slice)
    return is_name and isinstance(kernel, Kernel) and is_selection


_PARTS = rules.Rule(
    "a list of (name, Kernel, columns), where the names differ, contain no '__' and are not "
    "'kernels', and columns is a name, a position, a list of them or a slice",
    lambda parts: (
        isinstance(parts, list | tuple)
        and all(map(_is_part, parts))
        and len({part[0] for part in parts}) == len(parts) > 0
    ),
)


class _OverColumns(NamedParts):
    _rules: ClassVar[dict[str, Any]] = {"kernels": _PARTS}
    _combine: ClassVar[np.ufunc]
    _passes_whole = True

    def __init__(self, kernels: Sequence[tuple[str, Kernel, Any]]) -> None:
        self.kernels = kernels

    def _named(self) -> dict[str, Kernel]:
        return {name: kernel for name, kernel, _ in self.kernels}

    def _with_parts(self, parts: dict[str, Kernel]) -> Any:
        return [(name, parts[name], columns) for name, _, columns in self.kernels]

    def prepare(self, X: Rows) -> Bundle:
        table, names = (X, list(getattr(X, "columns", ()))) if is_table(X) else _tabulate(X)
        parts = []
        for name, kernel, columns in self.kernels:
            context = f"{name!r} of {type(self).__name__}, on columns {columns!r}"
            try:
                if not is_table(X) and names and not _are_names(columns):
                    raise ValueError("The keys of a dict may come in any order. Use their names.")
                parts.append(_prepare_columns(kernel, table, names, columns))
            except BadExample as error:
                raise BadExample(error.args[0], f"{error.args[1]} (In {context}.)") from None
            except (ValueError, TypeError) as error:
                raise ValueError(f"In {context}: {error}") from error
        return Bundle(tuple(parts))

    def block(self, A: Bundle, B: Bundle) -> Floats:
        triples = zip(self._parts(), A.parts, B.parts, strict=True)
        blocks = (kernel.gram(a, b) for kernel, a, b in triples)
        return reduce(lambda values, more: self._combine(values, more, out=values), blocks)

    def diagonal(self, A: Bundle) -> Floats:
        pairs = zip(self._parts(), A.parts, strict=True)
        with np.errstate(over="ignore", invalid="ignore"):
            return reduce(self._combine, (kernel.diagonal(a) for kernel, a in pairs))


@public
class DirectSum(_OverColumns):
    """K(x, z) = Σ_d K_d(x_d, z_d), where x_d is some of the columns of x.

    X is a data frame, an array, or a list of tuples or of dicts. Other columns are ignored.

    Parameters
    ----------
    kernels : list of (name, Kernel, columns)
        `columns` is a name, a position, a list of them, or a slice of positions. Dicts are read
        by name only. A kernel on objects reads the cells of a single column. Search a part's
        parameters through its name, as in ``kernel__text__length``.

    Examples
    --------
    >>> from skcourse.kernels import DirectSum, Linear, Spectrum, Subsets
    >>> parts = [("size", Linear(), 0), ("text", Spectrum(2), 1), ("tags", Subsets(), 2)]
    >>> DirectSum(parts)([(2.0, "cat", {"pet", "small"})], [(5.0, "hat", {"small"})])  # 10 + 1 + 2
    array([[13.]])
    """

    _combine = np.add

    def weighted_sum(self, A: Bundle, B: Bundle, weights: Floats) -> Floats:
        triples = zip(self._parts(), A.parts, B.parts, strict=True)
        return reduce(np.add, (kernel.weighted_sum(a, b, weights) for kernel, a, b in triples))


@public
class TensorProduct(_OverColumns):
    """K(x, z) = Π_d K_d(x_d, z_d), where x_d is some of the columns of x.

    Two rows are alike only if they are alike in every part.

    Parameters
    ----------
    kernels : list of (name, Kernel, columns)
        As in `DirectSum`.

    Examples
    --------
    >>> from skcourse.kernels import Linear, Spectrum, TensorProduct
    >>> kernel = TensorProduct([("size", Linear(), "size"), ("text", Spectrum(1), "word")])
    >>> kernel([{"size": 2, "word": "cat"}], [{"size": 5, "word": "hat"}])  # 10 · 2
    array([[20.]])
    """

    _combine = np.multiply
    _keeps_cosines = True


def _tabulate(records: Rows) -> tuple[Rows, list[Any]]:
    """A table of objects, and the names of its columns if the records are dicts."""
    first = records[0]
    names = list(first) if isinstance(first, Mapping) else []
    rows = []
    for row, record in enumerate(records):
        if isinstance(first, Mapping):
            fits = isinstance(record, Mapping) and record.keys() == first.keys()
        else:
            fits = isinstance(record, tuple | list | np.ndarray) and len(record) == len(first)
        if not fits:
            raise BadExample(
                row,
                f"must be a tuple or dict with the same fields as the rest. Got {brief(record)}.",
            )
        rows.append(np.fromiter([record[name] for name in names] or record, dtype=object))
    return np.array(rows), names


def _prepare_columns(kernel: Kernel, table: Rows, names: list[Any], columns: Any) -> Prepared:
    if isinstance(columns, slice):
        if any(isinstance(end, str) for end in (columns.start, columns.stop)):
            raise ValueError("A slice must be of positions. List the names of the columns instead.")
        positions = list(range(table.shape[1])[columns])
    else:
        listed = [columns] if _is_column(columns) else columns
        positions = [_position(column, names, table.shape[1]) for column in listed]
    chosen = table.iloc[:, positions] if hasattr(table, "iloc") else table[:, positions]
    if _is_column(columns) and not kernel.requires_vector_input:
        chosen = _cells(chosen)
    return kernel.prepare(kernel._check_input(chosen))


def _cells(column: Rows) -> list[Any]:
    if hasattr(column, "to_series"):  # polars
        return column.to_series().to_list()
    return list(np.asarray(column.toarray() if hasattr(column, "toarray") else column)[:, 0])


def _position(column: Any, names: list[Any], width: int) -> int:
    if isinstance(column, str) and column in names:
        return names.index(column)
    if not isinstance(column, str) and -width <= column < width:
        return int(column) % width
    known = f"the columns {brief(names)}" if names else f"{width} columns without names"
    raise ValueError(f"X has no column {column!r}. It has {known}.")
