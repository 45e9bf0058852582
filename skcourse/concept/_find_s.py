"""Find-S: the most specific conjunction that covers the positive examples."""

from typing import Any, ClassVar, Self

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.threads import thread_budget
from skcourse.concept._conjunctions import Boundaries, Evidence, IncrementalLearner, covers


@public
class FindS(IncrementalLearner):
    """The most specific conjunction that covers every positive example.

    It starts from ⟨∅, …, ∅⟩, takes the values of the first positive row, and turns a value into
    ``?`` when a later positive row differs. Negative rows change nothing. If the result covers one,
    no conjunction fits the data.

    It finds the hypothesis of `skcourse.textbook.find_s`, but compares a whole column at a time,
    which is faster. It also keeps the negative rows, in order to say when no conjunction fits.

    Parameters
    ----------
    pos_label : str, int or bool, optional
        The class to describe. By default it is the one that plainly says yes, such as "+" beside
        "-" or "Yes" beside "no", and otherwise the later of the two in sorted order, such as True
        or 1. It is needed where y holds one class only.
    trace : bool, default=False
        Record the hypothesis after each example, for up to 1,000 of them.

    Attributes
    ----------
    hypothesis_ : Hypothesis
        The conjunction.
    covered_negatives_ : ndarray of shape (n_covered,)
        The negative rows that it covers. Rows count from 0, through all calls of `partial_fit`.
    trace_ : Trace or None
        The steps, if `trace` is set.
    classes_, pos_label_
        The classes in sorted order, and the positive one.
    categories_ : list of lists
        The values of each column, in sorted order.
    n_samples_seen_, n_features_in_, feature_names_in_
        The number of rows so far, and the number and names of the columns.

    Notes
    -----
    Every negative row is kept for `covered_negatives_`, at about a byte for each cell.

    Examples
    --------
    >>> from skcourse.concept import FindS
    >>> from skcourse.datasets import load_enjoy_sport
    >>> FindS().fit(*load_enjoy_sport(return_X_y=True)).hypothesis_
    ⟨Sunny, Warm, ?, Strong, ?, ?⟩
    """

    _constraints: ClassVar = {**IncrementalLearner._constraints, "trace": constraints.BOOLEAN}

    def __init__(self, *, pos_label: Any = None, trace: bool = False) -> None:
        self.pos_label = pos_label
        self.trace = trace

    def predict(self, X: Any) -> Any:
        """Return the positive class for the rows that the hypothesis covers, or else the other."""
        with thread_budget():
            rows = self._queries(X)
            return self.classes_[self._label_positions(covers(self._specific, rows))]

    def _learn(self, X: Any, y: Any, classes: Any, *, reset: bool) -> Self:
        rows, is_positive = self._examples(X, y, classes, reset=reset)
        trace = self._extend_trace(rows, is_positive, self._boundaries) if self.trace else None
        evidence = self._evidence.extended(rows, is_positive)
        self._keep(evidence)
        (self.hypothesis_,) = self._hypotheses([evidence.specific])
        self.covered_negatives_ = evidence.covered_negatives()
        self.trace_ = trace
        return self

    def _boundaries(self, evidence: Evidence) -> Boundaries:
        return self._hypotheses([evidence.specific]), None
