import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_circles
from sklearn.decomposition import PCA, KernelPCA
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline

from skcourse.kernel_methods import KernelTikhonovRegressor, MercerFeatures
from skcourse.kernels import RBF, Linear, Sigmoid

X, QUERIES = np.split(np.random.default_rng(0).normal(size=(60, 3)), [50])


def assert_same_but_for_signs(actual, expected, atol=1e-8):
    assert_allclose(actual * np.sign((actual * expected).sum(axis=0)), expected, atol=atol)


def test_the_features_are_root_lambda_times_phi():
    model = MercerFeatures(gamma=0.5).fit(X)
    values, vectors = np.linalg.eigh(RBF(0.5)(X))
    assert_allclose(model.eigenvalues_, values[::-1])
    assert_same_but_for_signs(model.transform(X), (vectors * np.sqrt(values))[:, ::-1])
    assert_allclose(
        model.transform(QUERIES) @ model.transform(X).T, RBF(0.5)(QUERIES, X), atol=1e-10
    )


def test_it_finds_the_three_features_of_degree_two():
    model, flat = MercerFeatures(kernel=Linear() ** 2).fit(X[:, :2]), QUERIES[:, :2]
    assert model.n_components_ == 3
    assert_allclose(
        model.transform(flat) @ model.transform(flat).T, (flat @ flat.T) ** 2, atol=1e-9
    )


def test_centred_it_is_kernel_pca():
    ours = MercerFeatures(4, gamma=0.5, center=True).fit(X)
    theirs = KernelPCA(4, kernel="rbf", gamma=0.5).fit(X)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_)
    assert_same_but_for_signs(ours.transform(QUERIES), theirs.transform(QUERIES))


@pytest.mark.parametrize("offset", [0, 1e9])
def test_centred_and_linear_it_is_pca_at_any_origin(offset):
    ours = MercerFeatures(kernel="linear", center=True).fit(X + offset)
    assert_same_but_for_signs(
        ours.transform(QUERIES + offset), PCA().fit(X).transform(QUERIES), 1e-5
    )


def test_landmarks_give_the_nystroem_approximation():
    model, kernel = MercerFeatures(gamma=0.5, n_landmarks=10, random_state=0).fit(X), RBF(0.5)
    landmarks, features = X[model.support_], model.transform(QUERIES)
    across = kernel(QUERIES, landmarks)
    assert len(set(model.support_)) == 10
    assert_allclose(features @ features.T, across @ np.linalg.solve(kernel(landmarks), across.T))


def test_centring_uses_every_row_and_not_just_the_landmarks():
    weight = np.arange(50) % 4
    model = MercerFeatures(n_landmarks=10, center=True, random_state=0)
    assert_allclose(weight @ model.fit_transform(X, sample_weight=weight), 0, atol=1e-10)


def test_landmarks_are_drawn_in_proportion_to_weight():
    weight = np.where(np.arange(50) < 5, 1e9, 1)
    model = MercerFeatures(n_landmarks=5, random_state=0).fit(X, sample_weight=weight)
    assert sorted(model.support_) == [0, 1, 2, 3, 4]


def test_ridge_on_all_the_features_is_kernel_ridge():
    y = np.sin(X[:, 0]) + 3
    linear = make_pipeline(MercerFeatures(n_landmarks=None), Ridge(0.1)).fit(X, y)
    assert_allclose(
        linear.predict(QUERIES), KernelTikhonovRegressor(0.1).fit(X, y).predict(QUERIES)
    )


def test_a_linear_model_stands_in_on_many_rows():
    X, y = make_circles(100_000, noise=0.08, factor=0.5, random_state=0)
    model = make_pipeline(MercerFeatures(n_landmarks=20, random_state=0), RidgeClassifier())
    assert model.fit(X, y).score(X[:2000], y[:2000]) > 0.99


def test_the_width_is_as_asked_whatever_the_rank():
    model = MercerFeatures(5, kernel="linear").set_output(transform="pandas")
    features = model.fit_transform(X)
    assert list(features) == [f"mercerfeatures{k}" for k in range(5)]
    assert features.any().tolist() == [True, True, True, False, False]
    assert MercerFeatures(center=True).fit_transform(np.ones((4, 2))).tolist() == [[0]] * 4


def test_a_negative_eigenvalue_is_reported():
    with pytest.warns(UserWarning, match="not positive semi-definite") as caught:
        MercerFeatures(kernel=Sigmoid(1, -1)).fit(X)
    assert caught[0].filename == __file__
