"""Splitting the rows: in three for the hold-out method, and by the bootstrap."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator, train_test_split
from sklearn.utils import check_random_state, indexable

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Indices, count_rows
from skcourse._utils.copies import find_distinct
from skcourse.model_selection._folds import take

SHARE = constraints.number("a share between 0 and 1", lambda value: 0 < value < 1)


def train_validation_test_split(
    *arrays: Any,
    validation_size: float = 0.25,
    test_size: float = 0.25,
    stratify: Any = None,
    groups: Any = None,
    shuffle: bool = True,
    random_state: Any = None,
) -> list[Any]:
    """Split the rows in three: by default half to train, a quarter to select, a quarter to assess.

    Parameters
    ----------
    *arrays : arrays, sparse matrices, data frames or lists, of equal length
        All are split alike. For a precomputed kernel, split ``np.arange(n)`` and index with that.
    validation_size, test_size : float or int, default=0.25
        A share of all the rows, or a number of rows.
    stratify : array-like of shape (n_samples,), optional
        Labels whose proportions each part keeps.
    groups : array-like of shape (n_samples,), optional
        Rows that stay together. Sizes and proportions are then met as nearly as whole groups allow.
    shuffle : bool, default=True
        If False, the parts are consecutive, as a time series needs.
    random_state : int or RandomState, optional
        The seed.

    Returns
    -------
    list
        The training, validation and test part of the first array, then of the second, and so on.

    Examples
    --------
    >>> from skcourse.model_selection import train_validation_test_split
    >>> train_validation_test_split(list("abcdefgh"), shuffle=False)
    [['a', 'b', 'c', 'd'], ['e', 'f'], ['g', 'h']]
    """
    if not arrays:
        raise ValueError("train_validation_test_split needs at least one array to split.")
    *tables, stratify, groups = indexable(*arrays, stratify, groups)
    sizes = _sizes(count_rows(tables[0]), validation_size, test_size)
    rng = check_random_state(random_state)
    if not shuffle:
        if stratify is not None or groups is not None:
            raise ValueError("stratify and groups need shuffle=True.")
        parts = np.split(np.arange(sum(sizes)), np.cumsum(sizes[:2]))
    elif groups is None:
        parts = _split_rows(sizes, stratify, rng)
    else:
        parts = _split_groups(sizes, codes(groups), stratify, rng)
    return [take(table, rows) for table in tables for rows in parts]


def codes(labels: Any) -> Indices:
    """Number the distinct labels, or the distinct rows of a table of labels, from 0."""
    labels = np.asarray(labels)
    if labels.ndim == 1:
        return np.unique(labels, return_inverse=True)[1]
    columns = np.column_stack([codes(column) for column in labels.T])
    return find_distinct(columns)[1]


def _sizes(n_rows: int, validation_size: float, test_size: float) -> list[int]:
    held_out = []
    for name, size in (("validation_size", validation_size), ("test_size", test_size)):
        (SHARE | constraints.integer(1)).check(size, name, "train_validation_test_split")
        held_out.append(int(size) if isinstance(size, Integral) else max(round(size * n_rows), 1))
    if sum(held_out) >= n_rows:
        raise ValueError(
            f"validation_size={validation_size} and test_size={test_size} leave none of the "
            f"{n_rows} rows to train on. Make them smaller."
        )
    return [n_rows - sum(held_out), *held_out]


def _split_rows(sizes: list[int], stratify: Any, rng: np.random.RandomState) -> list[Indices]:
    strata = None if stratify is None else codes(stratify)
    if strata is not None and np.bincount(strata).min() < 3:
        raise ValueError("Each class in stratify needs at least 3 rows, one for each part.")
    rest, test = train_test_split(
        np.arange(sum(sizes)), test_size=sizes[2], stratify=strata, random_state=rng
    )
    strata = None if strata is None else strata[rest]
    return [*train_test_split(rest, test_size=sizes[1], stratify=strata, random_state=rng), test]


def _split_groups(
    sizes: list[int], groups: Indices, stratify: Any, rng: np.random.RandomState
) -> list[Indices]:
    """Deal the groups in random order, each to the part that is shortest of its classes."""
    strata = np.zeros_like(groups) if stratify is None else codes(stratify)
    counts = np.zeros((groups.max() + 1, strata.max() + 1))
    np.add.at(counts, (groups, strata), 1)
    if len(counts) < 3:
        raise ValueError(f"Three parts need at least 3 groups. Got {len(counts)}.")
    wanted = np.outer(sizes, counts.sum(axis=0)) / len(groups)
    held, part_of = np.zeros_like(wanted), np.empty(len(counts), dtype=np.intp)
    for dealt, group in enumerate(rng.permutation(len(counts))):
        fullness = ((held + counts[group] / 2) / wanted) @ counts[group]
        empty = ~held.any(axis=1)
        if empty.sum() == len(counts) - dealt:
            fullness[~empty] = np.inf
        part_of[group] = fullness.argmin()
        held[part_of[group]] += counts[group]
    return [rng.permutation(np.flatnonzero(part_of[groups] == part)) for part in range(3)]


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
        constraints.integer(1).check(n_splits, "n_splits", "Bootstrap")
        constraints.BOOLEAN.check(stratify, "stratify", "Bootstrap")
        constraints.RANDOM_STATE.check(random_state, "random_state", "Bootstrap")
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
