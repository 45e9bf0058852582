import numpy as np
from scipy import sparse

from skcourse.linear_model import (
    BasisExpansion,
    LMSClassifier,
    LMSRegressor,
    PerceptronClassifier,
    TikhonovClassifier,
    TikhonovRegressor,
    TikhonovRegressorCV,
)
from tests.rules.case import Case, unchanged


def noise(n_rows):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, 20)), rng.integers(0, 2, n_rows)


def separable(n_rows, seed):
    """Each class is large in a column of its own."""
    labels = np.arange(n_rows) % 3
    X = np.random.default_rng(seed).integers(0, 30, (n_rows, 3)) + 90.0 * np.eye(3)[labels]
    return X, labels


def larger_alpha(model, scale):
    return model.set_params(alpha=model.alpha * scale**2)


def larger_alphas(model, scale):
    return model.set_params(alphas=np.multiply(model.alphas, scale**2))


def endless(model):
    return lambda: (model.set_params(max_iter=10**6), *noise(100_000))


def ill_conditioned(model):
    """Differences of neighbours: the iteration needs a step for each column and each class."""

    def problem(n=200_000):
        X = sparse.diags_array([1.0, -1.0], offsets=[0, 1], shape=(n, n), format="csr")
        return model.set_params(alpha=0), X, np.arange(n) * 3 // n

    return problem


CASES = [
    Case(
        TikhonovRegressor(),
        ignores_origin=True,
        rescaled=larger_alpha,
        slow_fit=ill_conditioned(TikhonovRegressor()),
    ),
    Case(TikhonovRegressor(alpha=0), "least-squares", ignores_origin=True, rescaled=unchanged),
    Case(
        TikhonovClassifier(),
        ignores_origin=True,
        rescaled=larger_alpha,
        slow_fit=ill_conditioned(TikhonovClassifier()),
    ),
    Case(
        TikhonovRegressorCV(),
        ignores_origin=True,
        rescaled=larger_alphas,
        too_large=lambda: (TikhonovRegressorCV(), sparse.eye_array(10_001), np.arange(10_001)),
        slow_fit=lambda: (TikhonovRegressorCV(np.logspace(-3, 3, 20_000)), *noise(200_000)),
    ),
    Case(
        LMSRegressor(),
        ignores_origin=True,
        rescaled=unchanged,
        slow_fit=endless(LMSRegressor(batch_size=1, tol=None)),
    ),
    Case(
        LMSClassifier(),
        ignores_origin=True,
        rescaled=unchanged,
        slow_fit=endless(LMSClassifier(tol=None)),
    ),
    Case(
        LMSClassifier(batch_size=8, max_iter=20, tol=None),
        "minibatch",
        ignores_origin=True,
        rescaled=unchanged,
    ),
    Case(
        PerceptronClassifier(max_iter=50),
        make_data=separable,
        slow_fit=endless(PerceptronClassifier()),
    ),
    Case(
        BasisExpansion(),
        ignores_origin=True,
        rescaled=unchanged,
        slow_fit=lambda: (BasisExpansion(centers=20_000), *noise(100_000)),
    ),
]
