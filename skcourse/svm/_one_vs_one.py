"""One machine for each pair of classes: their layout, their decision values and their votes.

Pairs come in the order (0, 1), (0, 2), …, (1, 2), …. A row of class c meets the other classes in
increasing order, so its coefficient against class k is on *line* k if k < c and on line k − 1
otherwise. That is the layout of scikit-learn's `dual_coef_`.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skcourse._utils.arrays import Floats, Indices, Mask, take_rows
from skcourse.kernels._base import Kernel, Prepared
from skcourse.kernels._vectors import Linear, grouped_sums
from skcourse.svm._solvers.problem import DualProblem, Examples


@dataclass(frozen=True)
class Pairing:
    """Rows that are sorted by class, listed pair after pair. Each is in all its class's pairs."""

    bounds: Indices  # class c has the rows from bounds[c] to bounds[c + 1]
    starts: Indices  # pair m has the entries from starts[m] to starts[m + 1]
    rows: Indices  # the row of each entry
    lines: Indices  # its line
    is_first: Mask  # whether it is of its pair's first class

    @classmethod
    def of(cls, own_class: Indices, n_classes: int) -> "Pairing":
        bounds, pairs = own_class.searchsorted(np.arange(n_classes + 1)), class_pairs(n_classes)
        counts = (bounds[1:] - bounds[:-1])[pairs.ravel()]
        ends = counts.cumsum()
        rows = np.arange(ends[-1]) + (bounds[pairs.ravel() + 1] - ends).repeat(counts)
        lines = (pairs[:, ::-1] - [1, 0]).ravel().repeat(counts)
        return cls(bounds, np.concatenate([[0], ends[1::2]]), rows, lines, lines >= own_class[rows])

    @property
    def pairs(self) -> Indices:
        """The pair of each entry."""
        return np.arange(len(self.starts) - 1).repeat(self.starts[1:] - self.starts[:-1])

    def by_line(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each entry, as a table with a column for each row."""
        table = np.empty((len(self.bounds) - 2, self.bounds[-1]), values.dtype)
        table[self.lines, self.rows] = values
        return table

    def by_entry(self, table: NDArray[Any]) -> NDArray[Any]:
        return table[self.lines, self.rows]

    def problem(self, examples: Examples, cost: Floats, first_label: float) -> DualProblem:
        """The machines of all the pairs, given each entry's C, and y for a pair's first class."""
        label = np.where(self.is_first, first_label, -first_label)
        box = np.minimum(label * cost, 0.0), np.maximum(label * cost, 0.0)
        return DualProblem(examples, self.rows, self.starts, label, *box)


def pair_sums(
    kernel: Kernel, queries: Prepared, support: Prepared, coef: Floats, bounds: Indices
) -> Floats:
    """Σ β_i K(x_i, x) with a row for each pair. `support` is by class, and `coef` by line."""
    is_tiled = isinstance(support, np.ndarray) and not isinstance(kernel, Linear)
    if is_tiled and (formula := kernel._native_formula(queries, support)):
        return _by_pair(grouped_sums(formula, queries, support, coef.T, bounds))
    sums = [
        kernel.weighted_sum(queries, take_rows(support, own), coef[:, own].T).T
        for own in map(slice, bounds[:-1], bounds[1:])
    ]
    return _by_pair(np.array(sums))


def _by_pair(sums: Floats) -> Floats:
    """Add up sums[class, line] for the two classes of each pair."""
    first, second = class_pairs(len(sums)).T
    return sums[first, second - 1] + sums[second, first]


@lru_cache(maxsize=4)
def class_pairs(n_classes: int) -> Indices:
    return np.column_stack(np.triu_indices(n_classes, 1))


def pair_of(line: Indices, own_class: Indices, n_classes: int) -> Indices:
    """The position of the pair that an entry of the layout belongs to."""
    other = line + (line >= own_class)
    first, second = np.minimum(own_class, other), np.maximum(own_class, other)
    return first * (2 * n_classes - first - 1) // 2 + second - first - 1


@lru_cache(maxsize=4)
def _pairs_by_line(n_classes: int) -> tuple[Indices, Mask]:
    """For each class and line: the pair, and whether the class is its second."""
    own_class, line = np.ogrid[:n_classes, : n_classes - 1]
    return pair_of(line, own_class, n_classes), (line < own_class)[:, :, None]


def votes(first_wins: Mask, n_classes: int) -> NDArray[np.int32]:
    """The pairs that each class wins, with a row for each query."""
    pair, is_second = _pairs_by_line(n_classes)
    return (first_wins[pair] ^ is_second).sum(axis=1, dtype=np.int32).T


def scores(decisions: Floats, n_classes: int) -> Floats:
    """The votes, plus a confidence within ±⅓ that can break a tie and never overturn a lead."""
    pair, is_second = _pairs_by_line(n_classes)
    confidence = np.einsum("clq,cl->qc", decisions[pair], np.where(is_second[:, :, 0], -1.0, 1.0))
    return votes(decisions >= 0, n_classes) + confidence / (3 * (np.abs(confidence) + 1))
