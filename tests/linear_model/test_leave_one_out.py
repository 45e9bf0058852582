import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import RidgeCV

from skcourse.linear_model import TikhonovRegressor, TikhonovRegressorCV


def problem(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(1, 1, (n_rows, n_columns))
    return X, X[:, :2] + rng.normal(size=(n_rows, 2)) * [0.1, 30]


def by_refitting(X, Y, weight, alphas, **parameters):
    """Each row's squared error under a model fitted without it and its copies."""
    squares = np.zeros((*Y.shape, len(alphas)))
    for column, alpha in enumerate(alphas):
        for row in np.flatnonzero(weight):
            rest = weight * ((X[row] != X).any(axis=1) | (Y[row] != Y).any(axis=1))
            model = TikhonovRegressor(alpha, **parameters).fit(X, Y, rest)
            squares[row, :, column] = (Y[row] - model.predict(X[[row]])[0]) ** 2
    return squares


def assert_exact(X, Y, alphas, weight=None, tolerance=1e-7, **parameters):
    weight = np.ones(len(X)) if weight is None else weight
    model = TikhonovRegressorCV(alphas, store_cv_results=True, **parameters).fit(X, Y, weight)
    squares = by_refitting(X, Y, weight, alphas, **parameters)
    assert_allclose(model.cv_results_, squares, rtol=tolerance, atol=1e-12)
    assert_allclose(model.mse_path_, np.average(squares, 0, weight), rtol=tolerance)
    assert -model.best_score_ == pytest.approx(model.mse_path_.mean(axis=0).min())
    refitted = TikhonovRegressor(model.alpha_, **parameters).fit(X, Y, weight)
    assert_allclose(model.predict(X), refitted.predict(X), rtol=tolerance)


@pytest.mark.parametrize("shape", [(14, 3), (8, 12), (8, 270)])
@pytest.mark.parametrize("alphas", [(5, 0, 1e-12, 1e13), (1e-9, 0.1), (0.5, 20)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_equals_refitting(shape, alphas, fit_intercept):
    assert_exact(*problem(*shape), alphas, fit_intercept=fit_intercept)


@pytest.mark.parametrize("shape", [(14, 3), (8, 12), (8, 270)])
def test_equals_refitting_with_weights_and_penalties(shape):
    weight = np.resize([1, 0.3, 0, 2, 1.5], shape[0])
    for penalty in (None, np.arange(1, shape[1] + 1), np.diff(np.eye(shape[1]), axis=0))[
        : 2 if shape[1] > 100 else 3
    ]:
        assert_exact(*problem(*shape), (0, 2), weight, penalty=penalty)


@pytest.mark.parametrize("alphas", [(0, 1e-9, 1), (1e-6, 1)])
@pytest.mark.parametrize("kind", ["outlier", "lone category", "repeated column", "repeated row"])
def test_is_exact_where_a_row_fits_itself(kind, alphas):
    X, Y = problem(8, 270) if kind == "repeated row" else problem(12, 3)
    if kind == "outlier":
        X[0, 0] = 1e7
    elif kind == "lone category":
        X[:, 2] = np.arange(12) == 4
    elif kind == "repeated column":
        X[:, 2] = X[:, 1]
    else:
        X[1] = X[0]
    assert_exact(X, Y, alphas, tolerance=1e-5)


@pytest.mark.parametrize("shape", [(14, 3), (8, 12), (8, 270)])
def test_copies_are_left_out_together(shape):
    X, Y = problem(*shape)
    X[3], Y[4], Y[5, 0] = X[0], Y[0], Y[1, 0]  # these only resemble another row
    rows = np.resize(np.arange(len(X)), len(X) + 11)
    assert_exact(X[rows], Y[rows], (0.01, 2), np.resize([1, 0.3, 0, 2, 1.5], len(rows)))


@pytest.mark.parametrize("kind", ["weights", "duplicates", "sparse duplicates", "bootstrap"])
def test_copies_do_not_make_alpha_collapse_on_noise(kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 95)), rng.normal(size=100)
    rows = rng.integers(0, 100, 100) if kind == "bootstrap" else np.arange(200) % 100
    model = TikhonovRegressorCV(np.logspace(-2, 3, 6))
    weighted = clone(model).fit(X, y, np.bincount(rows, minlength=100))
    assert weighted.alpha_ >= 10
    if kind != "weights":
        model.fit(sparse.csr_array(X[rows]) if "sparse" in kind else X[rows], y[rows])
        assert_allclose(model.mse_path_, weighted.mse_path_)


def test_copies_of_one_row_are_refused():
    with pytest.raises(ValueError, match="2 different rows"):
        TikhonovRegressorCV().fit([[1], [1]], [2, 2])


@pytest.mark.parametrize("per_target", [False, True])
def test_agrees_with_ridge_cv(per_target):
    (X, Y), alphas = problem(5000, 20), np.logspace(-1, 5, 7)
    options = {"alpha_per_target": per_target, "store_cv_results": True}
    ours, theirs = (cls(alphas, **options).fit(X, Y) for cls in (TikhonovRegressorCV, RidgeCV))
    assert np.size(ours.alpha_) == len(np.unique(ours.alpha_)) == 1 + per_target
    for name in ("alpha_", "best_score_", "coef_", "intercept_", "cv_results_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-7, 1e-10, err_msg=name)


@pytest.mark.parametrize("shape", [(4000, 70), (150, 2000)])
def test_a_large_sparse_matrix_equals_its_dense_copy(shape):
    X, Y = problem(*shape)
    X[X < 3] = 0
    dense, thin = (TikhonovRegressorCV().fit(form(X), Y) for form in (np.array, sparse.csr_array))
    assert_allclose(thin.mse_path_, dense.mse_path_, rtol=1e-9)
    assert_allclose(thin.coef_, dense.coef_, atol=1e-9)


def test_a_tie_goes_to_the_largest_alpha():
    assert TikhonovRegressorCV([1, 9, 0]).fit(np.ones((4, 1)), [1, 2, 3, 4]).alpha_ == 9


def test_refitting_drops_results_that_are_no_longer_asked_for():
    X, Y = problem(14, 3)
    model = TikhonovRegressorCV(store_cv_results=True).fit(X, Y[:, 0])
    assert (model.cv_results_.shape, model.mse_path_.shape) == ((14, 3), (3,))
    assert not hasattr(model.set_params(store_cv_results=False).fit(X, Y), "cv_results_")


@pytest.mark.parametrize("alphas", [[], [1, -1], [[1, 2]], [np.nan], "auto", None])
def test_bad_alphas_are_named(alphas):
    with pytest.raises(ValueError, match="alphas"):
        TikhonovRegressorCV(alphas).fit(*problem(14, 3))
