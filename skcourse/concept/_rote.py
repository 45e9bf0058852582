"""Rote learning: the learner with no bias, which therefore cannot generalise."""

from typing import Any, ClassVar, Self

import numpy as np

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats
from skcourse._utils.base import fitting
from skcourse._utils.copies import first_copies
from skcourse._utils.threads import thread_budget
from skcourse.concept._encoding import (
    Codes,
    SymbolicClassifier,
    check_count_table,
    with_abstentions,
)


@public
class RoteLearner(SymbolicClassifier):
    """Remembers its examples, and knows nothing about any other row.

    Among all functions that fit the examples, equally many give an unseen row each class.

    Parameters
    ----------
    unseen : {"uniform", "prior"}, default="uniform"
        The probabilities of an unseen row: equal, so that `predict` gives the first class, or the
        classes' shares of the training rows, so that it gives the commonest.

    Attributes
    ----------
    n_instances_ : int
        How many distinct rows it remembers.
    class_prior_ : ndarray of shape (n_classes,)
        Each class's share of the training weight.
    classes_, categories_, n_features_in_, feature_names_in_
        As in `FindS`, with any number of classes.

    Notes
    -----
    More than 2²⁷ counts (distinct rows × classes) are refused.

    Examples
    --------
    >>> from skcourse.concept import RoteLearner
    >>> model = RoteLearner().fit([["red", 1], ["blue", 2]], ["stop", "go"])
    >>> print(model.predict_unanimous([["red", 1], ["red", 2]]))
    ['stop' None]
    """

    _constraints: ClassVar = {"unseen": constraints.one_of("uniform", "prior")}

    def __init__(self, *, unseen: str = "uniform") -> None:
        self.unseen = unseen

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Remember a table of categories `X` and its labels `y`. A weight of k counts as k rows."""
        rows, labels, weight = self._weighted_rows(X, y, sample_weight)
        first, kinds = first_copies(rows)
        check_count_table(len(first), len(self.classes_))
        self._instances = rows[first]
        self._counts = np.zeros((len(first), len(self.classes_)))
        np.add.at(self._counts, (kinds, labels), weight)
        self.n_instances_ = len(first)
        self.class_prior_ = self._counts.sum(axis=0) / self._counts.sum()
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's share of the labels that came with each row."""
        counts = self._counts_of(X)
        counts[~counts.any(axis=1)] = self.class_prior_ if self.unseen == "prior" else 1.0
        return counts / counts.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Any:
        """Return the commonest label of each row. A tie goes to the first of `classes_`."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]

    def predict_unanimous(self, X: Any, *, abstain: Any = None) -> Any:
        """Return the label of a row that was seen with one label only, or else `abstain`."""
        counts = self._counts_of(X)
        is_sure = np.count_nonzero(counts, axis=1) == 1
        return with_abstentions(self.classes_[counts.argmax(axis=1)], is_sure, abstain)

    def _build_cache(self) -> dict[bytes, int]:
        return {key: position for position, key in enumerate(row_keys(self._instances))}

    def _counts_of(self, X: Any) -> Floats:
        with thread_budget():
            found = np.array([self._cache.get(key, -1) for key in row_keys(self._queries(X))])
            return self._counts[found] * (found >= 0)[:, None]


def row_keys(codes: Codes) -> list[bytes]:
    """A hashable key for each row."""
    rows = np.ascontiguousarray(codes)
    return rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel().tolist()
