"""List-then-eliminate: a version space held as one flag for every conjunction.

The flags form a grid with an axis for each column. An axis has a place for each value, and a last
one for ``?``, which the code `ANY` = -1 indexes. A positive row strikes out whole slices, those of
the values that it lacks, so these get no place to begin with.
"""

import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from skcourse._saving import public
from skcourse._utils.arrays import Indices, Mask
from skcourse._utils.threads import checkpoint
from skcourse.concept._conjunctions import ANY, EMPTY, Evidence
from skcourse.concept._encoding import Codes
from skcourse.concept._version_space import VersionSpaceLearner

_MAX_BOUNDARY = 100_000


@public
class ListThenEliminate(VersionSpaceLearner):
    """Lists every conjunction, and strikes out those that get an example wrong.

    It finds the same version space as `CandidateElimination`, and has the same methods for
    prediction. Its list has 1 + Π (n_j + 1) entries for columns with n_j categories, so it suits
    small spaces only.

    It reaches the boundaries of `skcourse.textbook.candidate_elimination` by brute force. To save
    time, it never lists a conjunction that a positive row would strike out.

    Parameters
    ----------
    pos_label, categories, on_collapse
        As in `CandidateElimination`.
    max_hypotheses : int, default=100_000_000
        The longest list to start from. An entry takes a few bytes at most.

    Attributes
    ----------
    specific_boundary_, general_boundary_, version_space_size_, hypothesis_space_size_
        As in `CandidateElimination`. `list_version_space` gives the hypotheses that are left.
    collapse_row_, classes_, pos_label_, categories_
        As in `CandidateElimination`.
    n_samples_seen_, n_features_in_, feature_names_in_
        The number of rows, and the number and names of the columns.

    Notes
    -----
    A general boundary of more than 100,000 members is refused.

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

    def _learn(self, X: Any, y: Any, classes: Any, *, reset: bool) -> Self:
        rows, is_positive = self._examples(X, y, classes, reset=reset)
        n_listed = 1 + math.prod(size + 1 for size in self._sizes())
        if n_listed > self.max_hypotheses:
            raise ValueError(
                f"The columns of X allow about 10^{math.log10(n_listed):.1f} conjunctions, and the "
                f"limit is max_hypotheses={self.max_hypotheses}. Use CandidateElimination, which "
                "finds the same version space without listing it."
            )
        evidence = self._add_examples(rows, is_positive)
        self._axes = [
            _held_by_all(rows[is_positive, j], size) for j, size in enumerate(self._sizes())
        ]
        alive = _survivors(self._shape(), self._places(rows[~is_positive]))
        self._alive = np.packbits(alive)
        self.version_space_size_ = int(np.count_nonzero(alive)) + (not evidence.has_positive)
        self._store_boundaries(alive, evidence)
        return self

    def _store_boundaries(self, alive: Mask, evidence: Evidence) -> None:
        general = _most_general(alive)
        if np.count_nonzero(general) > _MAX_BOUNDARY:
            raise ValueError(
                f"The general boundary may have at most {_MAX_BOUNDARY:,} members, and these rows "
                f"give it {np.count_nonzero(general):,}. Use more positive rows, or fewer columns."
            )
        specific = [evidence.specific] if self.version_space_size_ else []
        self.specific_boundary_ = self._hypotheses(specific)
        self.general_boundary_ = self._hypotheses(
            self._listed(general) if alive.any() else specific
        )

    def _shape(self) -> list[int]:
        return [len(axis) for axis in self._axes]

    def _grid(self) -> Mask:
        flags = np.unpackbits(self._alive, count=math.prod(self._shape()))
        return flags.view(bool).reshape(self._shape())

    def _places(self, rows: Codes) -> Indices:
        """For each row, the most specific conjunction in the grid that covers it."""
        places = np.full(rows.shape, ANY)
        for j, axis in enumerate(self._axes):
            is_listed = np.isin(rows[:, j], axis)
            places[is_listed, j] = np.searchsorted(axis[:ANY], rows[is_listed, j])
        return places

    def _listed(self, flags: Mask) -> Codes:
        pairs = zip(self._axes, np.nonzero(flags), strict=True)
        return np.column_stack([axis[places] for axis, places in pairs])

    def _members(self) -> Iterable[Codes]:
        yield from self._listed(self._grid())
        if not self._evidence.has_positive:
            yield np.full(self.n_features_in_, EMPTY)

    def _count_covering(self, rows: Codes) -> list[int]:
        alive = self._grid()
        covering = ([list({place, ANY}) for place in row] for row in self._places(rows).tolist())
        return [int(np.count_nonzero(alive[np.ix_(*places)])) for places in covering]


def _held_by_all(cells: Codes, n_values: int) -> Indices:
    """The constraints on a column that all of these cells meet."""
    return np.append(np.flatnonzero(np.bincount(cells, minlength=n_values) == len(cells)), ANY)


def _survivors(shape: list[int], negatives: Indices) -> Mask:
    alive = np.ones(shape, dtype=bool)
    alive[tuple(negatives.T)] = False
    for j in range(alive.ndim):
        checkpoint()
        # With ? here, a conjunction covers every negative that it does with any value here.
        axis = np.moveaxis(alive, j, 0)
        axis[ANY] &= axis[:ANY].all(axis=0)
    return alive


def _most_general(alive: Mask) -> Mask:
    """The survivors that do not survive turning any one of their values into ``?``."""
    general = alive.copy()
    for j in range(alive.ndim):
        checkpoint()
        np.moveaxis(general, j, 0)[:ANY] &= ~np.moveaxis(alive, j, 0)[ANY]
    return general
