"""Kernels that sum over the ways to take an example apart. There may be many, one or none."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from skcourse._core import parameters as rules
from skcourse._core.estimator import public
from skcourse._core.rows import take_rows
from skcourse._core.threads import slices
from skcourse._core.types import Floats, Indices, Rows
from skcourse.kernels._algebra import Bundle, Composite
from skcourse.kernels._base import KERNEL, Kernel, Prepared
from skcourse.kernels._examples import (
    BadExample,
    apply,
    brief,
    each_example,
    is_table,
    renumbered,
)
from skcourse.kernels._functional import FUNCTION, prepare_derived
from skcourse.kernels._named import NamedParts
from skcourse.kernels._ragged import cut, owners_of, starts_of

_TILE = 1024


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

    _rules: ClassVar[dict[str, Any]] = {
        "kernel": KERNEL,
        "domain": FUNCTION,
        "vectorized": rules.BOOLEAN,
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

    _rules: ClassVar[dict[str, Any]] = {
        "kernels": KERNEL
        | rules.Rule(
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
