from functools import partial

import numpy as np

from skcourse.smoothing import LocalLinearRegressor, NadarayaWatsonRegressor
from tests.rules.case import Case, unchanged


def slow_search(smoother):
    rng = np.random.default_rng(0)
    return smoother(), rng.normal(size=(50_000, 8)), rng.normal(size=50_000)


def with_a_category(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [4, 100, 100], (n_rows, 3)).astype(float)
    return X, X[:, 0] % 2 + np.sin(X[:, 1] / 20) + X[:, 2] / 50 + 0.1 * rng.normal(size=n_rows)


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
    Case(
        LocalLinearRegressor(degree=2, bandwidth="scott"),
        "quadratic",
        **SCALE_FREE,
        many_rows=400,
        too_large=lambda: (LocalLinearRegressor(degree=2), np.eye(50), np.arange(50)),
    ),
    Case(NadarayaWatsonRegressor(robust=True), "robust", **SCALE_FREE, many_rows=400),
    Case(
        NadarayaWatsonRegressor(categorical_features=[0]),
        "categorical",
        **SCALE_FREE,
        make_data=with_a_category,
        many_rows=400,
    ),
]
