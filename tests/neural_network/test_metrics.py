"""The Euclidean loss, and the metrics that a network records at each epoch."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.metrics import f1_score, hamming_loss, log_loss, mean_absolute_error, r2_score

from skcourse.exceptions import DivergenceError
from skcourse.metrics import mean_euclidean_error, neg_mean_euclidean_error
from skcourse.neural_network import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
X, X_VAL = RNG.normal(size=(2, 40, 3))
Y, Y_VAL = (rows[:, :2] + RNG.exponential(size=(40, 2)) ** 2 for rows in (X, X_VAL))
solvers = pytest.mark.parametrize("solver", ["sgd", "adam", "rprop", "lbfgs", "cg"])


def distance(y, predicted, weight=None):
    return np.average(np.linalg.norm(y - predicted, axis=1), weights=weight)


@solvers
def test_every_solver_finds_the_least_euclidean_error(solver):
    """Without hidden layers the problem is convex, and skewed noise sets least squares apart."""
    design = np.column_stack([X, np.ones(40)])
    start = np.linalg.lstsq(design, Y)[0]
    least = minimize(lambda w: distance(Y, design @ w.reshape(4, 2)), start.ravel()).fun
    settings = {"learning_rate": "linear", "learning_rate_init": 0.1, "n_iter_no_change": np.inf}
    model = MLPRegressor("euclidean", (), solver=solver, alpha=0, max_iter=400, **settings)
    model.set_params(random_state=0).fit(X, Y)
    assert distance(Y, design @ start) > 1.05 * least
    assert distance(Y, model.predict(X)) == pytest.approx(least, rel=1e-3)
    assert model.error_curve_[-1] == pytest.approx(least, rel=1e-3)


@solvers
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_zero_residual_has_no_gradient(solver, dtype):
    def zeros(fan_in, fan_out, random):
        return np.zeros((fan_in, fan_out)), np.zeros(fan_out)

    model = MLPRegressor("euclidean", 2, solver=solver, init=zeros, max_iter=3)
    assert not model.fit(X.astype(dtype), 0 * Y).predict(X).any()
    assert model.loss_ == 0


@solvers
@pytest.mark.parametrize("weight", [None, np.arange(40) % 3])
def test_each_entry_is_the_metric_of_a_fit_that_stops_there(solver, weight):
    plain = MLPRegressor(hidden_layer_sizes=4, solver=solver, batch_size=9, random_state=0)
    model = clone(plain).set_params(max_iter=3, curve_metrics=mean_euclidean_error)
    model.fit(X, Y, weight, X_val=X_VAL, y_val=Y_VAL)
    for epoch in range(3):
        plain.set_params(max_iter=epoch + 1).fit(X, Y, weight)
        found = model.metric_curves_["mean_euclidean_error"][epoch]
        assert found == pytest.approx(distance(Y, plain.predict(X), weight))
        found = model.validation_metric_curves_["mean_euclidean_error"][epoch]
        assert found == pytest.approx(distance(Y_VAL, plain.predict(X_VAL)))
    assert model.loss_curve_ == plain.loss_curve_
    assert plain.metric_curves_ == plain.validation_metric_curves_ == {}


@pytest.mark.filterwarnings("error::UserWarning:sklearn")
@pytest.mark.parametrize("form", [sparse.csr_array, partial(pd.DataFrame, columns=list("abc"))])
def test_names_scorers_and_functions(form):
    def own(model, rows, y):
        return model.score(rows, y)

    metrics, y = ["r2", neg_mean_euclidean_error, mean_absolute_error, own], Y[:, 0]
    model = MLPRegressor(max_iter=2, curve_metrics=metrics, random_state=0).fit(form(X), y)
    predicted = model.predict(form(X))
    r2, error = r2_score(y, predicted), np.abs(y - predicted).mean()
    assert {name: curve[-1] for name, curve in model.metric_curves_.items()} == pytest.approx(
        {"r2": r2, "neg_mean_euclidean_error": -error, "mean_absolute_error": error, "own": r2}
    )


@pytest.mark.parametrize("names", [["no", "yes"], ["a", "b", "c"]])
def test_a_classifier_is_scored_on_its_own_labels_and_probabilities(names):
    y, f1 = np.resize(names, 40), partial(f1_score, average="macro")
    model = MLPClassifier(3, max_iter=2, curve_metrics={"F": f1, "L": "neg_log_loss"})
    model = pickle.loads(pickle.dumps(model.set_params(random_state=0).fit(X, y)))
    assert model.metric_curves_["F"][-1] == pytest.approx(f1(y, model.predict(X)))
    assert model.metric_curves_["L"][-1] == pytest.approx(-log_loss(y, model.predict_proba(X)))


def test_sets_of_labels():
    model = MLPClassifier(3, max_iter=2, curve_metrics=hamming_loss, random_state=0).fit(X, X > 0)
    assert model.metric_curves_["hamming_loss"][-1] == np.mean(model.predict(X) != (X > 0))


def test_early_stopping_records_the_rows_that_it_holds_out():
    model = MLPRegressor("euclidean", early_stopping=True, curve_metrics=mean_euclidean_error)
    model.set_params(max_iter=5, random_state=0).fit(X, Y)
    found = model.validation_metric_curves_["mean_euclidean_error"]
    assert found == pytest.approx(model.validation_loss_curve_)


def test_curves_keep_in_step_with_the_epochs():
    model = MLPRegressor(random_state=0)
    for metrics in (None, "r2", "r2", None):
        model.set_params(curve_metrics=metrics).partial_fit(X, Y)
    assert np.isnan(model.metric_curves_["r2"]).tolist() == [True, False, False, True]
    assert model.set_params(max_iter=1).fit(X, Y).metric_curves_ == {}


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (3, "curve_metrics"),
        ({1: "r2"}, "curve_metrics"),
        ("r3", "r3"),
        (["r2", "r2"], "share a name"),
        (lambda y, predicted: y - predicted, "one number"),
    ],
)
def test_a_bad_metric_is_explained(metrics, message):
    with pytest.raises(ValueError, match=message):
        MLPRegressor(curve_metrics=metrics).fit(X, Y)


def test_divergence_is_not_blamed_on_the_metric():
    with pytest.raises(DivergenceError):
        MLPRegressor(solver="sgd", learning_rate_init=1e200, curve_metrics="r2").fit(X, Y)
