"""The hold-out method: rows to train on, rows to select with, and rows to assess on."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state, indexable

from skcourse._core import parameters as rules
from skcourse._core.rows import count_rows
from skcourse._core.types import Indices
from skcourse.model_selection._folds import take

SHARE = rules.number("a share between 0 and 1", lambda value: 0 < value < 1)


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
    return np.unique(columns, axis=0, return_inverse=True)[1].ravel()


def _sizes(n_rows: int, validation_size: float, test_size: float) -> list[int]:
    held_out = []
    for name, size in (("validation_size", validation_size), ("test_size", test_size)):
        (SHARE | rules.integer(1)).check(size, name, "train_validation_test_split")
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
