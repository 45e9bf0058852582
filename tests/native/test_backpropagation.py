"""Compiled backpropagation against NumPy, in both precisions and at sizes that fill no vector."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, log_expit, log_softmax, softmax

from skcourse._native.backpropagation import Network, Optimizer

SLOPE = 1.3
TOLERANCE = {np.float64: 1e-11, np.float32: 1e-4}
UNITS = {  # each with its derivative, as a function of its output
    "identity": (lambda z: z, np.ones_like),
    "relu": (lambda z: np.maximum(z, 0), lambda o: o > 0),
    "tanh": (np.tanh, lambda o: 1 - o**2),
    "logistic": (lambda z: expit(SLOPE * z), lambda o: SLOPE * o * (1 - o)),
}
precisions = pytest.mark.parametrize("dtype", TOLERANCE)


def flat(parts, dtype=float):
    return np.concatenate([np.ravel(part) for part in parts]).astype(dtype)


def network(sizes, names, weights, X, targets, loss="squared_error", task="numbers", **more):
    more = {"slope": SLOPE, "row_weights": np.ones(len(targets)), "checkpoint": int, **more}
    X = X.astype(weights.dtype)
    return Network(
        sizes, names, loss=loss, task=task, weights=weights, X=X, targets=targets, **more
    )


def output_layer(output, z, rng):
    """The loss, the task, some targets, each row's error, and the deltas."""
    if output == "softmax":
        codes = rng.integers(z.shape[1], size=(len(z), 1))
        flags = codes == np.arange(z.shape[1])
        errors = -log_softmax(z, axis=1)[flags]
        return "log_loss", "classes", codes * 1.0, errors, softmax(z, axis=1) - flags
    if output == "logistic":
        flags = rng.integers(2, size=z.shape) * 1.0
        errors = -log_expit(SLOPE * z * (2 * flags - 1)).sum(axis=1)
        return "log_loss", "flags", flags, errors, SLOPE * (expit(SLOPE * z) - flags)
    y = rng.normal(size=z.shape)
    return "squared_error", "numbers", y, 0.5 * ((z - y) ** 2).sum(axis=1), z - y


@precisions
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("output", ["identity", "logistic", "softmax"])
@pytest.mark.parametrize(
    ("n_rows", "sizes"),
    [
        (1, [1, 1]),
        (1, [5, 19, 3, 10]),
        (3, [2, 1, 17, 2]),
        (13, [7, 33, 9, 16, 5]),
        (257, [31, 100, 3]),
        (600, [130, 131, 129, 10]),  # for BLAS, in several blocks
    ],
)
def test_errors_and_gradient(n_rows, sizes, output, container, dtype):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, sizes[0])) * (rng.random((n_rows, sizes[0])) < 0.7)
    coefs = [rng.normal(size=(n, m)) / n**0.5 for n, m in pairwise(sizes)]
    biases, weight = [rng.normal(size=n) for n in sizes[1:]], rng.uniform(0.5, 2, n_rows)
    hidden = ["tanh", "logistic", "relu"][: len(sizes) - 2]
    outputs = [X]
    for name, W, b in zip([*hidden, "identity"], coefs, biases, strict=True):
        outputs.append(UNITS[name][0](outputs[-1] @ W + b))
    loss, task, targets, errors, top = output_layer(output, outputs.pop(), rng)
    deltas = [weight[:, None] * top]
    for name, W, below in zip(hidden[::-1], coefs[::-1], outputs[::-1], strict=False):
        deltas.insert(0, deltas[0] @ W.T * UNITS[name][1](below))
    of_coefs = [x.T @ delta for x, delta in zip(outputs, deltas, strict=True)]
    gradient = flat(of_coefs + [delta.sum(axis=0) for delta in deltas])

    weights, names = flat(coefs + biases, dtype), [*hidden, output]
    net = network(sizes, names, weights, container(X), targets, loss, task, row_weights=weight)
    net.evaluate(rng.permutation(n_rows), with_gradient=True)
    close = TOLERANCE[dtype]
    assert (net.error, net.worst) == pytest.approx((weight @ errors, errors.max()), rel=close)
    np.testing.assert_allclose(net.gradient, gradient, atol=close * np.abs(gradient).max())


def outputs_for(z, name, dtype, **more):
    """The outputs of hidden units, read off as the gradient of an output unit whose δ is 1."""
    weights = flat([z, np.zeros(2 * len(z)), 1], dtype)
    net = network([1, len(z), 1], [name, "identity"], weights, np.ones((1, 1)), np.zeros((1, 1)))
    if more:
        net.train(Optimizer("sgd", np.zeros((2, len(weights)), dtype)), np.arange(1), 1, 0, **more)
    else:
        net.evaluate(np.arange(1), with_gradient=True)
    return net.gradient[len(z) : 2 * len(z)]


@pytest.mark.parametrize(
    ("dtype", "least", "most", "close"),
    [(np.float64, 1e-300, 500, 2e-13), (np.float32, 1e-30, 60, 2e-7)],
)
@pytest.mark.parametrize("name", UNITS)
def test_activations_keep_their_digits_at_every_size(name, dtype, least, most, close):
    sizes = np.geomspace(least, most, 2500).astype(dtype).astype(float)
    z = np.concatenate([sizes, -sizes, [0.0]])
    np.testing.assert_allclose(outputs_for(z, name, dtype), UNITS[name][0](z), rtol=close)
    assert np.isnan(outputs_for([np.nan] * 9, name, dtype)).all()


@precisions
def test_saturated_units(dtype):
    z = [np.inf, -np.inf, 1e30, -1e30] * 3
    assert outputs_for(z, "tanh", dtype).tolist() == [1, -1] * 6
    assert outputs_for(z, "logistic", dtype).tolist() == [1, 0] * 6


@pytest.mark.parametrize("margin", [-1e4, -30, -1e-9, 0, 0.3, 30, 500])
def test_the_log_loss_keeps_its_digits(margin):
    one, weights = np.ones((1, 1)), np.array([margin, 0.0])
    net = network([1, 1], ["logistic"], weights, one, one, "log_loss", "flags", slope=1)
    net.evaluate(np.arange(1), with_gradient=True)
    expected = [-log_expit(margin), -expit(-margin)]
    np.testing.assert_allclose([net.error, net.gradient[1]], expected, rtol=1e-13)


@precisions
def test_stochastic_units_fire_with_their_chance_and_independently(dtype):
    z = np.tile([-50, -2, 0, 0, 50], 20_000)
    table = outputs_for(z, "stochastic", dtype, seed=7).reshape(-1, 5)
    assert set(table.flat) == {0.0, 1.0}
    np.testing.assert_allclose(table.mean(axis=0), expit(SLOPE * z[:5]), atol=0.015)
    assert abs(np.corrcoef(table[:, 2], table[:, 3])[0, 1]) < 0.03
    np.testing.assert_allclose(outputs_for(z[:5], "stochastic", dtype), expit(SLOPE * z[:5]), 1e-6)


@precisions
@pytest.mark.parametrize("n_inputs", [1, 18, 1031])
@pytest.mark.parametrize("rule", ["sgd", "nesterov", "adam"])
def test_an_epoch_of_updates(rule, n_inputs, dtype):
    rng = np.random.default_rng(n_inputs)
    X, y = rng.normal(size=(7, n_inputs)) / n_inputs**0.5, rng.normal(size=(7, 1))
    start, order = rng.normal(size=n_inputs + 1), rng.permutation(7)
    w, first, second, norms = start.copy(), 0.0, 0.0, []
    for count, rows in enumerate([order[:3], order[3:6], order[6:]], 1):
        inputs, coefs = np.column_stack([X[rows], np.ones(len(rows))]), np.append(w[:-1], 0)
        g = (inputs.T @ (inputs @ w - y[rows, 0]) + 0.2 * coefs) / len(rows)
        norms.append(coefs @ coefs)
        if rule == "adam":
            first, second = 0.8 * first + 0.2 * g, 0.9 * second + 0.1 * g**2
            step = -0.1 * (1 - 0.9**count) ** 0.5 / (1 - 0.8**count) * first / (second**0.5 + 0.01)
        else:
            first = 0.7 * first - 0.1 * g
            step = 0.7 * first - 0.1 * g if rule == "nesterov" else first
        w += step - 2 * 0.01 * len(rows) * coefs

    constants = {"momentum": 0.7, "beta_1": 0.8, "beta_2": 0.9, "epsilon": 0.01}
    constants |= {"nesterov": rule == "nesterov", "penalty": 0.2, "decay": 0.01}
    memory = np.zeros((2, len(w)), dtype)
    optimizer = Optimizer("adam" if rule == "adam" else "sgd", memory, **constants)
    net = network([n_inputs, 1], ["identity"], start.astype(dtype), X, y)
    net.train(optimizer, order, 3, 0.1)
    np.testing.assert_allclose(net.weights, w, atol=TOLERANCE[dtype])
    expected = sum(norms), np.dot(norms, [3, 3, 1])
    assert (net.norm_by_batch, net.norm_by_row) == pytest.approx(expected, rel=TOLERANCE[dtype])
    assert optimizer.n_steps == 3


@precisions
@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_weights_that_only_decay_become_zero_and_never_subnormal(solver, dtype):
    weights, blank = np.append(np.ones(9), 0).astype(dtype), np.zeros((3000, 9))
    constants = {"momentum": 0.3, "beta_1": 0.3, "beta_2": 0.3, "epsilon": 1, "penalty": 1}
    optimizer = Optimizer(solver, np.zeros((2, 10), dtype), **constants)
    net = network([9, 1], ["identity"], weights, blank, np.zeros((3000, 1)))
    for rows in np.arange(3000).reshape(-1, 10):
        net.train(optimizer, rows, 1, 0.5)
        state = np.abs(np.append(weights, optimizer.memory))
        assert not ((state > 0) & (state < np.finfo(dtype).tiny)).any()
    assert not state.any()


def test_no_rows_give_no_error_and_no_gradient():
    net = network([1, 1], ["identity"], np.ones(2), np.ones((1, 1)), np.zeros((1, 1)))
    net.evaluate(np.arange(1), with_gradient=True)
    net.evaluate(np.arange(0), with_gradient=True)
    assert (net.error, net.gradient.tolist()) == (0, [0, 0])
    net.train(Optimizer("sgd", np.zeros((2, 2))), np.arange(0), 1, 0.1)
    assert net.weights.tolist() == [1, 1]


@pytest.mark.parametrize("batch_size", [1, 5000])
def test_a_long_epoch_can_be_interrupted(batch_size):
    def interrupt():
        raise KeyboardInterrupt

    weights, X, y = np.zeros(300 * 301), np.zeros((5000, 300)), np.ones((5000, 300))
    net = network([300, 300], ["identity"], weights, X, y, checkpoint=interrupt)
    with pytest.raises(KeyboardInterrupt):
        net.train(Optimizer("sgd", np.zeros((2, len(weights)))), np.arange(5000), batch_size, 0)
    assert 0 < net.error < 1000 * 150  # each row adds 150
