import pickle

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

from skcourse.model_selection import PathSearchCV, one_standard_error
from tests.model_selection.helpers import numbered_rows

# The best mean is 0.9, with a standard error of 0.1. Dividing by k would make that 0.07.
SCORES = np.array([[np.nan, 1.0], [0.79, 0.79], [0.81, 0.81], [0.8, 1.0], [0.85, 0.85], [0.82] * 2])
RESULTS = {
    "params": [{"C": C, "d": d} for C, d in [(0, 0), (1, 0), (5, 2), (4, 2), (3, 1), (2, 1)]],
    "split0_test_score": SCORES[:, 0],
    "split1_test_score": SCORES[:, 1],
    "mean_test_score": SCORES.mean(axis=1),
}


@pytest.mark.parametrize(
    ("complexity", "index"),
    [(None, 2), ("C", 5), ("-C", 2), ("d", 4), (["d", "C"], 5), (lambda p: abs(p["C"] - 4), 3)],
)
def test_picks_the_simplest_within_one_error(complexity, index):
    assert one_standard_error(RESULTS, complexity=complexity) == index
    assert one_standard_error(complexity=complexity)(RESULTS) == index


@pytest.mark.parametrize("kind", [PathSearchCV, GridSearchCV])
def test_is_a_refit_rule_that_can_be_saved(kind):
    rule = one_standard_error(complexity="-alpha", metric="r2")
    grid = {"alpha": np.geomspace(0.1, 1000, 9)}
    search = kind(Ridge(), grid, scoring=["r2", "neg_max_error"], refit=rule).fit(*numbered_rows())
    assert search.best_index_ > search.cv_results_["rank_test_r2"].argmin()
    assert b"._refit" not in pickle.dumps(search)
    assert pickle.loads(pickle.dumps(search)).refit(search.cv_results_) == search.best_index_


@pytest.mark.parametrize(
    ("results", "options", "message"),
    [
        (RESULTS, {"metric": "f1"}, "metric must be one of"),
        (RESULTS, {"complexity": "gamma"}, "gamma"),
        ({k: v for k, v in RESULTS.items() if "split1" not in k}, {}, "at least 2 splits"),
        (RESULTS | {"split0_test_score": np.full(6, np.nan)}, {}, "finite"),
        ("C", {}, "complexity='C'"),
    ],
)
def test_mistakes_are_named(results, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        one_standard_error(results, **options)
