"""Inputs on which a network is easily wrong in silence, and mistakes that deserve a clear error."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from skcourse.exceptions import DivergenceError
from skcourse.neural_network import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*reached max_iter")

X, Y = scale(load_iris().data), load_iris().target
LINE = np.linspace(0, 1000, 40)


@pytest.mark.parametrize("seed", range(5))
def test_a_step_that_is_far_too_large(seed):
    model = MLPRegressor(solver="sgd", learning_rate_init=1, random_state=seed)
    with pytest.raises(DivergenceError, match="StandardScaler, or lower learning_rate_init"):
        model.fit(LINE[:, None], LINE)
    assert not hasattr(model, "coefs_")


def test_slow_divergence_is_reported_by_its_size():
    settings = {"solver": "sgd", "momentum": 0, "learning_rate_init": 2.1, "random_state": 0}
    model, rows = MLPRegressor(hidden_layer_sizes=(), **settings), ([[-1], [1]], [1, 3])
    with pytest.warns(ConvergenceWarning, match="larger error than it began with"):
        model.fit(*rows)
    with pytest.raises(DivergenceError, match="grew from"):
        model.set_params(n_iter_no_change=50).fit(*rows)


def test_a_diverging_partial_fit_leaves_the_model_as_it_was():
    model = MLPRegressor(solver="sgd", batch_size=5, random_state=0).partial_fit(X, Y)
    saved = pickle.loads(pickle.dumps(model))
    with pytest.raises(DivergenceError):
        model.partial_fit(1e9 * X, Y)
    assert model.partial_fit(X, Y).loss_curve_ == saved.partial_fit(X, Y).loss_curve_


@pytest.mark.parametrize("solver", ["adam", "lbfgs", "cg"])
def test_gradients_that_overflow(solver):
    with pytest.raises(DivergenceError, match="Scale X"):
        MLPClassifier(solver=solver, random_state=0).fit(1e200 * X, Y)


@pytest.mark.parametrize("seed", range(5))
def test_early_stopping_outlasts_a_flat_accuracy(seed):
    assert MLPClassifier(early_stopping=True, random_state=seed).fit(X, Y).score(X, Y) > 0.9


@pytest.mark.parametrize("batch_size", [1, 2])
def test_weights_count_in_the_smallest_batches(batch_size):
    model = MLPRegressor(hidden_layer_sizes=(), solver="sgd", batch_size=batch_size, random_state=0)
    model.fit(np.zeros((100, 1)), [0, 1] * 50, sample_weight=[1, 9] * 50)
    assert model.predict([[0]]) == pytest.approx(0.9, abs=0.02)


def test_weights_and_copies_meet_the_same_penalty_in_minibatches():
    settings = {"alpha": 10, "batch_size": 10, "learning_rate": "linear", "n_iter_no_change": 200}
    model = MLPRegressor(hidden_layer_sizes=(), solver="sgd", random_state=0, **settings)
    weighted = model.fit(X, Y, sample_weight=np.full(150, 3)).coefs_[0]
    np.testing.assert_allclose(
        model.fit(X.repeat(3, 0), Y.repeat(3)).coefs_[0], weighted, atol=2e-3
    )


def test_class_weights_reach_validation_rows_and_partial_fit():
    blank, y = np.zeros((4, 1)), ["a", "a", "b", "c"]
    settings = {"class_weight": {"b": 6, "c": 0}, "learning_rate_init": 0.1, "random_state": 0}
    model = MLPClassifier((), **settings).fit(blank, y, X_val=blank, y_val=y)
    assert model.classes_.tolist() == ["a", "b"]
    assert model.validation_scores_[-1] == pytest.approx(0.75)
    model = MLPClassifier((), solver="sgd", **settings)
    for _ in range(80):
        model.partial_fit(blank, y, classes=["c", "b", "a"])
    np.testing.assert_allclose(model.predict_proba([[0]]), [[0.25, 0.75, 0]], atol=0.02)


def test_saturated_outputs_keep_finite_logarithms():
    for y in (Y, Y == 0):
        model = MLPClassifier(5, random_state=0).fit(X, y)
        assert model.predict_proba(1e6 * X).min() == 0
        assert np.isfinite(model.predict_log_proba(1e6 * X)).all()


def test_one_class_has_one_probability():
    model = MLPClassifier(3).fit(X, ["only"] * 150)
    assert model.predict_proba(X[:2]).tolist() == [[1.0], [1.0]]
    assert model.predict(X[:1]).tolist() == ["only"]


def test_a_warm_start_on_harder_rows_is_judged_afresh():
    model = MLPClassifier(8, learning_rate_init=0.02, warm_start=True, random_state=0)
    model.set_params(max_iter=999).fit(X, Y)
    assert model.fit(X, (Y + 1) % 3).score(X, (Y + 1) % 3) > 0.95


def test_edited_weights_are_used_and_checked():
    model = MLPRegressor(hidden_layer_sizes=1, max_iter=1).fit(X[:, :1], Y)
    model.coefs_, model.intercepts_ = [[[2]], [[3]]], [[0], [1]]
    assert model.predict([[-1], [5]]).tolist() == [1, 31]
    with pytest.raises(ValueError, match="overflows on row 1 of X"):
        model.predict([[0], [1e308]])
    model.coefs_[0] = np.ones((4, 1))
    with pytest.raises(ValueError, match="must have the shapes"):
        model.predict([[0]])


def fitted(**settings):
    return MLPClassifier(3, max_iter=1, **settings).fit(X, Y)


MISTAKES = {
    "one for each hidden layer": lambda: fitted(activation=["relu", "tanh"]),
    "cannot follow the noise": lambda: fitted(activation="stochastic", solver="cg"),
    "validation_fraction": lambda: fitted(early_stopping=True, validation_fraction=0),
    "too small": lambda: fitted(early_stopping=True, validation_fraction=0.001),
    "both X_val and y_val": lambda: fitted().fit(X, Y, X_val=X),
    "In X_val.*features": lambda: fitted().fit(X, Y, X_val=X[:, :2], y_val=Y),
    r"In X_val.*classes \[3\]": lambda: fitted().fit(X, Y, X_val=X, y_val=Y + 1),
    "has no output": lambda: fitted().partial_fit(X, Y + 1),
    "not the same as before": lambda: fitted().partial_fit(X, Y, classes=[0, 1]),
    "classes must be passed": lambda: MLPClassifier().partial_fit(X, Y),
    "early_stopping=True": lambda: fitted(early_stopping=True).partial_fit(X, Y),
    "needs all rows": lambda: fitted(class_weight="balanced").partial_fit(X, Y),
    "class_weight names": lambda: fitted(class_weight={"0": 2}),
    "class_weight names.*'1'": lambda: MLPClassifier(class_weight={"1": 2}).partial_fit(
        X, Y, classes=[0, 1, 2]
    ),
    "MultiOutputClassifier": lambda: MLPClassifier().fit(X, np.column_stack([Y, Y])),
    "Use sample_weight": lambda: MLPClassifier(class_weight="balanced").fit(X, X > 0),
    "0 or 1 for each label": lambda: MLPClassifier().fit(X, np.where(X > 0, 1, -1)),
    "positive total": lambda: MLPRegressor().fit(X, Y, sample_weight=Y - 1),
    "output_activation='auto'": lambda: MLPRegressor("poisson", output_activation="tanh").fit(
        X, Y / 2
    ),
    "has 1 outputs": lambda: MLPRegressor().partial_fit(X, Y).partial_fit(X, X),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(ValueError, match=message):
        MISTAKES[message]()


def test_settings_that_cannot_be_met_give_a_warning():
    with pytest.warns(UserWarning, match="Rescale y") as caught:
        MLPRegressor(output_activation="tanh", tol=1).fit(X, Y)
    with pytest.warns(UserWarning, match="batch_size=151") as more:
        MLPRegressor(batch_size=151, tol=1).fit(X, Y)
    with pytest.warns(ConvergenceWarning, match="max_iter=1") as last:
        fitted()
    assert {warning.filename for warning in [*caught, *more, *last]} == {__file__}


@pytest.mark.parametrize("solver", ["adam", "sgd", "rprop"])
def test_float32_stays_float32(solver):
    single, settings = X.astype(np.float32), {"solver": solver, "max_iter": 5, "random_state": 0}
    expected = MLPClassifier(**settings).fit(X, Y).predict_proba(X)
    wide = sparse.hstack([sparse.csr_array(single), sparse.csr_array((150, 2000), dtype="f4")])
    assert MLPClassifier(3, **settings).fit(wide, Y).predict_proba(wide).dtype == np.float32
    for rows in (pd.DataFrame(single), single):
        model = MLPClassifier(**settings).fit(rows, Y)
        assert {part.dtype.name for part in model.coefs_ + model.intercepts_} == {"float32"}
        np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-3)
    assert model.predict_proba(X).dtype == np.float64
    assert model.set_params(warm_start=True).fit(X, Y).coefs_[0].dtype == np.float32
    with pytest.raises(DivergenceError, match="Scale X"):
        model.fit(1e50 * X, Y)
    single[7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in column 2, first at row 7"):
        model.predict(single)


def test_a_long_prediction_goes_by_blocks_that_can_be_interrupted(monkeypatch):
    model, looks = MLPRegressor(hidden_layer_sizes=2000, max_iter=1).fit(X, Y), []
    expected = np.tile(model.predict(X), 20)
    monkeypatch.setattr("skcourse._utils.threads.checkpoint", lambda: looks.append(1))
    np.testing.assert_allclose(model.predict(np.tile(X, (20, 1))), expected, atol=1e-12)
    assert len(looks) > 10


def test_a_single_row_is_held_to_the_fitted_columns():
    frame = pd.DataFrame(X, columns=list("abcd"))
    named, unnamed = (MLPRegressor(max_iter=1, random_state=0).fit(rows, Y) for rows in (frame, X))
    expected = pytest.approx(named.predict(frame)[:1])
    assert named.predict(frame[:1]) == expected
    for row in (X[:1], X[:1].tolist(), pd.DataFrame(X[:1]), sparse.csr_array(X[:1])):
        assert unnamed.predict(row) == expected
    with pytest.raises(ValueError, match="feature names should match"):
        named.predict(frame[list("dcba")][:1])
    for model, row in [(named, X[:1]), (unnamed, frame[:1])]:
        with pytest.warns(UserWarning, match="feature names"):
            model.predict(row)
    for row, message in [
        ([[1, 2, 3]], "3 features"),
        ([[1, 2, np.inf, 4]], "infinity in column 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            unnamed.predict(row)
