"""The training rows of a smoother, with equal ones merged."""

from typing import NamedTuple

import numpy as np

from skcourse._core.pairwise import as_float64
from skcourse._core.ranks import find_distinct
from skcourse._core.types import Floats
from skcourse._windows import standard_deviations
from skcourse._windows.copies import count_copies, count_observations

_SMALLEST_WEIGHT = 1e-200


class Sample(NamedTuple):
    """The rows that differ in X or in y, in order of their first column."""

    columns: Floats  # (n_features, n): X, transposed
    targets: Floats  # (n_outputs, n): y, transposed
    weights: Floats  # at most 1
    copies: Floats  # how often each row occurs
    units: Floats  # for each column, 1 / its width

    @property
    def counts(self) -> Floats:
        """The weights, scaled to add up to the number of rows that they stand for.

        That is Kish's (Σw)² / Σw² over all the copies, so whole weights come back as they were.
        """
        return self.weights * (self.weights.sum() / (self.weights @ (self.weights / self.copies)))

    def observations(self) -> Floats:
        """How many separate observations each row stands for: one, unless rows tie by chance."""
        return count_observations(np.vstack([self.columns, self.targets]).T, self.copies)

    def target_spreads(self) -> Floats:
        """The standard deviation of each output, or 1 where it is constant."""
        spreads = standard_deviations(self.targets.T, self.counts)
        return np.where(spreads > 0, spreads, 1.0)


def make_sample(X: Floats, y: Floats, weight: Floats) -> Sample:
    table = np.column_stack([X, y])
    if not weight.all():
        table, weight = table[weight > 0], weight[weight > 0]
    rows, position = find_distinct(table)
    table = as_float64(table.take(rows, axis=0).T)
    columns, targets = table[: X.shape[1]], table[X.shape[1] :]
    half_widths = columns.max(axis=1) / 2 - columns.min(axis=1) / 2
    units = 0.5 / np.where(half_widths > np.finfo(float).tiny, half_widths, 0.5)
    totals = np.bincount(position, weight)
    weights = np.maximum(totals / totals.max(), _SMALLEST_WEIGHT)
    return Sample(columns, targets, weights, count_copies(position, weight), units)
