"""What examples tell about a conjunction, in codes.

A conjunction is a row of codes with `ANY` for ``?``. The one that covers nothing is all `EMPTY`.
"""

from dataclasses import dataclass

import numpy as np

from skcourse._core.types import Indices, Mask
from skcourse.concept._base import distinct
from skcourse.concept._columns import Codes

ANY = -1
EMPTY = -3

# Dropping redundant negatives only saves time, so it stops after comparing this many words.
_PRUNING_WORK = 50_000_000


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
            kept = distinct(self.negatives)[0]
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
