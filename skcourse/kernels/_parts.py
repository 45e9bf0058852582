"""Kernels that compare examples part by part: by columns, or by all their decompositions."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Rows, count_rows, slices, take_rows
from skcourse.kernels._bags import cut, owners_of, starts_of
from skcourse.kernels._base import KERNEL, Composite, Kernel, Prepared
from skcourse.kernels._examples import BadExample, apply, brief, each_example, is_table, renumbered
from skcourse.kernels._functional import FUNCTION, prepare_derived

_TILE = 1024


@dataclass(frozen=True)
class Bundle:
    """Any number of preparations of the same examples."""

    parts: tuple[Prepared, ...]

    def __len__(self) -> int:
        return count_rows(self.parts[0])

    def __getitem__(self, rows: Indices | slice) -> "Bundle":
        return Bundle(tuple(take_rows(part, rows) for part in self.parts))


class NamedParts(Composite):
    """Each part is a parameter under its name, as each step of a `Pipeline` is."""

    requires_vector_input = False
    kernels: Any

    @abstractmethod
    def _named(self) -> dict[str, Kernel]:
        """The parts, by name. `kernels` is valid."""

    @abstractmethod
    def _with_parts(self, parts: dict[str, Kernel]) -> Any:
        """A new value for `kernels`, which holds these parts."""

    def _parts(self) -> list[Kernel]:
        return list(self._named().values())

    def _valid_parts(self) -> dict[str, Kernel]:
        """scikit-learn reads parameters before they are checked, and must not meet an error."""
        return self._named() if self._constraints["kernels"].accepts(self.kernels) else {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters. With `deep`, also each part and the parameters of each."""
        parameters = super().get_params(deep=False)
        for name, part in self._valid_parts().items() if deep else ():
            parameters[name] = part
            parameters.update({f"{name}__{key}": value for key, value in part.get_params().items()})
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, replace a part by its name, or reach into one with ``name__``."""
        self.kernels = parameters.pop("kernels", self.kernels)
        parts = self._valid_parts()
        if replaced := {name: parameters.pop(name) for name in parts if name in parameters}:
            self.kernels = self._with_parts(parts | replaced)
        return super().set_params(**parameters)

    def _with_parts_for_cosines(self) -> Kernel:
        parts = {name: part._for_cosines() for name, part in self._named().items()}
        return type(self)(**{**self.get_params(deep=False), "kernels": self._with_parts(parts)})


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


_PARTS = constraints.Constraint(
    "a list of (name, Kernel, columns), where the names differ, contain no '__' and are not "
    "'kernels', and columns is a name, a position, a list of them or a slice",
    lambda parts: (
        isinstance(parts, list | tuple)
        and all(map(_is_part, parts))
        and len({part[0] for part in parts}) == len(parts) > 0
    ),
)


class _OverColumns(NamedParts):
    _constraints: ClassVar = {"kernels": _PARTS}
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


@dataclass(frozen=True)
class _Pieces:
    """Example i owns the prepared pieces from ``starts[i]`` up to ``starts[i + 1]``."""

    starts: Indices
    pieces: Prepared  # None if there are none at all

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: Indices | slice) -> "_Pieces":
        starts, entries = cut(self.starts, rows)
        return _Pieces(starts, take_rows(self.pieces, entries) if len(entries) else None)

    def tiles(self) -> list[tuple[Prepared, Indices, Indices]]:
        """Runs of pieces, with the examples that own them and where each one's share begins."""
        owners = owners_of(self.starts)
        return [
            (take_rows(self.pieces, run), *np.unique(owners[run], return_index=True))
            for run in slices(len(owners), _TILE)
        ]


@public
class ZeroExtension(Composite):
    """K(x, z) = kernel(x, z) if both examples are in the kernel's domain, and 0 otherwise.

    The kernel never sees an example outside its domain, so that may be anything, even missing.

    Parameters
    ----------
    kernel : Kernel
        The kernel to extend.
    domain : callable
        Takes one example, and returns whether `kernel` applies to it.
    vectorized : bool, default=False
        Whether `domain` takes all of X, and answers for every row.

    Examples
    --------
    >>> from skcourse.kernels import Spectrum, ZeroExtension
    >>> ZeroExtension(Spectrum(length=2), lambda x: isinstance(x, str))(["cat", None])
    array([[2., 0.],
           [0., 0.]])
    """

    _constraints: ClassVar = {
        "kernel": KERNEL,
        "domain": FUNCTION,
        "vectorized": constraints.BOOLEAN,
    }
    _keeps_cosines = True
    requires_vector_input = False

    def __init__(
        self, kernel: Kernel, domain: Callable[[Any], Any], *, vectorized: bool = False
    ) -> None:
        self.kernel = kernel
        self.domain = domain
        self.vectorized = vectorized

    def prepare(self, X: Rows) -> _Pieces:
        inside = np.fromiter(map(bool, apply(self.domain, X, self.vectorized)), bool)
        rows = np.flatnonzero(inside)
        if not len(rows):
            return _Pieces(starts_of(inside), None)
        members = take_rows(X, rows)
        if is_table(members) and self.kernel.requires_vector_input:
            members = each_example(members)  # so that an error can name the right row
        with renumbered(rows):
            return _Pieces(
                starts_of(inside), prepare_derived(self.kernel, members, "ZeroExtension")
            )

    def block(self, A: _Pieces, B: _Pieces) -> Floats:
        out = np.zeros((len(A), len(B)))
        if A.pieces is not None and B.pieces is not None:
            inside = np.ix_(owners_of(A.starts), owners_of(B.starts))
            out[inside] = self.kernel.gram(A.pieces, B.pieces)
        return out

    def diagonal(self, A: _Pieces) -> Floats:
        out = np.zeros(len(A))
        if A.pieces is not None:
            out[owners_of(A.starts)] = self.kernel.diagonal(A.pieces)
        return out


@public
class Convolution(NamedParts):
    """K(x, z) = Σ Π_d K_d(x_d, z_d), over every decomposition of x and every one of z.

    This is the R-convolution of Haussler (1999).

    Parameters
    ----------
    kernels : Kernel, or list of Kernel
        One for each part of a decomposition. In a search they are named ``k1``, ``k2`` and so on.
    decompose : callable
        Takes one example, and returns or yields its decompositions: tuples with one part for each
        kernel. If `kernels` is a single kernel and no list, it gives the parts themselves.

    Examples
    --------
    All pairs of words, and then all pairs of ways to cut a word in two:

    >>> from skcourse.kernels import Convolution, Spectrum
    >>> Convolution(Spectrum(2), str.split)(["a cat"], ["that cat"])
    array([[3.]])
    >>> def cuts(word):
    ...     return [(word[:i], word[i:]) for i in range(1, len(word))]
    >>> Convolution([Spectrum(1), Spectrum(1)], cuts)(["cat"], ["cot"])
    array([[4.]])
    """

    _constraints: ClassVar = {
        "kernels": KERNEL
        | constraints.Constraint(
            "a list of one or more",
            lambda value: (
                isinstance(value, list | tuple)
                and len(value) > 0
                and all(map(KERNEL.accepts, value))
            ),
        ),
        "decompose": FUNCTION,
    }
    is_cheap = False

    def __init__(
        self, kernels: Kernel | Sequence[Kernel], decompose: Callable[[Any], Iterable[Any]]
    ) -> None:
        self.kernels = kernels
        self.decompose = decompose

    def _named(self) -> dict[str, Kernel]:
        listed = [self.kernels] if isinstance(self.kernels, Kernel) else self.kernels
        return {f"k{number}": kernel for number, kernel in enumerate(listed, start=1)}

    def _with_parts(self, parts: dict[str, Kernel]) -> Any:
        return parts["k1"] if isinstance(self.kernels, Kernel) else list(parts.values())

    def prepare(self, X: Rows) -> _Pieces:
        ways = [self._decompositions(x, row) for row, x in enumerate(each_example(X))]
        starts = starts_of(map(len, ways))
        if not starts[-1]:
            return _Pieces(starts, None)
        pairs = zip(self._parts(), zip(*chain.from_iterable(ways), strict=True), strict=True)
        with renumbered(owners_of(starts)):
            parts = tuple(prepare_derived(kernel, own, "decompose") for kernel, own in pairs)
        return _Pieces(starts, Bundle(parts))

    def _decompositions(self, example: Any, row: int) -> list[Any]:
        ways = self.decompose(example)
        if not isinstance(ways, Iterable):
            raise BadExample(row, f"gets {brief(ways)} from decompose, which must give a list.")
        if isinstance(self.kernels, Kernel):
            return [(part,) for part in ways]
        ways = list(ways)
        for way in ways:
            if not isinstance(way, tuple | list | np.ndarray) or len(way) != len(self.kernels):
                raise BadExample(
                    row,
                    f"gets {brief(way)} from decompose. Each decomposition must be a tuple of "
                    f"{len(self.kernels)}, with one part for each kernel.",
                )
        return ways

    def block(self, A: _Pieces, B: _Pieces) -> Floats:
        out, kernels, column_tiles = np.zeros((len(A), len(B))), self._parts(), B.tiles()
        for left, rows, row_starts in A.tiles():
            for right, columns, column_starts in column_tiles:
                triples = zip(kernels, left.parts, right.parts, strict=True)
                values = reduce(np.multiply, (kernel.gram(a, b) for kernel, a, b in triples))
                by_column = np.add.reduceat(values, column_starts, axis=1)
                out[np.ix_(rows, columns)] += np.add.reduceat(by_column, row_starts, axis=0)
        return out
