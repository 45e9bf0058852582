import numpy as np

from skcourse.density import (
    ConditionalDensity,
    DensityClassifier,
    HistogramDensity,
    KernelDensity,
    KNeighborsDensity,
)
from tests.rules.case import Case, unchanged


def noise(n_rows, n_columns):
    return np.random.default_rng(0).normal(size=(n_rows, n_columns)), None


def few_values(n_rows, seed):
    """Every fold spans the same range, so held-out rows fall inside a histogram's grid."""
    return np.random.default_rng(seed).integers(0, 5, (n_rows, 3)).astype(float), np.zeros(n_rows)


def wider_windows(model, scale):
    return model.set_params(bandwidth=model.bandwidth * scale)


def wider_class_windows(model, scale):
    return model.set_params(estimator__bandwidth=model.estimator.bandwidth * scale)


def slow_classes():
    X = noise(100_000, 4)[0]
    return DensityClassifier(), X, X[:, 0] > 0


def noisy_sum(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 100, (n_rows, 3)).astype(float)
    return X, X.sum(axis=1) + 10 * rng.normal(size=n_rows)


IN_DATA_UNITS = {"ignores_origin": True, "rescaled": unchanged}

CASES = [
    Case(
        KernelDensity(),
        ignores_origin=True,
        rescaled=wider_windows,
        slow_fit=lambda: (
            KernelDensity(metric="minkowski", metric_params={"p": 3}),
            *noise(20_000, 9),
        ),
        too_large=lambda: (KernelDensity(bounds=(-9, 9)), *noise(100, 12)),
    ),
    Case(
        KernelDensity(bandwidth="cv-ml"),
        "cv",
        **IN_DATA_UNITS,
        many_rows=1000,
        slow_fit=lambda: (KernelDensity(bandwidth="cv-ml"), *noise(100_000, 4)),
    ),
    Case(KernelDensity(bandwidth="adaptive", kernel="exponential"), "adaptive", **IN_DATA_UNITS),
    Case(
        HistogramDensity(alpha=0.5),
        **IN_DATA_UNITS,
        make_data=few_values,
        slow_fit=lambda: (HistogramDensity(bins=4, strategy="quantile"), *noise(1_000_000, 10)),
        too_large=lambda: (HistogramDensity(bins=10), *noise(100, 12)),
    ),
    Case(
        KNeighborsDensity(),
        **IN_DATA_UNITS,
        slow_fit=lambda: (KNeighborsDensity(), *noise(100_000, 20)),
    ),
    Case(
        ConditionalDensity(),
        **IN_DATA_UNITS,
        make_data=noisy_sum,
        many_rows=1000,
        slow_fit=lambda: (ConditionalDensity(), *noisy_sum(100_000, 0)),
    ),
    # Class weights change the priors alone, so they equal row weights only at a fixed bandwidth.
    Case(
        DensityClassifier(KernelDensity(bandwidth=8.0)),
        ignores_origin=True,
        rescaled=wider_class_windows,
        slow_fit=slow_classes,
    ),
]
