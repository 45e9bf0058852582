"""An exported model answers in onnxruntime as the estimator does."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skcourse as sk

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


def exported_answers(model, dtype=np.float64, **options):
    queries = QUERIES.astype(dtype)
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
        (sk.KNeighborsClassifier(class_weight="balanced"), "class_weight"),
    ],
)
def test_what_onnx_cannot_express_is_named(model, option):
    with pytest.raises(NotImplementedError, match=option):
        exported_answers(model.fit(X, CODES))
