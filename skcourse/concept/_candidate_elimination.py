"""Candidate elimination: a version space held by its two boundaries."""

import itertools
from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar, Self

from skcourse._core import parameters as rules
from skcourse._core.estimator import public
from skcourse.concept._columns import Codes
from skcourse.concept._conjunctive import Boundaries, IncrementalLearner
from skcourse.concept._evidence import Evidence
from skcourse.concept._space import Space, TooLarge
from skcourse.concept._version_space import VersionSpaceLearner

_DEFAULT_LIMIT = 10_000
_STEPS_PER_HYPOTHESIS = 300


@public
class CandidateElimination(VersionSpaceLearner, IncrementalLearner):
    """All conjunctions that fit the examples, held as the most specific and the most general.

    The version space is {h : s ≤ h ≤ g for some s in S and g in G}. It is counted, and votes,
    without being listed. The order of the examples does not matter.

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

    _rules: ClassVar[dict[str, rules.Rule]] = {**VersionSpaceLearner._rules, "trace": rules.BOOLEAN}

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
            evidence = self._absorb(rows, is_positive)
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
