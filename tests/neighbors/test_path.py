"""One search serves a whole grid, and its models equal ordinary fits."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from skcourse import kernels
from skcourse._spatial.index import Index
from skcourse.neighbors import KNeighborsClassifier, KNeighborsRegressor

rng = np.random.default_rng(0)
X, QUERIES, y = rng.integers(0, 4, (150, 3)), rng.integers(0, 4, (30, 3)), rng.integers(0, 3, 150)

GRID = {
    "n_neighbors": [1, 8],
    "weights": ["distance", "epanechnikov"],
    "distance_ties": ["first", "share"],
}


@pytest.mark.parametrize(
    ("estimator", "extra"),
    [
        (KNeighborsClassifier(), {"vote_ties": ["first", "nearest"], "p": [1, 2]}),
        (KNeighborsRegressor(), {"bandwidth": ["auto", 1.5]}),
        (KNeighborsRegressor(metric=kernels.Polynomial(gamma=1)), {"metric__degree": [2, 3]}),
    ],
)
@pytest.mark.parametrize("weight", [None, np.arange(150) % 3])
def test_models_equal_ordinary_fits(estimator, extra, weight):
    candidates, before = list(ParameterGrid({**GRID, **extra})), repr(estimator)
    models = dict(estimator._fit_path(candidates, X, y, [QUERIES, X], sample_weight=weight))
    assert sorted(models) == list(range(len(candidates)))
    assert repr(estimator) == before
    assert not hasattr(estimator, "n_samples_fit_")
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    for position, model in models.items():
        ordinary = clone(estimator).set_params(**candidates[position]).fit(X, y, weight)
        expected = getattr(ordinary, method)(QUERIES)
        assert model.n_neighbors == ordinary.n_neighbors
        np.testing.assert_allclose(getattr(model, method)(QUERIES), expected, 0, 1e-14)
        np.testing.assert_allclose(getattr(model, method)(QUERIES.copy()), expected, 0, 1e-14)
    loaded = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(getattr(loaded, method)(QUERIES), expected, 0, 1e-14)


def test_the_whole_grid_costs_one_search(monkeypatch):
    searches, search = [], Index.search
    monkeypatch.setattr(Index, "search", lambda *call: searches.append(1) or search(*call))
    grid = list(ParameterGrid({**GRID, "distance_ties": ["first"]}))
    for _, model in KNeighborsClassifier()._fit_path(grid, X, y, [QUERIES]):
        model.predict(QUERIES)
        model.kneighbors(QUERIES)[0][:] = -1
        assert model.kneighbors(QUERIES)[0].min() >= 0
    assert len(searches) == 1


def test_a_candidate_with_too_many_neighbours_fails_alone():
    grid = [{"n_neighbors": 151}, {"n_neighbors": 150}]
    models = dict(KNeighborsRegressor()._fit_path(grid, X, y, [QUERIES]))
    np.testing.assert_allclose(models[1].predict(QUERIES), y.mean())
    with pytest.raises(ValueError, match="n_neighbors = 151"):
        models[0].predict(QUERIES)
