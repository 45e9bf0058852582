"""Models from the search hook equal ordinary fits."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import ParameterGrid

from skcourse.svm import SVC, SVR

GRID = list(ParameterGrid({"C": [30, 0.01, 1, 0.1], "gamma": ["scale", 0.5]}))


def answers(model, X):
    names = [
        name for name in ("decision_function", "predict_proba", "predict") if hasattr(model, name)
    ]
    return np.column_stack([getattr(model, name)(X) for name in names])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        SVC(cache_size=1e-3, class_weight="balanced"),
        SVC(probability=True, random_state=0),
        SVC(kernel=rbf_kernel),
        SVC(kernel="precomputed"),
        SVR(),
    ],
)
def test_path_equals_separate_fits(model, n_classes):
    X, y = make_classification(330, 5, n_informative=3, n_classes=n_classes, random_state=0)
    X[1], y[1] = X[2], y[2]
    X = rbf_kernel(X, X[:300]) if model.kernel == "precomputed" else X
    X, y, queries, weight = X[:300], y[:300], X[300:], np.arange(300) % 7
    model = clone(model).set_params(tol=1e-9)
    path = dict(model._fit_path(GRID, X, y, [queries], sample_weight=weight))
    assert sorted(path) == list(range(len(GRID)))
    assert not hasattr(model, "kernel_")
    for place, fitted in path.items():
        expected = answers(clone(model).set_params(**GRID[place]).fit(X, y, weight), queries)
        np.testing.assert_allclose(answers(fitted, queries), expected, atol=1e-5)
        loaded = pickle.loads(pickle.dumps(fitted))
        np.testing.assert_allclose(answers(loaded, queries), expected, atol=1e-5)


@pytest.mark.parametrize("model", [SVC(kernel="sigmoid"), SVC(max_iter=5), SVC(kernel="linear")])
def test_path_leaves_out_what_a_warm_start_would_change_or_not_help(model):
    assert not list(model._fit_path(GRID, [[0], [1]], [0, 1], []))
