"""The searches that choose their next candidates, on scores known in closed form."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold

from skcourse.model_selection import CoarseToFineSearchCV, CoordinateSearchCV
from tests.model_selection.helpers import numbered_rows

X, y = numbered_rows()


class Point(BaseEstimator):
    def __init__(self, a=0, b=0):
        self.a = a
        self.b = b

    def fit(self, X, y):
        if self.a == "broken":
            raise ValueError("broken")
        self.fitted_ = True
        return self


def run(kind, grid, height, **options):
    def scoring(model, X, y):
        return height(model.a, model.b)

    return kind(Point(), grid, scoring=scoring, cv=2, **options).fit(X, y)


def tried(search, name):
    return [candidate[name] for candidate in search.cv_results_["params"]]


@pytest.mark.parametrize(
    ("values", "peak", "added"),
    [
        ([1.0, 100.0, 1e4], 100, [10, 1000]),
        ([1.0, 3.0, 5.0], 3, [2, 4]),
        ([0.0, 0.01, 1.0], 0.01, [0.005, 0.1]),
        ([-4.0, 1.0, 100.0], 1, [-1.5, 50.5]),
        ([9, 1, 5], 9, [7]),
        ([1, 2, 3], 2, []),
        ([1.0, 3.0, np.inf], 3, [2]),
        (np.array([1, 10, 100]), 10, [3, 32]),
    ],
)
def test_new_values_follow_the_spacing_and_type_of_the_grid(values, peak, added):
    search = run(CoarseToFineSearchCV, {"a": values}, lambda a, b: a == peak, n_refinements=1)
    assert tried(search, "a")[3:] == pytest.approx(added)
    assert search.cv_results_["param_a"].dtype == np.asarray(values).dtype
    assert search.cv_results_["iter"].tolist() == [0] * 3 + [1] * len(added)


@pytest.mark.parametrize(("n_refinements", "subdivisions"), [(0, 2), (6, 2), (3, 4)])
def test_each_refinement_narrows_in_on_the_peak(n_refinements, subdivisions):
    search = run(
        CoarseToFineSearchCV,
        {"a": [0.01, 0.1, 1.0, 10.0], "b": [0.0, 1.0, 2.0]},
        lambda a, b: -((np.log10(a) + 0.63) ** 2) - (b - 1.29) ** 2,
        n_refinements=n_refinements,
        subdivisions=subdivisions,
    )
    half_step = 0.5 / subdivisions**n_refinements
    assert np.log10(search.best_params_["a"]) == pytest.approx(-0.63, abs=half_step)
    assert search.best_params_["b"] == pytest.approx(1.29, abs=half_step)
    points = list(zip(tried(search, "a"), tried(search, "b"), strict=True))
    assert len(set(points)) == len(points) == 12 + n_refinements * ((2 * subdivisions - 1) ** 2 - 1)


def test_only_the_best_grid_and_category_are_refined():
    grids = [{"a": [0.0, 8.0], "b": ["low"]}, {"a": [2.0, 4.0, "auto"], "b": ["mid", "top"]}]
    search = run(CoarseToFineSearchCV, grids, lambda a, b: (b == "top") * (1 + (a == 2)))
    assert search.cv_results_["params"][8:] == [{"a": a, "b": "top"} for a in (3, 2.5, 2.25)]


def ridge(a, b):
    return -((a - b) ** 2) - 2 * (a - 9) ** 2 - 0.1 * b


def test_sweeps_go_on_until_no_single_change_helps():
    grid = {"a": range(11), "b": range(11)}
    search = run(CoordinateSearchCV, grid, ridge)
    a, b = search.best_params_["a"], search.best_params_["b"]
    assert (a, b) == (9, 9)
    points = list(zip(tried(search, "a"), tried(search, "b"), strict=True))
    assert points[:11] == [(a, 5) for a in range(11)]
    assert len(set(points)) == len(points) < 121 / 2
    assert run(CoordinateSearchCV, grid, ridge, max_sweeps=1).best_params_ == {"a": 8, "b": 8}


def test_the_start_decides_which_peak_is_found():
    def two_peaks(a, b):
        return {(0, 0): 1, (2, 2): 2}.get((a, b), 0)

    grid = {"a": [0.0, 1.0, 2.0], "b": [0.0, 1.0, 2.0]}
    assert run(CoordinateSearchCV, grid, two_peaks).best_score_ == 0
    assert run(CoordinateSearchCV, grid, two_peaks, start={"b": 2}).best_score_ == 2
    search = run(CoordinateSearchCV, grid, two_peaks, start={"a": 0, "b": 0})
    assert (search.best_score_, len(tried(search, "a"))) == (1, 5)
    with pytest.raises(ValueError, match="start names"):
        run(CoordinateSearchCV, grid, two_peaks, start={"c": 0})


@pytest.mark.filterwarnings("ignore:One or more of the")
@pytest.mark.parametrize("kind", [CoarseToFineSearchCV, CoordinateSearchCV])
def test_a_failing_candidate_is_left_behind(kind):
    with pytest.warns(FitFailedWarning):
        search = run(kind, {"b": [0, 1], "a": ["broken", 1]}, lambda a, b: b)
    assert search.best_params_ == {"a": 1, "b": 1}


@pytest.mark.parametrize("kind", [CoarseToFineSearchCV, CoordinateSearchCV])
def test_all_rounds_score_as_a_grid_search_on_the_same_folds(kind):
    def splitter():
        return KFold(3, shuffle=True, random_state=np.random.RandomState(0))

    grid = {"alpha": [0.1, 10.0, 1000.0], "fit_intercept": [True, False]}
    options = {"scoring": {"noise": lambda m, X, y: m.alpha, "r2": "r2"}, "refit": "r2"}
    search = kind(Ridge(), [grid, {}], cv=splitter(), **options).fit(X, y)
    singles = [{k: [v] for k, v in one.items()} for one in search.cv_results_["params"]]
    expected = GridSearchCV(Ridge(), singles, cv=splitter(), **options).fit(X, y)
    assert search.cv_results_["iter"].max() > 0
    assert search.cv_results_["mean_test_r2"] == pytest.approx(expected.cv_results_["mean_test_r2"])
    assert search.best_params_ == expected.best_params_
    assert {} in search.cv_results_["params"]
