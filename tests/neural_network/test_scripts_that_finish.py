"""Unusual scripts that finish with scikit-learn's networks finish here, and print the same."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.utils.validation import has_fit_parameter

from skcourse.neural_network import MLPClassifier, MLPRegressor
from tests.neural_network.test_against_built_in import TASKS, X, assert_same_network, pair

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("method", ["partial_fit", "fit"])
def test_epoch_by_epoch_on_unscaled_rows(method):
    rows, y = load_breast_cancer(return_X_y=True)
    model = MLPClassifier(solver="sgd", learning_rate_init=0.01, random_state=0)
    model.set_params(max_iter=1, warm_start=True)
    for _ in range(20):
        model.fit(rows, y) if method == "fit" else model.partial_fit(rows, y, classes=[0, 1])
    assert max(model.error_curve_) > 1000 * model.error_curve_[-1]
    assert model.score(rows, y) > 0.6


@pytest.mark.parametrize("method", ["partial_fit", "fit"])
def test_a_regressor_may_overshoot_between_calls(method):
    settings = {"solver": "sgd", "momentum": 0, "batch_size": 1, "max_iter": 1, "random_state": 0}
    model = MLPRegressor(hidden_layer_sizes=(), learning_rate_init=1.5, warm_start=True, **settings)
    rows, y = [[-1], [1]] * 8, [1, 3] * 8
    assert getattr(model, method)(rows, y).score(rows, y) < -1000
    model.set_params(learning_rate_init=0.5)
    assert getattr(model, method)(rows, y).score(rows, y) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("task", ["classes", "number"])
def test_verbose_prints_the_lines_of_the_built_in(task, early_stopping, capfd):
    name, y = TASKS[task]
    mine, theirs = (
        (model.fit(X, y), capfd.readouterr())[1]
        for model in pair(name, verbose=True, early_stopping=early_stopping)
    )
    assert len(mine.out.splitlines()) == 4 * (1 + early_stopping)
    assert mine == theirs


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs", "cg", "rprop"])
def test_every_solver_prints_each_epoch_and_that_it_stops(solver, capfd):
    y = TASKS["number"][1]
    model = MLPRegressor(solver=solver, verbose=True, relative_tol=1e3, random_state=0)
    model.fit(X, y, X_val=X, y_val=y)
    *lines, last = capfd.readouterr().out.splitlines()
    printed = np.array([float(line.split()[-1]) for line in lines])
    np.testing.assert_allclose(printed[::2], model.loss_curve_, atol=1e-8)
    np.testing.assert_allclose(printed[1::2], model.validation_scores_, atol=1e-6)
    assert last.endswith("Stopping.")


def test_lbfgs_ignores_early_stopping():
    name, y = TASKS["classes"]
    mine, theirs = (model.fit(X, y) for model in pair(name, solver="lbfgs", early_stopping=True))
    np.testing.assert_allclose(mine.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_new_layer_sizes_leave_a_warm_start_as_it_is():
    name, y = TASKS["classes"]
    mine, theirs = (model.fit(X, y) for model in pair(name, warm_start=True))
    with pytest.warns(UserWarning, match="warm_start=False") as caught:
        mine.set_params(hidden_layer_sizes=(4,)).fit(X, y)
    assert caught[0].filename == __file__
    assert_same_network(mine, theirs.set_params(hidden_layer_sizes=(4,)).fit(X, y))


def test_another_number_may_mark_the_labels():
    name, y = TASKS["labels"]
    assert_same_network(*(model.fit(X, 255 * y.astype(int)) for model in pair(name)))


@pytest.mark.parametrize("solver", ["sgd", "lbfgs"])
@pytest.mark.parametrize("task", ["classes", "number"])
def test_some_weights_may_be_negative(task, solver):
    (name, y), weight = TASKS[task], np.where(np.arange(len(X)) % 20, 1.0, -0.3)
    mine, theirs = pair(name, solver=solver, batch_size=len(X))
    with pytest.warns(UserWarning, match="negative for some rows"):
        mine.fit(X, y, sample_weight=weight)
    if not has_fit_parameter(theirs, "sample_weight"):
        pytest.skip("this scikit-learn's networks take no weights")
    theirs.fit(X, y, sample_weight=weight)
    np.testing.assert_allclose(mine.coefs_[0], theirs.coefs_[0], atol=1e-6)


def test_a_negative_count_gives_a_warning_and_counts_in_the_mean():
    model = MLPRegressor("poisson", (), solver="lbfgs", tol=1e-8, random_state=0)
    with pytest.warns(UserWarning, match="y ≥ 0"):
        model.fit(np.zeros((4, 1)), [-1, 2, 3, 4])
    assert model.predict([[0]]) == pytest.approx(2, abs=1e-4)
