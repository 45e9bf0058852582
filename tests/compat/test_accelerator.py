"""Under the accelerator, a program sees what scikit-learn alone would have shown it."""

import copy
import io
import pickle
import re
import threading
import warnings
from contextlib import redirect_stdout
from functools import cache, wraps
from importlib import import_module
from operator import attrgetter, is_not
from types import FunctionType
from unittest import mock

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn import cluster, model_selection as ms, neighbors, svm
from sklearn.decomposition import PCA, KernelPCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

import skcourse
from skcourse._compat.accelerator import PARTS, log, patching
from skcourse._compat.accelerator.patching import accelerating
from skcourse._compat.accelerator.probing import are_alike

# ruff: noqa: NPY002  (the global generator is under test)

rng = np.random.default_rng(0)
X, QUERIES = rng.normal(size=(90, 4)), rng.normal(size=(30, 4))
NUMBERS = X[:, 0] + np.sin(X[:, 1]) + rng.normal(0, 0.3, 90)
y = np.digitize(NUMBERS, [-0.5, 0.5])
SPARSE = sparse.csr_matrix(np.where(X > -0.5, X, 0) + np.eye(90, 4))
TIGHT, MSE = {"tol": 1e-8}, "neg_mean_squared_error"


@pytest.fixture
def verdicts(tmp_path, monkeypatch):
    """Gives the verdicts on the calls so far, where "" stands for an accelerated one."""
    monkeypatch.setattr(log, "_folder", str(tmp_path))
    return lambda title="": {one for name, one, _ in log.read(tmp_path) if name and title in name}


def observe(work):
    """All that a program can see of `work`."""
    np.random.seed(0)
    with warnings.catch_warnings(record=True) as caught, redirect_stdout(io.StringIO()) as printed:
        warnings.simplefilter("always")
        try:
            result = work()
        except ValueError as error:
            result = repr(error)
    said = [
        (one.category.__name__, str(one.message)[:60], one.filename, one.lineno) for one in caught
    ]
    return result, said, re.sub(r"time=.*", "", printed.getvalue()), np.random.randint(2**31)


def assert_unchanged(work):
    expected = observe(work)
    with skcourse.accelerate(), accelerating("always"):
        found = observe(work)
    assert found[1:] == expected[1:]
    assert are_alike(found[0], expected[0])
    assert b"skcourse" not in pickle.dumps(found[0])
    return expected[0]


def fit_and_ask(model, rows=X, targets=y, **params):
    fitted = sklearn.clone(model).fit(rows, targets, **params)
    methods = ("predict", "decision_function", "predict_proba", "score_samples", "transform")
    return fitted, [getattr(fitted, name)(rows * 0.9) for name in methods if hasattr(fitted, name)]


def network(cls=MLPClassifier, **settings):
    return cls(**{"hidden_layer_sizes": (6, 3), "max_iter": 12, "batch_size": 32} | settings)


OURS = [
    (svm.SVC(**TIGHT), X, y),
    (svm.SVC(kernel="poly", class_weight="balanced", **TIGHT), X, np.array(list("abc"))[y]),
    (svm.SVC(kernel="linear", random_state=0, **TIGHT), X, y > 0),
    (svm.SVC(probability=True, class_weight={0: 2}, **TIGHT), X, y),
    (svm.SVC(probability=True, **TIGHT), SPARSE, y > 0),
    (svm.SVR(**TIGHT), SPARSE, NUMBERS),
    (svm.OneClassSVM(**TIGHT), X, None),
    *((neighbors.KNeighborsClassifier(algorithm=one), X, y) for one in ("brute", "ball_tree")),
    *((neighbors.KNeighborsRegressor(weights="distance", p=p), X, y) for p in (1, 3, np.inf)),
    (neighbors.KNeighborsRegressor(weights="distance", metric="cosine"), X + 1, y),
    (neighbors.KNeighborsRegressor(weights="distance"), SPARSE, y),
    (neighbors.RadiusNeighborsRegressor(2.5, weights="distance"), X.astype(np.float32), y),
    (neighbors.LocalOutlierFactor(novelty=True), X, None),
    (neighbors.KNeighborsTransformer(), SPARSE.astype(np.float32), None),
    (cluster.DBSCAN(1.1), X, None),
    *((neighbors.KernelDensity(bandwidth=one), X, None) for one in ("scott", 0.01)),
    (KernelPCA(2, kernel="rbf", fit_inverse_transform=True, eigen_solver="arpack"), X, None),
    (KernelPCA(2, kernel="cosine"), SPARSE, None),
    (network(verbose=True, alpha=0.1), X, y),
    (network(early_stopping=True, n_iter_no_change=2, verbose=True), X, y > 0),
    (network(solver="sgd", learning_rate="adaptive", tol=1, n_iter_no_change=1, verbose=1), X, y),
    (network(solver="sgd", learning_rate="invscaling", nesterovs_momentum=False), X, X > 0),
    (network(solver="lbfgs", activation="tanh", alpha=1), X, y),
    (network(), 300 * X, y),  # whose outputs saturate
    (network(MLPRegressor, activation="logistic", shuffle=False), SPARSE, X[:, :2]),
    (network(MLPRegressor), X.astype(np.float32), NUMBERS.astype(np.float32)),
]


@pytest.mark.parametrize(("model", "rows", "targets"), OURS, ids=lambda one: type(one).__name__)
def test_our_work_leaves_no_trace(model, rows, targets, verdicts):
    result = assert_unchanged(lambda: fit_and_ask(model, rows, targets))
    assert not isinstance(result, str)
    assert verdicts() == {""}


class OwnGradient(MLPClassifier):
    def _compute_loss_grad(self, *arguments):
        super()._compute_loss_grad(*arguments)
        arguments[-2][0] *= 0


@pytest.mark.parametrize(
    ("model", "params", "reason"),
    [
        (svm.SVC(max_iter=3), {}, "max_iter is set"),
        (svm.SVC(kernel="sigmoid"), {}, "kernel='sigmoid'"),
        (svm.OneClassSVM(nu=1), {}, "nu=1"),
        (svm.NuSVC(), {}, "skcourse has no ν-SVM"),
        (svm.SVC(), {"sample_weight": np.arange(90) % 4}, "a row has no weight"),
        (neighbors.KNeighborsClassifier(metric="canberra"), {}, "metric='canberra'"),
        (neighbors.KNeighborsClassifier(100), {}, "n_neighbors is out of range"),
        (neighbors.KernelDensity(metric="manhattan"), {}, "metric='manhattan'"),
        (KernelPCA(6), {}, "a component has no variance"),
        (KernelPCA(2, eigen_solver="randomized"), {}, "eigen_solver='randomized'"),
        (network(OwnGradient), {}, "_compute_loss_grad is overridden"),
        (network(batch_size=500), {}, "batch_size is too large"),
    ],
)
def test_the_built_in_runs_where_we_would_differ(model, params, reason, verdicts):
    assert_unchanged(lambda: fit_and_ask(model, **params))
    assert reason in verdicts()


@pytest.mark.parametrize(
    ("cls", "work"),
    [(KernelPCA, lambda: KernelPCA(2).fit(X)), (svm.SVC, lambda: ms.cross_val_score(SVC, X, y))],
)
def test_a_library_that_logs_fits_sees_each_of_them(cls, work, monkeypatch):
    fit, seen = cls.fit, []
    monkeypatch.setattr(cls, "fit", wraps(fit)(lambda *args: seen.append(1) or fit(*args)))
    assert_unchanged(work)
    assert len(seen) == (2 if cls is KernelPCA else 10)


def test_a_warning_of_ours_hands_the_fit_back(verdicts):
    def warn(*args, **kwargs):
        skcourse._utils.display.warn("stopped short")

    with mock.patch.object(skcourse.SVC, "fit", warn):
        assert_unchanged(lambda: svm.SVC().fit(X, y))
    assert verdicts() == {"UserWarning in skcourse: stopped short"}


def test_small_work_is_left_alone_and_large_work_is_not(verdicts):
    rows = np.random.default_rng(0).normal(size=(1500, 10))
    with skcourse.accelerate():
        svm.SVC().fit(X, y)
        assert verdicts() == {"too little work to gain from"}
        svm.SVR().fit(rows, rows[:, 0])
        neighbors.LocalOutlierFactor().fit(rows)
        cluster.DBSCAN(0.05).fit(rows.reshape(-1, 2))
    assert verdicts("SVR") == verdicts("LocalOutlierFactor") == {""}
    assert verdicts("radius_neighbors") == {"too little work to gain from"}


def test_a_tree_that_prunes_well_is_left_alone_in_many_columns(verdicts):
    line = np.outer(np.random.default_rng(0).normal(size=40_000), np.ones(10))
    with skcourse.accelerate():
        neighbors.NearestNeighbors(algorithm="ball_tree").fit(line).kneighbors(line[:100])
    assert verdicts() == {"too little work to gain from"}


def test_rows_on_the_radius_are_the_built_ins(verdicts):
    grid = np.indices((4, 4, 4)).reshape(3, -1).T / 10
    assert_unchanged(lambda: neighbors.radius_neighbors_graph(grid, 0.1))
    assert verdicts() == {"rounding decides at the radius"}


def test_partial_fit_goes_on_from_the_built_ins_optimiser():
    def work():
        model = network(random_state=0)
        for when in ("always", "never", "always"):
            with accelerating(when):
                model.partial_fit(X, y, classes=[0, 1, 2])
        return model

    assert assert_unchanged(work).t_ == 270


def test_a_model_that_was_loaded_or_edited_predicts_from_what_it_holds(verdicts):
    saved = pickle.dumps(
        [svm.SVC().fit(X, y), neighbors.KNeighborsRegressor(algorithm="brute").fit(X, y)]
    )

    def work():
        svc, knn = pickle.loads(saved)
        answers = [svc.decision_function(QUERIES), knn.predict(QUERIES)]
        svc, svc.kernel = copy.deepcopy(svc), "linear"
        svc.support_vectors_[:5] = knn._fit_X[:30] = 0.123
        svc._intercept_ += 1
        knn._fit_X += X / 2
        return [*answers, svc.decision_function(QUERIES), knn.predict(QUERIES)]

    assert_unchanged(work)
    assert verdicts() == {""}


def search(model, grid, targets=y, **options):
    return lambda: ms.GridSearchCV(model, grid, **{"cv": 3} | options).fit(X, targets)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


SVC, C_GRID = svm.SVC(**TIGHT), {"C": [0.1, 1, 10]}
EXPERIMENTS = [
    search(SVC, C_GRID, verbose=3, return_train_score=True),
    search(
        SVC,
        C_GRID,
        scoring={"a": "accuracy", "f": make_scorer(f1_score, average=None, labels=[1])},
        refit="a",
    ),
    search(scaled(Ridge()), {"ridge__alpha": np.logspace(-1, 2, 4)}, NUMBERS),
    search(RidgeClassifier(), {"alpha": [1, 100]}),
    search(KernelRidge(kernel="rbf"), {"alpha": [0.1, 1], "gamma": [None, 0.1]}, NUMBERS),
    search(neighbors.KNeighborsClassifier(), {"n_neighbors": [1, 4], "p": [1, 2]}),
    search(neighbors.KernelDensity(), {"bandwidth": [0.7, 1]}, None),
    search(MultiOutputRegressor(svm.SVR(**TIGHT)), {"estimator__C": [1, 2]}, X[:, :2]),
    search(scaled(LogisticRegression()), {"logisticregression__C": [0.1, 1]}),
    lambda: ms.RandomizedSearchCV(SVC, C_GRID, n_iter=2, cv=ms.KFold(2, shuffle=True)).fit(X, y),
    lambda: ms.cross_validate(scaled(SVC), X, y, cv=3, return_indices=True),
    lambda: ms.validation_curve(SVC, X, y, param_name="C", param_range=np.array([0.1, 1]), cv=2),
    lambda: ms.learning_curve(SVC, X, y, train_sizes=[0.5, 1], cv=2),
    lambda: ms.permutation_test_score(SVC, X, y, cv=3, n_permutations=8),
    lambda: ms.permutation_test_score(
        scaled(Ridge()), X, NUMBERS, groups=y, cv=ms.GroupKFold(3), n_permutations=3, scoring=MSE
    ),
    lambda: ms.cross_val_score(network(random_state=0), X, y, cv=3),
    search(scaled(network(random_state=0)), {"mlpclassifier__alpha": [0.1, 10]}),
]


def visible(experiment):
    def work():
        result = experiment()
        return [getattr(result, n, result) for n in ("cv_results_", "best_estimator_")]

    return work


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_the_engine_leaves_no_trace(experiment, verdicts):
    assert not isinstance(assert_unchanged(visible(experiment)), str)
    assert verdicts("cross-validation") == {""}


def with_one_generator():
    rng = np.random.RandomState(0)
    model = make_pipeline(GaussianRandomProjection(2, random_state=rng), SVC)
    return ms.cross_val_score(model, X, y, cv=ms.ShuffleSplit(3, random_state=rng))


@pytest.mark.parametrize(
    "experiment",
    [
        with_one_generator,
        lambda: ms.permutation_test_score(SVC, X, y, cv=2, n_permutations=2, random_state=None),
        lambda: ms.cross_val_score(network(), X, y, cv=2),
        search(network(random_state=0), {"random_state": [0, None]}),
        search(network(random_state=0), {"alpha": [0.1, 10]}, verbose=2),
        search(SVC, {"C": [-1, 1]}),
        search(SVC, {"C": [-1, 1]}, error_score="raise"),
        search(SVC, C_GRID, y[:, None]),
        search(SVC, {"max_iter": [2, -1]}),
        search(SVC, C_GRID, scoring=lambda model, X, y: type(model) is svm.SVC),
        search(neighbors.KNeighborsClassifier(), {"weights": ["uniform", "inverse_square"]}),
        search(neighbors.KernelDensity(), {"bandwidth": ["scott", 1]}, None),
        search(make_pipeline(PCA(2, svd_solver="randomized"), SVC), {"svc__C": [1, 2]}),
        lambda: ms.cross_val_score(SVC, X, y, cv=ms.ShuffleSplit(3)),
        lambda: ms.cross_validate(SVC, X, y, cv=2, return_estimator=True),
        lambda: ms.cross_val_score(SVC, X, y, cv=2, params={"sample_weight": np.arange(90) % 4}),
    ],
)
def test_the_engine_declines_what_would_show(experiment, verdicts):
    assert_unchanged(visible(experiment))
    assert len(reasons := verdicts("cross-validation")) == 1
    assert reasons != {""}


def test_a_permutation_test_runs_on_the_twin():
    with mock.patch.object(skcourse.SVC, "fit", autospec=True, side_effect=skcourse.SVC.fit) as fit:
        assert_unchanged(lambda: ms.permutation_test_score(SVC, X, y, cv=2, n_permutations=2))
    assert fit.call_count == 6


def test_permutations_share_their_kernel_values():
    folds = import_module("skcourse.svm._folds")
    with mock.patch.object(folds, "stored_rows", wraps=folds.stored_rows) as gram:
        model = svm.SVC(gamma=0.5, **TIGHT)
        assert_unchanged(lambda: ms.permutation_test_score(model, X, y, n_permutations=5))
    assert gram.call_count == 1


def test_seeded_networks_are_trained_side_by_side(monkeypatch):
    networks, meeting = import_module(f"{patching.__package__}.networks"), threading.Barrier(2)
    train, met = networks._train, []
    monkeypatch.setattr(networks, "_train", lambda *a: (met.append(meeting.wait(10)), train(*a)))
    with threadpool_limits(2):
        assert_unchanged(lambda: ms.cross_val_score(network(random_state=0), X, y, cv=4))
    assert sorted(met) == [0, 0, 1, 1]


@pytest.mark.parametrize("is_whole", [True, False])
def test_only_true_leave_one_out_folds_take_the_engines_shortcut(is_whole):
    folds = [(train[not is_whole :], test) for train, test in ms.LeaveOneOut().split(X)]
    model, engine = (
        neighbors.KNeighborsRegressor(),
        import_module("skcourse.model_selection._engine"),
    )
    with mock.patch.object(engine, "leave_one_out", wraps=engine.leave_one_out) as shortcut:
        assert_unchanged(lambda: ms.cross_val_score(model, X, NUMBERS, cv=folds, scoring=MSE))
    assert shortcut.called == is_whole


@pytest.mark.parametrize(("scoring", "is_shared"), [("accuracy", True), ("neg_log_loss", False)])
def test_a_search_skips_probabilities_that_nobody_reads(scoring, is_shared, verdicts):
    work = visible(search(svm.SVC(probability=True, **TIGHT), C_GRID, scoring=scoring))
    expected = observe(work)
    with skcourse.accelerate(), accelerating("always"):
        found = observe(work)
    assert are_alike(found[0], expected[0])
    assert (set(found[1]), found[3]) == (set(expected[1]), expected[3])
    assert (verdicts("cross-validation") == {""}) == is_shared


def test_other_libraries_work_as_without_it(verdicts):
    try:
        from imblearn.over_sampling import SMOTE
        from skl2onnx import to_onnx
    except ImportError as error:  # which they also raise on a scikit-learn that is too new for them
        pytest.skip(str(error))

    def work():
        graph = to_onnx(sklearn.clone(SVC).fit(X, y), X[:1].astype(np.float32)).graph
        return SMOTE(random_state=0).fit_resample(X, y), [output.name for output in graph.output]

    assert_unchanged(work)
    assert verdicts("SVC") == verdicts("NearestNeighbors") == {""}


def test_outside_the_accelerator_a_built_in_runs_its_own_code():
    with mock.patch.object(skcourse.SVC, "fit") as fit, accelerating("always"):
        skcourse.GridSearchCV(svm.SVC(), C_GRID, cv=2).fit(X, y)
    assert not fit.called


def test_compare_with_sklearn_times_the_real_built_in(verdicts):
    with skcourse.accelerate(), accelerating("always"):
        skcourse.model_selection.compare_with_sklearn(svm.SVC(), X, y, cv=2)
    assert not verdicts()


@pytest.mark.slow
def test_workers_are_accelerated_while_the_caller_is():
    def ask():
        return Parallel(2)(delayed(skcourse.is_accelerated)() for _ in range(4))

    with skcourse.accelerate():
        assert all(ask())
        with accelerating("never"):
            assert not any(ask())
    assert not any(ask())


def part_named(name):
    return import_module(f"skcourse._compat.accelerator.{name}")


def built_ins():
    keys = [key.split(":") for name in PARTS for key in part_named(name).REPLACEMENTS]
    return [attrgetter(path)(import_module(f"sklearn.{module}")) for module, path in keys]


def test_the_last_stop_restores_everything():
    before = built_ins()
    with pytest.raises(KeyError), skcourse.accelerate():  # noqa: PT012
        skcourse.accelerate().stop()
        assert skcourse.is_accelerated()
        assert all(map(is_not, built_ins(), before))
        raise KeyError
    assert not skcourse.is_accelerated()
    assert built_ins() == before


def test_the_notebook_extension_loads_and_unloads():
    skcourse.load_ipython_extension(None)
    was_on = skcourse.is_accelerated()
    skcourse.unload_ipython_extension(None)
    assert (was_on, skcourse.is_accelerated()) == (True, False)


@pytest.mark.parametrize("name", PARTS)
def test_this_version_passes_the_probe(name):
    with skcourse.accelerate():
        assert patching.passes_probe.__wrapped__(part_named(name))


def test_a_later_version_with_other_insides_stays_unaccelerated(monkeypatch, verdicts):
    dense_fit = svm.SVC._dense_fit

    def later(self, *args, **kwargs):
        dense_fit(self, *args, **kwargs)
        self.intercept_ += 1

    as_if_theirs = FunctionType(later.__code__, vars(svm._base), closure=later.__closure__)
    monkeypatch.setattr(svm._base.BaseLibSVM, "_dense_fit", as_if_theirs)
    monkeypatch.setattr(sklearn, "__version__", "1.99.0")
    monkeypatch.setattr(patching, "passes_probe", cache(patching.passes_probe.__wrapped__))
    assert_unchanged(lambda: [fit_and_ask(one) for one in (SVC, neighbors.KernelDensity())])
    assert verdicts("SVC") == {"this version of scikit-learn works differently"}
    assert verdicts("KernelDensity") == {""}


def test_a_part_whose_function_is_gone_is_not_installed(monkeypatch):
    monkeypatch.delattr(svm._base.BaseLibSVM, "_sparse_fit")
    before = svm.SVC._dense_fit
    with skcourse.accelerate():
        assert svm.SVC._dense_fit is before
