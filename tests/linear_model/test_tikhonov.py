from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge, RidgeClassifier

from skcourse.linear_model import TikhonovClassifier, TikhonovRegressor, _tikhonov_solvers


def problem(n_rows, n_columns, n_targets=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=n_columns)
    Y = X @ rng.normal(size=(n_columns, n_targets)) + rng.normal(size=(n_rows, n_targets))
    return X, Y, rng.uniform(0.2, 3, n_rows)


def by_stacking(X, Y, weight, gamma, fit_intercept=True):
    """The shortest w that minimises the weighted error plus ‖Γw‖², and its intercept."""
    x_mean, y_mean = (np.average(table, 0, weight) * fit_intercept for table in (X, Y))
    root = np.sqrt(weight)[:, None]
    A = np.vstack([root * (X - x_mean), gamma])
    B = np.vstack([root * (Y - y_mean), np.zeros((len(gamma), Y.shape[1]))])
    coef = np.linalg.lstsq(A, B, rcond=1e-12)[0]
    return coef.T, y_mean - x_mean @ coef


def exactly(X, y, alpha):
    """The normal equations, solved in rational numbers."""
    rational = np.vectorize(Fraction, otypes=[object])
    A, b = rational(X), rational(y)
    A = A - A.sum(axis=0) / len(A)
    system = np.column_stack([A.T @ A + rational(alpha * np.eye(A.shape[1])), A.T @ b])
    for k in range(len(system)):
        pivot = system[k] / system[k, k]
        system -= np.outer(system[:, k], pivot)
        system[k] = pivot
    return system[:, -1].astype(float)


def assert_model(model, expected, tolerance=1e-9):
    assert_allclose(model.coef_, expected[0], atol=tolerance)
    assert_allclose(model.intercept_, expected[1], atol=10 * tolerance)


@pytest.mark.parametrize("shape", [(50, 4), (3000, 30), (10, 25), (30, 300)])
@pytest.mark.parametrize("alpha", [0, 1e-9, 2.5])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_equals_stacked_least_squares(shape, alpha, fit_intercept):
    X, Y, weight = problem(*shape)
    model = TikhonovRegressor(alpha, fit_intercept=fit_intercept).fit(X, Y, weight)
    assert_model(model, by_stacking(X, Y, weight, alpha**0.5 * np.eye(shape[1]), fit_intercept))


@pytest.mark.parametrize("offset", [0, 0.02, 5])
def test_alpha_is_on_the_scale_of_ridge(offset):
    X, Y, _ = problem(3000, 30)
    X = X - X.mean(axis=0) + offset
    for y in (Y, Y[:, 0], Y[:, :1]):
        ours, theirs = TikhonovRegressor(70).fit(X, y), Ridge(70).fit(X, y)
        assert ours.predict(X).shape == y.shape
        assert_allclose(ours.coef_.ravel(), theirs.coef_.ravel(), atol=1e-12)
        assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-11)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 4}])
@pytest.mark.parametrize("n_rows", [130, 178])
def test_classifier_equals_ridge_classifier(class_weight, n_rows):
    X, y = (part[:n_rows] for part in load_wine(return_X_y=True))
    ours = TikhonovClassifier(3, class_weight=class_weight).fit(X, y)
    theirs = RidgeClassifier(3, class_weight=class_weight).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
    assert (ours.predict(X) == theirs.predict(X)).all()


@pytest.mark.parametrize("shape", [(40, 6), (20, 270)])
@pytest.mark.parametrize("kind", ["factors", "free column", "differences", "sparse differences"])
def test_penalties(shape, kind):
    X, Y, weight = problem(*shape)
    if "differences" in kind:
        gamma = np.diff(np.eye(shape[1]), axis=0)
        penalty = sparse.csr_matrix(gamma) if "sparse" in kind else gamma
    else:
        penalty = np.arange(shape[1]) + (kind == "factors")
        gamma = np.diag(penalty**0.5)
    model = TikhonovRegressor(4, penalty=penalty).fit(X, Y, weight)
    assert_model(model, by_stacking(X, Y, weight, 2 * gamma))


@pytest.mark.parametrize(
    "penalty", [[1, 2], [1, -1, 1], [1, np.inf, 1], np.ones((3, 4)), ["a", "b", "c"], "l2", 2.0]
)
def test_a_bad_penalty_is_explained(penalty):
    with pytest.raises(ValueError, match="penalty"):
        TikhonovRegressor(penalty=penalty).fit(*problem(9, 3))


def test_a_small_column_is_not_dropped():
    model = TikhonovRegressor(0).fit([[0, 0], [1e7, 0], [0, 1], [1e7, 1]], [0, 1, 1, 2])
    assert_allclose(model.coef_, [1e-7, 1], rtol=1e-14)


@pytest.mark.parametrize("degree", [3, 5, 7, 9, 11])
@pytest.mark.parametrize("alpha", [0, 1e-10])
def test_loses_digits_as_the_condition_number_and_not_its_square(degree, alpha):
    x = np.linspace(0, 1, 25)
    X, y = x[:, None] ** np.arange(1, degree + 1), np.exp(3 * x)
    expected = exactly(X, y, alpha)
    error = np.abs(TikhonovRegressor(alpha).fit(X, y).coef_ - expected).max()
    assert error < 1e-15 * np.linalg.cond(X) * np.abs(expected).max()


@pytest.mark.parametrize("unit", [1e-200, 1e-8, 1e8, 1e200])
def test_each_column_may_have_its_own_unit(unit):
    X, Y, _ = problem(30, 3)
    plain, scaled = (TikhonovRegressor(0).fit(X * [1, s, 1], Y) for s in (1, unit))
    assert_allclose(scaled.coef_ * [1, unit, 1], plain.coef_, rtol=1e-11)


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_dependent_columns_get_the_minimum_norm(unit):
    a, b, c = np.random.default_rng(0).normal(size=(3, 40))
    X = np.column_stack([a, unit * b, 2 * a, np.full(40, 0.1), c / unit])
    model = TikhonovRegressor(0).fit(X, 5 * a + b + c)
    assert_allclose(model.coef_ * [1, unit, 1, 1, 1 / unit], [1, 1, 2, 0, 1], atol=1e-10)


def test_columns_that_differ_only_by_rounding_are_dependent():
    celsius, noise = np.random.default_rng(0).normal(size=(2, 12))
    X = np.column_stack([celsius, celsius + 273.15, np.resize([0.3, 0.1 * 3], 12)])
    slope = np.polyfit(celsius, celsius + noise, 1)[0]
    for columns, expected in [([0, 1], [slope / 2] * 2), ([0, 2], [slope, 0])]:
        model = TikhonovRegressor(0).fit(X[:, columns], celsius + noise)
        assert_allclose(model.coef_, expected, atol=1e-10)


def test_alpha_zero_is_the_limit_of_small_alphas_under_any_penalty():
    X, Y, _ = problem(6, 10)
    for penalty in (np.arange(1, 11), np.diff(np.eye(10), axis=0)):
        at_zero, near = (TikhonovRegressor(a, penalty=penalty).fit(X, Y) for a in (0, 1e-9))
        assert_allclose(at_zero.coef_, near.coef_, atol=1e-7)


def thin(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.normal(2, 1, (n_rows, n_columns)))
    X.data[rng.random(X.nnz) > 0.03] = 0
    X.eliminate_zeros()
    return X, rng.normal(size=(n_rows, 2)), rng.uniform(0.5, 2, n_rows)


@pytest.mark.parametrize("shape", [(4000, 70), (300, 900), (250, 1100)])
@pytest.mark.parametrize("alpha", [0, 0.5])
def test_a_large_sparse_matrix_equals_its_dense_copy(shape, alpha):
    X, Y, weight = thin(*shape)
    model = TikhonovRegressor(alpha, penalty=1 + np.arange(shape[1]) % 3)
    dense = clone(model).fit(X.toarray(), Y, weight)
    assert_model(model.fit(X, Y, weight), (dense.coef_, dense.intercept_))


def test_a_sparse_matrix_may_have_a_column_far_from_the_origin():
    X, Y, weight = thin(4000, 70)
    X = sparse.hstack([X, 1e8 + Y[:, :1] ** 2, np.full((4000, 1), 0.1)]).tocsr()
    dense = TikhonovRegressor(0).fit(X.toarray(), Y, weight)
    assert_allclose(TikhonovRegressor(0).fit(X, Y, weight).coef_, dense.coef_, atol=1e-8)


def test_iteration_takes_a_full_penalty_and_warns_if_cut_short(monkeypatch):
    X, Y, weight = thin(250, 1100)
    gamma = sparse.eye_array(1100) - 0.5 * sparse.eye_array(1100, k=1)
    model = TikhonovRegressor(2, penalty=gamma).fit(X, Y, weight)
    errors = weight[:, None] * (Y - model.predict(X))
    assert_allclose(X.T @ errors, 2 * gamma.T @ (gamma @ model.coef_.T), atol=1e-9)
    monkeypatch.setattr(_tikhonov_solvers, "MOST_STEPS", 3)
    with pytest.warns(ConvergenceWarning, match="Raise alpha"):
        model.fit(X, Y)


def test_iteration_warns_where_it_overlooks_a_small_column():
    y = np.random.default_rng(0).normal(size=300)
    X = sparse.hstack([1e-20 * y[:, None], np.arange(300.0)[:, None], sparse.csr_array((300, 999))])
    with pytest.warns(ConvergenceWarning, match="scale the columns"):
        TikhonovRegressor(0).fit(X, y)


@pytest.mark.parametrize("estimator", [TikhonovRegressor(), TikhonovClassifier()])
@pytest.mark.parametrize("shape", [(60, 5), (8, 12), (20, 270)])
def test_the_path_equals_ordinary_fits(estimator, shape):
    X, _, weight = problem(*shape)
    X, y = X * np.logspace(-3, 3, shape[1]), np.arange(len(X)) % 3
    shared = [{}, {"fit_intercept": False}, {"penalty": np.arange(shape[1])}]
    candidates = [{"alpha": a, **rest} for a in (10, 0, 1e-6, 1e12) for rest in shared]
    candidates += [{}, {"alpha": -1}]
    found = dict(estimator._fit_path(candidates, X, y, [], sample_weight=weight))
    assert sorted(found) == list(range(len(candidates) - 1))
    assert not hasattr(estimator, "coef_")
    for position, model in found.items():
        expected = clone(estimator).set_params(**candidates[position]).fit(X, y, weight)
        assert (model.alpha, vars(model).keys()) == (expected.alpha, vars(expected).keys())
        assert_allclose(model.coef_ * X.std(0), expected.coef_ * X.std(0), atol=1e-7)
        assert_allclose(model.intercept_, expected.intercept_, atol=1e-7)
