"""An exported model answers in onnxruntime as the estimator does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skcourse as sk
from tests.rules.routes.tables import TABLES, labels as labels_of, targets

skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
pytest.importorskip("skcourse.onnx")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROWS, CODES = make_classification(
    110, 5, n_informative=4, n_redundant=0, n_classes=4, random_state=0
)
ROWS = ROWS.astype(np.float32).astype(float)
X, QUERIES, CODES = ROWS[:80], ROWS[78:], CODES[:80]
KERNELS = ["linear", "rbf", "poly", "sigmoid"]
ACTIVATIONS = ["relu", "tanh", "logistic", "identity"]
NETWORK = {"hidden_layer_sizes": (6, 4), "max_iter": 10, "random_state": 0}
NEIGHBOURS = [
    *({"weights": weights} for weights in ("uniform", "distance", "inverse_square")),
    *({"metric": metric} for metric in ("manhattan", "chebyshev", "cosine", "sqeuclidean")),
    {"p": 3, "weights": "distance"},
]
CLASSIFIERS = [
    *(sk.SVC(kernel=kernel) for kernel in KERNELS),
    sk.SVC(probability=True, random_state=0),
    sk.SVC(break_ties=True),
    sk.SVC(decision_function_shape="ovo"),
    sk.IncrementalSVC(),
    *(sk.KNeighborsClassifier(**settings) for settings in NEIGHBOURS),
    *(sk.MLPClassifier(activation=name, **NETWORK) for name in ACTIVATIONS),
    sk.KNeighborsClassifier(class_weight="balanced"),
    sk.TikhonovClassifier(),
    sk.LMSClassifier(random_state=0),
    sk.PerceptronClassifier(max_iter=5, random_state=0),
]
REGRESSORS = [
    *(sk.KNeighborsRegressor(**settings) for settings in NEIGHBOURS),
    *(sk.MLPRegressor(activation=name, **NETWORK) for name in ACTIVATIONS),
    sk.TikhonovRegressor(),
    sk.TikhonovRegressorCV(),
    sk.LMSRegressor(random_state=0),
]


def exported_answers(model, dtype=np.float64, queries=QUERIES, **options):
    queries = queries.astype(dtype)
    if is_classifier(model):
        options = {"options": {"zipmap": False}, **options}
    graph = skl2onnx.to_onnx(model, queries[:1], **options).SerializeToString()
    return runtime.InferenceSession(graph, providers=["CPUExecutionProvider"]).run(
        None, {"X": queries}
    )


@pytest.mark.parametrize("labels", [CODES, np.where(CODES < 2, "no", "yes")], ids=["4", "text"])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_classifiers(model, labels):
    model = clone(model).fit(X, labels)
    predicted, scores = exported_answers(model)
    assert predicted.tolist() == model.predict(QUERIES).tolist()
    expected = (getattr(model, "predict_proba", None) or model.decision_function)(QUERIES)
    assert (scores if expected.ndim == 2 else scores[:, 1]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("y", [X[:, 0] ** 2, np.sin(X[:, :2])], ids=["one", "two"])
@pytest.mark.parametrize("model", REGRESSORS, ids=repr)
def test_regressors(model, y):
    expected = clone(model).fit(X, y).predict(QUERIES).reshape(len(QUERIES), -1)
    assert exported_answers(clone(model).fit(X, y))[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_other_kernel_machines(kernel):
    svr, region = sk.SVR(kernel=kernel).fit(X, CODES), sk.OneClassSVM(kernel=kernel).fit(X)
    assert exported_answers(svr)[0].ravel() == pytest.approx(svr.predict(QUERIES))
    labels, decisions = exported_answers(region)
    assert decisions.ravel() == pytest.approx(region.decision_function(QUERIES), abs=1e-9)
    assert labels.ravel().tolist() == region.predict(QUERIES).tolist()
    components = sk.KernelPCA(2, kernel=kernel).fit(X)
    assert exported_answers(components)[0] == pytest.approx(components.transform(QUERIES), abs=1e-9)


RNG = np.random.default_rng(0)
HARD = {
    **TABLES,
    "times": np.column_stack([1.7e9 + 3e6 * RNG.integers(0, 9, 90), RNG.normal(size=(90, 2))]),
    "tenths": RNG.integers(0, 30, (1000, 3)) / 10,
}


def halves(name):
    """Rows to train on with their classes, and queries: those rows, and as many others."""
    rows = HARD[name][::2]
    return rows, np.random.default_rng(0).permutation(labels_of(rows, 3)), HARD[name]


@pytest.mark.parametrize("table", HARD)
@pytest.mark.parametrize(
    "settings",
    [*NEIGHBOURS, {"p": 1.5}, {"p": 4}, {"metric": "l1", "weights": "distance"}],
    ids=str,
)
def test_neighbours_break_ties_as_predict_does(settings, table):
    rows, y, queries = halves(table)
    model = sk.KNeighborsClassifier(6, **settings).fit(rows, y)
    predicted, shares = exported_answers(model, queries=queries)
    assert_array_equal(predicted, model.predict(queries))
    assert_allclose(shares, model.predict_proba(queries), atol=1e-12)


@pytest.mark.parametrize("table", HARD)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_kernel_machines_at_any_origin(kernel, table):
    rows, y, queries = halves(table)
    settings = {"kernel": kernel, "gamma": 0.5}
    # A tiny C keeps the linear fit on unscaled times short.
    cost = 1e-12 if (kernel, table) == ("linear", "times") else 1
    for model, method in [
        (sk.SVC(C=cost, decision_function_shape="ovo", **settings), "decision_function"),
        (sk.SVR(C=cost, **settings), "predict"),
        (sk.OneClassSVM(**settings), "decision_function"),
        (sk.KernelPCA(2, **settings), "transform"),
    ]:
        expected = getattr(model.fit(rows, y), method)(queries).reshape(len(queries), -1)
        rounding = 1e-14 * np.abs(getattr(model, "intercept_", 0)).max()
        assert_allclose(
            exported_answers(model, queries=queries)[-1], expected, atol=1e-6 + rounding
        )


@pytest.mark.parametrize("table", ["far", "times", "collinear", "wide"])
def test_linear_models_at_any_origin(table):
    rows, y, queries = halves(table)
    for model in (sk.TikhonovClassifier(), sk.LMSClassifier(), sk.MLPClassifier(**NETWORK)):
        predicted = exported_answers(model.fit(rows, y), queries=queries)[0]
        assert_array_equal(predicted, model.predict(queries))


@pytest.mark.parametrize("scale", [1, 0.37])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_weighted_rows_fill_several_places(weights, scale):
    rows, _, queries = halves("tenths")
    counts = scale * np.random.default_rng(0).integers(0, 4, len(rows)) ** 2
    model = sk.KNeighborsRegressor(weights=weights).fit(rows, targets(rows), counts)
    assert_allclose(exported_answers(model, queries=queries)[0].ravel(), model.predict(queries))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bagged_neighbours(dtype):
    settings = {"n_estimators": 4, "max_features": 4, "random_state": 0}
    model = BaggingClassifier(sk.KNeighborsClassifier(), **settings).fit(X, CODES)
    assert_allclose(exported_answers(model, dtype)[1], model.predict_proba(QUERIES), atol=1e-6)
    model = BaggingRegressor(sk.KNeighborsRegressor(), **settings).fit(X, CODES)
    assert_allclose(exported_answers(model, dtype)[0].ravel(), model.predict(QUERIES), atol=1e-6)


@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_raw_scores_are_the_decision_function(shape):
    model = sk.SVC(probability=True, decision_function_shape=shape, random_state=0).fit(X, CODES)
    scores = exported_answers(model, options={"zipmap": False, "raw_scores": True})[1]
    assert_allclose(scores, model.decision_function(QUERIES), atol=1e-9)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (sk.KNeighborsClassifier(), {"optim": "cdist", "raw_scores": False, "zipmap": False}),
        (sk.TikhonovClassifier(), {"raw_scores": True, "zipmap": False}),
        (sk.KNeighborsRegressor(), {"optim": "cdist"}),
        (sk.NearestNeighbors(), {"optim": "cdist"}),
        (sk.KernelPCA(2, kernel="rbf"), {"optim": "cdist"}),
    ],
)
def test_options_that_leave_the_answer_as_it_is(model, options):
    model.fit(X, CODES)
    assert_array_equal(exported_answers(model, options=options)[-1], exported_answers(model)[-1])


def test_nearest_neighbors():
    model = sk.NearestNeighbors(n_neighbors=3).fit(X)
    np.testing.assert_allclose(exported_answers(model), model.kneighbors(QUERIES)[::-1])


@pytest.mark.parametrize("kind", [sk.GridSearchCV, sk.PathSearchCV])
def test_a_tuned_pipeline_in_float32(kind):
    pipeline = make_pipeline(StandardScaler(), sk.KNeighborsClassifier())
    search = kind(pipeline, {"kneighborsclassifier__n_neighbors": [3, 7]}).fit(X, CODES)
    labels, probabilities = exported_answers(search, np.float32)
    assert labels.tolist() == search.predict(QUERIES).tolist()
    assert probabilities == pytest.approx(search.predict_proba(QUERIES), abs=1e-6)
    by_class = exported_answers(search, np.float32, options=None)[1]
    assert list(by_class[0].values()) == pytest.approx(probabilities[0])


@pytest.mark.parametrize(
    ("model", "option"),
    [
        (sk.SVC(kernel=sk.kernels.RBF() + sk.kernels.Linear()), "kernel="),
        (sk.KNeighborsClassifier(metric="canberra"), "metric='canberra'"),
        (sk.KNeighborsClassifier(weights="gaussian"), "weights='gaussian'"),
        (sk.KNeighborsClassifier(distance_ties="share"), "distance_ties"),
    ],
)
def test_what_onnx_cannot_express_is_named(model, option):
    with pytest.raises(NotImplementedError, match=option):
        exported_answers(model.fit(X, CODES))
