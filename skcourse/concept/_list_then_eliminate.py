"""List-then-eliminate: a version space held as one flag for every conjunction.

The flags form a grid with an axis for each column. An axis has a place for each category, and a
last one for ``?``, which the code `ANY` = -1 indexes.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from skcourse._core.estimator import fitting, public
from skcourse._core.types import Mask
from skcourse.concept._columns import Codes
from skcourse.concept._evidence import ANY, EMPTY, Evidence
from skcourse.concept._version_space import VersionSpaceLearner

_MAX_BOUNDARY = 100_000


@public
class ListThenEliminate(VersionSpaceLearner):
    """Lists every conjunction, and strikes out those that get an example wrong.

    It finds the same version space as `CandidateElimination`, and has the same methods for
    prediction. Its list has 1 + Π (n_j + 1) entries for columns with n_j categories, so it suits
    small spaces only.

    Parameters
    ----------
    pos_label, categories, on_collapse
        As in `CandidateElimination`.
    max_hypotheses : int, default=100_000_000
        The longest list to start from. An entry takes one byte.

    Attributes
    ----------
    specific_boundary_, general_boundary_, version_space_size_, hypothesis_space_size_
        As in `CandidateElimination`. `list_version_space` gives the hypotheses that are left.
    collapse_row_, classes_, pos_label_, categories_
        As in `CandidateElimination`.
    n_samples_seen_, n_features_in_, feature_names_in_
        The number of rows, and the number and names of the columns.

    Examples
    --------
    >>> from skcourse.concept import ListThenEliminate
    >>> from skcourse.datasets import load_enjoy_sport
    >>> days = load_enjoy_sport()
    >>> model = ListThenEliminate(categories=days.categories).fit(days.data, days.target)
    >>> model.hypothesis_space_size_, model.version_space_size_
    (973, 6)
    """

    def __init__(
        self,
        *,
        pos_label: Any = None,
        categories: Any = "auto",
        on_collapse: str = "warn",
        max_hypotheses: int = 100_000_000,
    ) -> None:
        self.pos_label = pos_label
        self.categories = categories
        self.on_collapse = on_collapse
        self.max_hypotheses = max_hypotheses

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from a table of categories `X` and its labels `y`."""
        return self._learn(X, y)

    def _learn(self, X: Any, y: Any) -> Self:
        rows, is_positive = self._examples(X, y, None, reset=True)
        shape = [size + 1 for size in self._sizes()]
        if math.prod(shape) >= self.max_hypotheses:
            raise ValueError(
                f"The columns of X allow about 10^{math.log10(math.prod(shape)):.1f} conjunctions, "
                f"and the limit is max_hypotheses={self.max_hypotheses}. Use CandidateElimination, "
                "which finds the same version space without listing it."
            )
        evidence = self._absorb(rows, is_positive)
        alive = _survivors(shape, rows[is_positive], rows[~is_positive])
        self._alive = np.packbits(alive)
        self.version_space_size_ = int(np.count_nonzero(alive)) + (not evidence.has_positive)
        self._store_boundaries(alive, evidence)
        return self

    def _store_boundaries(self, alive: Mask, evidence: Evidence) -> None:
        general = _most_general(alive)
        if np.count_nonzero(general) > _MAX_BOUNDARY:
            raise ValueError(
                f"The general boundary may have at most {_MAX_BOUNDARY:,} members, and these rows "
                f"give it {np.count_nonzero(general):,}. Use a positive row, or fewer categories."
            )
        specific = [evidence.specific] if self.version_space_size_ else []
        self.specific_boundary_ = self._hypotheses(specific)
        self.general_boundary_ = self._hypotheses(_listed(general) if alive.any() else specific)

    def _grid(self) -> Mask:
        shape = [size + 1 for size in self._sizes()]
        return np.unpackbits(self._alive, count=math.prod(shape)).view(bool).reshape(shape)

    def _members(self) -> Iterable[Codes]:
        yield from _listed(self._grid())
        if not self._evidence.has_positive:
            yield np.full(self.n_features_in_, EMPTY)

    def _count_covering(self, rows: Codes) -> list[int]:
        alive = self._grid()
        places = ([[ANY] if code < 0 else [code, ANY] for code in row] for row in rows.tolist())
        return [int(np.count_nonzero(alive[np.ix_(*covering)])) for covering in places]


def _survivors(shape: Sequence[int], positives: Codes, negatives: Codes) -> Mask:
    alive = np.ones(shape, dtype=bool)
    alive[tuple(negatives.T)] = False
    for j in range(len(shape)):
        axis = np.moveaxis(alive, j, 0)
        # With ? here, a conjunction covers a negative if it did so with any value here.
        axis[ANY] = axis[:ANY].all(axis=0)
    for j, size in enumerate(shape):
        misses_a_positive = np.bincount(positives[:, j], minlength=size - 1) < len(positives)
        np.moveaxis(alive, j, 0)[np.flatnonzero(misses_a_positive)] = False
    return alive


def _most_general(alive: Mask) -> Mask:
    """The survivors that do not survive turning any one of their values into ``?``."""
    general = alive.copy()
    for j in range(alive.ndim):
        np.moveaxis(general, j, 0)[:ANY] &= ~np.moveaxis(alive, j, 0)[ANY]
    return general


def _listed(flags: Mask) -> Codes:
    places = np.argwhere(flags)
    return np.where(places == np.array(flags.shape) - 1, ANY, places)
