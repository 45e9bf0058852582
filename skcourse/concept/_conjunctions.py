"""Conjunctions of attribute values, and what their learners share.

A conjunction is a row of codes with `ANY` for ``?``. The one that covers nothing is all `EMPTY`.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from skcourse._utils import constraints
from skcourse._utils.arrays import Indices, Mask
from skcourse._utils.base import fitting
from skcourse._utils.copies import first_copies
from skcourse._utils.validation import check_labels
from skcourse.concept._encoding import (
    FEW_FRACTIONS,
    Codes,
    Column,
    SymbolicClassifier,
    as_category,
    encode,
    in_order,
    is_missing,
    kind_of,
    mismatch_advice,
    near_match,
    warn_of_near_match,
)
from skcourse.concept._hypothesis import MAX_TRACE_ROWS, Hypothesis, Symbol, Trace, TraceStep
from skcourse.concept._labels import positive_label

ANY = -1
EMPTY = -3

# Dropping redundant negatives only saves time, so it stops after comparing this many words.
_PRUNING_WORK = 50_000_000

_SYMBOLS = {ANY: Symbol.ANY, EMPTY: Symbol.EMPTY}

Boundaries = tuple[list[Hypothesis], list[Hypothesis] | None]


def covers(conjunction: Codes, rows: Codes) -> Mask:
    covered = np.ones(len(rows), dtype=bool)
    for j in np.flatnonzero(conjunction != ANY):
        covered &= rows[:, j] == conjunction[j]
    return covered


def generalize(conjunction: Codes, positives: Codes) -> Codes:
    """Find-S: the most specific conjunction above this one that covers the positive rows."""
    if len(positives) == 0:
        return conjunction
    start = positives[0].astype(np.intp) if conjunction[0] == EMPTY else conjunction
    agree = [(cells == code).all() for cells, code in zip(positives.T, start.tolist(), strict=True)]
    return np.where(agree, start, ANY)


@dataclass(frozen=True)
class Evidence:
    """A conjunction fits the examples if it lies above `specific` and covers no negative."""

    specific: Codes
    negatives: Codes
    negative_rows: Indices  # where each negative stood among all the examples
    n_seen: int

    @classmethod
    def none(cls, n_columns: int) -> "Evidence":
        no_rows = np.empty((0, n_columns), np.int8)
        return cls(np.full(n_columns, EMPTY), no_rows, np.empty(0, np.intp), 0)

    @property
    def has_positive(self) -> bool:
        return bool(self.specific[0] != EMPTY)

    def covered_negatives(self) -> Indices:
        """The rows that `specific` gets wrong. With any, no conjunction fits."""
        return self.negative_rows[covers(self.specific, self.negatives)]

    def extended(self, rows: Codes, is_positive: Mask) -> "Evidence":
        # Columns are contiguous, so rows are picked from the transpose.
        positives, negatives = (rows.T.compress(m, axis=1).T for m in (is_positive, ~is_positive))
        return Evidence(
            generalize(self.specific, positives),
            np.concatenate([self.negatives.T, negatives.T], axis=1).T,
            np.concatenate([self.negative_rows, self.n_seen + np.flatnonzero(~is_positive)]),
            self.n_seen + len(rows),
        )

    def first_conflict(self, rows: Codes, is_positive: Mask) -> tuple[int, int]:
        """The first of the new rows after which nothing fits, and the negative covered by then.

        Both count from the first example ever seen. The new rows must bring a conflict.
        """
        after = self.extended(rows, is_positive)
        positives, when = rows[is_positive], self.n_seen + np.flatnonzero(is_positive)
        start = self.specific if self.has_positive else positives[0]
        covered = covers(after.specific, after.negatives)
        negatives, own_rows = after.negatives[covered], after.negative_rows[covered]
        # A negative is covered once each column in which it differs has been given up.
        since = own_rows if self.has_positive else np.maximum(own_rows, when[0])
        for j in np.flatnonzero((after.specific == ANY) & (start != ANY)):
            given_up = when[np.argmax(positives[:, j] != start[j])]
            since = np.where(negatives[:, j] != start[j], np.maximum(since, given_up), since)
        return int(since.min()), int(own_rows[since.argmin()])

    def essential(self) -> "Evidence":
        """The same version space, now and after any later example, from fewer negatives."""
        if self.has_positive:
            columns = np.flatnonzero(self.specific != ANY)
            kept = _minimal_sets(self.negatives[:, columns] != self.specific[columns])
        else:
            kept = first_copies(self.negatives)[0]
        return Evidence(self.specific, self.negatives[kept], self.negative_rows[kept], self.n_seen)


def _minimal_sets(members: Mask) -> Indices:
    """The rows that hold no other row as a subset, and perhaps some more where there are many.

    A conjunction that excludes a near miss also excludes whatever differs in those ways and more.
    """
    remaining = np.argsort(members.sum(axis=1), kind="stable")
    packed = np.packbits(members[remaining], axis=1)
    padded = np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8)))
    words = np.ascontiguousarray(padded).view(np.uint64)
    minimal, work = [], 0
    while len(remaining) and work < _PRUNING_WORK:
        minimal.append(remaining[0])
        work += words.size
        others = (words & words[0] != words[0]).any(axis=1)
        remaining, words = remaining[others], words[others]
    return np.concatenate([np.array(minimal, np.intp), remaining])


class ConjunctionLearner(SymbolicClassifier):
    """Learns which rows belong to one class, as a conjunction of their values."""

    _constraints: ClassVar = {
        "pos_label": constraints.NONE | constraints.Constraint("a class label", np.isscalar)
    }

    pos_label: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True
        return tags

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from a table of categories `X` and its labels `y`, forgetting all earlier rows."""
        return self._learn(X, y, None, reset=True)

    def _learn(self, X: Any, y: Any, classes: Any, *, reset: bool) -> Self:
        raise NotImplementedError

    @property
    def _evidence(self) -> Evidence:
        return Evidence(self._specific, self._negatives, self._negative_rows, self.n_samples_seen_)

    def _keep(self, evidence: Evidence) -> None:
        self._specific: Codes = evidence.specific
        self._negatives: Codes = evidence.negatives
        self._negative_rows: Indices = evidence.negative_rows
        self.n_samples_seen_: int = evidence.n_seen

    def _examples(self, X: Any, y: Any, classes: Any, *, reset: bool) -> tuple[Codes, Mask]:
        """Take in the classes and categories of a batch. Return its codes and its positives."""
        columns = self._read(X, reset=reset)
        labels, positions = check_labels(y, len(columns[0].codes))
        self._learn_classes(labels, classes, reset)
        if reset:
            self._start(self._declared_categories())
        self._learn_categories(columns)
        is_positive = np.array([label == self.pos_label_ for label in labels.tolist()])
        return encode(columns, self.categories_), is_positive[positions]

    def _learn_classes(self, labels: Any, classes: Any, reset: bool) -> None:
        known = {*labels.tolist(), *([] if reset else self.classes_.tolist())}
        if classes is not None:
            allowed = set(check_labels(classes, len(classes))[0].tolist())
            if known - allowed:
                raise ValueError(f"classes={classes!r} leaves out {in_order(known - allowed)}.")
            known = allowed
        warn_of_near_match(in_order(known), (), "y")
        if len(known) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(known)} classes. Use "
                "ID3Classifier, or learn one class against the rest, with y == label."
            )
        if reset:
            self.pos_label_ = self._positive_class(in_order(known))
        ordered = in_order(known | {self.pos_label_})
        if len(kinds := sorted({*map(kind_of, ordered)}, reverse=True)) > 1:
            mixed = " and ".join(kinds)
            raise ValueError(f"The classes in y and pos_label mix {mixed}: {ordered}.")
        self.classes_: Any = labels if labels.tolist() == ordered else np.array(ordered)

    def _positive_class(self, known: list[Any]) -> Any:
        if self.pos_label is None and len(known) == 1:
            raise ValueError(
                f"y has one class, {known[0]!r}, which may be the positive or the negative one. "
                "Set pos_label, or give partial_fit both classes."
            )
        if self.pos_label is None:
            return positive_label(*known)
        if self.pos_label in known:
            return known[known.index(self.pos_label)]
        if len(known) == 2:
            raise ValueError(f"pos_label={self.pos_label!r} is not among the classes {known}.")
        return as_category(self.pos_label)

    def _declared_categories(self) -> dict[int, list[Any]]:
        """The columns whose categories the user has fixed."""
        given, names = getattr(self, "categories", "auto"), self._names()
        if isinstance(given, str):
            return {}
        if isinstance(given, Mapping):
            if unknown := [name for name in given if name not in names]:
                raise ValueError(f"categories names {unknown}, and X has the columns {names}.")
            pairs = [(names.index(name), values) for name, values in given.items()]
        elif len(given) != len(names):
            raise ValueError(f"categories has {len(given)} lists, and X has {len(names)} columns.")
        else:
            pairs = list(enumerate(given))
        return {j: self._checked_categories(values, j) for j, values in pairs}

    def _checked_categories(self, values: Any, j: int) -> list[Any]:
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        checked = in_order(set(map(as_category, values))) if is_list else []
        if not checked or any(map(is_missing, checked)):
            raise ValueError(
                f"categories must list the values of {self._title(j)}, with none missing. "
                f"Got {values!r}."
            )
        return checked

    def _start(self, declared: dict[int, list[Any]]) -> None:
        self._fixed_columns = sorted(declared)
        self.categories_ = [declared.get(j, []) for j in range(self.n_features_in_)]
        self._keep(Evidence.none(self.n_features_in_))

    def _learn_categories(self, columns: list[Column]) -> None:
        for j, column in enumerate(columns):
            if self.categories_[j]:
                self._check_later_column(column, j)
            else:
                # Fractions can serve as categories only where they repeat.
                self._check_first_column(column, j, min(FEW_FRACTIONS, len(column.codes) // 2))
        before = self.categories_
        pairs = zip(before, columns, strict=True)
        self.categories_ = [in_order({*known, *column.values}) for known, column in pairs]
        if self.n_samples_seen_ and self.categories_ != before:
            self._recode(before)

    def _recode(self, before: list[list[Any]]) -> None:
        """New values have moved the old ones to other positions."""
        stored = self._negatives
        if self._evidence.has_positive:
            stored = np.vstack([stored, self._specific.clip(min=0)])
        columns = [Column(values, stored[:, j]) for j, values in enumerate(before)]
        codes = encode(columns, self.categories_)
        self._negatives = codes[: len(self._negatives)]
        if self._evidence.has_positive:
            self._specific = np.where(self._specific == ANY, ANY, codes[-1].astype(np.intp))

    def _check_later_column(self, column: Column, j: int) -> None:
        if j not in self._fixed_columns:
            return super()._check_later_column(column, j)
        allowed = set(self.categories_[j])
        for position, value in enumerate(column.values):
            if value not in allowed:
                pair = near_match([value], allowed)
                hint = f" It differs from {pair[1]!r} only in spaces or case." if pair else ""
                hint += mismatch_advice([value], allowed)
                raise ValueError(
                    f"In X, {self._title(j)} holds {value!r} at row {column.first_row(position)}, "
                    f"and categories allows only {self.categories_[j]}.{hint}"
                )

    def _sizes(self) -> list[int]:
        return [len(values) for values in self.categories_]

    def _hypotheses(self, conjunctions: Iterable[Codes]) -> list[Hypothesis]:
        """In the user's terms: those with the fewest conditions first, then by column and value."""
        names = tuple(getattr(self, "feature_names_in_", ())) or None
        rows = sorted((codes.tolist() for codes in conjunctions), key=_general_first)
        return [Hypothesis._unchecked(self._decode(row), names) for row in rows]

    def _decode(self, row: list[int]) -> tuple[Any, ...]:
        pairs = zip(row, self.categories_, strict=True)
        return tuple([_SYMBOLS[code] if code < 0 else values[code] for code, values in pairs])

    def _label_positions(self, is_positive: Mask) -> Any:
        if len(self.classes_) == 1 and not is_positive.all():
            raise ValueError(
                f"Row {is_positive.argmin()} of X is not {self.pos_label_!r}, the only class seen "
                "so far, so it has no label. Name both classes in partial_fit(X, y, classes)."
            )
        positive = self.classes_.tolist().index(self.pos_label_)
        return np.where(is_positive, positive, 1 - positive)


class IncrementalLearner(ConjunctionLearner):
    """Can go on from where it stopped, and so can also show each step."""

    trace_: Trace | None

    @fitting
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn from more rows, which may bring new values. The result equals one `fit` on all.

        A first batch with one class needs either `pos_label` or `classes`, the two labels.
        """
        return self._learn(X, y, classes, reset=not hasattr(self, "classes_"))

    def _extend_trace(
        self, rows: Codes, is_positive: Mask, boundaries: Callable[[Evidence], Boundaries]
    ) -> Trace:
        """Replay a batch one row at a time, from the evidence that came before it."""
        evidence = self._evidence
        trace = Trace((evidence.n_seen and self.trace_) or [])
        if len(trace) + len(rows) > MAX_TRACE_ROWS:
            raise ValueError(
                f"A trace holds at most {MAX_TRACE_ROWS:,} rows, and X brings it to "
                f"{len(trace) + len(rows):,}. Use trace=False, or fewer rows."
            )
        labels = self.classes_[self._label_positions(is_positive)].tolist()
        for i, label in enumerate(labels):
            evidence = evidence.extended(rows[i : i + 1], is_positive[i : i + 1])
            example = dict(zip(self._names(), self._decode(rows[i].tolist()), strict=True))
            trace.append(TraceStep(evidence.n_seen - 1, example, label, *boundaries(evidence)))
        return trace


def _general_first(codes: list[int]) -> tuple[Any, ...]:
    conditions = [(j, code) for j, code in enumerate(codes) if code != ANY]
    return codes[0] == EMPTY, len(conditions), conditions
