"""One machine for each pair of classes: their order, their coefficients and their votes.

Pairs come in the order (0, 1), (0, 2), …, (1, 2), …. A row of class c meets the other classes in
increasing order, so its coefficient against class k is on line k if k < c and on line k − 1
otherwise. That is the layout of scikit-learn's `dual_coef_`.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from skcourse._core.types import Floats, Indices


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    return list(combinations(range(n_classes), 2))


def to_lines(per_pair: Sequence[Floats], members: Sequence[Indices]) -> Floats:
    """Lay out values that list, for each pair, the members of its first class and of its second."""
    lines = np.zeros((len(members) - 1, sum(map(len, members))))
    for (first, second), values in zip(class_pairs(len(members)), per_pair, strict=True):
        lines[second - 1][members[first]] = values[: len(members[first])]
        lines[first][members[second]] = values[len(members[first]) :]
    return lines


def pair_of(line: Indices, own_class: Indices, n_classes: int) -> Indices:
    """The position of the pair that an entry of the layout belongs to."""
    other = line + (line >= own_class)
    first, second = np.minimum(own_class, other), np.maximum(own_class, other)
    return first * (2 * n_classes - first - 1) // 2 + second - first - 1


def from_class_sums(sums: Floats) -> Floats:
    """Add up sums[class, query, line] into a row for each pair."""
    first, second = np.triu_indices(len(sums), 1)
    return sums[first, :, second - 1] + sums[second, :, first]


def tally(for_first: Floats, for_second: Floats, n_classes: int) -> Floats:
    """Total, for each class, what its pairs award it. Return a row for each query."""
    totals = np.zeros((n_classes, for_first.shape[1]))
    start = 0
    for first in range(n_classes - 1):
        pairs = slice(start, start + n_classes - 1 - first)
        totals[first] += for_first[pairs].sum(axis=0)
        totals[first + 1 :] += for_second[pairs]
        start = pairs.stop
    return totals.T


def votes(decisions: Floats, n_classes: int) -> Floats:
    wins = (decisions >= 0).astype(np.float64)
    return tally(wins, 1.0 - wins, n_classes)


def scores(decisions: Floats, n_classes: int) -> Floats:
    """The votes, plus a confidence within ±⅓ that can break a tie and never overturn a lead."""
    confidence = tally(decisions, -decisions, n_classes)
    return votes(decisions, n_classes) + confidence / (3 * (np.abs(confidence) + 1))
