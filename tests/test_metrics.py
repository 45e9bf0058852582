"""The mean Euclidean error, against its formula."""

import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV, KFold

from skcourse.metrics import mean_euclidean_error, neg_mean_euclidean_error

TRUE, PREDICTED = np.random.default_rng(0).normal(size=(2, 20, 3))
EXPECTED = np.mean([math.dist(a, b) for a, b in zip(TRUE, PREDICTED, strict=True)])


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame])
def test_it_is_the_mean_distance(form):
    assert mean_euclidean_error(form(TRUE), form(PREDICTED)) == pytest.approx(EXPECTED)


@pytest.mark.parametrize("shape", [(20,), (20, 1)])
def test_one_target_gives_the_mean_absolute_error(shape):
    found = mean_euclidean_error(TRUE[:, 0].reshape(shape), PREDICTED[:, 0])
    assert found == pytest.approx(mean_absolute_error(TRUE[:, 0], PREDICTED[:, 0]))


def test_weights_are_repeats():
    counts = np.arange(20) % 3
    repeated = mean_euclidean_error(TRUE.repeat(counts, axis=0), PREDICTED.repeat(counts, axis=0))
    assert mean_euclidean_error(TRUE, PREDICTED, sample_weight=counts) == pytest.approx(repeated)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_squares_neither_overflow_nor_underflow(unit):
    assert mean_euclidean_error(unit * TRUE, unit * PREDICTED) / unit == pytest.approx(EXPECTED)


def test_unsigned_integers_do_not_wrap_around():
    assert mean_euclidean_error(*np.array([[[0, 0]], [[3, 4]]], dtype=np.uint8)) == 5


@pytest.mark.parametrize(
    ("true", "predicted", "weight", "message"),
    [
        (TRUE, PREDICTED[:5], None, "same number of rows"),
        ([], [], None, "at least one"),
        (TRUE, PREDICTED[:, 0], None, "3 targets"),
        (TRUE, PREDICTED * np.nan, None, "NaN"),
        (TRUE, PREDICTED, [1, 2], "sample_weight"),
        (TRUE, PREDICTED, np.zeros(20), "weight"),
    ],
)
def test_bad_input_is_explained(true, predicted, weight, message):
    with pytest.raises(ValueError, match=message):
        mean_euclidean_error(true, predicted, sample_weight=weight)


def test_a_search_by_the_scorer_chooses_the_lowest_error():
    X, y, alphas = PREDICTED, PREDICTED + 0.1 * TRUE, [100, 0.01]
    scorer = pickle.loads(pickle.dumps(neg_mean_euclidean_error))
    search = GridSearchCV(Ridge(), {"alpha": alphas}, scoring=scorer, cv=KFold(2)).fit(X, y)
    residuals = y[:10] - Ridge(0.01).fit(X[10:], y[10:]).predict(X[:10])
    assert search.best_params_ == {"alpha": 0.01}
    found = search.cv_results_["split0_test_score"][1]
    assert found == pytest.approx(-np.linalg.norm(residuals, axis=1).mean())
