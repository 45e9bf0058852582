"""Backpropagation against finite differences of a loss that is written out here."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax, xlogy

from skcourse.neural_network import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SLOPE, ALPHA = 1.7, 0.3
UNITS = {
    "identity": lambda z: z,
    "logistic": lambda z: expit(SLOPE * z),
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "softmax": lambda z: softmax(z, axis=1),
    "exp": np.exp,
}
RNG = np.random.default_rng(0)
X, WEIGHT = RNG.normal(size=(12, 3)), RNG.uniform(0.5, 2, 12)
TARGETS = {
    "binary": np.arange(12) % 2,
    "classes": np.arange(12) % 3,
    "labels": RNG.integers(0, 2, (12, 3)),
    "number": RNG.uniform(size=12),
    "numbers": RNG.uniform(size=(12, 2)),
    "counts": RNG.poisson(1.0, (12, 2)),
}
OUTPUTS = [
    ("classes", "log_loss", "auto"),
    *(
        (task, loss, output)
        for task in ("binary", "classes", "labels")
        for loss in ("log_loss", "squared_error")
        for output in ("logistic", "tanh")
    ),
    *(("numbers", "squared_error", output) for output in ("identity", "logistic", "tanh")),
    ("number", "squared_error", "auto"),
    *(("numbers", "euclidean", output) for output in ("identity", "logistic", "tanh")),
    ("number", "euclidean", "auto"),
    ("counts", "poisson", "auto"),
]


def pattern_errors(model, task):
    out = X
    names = [*model.activation, model.out_activation_]
    for name, coefs, biases in zip(names, model.coefs_, model.intercepts_, strict=True):
        out = UNITS[name](out @ coefs + biases)
    target = np.eye(3)[TARGETS[task]] if task == "classes" else TARGETS[task].reshape(12, -1)
    is_signed = names[-1] == "tanh" and isinstance(model, MLPClassifier)
    if model.loss == "squared_error":
        return 0.5 * ((out - (2 * target - 1 if is_signed else target)) ** 2).sum(axis=1)
    if model.loss == "euclidean":
        return np.linalg.norm(out - target, axis=1)
    if model.loss == "poisson":
        return (xlogy(target, target / out) - target + out).sum(axis=1)
    chance = (out + 1) / 2 if is_signed else out
    if names[-1] == "softmax":
        return -(target * np.log(chance)).sum(axis=1)
    return -np.log(np.where(target, chance, 1 - chance)).sum(axis=1)


def plain_loss(model, task):
    penalty = 0.5 * ALPHA * sum((coefs**2).sum() for coefs in model.coefs_)
    return (WEIGHT @ pattern_errors(model, task) + penalty) / WEIGHT.sum()


def finite_differences(model, task):
    for part in model.coefs_ + model.intercepts_:
        for place in np.ndindex(part.shape):
            middle, values = part[place], []
            for step in (1e-6, -1e-6, 0.0):
                part[place] = middle + step
                values.append(plain_loss(model, task))
            yield (values[0] - values[1]) / 2e-6


def flat(model):
    return np.concatenate([part.ravel() for part in model.coefs_ + model.intercepts_])


PLAIN_STEP = {"solver": "sgd", "momentum": 0, "max_iter": 1, "warm_start": True, "random_state": 0}


@pytest.mark.parametrize("hidden", ["identity", "logistic", "tanh", "relu"])
@pytest.mark.parametrize(("task", "loss", "output"), OUTPUTS)
def test_one_plain_step_is_the_gradient(hidden, task, loss, output):
    cls = MLPClassifier if task in ("binary", "classes", "labels") else MLPRegressor
    model = cls(
        hidden_layer_sizes=(9, 2, 3),
        activation=[hidden, "tanh", hidden],
        loss=loss,
        output_activation=output,
        logistic_slope=SLOPE,
        alpha=ALPHA,
        **PLAIN_STEP,
    ).fit(X, TARGETS[task])
    expected, before = list(finite_differences(model, task)), flat(model)
    error = np.average(pattern_errors(model, task), weights=WEIGHT) / (
        2 if (task, loss) == ("numbers", "squared_error") else 1
    )
    model.set_params(learning_rate_init=1.0).fit(X, TARGETS[task], WEIGHT)
    np.testing.assert_allclose(before - flat(model), expected, atol=2e-8)
    assert model.error_curve_[-1] == pytest.approx(error, rel=1e-12)


def test_a_stochastic_layer_has_the_logistic_gradient_on_average():
    """Below a linear output with squared error, the expected δ is that of the expected output."""
    rows, y = np.tile(X, (20_000, 1)), np.tile(TARGETS["number"], 20_000)
    steps = []
    for name in ("stochastic", "logistic"):
        settings = {"hidden_layer_sizes": 3, "logistic_slope": SLOPE, "batch_size": "full"}
        model = MLPRegressor(**settings, activation="logistic", **PLAIN_STEP).fit(X, y[:12])
        before = model.coefs_[0].copy()
        model.set_params(activation=name, learning_rate_init=1.0).fit(rows, y)
        steps.append(model.coefs_[0] - before)
    assert 0 < np.abs(steps[0] - steps[1]).max() < 0.02 * np.abs(steps[1]).max()


@pytest.mark.parametrize("settings", [{"batch_size": 1}, {"batch_size": 300}, {"solver": "rprop"}])
def test_rows_that_stay_sparse_train_like_dense_ones(settings):
    rows = sparse.random_array((400, 1000), density=0.004, format="csr", random_state=0)
    y = np.arange(400) % 3
    models = [
        MLPClassifier(5, "tanh", max_iter=2, random_state=0, **settings).fit(given, y)
        for given in (rows, rows.toarray())
    ]
    np.testing.assert_allclose(flat(models[0]), flat(models[1]), atol=1e-10)
    np.testing.assert_allclose(
        models[0].predict_proba(rows), models[1].predict_proba(rows.toarray())
    )
