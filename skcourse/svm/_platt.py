"""Class probabilities from decision values.

Each pair of classes gets Platt's sigmoid, fitted on held-out decision values. The second method of
Wu, Lin and Weng (2004) couples the pairs.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.special import expit

from skcourse._utils.arrays import Floats, Indices, Mask
from skcourse._utils.threads import checkpoint
from skcourse._utils.weights import as_counts
from skcourse.svm._base import TrainingSet
from skcourse.svm._one_vs_one import Pairing, class_pairs

N_FOLDS = 5
SMALLEST_PROBABILITY = 1e-7
_NEWTON_STEPS = 100


def fit_sigmoids(
    training: TrainingSet,
    variables: Pairing,
    decide: Callable[[int, Floats], Floats],
    seed: int,
) -> tuple[Floats, Floats]:
    """Return each pair's A and B, for P(its first class) = 1 / (1 + exp(A · f + B)).

    ``decide(fold, weight)`` trains with a weight on each of the `variables`, and returns f at each.
    A held-out row has weight 0. Class weights belong to that training and not to the sigmoid, which
    must describe the classes as they really occur.
    """
    distinct = training.distinct
    order = np.lexsort((distinct.originals, training.y[distinct.originals]))
    entries = Pairing.of(training.y[distinct.originals[order]], len(variables.bounds) - 1)
    copies = order[entries.rows]
    numbers = variables.by_line(np.arange(len(variables.rows)))
    variable, weight = numbers[entries.lines, distinct.distinct_of[copies]], distinct.own_weight

    shuffled = cache(partial(_folds, seed=seed))
    folds = np.concatenate([shuffled(n) for n in np.diff(entries.starts).tolist()])
    held_out = np.empty(len(folds))
    for fold in range(N_FOLDS):
        kept: Any = np.bincount(variable, weight[copies] * (folds != fold))
        held_out[folds == fold] = decide(fold, kept)[variable[folds == fold]]
    return _platt(entries.pairs, held_out, entries.is_first, as_counts(weight)[copies])


def _folds(n: int, seed: int) -> Indices:
    """The fold of each of a pair's rows. The same seed gives the same folds as in scikit-learn."""
    bits = np.random.MT19937(0)
    bits.state = np.random.RandomState(seed).get_state(legacy=False)  # type: ignore[assignment]
    offsets = np.random.Generator(bits).integers(np.arange(n, 0, -1), dtype=np.uint32)
    order = list(range(n))
    for place, offset in enumerate(offsets.tolist()):  # the shuffle of Fisher and Yates
        order[place], order[place + offset] = order[place + offset], order[place]
    folds = np.empty(n, dtype=np.intp)
    folds[order] = np.arange(N_FOLDS).repeat(np.diff(np.arange(N_FOLDS + 1) * n // N_FOLDS))
    return folds


def _platt(
    pair: Indices, decision: Floats, is_first: Mask, weight: Floats
) -> tuple[Floats, Floats]:
    """Logistic regression on the decision value, for all pairs at once, by Newton's method."""

    def total(values: Floats) -> Any:
        return np.bincount(pair, values)

    def loss(slope: Floats, offset: Floats) -> Floats:
        logit = slope[pair] * x + offset[pair]
        return total(share * (np.logaddexp(0.0, logit) - target * logit))

    count, positives = total(weight), total(weight * is_first)
    # Platt's targets stay off 0 and 1, so that separable data do not give an infinite slope.
    high, low = (positives + 1) / (positives + 2), 1 / (count - positives + 2)
    target, share = np.where(is_first, high[pair], low[pair]), weight / count[pair]
    centre = total(share * decision)
    spread = np.sqrt(total(share * (decision - centre[pair]) ** 2))
    spread[spread <= 1e-12 * np.abs(centre)] = 1.0
    x = (decision - centre[pair]) / spread[pair]

    slope, offset = np.zeros(len(count)), np.log((positives + 1) / (count - positives + 1))
    current = loss(slope, offset)
    for _ in range(_NEWTON_STEPS):
        checkpoint()
        p = expit(slope[pair] * x + offset[pair])
        error, curvature = share * (p - target), share * p * (1 - p)
        g_slope, g_offset = total(error * x), total(error)
        xx, x1, ones = (total(curvature * x**power) for power in (2, 1, 0))
        xx, ones = xx + 1e-12, ones + 1e-12
        slope_step = (x1 * g_offset - ones * g_slope) / (xx * ones - x1 * x1)
        offset_step = -(g_offset + x1 * slope_step) / ones
        if (g_slope * slope_step + g_offset * offset_step).min() > -1e-18:
            break
        length = np.ones(len(count))
        while True:  # halve each step that does not lower its loss
            trial = loss(slope + length * slope_step, offset + length * offset_step)
            if not (is_worse := trial > current + 1e-14).any():
                break
            length[is_worse] /= 2
        slope, offset, current = slope + length * slope_step, offset + length * offset_step, trial
    return -slope / spread, slope * centre / spread - offset


def couple(first_wins: Floats, n_classes: int) -> Floats:
    """The p that minimises Σ (r_ji p_i − r_ij p_j)², given r_ij = P(i | i or j), a row a pair."""
    first_wins = first_wins.T.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
    if n_classes == 2:
        return np.hstack([first_wins, 1 - first_wins])
    first, second = class_pairs(n_classes).T
    beats = np.zeros((len(first_wins), n_classes, n_classes))
    beats[:, first, second], beats[:, second, first] = first_wins, 1 - first_wins
    quadratic = -beats * beats.transpose(0, 2, 1)
    quadratic[:, np.arange(n_classes), np.arange(n_classes)] = (beats**2).sum(axis=1)
    # Under Σp = 1, adding 1 to every entry changes nothing, and it makes the matrix invertible.
    p = np.linalg.solve(quadratic + 1.0, np.ones((len(beats), n_classes, 1)))[..., 0]
    p = (p / p.sum(axis=1, keepdims=True)).clip(min=SMALLEST_PROBABILITY**2)
    return p / p.sum(axis=1, keepdims=True)
