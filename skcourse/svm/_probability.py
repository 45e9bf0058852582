"""Class probabilities from decision values.

Each pair of classes gets Platt's sigmoid, fitted on held-out decision values. The second method of
Wu, Lin and Weng (2004) couples the pairs. Where the result would contradict the predicted class,
it is moved to the nearest distribution that does not.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from skcourse._core.rows import take_rows
from skcourse._core.types import Floats, Indices
from skcourse._qp.problem import DualProblem
from skcourse._qp.solution import DualSolution
from skcourse._qp.solve import SolverOptions, solve_dual

_FOLDS = 5
_SMALLEST_SLOPE = 1e-3  # for each standard deviation of the decision values
_SMALLEST_PROBABILITY = 1e-12
_TIE_BREAK = 1e-7


def assign_folds(members: list[Indices], random: np.random.RandomState) -> Indices:
    """Deal each class's rows out at random over the folds."""
    folds = np.empty(sum(map(len, members)), dtype=np.intp)
    for rows in members:
        folds[random.permutation(rows)] = np.arange(len(rows)) % _FOLDS
    return folds


def held_out_decisions(
    problem: DualProblem, solution: DualSolution, folds: Indices, options: SolverOptions
) -> Floats:
    """Each row's decision value from a machine that was trained without it, where there is one."""
    decisions = np.empty(len(problem))
    for fold in np.unique(folds):
        held = np.flatnonzero(folds == fold)
        rest = problem.subset(np.flatnonzero(folds != fold))
        has_both_classes = len(np.unique(rest.target)) == 2
        source, model = (
            (rest, solve_dual(rest, options)) if has_both_classes else (problem, solution)
        )
        rows = take_rows(problem.rows, held)
        sums = source.expansion(rows, model.coef) if model.weights is None else rows @ model.weights
        decisions[held] = sums + model.intercept
    return decisions


def fit_sigmoid(decisions: Floats, labels: Floats, weight: Floats) -> tuple[float, float]:
    """Return A < 0 and B for P(label = +1) = 1 / (1 + exp(A · decision + B))."""
    positives = np.count_nonzero(labels > 0)
    negatives = len(labels) - positives
    # Platt's targets stay off 0 and 1, so that separable data do not give an infinite slope.
    target = np.where(labels > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    share, centre, spread = weight / weight.sum(), decisions.mean(), decisions.std() or 1.0
    standard = (decisions - centre) / spread

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        logit = parameters[0] * standard + parameters[1]
        error = share * (expit(logit) - target)
        loss = share @ (np.logaddexp(0.0, logit) - target * logit)
        return float(loss), np.array([error @ standard, error.sum()])

    slope, offset = minimize(
        loss_and_gradient,
        [1.0, 0.0],
        jac=True,
        method="L-BFGS-B",
        bounds=[(_SMALLEST_SLOPE, None), (None, None)],
        options={"gtol": 1e-10, "ftol": 1e-15},
    ).x
    return -slope / spread, slope * centre / spread - offset


def couple(first_wins: Floats, n_classes: int) -> Floats:
    """The p that minimises Σ (r_ji p_i − r_ij p_j)², given r_ij = P(i | i or j), a row a pair."""
    first_wins = first_wins.T.clip(_SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)
    if n_classes == 2:
        return np.hstack([first_wins, 1 - first_wins])
    first, second = np.triu_indices(n_classes, 1)
    beats = np.zeros((len(first_wins), n_classes, n_classes))
    beats[:, first, second], beats[:, second, first] = first_wins, 1 - first_wins
    quadratic = -beats * beats.transpose(0, 2, 1)
    quadratic[:, np.arange(n_classes), np.arange(n_classes)] = (beats**2).sum(axis=1)
    # Under Σp = 1, adding 1 to every entry changes nothing, and it makes the matrix invertible.
    p = np.linalg.solve(quadratic + 1.0, np.ones((len(beats), n_classes, 1)))[..., 0]
    p = (p / p.sum(axis=1, keepdims=True)).clip(min=_SMALLEST_PROBABILITY)
    return p / p.sum(axis=1, keepdims=True)


def favour(probabilities: Floats, winner: Indices) -> Floats:
    """Average the winner with the classes that outrank it, and put it just ahead of them."""
    is_winner = np.arange(probabilities.shape[1]) == winner[:, None]
    winner_first = np.argsort(-(probabilities + 2.0 * is_winner), axis=1)
    ranked = np.take_along_axis(probabilities, winner_first, axis=1)
    level = (ranked.cumsum(axis=1) / np.arange(1, ranked.shape[1] + 1)).max(axis=1, keepdims=True)
    pooled = np.where(is_winner, level, np.minimum(probabilities, level))
    # A trace of the original keeps the pooled rows in their order, as ROC curves need.
    return (1 - _TIE_BREAK) * pooled + _TIE_BREAK * (is_winner + probabilities) / 2
