import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

from skcourse.decomposition import KernelPCA
from skcourse.kernel_methods import _pca
from tests.kernel_methods.memory import peak_bytes
from tests.kernel_methods.objects import objects, on_objects


def data(n_rows=40, n_columns=4, seed=0):
    spreads = np.linspace(1, 0.3, n_columns)
    return 0.3 + spreads * np.random.default_rng(seed).normal(size=(n_rows, n_columns))


def laplacian(x, z, width=1.0):
    return np.exp(-np.abs(x - z).sum() / width)


def assert_as_built_in(X, queries, **parameters):
    ours = KernelPCA(**parameters)
    theirs = decomposition.KernelPCA(**{**parameters, "eigen_solver": "dense"})
    assert_allclose(ours.fit_transform(X), theirs.fit_transform(X), atol=1e-6)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_, atol=1e-9 * theirs.eigenvalues_[0])
    assert_allclose(ours.transform(queries), theirs.transform(queries), atol=1e-6)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert ours.gamma_ == theirs.gamma_
    assert sparse.issparse(ours.X_fit_) == sparse.issparse(X)
    return ours, theirs


@pytest.fixture
def streamed(monkeypatch):
    monkeypatch.setattr(_pca, "_STORED_MEGABYTES", 0)


KERNELS = [
    {},
    {"kernel": "rbf"},
    {"kernel": "rbf", "gamma": 2, "alpha": 0.01},
    {"kernel": "poly"},
    {"kernel": "poly", "degree": 2, "gamma": 0.7, "coef0": 0},
    {"kernel": "poly", "degree": 2.5, "gamma": 0.1, "coef0": 9},
    {"kernel": "sigmoid", "gamma": 0.02, "coef0": -0.1, "alpha": 9},
    {"kernel": "cosine"},
    {"kernel": laplacian, "kernel_params": {"width": 3}},
]


@pytest.mark.parametrize("parameters", KERNELS)
def test_each_kernel_goes_there_and_back_as_the_built_in(parameters):
    settings = {"n_components": 3, "fit_inverse_transform": True, **parameters}
    ours, theirs = assert_as_built_in(data(), data(7, seed=1), **settings)
    for name in ("eigenvectors_", "dual_coef_", "X_transformed_fit_", "X_fit_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7)
    scores = theirs.transform(data(7, seed=1))
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-7)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "cosine"])
@pytest.mark.parametrize("shape", [(25, 4), (12, 300), (250, 9), (240, 200), (200, 300)])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_any_shape_gives_the_built_ins_components(kernel, shape, convert):
    X, queries = convert(data(*shape)), convert(data(5, shape[1], seed=1))
    assert_as_built_in(X, queries, n_components=3, kernel=kernel)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "cosine"])
def test_a_large_sparse_matrix(kernel):
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.random((260, 2000)) * (rng.random((260, 2000)) < 0.01))
    assert_as_built_in(X[:250], X[250:], n_components=4, kernel=kernel)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("n_components", [None, 7, 100])
@pytest.mark.parametrize("remove_zero_eig", [False, True])
def test_components_without_variance(kernel, n_components, remove_zero_eig):
    X = np.repeat(data(8, 3), 2, axis=0)
    settings = {"n_components": n_components, "remove_zero_eig": remove_zero_eig}
    assert_as_built_in(X, data(5, 3, seed=1), kernel=kernel, **settings)


@pytest.mark.parametrize("n_components", [None, 2, 3, 7])
def test_cosines_with_a_row_of_zeros_and_more_components_than_columns(n_components):
    X, queries = data(16, 3), data(5, 3, seed=1)
    X[2] = queries[0] = 0
    assert_as_built_in(X, queries, kernel="cosine", n_components=n_components)


def test_cosines_of_few_columns_need_no_gram_matrix(monkeypatch):
    monkeypatch.setattr(_pca, "MAX_DENSE_ROWS", 10)
    assert_as_built_in(data(), data(5, seed=1), kernel="cosine")


def test_rows_of_one_direction_have_no_cosine_component():
    X = np.outer(np.arange(1, 9), [0.3, 0.7])
    assert_array_equal(KernelPCA(1, kernel="cosine").fit(X).transform(-X), np.zeros((8, 1)))


@pytest.mark.parametrize("solver", ["auto", "dense", "arpack", "randomized"])
def test_every_solver_is_exact(solver):
    settings = {"iterated_power": 0, "random_state": 1, "copy_X": False, "n_jobs": 2}
    X = data(300)
    assert_as_built_in(X, X[:5] + 1, n_components=3, kernel="rbf", eigen_solver=solver, **settings)


@pytest.mark.parametrize("gamma", [0.02, 0.2, 2.0])  # the last needs restarts
def test_the_streamed_solver_is_exact(gamma, streamed):
    assert_as_built_in(data(450, 9), data(5, 9, seed=1), n_components=3, kernel="rbf", gamma=gamma)


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("gamma", [0, 0.1, 3, 1e9])
def test_equal_eigenvalues_are_all_found(gamma, is_streamed, request):
    if is_streamed:
        request.getfixturevalue("streamed")
    grid = np.indices((8, 8, 8)).reshape(3, -1).T / 4
    gram, centring = rbf_kernel(grid, gamma=gamma), np.eye(512) - 1 / 512
    model = KernelPCA(4, kernel="rbf", gamma=gamma).fit(grid)
    expected = np.linalg.eigvalsh(centring @ gram @ centring)[:-5:-1]
    assert_allclose(model.eigenvalues_, expected, atol=1e-8)
    assert_allclose(model.eigenvectors_.T @ model.eigenvectors_, np.eye(4), atol=1e-8)
    again = KernelPCA(4, kernel="rbf", gamma=gamma).fit(grid)
    assert_array_equal(again.eigenvectors_, model.eigenvectors_)


@pytest.mark.parametrize("tol", [0, 1e-8])  # at 0, rounding often brings the copies in by luck
@pytest.mark.parametrize("k", [9, 10, 30])
@pytest.mark.parametrize("kernel", ["poly", "rbf"])
def test_the_corners_of_a_cube_repeat_an_eigenvalue_many_times(kernel, k, tol):
    corners = np.indices((2,) * 9).reshape(9, -1).T
    model = KernelPCA(k, kernel=kernel, tol=tol).fit(corners)
    expected = decomposition.KernelPCA(k, kernel=kernel, eigen_solver="dense").fit(corners)
    assert_allclose(model.eigenvalues_, expected.eigenvalues_)
    assert_allclose(model.eigenvectors_.T @ model.eigenvectors_, np.eye(k), atol=1e-7)


@pytest.mark.parametrize("solver", ["auto", "dense", "arpack", "randomized"])
@pytest.mark.parametrize(("n_rows", "k"), [(201, 9), (200, 9), (201, 10)])
def test_a_generator_moves_on_as_with_the_built_in(solver, n_rows, k):
    ours, theirs = np.random.RandomState(0), np.random.RandomState(0)
    for kind, random in [(KernelPCA, ours), (decomposition.KernelPCA, theirs)]:
        kind(k, kernel="rbf", eigen_solver=solver, random_state=random).fit(data(n_rows))
    assert ours.normal() == theirs.normal()


def test_a_matrix_that_is_not_symmetric_is_averaged():
    gram = rbf_kernel(data()) + 0.01 * data(40, 40)
    with pytest.warns(UserWarning, match="averaged") as caught:
        model = KernelPCA(2, kernel="precomputed").fit(gram)
    assert caught[0].filename == __file__
    built_in = decomposition.KernelPCA(2, kernel="precomputed")
    assert_allclose(model.eigenvectors_, built_in.fit((gram + gram.T) / 2).eigenvectors_, atol=1e-9)


def test_float32_may_have_slightly_negative_eigenvalues():
    X, settings = data().astype(np.float32), {"kernel": "sigmoid", "gamma": 0.003}
    expected = decomposition.KernelPCA(**settings).fit(X).eigenvalues_[:3]
    assert_allclose(KernelPCA(**settings).fit(X).eigenvalues_[:3], expected, rtol=1e-3)
    with pytest.raises(ValueError, match="significant negative"):
        KernelPCA(**settings).fit(X.astype(float))


def test_a_stored_matrix_is_diagonalised_when_the_iterations_run_out():
    assert_as_built_in(data(300, 60), data(5, 60), n_components=5, kernel="rbf", max_iter=1)


def test_the_streamed_solver_heeds_max_iter_and_tol(streamed):
    X, model = data(450, 9), KernelPCA(2, kernel="rbf", max_iter=4)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        model.fit(X)
    assert caught[0].filename == __file__
    exact = KernelPCA(2, kernel="rbf").fit(X).eigenvalues_
    assert_allclose(model.set_params(tol=0.1).fit(X).eigenvalues_, exact, rtol=0.02)


def test_a_few_components_of_many_rows_hold_no_gram_matrix():
    assert peak_bytes(KernelPCA(2, kernel="rbf").fit, data(8001, 1)) < 8 * 8001**2 / 10


@pytest.mark.parametrize("shape", [(60, 4), (60, 30), (20, 300)])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_origin_does_not_matter(shape, kernel):
    X = np.rint(64 * data(*shape)) / 64
    expected = decomposition.KernelPCA(2, kernel=kernel).fit_transform(X)
    assert_allclose(
        KernelPCA(2, kernel=kernel).fit(X + 1e8).transform(X + 1e8), expected, atol=1e-5
    )


@on_objects
def test_objects_and_their_gram_matrix(kind):
    kernel, X, _, queries = objects(kind)
    _, theirs = assert_as_built_in(
        kernel(X), kernel(queries, X), n_components=3, kernel="precomputed"
    )
    model = KernelPCA(3, kernel=kernel).fit(X)
    assert_allclose(model.transform(queries), theirs.transform(kernel(queries, X)), atol=1e-9)
    with pytest.raises(ValueError, match="no columns to go back to"):
        model.set_params(fit_inverse_transform=True).fit(X)


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_float32_goes_out_where_it_came_in(convert):
    X, model = convert(data().astype(np.float32)), KernelPCA(2, kernel="rbf")
    assert model.fit_transform(X).dtype == model.transform(X).dtype == np.float32


def test_rounding_is_no_component(streamed):
    X = data(450)
    assert len(KernelPCA().fit(np.ones((3000, 3))).eigenvalues_) == 0
    assert len(KernelPCA(kernel="precomputed").fit(np.float32(X @ X.T)).eigenvalues_) == 4
    # So wide a Gaussian is a constant plus 2·gamma times the linear kernel.
    nearly_flat = KernelPCA(2, kernel="rbf", gamma=1e-9, max_iter=20).fit(X)
    assert_allclose(nearly_flat.eigenvalues_, 2e-9 * KernelPCA(2).fit(X).eigenvalues_, rtol=1e-5)


def test_the_inverse_exists_only_where_it_was_learned():
    model = KernelPCA(2, fit_inverse_transform=True)
    with pytest.raises(NotFittedError):
        model.inverse_transform([[0, 0]])
    with pytest.raises(ValueError, match="has 2 components"):
        model.fit(data()).inverse_transform([[0, 0, 0]])
    model.set_params(fit_inverse_transform=False).fit(data())
    assert not hasattr(model, "inverse_transform")
    with pytest.raises(NotFittedError, match="fit_inverse_transform=True"):
        model.inverse_transform([[0, 0]])


def test_what_it_cannot_do_is_explained():
    with pytest.raises(ValueError, match="significant negative eigenvalues"):
        KernelPCA(kernel="sigmoid", gamma=2).fit(data())
    with pytest.raises(ValueError, match="Raise alpha"):
        KernelPCA(2, alpha=0, fit_inverse_transform=True).fit(data())
    with pytest.raises(ValueError, match="no component has any variance"):
        KernelPCA(fit_inverse_transform=True).fit(np.ones((5, 2)))
    with pytest.raises(ValueError, match="at most 30,000 rows"):
        KernelPCA(2, fit_inverse_transform=True).fit(data(30_001))
