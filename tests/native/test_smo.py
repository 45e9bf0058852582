"""The pair steps against the KKT conditions, and against the rule that selects a pair."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from skcourse._native import smo
from skcourse._native.kernel_rows import FormulaRows, GramRows
from skcourse._native.kernel_sums import Formula, Shape
from skcourse.svm._one_vs_one import Pairing
from skcourse.svm._solvers.problem import DualProblem
from skcourse.svm._solvers.smo import Budget

GAUSSIAN = Formula(Shape.GAUSSIAN, -np.log2(np.e))


def problem(n, width=3):
    rng = np.random.default_rng(n)
    X, y = rng.normal(size=(n, width)) / width**0.5, np.arange(n) % 2 * 2.0 - 1
    X[:, 0] += y / 2
    return X, rbf_kernel(X, gamma=1), y, np.minimum(3 * y, 0), np.maximum(3 * y, 0)


def solve(kernel, y, lower, upper, shrinking=True, steps=10**6, poll=lambda: None):
    coef, residual = np.zeros(len(y)), y.copy()
    machine, settings = DualProblem.single(None, y, lower, upper), (Budget(1, steps), poll)
    smo.take_steps(kernel, machine, slice(0, 1), coef, residual, 1e-6, shrinking, *settings)
    return coef, residual


def assert_optimal(coef, residual, gram, y, lower, upper):
    np.testing.assert_allclose(residual, y - gram @ coef, atol=1e-9)
    assert abs(coef.sum()) < 1e-9
    assert ((lower <= coef) & (coef <= upper)).all()
    assert residual[coef < upper].max() - residual[coef > lower].min() <= 1e-6


@pytest.mark.parametrize("shrinking", [True, False])
@pytest.mark.parametrize("source", ["gram", "shuffled gram", "formula"])
@pytest.mark.parametrize(("n", "width"), [(2, 1), (15, 2), (16, 2), (33, 3), (301, 3), (301, 250)])
def test_the_solution_is_optimal(n, width, source, shrinking):
    X, gram, y, lower, upper = problem(n, width)
    order = np.random.default_rng(0).permutation(n) if source == "shuffled gram" else np.arange(n)
    kernel = GramRows(gram[np.ix_(order, order)].copy(), np.argsort(order))
    if source == "formula":
        kernel = FormulaRows(GAUSSIAN, X, np.ones(n))
    assert_optimal(*solve(kernel, y, lower, upper, shrinking), gram, y, lower, upper)


@pytest.mark.parametrize("n", [5, 16, 37, 100])
def test_a_step_takes_the_pair_of_second_order_selection(n):
    _, gram, y, lower, upper = problem(n)
    target = y + np.random.default_rng(0).uniform(-0.5, 0.5, n)
    i = np.argmax(np.where(upper > 0, target, -np.inf))
    slope, curvature = target[i] - target, np.maximum(2 - 2 * gram[i], 1e-12)
    j = np.argmax(np.where(lower < 0, slope**2 / curvature, 0))
    expected = np.zeros(n)
    expected[[i, j]] = min(slope[j] / curvature[j], 3) * np.array([1, -1])
    coef, _ = solve(GramRows(gram, np.arange(n)), target, lower, upper, steps=1)
    np.testing.assert_allclose(coef, expected)


@pytest.mark.parametrize("shrinking", [True, False])
@pytest.mark.parametrize("n", [2, 5, 7, 400])
def test_rows_that_are_fetched_ahead_change_no_step(n, shrinking):
    X, gram, *box = problem(n, width=40)
    X[n // 2] += 1e3  # too far for the expansion of the squared distance
    gram[n // 2] = gram[:, n // 2] = np.arange(n) == n // 2
    for steps in (1, 10, 150):
        fetched = solve(FormulaRows(GAUSSIAN, X, np.ones(n)), *box, shrinking, steps)
        stored = solve(GramRows(gram, np.arange(n)), *box, shrinking, steps)
        np.testing.assert_allclose(fetched, stored, atol=1e-9)


def test_an_exception_from_the_poll_ends_a_long_solve():
    def interrupt():
        raise KeyError("stop")

    X, _, y, lower, upper = problem(300)
    with pytest.raises(KeyError, match="stop"):
        solve(GramRows(X @ X.T, np.arange(300)), y, 1e8 * lower, 1e8 * upper, poll=interrupt)


def test_pairs_of_classes_equal_their_own_problems():
    X, gram, *_ = problem(70)
    pairs = Pairing.of(np.repeat([0, 1, 2], [1, 29, 40]), 3).problem(None, np.ones(140), 1.0)
    coef, residual = np.zeros(140), pairs.target.copy()
    kernel, settings = FormulaRows(GAUSSIAN, X, np.ones(70)), (1e-6, True, Budget(3, 10**6), print)
    smo.take_steps(kernel, pairs, slice(0, 3), coef, residual, *settings)
    for machine, rows in enumerate([np.arange(30), np.r_[0, 30:70], np.arange(1, 70)]):
        own, y = pairs.variables_of(machine), np.where(rows < [1, 1, 30][machine], 1.0, -1.0)
        box = np.minimum(y, 0), np.maximum(y, 0)
        assert_optimal(coef[own], residual[own], gram[np.ix_(rows, rows)], y, *box)
