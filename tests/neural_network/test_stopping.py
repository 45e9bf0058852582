"""The stopping rules watch what the updates minimise, on rows that can be compared."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_iris, load_wine
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, maxabs_scale, scale

from skcourse.datasets import make_monks, read_monks
from skcourse.neural_network import MLPClassifier, MLPRegressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 3))
Y = X @ [1.0, -2.0, 0.5] + 0.1 * RNG.normal(size=40)


def monk_network(seed):
    model = MLPClassifier(5, "tanh", loss="squared_error", solver="sgd", batch_size="full", alpha=0)
    model.set_params(init="fan_in", learning_rate_init=1, weight_decay=0.01)
    return model.set_params(tol=1e-6, max_iter=5000, random_state=seed)


@pytest.mark.parametrize("seed", range(5))
def test_monk_1_is_learned_although_the_reported_loss_rises(data_file, seed):
    train, test = (
        read_monks(data_file(f"monks/monks-1.{part}"), one_hot=True) for part in ("train", "test")
    )
    model = monk_network(seed).fit(*train)
    assert model.score(*test) == 1
    assert model.loss_ > model.best_loss_


def test_generated_monk_1_is_learned_too():
    rows, _, y, _ = make_monks(1, one_hot=True, random_state=0)
    assert monk_network(0).fit(rows, y).score(rows, y) == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "sgd", "momentum": 0, "learning_rate_init": 0.01},
        {"solver": "sgd", "momentum": 0.5, "learning_rate_init": 0.02, "batch_size": 10},
        {"solver": "sgd", "momentum": 0, "learning_rate": "linear", "learning_rate_init": 0.5},
        # With a tiny epsilon, Adam never rests: its steps grow again as the gradient vanishes.
        {"solver": "adam", "learning_rate_init": 0.01, "beta_2": 0.9, "epsilon": 0.01},
    ],
)
@pytest.mark.parametrize("start", [0.0, 1.0])
@pytest.mark.filterwarnings("ignore:.*reached max_iter")
def test_weight_decay_stops_where_the_weights_come_to_rest(settings, start):
    def coefs(**stopping):
        model = MLPRegressor(hidden_layer_sizes=(), alpha=0, weight_decay=0.005, shuffle=False)
        model.set_params(warm_start=True, max_iter=3000, **settings, **stopping)
        model.coefs_, model.intercepts_ = [start * np.array([[1.0], [-2.0], [0.5]])], [[0.0]]
        return model.fit(X, Y).coefs_[0], model.n_iter_

    found, n_iter = coefs(tol=1e-8)
    assert n_iter < 3000
    np.testing.assert_allclose(found, coefs(n_iter_no_change=np.inf)[0], atol=0.01)


def test_several_outputs_stop_at_the_optimum_of_their_summed_error():
    """The reported loss has their mean. It is lowest early on, with weights that are too small."""
    model = MLPRegressor(hidden_layer_sizes=(), solver="sgd", momentum=0, alpha=20, tol=1e-10)
    model.set_params(init_range=1e-3, init="uniform", learning_rate_init=0.02, max_iter=5000)
    model.set_params(random_state=0).fit(X, np.tile(Y, (4, 1)).T)
    centred = X - X.mean(axis=0)
    ridge = np.linalg.solve(centred.T @ centred + 20 * np.eye(3), centred.T @ Y)
    np.testing.assert_allclose(model.coefs_[0].T, [ridge] * 4, atol=1e-3)


def watch(X, X_val, y=None, y_val=None):
    y, y_val = (np.arange(A.shape[0]) % 2 if b is None else b for A, b in [(X, y), (X_val, y_val)])
    model = MLPRegressor(hidden_layer_sizes=2, error_tol=1e300, random_state=0)
    return model.fit(X, y, X_val=X_val, y_val=y_val)


def test_a_pipeline_that_passes_raw_validation_rows():
    X, X_val, y, y_val = train_test_split(*load_diabetes(return_X_y=True), random_state=0)
    pipeline = make_pipeline(StandardScaler(), MLPRegressor(early_stopping=True, tol=1))
    pipeline.set_params(transform_input=None)
    with pytest.warns(UserWarning, match=r"another scale.*transform_input=\['X_val'\]"):
        pipeline.fit(X, y, mlpregressor__X_val=X_val, mlpregressor__y_val=y_val)


@pytest.mark.filterwarnings("error:.*another scale")
@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler])
@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
def test_only_rows_that_missed_the_scaler_are_pointed_out(load, scaler):
    X, X_val = train_test_split(load().data, test_size=0.1, random_state=0)
    transform = scaler().fit(X).transform
    watch(X, X_val)
    watch(transform(X), transform(X_val))
    with pytest.warns(UserWarning, match="X_val are on another scale") as caught:
        watch(transform(X), X_val)
    assert caught[0].filename == __file__


def test_one_raw_column_sparse_rows_and_raw_targets_are_pointed_out():
    counts = sparse.csr_array(RNG.poisson(0.5, (40, 6)) * 30.0)
    for rows in [(X, X * [1, 1, 100] + [0, 0, 500]), (maxabs_scale(counts), counts)]:
        with pytest.warns(UserWarning, match="X_val are on another scale"):
            watch(*rows)
    with pytest.warns(UserWarning, match="y_val is on another scale"):
        watch(X, X, scale(Y), 50 + Y)


@pytest.mark.filterwarnings("error:.*another scale")
@pytest.mark.parametrize("n_columns", [1, 2, 20])
@pytest.mark.parametrize(("n_rows", "n_val"), [(3, 50), (12, 12), (200, 1), (200, 10), (1000, 300)])
def test_chance_is_not_taken_for_another_scale(n_rows, n_val, n_columns):
    rng = np.random.default_rng(n_rows + n_columns)
    for draw in [rng.normal, rng.standard_cauchy, lambda size: rng.binomial(1, 0.05, size)] * 5:
        watch(draw(size=(n_rows, n_columns)), draw(size=(n_val, n_columns)))


def test_lbfgs_holds_out_no_rows():
    model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", early_stopping=True, random_state=0)
    model.fit([[0], [1], [2]], [1, 3, 5])
    assert model.predict([[3]]) == pytest.approx(7, abs=0.01)


@pytest.mark.filterwarnings("ignore:.*reached max_iter")
def test_trading_penalty_for_error_is_no_divergence():
    model = MLPRegressor(hidden_layer_sizes=(), solver="sgd", alpha=40, warm_start=True, max_iter=9)
    model.coefs_, model.intercepts_ = [[[1.0], [0.0]]], [[-0.9999]]
    model.fit(np.ones((40, 2)), np.zeros(40))  # which it all but fits, at first
    assert model.error_curve_[-1] > 1000 * model.error_curve_[0]
    assert model.loss_ < model.loss_curve_[0]
