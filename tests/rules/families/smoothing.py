from functools import partial

import numpy as np

from skcourse.smoothing import LocalLinearRegressor, NadarayaWatsonRegressor
from tests.rules.case import Case, unchanged


def slow_search(smoother):
    rng = np.random.default_rng(0)
    return smoother(), rng.normal(size=(50_000, 8)), rng.normal(size=50_000)


SCALE_FREE = {"ignores_origin": True, "rescaled": unchanged}

CASES = [
    Case(
        NadarayaWatsonRegressor(),
        **SCALE_FREE,
        many_rows=600,
        slow_fit=partial(slow_search, NadarayaWatsonRegressor),
    ),
    Case(NadarayaWatsonRegressor(kernel="tricube", bandwidth="adaptive"), "adaptive", **SCALE_FREE),
    Case(
        LocalLinearRegressor(),
        **SCALE_FREE,
        many_rows=400,
        slow_fit=partial(slow_search, LocalLinearRegressor),
    ),
]
