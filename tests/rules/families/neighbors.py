from functools import partial

import numpy as np

from skcourse.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from tests.rules.case import Case, unchanged

INVARIANT = {"ignores_origin": True, "rescaled": unchanged}


def long_search(model):
    X = np.random.default_rng(0).random((100_000, 20))
    return model, X, X[:, 0] > 0.5


CASES = [
    Case(KNeighborsClassifier(), **INVARIANT),
    Case(KNeighborsRegressor(), **INVARIANT),
    Case(
        KNeighborsClassifier(vote_ties="nearest", algorithm="kd_tree"),
        "tree",
        slow_fit=partial(long_search, KNeighborsClassifier(p=1.5, algorithm="kd_tree")),
        **INVARIANT,
    ),
    Case(
        KNeighborsRegressor(weights="distance", algorithm="brute", distance_ties="share"),
        "shared",
        slow_fit=partial(long_search, KNeighborsRegressor()),
        **INVARIANT,
    ),
    Case(
        NearestNeighbors(),
        slow_fit=partial(long_search, NearestNeighbors()),
        ignores_origin=True,
    ),
]
