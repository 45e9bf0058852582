"""Platt's sigmoids on the very folds that LIBSVM would draw, so that the probabilities are its."""

from itertools import combinations
from typing import Any

import numpy as np
from sklearn.base import clone

from skcourse._compat.accelerator.patching import require

_N_FOLDS = 5


def fit_sigmoids(svc: Any, X: Any, y: Any, weight: Any, seed: int) -> Any:
    """The slopes and the offsets, for each pair of classes of our fitted `svc`."""
    from sklearn.calibration import _sigmoid_calibration

    from skcourse._utils.threads import parallel_map, thread_budget

    # As weights of rows, since each fold's classes are True and False.
    weight = weight * svc.class_weight_[y.astype(np.intp)]
    unfitted, sigmoids = clone(svc).set_params(class_weight=None), []
    for first, second in combinations(range(len(svc.classes_)), 2):
        rows = np.append(np.flatnonzero(y == first), np.flatnonzero(y == second))
        rows = rows[_shuffled(len(rows), seed)]
        folds = np.split(rows, np.arange(1, _N_FOLDS) * len(rows) // _N_FOLDS)

        def decide(fold: Any, rows: Any = rows, first: int = first) -> Any:
            rest = np.setdiff1d(rows, fold)
            require(len(fold) and np.ptp(y[rest]), "a class is too small for probabilities")
            model = clone(unfitted).fit(X[rest], y[rest] == first, weight[rest])
            return model.decision_function(X[fold])

        with thread_budget():
            decisions = np.concatenate(parallel_map(decide, folds))
        sigmoids.append(_sigmoid_calibration(decisions, y[rows] == first))
    return np.array(sigmoids).T.copy()


def _shuffled(n: int, seed: int) -> list[int]:
    """The Fisher–Yates shuffle, with Lemire's bounded integers from a Mersenne twister."""
    # A draw is rejected about once in 2³² / n, so twice as many are ample.
    draws = iter(np.random.RandomState(seed).randint(2**32, size=2 * n, dtype=np.uint32).tolist())
    order = list(range(n))
    for place in range(n):
        bound = n - place
        product = next(draws) * bound
        while product % 2**32 < 2**32 % bound:
            product = next(draws) * bound
        other = place + (product >> 32)
        order[place], order[other] = order[other], order[place]
    return order
