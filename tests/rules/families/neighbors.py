from sklearn import neighbors

from skcourse.neighbors import KNeighborsClassifier, KNeighborsRegressor
from tests.rules.case import Case, unchanged

INVARIANT = {"ignores_origin": True, "rescaled": unchanged}

CASES = [
    Case(KNeighborsClassifier(), twin=neighbors.KNeighborsClassifier, **INVARIANT),
    Case(
        KNeighborsClassifier(weights="distance", algorithm="brute", vote_ties="nearest"),
        "brute",
        **INVARIANT,
    ),
    Case(KNeighborsRegressor(), twin=neighbors.KNeighborsRegressor, **INVARIANT),
    Case(KNeighborsRegressor(weights="tricube", distance_ties="share"), "window", **INVARIANT),
]
