"""The training rows, in the form that the compiled loops read."""

from typing import NamedTuple

import numpy as np

from skcourse._core.pairwise import plain
from skcourse._core.ranks import merge_equal_rows
from skcourse._core.types import Floats
from skcourse._windows import effective_size, standard_deviations

_SMALLEST_WEIGHT = 1e-200


class Sample(NamedTuple):
    """Rows in order of their first column, so that those near a query form one slice."""

    columns: Floats  # (n_features, n): X, transposed
    targets: Floats  # (n_outputs, n): y, transposed
    weights: Floats  # at most 1
    copies: Floats  # how many observations each row stands for
    units: Floats  # for each column, 1 / its width

    @property
    def counts(self) -> Floats:
        """The weights, scaled to add up to the number of rows that they stand for."""
        if (self.copies > 1).any():
            return self.copies
        return self.weights * (effective_size(self.weights) / self.weights.sum())

    def target_spreads(self) -> Floats:
        """The standard deviation of each output, or 1 where it is constant."""
        spreads = standard_deviations(self.targets.T, self.counts)
        return np.where(spreads > 0, spreads, 1.0)


def make_sample(X: Floats, y: Floats, weight: Floats) -> Sample:
    """Whole weights count copies. With any others, each row is one observation."""
    table, weight = np.column_stack([X, y])[weight > 0], weight[weight > 0]
    if (weight % 1).any():
        rows, copies = np.lexsort(table.T[::-1]), np.ones(len(weight))
        weight = weight[rows]
    else:
        rows, copies = merge_equal_rows(table, weight)
        weight = copies
    columns, targets = (plain(part) for part in np.split(table[rows].T, [X.shape[1]]))
    half_widths = columns.max(axis=1) / 2 - columns.min(axis=1) / 2
    units = 0.5 / np.where(half_widths > np.finfo(float).tiny, half_widths, 0.5)
    weights = np.maximum(weight / weight.max(), _SMALLEST_WEIGHT)
    return Sample(columns, targets, weights, copies, units)
