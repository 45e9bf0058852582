"""The bootstrap, as a splitter."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state, indexable

from skcourse._core import parameters as rules
from skcourse._core.estimator import public
from skcourse._core.rows import count_rows
from skcourse._core.types import Indices
from skcourse.model_selection._hold_out import codes


@public
class Bootstrap(BaseCrossValidator):
    """Train on n rows drawn with replacement, and test on the rows that were not drawn.

    A row is left out with probability (1 − 1/n)ⁿ ≈ 0.368. A model thus sees about 63 % of the
    distinct rows, and its score is somewhat pessimistic. A draw that leaves out nothing is
    repeated. Where `groups` are given, whole groups are drawn.

    Parameters
    ----------
    n_splits : int, default=50
        The number of draws.
    stratify : bool, default=False
        Draw within each class of y, so that every training set keeps the counts of the classes.
    random_state : int or RandomState, optional
        The seed. An integer gives the same splits at every call.

    Examples
    --------
    >>> from skcourse.model_selection import Bootstrap
    >>> train, test = next(Bootstrap(random_state=0).split(list("abcdef")))
    >>> print(train, test)
    [4 5 0 3 3 3] [1 2]
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self, n_splits: int = 50, *, stratify: bool = False, random_state: Any = None
    ) -> None:
        rules.integer(1).check(n_splits, "n_splits", "Bootstrap")
        rules.BOOLEAN.check(stratify, "stratify", "Bootstrap")
        rules.RANDOM_STATE.check(random_state, "random_state", "Bootstrap")
        self.n_splits = n_splits
        self.stratify = stratify
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of draws."""
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """Yield the training rows, with their repeats, and the test rows of each draw."""
        X, y, groups = indexable(X, y, groups)
        unit_of = np.arange(count_rows(X)) if groups is None else codes(groups)
        pools = self._pools(unit_of, y)
        rng = check_random_state(self.random_state)
        for _ in range(self.n_splits):
            drawn, times = _draw(pools, rng)
            train = drawn if groups is None else np.arange(len(unit_of)).repeat(times[unit_of])
            yield train, np.flatnonzero(times[unit_of] == 0)

    def _pools(self, unit_of: Indices, y: Any) -> list[Indices]:
        """The rows or groups of each class, or all of them together."""
        stratum = np.zeros(unit_of.max(initial=-1) + 1, dtype=np.intp)
        if self.stratify:
            if y is None:
                raise ValueError("Bootstrap(stratify=True) needs the labels y.")
            stratum[unit_of] = labels = codes(y)
            if (stratum[unit_of] != labels).any():
                raise ValueError("With stratify=True, the rows of a group must be of one class.")
        if np.bincount(stratum).max(initial=0) < 2:
            raise ValueError(
                "Bootstrap can leave nothing out: it needs at least 2 rows or groups to draw "
                "from, and with stratify=True, 2 of the same class."
            )
        return [np.flatnonzero(stratum == label) for label in range(stratum.max() + 1)]


def _draw(pools: list[Indices], rng: np.random.RandomState) -> tuple[Indices, Indices]:
    """Return the units drawn, and how often each was. At least one never was."""
    while True:
        drawn = np.concatenate([rng.choice(pool, len(pool)) for pool in pools])
        times = np.bincount(drawn, minlength=len(drawn))
        if not times.all():
            return drawn, times
