"""The KKT conditions and the reported diagnostics, from their definitions, on random problems."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

from skcourse.kernels import RBF, InverseMultiquadric, Linear, Normalized, Polynomial
from skcourse.svm import SVC, SVR
from skcourse.svm._solvers import route

KERNELS = [RBF(), Linear(), Polynomial(2), InverseMultiquadric(), Normalized(Linear() + 1) * RBF()]
TOL = 1e-6


def random_problem(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([5, 40, 320]))
    X = rng.normal(size=(n, rng.integers(1, 6))).round(rng.integers(0, 3))  # some rows repeat
    signal = X[:, 0] + rng.normal(size=n) / 2
    weight = rng.choice([0.3, 1.0, 2.0], n)
    return X, signal, weight, KERNELS[seed % len(KERNELS)], 10 ** rng.uniform(-2, 2)


def coefficients(model, n):
    beta = np.zeros(n)
    beta[model.support_] = model.dual_coef_[0]
    return beta


def assert_diagnostics(model, beta, gram, slack, cost, reward):
    squared_norm = beta @ gram @ beta
    dual, primal = reward - squared_norm / 2, squared_norm / 2 + cost @ slack
    assert abs(beta.sum()) < 1e-9 * cost.sum()
    np.testing.assert_allclose(model.slack_, slack, atol=1e-7)
    assert 4 / model.margin_**2 == pytest.approx(squared_norm, rel=1e-6, abs=1e-8)
    assert model.dual_objective_ == pytest.approx(dual, rel=1e-8)
    assert model.duality_gap_ == pytest.approx(primal - dual, abs=1e-8 * cost.sum())
    assert 0 <= model.duality_gap_ <= 2 * TOL * cost.sum()


@pytest.mark.parametrize("solver", ["smo", "qp"])
@pytest.mark.parametrize("seed", range(20))
def test_classifier_meets_the_kkt_conditions(seed, solver):
    X, signal, weight, kernel, C = random_problem(seed)
    y = np.where(signal > np.median(signal), 1, -1)
    model = SVC(kernel=kernel, C=C, tol=TOL, solver=solver).fit(X, y, sample_weight=weight)
    beta, cost = coefficients(model, len(X)), C * weight
    alpha, margin = y * beta, y * (kernel(X) @ beta + model.intercept_)
    assert ((alpha >= 0) & (alpha <= cost * (1 + 1e-12))).all()
    assert (margin[alpha < cost * (1 - 1e-9)] >= 1 - 2 * TOL).all()
    assert (margin[alpha > 0] <= 1 + 2 * TOL).all()
    np.testing.assert_allclose(y * model.decision_function(X), margin, atol=1e-7)
    assert_diagnostics(model, beta, kernel(X), (1 - margin).clip(min=0), cost, alpha.sum())


@pytest.mark.parametrize("solver", ["smo", "qp"])
@pytest.mark.parametrize("seed", range(20))
def test_regressor_meets_the_kkt_conditions(seed, solver):
    X, y, weight, kernel, C = random_problem(seed)
    model = SVR(kernel=kernel, C=C, epsilon=0.2, tol=TOL, solver=solver)
    beta, cost = coefficients(model.fit(X, y, sample_weight=weight), len(X)), C * weight
    error = y - kernel(X) @ beta - model.intercept_
    assert (np.abs(beta) <= cost * (1 + 1e-12)).all()
    assert (np.abs(error[np.abs(beta) < cost * (1 - 1e-9)]) <= 0.2 + 2 * TOL).all()
    assert ((np.sign(beta) * error)[beta != 0] >= 0.2 - 2 * TOL).all()
    reward = y @ beta - 0.2 * np.abs(beta).sum()
    assert_diagnostics(model, beta, kernel(X), (np.abs(error) - 0.2).clip(min=0), cost, reward)


def test_each_pair_of_classes_reports_its_own_machine():
    X, y = load_iris(return_X_y=True)
    model = SVC(gamma=0.5, tol=1e-9).fit(X, y)
    for index, left_out in enumerate([2, 1, 0]):
        pair = SVC(gamma=0.5, tol=1e-9).fit(X[y != left_out], y[y != left_out])
        assert model.margin_[index] == pytest.approx(pair.margin_)
        assert model.dual_objective_[index] == pytest.approx(pair.dual_objective_)
        np.testing.assert_allclose(model.slack_[index, y != left_out], pair.slack_, atol=1e-7)
        assert not model.slack_[index, y == left_out].any()


@pytest.mark.parametrize("solver", ["smo", "qp"])
@pytest.mark.parametrize("estimator", [SVC, SVR])
def test_an_early_stop_warns_and_its_gap_brackets_the_optimum(estimator, solver):
    X, y = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) % 2
    with pytest.warns(ConvergenceWarning, match="max_iter=1") as caught:
        model = estimator(C=100, max_iter=1, solver=solver).fit(X, y)
    optimum = estimator(C=100, solver="qp").fit(X, y).dual_objective_
    assert caught[0].filename == __file__
    assert model.fit_status_ == 1
    assert model.dual_objective_ < optimum < model.dual_objective_ + model.duality_gap_


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "smo"),
        ({"kernel": "linear"}, "smo"),
        ({"kernel": "linear", "C": 1e6}, "qp"),
        ({"C": np.inf, "gamma": 5}, "qp"),
    ],
)
def test_auto_picks_the_better_solver(settings, expected):
    X, y = np.random.default_rng(0).normal(size=(600, 3)), np.arange(600) % 2
    assert SVC(**settings).fit(X, y).solver_ == expected


def test_only_the_pairs_on_which_smo_is_slow_go_to_the_qp():
    X, y = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) % 3
    X[y == 2] += 10
    model, exact = (SVC(kernel="linear", C=1e6, solver=s).fit(X, y) for s in ("auto", "qp"))
    assert model.n_iter_[0] == exact.n_iter_[0]
    assert (model.n_iter_[1:] != exact.n_iter_[1:]).all()
    np.testing.assert_allclose(model.dual_objective_, exact.dual_objective_, rtol=1e-5)


@pytest.mark.parametrize("C", [0.01, 100])
@pytest.mark.parametrize("estimator", [SVC, SVR])
def test_many_rows_of_few_columns_start_at_the_optimum(estimator, C):
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(2500, 6)) * np.logspace(-1, 1, 6), rng.uniform(0.5, 2, 2500)
    y = np.sign(X[:, 3] + rng.normal(size=2500)) if estimator is SVC else X[:, 3] ** 3
    model, exact = (
        estimator(kernel="linear", C=C, solver=solver).fit(X, y, weight)
        for solver in ("auto", "qp")
    )
    assert model.solver_ == "smo"
    assert model.n_iter_ < 200
    assert model.dual_objective_ == pytest.approx(exact.dual_objective_, rel=1e-6)


@pytest.mark.parametrize("distance", [0.3, 8])
def test_a_tall_linear_problem_on_many_columns_reaches_the_optimum_of_the_qp(distance):
    y = np.arange(2200) % 2
    X = np.random.default_rng(0).normal(size=(2200, 70)) + distance * y[:, None] / 4
    model, exact = (
        SVC(kernel="linear", solver=name, tol=1e-6).fit(X, y) for name in ("auto", "qp")
    )
    assert model.solver_ == "smo"
    np.testing.assert_allclose(model.decision_function(X), exact.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("kind", [SVC, SVR])
@pytest.mark.parametrize("n_columns", [2100, 30_000])
@pytest.mark.slow
def test_coordinate_descent_ends_at_the_qps_optimum_with_a_free_intercept(
    kind, n_columns, monkeypatch
):
    starts, start = [], route.coordinate_start
    monkeypatch.setattr(
        route, "coordinate_start", lambda *given: starts.append(start(*given)) or starts[-1]
    )
    rng = np.random.default_rng(0)
    X = sparse.csr_array(
        rng.random((700, n_columns)) * (rng.random((700, n_columns)) < 9 / n_columns)
    )
    y = X @ rng.normal(size=n_columns) + 30
    y = y > np.quantile(y, 0.8) if kind is SVC else y
    found, exact = (kind(kernel="linear", tol=TOL, solver=name).fit(X, y) for name in ("smo", "qp"))
    assert starts
    assert found.dual_objective_ == pytest.approx(exact.dual_objective_, rel=1e-8)
    assert found.intercept_ == pytest.approx(exact.intercept_, abs=1e-4)


@pytest.mark.parametrize("C", [0.05, 20])
@pytest.mark.slow
def test_the_qp_agrees_with_smo_where_most_variables_end_at_a_bound(C):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 4))
    y = X[:, 0] * X[:, 1] + rng.normal(size=900) / 3 > 0
    by_qp, by_smo = (SVC(C=C, tol=1e-9, solver=name).fit(X, y) for name in ("qp", "smo"))
    np.testing.assert_allclose(by_qp.decision_function(X), by_smo.decision_function(X), atol=1e-6)
