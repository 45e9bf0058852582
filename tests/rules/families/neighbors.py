from sklearn import neighbors

from skcourse.neighbors import KNeighborsClassifier, KNeighborsRegressor
from tests.rules.case import Case, unchanged

INVARIANT = {"ignores_origin": True, "rescaled": unchanged}

CASES = [
    Case(
        KNeighborsClassifier(vote_ties="nearest"), twin=neighbors.KNeighborsClassifier, **INVARIANT
    ),
    Case(
        KNeighborsRegressor(weights="distance", algorithm="brute", distance_ties="share"),
        twin=neighbors.KNeighborsRegressor,
        **INVARIANT,
    ),
]
