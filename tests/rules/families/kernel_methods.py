import numpy as np

from skcourse.kernel_methods import (
    KernelPerceptronClassifier,
    KernelTikhonovRegressor,
    MercerFeatures,
)
from tests.rules.case import Case, unchanged


def noise(n_rows):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, 20)), rng.integers(0, 2, n_rows)


def one_pair_at_a_time(A, B):
    return np.array([[a @ b for b in B] for a in A])


def higher_penalty(model, scale):
    return model.set_params(alpha=model.alpha * scale**2)


RADIAL = {"ignores_origin": True, "rescaled": unchanged}

CASES = [
    Case(
        KernelPerceptronClassifier(max_iter=30),
        **RADIAL,
        many_rows=3500,
        slow_fit=lambda: (KernelPerceptronClassifier(), *noise(100_000)),
    ),
    Case(
        KernelTikhonovRegressor(),
        **RADIAL,
        many_rows=1500,
        too_large=lambda: (KernelTikhonovRegressor(), *noise(15_001)),
        slow_fit=lambda: (KernelTikhonovRegressor(), *noise(7000)),
    ),
    Case(
        KernelTikhonovRegressor(kernel="linear"),
        "linear",
        ignores_origin=True,
        rescaled=higher_penalty,
    ),
    Case(
        MercerFeatures(n_landmarks=200),
        **RADIAL,
        too_large=lambda: (MercerFeatures(n_landmarks=None), *noise(10_001)),
        slow_fit=lambda: (MercerFeatures(kernel=one_pair_at_a_time, center=True), *noise(50_000)),
    ),
    Case(MercerFeatures(5, n_landmarks=30, center=True), "centred", **RADIAL),
]
