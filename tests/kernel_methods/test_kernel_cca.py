import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn.cross_decomposition import CCA
from sklearn.linear_model import LinearRegression

from skcourse.kernel_methods import KernelCCA, _mercer
from skcourse.kernels import RBF, Polynomial, Spectrum
from tests.kernel_methods.objects import objects, on_objects
from tests.kernels.test_laws import words

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 4)) * [1, 10, 0.1, 3] + 5
Y = X[:, :3] * [2, 0.1, 3] + RNG.normal(size=(60, 3))


def by_dual(first, second, alpha, n_components):
    """The training scores of both views, from the generalised eigenproblem on Gram matrices."""
    n = len(first)
    centring, zeros = np.eye(n) - 1 / n, np.zeros((n, n))
    K, L = centring @ first @ centring, centring @ second @ centring
    spreads = [
        G @ G + alpha * np.trace(G) * G + 1e-13 * np.trace(G) ** 2 * np.eye(n) for G in (K, L)
    ]
    vectors = linalg.eigh(np.block([[zeros, K @ L], [L @ K, zeros]]), linalg.block_diag(*spreads))[
        1
    ]
    best = vectors[:, : -n_components - 1 : -1]
    return K @ best[:n], L @ best[n:]


def assert_same_pairs(ours, theirs, atol=1e-5):
    signs = np.sign((ours[0] * theirs[0]).sum(axis=0))
    for found, expected in zip(ours, theirs, strict=True):
        assert_allclose(found, signs * expected / expected.std(axis=0), atol=atol)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("alpha", [0, 1e-13])
def test_in_the_limit_it_is_linear_cca(scale, alpha):
    model = KernelCCA(3, kernel="linear", alpha=alpha, scale=scale).fit(X, Y)
    f, g = CCA(3, tol=1e-16, max_iter=5000).fit(X, Y).transform(X, Y)
    assert_same_pairs(model.transform(X, Y), (f, g))
    assert_allclose(model.correlations_, np.corrcoef(f.T, g.T).diagonal(3))
    assert model.score(X, Y) == pytest.approx(model.correlations_.mean())
    assert_allclose(model.predict(X + 1), LinearRegression().fit(X, Y).predict(X + 1))


@pytest.mark.parametrize(
    ("parameters", "first", "second"),
    [
        ({}, RBF(1 / 4), RBF(1 / 3)),
        ({"gamma": 0.1, "y_gamma": 0.5, "alpha": 0.1}, RBF(0.1), RBF(0.5)),
        (
            {"gamma": 0.1, "y_kernel": "poly", "degree": 2, "coef0": 1},
            RBF(0.1),
            Polynomial(2, 0.1, 1),
        ),
    ],
)
def test_it_solves_the_dual_eigenproblem(parameters, first, second):
    A, B = X / X.std(axis=0), Y / Y.std(axis=0)
    model = KernelCCA(**parameters).fit(X, Y)
    assert_same_pairs(model.transform(X, Y), by_dual(first(A), second(B), model.alpha, 2), 1e-3)


@pytest.mark.parametrize("n_landmarks", [None, 20])
def test_it_finds_t_against_its_square_on_held_out_rows(n_landmarks):
    rng = np.random.default_rng(0)
    t = rng.uniform(-1, 1, (400, 1))
    A = np.hstack([t, rng.normal(size=(400, 1))])
    B = t**2 + 0.02 * rng.normal(size=(400, 1))
    model = KernelCCA(1, n_landmarks=n_landmarks, random_state=0)
    assert model.fit(A[:200], B[:200]).score(A[200:], B[200:]) > 0.95
    assert model.score(A[200:], B[:200]) < 0.25
    assert model.set_params(kernel="linear").fit(A[:200], B[:200]).score(A[200:], B[200:]) < 0.25


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_each_column_of_each_view_has_its_own_origin_and_unit(kernel):
    A, B = np.rint(16 * X), np.rint(16 * Y)
    expected = KernelCCA(kernel=kernel).fit(A, B).transform(A, B)
    A, B = A * [1, 2**20, 2**-20, 1] + [1e9, 0, 7, -1e4], B * [4, 1, 1] - [0, 1e9, 3]
    assert_allclose(KernelCCA(kernel=kernel).fit(A, B).transform(A, B), expected, atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_views_that_stay_sparse_give_the_same_scores(kernel):
    rng = np.random.default_rng(0)
    A = rng.random((40, 7000)) * (rng.random((40, 7000)) < 0.01)
    A[:, 0], weight = 0.1, 1 + np.arange(40) % 3
    A[:, 1:9] = rng.random((40, 8))
    views = A, A[:, ::-1] ** 2
    model = KernelCCA(kernel=kernel, alpha=0.1, coef0=1)
    expected = model.fit(*views, sample_weight=weight).transform(*views)
    assert_allclose(model.transform(*map(sparse.csr_array, views)), expected, atol=1e-6)
    model.fit(*map(sparse.coo_matrix, views), sample_weight=weight)
    assert_allclose(model.transform(*map(sparse.csr_array, views)), expected, atol=1e-6)


@on_objects
def test_objects_in_both_views(kind):
    (kernel, examples, _, _), texts = objects(kind), words(30, seed=2)[0]
    grams = kernel(examples), Spectrum(1)(texts)
    model = KernelCCA(alpha=0.01, kernel=kernel, y_kernel=Spectrum(1)).fit(examples, texts)
    assert_same_pairs(model.transform(examples, texts), by_dual(*grams, 0.01, 2), 1e-3)
    stored = KernelCCA(alpha=0.01, kernel="precomputed").fit(*grams)
    assert_allclose(stored.transform(*grams), model.transform(examples, texts), atol=1e-7)
    with pytest.raises(ValueError, match="Use transform"):
        model.predict(examples)


def test_pairs_beyond_what_the_views_share_are_zero():
    model = KernelCCA(kernel="linear").fit(X, Y[:, 0])
    assert model.correlations_[0] > 0.8
    assert not model.transform(X)[:, 1].any()
    assert model.predict(X).shape == (60,)


def test_what_it_cannot_do_is_explained(monkeypatch):
    with pytest.raises(ValueError, match="inconsistent numbers"):
        KernelCCA(y_kernel=Spectrum()).fit(X, ["a", "b"])
    with pytest.raises(ValueError, match="y_kernel"):
        KernelCCA(kernel=Spectrum(1)).fit(["a", "b"], [1.0, 2.0])
    for scale in (True, False):
        with pytest.raises(ValueError, match="y has 2 columns"):
            KernelCCA(scale=scale).fit(X, Y).transform(X, Y[:, :2])
    monkeypatch.setattr(_mercer, "MAX_HELD_FEATURES", 599)
    with pytest.raises(ValueError, match=r"60 × 10\. Use a smaller n_landmarks"):
        KernelCCA(n_landmarks=11).fit(X, Y)
