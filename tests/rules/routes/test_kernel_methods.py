"""Every route of the kernel methods, forced on the same degenerate tables, gives one model."""

from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import skcourse as sk
from skcourse.kernel_methods import _eigen, _kmeans, _pca, _perceptron, _ridge, _tikhonov
from skcourse.kernels import _expansion
from tests.rules.routes.tables import TABLES, labels, targets

on_tables = pytest.mark.parametrize("table", TABLES)
on_kernels = pytest.mark.parametrize("kernel", ["linear", "rbf"])


def spy(owner, name):
    return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def kept_sparse():
    """Such small tables would be made dense before any sparse route ran."""
    return patch.object(_expansion, "dense_if_cheaper", lambda X: X)


def problem(table, kernel):
    """X, the kernel's settings, and a Gram matrix by the plain formula, about the mean."""
    X = TABLES[table]
    gamma, centred = 0.5 / X.var(axis=0).sum(), X - X.mean(axis=0)
    gram = centred @ centred.T if kernel == "linear" else np.exp(-gamma * cdist(X, X) ** 2)
    return X, {"kernel": kernel, "gamma": gamma}, gram


def centre(gram):
    return gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean()


def assert_leading_components(scores, values, gram):
    """Any basis of a repeated eigenvalue's space is right, so test the equations themselves."""
    gram = centre(gram)
    expected = np.linalg.eigvalsh(gram)[::-1][: len(values)]
    size = expected[0]
    assert_allclose(values, expected, atol=1e-9 * size)
    assert_allclose(scores.T @ scores, np.diag(expected), atol=1e-7 * size)
    assert_allclose(gram @ scores, scores * expected, atol=1e-7 * size**1.5)


# Each route of KernelPCA: its name, whether a stored matrix may go to ARPACK, and the solver.
PCA_ROUTES = [
    ("gram", False, "by_lapack"),
    ("gram", True, "by_arpack"),
    ("arpack", False, "by_arpack"),
    ("lanczos", False, "by_block_lanczos"),
    ("triangle", False, "by_block_lanczos"),
]


def forced_pca(X, route, stored_arpack, solver, **settings):
    with (
        patch.object(_pca, "choose_route", return_value=route),
        patch.object(_eigen, "suits_arpack", return_value=stored_arpack),
        patch.object(_eigen, "_BAND", 7),
        spy(_eigen, solver) as ran,
    ):
        model = sk.KernelPCA(**settings).fit(X)
    assert ran.called
    return model


@on_tables
@on_kernels
@pytest.mark.parametrize("k", [2, 9])
@pytest.mark.parametrize("route", PCA_ROUTES, ids=str)
def test_kernel_pca_by_each_eigensolver(route, k, kernel, table):
    X, settings, gram = problem(table, kernel)
    # The Lanczos method needs room for a few blocks.
    model = forced_pca(X, *route, n_components=min(k, len(X) // 12), **settings)
    assert_leading_components(model.transform(X), model.eigenvalues_, gram)


@on_kernels
@pytest.mark.parametrize("route", PCA_ROUTES[1:], ids=str)
def test_equal_extremes_give_each_eigensolver_the_same_signs(route, kernel):
    X = TABLES["lattice"] * [11, 7, 5]
    first, other = (
        forced_pca(X, *way, n_components=3, kernel=kernel, gamma=0.05)
        for way in (PCA_ROUTES[0], route)
    )
    assert_allclose(other.eigenvectors_, first.eigenvectors_, atol=1e-7)


@on_tables
@pytest.mark.parametrize("k", [1, 2])
def test_kernel_pca_from_features(k, table):
    X, _, gram = problem(table, "linear")
    with (
        patch.object(_pca, "choose_route", return_value="features"),
        spy(sk.KernelPCA, "_from_features") as ran,
    ):
        model = sk.KernelPCA(k).fit(X)
    assert ran.called
    assert_leading_components(model.transform(X), model.eigenvalues_, gram)


@on_tables
@on_kernels
def test_kernel_pca_from_the_symmetric_product(kernel, table):
    X, settings, gram = problem(table, kernel)
    with patch.object(_pca, "_WIDE", 1), spy(_pca, "_inner_products") as ran:
        model = forced_pca(X, *PCA_ROUTES[0], n_components=3, **settings)
    assert ran.called == ((kernel, table) != ("rbf", "far"))  # there it would cancel
    assert_leading_components(model.transform(X), model.eigenvalues_, gram)


@on_tables
@on_kernels
@pytest.mark.parametrize("route", PCA_ROUTES, ids=str)
def test_kernel_pca_on_sparse_rows(route, kernel, table):
    X, settings, gram = problem(table, kernel)
    with kept_sparse():
        model = forced_pca(sparse.csr_array(X), *route, n_components=3, **settings)
        assert sparse.issparse(model.support_vectors_)
        scores = model.transform(sparse.csr_array(X))
    assert_leading_components(scores, model.eigenvalues_, gram)


@on_tables
@on_kernels
def test_mercer_features_are_the_principal_components(kernel, table):
    X, settings, gram = problem(table, kernel)
    model = sk.MercerFeatures(2, center=True, **settings).fit(X)
    assert_leading_components(model.transform(X), model.eigenvalues_, gram)


@on_tables
@on_kernels
def test_cca_from_rows_and_from_their_gram_matrix(kernel, table):
    X, settings, gram = problem(table, kernel)
    y, make = targets(X), partial(sk.KernelCCA, 1, y_kernel="linear", scale=False)
    direct, stored = make(**settings).fit(X, y), make(kernel="precomputed").fit(gram, y)
    assert_allclose(direct.correlations_, stored.correlations_, atol=1e-7)
    assert_allclose(direct.transform(X), stored.transform(gram), atol=1e-5)


def ridge_by_formula(gram, y, alpha):
    """The fitted values, and the leave-one-out errors, from the hat matrix."""
    values, vectors = np.linalg.eigh(centre(gram))
    values[values < 1e-13 * values[-1]] = 0.0
    hat = vectors * (values / (values + alpha)) @ vectors.T + 1 / len(y)
    return hat @ y, (y - hat @ y) / (1 - hat.diagonal())


@on_tables
@pytest.mark.parametrize("alpha", [1e-5, 1, 1e9])
@pytest.mark.parametrize(
    ("kernel", "route"),
    [("linear", "svd"), *((k, r) for k in ("linear", "rbf") for r in ("cholesky", "eigenvectors"))],
)
def test_kernel_ridge_by_each_factorisation(kernel, route, alpha, table):
    X, settings, gram = problem(table, kernel)
    y, maker = targets(X), _ridge.ByCholesky if route == "cholesky" else _ridge.ByEigenvectors
    with (
        patch.object(_ridge, "choose_route", return_value=route),
        spy(maker, "apply") as ran,
        spy(_ridge.RidgeProblem, "_weighted_gram") as built,
    ):
        model = sk.KernelTikhonovRegressor(alpha, **settings).fit(X, y)
    assert ran.called
    assert built.called == (route != "svd")
    fitted, left_out = ridge_by_formula(gram, y, alpha)
    assert_allclose(model.predict(X), fitted, atol=1e-6)
    assert_allclose(model.loo_residuals_, left_out, atol=1e-5)


@on_tables
@on_kernels
@pytest.mark.parametrize("alpha", [1e-3, 1, 1e9])
def test_kernel_ridge_with_every_row_a_landmark(alpha, kernel, table):
    X, settings, gram = problem(table, kernel)
    with spy(_tikhonov, "solve_nystrom") as ran:
        model = sk.KernelTikhonovRegressor(alpha, n_landmarks=200, **settings).fit(X, targets(X))
    assert ran.called
    assert_allclose(model.predict(X), ridge_by_formula(gram, targets(X), alpha)[0], atol=1e-4)


@on_tables
@on_kernels
@pytest.mark.parametrize("n_alphas", [3, 12])
def test_kernel_ridge_along_a_path(n_alphas, kernel, table):
    X, settings, gram = problem(table, kernel)
    y, candidates = targets(X), [{"alpha": alpha} for alpha in np.logspace(-5, 9, n_alphas)]
    with spy(_ridge.RidgeProblem, "diagonalise") as ran:
        path = dict(sk.KernelTikhonovRegressor(**settings)._fit_path(candidates, X, y, []))
    assert ran.called == (n_alphas == 12 and (kernel == "rbf" or table == "wide"))
    for position, candidate in enumerate(candidates):
        expected = ridge_by_formula(gram, y, candidate["alpha"])[0]
        assert_allclose(path[position].predict(X), expected, atol=1e-6)


@pytest.mark.parametrize("model", [sk.KernelTikhonovRegressor(kernel="linear"), sk.KernelPCA(2)])
def test_a_far_column_among_many_sparse_ones(model):
    near = np.column_stack([TABLES["wide"] > 1.5, np.arange(48) % 5])
    far, y = near + 1.7e9 * np.eye(151)[-1], targets(near)
    answer = getattr(model, "predict", None) or model.transform
    model.fit(near, y)
    expected = answer(near)
    with kept_sparse():
        model.fit(sparse.csr_array(far), y)
        assert_allclose(answer(sparse.csr_array(far)), expected, atol=1e-5)


@on_tables
@on_kernels
@pytest.mark.parametrize(
    "model",
    [
        sk.KernelTikhonovRegressor(),
        sk.KernelTikhonovRegressor(n_landmarks=200),
        sk.MercerFeatures(center=True),
        sk.KernelKMeans(3, n_init=2, random_state=0),
    ],
    ids=repr,
)
def test_sparse_and_dense_rows(model, kernel, table):
    X, settings, _ = problem(table, kernel)

    def answers(rows):
        model.set_params(**settings).fit(rows, targets(X))
        assert sparse.issparse(model.support_vectors_) == sparse.issparse(rows)
        if hasattr(model, "predict"):
            return model.predict(rows)
        return model.transform(rows) @ model.transform(rows).T

    with kept_sparse():
        assert_allclose(answers(sparse.csr_array(X)), answers(X), atol=1e-4)


@on_tables
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_perceptron_with_and_without_a_stored_matrix(n_classes, table):
    X, settings, _ = problem(table, "rbf")
    models = []
    for megabytes in (200, 1e-9):
        with spy(_perceptron.DualPerceptron, "_sweep_block") as by_blocks:
            model = sk.KernelPerceptronClassifier(
                cache_size=megabytes, max_iter=10, random_state=0, **settings
            )
            models.append(model.fit(X, labels(X, n_classes)))
        assert by_blocks.called == (megabytes < 1)
    assert_array_equal(models[0].mistakes_, models[1].mistakes_)


@on_tables
@on_kernels
def test_k_means_with_and_without_a_stored_matrix(kernel, table):
    X, settings, _ = problem(table, kernel)
    model = sk.KernelKMeans(4, n_init=3, random_state=0, **settings)
    computed, inertia = model.fit(X).labels_, model.inertia_

    def stored(kernel, rows, megabytes):
        lookup = _expansion.StoredKernel()
        return lookup, lookup.prepare(kernel.gram(rows, rows))

    with patch.object(_kmeans, "for_repeated_use", side_effect=stored) as ran:
        assert_array_equal(model.fit(X).labels_, computed)
    assert ran.called
    assert model.inertia_ == pytest.approx(inertia)
    assert_array_equal(model.predict(X), computed)
