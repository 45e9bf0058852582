import numpy as np

from skcourse.kernel_methods import (
    KernelCCA,
    KernelKMeans,
    KernelPCA,
    KernelPerceptronClassifier,
    KernelTikhonovClassifier,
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
    Case(
        KernelTikhonovClassifier(),
        **RADIAL,
        many_rows=1500,
        slow_fit=lambda: (KernelTikhonovClassifier(n_landmarks=1000), *noise(300_000)),
    ),
    Case(KernelTikhonovRegressor(n_landmarks=100, alpha=0.1), "landmarks", **RADIAL),
    Case(
        KernelTikhonovRegressor(n_landmarks=20, kernel="linear"),
        "linear-landmarks",
        ignores_origin=True,
        rescaled=higher_penalty,
    ),
    Case(
        KernelPCA(2, kernel="rbf", gamma=1e-3),
        ignores_origin=True,
        rescaled=lambda model, scale: model.set_params(gamma=model.gamma / scale**2),
        keeps_float32=True,
        many_rows=8100,  # of fewer it stores a triangle
        too_large=lambda: (KernelPCA(kernel="rbf"), *noise(30_001)),
        slow_fit=lambda: (KernelPCA(2, kernel="rbf"), *noise(50_000)),
    ),
    Case(KernelPCA(), "linear", ignores_origin=True, keeps_float32=True),
    Case(
        KernelPCA(2, kernel="rbf", gamma=1e-3, fit_inverse_transform=True),
        "inverse",
        keeps_float32=True,
        many_rows=1500,
    ),
    Case(KernelKMeans(3, n_init=2), **RADIAL, slow_fit=lambda: (KernelKMeans(), *noise(50_000))),
    Case(KernelKMeans(3, kernel="linear", n_init=2), "linear", ignores_origin=True),
    Case(
        KernelCCA(n_landmarks=100),
        **RADIAL,
        slow_fit=lambda: (KernelCCA(kernel=one_pair_at_a_time, y_kernel="rbf"), *noise(50_000)),
    ),
]
