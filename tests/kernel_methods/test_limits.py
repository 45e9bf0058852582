"""What is too large is refused before any work, and wide sparse rows cost what they store."""

import numpy as np
import pytest
from scipy import sparse

import skcourse as sk
from tests.kernel_methods.memory import peak_bytes


@pytest.mark.parametrize(
    ("model", "n_rows", "message"),
    [
        (sk.KernelPCA(700, kernel="rbf"), 60_000, "small n_components"),
        (sk.KernelPCA(kernel="rbf"), 31_000, "small n_components"),
        (sk.KernelPCA(2, kernel="rbf", eigen_solver="dense"), 31_000, "eigen_solver='auto'"),
        (sk.KernelPCA(2, kernel="rbf", fit_inverse_transform=True), 31_000, "30,000 rows"),
        (sk.KernelTikhonovRegressor(), 15_001, "Use n_landmarks"),
        (sk.KernelTikhonovRegressor(n_landmarks=10_001), 11_000, "smaller n_landmarks"),
        (sk.MercerFeatures(n_landmarks=None), 11_000, "smaller n_landmarks"),
    ],
    ids=repr,
)
def test_no_kernel_value_is_computed_beyond_a_limit(model, n_rows, message, monkeypatch):
    for method in ("gram", "weighted_sum"):
        monkeypatch.setattr(sk.kernels.RBF, method, lambda *_: pytest.fail("The work has begun."))
    X = np.random.default_rng(0).normal(size=(n_rows, 2))
    with pytest.raises(ValueError, match=message):
        model.fit(X, X[:, 0])


@pytest.mark.parametrize("large_view", [0, 1])
def test_cca_reads_only_landmarks_before_it_refuses(large_view, monkeypatch):
    monkeypatch.setattr("skcourse.kernel_methods._mercer.MAX_HELD_FEATURES", 2000)
    X, kernels = np.random.default_rng(0).normal(size=(200, 3)), ["linear", "linear"]
    sk.KernelCCA(kernel="linear", n_landmarks=50).fit(X, X)  # the rank counts, which is 3
    kernels[large_view] = "rbf"
    for method in ("transform", "_mean_features"):
        monkeypatch.setattr(
            sk.MercerFeatures, method, lambda *_: pytest.fail("All rows were read.")
        )
    with pytest.raises(ValueError, match="smaller n_landmarks"):
        sk.KernelCCA(kernel=kernels[0], y_kernel=kernels[1], n_landmarks=50).fit(X, X)


def hashed_rows(width):
    rng = np.random.default_rng(0)
    cells = np.arange(2000) % 200, rng.integers(0, width, 2000)
    return sparse.csr_array((rng.random(2000), cells), (200, width))


@pytest.mark.parametrize("kernel", ["linear", "cosine", "rbf"])
def test_kernel_pca_ignores_empty_columns(kernel):
    assert peak_bytes(sk.KernelPCA(2, kernel=kernel).fit, hashed_rows(2**26)) < 2**23


@pytest.mark.parametrize(
    "model", [sk.TikhonovRegressor(), sk.TikhonovRegressorCV(), sk.PerceptronClassifier()], ids=repr
)
def test_a_linear_fit_holds_nothing_as_wide_as_x_but_its_coefficients(model):
    assert peak_bytes(model.fit, hashed_rows(2**22), np.arange(200) % 2) < 1.2 * 8 * 2**22
