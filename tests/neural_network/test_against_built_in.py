"""With one seed, the twins walk the same path as scikit-learn's networks."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import neural_network as built_in
from sklearn.utils.validation import has_fit_parameter

from skcourse import neural_network as ours

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(230, 5))
TASKS = {
    "binary": ("MLPClassifier", np.where(X[:, 0] > X[:, 1] ** 2, 7, -2)),
    "classes": ("MLPClassifier", X[:, :4].argmax(axis=1)),
    "labels": ("MLPClassifier", (X[:, :3] > 0).astype(int)),
    "number": ("MLPRegressor", np.sin(X[:, 0]) + X[:, 1]),
    "numbers": ("MLPRegressor", np.sin(X[:, :2])),
}
SETTINGS = [
    {},
    {"activation": "logistic", "hidden_layer_sizes": (7, 4), "batch_size": 32, "alpha": 0.1},
    {"activation": "logistic", "hidden_layer_sizes": (), "beta_1": 0.5, "epsilon": 1e-3},
    {"activation": "identity", "learning_rate": "invscaling", "shuffle": False},
    {"solver": "sgd", "activation": "tanh", "batch_size": 230, "learning_rate_init": 0.1},
    {"solver": "sgd", "batch_size": 1, "nesterovs_momentum": False, "max_iter": 1},
    {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.2},
    {"solver": "sgd", "learning_rate": "adaptive", "tol": 1, "n_iter_no_change": 1, "max_iter": 50},
    {"tol": 0.05, "n_iter_no_change": 2, "max_iter": 50},
    {"early_stopping": True, "batch_size": 50},
]


def pair(name, **settings):
    settings = {"hidden_layer_sizes": (9,), "max_iter": 4, "random_state": 3, **settings}
    return [getattr(module, name)(**settings) for module in (ours, built_in)]


def assert_same_network(mine, theirs, rows=X, tolerance=1e-9):
    for name in ("coefs_", "intercepts_"):
        for left, right in zip(getattr(mine, name), getattr(theirs, name), strict=True):
            np.testing.assert_allclose(left, right, atol=tolerance)
    if hasattr(mine, "classes_"):
        np.testing.assert_array_equal(mine.predict(rows), theirs.predict(rows))
        for method in ("predict_proba", "predict_log_proba"):
            expected = getattr(theirs, method)(rows)
            np.testing.assert_allclose(getattr(mine, method)(rows), expected, atol=tolerance)
    else:
        np.testing.assert_allclose(mine.predict(rows), theirs.predict(rows), atol=tolerance)


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("task", TASKS)
def test_the_loss_curve_and_the_weights_match(task, settings):
    name, y = TASKS[task]
    mine, theirs = (model.fit(X, y) for model in pair(name, **settings))
    np.testing.assert_allclose(mine.loss_curve_, theirs.loss_curve_, rtol=1e-11)
    for attribute in ("n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_", "best_loss_"):
        assert getattr(mine, attribute) == pytest.approx(getattr(theirs, attribute))
    if mine.early_stopping:
        np.testing.assert_allclose(mine.validation_scores_, theirs.validation_scores_)
    else:
        assert_same_network(mine, theirs)


@pytest.mark.parametrize("task", ["binary", "classes", "labels", "number"])
def test_lbfgs_takes_the_same_steps(task):
    name, y = TASKS[task]
    mine, theirs = (model.fit(X, y) for model in pair(name, solver="lbfgs", max_iter=8))
    assert (mine.n_iter_, mine.loss_) == (theirs.n_iter_, pytest.approx(theirs.loss_))
    assert_same_network(mine, theirs, tolerance=1e-7)


@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("task", TASKS)
def test_partial_fit_and_warm_start_go_on_alike(task, solver):
    name, y = TASKS[task]
    classes = {"classes": np.arange(3) if y.ndim == 2 else np.unique(y)}
    models = pair(name, solver=solver, batch_size=40, learning_rate="invscaling")
    for model in models:
        for rows in (slice(0, 100), slice(100, 230), slice(50, 150)):
            model.partial_fit(X[rows], y[rows], **(classes if name == "MLPClassifier" else {}))
    assert_same_network(*models)
    for model in models:
        model.set_params(warm_start=True).fit(X, y)
    assert_same_network(*models)
    np.testing.assert_allclose(models[0].loss_curve_, models[1].loss_curve_)


@pytest.mark.parametrize("batch_size", [300, 1249])
def test_batches_that_threads_share_match_on_any_number_of_threads(batch_size):
    rows = np.random.default_rng(1).normal(size=(1250, 300))
    y = rows[:, :3].argmax(axis=1)
    settings = {"hidden_layer_sizes": (300,), "batch_size": batch_size, "max_iter": 2}
    mine, theirs = (model.fit(rows, y) for model in pair("MLPClassifier", **settings))
    np.testing.assert_allclose(mine.loss_curve_, theirs.loss_curve_, rtol=1e-11)
    assert_same_network(mine, theirs, rows)
    for n_jobs in (1, 3):
        again = ours.MLPClassifier(**settings, random_state=3, n_jobs=n_jobs).fit(rows, y)
        np.testing.assert_allclose(again.loss_curve_, theirs.loss_curve_, rtol=1e-11)
        np.testing.assert_allclose(again.predict_proba(rows), mine.predict_proba(rows), atol=1e-12)


@pytest.mark.parametrize("solver", ["sgd", "rprop", "lbfgs"])
def test_threads_share_a_batch_and_change_no_curve(solver, monkeypatch):
    monkeypatch.setattr("skcourse.neural_network._backpropagation._SHARD_PRODUCTS", 1)
    monkeypatch.setattr("skcourse.neural_network._backpropagation._SHARD_ROWS", 1)
    settings = {"solver": solver, "batch_size": 57, "weight_decay": 0.01, "max_iter": 4}
    y, models = TASKS["numbers"][1], []
    for n_jobs in (1, 3):
        model = ours.MLPRegressor(hidden_layer_sizes=9, random_state=0, n_jobs=n_jobs, **settings)
        models.append(model.fit(X, y, X_val=X[:2], y_val=y[:2]))
    assert_same_network(*models)
    for name in ("loss_curve_", "score_curve_", "validation_loss_curve_", "validation_scores_"):
        np.testing.assert_allclose(*(getattr(model, name) for model in models), rtol=1e-9)


@pytest.mark.skipif("loss" not in built_in.MLPRegressor().get_params(), reason="needs 1.7")
def test_poisson():
    counts = np.random.default_rng(0).poisson(np.exp(X[:, 0] / 2))
    mine, theirs = (model.fit(X, counts) for model in pair("MLPRegressor", loss="poisson"))
    np.testing.assert_allclose(mine.loss_curve_, theirs.loss_curve_, rtol=1e-11)
    assert_same_network(mine, theirs)


@pytest.mark.skipif(
    not has_fit_parameter(built_in.MLPRegressor, "sample_weight"), reason="needs 1.7"
)
def test_weights_in_one_batch():
    weight, (name, y) = np.linspace(0.1, 2, 100), TASKS["classes"]
    assert_same_network(*(model.fit(X[:100], y[:100], weight) for model in pair(name, alpha=1)))


def test_sparse_labels_give_sparse_predictions():
    y = sparse.csr_matrix(TASKS["labels"][1])
    mine, theirs = (model.fit(X, y).predict(X) for model in pair("MLPClassifier"))
    np.testing.assert_array_equal(mine.toarray(), theirs.toarray())


@pytest.mark.parametrize("max_fun", [3, 4, 9])
def test_lbfgs_spends_the_same_budget_of_gradients(max_fun):
    settings = {"solver": "lbfgs", "max_fun": max_fun, "random_state": 0}
    found, expected = (
        module.MLPClassifier(5, **settings).fit(X, TASKS["classes"][1])
        for module in (ours, built_in)
    )
    assert found.n_iter_ == expected.n_iter_
    np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-9)
