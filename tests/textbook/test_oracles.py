"""The fast estimators against the textbook's functions.

The concept learners, k-NN and densities meet theirs in their own folders.
"""

import ast
import inspect
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

import skcourse
from skcourse import textbook
from skcourse.kernels import RBF, Linear
from tests.density.formulas import PROFILES

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

rng = np.random.default_rng(0)
X, QUERIES = rng.normal(0.5, 1, (60, 3)), rng.normal(0.5, 0.5, (20, 3))
y = X @ [1, -2, 0.5] + 1 + rng.normal(size=60)
SIGNS = np.sign(y)


@pytest.mark.parametrize("name", textbook.__all__)
def test_each_function_is_short(name):
    (function,) = ast.parse(source := inspect.getsource(getattr(textbook, name))).body
    code = source.splitlines()[function.body[0].end_lineno :]
    assert sum(map(bool, code)) <= 30


@pytest.mark.parametrize(("online", "alpha"), [(True, 0), (False, 0), (False, 6)])
def test_lms(online, alpha):
    w, b = textbook.lms(X, y, 0.01, 5, online=online, decay=0.01 * alpha / len(X))
    model = skcourse.LMSRegressor(alpha, batch_size=1 if online else "full", max_iter=5, tol=None)
    model.set_params(standardize=False, shuffle=False, momentum=0)
    model.set_params(learning_rate="constant", learning_rate_init=0.02).fit(X, y)
    assert_allclose([*model.coef_, model.intercept_], [*w, b], atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        skcourse.TikhonovRegressor(3),
        skcourse.TikhonovRegressorCV([3]),
        skcourse.LMSRegressor(3),
        skcourse.KernelTikhonovRegressor(alpha=3, kernel="linear"),
        skcourse.TikhonovClassifier(3),
        skcourse.LMSClassifier(3),
    ],
    ids=lambda model: type(model).__name__,
)
def test_tikhonov(model):
    w, b = textbook.tikhonov(X, SIGNS, 3)
    outputs = getattr(model.fit(X, SIGNS), "decision_function", model.predict)
    assert_allclose(outputs(QUERIES), QUERIES @ w + b, atol=1e-6)


@pytest.mark.parametrize("signs", [SIGNS, np.sign(X[:, 0] - 0.5)], ids=["overlap", "separable"])
@pytest.mark.parametrize("kernel", [None, "linear"])
def test_perceptron(signs, kernel):
    w, b, mistakes = textbook.perceptron(X, signs, epochs=50)
    dual = skcourse.KernelPerceptronClassifier(kernel=kernel)
    model = dual if kernel else skcourse.PerceptronClassifier()
    model.set_params(max_iter=50, shuffle=False).fit(X, signs)
    assert_allclose(model.decision_function(QUERIES), QUERIES @ w + b, atol=1e-10)
    assert model.n_mistakes_ == mistakes


@pytest.mark.parametrize("sizes", [(3, 2), (3, 4, 2), (3, 5, 4, 2)])
def test_backpropagation(sizes):
    random = np.random.default_rng(1)
    D = random.uniform(size=(60, 2))
    start = [random.normal(size=(m + 1, n)) for m, n in pairwise(sizes)]
    layers = iter(start)
    model = skcourse.MLPRegressor(
        hidden_layer_sizes=sizes[1:-1],
        activation="logistic",
        output_activation="logistic",
        solver="sgd",
        batch_size="full",
        learning_rate_init=0.05 * len(X),
        momentum=0,
        alpha=0,
        max_iter=8,
        init=lambda *_: ((layer := next(layers))[:-1], layer[-1]),
    ).fit(X, D)
    expected = textbook.backpropagation(X, D, start, 0.05, 8)
    for coef, intercept, layer in zip(model.coefs_, model.intercepts_, expected, strict=True):
        assert_allclose(np.vstack([coef, intercept]), layer, atol=1e-10)


@pytest.mark.parametrize("solver", ["auto", "smo", "qp"])
@pytest.mark.parametrize(("kernel", "C"), [(Linear(), 1), (RBF(0.5), 10), (RBF(1), np.inf)])
def test_svm_dual(kernel, C, solver):
    alpha, b = textbook.svm_dual(kernel(X), SIGNS, C)
    model = skcourse.SVC(kernel=kernel, C=C, solver=solver, tol=1e-8).fit(X, SIGNS)
    expected = kernel(QUERIES, X) @ (alpha * SIGNS) + b
    assert_allclose(model.decision_function(QUERIES), expected, atol=2e-3)


def test_parzen_has_the_cube_as_its_window():
    model = skcourse.KernelDensity(kernel="parzen", bandwidth=1.5).fit(X)
    assert_allclose(np.exp(model.score_samples(QUERIES)), textbook.parzen(X, QUERIES, 1.5))


@pytest.mark.parametrize("kernel", [None, *sorted(PROFILES.keys() - {"parzen"})])
def test_nadaraya_watson(kernel):
    h = np.array([1.5, 2, 2.5])
    model = skcourse.NadarayaWatsonRegressor(kernel=kernel or "epanechnikov", bandwidth=h).fit(X, y)
    expected = textbook.nadaraya_watson(X, y, QUERIES, h, PROFILES.get(kernel))
    assert_allclose(model.predict(QUERIES), expected, atol=1e-12)
