"""The user's scorers, steps and callbacks see what scikit-learn's search shows them."""

import threading
import warnings

import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn import model_selection, svm
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes, make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from sklearn.tree import ExtraTreeRegressor
from threadpoolctl import threadpool_limits

import skcourse
from skcourse import model_selection as ours
from skcourse.model_selection import _engine
from tests.model_selection.helpers import (
    Log,
    PathShrinker,
    Shift,
    Shrinker,
    assert_like_grid_search,
    assert_same_results,
    numbered_rows,
)

X, y = make_classification(120, 6, random_state=0)
COSTS = [0.01, 1, 100]
# So high a limit makes even these few rows worth threads.
SCALED_SVC = make_pipeline(StandardScaler(), skcourse.SVC(tol=1e-8, max_iter=10**6))
SEARCHES = ["GridSearchCV", "PathSearchCV", "CoordinateSearchCV", "CoarseToFineSearchCV"]


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2):
        yield


def search(name, *arguments, **options):
    """Along one parameter, each of these tries the given values in their order."""
    own = {"n_refinements": 0} if name == "CoarseToFineSearchCV" else {}
    return getattr(ours, name)(*arguments, **own, **options)


def from_seed(run):
    """The result after seeding the global generator, and the number that it would give next."""
    np.random.seed(0)  # noqa: NPY002
    return run(), np.random.rand()  # noqa: NPY002


class Noise(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.is_fitted_ = True
        return self

    def transform(self, X):
        return X + np.random.normal(size=X.shape)  # noqa: NPY002


@pytest.mark.parametrize("name", SEARCHES)
def test_a_metric_may_overwrite_its_arguments(name):
    def in_thousandths(truth, predicted):
        truth *= 1000
        predicted *= 1000
        return mean_absolute_error(truth, predicted)

    scoring = make_scorer(in_thousandths, greater_is_better=False)
    model, grid = make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1e4, 100, 1]}
    found = search(name, model, grid, scoring=scoring).fit(*load_diabetes(return_X_y=True))
    assert found.cv_results_["mean_test_score"] == pytest.approx([-63236, -45188, -44265], abs=1)


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    ("model", "name", "values"),
    [
        (skcourse.SVC(tol=1e-8), "C", COSTS),
        (skcourse.KNeighborsClassifier(), "n_neighbors", [1, 5]),
    ],
)
def test_a_scorer_may_overwrite_the_rows_and_the_model(model, name, values, piped):
    def loss_without_columns(model, X, y):
        before = model.score(X, y)
        X[:, :5] = 0
        after = model.score(X, y)
        if piped:
            model[0].mean_ += 9
        return before - after

    if piped:
        model, name = (
            make_pipeline(StandardScaler(), model),
            f"{type(model).__name__.lower()}__{name}",
        )
    options = {"scoring": loss_without_columns, "return_train_score": True, "cv": 2}
    found = assert_like_grid_search(model, {name: values}, X, y, **options)
    assert found.best_score_ > 0.1


def test_a_step_inside_a_wrapper_may_overwrite_the_held_out_rows():
    inner = make_pipeline(StandardScaler(copy=False), skcourse.TikhonovRegressor())
    grid = {"regressor__tikhonovregressor__alpha": [0.1, 1, 10]}
    model = TransformedTargetRegressor(inner)
    assert_like_grid_search(model, grid, 3 * X + 5, y, cv=2, refit=False, tolerance=1e-9)


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("most_waiting", [2**26, 5000])
def test_a_scorer_meets_the_models_candidate_by_candidate(name, most_waiting, monkeypatch):
    monkeypatch.setattr(_engine, "_MOST_WAITING", most_waiting)
    seen, costs = [], [0.01, 0.1, 1, 10, 100]

    def scoring(model, X, y):
        seen.append((model[-1].C, X[0, 0]))
        return model.score(X, y)

    search(name, SCALED_SVC, {"svc__C": costs}, scoring=scoring, cv=model_selection.KFold(2)).fit(
        X, y
    )
    assert seen == [(C, first) for C in costs for first in X[[0, 60], 0]]


def test_work_is_still_shared_under_the_users_scorer():
    log, grid = Log(), {"factor": [0.5, 0.8]}
    options = {"scoring": make_scorer(lambda truth, predicted: 0), "cv": 3, "refit": False}
    ours.GridSearchCV(PathShrinker(log=log), grid, **options).fit(*numbered_rows())
    assert log.count_kinds() == {"path": 3, "query": 6, "recall": 6}


def test_the_users_step_is_called_as_often_and_in_the_same_order():
    def calls_by(library):
        seen = []
        spy = FunctionTransformer(lambda X: seen.append(X.sum()) or X)
        model = make_pipeline(spy, StandardScaler(), skcourse.SVC())
        library.GridSearchCV(model, {"svc__C": COSTS}, cv=2).fit(X, y)
        return seen

    assert calls_by(ours) == calls_by(model_selection)


def test_the_training_score_is_taken_on_the_rows_as_they_were_given():
    class Rememberer(BaseEstimator):
        def fit(self, X, y):
            self.rows_ = X
            return self

        def score(self, X, y):
            return X is self.rows_

    def train_scores(model):
        return ours.cross_validate(model, 3 * X + 5, y, return_train_score=True)["train_score"]

    assert train_scores(Rememberer()).all()
    in_place, copying = (make_pipeline(StandardScaler(copy=c), Ridge()) for c in (False, True))
    assert train_scores(in_place) == pytest.approx(train_scores(copying))


RANDOM = {
    "PCA": ([PCA(3, svd_solver="randomized", iterated_power=0, n_oversamples=1)], skcourse.SVC),
    "a projection before a built-in SVM": ([GaussianRandomProjection(3)], svm.SVC),
    "a built-in SVM": ([StandardScaler()], svm.SVC),
    "the user's step": ([StandardScaler(), Noise()], skcourse.SVC),
    "nothing": ([StandardScaler()], skcourse.SVC),
}


@pytest.mark.parametrize("case", RANDOM)
@pytest.mark.parametrize("scoring", [None, lambda m, X, y: m.score(X, y) + np.random.rand()])  # noqa: NPY002
@pytest.mark.parametrize("name", ["RandomizedSearchCV", "cross_val_score", "validation_curve"])
def test_the_global_generator_gives_the_same_numbers(case, scoring, name):
    steps, learner = RANDOM[case]
    model = make_pipeline(*steps, learner(tol=1e-8, max_iter=10**6))
    options = {"cv": model_selection.ShuffleSplit(3), "scoring": scoring}

    def run(library):
        if name == "cross_val_score":
            return library.cross_val_score(model, X, y, **options)
        if name == "validation_curve":
            return library.validation_curve(
                model, X, y, param_name="svc__C", param_range=COSTS, **options
            )
        found = library.RandomizedSearchCV(
            model, {"svc__C": loguniform(0.1, 9)}, n_iter=3, **options
        )
        return found.fit(X, y).cv_results_["mean_test_score"], found.decision_function(X)

    np.testing.assert_equal(from_seed(lambda: run(ours)), from_seed(lambda: run(model_selection)))


class Guesser(Shrinker):
    """A learner of the user's own, which draws in `fit` and overwrites its rows."""

    def fit(self, X, y):
        X *= np.random.rand()  # noqa: NPY002
        self.lock_ = threading.Lock()  # it cannot be copied
        return super().fit(X, y)


@pytest.mark.parametrize("scoring", [None, lambda m, X, y: m.score(X, y) + np.random.rand()])  # noqa: NPY002
@pytest.mark.parametrize(
    ("last", "name"), [(svm.SVR(), "C"), (ExtraTreeRegressor(), "ccp_alpha"), (Guesser(), "factor")]
)
def test_the_steps_before_a_random_last_step_are_still_shared(last, name, scoring):
    def run(library):
        log = Log()
        model = Pipeline([("shift", Shift(1, log)), ("last", last)])
        options = {"cv": 3, "refit": False, "scoring": scoring}
        found = library.GridSearchCV(model, {f"last__{name}": [0.01, 0.1, 1]}, **options)
        return found.fit(*numbered_rows()), len(log)

    ((found, n_fits), after), ((expected, _), then) = (
        from_seed(lambda one=one: run(one)) for one in (ours, model_selection)
    )
    assert_same_results(found, expected)
    assert after == then
    assert n_fits == 3 + (not isinstance(last, Guesser))  # one more to find out that it draws


@pytest.mark.parametrize("n_jobs", [None, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("splitter", ["ShuffleSplit", "KFold"])
@pytest.mark.parametrize("name", ["cross_val_score", "validation_curve", "learning_curve"])
def test_the_splitter_and_the_model_may_share_a_generator(name, splitter, n_jobs):
    def scores(module):
        rng = np.random.RandomState(0)
        shuffled = {"shuffle": True} if splitter == "KFold" else {}
        cv = getattr(model_selection, splitter)(3, random_state=rng, **shuffled)
        steps = GaussianRandomProjection(2, random_state=rng), skcourse.SVR(tol=1e-9)
        curve = {"param_name": "svr__C", "param_range": [1, 2]} if "validation" in name else {}
        found = getattr(module, name)(make_pipeline(*steps), X, y, cv=cv, n_jobs=n_jobs, **curve)
        return np.concatenate([*map(np.ravel, found), [rng.rand()]])

    np.testing.assert_allclose(scores(ours), scores(model_selection), atol=1e-6)


@pytest.mark.slow
def test_a_solver_that_turns_out_to_be_random_is_noticed():
    wide, labels = make_classification(700, 120, random_state=0)
    model, grid = make_pipeline(PCA(10), skcourse.SVC()), {"svc__C": [1, 10]}
    (found, after), (expected, then) = (
        from_seed(lambda one=one: one.GridSearchCV(model, grid, cv=4).fit(wide, labels))
        for one in (ours, model_selection)
    )
    assert_same_results(found, expected)
    assert after == then != from_seed(lambda: None)[1]


def test_comparisons_draw_as_one_cross_validation_after_another_would():
    model, grid = make_pipeline(GaussianRandomProjection(3), skcourse.SVC()), {"svc__C": COSTS}
    tuned, theirs = (one.GridSearchCV(model, grid, cv=2) for one in (ours, model_selection))
    expected, _ = from_seed(
        lambda: [model_selection.cross_val_score(one, X, y, cv=2) for one in (theirs, model)]
    )
    compared, _ = from_seed(lambda: ours.compare({"a": tuned, "b": model}, X, y, cv=2))
    nested, _ = from_seed(lambda: ours.nested_cross_validate(tuned, X, y, cv=2))
    np.testing.assert_equal(list(compared.scores.values()), expected)
    np.testing.assert_equal(nested["test_score"], expected[0])


def test_starts_are_scored_in_their_order():
    seen = []
    learner = skcourse.PerceptronClassifier(max_iter=100)
    starts = ours.MultiStartClassifier(learner, n_starts=6, random_state=0)
    starts.set_params(scoring=lambda model, X, y: seen.append(model.random_state) or 0)
    with warnings.catch_warnings(action="ignore"):
        starts.fit(X, y)
    assert seen == [model.random_state for model in starts.estimators_]


@pytest.mark.parametrize("on", ["pipeline", "step", "search"])
def test_callbacks_fire_as_often(on):
    class Counter(pytest.importorskip("sklearn.callback").FitCallback):
        def __init__(self):
            self.log = Log()

        def setup(self, estimator, context):
            pass

        def teardown(self, estimator, context):
            pass

        def on_fit_task_begin(self, estimator, context):
            self.log.append(context.task_name)

        def on_fit_task_end(self, estimator, context):
            pass

    def events(library):
        counter, model = Counter(), clone(SCALED_SVC)
        found = library.GridSearchCV(model, {"svc__C": COSTS}, cv=3)
        {"pipeline": model, "step": model[0], "search": found}[on].set_callbacks(counter)
        found.fit(X, y)
        return counter.log

    assert events(ours) == events(model_selection)
    assert len(events(ours)) >= 10


@pytest.mark.parametrize("name", SEARCHES)
def test_splits_may_be_slices(name):
    found, expected = (
        search(name, SCALED_SVC, {"svc__C": COSTS}, cv=[split]).fit(X, y).cv_results_
        for split in [(slice(0, 80), slice(80, 120)), (range(80), range(80, 120))]
    )
    np.testing.assert_equal(found["mean_test_score"], expected["mean_test_score"])


def test_sampled_parameters_keep_their_order():
    ranges = {"kernel": ["linear", "rbf"], "C": [1, 10]}
    found, expected = (
        one.RandomizedSearchCV(skcourse.SVC(), ranges, n_iter=3, cv=2, random_state=0).fit(X, y)
        for one in (ours, model_selection)
    )
    assert_same_results(found, expected)
    assert list(found.best_params_) == list(expected.best_params_) == ["kernel", "C"]


def test_an_svc_needs_no_probability_parameter():
    def __init__(self, C=1.0):
        self.C = C

    def fit(self, X, y):
        self.model_ = svm.SVC(C=self.C).fit(X, y)
        return self

    members = {"__init__": __init__, "fit": fit, "score": lambda m, X, y: m.model_.score(X, y)}
    bare = type(
        "SVC", (BaseEstimator,), {**members, "__module__": "sklearn.svm", "random_state": None}
    )
    model = make_pipeline(StandardScaler(), bare())
    found, expected = (
        one.GridSearchCV(model, {"svc__C": COSTS}, cv=2).fit(X, y)
        for one in (ours, model_selection)
    )
    assert_same_results(found, expected)


def test_the_count_of_fits_is_printed_before_them(capsys):
    options = {"cv": 2, "verbose": 1, "scoring": lambda *_: print("scored") or 0}
    ours.GridSearchCV(SCALED_SVC, {"svc__C": COSTS}, **options).fit(X, y)
    first, *rest = capsys.readouterr().out.splitlines()
    assert first == "Fitting 2 folds for each of 3 candidates, totalling 6 fits"
    assert rest == ["scored"] * 6


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (skcourse.KNeighborsClassifier(), {"n_neighbors": [1, 3, 500]}),
        (skcourse.KNeighborsClassifier(), {"n_neighbors": [1, 3, -1]}),
        (skcourse.SVC(), {"C": [1, 3, -1]}),
        (skcourse.TikhonovClassifier(), {"alpha": [1, 3, -1]}),
    ],
)
def test_a_bad_candidate_is_not_taken_for_a_failed_hook(model, grid):
    with pytest.warns(Warning, match="fail|non-finite") as caught:
        ours.GridSearchCV(model, grid, cv=2).fit(X, y)
    assert not [one for one in caught if "together" in str(one.message)]


QUERY, WITHIN = np.repeat(np.arange(12), 6), np.tile(np.arange(6), 12)
RANKED, GRADES = (WITHIN + 10.0 * QUERY)[:, None], WITHIN - 10 * QUERY
RANKER = skcourse.RankSVM(kernel="linear", random_state=0)
RANKERS = {"C": RANKER, "ranksvm__C": make_pipeline(StandardScaler(), RANKER)}


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("parameter", RANKERS)
@pytest.mark.slow
def test_the_groups_reach_a_ranker(name, parameter):
    found = search(name, RANKERS[parameter], {parameter: [1, 10]}, cv=model_selection.GroupKFold(3))
    assert found.fit(RANKED, GRADES, groups=QUERY).cv_results_["mean_test_score"].tolist() == [1, 1]
    assert found.score(RANKED, GRADES, groups=QUERY) == 1


@pytest.mark.parametrize("parameter", RANKERS)
@pytest.mark.slow
def test_the_groups_reach_a_ranker_in_every_assessment(parameter):
    model, options = RANKERS[parameter], {"groups": QUERY, "cv": model_selection.GroupKFold(2)}
    tuned = ours.GridSearchCV(model, {parameter: [1, 10]}, cv=2)
    found = [
        ours.cross_val_score(model, RANKED, GRADES, **options),
        ours.nested_cross_validate(tuned, RANKED, GRADES, **options)["test_score"],
        *ours.compare({"plain": model, "tuned": tuned}, RANKED, GRADES, **options).scores.values(),
    ]
    np.testing.assert_array_equal(found, 1)
