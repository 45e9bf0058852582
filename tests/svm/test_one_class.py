import numpy as np
import pytest
from scipy import sparse
from sklearn import svm

from skcourse import OneClassSVM, kernels

rng = np.random.default_rng(0)
X, QUERIES = rng.normal(2, 1, (150, 3)), rng.normal(2, 2, (40, 3))


@pytest.mark.parametrize("solver", ["auto", "smo", "qp"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("nu", [0.05, 0.5])
def test_it_finds_the_built_ins_optimum(solver, kernel, nu):
    settings = {"kernel": kernel, "nu": nu, "gamma": 0.3, "tol": 1e-7}
    weight = 1.0 + np.arange(len(X)) % 3
    ours = OneClassSVM(solver=solver, **settings).fit(X, sample_weight=weight)
    theirs = svm.OneClassSVM(**settings).fit(X, sample_weight=weight)
    for method in ("decision_function", "score_samples"):
        expected = getattr(theirs, method)(QUERIES)
        assert getattr(ours, method)(QUERIES) == pytest.approx(expected, rel=1e-3, abs=1e-3)
    assert ours.dual_coef_.sum() == pytest.approx(nu * weight.sum())


@pytest.mark.parametrize("nu", [0.1, 0.3, 0.9, 1])
def test_nu_lies_between_the_shares_of_outliers_and_of_support_vectors(nu):
    model = OneClassSVM(nu=nu, solver="qp").fit(X)
    assert np.mean(model.predict(X) == -1) <= nu <= len(model.support_) / len(X)
    assert np.mean(model.predict(X) == -1) > nu - 0.1


def test_sparse_rows_and_a_gram_matrix_give_the_same_region():
    expected = OneClassSVM(gamma=0.3, tol=1e-8).fit(X).decision_function(QUERIES)
    by_sparse = OneClassSVM(gamma=0.3, tol=1e-8).fit(sparse.csr_array(X))
    assert by_sparse.decision_function(sparse.csr_array(QUERIES)) == pytest.approx(
        expected, abs=1e-6
    )
    rbf = kernels.RBF(0.3)
    by_gram = OneClassSVM(kernel="precomputed", tol=1e-8).fit(rbf(X))
    assert by_gram.decision_function(rbf(QUERIES, X)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("nu", "draw", "shape"),
    [(1e-6, "uniform", (800, 3)), (0.01, "normal", (200, 20)), (0.3, "normal", (200, 20))],
)
def test_at_most_the_share_nu_is_outside(nu, draw, shape):
    X = getattr(np.random.default_rng(0), draw)(size=shape)
    model, exact = (OneClassSVM(nu=nu, solver=solver).fit(X) for solver in ("auto", "qp"))
    assert np.mean(model.predict(X) == -1) <= nu
    expected = exact.decision_function(X)
    np.testing.assert_allclose(
        model.decision_function(X), expected, atol=min(2 * model.tol, 0.01 * exact.offset_[0])
    )
