"""Candidate elimination: a version space held by its two boundaries.

A consistent conjunction is built from literals "column j = v" that hold for every positive row,
and each negative row fails at least one of its literals. A set of negatives is an integer with one
bit for each.

G holds the conjunctions with no literal to spare. Mitchell's algorithm keeps all of G while it goes
through the examples, and G may swell on the way and shrink again. Here the same specialisations are
made depth first, as Murakami and Uno (2014) find minimal hitting sets, so only the final G is held.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Mask
from skcourse._utils.threads import checkpoint
from skcourse.concept._conjunctions import ANY, EMPTY, Boundaries, Evidence, IncrementalLearner
from skcourse.concept._encoding import Codes
from skcourse.concept._version_space import VersionSpaceLearner

_DEFAULT_LIMIT = 10_000
_STEPS_PER_HYPOTHESIS = 300

_BITS_PER_STEP = 4000  # a set operation on this many negatives costs as much as the step around it


@public
class CandidateElimination(VersionSpaceLearner, IncrementalLearner):
    """All conjunctions that fit the examples, held as the most specific and the most general.

    The version space is {h : s ≤ h ≤ g for some s in S and g in G}. It is counted, and votes,
    without being listed. The order of the examples does not matter.

    `skcourse.textbook.candidate_elimination` updates G after each example, and G can swell
    enormously before it shrinks again. This class finds S first, and then searches for the final G
    alone.

    Parameters
    ----------
    pos_label : str, int or bool, optional
        The class to describe, as in `FindS`.
    categories : "auto", list of lists or dict, default="auto"
        The values that each column can take; a dict may name some columns only. Any other value
        in such a column is then an error. "auto" takes the values seen so far. They shape the
        version space only until the first positive example.
    on_collapse : {"warn", "raise"}, default="warn"
        What to do when no conjunction fits. "warn" issues a `CollapseWarning`, leaves both
        boundaries empty, and predicts with the Find-S hypothesis. "raise" raises a ValueError and
        leaves the model as it was. Both name the row.
    max_hypotheses : int, default=10000
        The largest G to accept. The work of finding it and counting the space is bounded in
        proportion.
    trace : bool, default=False
        Record S and G after each example, for up to 1,000 of them.

    Attributes
    ----------
    specific_boundary_ : list of Hypothesis
        S. It has one member, or none after a collapse.
    general_boundary_ : list of Hypothesis
        G, with the members that have the fewest conditions first.
    version_space_size_ : int
        How many conjunctions fit the examples.
    hypothesis_space_size_ : int
        How many there are over `categories_`, with one that covers nothing.
    collapse_row_ : int or None
        The first row after which none fitted. Rows count from 0, across `partial_fit` calls.
    trace_, classes_, pos_label_, categories_, n_samples_seen_, n_features_in_, feature_names_in_
        As in `FindS`.

    Examples
    --------
    >>> from skcourse.concept import CandidateElimination
    >>> from skcourse.datasets import load_enjoy_sport
    >>> model = CandidateElimination().fit(*load_enjoy_sport(return_X_y=True))
    >>> model.general_boundary_, model.version_space_size_
    ([⟨Sunny, ?, ?, ?, ?, ?⟩, ⟨?, Warm, ?, ?, ?, ?⟩], 6)
    >>> print(model.predict_proba([["Sunny", "Warm", "Normal", "Light", "Warm", "Same"]]))
    [[0.5 0.5]]
    """

    _constraints: ClassVar = {**VersionSpaceLearner._constraints, "trace": constraints.BOOLEAN}

    def __init__(
        self,
        *,
        pos_label: Any = None,
        categories: Any = "auto",
        on_collapse: str = "warn",
        max_hypotheses: int = _DEFAULT_LIMIT,
        trace: bool = False,
    ) -> None:
        self.pos_label = pos_label
        self.categories = categories
        self.on_collapse = on_collapse
        self.max_hypotheses = max_hypotheses
        self.trace = trace

    def _learn(self, X: Any, y: Any, classes: Any, *, reset: bool) -> Self:
        rows, is_positive = self._examples(X, y, classes, reset=reset)
        boundaries = partial(self._traced_boundaries, known={})
        try:
            self.trace_ = self._extend_trace(rows, is_positive, boundaries) if self.trace else None
            evidence = self._add_examples(rows, is_positive)
            self.specific_boundary_, self.general_boundary_ = self._boundaries(evidence)
            self.version_space_size_ = self._bounded_space(evidence).size()
        except TooLarge:
            raise ValueError(
                f"The version space is beyond the limit of max_hypotheses={self.max_hypotheses}: "
                "its general boundary is too large, or takes too long to search. Use more positive "
                "rows, fewer columns, a higher limit, or FindS, which keeps no such boundary."
                + " A trace also needs the boundary after every row."
                * bool(self.trace)
            ) from None
        return self

    def _bounded_space(self, evidence: Evidence) -> Space:
        steps = _STEPS_PER_HYPOTHESIS * max(self.max_hypotheses, _DEFAULT_LIMIT)
        return Space(evidence, self._sizes(), steps)

    def _boundaries(self, evidence: Evidence) -> Boundaries:
        if len(evidence.covered_negatives()):
            return [], []
        found = self._bounded_space(evidence).general_boundary()
        general = list(itertools.islice(found, self.max_hypotheses + 1))
        if len(general) > self.max_hypotheses:
            raise TooLarge
        return self._hypotheses([evidence.specific]), self._hypotheses(general)

    def _traced_boundaries(self, evidence: Evidence, known: dict[bytes, Boundaries]) -> Boundaries:
        """Most rows teach nothing new, and their boundaries are not searched for again."""
        evidence = evidence.essential()
        key = evidence.specific.tobytes() + evidence.negative_rows.tobytes()
        if key not in known:
            known[key] = self._boundaries(evidence)
        return known[key]

    def _members(self) -> Iterable[Codes]:
        return Space(self._evidence, self._sizes()).members()

    def _count_covering(self, rows: Codes) -> list[int]:
        space = Space(self._evidence, self._sizes())
        return [space.votes(row.tolist()) for row in rows]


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
        never_excluded = _never_excluded(self._columns)
        stack: list[tuple[int, tuple[Literal, ...], int]] = [(0, (), self._everything)]
        while stack:
            depth, chosen, covered = stack.pop()
            if covered & never_excluded[depth]:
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
        never_excluded = _never_excluded(columns)
        ways = {} if self._everything & never_excluded[0] else {self._everything: 1}
        for literals, lost in zip(columns, never_excluded[1:], strict=True):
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


def _never_excluded(columns: list[list[Literal]]) -> list[int]:
    """For each depth, the negatives that no literal from there on excludes."""
    lost = [-1]
    for literals in reversed(columns):
        lost.append(lost[-1])
        for literal in literals:
            lost[-1] &= literal.covered
    return lost[::-1]


def _bits(mask: Mask) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")
