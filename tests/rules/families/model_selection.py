import numpy as np

from skcourse.linear_model import (
    LMSClassifier,
    LMSRegressor,
    PerceptronClassifier,
    TikhonovRegressor,
)
from skcourse.model_selection import (
    CoarseToFineSearchCV,
    CoordinateSearchCV,
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    MultiStartClassifier,
    MultiStartRegressor,
    PathSearchCV,
    RandomizedSearchCV,
)
from skcourse.neighbors import KNeighborsClassifier
from skcourse.svm import SVC, SVR
from tests.rules.case import Case, unchanged

INVARIANT = {"ignores_origin": True, "rescaled": unchanged}
ALPHAS = {"alpha": [0.1, 10.0]}
# The checks expect the estimator's own errors, which error_score would gather into one.
STRICT = {"cv": 2, "error_score": "raise"}
HALVING = {**STRICT, "min_resources": "exhaust", "random_state": 0}
ONLINE = {"batch_size": 8, "max_iter": 20, "tol": None}
ENDLESS = {"max_iter": 10**7, "tol": None}


def slow(model):
    def problem():
        rng = np.random.default_rng(0)
        return model, rng.normal(size=(100_000, 20)), rng.integers(0, 2, 100_000)

    return problem


CASES = [
    Case(
        GridSearchCV(SVC(), {"C": [1, 10]}, **STRICT),
        **INVARIANT,
        many_rows=1000,
        slow_fit=slow(GridSearchCV(SVC(), {"C": [10, 100]})),
    ),
    Case(
        RandomizedSearchCV(SVR(), {"C": [1, 3, 10]}, n_iter=2, **STRICT),
        **INVARIANT,
        many_rows=1000,
        slow_fit=slow(RandomizedSearchCV(SVC(), {"C": [10, 100]}, n_iter=2)),
    ),
    Case(
        HalvingGridSearchCV(SVR(), {"C": [1, 10]}, **HALVING),
        **INVARIANT,
        many_rows=1000,
        slow_fit=slow(HalvingGridSearchCV(SVC(), {"C": [10, 100]})),
    ),
    Case(
        HalvingRandomSearchCV(SVR(), {"C": [1, 3, 10]}, n_candidates=2, **HALVING),
        **INVARIANT,
        many_rows=1000,
        slow_fit=slow(
            HalvingRandomSearchCV(SVC(), {"C": [10, 100]}, n_candidates=2, min_resources="exhaust")
        ),
    ),
    Case(
        PathSearchCV(SVR(), {"C": [1, 10]}, **STRICT),
        **INVARIANT,
        many_rows=1000,
        slow_fit=slow(PathSearchCV(SVC(), {"C": [10, 100]})),
    ),
    Case(
        CoarseToFineSearchCV(TikhonovRegressor(), ALPHAS, n_refinements=1, **STRICT),
        ignores_origin=True,
        slow_fit=slow(CoarseToFineSearchCV(LMSRegressor(**ENDLESS), ALPHAS)),
    ),
    Case(
        CoordinateSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 2]}, **STRICT),
        **INVARIANT,
        slow_fit=slow(CoordinateSearchCV(LMSClassifier(**ENDLESS), ALPHAS)),
    ),
    Case(
        MultiStartClassifier(LMSClassifier(**ONLINE), n_starts=2, combine="average"),
        **INVARIANT,
        slow_fit=slow(MultiStartClassifier(PerceptronClassifier(max_iter=10**6))),
    ),
    Case(
        MultiStartRegressor(LMSRegressor(**ONLINE), n_starts=2),
        **INVARIANT,
        slow_fit=slow(MultiStartRegressor(LMSRegressor(batch_size=1, tol=None, max_iter=10**6))),
    ),
]
