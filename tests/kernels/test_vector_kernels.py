"""The kernels on vectors and their algebra, against their formulas."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_circles
from sklearn.metrics import pairwise
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcourse.exceptions import InvalidParameterError
from skcourse.kernels import (
    RBF,
    Bilinear,
    InverseMultiquadric,
    Linear,
    Normalized,
    Polynomial,
    Sigmoid,
)
from skcourse.svm import SVC

B = np.array([[2.0, 1, 0], [1, 2, 0], [0, 0, 0]])
FORMULAS = [
    (Linear(), lambda X, Z: X @ Z.T),
    (Polynomial(), pairwise.polynomial_kernel),
    (Polynomial(5, 0.5, 2), lambda X, Z: (0.5 * X @ Z.T + 2) ** 5),
    (Polynomial(0), lambda X, Z: np.ones((len(X), len(Z)))),
    (RBF(), pairwise.rbf_kernel),
    (RBF(2), lambda X, Z: np.exp(-2 * ((X[:, None] - Z) ** 2).sum(axis=2))),
    (InverseMultiquadric(3), lambda X, Z: (((X[:, None] - Z) ** 2).sum(axis=2) + 9) ** -0.5),
    (Bilinear(B), lambda X, Z: X @ B @ Z.T),
    (Linear() + RBF() + 2, lambda X, Z: X @ Z.T + pairwise.rbf_kernel(X, Z) + 2),
    (Linear() * RBF(), lambda X, Z: X @ Z.T * pairwise.rbf_kernel(X, Z)),
    (np.float64(3) * Linear() ** 3, lambda X, Z: 3 * (X @ Z.T) ** 3),
    (Normalized(Linear()), pairwise.cosine_similarity),
    (Sigmoid(), pairwise.sigmoid_kernel),
    (Sigmoid(0.2, -1), lambda X, Z: np.tanh(0.2 * X @ Z.T - 1)),
]
NAMES = [" ".join(repr(kernel).split())[:50] for kernel, _ in FORMULAS]


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("kernel", "formula"), FORMULAS, ids=NAMES)
def test_each_kernel_equals_its_formula(kernel, formula, convert):
    rng = np.random.default_rng(0)
    X, Z, weights = rng.normal(size=(40, 3)), rng.normal(size=(1100, 3)), rng.normal(size=1100)
    X[0] = 0
    kernel = pickle.loads(pickle.dumps(kernel))
    close = {"rtol": 1e-10, "atol": 1e-10}
    np.testing.assert_allclose(kernel(convert(X), convert(Z)), formula(X, Z), **close)
    np.testing.assert_allclose(kernel(convert(X)), formula(X, X), **close)
    np.testing.assert_allclose(kernel.diag(convert(X)), formula(X, X).diagonal(), **close)
    sums = kernel.weighted_sum(kernel.prepare(X), kernel.prepare(Z), weights)
    np.testing.assert_allclose(sums, formula(X, Z) @ weights, **close)


@pytest.mark.parametrize("kernel", [kernel for kernel, _ in FORMULAS], ids=NAMES)
def test_all_but_the_sigmoid_are_positive_semi_definite(kernel):
    eigenvalues = np.linalg.eigvalsh(kernel(np.random.default_rng(0).normal(size=(60, 3))))
    assert (eigenvalues[0] > -1e-12 * eigenvalues[-1]) != isinstance(kernel, Sigmoid)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: -1 * RBF(), "positive semi-definite"),
        (lambda: RBF() - Linear(), "positive semi-definite"),
        (lambda: RBF() + -1, "positive semi-definite"),
        (lambda: RBF() ** 0.5, "integer"),
        (lambda: RBF(-1)([[0]]), "gamma"),
        (lambda: Polynomial(coef0=-1)([[0]]), "coef0"),
        (lambda: InverseMultiquadric(0)([[0]]), "'c'"),
        (lambda: Bilinear([[1, 2], [2, 1]])([[0, 0]]), "negative eigenvalue"),
        (lambda: Bilinear([[1, 1], [0, 1]])([[0, 0]]), "symmetric"),
    ],
)
def test_what_is_no_kernel_is_refused(make, message):
    with pytest.raises(InvalidParameterError, match=message):
        make()


def test_nested_parameters_are_searchable():
    X, y = make_circles(200, noise=0.05, random_state=0)
    kernel = Linear() + RBF()
    pipeline = make_pipeline(StandardScaler(), SVC(kernel=kernel))
    search = GridSearchCV(pipeline, {"svc__kernel__k2__gamma": [1e-6, 1.0]}).fit(X, y)
    poor, good = search.cv_results_["mean_test_score"]
    assert poor < 0.7 < 0.9 < good
    assert kernel.k2.gamma is None


@pytest.mark.parametrize(
    "kernel", [RBF(0.3), InverseMultiquadric(), Polynomial(2, 0.5), Sigmoid(0.1)]
)
@pytest.mark.parametrize("n_queries", [1, 4, 30])
def test_empty_hashed_columns_change_nothing(kernel, n_queries):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(40, 9)) * (rng.random((40, 9)) < 0.3)
    narrow = sparse.csr_array(dense)
    hashed = sparse.csr_array((narrow.data, narrow.indices * 2**20, narrow.indptr), (40, 2**24))
    expected, weights = kernel(dense[:n_queries], dense), rng.normal(size=40)
    np.testing.assert_allclose(kernel(hashed[:n_queries], hashed), expected, atol=1e-12)
    sums = kernel.weighted_sum(hashed[:n_queries], hashed, weights)
    np.testing.assert_allclose(sums, expected @ weights, atol=1e-12)
