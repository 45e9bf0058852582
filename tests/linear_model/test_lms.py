import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDRegressor

from skcourse.exceptions import DivergenceError
from skcourse.linear_model import LMSClassifier, LMSRegressor, TikhonovClassifier, TikhonovRegressor

PLAIN = {"standardize": False, "shuffle": False, "tol": None}


def problem(n_rows=50, n_columns=3, noise=0.5):
    rng = np.random.default_rng(0)
    X = rng.normal(0.5, 1, (n_rows, n_columns))
    return X, X @ rng.normal(size=(n_columns, 2)) + 3 + noise * rng.normal(size=(n_rows, 2))


def extended(X, Y, rates, size, alpha=0.0, momentum=0.0, nesterov=False):
    """What `textbook.lms` lacks: schedules, minibatches and momentum."""
    rows = np.column_stack([X, np.ones(len(X))])
    penalty = np.append(np.full(X.shape[1], alpha / len(X)), 0)[:, None]
    weights, velocity = np.zeros((2, rows.shape[1], Y.shape[1]))
    for rate in rates:
        for first in range(0, len(X), size):
            Z, T = rows[first : first + size], Y[first : first + size]
            at = weights + nesterov * momentum * velocity
            gradient = (Z.T @ (Z @ at - T) + len(Z) * penalty * at) / size
            velocity = momentum * velocity - rate * gradient
            weights = weights + velocity
    return (weights + nesterov * momentum * velocity).T


def weights_of(model):
    return np.column_stack([model.coef_, model.intercept_])


def gap(model, reference, X):
    """How far apart two models' predictions are, as a share of their spread."""
    return (
        np.sqrt(np.mean((model.predict(X) - reference.predict(X)) ** 2))
        / reference.predict(X).std()
    )


@pytest.mark.parametrize("size", [1, 8, "full"])
@pytest.mark.parametrize(("momentum", "nesterov"), [(0, False), (0.6, False), (0.6, True)])
def test_minibatches_and_momentum(size, momentum, nesterov):
    X, Y = problem()
    alpha = 0 if size == 1 and not momentum else 4
    model = LMSRegressor(alpha, batch_size=size, max_iter=4, **PLAIN)
    model.set_params(learning_rate_init=0.02, momentum=momentum, nesterovs_momentum=nesterov)
    expected = extended(X, Y, [0.02] * 4, 50 if size == "full" else size, alpha, momentum, nesterov)
    assert_allclose(weights_of(model.fit(X, Y)), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        ("constant", [1, 1, 1, 1]),
        ("linear", [1, 0.505, 0.01, 0.01]),
        ("invscaling", [1, 51**-0.3, 101**-0.3, 151**-0.3]),
    ],
)
def test_schedules(schedule, factors):
    X, Y = problem()
    model = LMSRegressor(batch_size=1, max_iter=4, learning_rate_init=0.02, **PLAIN)
    model.set_params(learning_rate=schedule, decay_epochs=2, power_t=0.3).fit(X, Y)
    assert_allclose(weights_of(model), extended(X, Y, 0.02 * np.array(factors), 1), atol=1e-12)


def test_online_steps_equal_those_of_sgd_regressor():
    X, Y = problem()
    shared = {"learning_rate": "constant", "max_iter": 3, "shuffle": False, "tol": None}
    ours = LMSRegressor(batch_size=1, learning_rate_init=0.03, standardize=False, **shared)
    theirs = SGDRegressor(penalty=None, eta0=0.03, **shared)
    assert_allclose(ours.fit(X, Y[:, 0]).predict(X), theirs.fit(X, Y[:, 0]).predict(X))


@pytest.mark.parametrize(("size", "tolerance"), [("auto", 1e-6), (1, 5e-3), (16, 5e-3)])
@pytest.mark.parametrize("alpha", [0, 30])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
def test_reaches_the_closed_form(size, tolerance, alpha, fit_intercept, standardize):
    (X, Y), weight = problem(100), np.resize([0.5, 2, 0, 1], 100)
    exact = TikhonovRegressor(alpha, fit_intercept=fit_intercept).fit(X, Y, weight)
    model = LMSRegressor(alpha, fit_intercept=fit_intercept, standardize=standardize)
    model.set_params(batch_size=size, random_state=0).fit(X, Y, weight)
    assert gap(model, exact, X) < tolerance
    assert fit_intercept or not model.intercept_.any()


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_the_classifier_reaches_the_closed_form_on_unscaled_data(load):
    X, y = load(return_X_y=True)
    ours, exact = (
        cls(0.1, class_weight="balanced").fit(X, y) for cls in (LMSClassifier, TikhonovClassifier)
    )
    assert_allclose(ours.decision_function(X), exact.decision_function(X), atol=1e-4)


def test_online_descent_converges_on_correlated_columns():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    model = LMSRegressor(batch_size=1, random_state=0).fit(X, y)
    assert gap(model, TikhonovRegressor(0).fit(X, y), X) < 0.03


@pytest.mark.parametrize("size", ["auto", 1, 2])
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-8, 0), (1e8, 0), (1, 1e9)])
def test_defaults_find_the_slope_in_any_unit(size, unit, offset):
    X = np.array([[100.0], [200], [300], [400]]) * unit + offset
    model = LMSRegressor(batch_size=size, random_state=0).fit(X, 2 * X[:, 0])
    assert model.coef_[0] == pytest.approx(2, rel=1e-7 if size == "auto" else 2e-3)


@pytest.mark.parametrize("n_columns", [3, 40, 80])
def test_the_safe_batch_step_is_the_inverse_curvature(n_columns):
    X, Y = problem(50, n_columns)
    rows = np.column_stack([X, np.ones(50)])
    model = LMSRegressor(momentum=0, max_iter=30, **PLAIN).fit(X, Y)
    largest = np.linalg.eigvalsh(rows.T @ rows / 50)[-1]
    assert model.learning_rate_init_ == pytest.approx(1 / largest, rel=0.05)
    assert (np.diff(model.loss_curve_) < 0).all()
    model.set_params(learning_rate_init=1.9 / largest, max_iter=300).fit(X, Y)
    with pytest.raises(DivergenceError, match="Lower learning_rate_init"):
        model.set_params(learning_rate_init=2.1 / largest).fit(X, Y)


@pytest.mark.parametrize("size", [1, 2])
def test_a_large_online_step_raises_and_leaves_no_model(size):
    model = LMSRegressor(batch_size=size, learning_rate_init=0.01, standardize=False)
    with pytest.raises(DivergenceError):
        model.fit([[100], [200], [300], [400]], [200, 400, 600, 800])
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("size", [1, 20])
def test_the_safe_step_survives_sorted_categories_and_outliers(size):
    category = np.arange(600) // 20
    X = np.column_stack([np.eye(30)[category], np.random.default_rng(0).standard_cauchy(600)])
    y = np.sin(category)
    model = LMSRegressor(batch_size=size, shuffle=False, max_iter=40, tol=None).fit(X, y)
    assert model.score(X, y) > 0.99


@pytest.mark.parametrize("size", ["full", 1])
@pytest.mark.parametrize("n_columns", [3, 60])
def test_the_curves_hold_the_loss_and_the_error(size, n_columns):
    (X, Y), weight = problem(50, n_columns), np.linspace(0.5, 2, 50)
    model = LMSRegressor(7, batch_size=size, max_iter=3, tol=None).fit(X, Y, weight)
    error = np.average(((Y - model.predict(X)) ** 2).sum(axis=1), weights=weight) / 2
    assert len(model.loss_curve_) == len(model.error_curve_) == model.n_iter_ == 3
    assert model.error_curve_[-1] == pytest.approx(error)
    assert model.loss_ == pytest.approx(error + 7 * (model.coef_**2).sum() / 2 / weight.sum())


def test_each_stopping_rule_stops_as_soon_as_it_is_met():
    X, Y = problem(noise=0.01)

    def fit(**rule):
        return LMSRegressor(momentum=0, standardize=False, **rule).fit(X, Y)

    def worst(model):
        return ((Y - model.predict(X)) ** 2).sum(axis=1).max() / 2

    model = fit(error_tol=0.05)
    assert model.error_curve_[-1] <= 0.05 < model.error_curve_[-2]
    model = fit(pattern_tol=0.05)
    assert worst(model) <= 0.05 < worst(fit(tol=None, max_iter=model.n_iter_ - 1))
    assert model.stop_reason_ == "goal"
    model = fit(relative_tol=0.01, n_iter_no_change=2)
    is_still = -np.diff(model.loss_curve_) / model.loss_curve_[:-1] <= 0.01
    assert (model.stop_reason_, is_still[-3:].tolist()) == ("relative_tol", [False, True, True])


def test_warns_short_of_the_minimum():
    X, Y = problem()
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        LMSRegressor(max_iter=2).fit(X, Y)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        LMSRegressor(max_iter=100, error_tol=1e-9).fit(X, Y)
    model = LMSRegressor(batch_size=1, learning_rate="constant", random_state=0)
    with pytest.warns(ConvergenceWarning, match="adaptive"):
        assert model.fit(X, Y).stop_reason_ == "stall"
    assert model.set_params(learning_rate="adaptive").fit(X, Y).stop_reason_ == "tol"


@pytest.mark.parametrize(("size", "tolerance"), [("full", 1e-6), (1, 0.02), (32, 0.02)])
@pytest.mark.parametrize("alpha", [0, 100])
def test_a_large_sparse_matrix_reaches_the_closed_form(size, tolerance, alpha):
    X, Y = problem(3000, 100)
    X = sparse.csr_array(X * (X > 2.5))
    model = LMSRegressor(alpha, batch_size=size, random_state=0).fit(X, Y)
    assert gap(model, TikhonovRegressor(alpha).fit(X, Y), X) < tolerance


def test_online_descent_converges_on_word_counts():
    rng = np.random.default_rng(0)
    rows, words = np.arange(1000).repeat(20), (3000 * rng.random(20_000) ** 4).astype(int)
    X = sparse.csr_array((np.ones(20_000), (rows, words)), (1000, 3000))
    y = X @ rng.normal(size=3000)
    model = LMSRegressor(30, batch_size=1, random_state=0).fit(X, y)
    assert gap(model, TikhonovRegressor(30).fit(X, y), X) < 0.02


def test_a_warm_start_goes_on_from_the_coefficients():
    X, Y = problem()
    model = LMSRegressor(momentum=0, max_iter=2, tol=None, warm_start=True).fit(X, Y).fit(X, Y)
    assert_allclose(model.coef_, LMSRegressor(momentum=0, max_iter=4, tol=None).fit(X, Y).coef_)
    with pytest.raises(ValueError, match="warm_start=False"):
        model.fit(X[:, :2], Y)


@pytest.mark.parametrize("size", [1, 8, "full"])
def test_partial_fit_is_one_epoch_of_fit_even_across_pickling(size):
    X, Y = problem()
    options = {"batch_size": size, "momentum": 0.5, "learning_rate": "linear", "decay_epochs": 4}
    whole = LMSRegressor(max_iter=3, shuffle=False, tol=None, **options).fit(X, Y)
    stepped = LMSRegressor(shuffle=False, **options)
    for _ in range(3):
        stepped = pickle.loads(pickle.dumps(stepped.partial_fit(X, Y)))
    assert_allclose(weights_of(stepped), weights_of(whole))
    assert_allclose(stepped.loss_curve_, whole.loss_curve_)


@pytest.mark.parametrize(("n_rows", "chunk"), [(200, 1), (6000, 100), (6000, 6000)])
@pytest.mark.parametrize("alpha", [0, 200])
def test_one_pass_over_a_stream_comes_near_the_closed_form(n_rows, chunk, alpha):
    X, Y = problem(n_rows)
    X, model = X * [1e3, 1, 1e-3] + [0, 1e6, 0], LMSRegressor(alpha, random_state=0)
    for first in range(0, n_rows, chunk):
        model.partial_fit(X[first : first + chunk], Y[first : first + chunk])
    assert gap(model, TikhonovRegressor(alpha).fit(X, Y), X) < (0.3 if chunk == 1 else 0.15)


def test_a_stream_may_show_one_class_at_a_time():
    X, y = load_wine(return_X_y=True)
    names, model = np.array(["c", "a", "b"]), LMSClassifier(random_state=0)
    for row in np.random.default_rng(0).permutation(len(X)):
        model.partial_fit(X[[row]], names[y[[row]]], classes=names)
    assert model.score(X, names[y]) > 0.95


def test_partial_fit_explains_bad_calls_and_loses_nothing():
    X, y = load_wine(return_X_y=True)
    with pytest.raises(ValueError, match="first call"):
        LMSClassifier().partial_fit(X, y)
    with pytest.raises(ValueError, match="compute_class_weight"):
        LMSClassifier(class_weight="balanced").partial_fit(X, y, [0, 1, 2])
    model, untouched = (LMSClassifier(random_state=0).partial_fit(X, y, [0, 1, 2]) for _ in "ab")
    with pytest.raises(ValueError, match=r"y holds \[3\]"):
        model.partial_fit(X, y + 1)
    with pytest.raises(ValueError, match="the model has"):
        model.partial_fit(X, y, [0, 1, 2, 3])
    with pytest.raises(DivergenceError):
        model.set_params(learning_rate_init=1e6).partial_fit(X, y)
    model.set_params(learning_rate_init="auto")
    assert_array_equal(model.partial_fit(X, y).coef_, untouched.partial_fit(X, y).coef_)
    with pytest.raises(ValueError, match="2 outputs"):
        LMSRegressor().partial_fit(X, X[:, :2]).partial_fit(X, y)
