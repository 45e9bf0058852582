"""A version space, searched and counted without being listed.

A consistent conjunction is built from literals "column j = v" that hold for every positive row,
and each negative row fails at least one of its literals. A set of negatives is an integer with one
bit for each.

G holds the conjunctions with no literal to spare. Mitchell's algorithm keeps all of G while it goes
through the examples, and G may swell on the way and shrink again. Here the same specialisations are
made depth first, as Murakami and Uno (2014) find minimal hitting sets, so only the final G is held.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skcourse._core.threads import checkpoint
from skcourse._core.types import Mask
from skcourse.concept._columns import Codes
from skcourse.concept._evidence import ANY, EMPTY, Evidence

_BITS_PER_STEP = 4000  # a set operation on this many negatives costs as much as the step around it


class TooLarge(Exception):
    """The search has used up its steps."""


class Literal(NamedTuple):
    column: int
    code: int
    covered: int  # the negatives that meet it


class _Branch(NamedTuple):
    chosen: tuple[Literal, ...]
    reasons: list[int]  # for each chosen literal, the negatives that it alone excludes
    covered: int
    candidates: list[Literal]


class Space:
    """The conjunctions that fit some evidence, over columns with `sizes` categories."""

    def __init__(self, evidence: Evidence, sizes: Sequence[int], max_steps: float = np.inf) -> None:
        self._n_columns = len(sizes)
        self._has_empty = not evidence.has_positive
        self._everything = (1 << len(evidence.negatives)) - 1
        self._steps_left = max_steps / (1 + len(evidence.negatives) / _BITS_PER_STEP)
        columns = []
        for j, code in enumerate(evidence.specific.tolist()):
            if code != ANY:
                codes = range(sizes[j]) if code == EMPTY else [code]
                self._spend(len(codes) * (1 + len(evidence.negatives) / 100))
                cells = np.ascontiguousarray(evidence.negatives[:, j])
                columns.append([Literal(j, v, _bits(cells == v)) for v in codes])
        # Deciding the most telling columns first leaves fewer distinct sets to carry along.
        self._columns = sorted(columns, key=lambda literals: literals[0].covered.bit_count())

    def general_boundary(self) -> Iterator[Codes]:
        """The most general members."""
        literals = [literal for column in self._columns for literal in column]
        stack, found = [_Branch((), [], self._everything, literals)], False
        while stack:
            branch = stack.pop()
            if branch.covered:
                stack.extend(self._specializations(branch))
            else:
                found = True
                yield self._conjunction(branch.chosen)
        if self._has_empty and not found:
            yield np.full(self._n_columns, EMPTY)

    def size(self) -> int:
        return self._count(self._columns) + self._has_empty

    def votes(self, row: Sequence[int]) -> int:
        """How many members cover a row: those built from the literals that it meets."""
        met = [x for column in self._columns for x in column if row[x.column] == x.code]
        return self._count([[literal] for literal in met])

    def members(self) -> Iterator[Codes]:
        hopeless = _hopeless(self._columns)
        stack: list[tuple[int, tuple[Literal, ...], int]] = [(0, (), self._everything)]
        while stack:
            depth, chosen, covered = stack.pop()
            if covered & hopeless[depth]:
                continue
            if depth == len(self._columns):
                yield self._conjunction(chosen)
                continue
            stack.append((depth + 1, chosen, covered))
            stack += [(depth + 1, (*chosen, x), covered & x.covered) for x in self._columns[depth]]
        if self._has_empty:
            yield np.full(self._n_columns, EMPTY)

    def _specializations(self, branch: _Branch) -> Iterator[_Branch]:
        """Each way to exclude one more negative that leaves every chosen literal a reason."""
        negative = branch.covered & -branch.covered
        excluding = [x for x in branch.candidates if not x.covered & negative]
        # A literal joins the candidates after its own turn, so no conjunction is reached twice.
        candidates = [x for x in branch.candidates if x.covered & negative]
        self._spend(len(branch.candidates) / 4 + len(excluding) * (1 + len(branch.chosen) / 4))
        for literal in excluding:
            reasons = [reason & literal.covered for reason in branch.reasons]
            if all(reasons):
                self._spend(len(candidates) / 4)
                yield _Branch(
                    (*branch.chosen, literal),
                    [*reasons, branch.covered & ~literal.covered],
                    branch.covered & literal.covered,
                    [x for x in candidates if x.column != literal.column],
                )
                candidates.append(literal)

    def _count(self, columns: list[list[Literal]]) -> int:
        """Decide one column at a time. Partial conjunctions that cover the same negatives merge."""
        hopeless = _hopeless(columns)
        ways = {} if self._everything & hopeless[0] else {self._everything: 1}
        for literals, lost in zip(columns, hopeless[1:], strict=True):
            choices = [self._everything, *(literal.covered for literal in literals)]
            self._spend(len(ways) * len(choices) / 2)
            merged: dict[int, int] = defaultdict(int)
            for covered, count in ways.items():
                for choice in choices:
                    if not (still_covered := covered & choice) & lost:
                        merged[still_covered] += count
            ways = merged
        return ways.get(0, 0)

    def _conjunction(self, chosen: tuple[Literal, ...]) -> Codes:
        codes = np.full(self._n_columns, ANY)
        for literal in chosen:
            codes[literal.column] = literal.code
        return codes

    def _spend(self, steps: float) -> None:
        checkpoint()
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooLarge


def _hopeless(columns: list[list[Literal]]) -> list[int]:
    """For each depth, the negatives that no literal from there on excludes."""
    lost = [-1]
    for literals in reversed(columns):
        lost.append(lost[-1])
        for literal in literals:
            lost[-1] &= literal.covered
    return lost[::-1]


def _bits(mask: Mask) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")
