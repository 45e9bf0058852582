"""Cutting and comparing the rows of arrays, sparse matrices, data frames and lists of objects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skcourse._core.types import Floats, Indices, Mask, Matrix, Rows

# BLAS beats sparse products once this share of the entries is non-zero.
_DENSE_SHARE = 0.05
_ALWAYS_DENSE_ENTRIES = 2**18
_NEVER_DENSE_ENTRIES = 2**25

_GOLDEN_RATIO = (5**0.5 - 1) / 2


def count_rows(X: Rows) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Rows, rows: Indices | slice) -> Rows:
    if isinstance(X, np.ndarray) and not isinstance(rows, slice):
        return X.take(rows, axis=0)
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return [X[row] for row in rows]
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def _is_numeric_matrix(X: Rows) -> bool:
    is_array = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf"
    return is_array or sparse.issparse(X)


def to_dense(X: Matrix) -> Floats:
    return X.toarray() if hasattr(X, "toarray") else X


def dense_if_cheaper(X: Rows) -> Rows:
    """Expand a sparse matrix that is small or well filled. Anything else passes through."""
    if not sparse.issparse(X):
        return X
    entries = X.shape[0] * X.shape[1]
    well_filled = X.nnz >= _DENSE_SHARE * entries and entries <= _NEVER_DENSE_ENTRIES
    return X.toarray() if well_filled or entries <= _ALWAYS_DENSE_ENTRIES else X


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
    originals = np.flatnonzero(weight)
    repeats = np.zeros(len(originals), dtype=bool)
    if _is_numeric_matrix(X):
        key = _projection(X)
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
    turns = np.arange(len(starts)) * _GOLDEN_RATIO
    order = np.argsort(turns - np.floor(turns) + (y[first] if by_class else 0))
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


def _projection(X: Matrix) -> Floats:
    """A sort key that is equal for equal rows, and keeps its order under shifts and scalings."""
    direction = np.sin(np.arange(1.0, X.shape[1] + 1))
    # BLAS may round a row differently depending on where it stands; einsum does not.
    return X @ direction if sparse.issparse(X) else np.einsum("ij,j->i", X, direction)


def _rows_equal(X: Matrix, left: Indices, right: Indices) -> Mask:
    return np.asarray((X[left] != X[right]).sum(axis=1)).ravel() == 0


def _sum_before(values: Floats, repeats: Mask) -> Floats:
    """Running sums that restart wherever `repeats` is false, and leave out the entry itself."""
    before = np.zeros(len(values))
    # One cumulative sum over all runs would let large weights swamp later small ones.
    for row in np.flatnonzero(repeats).tolist():
        before[row] = before[row - 1] + values[row - 1]
    return before
