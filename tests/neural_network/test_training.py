"""Each option of training, against its textbook formula."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

from skcourse.neural_network import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*reached max_iter")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3))
Y = X @ [1.0, -2.0, 0.5] + 3 + 0.1 * RNG.normal(size=40)
AUGMENTED = np.column_stack([X, np.ones(40)])
IRIS, SPECIES = scale(load_iris().data), load_iris().target
XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], np.array([0, 1, 1, 0])


def linear(**settings):
    """A network with no hidden layer, whose gradient takes one line."""
    fixed = {
        "hidden_layer_sizes": (),
        "solver": "sgd",
        "alpha": 0,
        "momentum": 0,
        "init": "uniform",
    }
    fixed |= {"shuffle": False, "random_state": 0, "n_iter_no_change": np.inf}
    return MLPRegressor(**fixed | settings)


def first_weights():
    return np.random.RandomState(0).uniform(-0.7, 0.7, 4)


def weights_of(model):
    return np.append(model.coefs_[0], model.intercepts_[0])


def gradient(w, rows=slice(None)):
    return AUGMENTED[rows].T @ (AUGMENTED[rows] @ w - Y[rows]) / len(Y[rows])


@pytest.mark.parametrize("nesterov", [False, True])
def test_momentum(nesterov):
    w, step = first_weights(), 0.0
    for _ in range(6):
        step = 0.8 * step - 0.1 * gradient(w + 0.8 * step if nesterov else w)
        w = w + step
    model = linear(momentum=0.8, nesterovs_momentum=nesterov, learning_rate_init=0.1, max_iter=6)
    np.testing.assert_allclose(weights_of(model.fit(X, Y)), w + 0.8 * step if nesterov else w)


@pytest.mark.parametrize(("batch_size", "size"), [(1, 1), (16, 16), ("full", 40)])
def test_linear_decay_and_weight_decay(batch_size, size):
    w = first_weights()
    for rate in [0.1, 0.067, 0.034, 0.001, 0.001]:
        for start in range(0, 40, size):
            rows = slice(start, start + size)
            decay = 2 * 0.02 * len(Y[rows]) / 40 * w * [1, 1, 1, 0]
            w = w - rate * gradient(w, rows) - decay
    schedule = {"learning_rate": "linear", "learning_rate_init": 0.1, "decay_epochs": 3}
    model = linear(**schedule, batch_size=batch_size, weight_decay=0.02, max_iter=5).fit(X, Y)
    np.testing.assert_allclose(weights_of(model), w)


def test_adam_follows_the_linear_schedule():
    model = linear(solver="adam", learning_rate="linear", decay_epochs=1, max_iter=2).fit(X, Y)
    np.testing.assert_allclose(np.abs(weights_of(model) - first_weights()), 0.00101, rtol=1e-4)


@pytest.mark.parametrize("batch_size", [10, "full"])
def test_loss_and_error_are_reported_apart(batch_size):
    w, size = first_weights(), 40 if batch_size == "full" else batch_size
    model = linear(alpha=0.5, weight_decay=1e-9, learning_rate_init=1e-14, batch_size=batch_size)
    model.set_params(max_iter=1).fit(X, Y)
    assert model.error_curve_ == pytest.approx([0.5 * np.mean((AUGMENTED @ w - Y) ** 2)])
    assert model.score_curve_ == pytest.approx([model.score(X, Y)])
    assert model.loss_ - model.error_curve_[0] == pytest.approx(0.25 / size * w[:3] @ w[:3])
    model.set_params(alpha=0, weight_decay=1e-5).fit(X, Y)
    assert model.loss_ - model.error_curve_[0] == pytest.approx(1e-5 * w[:3] @ w[:3], rel=1e-4)


def test_rprop():
    w, steps, last = first_weights(), np.full(4, 0.3), np.zeros(4)
    for _ in range(15):
        sign = np.sign(gradient(w))
        steps *= np.select([sign * last > 0, sign * last < 0], [1.2, 0.5], 1.0)
        last = np.where(sign * last < 0, 0.0, sign)
        w = w - last * steps
    model = linear(solver="rprop", learning_rate_init=0.3, max_iter=15).fit(X, Y)
    np.testing.assert_allclose(weights_of(model), w)


@pytest.mark.parametrize("solver", ["lbfgs", "cg", "rprop"])
def test_whole_set_solvers_reach_ridge_with_several_outputs(solver):
    targets = np.column_stack([Y, X[:, 0] ** 2])
    model = linear(solver=solver, alpha=2.0, weight_decay=0.05, tol=1e-7).fit(X, targets)
    exact = Ridge(alpha=2.0 + 2 * 0.05 * 40).fit(X, targets)
    np.testing.assert_allclose(model.predict(X), exact.predict(X), atol=1e-3)


@pytest.mark.parametrize("solver", ["lbfgs", "cg", "rprop"])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_whole_set_solvers_learn_iris(solver, activation):
    model = MLPClassifier(6, activation, solver=solver, error_tol=0.06, random_state=0)
    assert model.fit(IRIS, SPECIES).score(IRIS, SPECIES) > 0.96
    assert len(model.loss_curve_) == model.n_iter_ < 200


@pytest.mark.parametrize(
    ("init", "bounds"),
    [
        ("uniform", [0.3, 0.3, 0.3]),
        ("fan_in", [0.6 / 3, 0.6 / 90, 0.3]),
        ("glorot", np.sqrt([2 / 93, 6 / 170, 6 / 81])),
    ],
)
def test_the_first_weights_fill_their_range(init, bounds):
    layers = {"hidden_layer_sizes": (90, 80), "activation": ("logistic", "relu")}
    model = linear(**layers, init=init, init_range=0.3, learning_rate_init=1e-30, max_iter=1)
    for coefs, bound in zip(model.fit(X, Y).coefs_, bounds, strict=True):
        assert -bound <= coefs.min() < -0.85 * bound < 0.85 * bound < coefs.max() <= bound


@pytest.mark.parametrize("solver", ["sgd", "adam", "rprop", "lbfgs", "cg"])
def test_goals_hold_for_the_weights_returned(solver):
    settings = {"solver": solver, "learning_rate_init": 0.1, "max_iter": 5000, "random_state": 0}
    model = MLPClassifier(5, "tanh", loss="squared_error", batch_size=2, alpha=0, **settings)
    for name, summary in [("error_tol", np.mean), ("pattern_tol", np.max)]:
        fitted = clone(model).set_params(**{name: 1e-3}).fit(*XOR)
        assert summary(0.5 * (fitted.predict_proba(XOR[0])[:, 1] - XOR[1]) ** 2) <= 1e-3
        assert fitted.n_iter_ < 5000
        assert fitted.error_curve_[-3] > 2e-4


@pytest.mark.parametrize("solver", ["sgd", "lbfgs", "cg"])
def test_a_goal_out_of_reach_is_never_passed_over_in_silence(solver):
    model = linear(solver=solver, learning_rate_init=0.1, n_iter_no_change=2, error_tol=1e-9)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, Y)


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_relative_change_stops_at_the_first_still_stretch(unit):
    model = linear(learning_rate_init=0.1, relative_tol=1e-3, n_iter_no_change=3, max_iter=999)
    curve = np.array(model.fit(X, unit * Y).loss_curve_)
    is_still = np.abs(np.diff(curve)) <= 1e-3 * curve[:-1]
    assert is_still.tolist() == [False] * (len(is_still) - 3) + [True] * 3


@pytest.mark.parametrize("solver", ["lbfgs", "cg"])
def test_max_fun(solver):
    with pytest.warns(ConvergenceWarning, match="max_fun=5"):
        model = MLPClassifier(5, solver=solver, max_fun=5, random_state=0).fit(IRIS, SPECIES)
    assert model.n_iter_ <= 5


@pytest.mark.parametrize("solver", ["adam", "sgd", "rprop", "lbfgs", "cg"])
def test_early_stopping_restores_the_best_weights(solver):
    rows = np.random.default_rng(1).normal(size=(120, 5))
    y = rows[:, 0] + rows[:, 4] > 0
    rows, weight = rows[:, :4], np.linspace(1, 2, 60)
    model = MLPClassifier(20, solver=solver, learning_rate_init=0.05, early_stopping=True)
    model.set_params(random_state=0).fit(
        rows[:60], y[:60], X_val=rows[60:], y_val=y[60:], sample_weight_val=weight
    )
    curve = model.validation_loss_curve_
    assert np.argmin(curve) == model.best_epoch_ < model.n_iter_ - 1 < 199
    chances = model.predict_proba(rows[60:])
    assert log_loss(y[60:], chances, sample_weight=weight) == pytest.approx(min(curve))
    assert model.score(rows[60:], y[60:], weight) == pytest.approx(model.best_validation_score_)
    assert model.t_ == 60 * model.n_iter_


def test_validation_rows_alone_only_add_curves():
    model = linear(learning_rate_init=0.1, max_iter=7)
    watched = clone(model).fit(X[:30], Y[:30], X_val=X[30:], y_val=Y[30:])
    np.testing.assert_array_equal(watched.predict(X), model.fit(X[:30], Y[:30]).predict(X))
    assert model.validation_scores_ is model.validation_loss_curve_ is None
    assert len(watched.validation_loss_curve_) == 7
    assert watched.validation_scores_[-1] == pytest.approx(model.score(X[30:], Y[30:]))


@pytest.mark.parametrize("y", [SPECIES, SPECIES == 1, np.eye(3, dtype=int)[SPECIES]])
@pytest.mark.parametrize("output", ["auto", "tanh"])
def test_the_score_curve_is_the_accuracy_before_each_batch_step(y, output):
    model = MLPClassifier(5, output_activation=output, learning_rate_init=0.05, random_state=0)
    shorter = clone(model).set_params(max_iter=9).fit(IRIS, y)
    curve = model.set_params(max_iter=10).fit(IRIS, y).score_curve_
    assert curve[-1] == pytest.approx(shorter.score(IRIS, y))


@pytest.mark.parametrize("output", ["logistic", "tanh"])
@pytest.mark.parametrize("loss", ["log_loss", "squared_error"])
def test_each_kind_of_output_estimates_the_frequencies(output, loss):
    settings = {"loss": loss, "output_activation": output, "logistic_slope": 3, "random_state": 0}
    for y in ([0, 1, 1, 1], [0, 1, 2, 2]):
        model = MLPClassifier((), solver="lbfgs", tol=1e-8, **settings).fit(np.zeros((4, 1)), y)
        np.testing.assert_allclose(model.predict_proba([[0]])[0], np.bincount(y) / 4, atol=1e-3)
    settings |= {"loss": "squared_error", "hidden_layer_sizes": (), "solver": "lbfgs", "tol": 1e-8}
    assert MLPRegressor(**settings).fit([[0], [0]], [0.1, 0.5]).predict([[0]]) == pytest.approx(
        0.3, abs=1e-3
    )


def test_stochastic_units_learn_and_predict_without_noise():
    model = MLPClassifier(20, "stochastic", learning_rate_init=0.05, batch_size=30, random_state=0)
    chances = model.fit(IRIS, SPECIES).predict_proba(IRIS)
    assert model.score(IRIS, SPECIES) > 0.93
    np.testing.assert_array_equal(model.predict_proba(IRIS), chances)
    np.testing.assert_array_equal(clone(model).fit(IRIS, SPECIES).predict_proba(IRIS), chances)
    frozen = model.set_params(learning_rate_init=1e-30, shuffle=False)
    assert len({frozen.partial_fit(IRIS, SPECIES).loss_ for _ in range(3)}) == 3


@pytest.mark.parametrize("solver", ["lbfgs", "cg"])
def test_a_line_search_that_arrives_has_stood_still(solver):
    model = linear(solver=solver, relative_tol=1e-3, n_iter_no_change=50).fit(X, Y)
    np.testing.assert_allclose(gradient(weights_of(model)), 0, atol=1e-7)


def test_partial_fit_of_a_whole_set_solver_runs_to_the_end():
    model = linear(solver="lbfgs").partial_fit(X, -Y).partial_fit(X, Y)
    np.testing.assert_allclose(gradient(weights_of(model)), 0, atol=1e-4)
