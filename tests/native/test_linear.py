"""The epochs of LMS and of the perceptrons, against their rules written out in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skcourse._native.linear import Perceptron, Table, WidrowHoff, dual_perceptron_epoch

N_ROWS = 12
every_table = pytest.mark.parametrize(
    ("n_columns", "form"),
    [(d, f) for d in (1, 3, 8, 37, 301) for f in (np.array, sparse.csr_array)],
)
every_length = pytest.mark.parametrize("n_visits", [0, 1, 29])


def problem(n_columns, n_visits):
    """Whole numbers and exact steps, so that no margin hangs on rounding. The last row is empty."""
    rng = np.random.default_rng(n_columns)
    X = rng.integers(-3, 4, (N_ROWS, n_columns)) * (np.arange(N_ROWS) < N_ROWS - 1.0)[:, None]
    order = np.resize(rng.permutation(N_ROWS), n_visits).astype(np.intp)
    return X.astype(float), rng.choice([-1.0, 1.0], N_ROWS), order, rng.choice([0.5, 1], n_visits)


def lms(X, y, form, penalty, guarded):
    """The rule, the rows (z, 1) on which it works, and the penalty of each weight."""
    d = X.shape[1]
    centre, gain = np.cos(np.arange(d)) * (form is np.array), np.linspace(0.2, 0.5, d)
    ridge = np.append(penalty * gain, 0)
    for array in (y, centre, gain, ridge):
        array.flags.writeable = False
    rule = WidrowHoff(Table(form(X)), y, centre, gain, ridge, 1.0, guarded)
    return rule, np.column_stack([(X - centre) * gain, np.ones(len(X))]), ridge


@every_table
@every_length
@pytest.mark.parametrize(("rate", "guarded"), [(0.004, False), (0.5, True)])
def test_online_lms(n_columns, form, n_visits, rate, guarded):
    X, y, order, steps = problem(n_columns, n_visits)
    rule, Z, ridge = lms(X, y, form, 0.3, guarded)
    weights, expected = np.full((2, n_columns + 1), 0.1)
    rule.online(order, steps, weights, rate)
    waiting = []
    for visit, (i, step) in enumerate(zip(order, rate * steps, strict=True)):
        step = min(step, 1 / (Z[i] @ Z[i])) if guarded else step
        expected += step * (y[i] - Z[i] @ expected) * Z[i]
        waiting.append(1 + (n_columns if form is np.array else np.count_nonzero(X[i])))
        if sum(waiting) > n_columns or visit == n_visits - 1:
            expected /= 1 + len(waiting) * rate * ridge
            waiting = []
    assert_allclose(weights, expected, atol=1e-12)


@every_table
@every_length
@pytest.mark.parametrize(
    ("size", "nesterov", "rate", "guarded"), [(1, False, 0.002, False), (4, True, 0.5, True)]
)
def test_lms_in_batches(n_columns, form, n_visits, size, nesterov, rate, guarded):
    X, y, order, steps = problem(n_columns, n_visits)
    rule, Z, ridge = lms(X, y, form, 0.3, guarded)
    weights, velocity, w, v = np.full((4, n_columns + 1), 0.1)
    rule.in_batches(order, steps, weights, velocity, rate, size, 0.5, nesterov)
    for first in range(0, n_visits, size):
        rows, shares = order[first : first + size], steps[first : first + size] / size
        errors = Z[rows] @ w - y[rows]
        gradient = (shares * errors) @ Z[rows]
        longest = 0.5 * (shares @ errors**2) / (gradient @ gradient) if guarded else np.inf
        push = min(rate, longest) * gradient + rate * len(rows) / size * ridge * w
        v = 0.5 * v - push
        w = w + (0.5 * v - push if nesterov else v)
    assert_allclose(weights, w, atol=1e-11)
    assert_allclose(velocity, v, atol=1e-11)


@every_table
@every_length
@pytest.mark.parametrize("bias_input", [0.0, 1.0])
def test_the_perceptron_in_both_forms(n_columns, form, n_visits, bias_input):
    X, signs, order, steps = problem(n_columns, n_visits)
    Z = np.column_stack([X, np.full(N_ROWS, bias_input)])
    w, total, counts = np.zeros(n_columns + 1), 0, np.zeros(N_ROWS, int)
    for i, step in zip(order, steps, strict=True):
        if signs[i] * (Z[i] @ w) <= 0:
            w, counts[i] = w + step * signs[i] * Z[i], counts[i] + 1
        total = total + w

    primal = Perceptron(Table(form(X)), signs, bias_input, True, True)
    n_mistakes = primal.visit(order[:5], steps[:5]) + primal.visit(order[5:], steps[5:])
    assert (n_mistakes, primal.n_visits) == (counts.sum(), n_visits)
    assert_array_equal(primal.weights, w)
    assert_array_equal(n_visits * w - np.asarray(primal.lagged), total)

    (scores, coef), mistakes = np.zeros((2, 2, N_ROWS)), np.zeros((2, N_ROWS), np.intp)
    both = np.array([signs, -signs])
    dual_perceptron_epoch(X @ X.T, bias_input, order, steps, both, scores, coef, mistakes)
    assert_array_equal(coef @ Z, [w, -w])
    assert_array_equal(scores, [Z @ w, -Z @ w])
    assert_array_equal(mistakes, [counts, counts])


def test_the_perceptron_reports_overflow():
    rule = Perceptron(Table(np.array([[1e200]])), np.ones(1), 1.0, False, False)
    with pytest.raises(OverflowError):
        rule.visit(np.zeros(2, np.intp), np.ones(2))
