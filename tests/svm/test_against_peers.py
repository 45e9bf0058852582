"""The two solvers against each other, the built-in, and published figures."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_svmlight_file, make_classification, make_friedman1
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import MinMaxScaler

from skcourse import kernels
from skcourse.svm import SVC, SVR
from skcourse.svm._solvers import route

SOLVERS = ["smo", "qp", "auto"]
KERNELS = [
    {"kernel": "rbf"},
    {"kernel": "rbf", "gamma": "auto", "C": 10},
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 2, "coef0": 1.0, "gamma": 0.3},
    {"kernel": "sigmoid", "gamma": 0.005},
]
# The built-in keeps its kernel values in float32, which bounds the agreement.
CLOSE = {"rtol": 0, "atol": 3e-4}


def classes(n_classes=3, n_rows=150):
    X, y = make_classification(n_rows + 40, 6, n_informative=4, n_classes=n_classes, random_state=0)
    return X[40:], y[40:], X[:40]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("settings", KERNELS, ids=str)
def test_classifier_equals_the_built_in(settings, n_classes, solver):
    X, y, queries = classes(n_classes)
    settings = {**settings, "tol": 1e-8, "decision_function_shape": "ovo"}
    ours, theirs = SVC(solver=solver, **settings).fit(X, y), svm.SVC(**settings).fit(X, y)
    expected = theirs.decision_function(queries)
    np.testing.assert_allclose(ours.decision_function(queries), expected, **CLOSE)
    np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries))
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    np.testing.assert_array_equal(ours.n_support_, theirs.n_support_)
    np.testing.assert_array_equal(ours.support_vectors_, theirs.support_vectors_)
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, rtol=0, atol=5e-3)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, **CLOSE)
    assert ours.solver_ == solver or solver == "auto"


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("epsilon", [0.0, 0.5])
@pytest.mark.parametrize("settings", KERNELS[:4], ids=str)
def test_regressor_equals_the_built_in(settings, epsilon, solver):
    X, y = make_friedman1(120, 5, noise=1, random_state=0)
    settings = {**settings, "tol": 1e-8, "epsilon": epsilon}
    ours, theirs = SVR(solver=solver, **settings).fit(X, y), svm.SVR(**settings).fit(X, y)
    np.testing.assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), **CLOSE)
    np.testing.assert_array_equal(ours.support_, theirs.support_)


@pytest.mark.parametrize("shrinking", [True, False])
@pytest.mark.parametrize("estimator", [SVC, SVR])
@pytest.mark.slow
def test_decomposition_equals_the_reference_solver(estimator, shrinking, monkeypatch):
    monkeypatch.setattr(route, "_LARGEST_WHOLE", 300)
    X, y, queries = classes(2, n_rows=900)
    smo = estimator(C=5, solver="smo", tol=1e-9, shrinking=shrinking).fit(X, y)
    qp = estimator(C=5, solver="qp").fit(X, y)
    answer = "decision_function" if estimator is SVC else "predict"
    np.testing.assert_allclose(getattr(smo, answer)(queries), getattr(qp, answer)(queries), 0, 1e-7)
    assert smo.dual_objective_ == pytest.approx(qp.dual_objective_, rel=1e-12)


@pytest.mark.parametrize("largest_whole", [300, 600], ids=["in rounds", "whole"])
@pytest.mark.parametrize("estimator", [SVC, SVR])
def test_a_large_stored_matrix_gives_the_built_in_answer(estimator, largest_whole, monkeypatch):
    monkeypatch.setattr(route, "_LARGEST_GRAM", 2 * largest_whole)
    X, y, _ = classes(2, n_rows=900)
    gram, settings = (X @ X.T / X.shape[1] + 1) ** 2, {"kernel": "precomputed", "tol": 1e-8}
    ours = estimator(solver="smo", **settings).fit(gram, y)
    theirs = getattr(svm, estimator.__name__)(**settings).fit(gram, y)
    answer = "decision_function" if estimator is SVC else "predict"
    np.testing.assert_allclose(getattr(ours, answer)(gram), getattr(theirs, answer)(gram), 0, 1e-3)


@pytest.mark.parametrize(("distance", "needs_newton"), [(8.0, False), (0.5, True)])
def test_newton_starts_only_the_large_linear_problems_that_smo_finds_hard(
    distance, needs_newton, monkeypatch
):
    calls, start = [], route.newton_start
    monkeypatch.setattr(route, "newton_start", lambda *given: calls.append(1) or start(*given))
    y = np.arange(3000) % 2
    X = np.random.default_rng(0).normal(size=(3000, 30)) + distance * y[:, None] / 3
    ours, theirs = (kind(kernel="linear", C=0.1).fit(X, y) for kind in (SVC, svm.SVC))
    assert bool(calls) == needs_newton
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=2e-3)


@pytest.mark.parametrize("break_ties", [False, True])
def test_votes_and_ties_follow_the_built_in(break_ties):
    rng = np.random.default_rng(0)
    X, y, queries = rng.normal(size=(80, 2)), rng.integers(0, 5, 80), rng.normal(size=(300, 2))
    settings = {"tol": 1e-9, "break_ties": break_ties, "C": 10}
    ours, theirs = SVC(**settings).fit(X, y), svm.SVC(**settings).fit(X, y)
    scores = ours.decision_function(queries)
    np.testing.assert_allclose(scores, theirs.decision_function(queries), **CLOSE)
    np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries))
    assert (ours.predict(queries) == scores.argmax(axis=1)).all() == break_ties


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 5, 2: 0.5}])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_linear_weights_equal_the_built_in(convert, class_weight):
    X, y, _ = classes()
    settings = {"kernel": "linear", "tol": 1e-8, "class_weight": class_weight}
    ours, theirs = SVC(**settings).fit(convert(X), y), svm.SVC(**settings).fit(convert(X), y)
    assert sparse.issparse(ours.coef_) == sparse.issparse(theirs.coef_)
    assert abs(ours.coef_ - theirs.coef_).max() < 1e-3
    np.testing.assert_allclose(ours.class_weight_, theirs.class_weight_)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_wide_sparse_rows_equal_the_built_in(kernel):
    X = sparse.random(330, 5000, density=0.004, format="csr", random_state=0)
    y = np.arange(300) % 3
    settings = {"kernel": kernel, "tol": 1e-8, "decision_function_shape": "ovo"}
    ours, theirs = SVC(**settings).fit(X[:300], y), svm.SVC(**settings).fit(X[:300], y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), **CLOSE)
    if kernel == "linear":
        assert abs(ours.coef_ - theirs.coef_).max() < 1e-4


@pytest.mark.parametrize("cache_size", [200, 1e-3])
@pytest.mark.parametrize("form", ["object", "callable", "precomputed"])
def test_every_form_of_a_kernel_gives_one_model(form, cache_size):
    X, y, queries = classes(n_rows=600)
    expected = SVC(gamma=1 / 6, tol=1e-9).fit(X, y).decision_function(queries)
    kernel = {"object": kernels.RBF(), "callable": rbf_kernel, "precomputed": form}[form]
    if form == "precomputed":
        X, queries = rbf_kernel(X), rbf_kernel(queries, X)
    model = SVC(kernel=kernel, tol=1e-9, cache_size=cache_size).fit(X, y)
    np.testing.assert_allclose(model.decision_function(queries), expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("solver", ["smo", "qp"])
@pytest.mark.slow
@pytest.mark.parametrize(
    ("scaled", "C", "gamma", "published"),
    [(False, 1, 0.25, 2677), (True, 1, 0.25, 3846), (True, 2, 2, 3875)],
)
def test_svmguide1_counts_of_hsu_chang_and_lin(data_file, scaled, C, gamma, published, solver):
    X, y = load_svmlight_file(data_file("libsvm/svmguide1"))
    X_test, y_test = load_svmlight_file(data_file("libsvm/svmguide1.t"))
    X, X_test = X.toarray(), X_test.toarray()
    if scaled:
        scaler = MinMaxScaler((-1, 1)).fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    model = SVC(C=C, gamma=gamma, solver=solver).fit(X, y)
    assert abs((model.predict(X_test) == y_test).sum() - published) <= 1


@pytest.mark.parametrize("solver", ["smo", "qp"])
def test_heart_scale(data_file, solver):
    X, y = load_svmlight_file(data_file("libsvm/heart_scale"))
    model = SVC(gamma=1 / 13, solver=solver).fit(X, y)
    assert ((model.predict(X) == y).sum(), len(model.support_)) == (234, 132)


@pytest.mark.parametrize("seed", range(60))
def test_random_options_on_awkward_rows_equal_the_built_in(seed):
    rng = np.random.default_rng(seed)
    n, width = rng.choice([4, 9, 40, 300]), rng.choice([1, 2, 40, 260])
    X = rng.normal(size=(n, width)).round(rng.integers(0, 3)) / width**0.5
    X[:, -1] *= width == 1 or rng.integers(2)  # sometimes a constant column
    y = rng.permutation(n) % rng.choice([2, 3, 4])
    settings = {
        "kernel": str(rng.choice(["linear", "poly", "rbf"])),
        "C": 10 ** rng.uniform(-1, 1),
        "gamma": ["scale", "auto", 0.7][rng.integers(3)],
        "degree": int(rng.integers(1, 4)),
        "coef0": rng.choice([0.0, 1.0]),
        "shrinking": bool(rng.integers(2)),
        "tol": 1e-5,  # with less, the built-in can take minutes
    }
    weight = None if isinstance(settings["gamma"], str) else rng.uniform(0.5, 2, n)
    name, answer = [("SVC", "decision_function"), ("SVR", "predict")][seed % 2]
    if name == "SVC":
        settings |= {"decision_function_shape": "ovo", "class_weight": {0: rng.choice([1, 3])}}
    X = sparse.csr_matrix(X) if seed % 3 == 0 else X
    ours = {"SVC": SVC, "SVR": SVR}[name](solver=SOLVERS[rng.integers(3)], **settings)
    found, expected = (
        getattr(model.fit(X, y, weight), answer)(X)
        for model in (ours, getattr(svm, name)(**settings))
    )
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3)
