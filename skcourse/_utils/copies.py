"""Equal rows: finding them, merging them, and telling copies from chance ties.

If a row is left out while its copy stays in, the copy predicts it perfectly and the bandwidth
collapses. So copies, whether from whole weights, duplicates or a bootstrap, count as one
observation and leave together. Rounded data have equal rows too, but those are evidence like any
other, and leaving them out together would smooth far too much. The two are told apart by their
number: rounding to a lattice explains only so many ties.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skcourse._utils.arrays import Floats, Indices, Mask, Matrix, Rows, as_csr, row_sums
from skcourse._utils.threads import checkpoint
from skcourse._utils.weights import robust_spread

_GOLDEN_RATIO = (5**0.5 - 1) / 2

# Ties count as chance up to this many times the number expected of rounded normal data. Data with
# several modes, or with favourite digits, have two or three times that number.
_CHANCE_FACTOR = 4.0
# A column lies on a lattice if so many of the gaps between its values are equal, within a margin.
_FEWEST_STEPS, _SHARE_OF_STEPS, _MARGIN = 4, 0.05, 1e-3


def find_distinct(table: Any, key: Floats | None = None) -> tuple[Indices, Indices]:
    """The first row of each distinct kind, and each row's position among those.

    They are sorted by their columns, or by a `key` that is equal for equal rows.
    """
    key, columns = (table[:, 0], table.T[1:]) if key is None else (key, table.T)
    order = np.argsort(key)
    values = key[order]
    is_new = np.append(True, values[1:] != values[:-1])
    tied = _in_runs(is_new)
    # Later columns sort only the rows that still tie. One call for all would not hear Ctrl-C.
    for column in columns:
        if len(tied) == 0:
            break
        checkpoint()
        values = column[order[tied]]
        if ((values[1:] != values[:-1]) & ~is_new[tied[1:]]).any():
            moves = np.lexsort((values, np.cumsum(is_new[tied])))
            order[tied], values = order[tied][moves], values[moves]
            is_new[tied[1:]] |= values[1:] != values[:-1]
            tied = _in_runs(is_new)
    position = np.empty(len(table), dtype=np.intp)
    position[order] = np.cumsum(is_new) - 1
    return np.minimum.reduceat(order, np.flatnonzero(is_new)), position


def _in_runs(is_new: Mask) -> Indices:
    return np.flatnonzero(~(is_new & np.append(is_new[1:], True)))


def first_copies(table: Any) -> tuple[Indices, Indices]:
    """As `find_distinct`, with the kinds in the order in which they first appear."""
    if len(table) == 0:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    first, position = find_distinct(table, projection(table))
    in_order = np.sort(first)
    return in_order, in_order.searchsorted(first)[position]


def target_keys(y: Any) -> Any:
    """One value for each row of `y`, which is equal where the rows are."""
    return y.ravel() if y.size == len(y) else find_distinct(y)[1]


def scattered(count: int) -> Floats:
    """Sort keys in [0, 1), under which the first few items are an even sample of them all."""
    turns = np.arange(count) * _GOLDEN_RATIO
    return turns - np.floor(turns)


def _is_numeric_matrix(X: Rows) -> bool:
    is_array = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf"
    return is_array or sparse.issparse(X)


@dataclass(frozen=True)
class DistinctRows:
    """Training rows with the weightless ones dropped and the equal ones merged.

    Their order depends on their content alone. A solver therefore sees the very same problem
    whether a row came with weight k or k times, and however the rows were shuffled.
    """

    first: Indices  # one original row for each distinct row
    weight: Floats  # the total weight of each distinct row
    originals: Indices  # the original rows that have weight, with equal ones side by side
    distinct_of: Indices  # the distinct row that stands for each of `originals`
    own_weight: Floats  # the weight of each of `originals`
    weight_before: Floats  # the weight of its copies that stand before it


def distinct_rows(X: Rows, y: Any, weight: Floats, *, by_class: bool = False) -> DistinctRows:
    """Merge the rows that agree in both `X` and `y`. Only rows of numbers are compared.

    With `by_class`, `y` holds class codes, and the result is sorted by them.
    """
    originals, y = np.flatnonzero(weight), target_keys(y)
    repeats = np.zeros(len(originals), dtype=bool)
    if _is_numeric_matrix(X):
        key = projection(X)
        originals = originals[np.argsort(key[originals])]
        keys = key[originals]
        if len(ties := np.flatnonzero(keys[1:] == keys[:-1])):
            # Only the runs of equal keys need the slower sort, by target and then by position.
            in_runs = np.zeros(len(keys), dtype=bool)
            in_runs[ties] = in_runs[ties + 1] = True
            tied = originals[in_runs]
            originals[in_runs] = tied[np.lexsort((tied, y[tied], key[tied]))]
            earlier, later = originals[ties], originals[ties + 1]
            repeats[ties + 1] = (y[later] == y[earlier]) & _rows_equal(X, later, earlier)
    starts = np.flatnonzero(~repeats)
    own_weight, first = weight[originals], originals[starts]
    # Neighbours in the projection are alike, and solvers start better from a varied sample.
    order = np.argsort(scattered(len(starts)) + (y[first] if by_class else 0))
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    has_copies = len(starts) < len(originals)
    return DistinctRows(
        first=first[order],
        weight=(np.add.reduceat(own_weight, starts) if has_copies else own_weight)[order],
        originals=originals,
        distinct_of=place[np.cumsum(~repeats) - 1] if has_copies else place,
        own_weight=own_weight,
        weight_before=_sum_before(own_weight, repeats),
    )


def projection(X: Matrix) -> Floats:
    """A sort key that is equal for equal rows, and keeps its order under shifts and scalings."""
    if sparse.issparse(X):
        X = as_csr(X)
        return row_sums(X, X.data * np.sin(X.indices + 1.0))
    # BLAS may round a row differently depending on where it stands; einsum does not.
    return np.einsum("ij,j->i", X, np.sin(np.arange(1.0, X.shape[1] + 1)))


def _rows_equal(X: Matrix, left: Indices, right: Indices) -> Mask:
    return np.asarray((X[left] != X[right]).sum(axis=1)).ravel() == 0


def _sum_before(values: Floats, repeats: Mask) -> Floats:
    """Running sums that restart wherever `repeats` is false, and leave out the entry itself."""
    before = np.zeros(len(values))
    # One cumulative sum over all runs would let large weights swamp later small ones.
    for row in np.flatnonzero(repeats).tolist():
        before[row] = before[row - 1] + values[row - 1]
    return before


def count_copies(position: Indices, weights: Floats) -> Floats:
    """How often each distinct row occurs. Whole weights are counts, and any others are not."""
    return np.bincount(position, None if (weights % 1).any() else weights).astype(np.float64)


def count_observations(rows: Floats, copies: Floats) -> Floats:
    """How many separate observations each of the distinct `rows` stands for."""
    ones = np.ones(len(rows))
    if copies.min() == copies.max() or copies.max() > 2**53:
        return ones
    # Repeating the whole sample adds nothing to it.
    counts = copies / np.gcd.reduce(copies.astype(np.int64))
    size = counts.sum()
    tied = counts @ (counts - 1) / (size * (size - 1))
    by_chance = _CHANCE_FACTOR
    for column in rows.T:
        by_chance *= _chance_of_a_tie(column, counts)
        if by_chance < tied:
            return ones
    return counts


def _chance_of_a_tie(column: Floats, counts: Floats) -> float:
    """step · ∫f², for a normal f of the column's spread. It is 0 unless there is a lattice."""
    gaps = np.sort(np.diff(np.unique(column)))
    if len(gaps) == 0:
        return 1.0
    repeats = np.searchsorted(gaps, gaps * (1 + _MARGIN), "right") - np.arange(len(gaps))
    if repeats.max() < min(max(_FEWEST_STEPS, _SHARE_OF_STEPS * len(gaps)), len(gaps) / 2):
        return 0.0
    step = float(gaps[repeats.argmax()])
    return min(step / (2 * math.sqrt(math.pi) * robust_spread(column, counts)), 1.0)
