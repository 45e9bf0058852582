"""Class probabilities from decision values.

Each pair of classes gets Platt's sigmoid, fitted on held-out decision values. The second method of
Wu, Lin and Weng (2004) couples the pairs. Where the result would contradict the predicted class,
it is moved to the nearest distribution that does not.
"""

from typing import Any

import numpy as np
from scipy.special import expit

from skcourse._utils.arrays import Floats, Indices
from skcourse._utils.display import Report
from skcourse._utils.threads import checkpoint
from skcourse.svm._multiclass import (
    Machines,
    OneVsOne,
    class_pairs,
    pair_of,
    solve_pairs,
    sums_by_line,
)
from skcourse.svm._solve import SolverOptions

N_FOLDS = 5
_SMALLEST_SLOPE = 1e-3  # for each standard deviation of the decision values
SMALLEST_PROBABILITY = 1e-12
TIE_BREAK = 1e-7
_NEWTON_STEPS = 100


def fit_sigmoids(
    problem: OneVsOne,
    machines: Machines,
    weight: Floats,
    options: SolverOptions,
    random: np.random.RandomState,
    reports: list[Report],
) -> tuple[Floats, Floats]:
    """Return each pair's A < 0 and B, for P(its first class) = 1 / (1 + exp(A · f + B))."""
    folds = np.empty(len(weight), dtype=np.intp)
    for rows in map(np.arange, problem.bounds[:-1], problem.bounds[1:]):
        folds[random.permutation(rows)] = np.arange(len(rows)) % N_FOLDS
    n_classes, labels = len(problem.names), problem.labels
    pair = pair_of(np.arange(n_classes - 1)[:, None], problem.own_class, n_classes)
    # Where a fold holds a whole class, no machine can be trained without it, and these stay.
    decisions = labels - machines.residual + machines.intercept[pair]
    for fold in range(folds.max() + 1):
        held, rest = np.flatnonzero(folds == fold), problem.subset(np.flatnonzero(folds != fold))
        exists = np.diff(rest.bounds)[problem.pairs].min(axis=1) > 0
        if exists.any():
            trained = solve_pairs(rest, options, report=reports[fold])
            held_out = sums_by_line(rest, trained.coef, problem.subset(held), trained.weights)
            held_out += trained.intercept[pair[:, held]]
            decisions[:, held] = np.where(exists[pair[:, held]], held_out, decisions[:, held])
    sign, weights = problem.first_label, np.broadcast_to(weight, pair.shape)
    return _platt(pair.ravel(), sign * decisions.ravel(), labels.ravel() == sign, weights.ravel())


def _platt(
    pair: Indices, decision: Floats, is_first: Floats, weight: Floats
) -> tuple[Floats, Floats]:
    """Logistic regression on the decision value, for all pairs at once, by Newton's method."""

    def total(values: Floats) -> Any:
        return np.bincount(pair, values)

    def loss(slope: Floats, offset: Floats) -> Floats:
        logit = slope[pair] * x + offset[pair]
        return total(share * (np.logaddexp(0.0, logit) - target * logit))

    count, positives = np.bincount(pair), total(is_first)
    # Platt's targets stay off 0 and 1, so that separable data do not give an infinite slope.
    high, low = (positives + 1) / (positives + 2), 1 / (count - positives + 2)
    target, share = np.where(is_first, high[pair], low[pair]), weight / total(weight)[pair]
    centre = total(decision) / count
    spread = np.sqrt(total((decision - centre[pair]) ** 2) / count)
    spread[spread <= 1e-12 * np.abs(centre)] = 1.0
    x = (decision - centre[pair]) / spread[pair]

    slope, offset = np.ones(len(count)), np.zeros(len(count))
    current = loss(slope, offset)
    for _ in range(_NEWTON_STEPS):
        checkpoint()
        p = expit(slope[pair] * x + offset[pair])
        error, curvature = share * (p - target), share * p * (1 - p)
        g_slope, g_offset = total(error * x), total(error)
        xx, x1, ones = (total(curvature * x**power) for power in (2, 1, 0))
        xx, ones = xx + 1e-12, ones + 1e-12
        slope_step = (x1 * g_offset - ones * g_slope) / (xx * ones - x1 * x1)
        slope_step = np.maximum(slope_step, _SMALLEST_SLOPE - slope)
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
    p = (p / p.sum(axis=1, keepdims=True)).clip(min=SMALLEST_PROBABILITY)
    return p / p.sum(axis=1, keepdims=True)


def agree_with_winner(probabilities: Floats, winner: Indices) -> Floats:
    """Average the winner with the classes that outrank it, and put it just ahead of them."""
    is_winner = np.arange(probabilities.shape[1]) == winner[:, None]
    winner_first = np.argsort(-(probabilities + 2.0 * is_winner), axis=1)
    ranked = np.take_along_axis(probabilities, winner_first, axis=1)
    level = (ranked.cumsum(axis=1) / np.arange(1, ranked.shape[1] + 1)).max(axis=1, keepdims=True)
    pooled = np.where(is_winner, level, np.minimum(probabilities, level))
    # A trace of the original keeps the pooled rows in their order, as ROC curves need.
    return (1 - TIE_BREAK) * pooled + TIE_BREAK * (is_winner + probabilities) / 2
