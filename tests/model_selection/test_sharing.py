"""What is shared is done once, on the training rows alone, wherever it runs."""

import os
import threading

import joblib
import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_info, threadpool_limits

from skcourse.model_selection import CoarseToFineSearchCV, CoordinateSearchCV, PathSearchCV
from skcourse.svm import SVR
from tests.model_selection.helpers import (
    Log,
    PathShrinker,
    Shift,
    Shrinker,
    assert_like_grid_search,
    assert_same_results,
    numbered_rows,
)

X, y = numbered_rows()
GRID = {"second__by": [1, 2], "model__factor": [0.5, 0.8, 1]}


def chain(log=None):
    steps = [("first", Shift(3, log)), ("second", Shift(0, log)), ("model", PathShrinker(log=log))]
    return Pipeline(steps)


def scored_with_weights(pipeline):
    """In scikit-learn 1.6 a search heeds the pipeline's own request, and not those of its steps."""
    is_old = (
        sklearn.__version__.startswith("1.6") and sklearn.get_config()["enable_metadata_routing"]
    )
    return pipeline.set_score_request(sample_weight=True) if is_old else pipeline


def test_each_shared_step_and_each_path_runs_once_for_a_fold():
    log = Log()
    PathSearchCV(chain(log), GRID, cv=4, refit=False).fit(X, y)
    for_a_fold = {"shift": 1 + 2, "path": 2, "query": 4, "recall": 4, "fit": 2, "predict": 2}
    assert log.count_kinds() == {kind: 4 * count for kind, count in for_a_fold.items()}


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_a_default_pipeline_shares_under_every_setting(routing, weighted, scoring):
    log, params = Log(), {"sample_weight": np.arange(len(y)) % 3 + 1.0} if weighted else {}
    with sklearn.config_context(enable_metadata_routing=routing):
        model = PathShrinker(log=log)
        if routing:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
            scoring = scoring and get_scorer(scoring).set_score_request(sample_weight=True)
        pipeline = scored_with_weights(make_pipeline(Shift(3, log), model))
        grid = {"pathshrinker__factor": [0.5, 0.8]}
        options = {"cv": 4, "refit": False, "scoring": scoring, "error_score": "raise"}
        search = PathSearchCV(pipeline, grid, **options).fit(X, y, **params)
        assert log.count_kinds() == {"shift": 4, "path": 4, "query": 8, "recall": 8}
        if routing:
            assert_same_results(search, GridSearchCV(pipeline, grid, **options).fit(X, y, **params))


def test_weights_that_a_transformer_wants_for_scoring_reach_it():
    class Weighing(BaseEstimator):
        def fit(self, X, y):
            self.is_fitted_ = True
            return self

        def fit_transform(self, X, y, sample_weight=None):
            return self.fit(X, y).transform(X, sample_weight)

        def transform(self, X, sample_weight=None):
            return X if sample_weight is None else X * sample_weight[:, None]

    with sklearn.config_context(enable_metadata_routing=True):
        model = PathShrinker().set_fit_request(sample_weight=True)
        pipeline = make_pipeline(
            Weighing().set_transform_request(sample_weight=True),
            model.set_score_request(sample_weight=True),
        )
        grid, params = {"pathshrinker__factor": [0.5, 0.8]}, {"sample_weight": 1 + y**2}
        pipeline = scored_with_weights(pipeline)
        assert_like_grid_search(pipeline, grid, X, y, params, refit=False, error_score="raise")


class Validated(Shrinker):
    """It logs the mean of the validation rows that it is given."""

    def fit(self, X, y, X_val=None):
        self.log.append(("mean", round(X_val[:, 1:].mean(), 9)))
        return self._adopt(np.ones(X.shape[1]))


@pytest.mark.parametrize("search", [PathSearchCV, CoordinateSearchCV, CoarseToFineSearchCV])
def test_validation_rows_pass_through_the_steps_before_theirs(search):
    log, X_val = Log(), np.zeros((7, 4))
    with sklearn.config_context(enable_metadata_routing=True):
        copier = FunctionTransformer(np.copy)
        model = Validated(log=log).set_fit_request(X_val=True)
        pipeline = make_pipeline(copier, Shift(3), model, transform_input=["X_val"])
        search(pipeline, {"validated__factor": [1.0, 2.0]}, cv=2).fit(X, y, X_val=X_val)
    assert {mean for kind, mean in log if kind == "mean"} == {3}


def test_validation_rows_without_routing_arrive_as_the_pipeline_hands_them_on():
    """Its default is to transform them from scikit-learn 1.10 on."""
    log, params = Log(), {"validated__X_val": np.zeros((7, 4))}
    pipeline = make_pipeline(FunctionTransformer(np.copy), Shift(3), Validated(log=log))
    sklearn.clone(pipeline).fit(X, y, **params)
    PathSearchCV(pipeline, {"validated__factor": [1, 2]}, cv=2).fit(X, y, **params)
    assert [mean for kind, mean in log if kind == "mean"] == [log[0][1]] * 6


def test_held_out_rows_are_only_ever_queries():
    log, (split, *_) = Log(), KFold(4, shuffle=True, random_state=0).split(X)
    PathSearchCV(chain(log), GRID, cv=[split], refit=False).fit(X, y)
    assert len(log.count_kinds()) == 6
    for kind, rows in log:
        assert rows == set(split[0] if kind in ("shift", "path", "fit") else split[1])


def test_steps_that_overwrite_their_input_do_not_disturb_each_other():
    options = {"cv": 3, "refit": False}
    assert_like_grid_search(chain(), GRID, X, y, **options)
    assert_like_grid_search(chain(), GRID, X, y, scoring=lambda m, X, y: m.score(X, y), **options)
    assert_like_grid_search(Ridge(copy_X=False), {"alpha": [1, 2]}, X, y, **options)
    np.testing.assert_array_equal(X, numbered_rows()[0])


def test_a_path_that_breaks_off_is_completed_by_ordinary_fits():
    class Broken(PathShrinker):
        def _fit_path(self, *arguments):
            yield next(super()._fit_path(*arguments))
            raise MemoryError

    log, grid = Log(), {"factor": [0.2, 0.4, 0.6]}
    with pytest.warns(UserWarning, match="(?s)Broken together failed.*MemoryError"):
        assert_like_grid_search(Broken(), grid, X, y, error_score="raise")
    with pytest.warns(UserWarning, match="together failed") as caught:
        PathSearchCV(Broken(log=log), grid, refit=False).fit(X, y)
    assert len(caught) == 1
    assert log.count_kinds()["fit"] == 2 * 5


def test_a_subclass_with_its_own_fit_does_not_inherit_the_path():
    class Doubled(SVR):
        def fit(self, X, y):
            return super().fit(X, 2 * y)

    assert_like_grid_search(Doubled(), {"C": [1, 10]}, X, y, cv=2)


def test_a_subclass_of_pipeline_is_fitted_whole():
    class Subsampled(Pipeline):
        def fit(self, X, y):
            return super().fit(X[::2], y[::2])

    assert_like_grid_search(Subsampled(chain().steps), GRID, X, y, refit=False)


def test_an_interrupt_in_a_path_is_no_failed_fit():
    class Interrupted(Shrinker):
        def _fit_path(self, *arguments):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        PathSearchCV(Interrupted(), {"factor": [1, 2]}).fit(X, y)


@pytest.mark.parametrize("estimator", [PathShrinker(), Shrinker()])
def test_more_workers_than_folds_change_no_score(estimator):
    search = PathSearchCV(chain().set_params(model=estimator), GRID, cv=2, refit=False)
    with joblib.parallel_config("threading", n_jobs=7):
        spread = sklearn.clone(search).fit(X, y)
    assert_same_results(spread, search.fit(X, y), 0)


@pytest.mark.slow
def test_n_jobs_asks_for_processes_and_the_bar_follows_them(terminal):
    search = PathSearchCV(Ridge(), {}, cv=2, scoring=lambda *_: os.getpid(), n_jobs=2, verbose=1)
    results = search.fit(X, y).cv_results_
    assert os.getpid() not in (results["split0_test_score"][0], results["split1_test_score"][0])
    assert "100%|" in terminal.readouterr().err


def test_folds_share_threads_and_settings_by_default(monkeypatch):
    meeting = threading.Barrier(2, timeout=60)

    def score(model, X, y):
        meeting.wait()
        return sklearn.get_config()["working_memory"]

    monkeypatch.setattr(SVR, "score", score)
    search = PathSearchCV(SVR(max_iter=10**6), {}, cv=2, error_score="raise")
    with threadpool_limits(2), sklearn.config_context(working_memory=77):
        assert search.fit(X, y).best_score_ == 77


def test_other_estimators_keep_the_calling_thread_and_their_blas():
    def scoring(model, X, y):
        assert threading.current_thread() is caller
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    caller = threading.current_thread()
    search = PathSearchCV(Ridge(), {}, cv=2, scoring=scoring, error_score="raise")
    with threadpool_limits(2):
        assert search.fit(X, y).best_score_ == scoring(None, X, y)


def test_the_paths_of_one_fold_are_walked_side_by_side(monkeypatch):
    meeting, fit_path, walked = threading.Barrier(2, timeout=10), SVR._fit_path, []

    def wait_for_the_other(self, candidates, *data):
        meeting.wait()
        walked.append([(candidate["gamma"], candidate["C"]) for candidate in candidates])
        return fit_path(self, candidates, *data)

    monkeypatch.setattr(SVR, "_fit_path", wait_for_the_other)
    grid, folds = {"C": [1, 10], "gamma": [0.1, 0.2]}, [next(KFold(4).split(X))]
    PathSearchCV(SVR(), grid, cv=folds, n_jobs=2, refit=False).fit(X, y)
    assert sorted(walked) == [[(0.1, 1), (0.1, 10)], [(0.2, 1), (0.2, 10)]]
