"""Kernel ridge regression on landmarks, and least-squares classification with or without them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

from skcourse.kernel_methods import KernelTikhonovClassifier, KernelTikhonovRegressor, _nystrom
from skcourse.kernels import RBF
from tests.kernel_methods.memory import peak_bytes
from tests.kernel_methods.objects import objects, on_objects


def data(n_rows=300, n_columns=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) + 1
    return X, 3 + np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * rng.normal(size=n_rows)


def by_formula(kernel, X, y, landmarks, queries, alpha, weight=None, fit_intercept=True):
    """Minimise Σ w (y − Kc − b)² + α cᵀ K_mm c."""
    design, ahead = (kernel(rows, landmarks) for rows in (X, queries))
    design, ahead = (
        np.pad(K, [(0, 0), (0, 1)], constant_values=fit_intercept) for K in (design, ahead)
    )
    weighted = design.T * (1 if weight is None else weight)
    system = weighted @ design + alpha * np.pad(kernel(landmarks), (0, 1))
    return ahead @ np.linalg.lstsq(system, weighted @ y, rcond=None)[0]


@pytest.mark.parametrize(("kernel", "n_landmarks"), [("rbf", 40), ("poly", 15), ("linear", 3)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_rows", [300, 9000])  # the preconditioner sees all of them, or a sample
def test_it_is_the_nystrom_formula(kernel, n_landmarks, fit_intercept, n_rows):
    (X, y), queries, weight = data(n_rows), data(20, seed=1)[0], np.arange(n_rows) % 4
    y = np.column_stack([y, 1e-6 * X[:, 0] ** 2, np.zeros(n_rows)])
    model = KernelTikhonovRegressor(
        0.3, kernel=kernel, fit_intercept=fit_intercept, n_landmarks=n_landmarks, random_state=0
    ).fit(X, y, sample_weight=weight)
    assert len(model.support_) == n_landmarks
    assert weight[model.support_].all()
    landmarks = X[model.support_]
    expected = by_formula(model.kernel_, X, y, landmarks, queries, 0.3, weight, fit_intercept)
    found = model.predict(queries)
    assert_allclose(found * [1, 1e6, 1], expected * [1, 1e6, 1], atol=3e-3)
    expansion = model.kernel_(queries, model.support_vectors_) @ model.dual_coef_
    assert_allclose(expansion + model.intercept_, found, atol=1e-8)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_with_all_rows_as_landmarks_it_is_exact(kernel):
    (X, y), queries = data(80), data(20, seed=1)[0]
    model = KernelTikhonovRegressor(kernel=kernel)
    expected = model.fit(X, y).predict(queries)
    assert_allclose(model.set_params(n_landmarks=500).fit(X, y).predict(queries), expected, 1e-6)
    assert not hasattr(model, "loo_mse_")


def test_a_column_in_a_small_unit_is_kept():
    X = data()[0] * [1, 1, 1, 1e4, 1e-3]
    model = KernelTikhonovRegressor(1e-12, kernel="linear", n_landmarks=50, random_state=0)
    assert_allclose(model.fit(X, 1e3 * X[:, 4]).predict(X), 1e3 * X[:, 4], atol=1e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_rows_that_stay_sparse(kernel):
    rng = np.random.default_rng(0)
    X, y = sparse.csr_array(1.0 * (rng.random((200, 2000)) < 0.02)), rng.normal(size=200)
    model = KernelTikhonovRegressor(kernel=kernel, n_landmarks=30, random_state=0).fit(X, y)
    expected = by_formula(model.kernel_, X, y, X[model.support_], X[:9], 1.0)
    assert_allclose(model.predict(X[:9]), expected, atol=1e-6)


@on_objects
def test_objects_and_their_gram_matrix(kind):
    kernel, X, y, queries = objects(kind)
    for given, rows, ahead in [
        (kernel, X, queries),
        ("precomputed", kernel(X), kernel(queries, X)),
    ]:
        model = KernelTikhonovClassifier(0.1, kernel=given, n_landmarks=12, random_state=0)
        landmarks = [X[row] for row in model.fit(rows, y).support_]
        expected = by_formula(kernel, X, 2 * np.eye(3)[y] - 1, landmarks, queries, 0.1)
        assert_allclose(model.decision_function(ahead), expected, atol=1e-6)
    exact = KernelTikhonovClassifier(0.1, kernel=kernel).fit(X, y)
    expected = by_formula(kernel, X, 2 * np.eye(3)[y] - 1, X, queries, 0.1)
    assert_allclose(exact.decision_function(queries), expected, atol=1e-6)


def test_random_state_draws_the_landmarks():
    first, same, other = (
        KernelTikhonovRegressor(n_landmarks=20, random_state=seed).fit(*data()).support_
        for seed in (0, 0, 1)
    )
    assert_array_equal(first, same)
    assert len(np.intersect1d(first, other)) < 10


@pytest.mark.parametrize("kernel", ["rbf", RBF(0.1) + RBF(0.3)], ids=["native", "tiled"])
def test_the_matrix_of_rows_and_landmarks_is_never_held(kernel):
    model = KernelTikhonovRegressor(10, kernel=kernel, n_landmarks=250, random_state=0, n_jobs=2)
    assert peak_bytes(model.fit, *data(40_000, 3)) < 8 * 40_000 * 250 / 2


@pytest.mark.parametrize("cls", [KernelTikhonovRegressor, KernelTikhonovClassifier])
def test_the_refusal_of_an_exact_fit_names_a_way_that_works(cls):
    X = data(15_001)[0]
    with pytest.raises(ValueError, match="Use n_landmarks"):
        cls().fit(X, X[:, 0] > 1)
    with pytest.raises(ValueError, match="at most 10,000 landmarks"):
        cls(n_landmarks=10_001).fit(X, X[:, 0] > 1)
    assert cls(n_landmarks=50, random_state=0).fit(X, X[:, 0] > 1).score(X, X[:, 0] > 1) > 0.6


def test_running_out_of_steps_is_reported(monkeypatch):
    monkeypatch.setattr(_nystrom, "MAX_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="Raise alpha") as caught:
        KernelTikhonovRegressor(n_landmarks=50, random_state=0).fit(*data(9000))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_landmarks", [None, 30])
def test_the_classifier_is_its_regressor_on_signs(n_classes, n_landmarks):
    (X, y), queries = data(100), data(50, seed=1)[0]
    codes, names = y.argsort().argsort() * n_classes // 100, np.array(list("abcd"))
    signs = 2 * np.eye(n_classes)[codes] - 1
    settings = {"alpha": 0.2, "n_landmarks": n_landmarks, "random_state": 0}
    model = KernelTikhonovClassifier(**settings).fit(X, names[codes])
    regressor = KernelTikhonovRegressor(**settings).fit(X, signs)
    outputs = regressor.predict(queries)
    assert_allclose(model.decision_function(queries), outputs[:, 1] if n_classes == 2 else outputs)
    assert_array_equal(model.predict(queries), names[outputs.argmax(axis=1)])
    if n_landmarks is None:
        assert model.loo_mse_ == pytest.approx(regressor.loo_mse_)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 5}])
@pytest.mark.parametrize("n_landmarks", [None, 30])
def test_the_classifier_is_ridge_on_nystroem_features(class_weight, n_landmarks):
    (X, y), queries = data(100), data(50, seed=1)[0]
    y = np.digitize(y, [3, 4])
    model = KernelTikhonovClassifier(
        gamma=0.2, class_weight=class_weight, n_landmarks=n_landmarks, random_state=0
    ).fit(X, y)
    features = Nystroem(gamma=0.2, n_components=len(model.support_)).fit(model.support_vectors_)
    ridge = RidgeClassifier(class_weight=class_weight).fit(features.transform(X), y)
    expected = make_pipeline(features, ridge).decision_function(queries)
    assert_allclose(model.decision_function(queries), expected, atol=1e-6)
