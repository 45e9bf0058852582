import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.datasets import make_classification

from skcourse.kernels import RBF, DirectSum, Spectrum
from skcourse.svm import SVC, IncrementalSVC
from tests.kernel_methods.objects import objects, on_objects
from tests.kernels.test_laws import words

EXACT = {"tol": 1e-8, "decision_function_shape": "ovo"}
BATCHES = [slice(0, 40), slice(40, 41), slice(41, 90), slice(90, 120)]


def data(n_classes=2, n_rows=120):
    return make_classification(n_rows, 6, n_informative=4, n_classes=n_classes, random_state=0)


def assert_same_model(model, expected, queries):
    assert_array_equal(model.classes_, expected.classes_)
    assert_allclose(
        model.decision_function(queries), expected.decision_function(queries), atol=2e-4
    )


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"gamma": 0.2, "C": 10},
        {"gamma": 0.2, "class_weight": "balanced"},
        {"gamma": 0.2, "class_weight": {0: 4}, "shrinking": False},
        {"kernel": "linear"},
        {"kernel": "poly", "gamma": 0.1, "coef0": 1},
    ],
    ids=str,
)
def test_after_each_batch_it_is_libsvm_on_all_rows_so_far(n_classes, parameters):
    (X, y), model = data(n_classes), IncrementalSVC(**EXACT, **parameters)
    for batch in BATCHES:
        model.partial_fit(X[batch], y[batch])
        expected = svm.SVC(**EXACT, **parameters).fit(X[: batch.stop], y[: batch.stop])
        assert_same_model(model, expected, X)
        assert_array_equal(model.support_, expected.support_)
        assert model.n_samples_seen_ == batch.stop


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("parameters", [{}, {"solver": "qp"}, {"kernel": "linear"}], ids=str)
def test_weights_and_rows_that_come_again(n_classes, parameters):
    (X, y), rng = data(n_classes), np.random.default_rng(0)
    rows, weight = rng.integers(0, 50, 120), rng.integers(0, 4, 120) / 2
    weight[40], settings = 1, {**EXACT, "gamma": 0.2, **parameters}
    X, y, model = X[rows], y[rows], IncrementalSVC(**settings)
    for batch in BATCHES:
        model.partial_fit(X[batch], y[batch], sample_weight=weight[batch])
        so_far = slice(batch.stop)
        expected = SVC(**settings).fit(X[so_far], y[so_far], weight[so_far])
        assert_same_model(model, expected, X)
        assert_allclose(model.slack_, expected.slack_, atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_it_continues_from_the_last_optimum(n_classes):
    X, y = data(n_classes, 1010)
    model = IncrementalSVC(gamma=0.2, C=0.5, tol=0.01).fit(X[:1000], y[:1000])
    steps = pickle.loads(pickle.dumps(model)).partial_fit(X[1000:], y[1000:]).n_iter_.sum()
    assert steps < model.fit(X, y).n_iter_.sum() / 3


def test_many_single_rows_leave_no_drift():
    X, y = data(n_rows=150)
    model = IncrementalSVC(gamma=0.2, **EXACT).fit(X[:10], y[:10])
    for row in range(10, 150):
        model.partial_fit(X[[row]], y[[row]])
    assert_same_model(model, svm.SVC(gamma=0.2, **EXACT).fit(X, y), X)


def test_later_batches_may_bring_new_classes():
    X, y = data(4)
    y = np.array(["d", "b", "a long name", "c"])[y]
    model, seen = IncrementalSVC(gamma=0.2, **EXACT), np.zeros(120, dtype=bool)
    for names in (["d", "b"], ["a long name"], ["c"]):
        new = np.isin(y, names)
        model.partial_fit(X[new], y[new].tolist())
        seen |= new
        assert_same_model(model, svm.SVC(gamma=0.2, **EXACT).fit(X[seen], y[seen]), X)


@pytest.mark.parametrize(
    "change",
    [
        {"C": 0.1},
        {"C": 30},
        {"kernel__gamma": 1.0},
        {"kernel": "linear"},
        {"class_weight": {0: 0.1}},
        {"probability": True, "random_state": 0},
    ],
    ids=str,
)
def test_parameters_may_change_between_batches(change):
    X, y = data(3)
    model = IncrementalSVC(kernel=RBF(0.2), **EXACT).fit(X[:100], y[:100])
    model.set_params(**change).partial_fit(X[100:], y[100:])
    expected = SVC(**model.get_params(deep=False)).fit(X, y)
    assert_same_model(model, expected, X)
    assert_allclose(model.probA_, expected.probA_, atol=1e-3)


@pytest.mark.parametrize("first", [np.asarray, sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("second", [np.ndarray.tolist, sparse.csc_array])
def test_batches_may_come_in_different_containers(first, second):
    X, y = data()
    model = IncrementalSVC(**EXACT).fit(first(X[:70]), y[:70]).partial_fit(second(X[70:]), y[70:])
    assert_same_model(model, svm.SVC(**EXACT).fit(X, y), X)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_of_objects_keeps_its_column_names(frame):
    (texts, y), others = words(30), words(30, seed=1)[0]
    X = frame({"title": texts, "body": others})
    kernel = DirectSum([("a", Spectrum(1), "title"), ("b", Spectrum(2), "body")])
    model = IncrementalSVC(kernel=kernel, **EXACT).fit(X[:20], y[:20]).partial_fit(X[20:], y[20:])
    assert_same_model(model, SVC(kernel=kernel, **EXACT).fit(X, y), X)


@on_objects
def test_objects_and_their_gram_matrix(kind):
    kernel, X, y, queries = objects(kind)
    gram, ahead = kernel(X), kernel(queries, X)
    expected = svm.SVC(kernel="precomputed", **EXACT).fit(gram, y)
    model, stored = (IncrementalSVC(kernel=given, **EXACT) for given in (kernel, "precomputed"))
    for batch in (slice(0, 12), slice(12, 13), slice(13, 30)):
        model.partial_fit(X[batch], y[batch])
        stored.partial_fit(gram[batch, : batch.stop], y[batch])
    assert_same_model(stored, expected, ahead)
    assert_allclose(model.decision_function(queries), expected.decision_function(ahead), atol=1e-5)
    with pytest.raises(ValueError, match="each of the 39 rows"):
        stored.partial_fit(ahead, y[:9])


def test_a_refused_batch_and_a_reused_buffer_leave_no_trace():
    X, y = data()
    buffer = X[:60].copy()
    model = IncrementalSVC(gamma=0.2, **EXACT).partial_fit(buffer, y[:60], classes=[0, 1])
    buffer[:] = X[60:]
    with pytest.raises(ValueError, match="classes does not list"):
        model.partial_fit(buffer, y[60:] + 1, classes=[0, 1])
    with pytest.raises(ValueError, match="all strings or all numbers"):
        model.partial_fit(buffer, y[60:].astype(str))
    with pytest.raises(ValueError, match="expecting 6 features"):
        model.partial_fit(buffer[:, :5], y[60:])
    assert_same_model(model.partial_fit(buffer, y[60:]), svm.SVC(gamma=0.2, **EXACT).fit(X, y), X)
    assert model.fit(buffer, y[60:]).n_samples_seen_ == 60


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_sparse_rows_that_turn_dense_give_the_svc_of_all_rows(kernel):
    rng = np.random.default_rng(0)
    thin, full = (
        sparse.csr_array(rng.random((200, 2500)) * (rng.random((200, 2500)) < density))
        for density in (0.01, 0.5)
    )
    X, y, settings = sparse.vstack([thin, full]), np.arange(400) % 2, {"gamma": 0.01, "tol": 1e-6}
    model = IncrementalSVC(kernel=kernel, **settings).partial_fit(thin, y[:200])
    expected = SVC(kernel=kernel, **settings).fit(X, y).decision_function(X)
    found = model.partial_fit(full, y[200:]).decision_function(X)
    np.testing.assert_allclose(found, expected, atol=1e-4)
