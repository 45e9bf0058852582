"""`to_sklearn` and `from_sklearn`: the other library's classes, and the same answers."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble, model_selection, neighbors, svm
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skcourse
from skcourse import from_sklearn, to_sklearn
from skcourse._compat.twins import PAIRS

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:.*probability.*:FutureWarning"
)

rng = np.random.default_rng(0)
X, QUERIES = rng.normal(1, size=(60, 4)), rng.normal(1, size=(20, 4))
NUMBERS = X[:, 0] + np.sin(X[:, 1])
CLASSES = np.array(["a", "b", "c"])[np.digitize(NUMBERS, [1, 2])]
METHODS = ("predict", "decision_function", "predict_proba", "score_samples", "transform")
C_GRID = {"C": [0.1, 10]}
ridge = {"fit_intercept": False}

MODELS = [
    *(skcourse.SVC(kernel=kernel) for kernel in ("rbf", "linear", "poly")),
    skcourse.SVC(probability=True, random_state=0, class_weight="balanced"),
    skcourse.SVR(C=3),
    skcourse.OneClassSVM(nu=0.3),
    skcourse.KNeighborsClassifier(3, weights="distance"),
    skcourse.KNeighborsRegressor(p=1),
    skcourse.NearestNeighbors(n_neighbors=2),
    skcourse.KernelDensity(bandwidth=0.8),
    skcourse.MLPClassifier((5,), max_iter=5, random_state=0),
    skcourse.MLPRegressor(hidden_layer_sizes=(5,), max_iter=5, random_state=0),
    *(skcourse.KernelPCA(2, kernel=kernel) for kernel in ("linear", "rbf", "cosine", "poly")),
    skcourse.TikhonovRegressor(3),
    skcourse.TikhonovClassifier(3),
    skcourse.KernelTikhonovRegressor(gamma=0.3, **ridge),
    skcourse.KernelTikhonovRegressor(kernel="poly", gamma="auto", **ridge),
    skcourse.KernelTikhonovRegressor(kernel="linear", **ridge),
    skcourse.GridSearchCV(
        make_pipeline(StandardScaler(), skcourse.SVC()), {"svc__C": [1, 9]}, cv=2
    ),
    skcourse.PathSearchCV(skcourse.SVC(), C_GRID, cv=2),
    skcourse.RandomizedSearchCV(skcourse.SVR(), C_GRID, n_iter=2, cv=2, random_state=0),
    skcourse.HalvingGridSearchCV(skcourse.SVR(), C_GRID, cv=2, random_state=0),
    skcourse.HalvingRandomSearchCV(skcourse.SVR(), C_GRID, n_candidates=2, cv=2, random_state=0),
    model_selection.GridSearchCV(
        make_pipeline(skcourse.SVR()), {"svr": [skcourse.SVR(), skcourse.TikhonovRegressor()]}, cv=2
    ),
    OneVsRestClassifier(skcourse.SVC()),
    CalibratedClassifierCV(skcourse.SVC(), cv=2),
]


def assert_same_answers(one, other, queries=QUERIES, atol=1e-9):
    methods = [name for name in (*METHODS, "kneighbors") if hasattr(one, name)]
    assert methods
    for name in methods:
        ours, theirs = (np.asarray(getattr(model, name)(queries)) for model in (one, other))
        if ours.dtype.kind == "U":
            assert ours.tolist() == theirs.tolist()
        else:  # LIBSVM couples probabilities by a short iteration
            np.testing.assert_allclose(ours, theirs, atol=5e-3 if "proba" in name else atol)


def test_every_pair_is_tested():
    assert {pair.ours for pair in PAIRS} <= {type(model).__name__ for model in MODELS}


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_fitted_model_crosses_in_both_directions(model):
    y = CLASSES if is_classifier(model) else NUMBERS
    ours = clone(model).fit(X, y)
    before, saved = repr(ours), pickle.dumps(to_sklearn(ours))
    assert b"skcourse" not in saved
    assert repr(ours) == before
    assert_same_answers(ours, pickle.loads(saved))

    theirs = to_sklearn(model).fit(X, y)
    back = pickle.dumps(from_sklearn(theirs))
    assert b"skcourse" in back
    assert_same_answers(theirs, pickle.loads(back))
    if "probability" not in before and "Calibrated" not in before:
        assert_same_answers(ours, theirs, atol=0.02)


@pytest.mark.parametrize(
    ("model", "rows", "y"),
    [
        (skcourse.SVC(), X, NUMBERS > 1.5),
        (skcourse.SVC(), sparse.csr_matrix(X), CLASSES),
        (skcourse.SVR(), sparse.csr_array(X), NUMBERS),
        (skcourse.SVC(kernel="precomputed"), X @ X.T, CLASSES),
        (skcourse.KernelTikhonovRegressor(kernel="precomputed", **ridge), X @ X.T, NUMBERS),
        (skcourse.KernelTikhonovRegressor(**ridge), X.round(), X[:, :2].round()),
        (skcourse.KernelPCA(2, kernel="precomputed"), X @ X.T, None),
        (skcourse.KernelPCA(2), sparse.csr_array(X), None),
        (skcourse.KNeighborsClassifier(), X, X[:, :2] > 1),
        (skcourse.MLPClassifier((3,), max_iter=3, random_state=0), X, (X[:, :2] > 1).astype(int)),
        (skcourse.TikhonovClassifier(), X, NUMBERS > 1.5),
        (skcourse.KernelDensity(bandwidth="scott"), X[:, :1], None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_kinds_of_data_come_back(model, rows, y):
    theirs = to_sklearn(model.fit(rows, y))
    assert_same_answers(model, theirs, rows)
    assert_same_answers(model, from_sklearn(theirs), rows)


def test_a_function_as_kernel_crosses_from_scikit_learn():
    theirs = svm.SVC(kernel=lambda A, B: A @ B.T).fit(X, CLASSES)
    assert_same_answers(theirs, ours := from_sklearn(theirs))
    with pytest.raises(ValueError, match="function as kernel"):
        to_sklearn(ours)


def test_a_converted_network_trains_on():
    ours = skcourse.MLPClassifier((3,), max_iter=3, random_state=0).fit(X, CLASSES)
    for model in (to_sklearn(ours), from_sklearn(to_sklearn(ours))):
        assert len(model.partial_fit(X, CLASSES).loss_curve_) == 4
    assert len(ours.loss_curve_) == 3


def test_column_names_and_the_kind_of_output_are_kept():
    frame = pytest.importorskip("pandas").DataFrame(X, columns=list("abcd"))
    theirs = to_sklearn(skcourse.KernelPCA(2).set_output(transform="pandas").fit(frame))
    assert theirs.feature_names_in_.tolist() == list("abcd")
    assert from_sklearn(theirs).transform(frame).columns.tolist() == ["kernelpca0", "kernelpca1"]


def test_a_grid_is_written_in_the_other_librarys_words():
    search = model_selection.GridSearchCV(KernelRidge(), {"gamma": [None, 0.1]})
    assert from_sklearn(search).param_grid == {"gamma": ["auto", 0.1]}
    assert search.param_grid == {"gamma": [None, 0.1]}


@pytest.mark.parametrize(
    ("convert", "model", "message"),
    [
        (to_sklearn, skcourse.KNeighborsClassifier(distance_ties="share"), "distance_ties='share'"),
        (to_sklearn, skcourse.KNeighborsClassifier(weights="inverse_square"), "'weights'"),
        (to_sklearn, skcourse.KNeighborsRegressor().fit(X, NUMBERS, X[:, 0] ** 2), "sample_weight"),
        (to_sklearn, skcourse.SVC(kernel=skcourse.kernels.RBF(1)), "kernel=RBF"),
        (to_sklearn, skcourse.MLPClassifier(solver="rprop"), "'solver'"),
        (to_sklearn, skcourse.KernelDensity(bandwidth="scott"), "bandwidth='scott'"),
        (to_sklearn, skcourse.TikhonovRegressor(penalty=np.eye(4)), "penalty="),
        (to_sklearn, skcourse.KernelTikhonovRegressor(gamma=1), "needs fit_intercept=False"),
        (to_sklearn, skcourse.KernelTikhonovRegressor(**ridge), "'gamma'"),
        (to_sklearn, make_pipeline(skcourse.FindS()), "no counterpart of FindS"),
        (to_sklearn, skcourse.GridSearchCV(skcourse.SVC(), {"solver": ["qp"]}), "varies solver"),
        (
            to_sklearn,
            skcourse.GridSearchCV(skcourse.MLPClassifier(), {"solver": ["adam", "rprop"]}),
            "'solver'",
        ),
        (from_sklearn, Ridge(positive=True), "positive=True"),
        (from_sklearn, KernelRidge(kernel="laplacian"), "kernel"),
        (from_sklearn, neighbors.KernelDensity(metric="manhattan"), "metric='manhattan'"),
        (from_sklearn, ensemble.RandomForestClassifier(), "no counterpart of RandomForest"),
    ],
)
def test_what_cannot_be_expressed_is_named(convert, model, message):
    with pytest.raises(ValueError, match=message):
        convert(model)


def test_a_class_is_refused():
    with pytest.raises(TypeError, match="estimator object"):
        to_sklearn(skcourse.SVC)
