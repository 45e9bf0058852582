import math
from itertools import combinations

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from skcourse import theory
from skcourse.exceptions import InvalidParameterError, NotSeparableError, VacuousBoundWarning
from skcourse.kernels import RBF, Linear, Polynomial
from skcourse.svm import SVC


def formula(n, d, delta):
    return math.sqrt((d * (math.log(2 * n / d) + 1) - math.log(delta / 4)) / n)


def test_vc_confidence_follows_the_formula_and_broadcasts():
    assert theory.vc_confidence(100, 3) == pytest.approx(0.447003, abs=1e-6)
    table = theory.vc_confidence([[50], [5000]], [1, 10], 0.01)
    np.testing.assert_allclose(table, [[formula(n, d, 0.01) for d in (1, 10)] for n in (50, 5000)])


def test_vc_confidence_never_falls_as_the_dimension_grows():
    values = theory.vc_confidence(20, [*range(200), np.inf])
    assert (np.diff(values) >= 0).all()
    assert (values[20:] > 1).all()


def test_a_vacuous_bound_says_so(recwarn):
    assert theory.risk_bound(0.1, 100, 3) == pytest.approx(0.547003, abs=1e-6)
    assert not recwarn
    with pytest.warns(VacuousBoundWarning, match="vacuous") as caught:
        assert theory.risk_bound(0.0, 100, 80) > 1
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ((1.5, 10, 3), "empirical_risk"),
        ((0, 0, 3), "n_samples"),
        ((0, 10, np.nan), "vc_dimension"),
        ((0, 10, "3"), "vc_dimension"),
        ((0, 10, 3, 1), "delta"),
    ],
)
def test_bad_arguments_are_named(arguments, name):
    with pytest.raises(InvalidParameterError, match=name):
        theory.risk_bound(*arguments)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [((2, 1), 5), ((2.01, 1), 6), ((2 + 1e-12, 1), 5), ((9, 1, 2), 3), ((1e200, 1e-200, 7), 8)],
)
def test_margin_vc_bound(arguments, expected):
    assert theory.margin_vc_bound(*arguments) == expected


def smallest_circle_radius(X):
    """The centre is the middle of two points, or is equally far from three."""
    centres = [(a + b) / 2 for a, b in combinations(X, 2)]
    for a, *others in combinations(X, 3):
        sides = np.array(others) - a
        centres.append(a + np.linalg.solve(2 * sides, (sides**2).sum(axis=1)))
    return min(np.linalg.norm(X - centre, axis=1).max() for centre in centres)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-8, 0), (1e200, 0), (1, 1e9)])
@pytest.mark.parametrize("seed", range(5))
def test_enclosing_ball_equals_brute_force(seed, scale, offset):
    X = np.random.default_rng(seed).normal(size=(9, 2))
    ball = theory.enclosing_ball(X * scale + offset)
    assert ball.diameter / scale == pytest.approx(2 * smallest_circle_radius(X), rel=1e-6)
    distances = np.linalg.norm(X - (ball.center - offset) / scale, axis=1)
    np.testing.assert_allclose(distances[ball.weights > 0], ball.radius / scale, rtol=1e-6)


@pytest.mark.parametrize("n_rows", [1, 30, 2000])
def test_a_ball_in_feature_space_is_that_of_the_features(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 3))
    features = (X[:, :, None] * X[:, None]).reshape(n_rows, -1)
    ball = theory.enclosing_ball(X, Polynomial(2, gamma=1, coef0=0))
    assert ball.center is None
    assert ball.radius == pytest.approx(theory.enclosing_ball(features).radius, abs=1e-7)


def test_far_points_form_a_regular_simplex_under_the_rbf_kernel():
    ball = theory.enclosing_ball(100 * np.arange(5.0)[:, None], RBF())
    assert ball.radius == pytest.approx(np.sqrt(1 - 1 / 5))


def count_mistakes(gram, sign):
    counts = np.zeros(len(sign))
    while len(wrong := np.flatnonzero(sign * (gram @ (counts * sign)) <= 0)):
        counts[wrong[0]] += 1
    return counts.sum()


@pytest.mark.parametrize("kernel", [None, Linear(), RBF()])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_the_perceptron_stays_within_its_bound(seed, bias, kernel):
    X = np.random.default_rng(seed).normal(size=(25, 3))
    sign = np.sign(X @ [1, 2, -1] + bias)
    bound = theory.perceptron_mistake_bound(X, sign, kernel, fit_intercept=bias)
    assert 1 <= count_mistakes((kernel or Linear())(X) + bias, sign) <= bound


@pytest.mark.parametrize("kernel", [None, Linear()])
def test_the_mistake_bound_is_tight_on_orthogonal_rows(kernel):
    bound = theory.perceptron_mistake_bound(np.eye(6), [0, 1] * 3, kernel, fit_intercept=False)
    assert bound == pytest.approx(6)


def test_the_mistake_bound_needs_two_separable_classes():
    with pytest.raises(NotSeparableError, match="no bound"):
        theory.perceptron_mistake_bound([[0], [1], [2]], [0, 1, 0])
    with pytest.raises(ValueError, match="y has 3"):
        theory.perceptron_mistake_bound([[0], [1], [2]], [0, 1, 2])
    with pytest.raises(ValueError, match="at most 3000"):
        theory.perceptron_mistake_bound(np.zeros((3002, 1)), [0, 1] * 1501, RBF())


def test_structural_risk_picks_the_true_complexity_and_its_bound_holds():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 4, (6000, 1))
    y = (X[:, 0].astype(int) % 2 == 1) ^ (rng.random(6000) < 0.05)
    leaves = [2, 3, 4, 8, 64]
    trees = [DecisionTreeClassifier(max_leaf_nodes=count) for count in leaves]
    model = theory.StructuralRiskMinimizer(trees, leaves, delta=0.1).fit(X[:2000], y[:2000])
    assert leaves[model.best_index_] == 4
    np.testing.assert_allclose(model.confidences_, [formula(2000, d, 0.1 / 5) for d in leaves])
    assert model.empirical_risks_[2] == pytest.approx(1 - model.score(X[:2000], y[:2000]))
    assert 1 - model.score(X[2000:], y[2000:]) < model.bounds_[2] < 0.25
    assert not model.is_vacuous_


def test_structural_risk_takes_a_measured_dimension_and_warns_when_vacuous():
    def by_margin(model, X):
        diameter = theory.enclosing_ball(X, model.kernel_).diameter
        return theory.margin_vc_bound(diameter, model.margin_)

    machines = [SVC(kernel="linear", C=np.inf)]
    with pytest.warns(VacuousBoundWarning):
        model = theory.StructuralRiskMinimizer(machines, by_margin).fit([[0], [2], [4]], [0, 1, 1])
    assert model.vc_dimensions_.tolist() == [4**2 / 2**2 + 1]
    assert model.is_vacuous_


def test_structural_risk_needs_a_dimension_for_each_model():
    with pytest.raises(InvalidParameterError, match="must match"):
        theory.StructuralRiskMinimizer([LogisticRegression()], [1, 2]).fit([[0], [1]], [0, 1])
