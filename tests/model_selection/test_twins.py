"""`GridSearchCV` and `RandomizedSearchCV` give the built-ins' results, sharing work or not."""

import numpy as np
import pytest
from scipy.stats import uniform
from sklearn import model_selection
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.pipeline import Pipeline

import skcourse
from tests.model_selection.helpers import (
    Log,
    Shift,
    Shrinker,
    assert_same_results,
    numbered_rows,
    without_times,
)

X, y = numbered_rows()
SEARCHES = {
    "GridSearchCV": ({"model__factor": [0.5, 0.9, 1]}, {}),
    "RandomizedSearchCV": ({"model__factor": uniform()}, {"n_iter": 3, "random_state": 0}),
}


def searched(library, name, pipeline_options=None, **options):
    """The fitted search, and how often it fitted the first step."""
    log, (grid, own) = Log(), SEARCHES[name]
    steps = [("shift", Shift(0, log)), ("model", Shrinker())]
    pipeline = Pipeline(steps, **pipeline_options or {})
    search = getattr(library, name)(pipeline, grid, cv=2, **own, **options).fit(X, y)
    return search, log.count_kinds()["shift"]


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"verbose": 1, "return_train_score": True},
        {"verbose": 2},
        {"verbose": 3},
        {"verbose": 3, "return_train_score": True},
        {"verbose": 10, "scoring": ["r2", "explained_variance"], "refit": "r2"},
        {"scoring": ["r2", "neg_mean_absolute_error"], "refit": "r2"},
        {"refit": lambda results: 1},
    ],
)
def test_steps_are_shared_and_nothing_else_changes(name, options, capsys):
    ours, n_fits = searched(skcourse, name, **options)
    printed = capsys.readouterr().out
    theirs, _ = searched(model_selection, name, **options)
    assert_same_results(ours, theirs)
    assert without_times(printed) == without_times(capsys.readouterr().out)
    assert ours.predict(X) == pytest.approx(theirs.predict(X))
    assert n_fits == 2 + 1


@pytest.mark.parametrize("name", SEARCHES)
def test_a_pipeline_that_prints_makes_every_fit(name):
    assert searched(skcourse, name, {"verbose": True})[1] == 3 * 2 + 1


def test_the_global_generator_is_used_as_the_built_in_uses_it():
    pipeline = Pipeline([("shift", Shift()), ("model", ExtraTreesRegressor(2))])
    found = []
    for library in (skcourse, model_selection):
        np.random.seed(0)  # noqa: NPY002
        found.append(library.GridSearchCV(pipeline, {"model__max_depth": [1, 3]}, cv=2).fit(X, y))
    assert_same_results(*found)


def test_a_subclass_chooses_its_own_candidates():
    class Fixed(skcourse.GridSearchCV):
        def _run_search(self, evaluate_candidates, **callbacks):
            evaluate_candidates([{"C": 7}])

    assert Fixed(skcourse.SVR(), {"C": [1, 2]}).fit(X, y).best_params_ == {"C": 7}


def test_n_jobs_starts_no_process_for_our_estimators():
    seen = []
    search = skcourse.GridSearchCV(skcourse.SVR(), {"C": [1, 2]}, cv=2, n_jobs=2)
    search.set_params(scoring=lambda model, X, y: seen.append(model.C) or model.C).fit(X, y)
    assert seen == [1, 1, 2, 2]
