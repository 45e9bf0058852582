"""What a version space can answer, however it is held."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Mask
from skcourse._utils.copies import first_copies
from skcourse._utils.display import warn
from skcourse._utils.threads import thread_budget
from skcourse.concept._conjunctions import ConjunctionLearner, Evidence, covers
from skcourse.concept._encoding import UNSEEN, Codes, with_abstentions
from skcourse.concept._hypothesis import Hypothesis, show

_CATEGORIES = constraints.one_of("auto") | constraints.Constraint(
    "a list of values for each column, or a dict from column name to values",
    lambda value: isinstance(value, list | tuple | np.ndarray | Mapping),
)


@public
class CollapseWarning(UserWarning):
    """No conjunction fits the examples, so the version space is empty."""


class VersionSpaceLearner(ConjunctionLearner):
    """Keeps every conjunction that fits the examples, and lets them vote."""

    _constraints: ClassVar = {
        **ConjunctionLearner._constraints,
        "categories": _CATEGORIES,
        "on_collapse": constraints.one_of("warn", "raise"),
        "max_hypotheses": constraints.integer(1),
    }

    on_collapse: str
    version_space_size_: int

    def count_votes(self, X: Any) -> Any:
        """Return how many hypotheses call each row positive, out of `version_space_size_`.

        The counts are exact. They are Python integers where 64 bits might not hold them.
        """
        return self._votes(self._queries(X))

    def predict_proba(self, X: Any) -> Floats:
        """Return the share of the hypotheses that vote for each class.

        After a collapse, the Find-S hypothesis has the only vote.
        """
        rows = self._queries(X)
        if self.version_space_size_:
            yes, total = self._votes(rows), self.version_space_size_
        else:
            yes, total = covers(self._specific, rows).astype(np.intp), 1
        self._label_positions(yes == total)
        votes = [
            yes if label == self.pos_label_ else total - yes for label in self.classes_.tolist()
        ]
        return (np.column_stack(votes) / total).astype(np.float64)

    def predict(self, X: Any) -> Any:
        """Return the class with most votes. A tie goes to the first of `classes_`."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]

    def predict_unanimous(self, X: Any, *, abstain: Any = None) -> Any:
        """Return the class on which all hypotheses agree, or else `abstain`, in an object array.

        If the concept is a conjunction and the labels are right, no such answer is wrong. After a
        collapse it always abstains.
        """
        yes, total = self.count_votes(X), self.version_space_size_
        is_sure = ((yes == 0) | (yes == total)) & (total > 0)
        labels = self.classes_[self._label_positions((yes > 0) | ~is_sure)]
        return with_abstentions(labels, is_sure, abstain)

    def next_query(self, X: Any) -> int | None:
        """Return the position of the row of `X` whose label would teach most.

        That is the first row with the most even vote, since either answer then removes as nearly
        half of the hypotheses as the pool allows. It is None if they agree on every row.
        """
        yes = self.count_votes(X)
        minority = np.minimum(yes, self.version_space_size_ - yes)
        return int(minority.argmax()) if minority.any() else None

    def list_version_space(self, limit: int = 10_000) -> list[Hypothesis]:
        """Return every hypothesis, the most general first, unless there are more than `limit`."""
        check_is_fitted(self)
        constraints.integer(0).check(limit, "limit", "list_version_space")
        if self.version_space_size_ > limit:
            raise ValueError(
                f"The version space has more hypotheses than the limit of {limit:,}. Use a higher "
                "limit, or specific_boundary_ and general_boundary_, which describe them all."
            )
        return self._hypotheses(self._members()) if self.version_space_size_ else []

    def _members(self) -> Iterable[Codes]:
        raise NotImplementedError

    def _count_covering(self, rows: Codes) -> list[int]:
        raise NotImplementedError

    def _votes(self, rows: Codes) -> Any:
        dtype = np.int64 if self.version_space_size_ < 2**53 else object
        if not self.version_space_size_:
            return np.zeros(len(rows), dtype)
        if self._evidence.has_positive:  # all values but those of S get the same votes
            rows = np.where(rows == self._specific.astype(rows.dtype), rows, UNSEEN)
        first, kinds = first_copies(rows)
        with thread_budget():
            return np.array(self._count_covering(rows[first]), dtype)[kinds]

    def _add_examples(self, rows: Codes, is_positive: Mask) -> Evidence:
        """Add a batch to the evidence, and report a collapse when it happens."""
        before = self._evidence
        after = before.extended(rows, is_positive).essential()
        self.hypothesis_space_size_ = 1 + math.prod(size + 1 for size in self._sizes())
        if before.n_seen == 0:
            self.collapse_row_: int | None = None
        if self.collapse_row_ is None and len(after.covered_negatives()):
            self.collapse_row_, negative = before.first_conflict(rows, is_positive)
            self._report_collapse(
                self.collapse_row_, rows[self.collapse_row_ - before.n_seen], negative
            )
        self._keep(after)
        return after

    def _report_collapse(self, row: int, codes: Codes, negative: int) -> None:
        values = ", ".join(map(show, self._decode(codes.tolist())))
        cause = (
            "it is negative, and every conjunction that covers the earlier positive rows covers it"
            if row == negative
            else f"every conjunction that covers it and any earlier positive rows also covers the "
            f"negative row {negative}"
        )
        message = (
            f"The version space collapsed at row {row} ({values}), counting from 0: {cause}. "
            "A label is wrong, or the concept is not a conjunction; ID3Classifier copes with both."
        )
        if self.on_collapse == "raise":
            raise ValueError(message)
        fallback = " Predictions now come from the Find-S hypothesis."
        warn(message + fallback, CollapseWarning)
