"""The textbook VC dimensions, found by experiment."""

import numpy as np
import pytest
from scipy.optimize import linprog
from sklearn.base import BaseEstimator
from sklearn.linear_model import Perceptron
from sklearn.neighbors import KNeighborsClassifier

from skcourse.svm import SVC
from skcourse.theory import find_shattered_set, shatters


def squares(X):
    return (X**2).sum(axis=1, keepdims=True)


def paraboloid(X):
    return np.hstack([squares(X), X])


class Region(BaseEstimator):
    """Positive where w·lift(x) + b > 0. A fixed side holds the first weight at or below 0."""

    def __init__(self, lift, either_side):
        self.lift, self.either_side = lift, either_side

    def _features(self, X):
        return np.column_stack([self.lift(X), np.ones(len(X))])

    def fit(self, X, y):
        signed = (2 * y - 1)[:, None] * self._features(X)
        bounds = [(None, None)] * signed.shape[1]
        bounds[0] = (None, None if self.either_side else 0)
        result = linprog(np.zeros(len(bounds)), -signed, -np.ones(len(X)), bounds=bounds)
        self.weights_ = result.x if result.success else np.zeros(len(bounds))
        return self

    def predict(self, X):
        return (self._features(X) @ self.weights_ > 0).astype(int)


@pytest.mark.parametrize("either_side", [False, True])
@pytest.mark.parametrize(
    ("lift", "n_features", "dimension"),
    [(np.asarray, 1, 1), (paraboloid, 1, 2), (squares, 2, 1), (paraboloid, 2, 3)],
    ids=["thresholds", "intervals", "centred circles", "free circles"],
)
def test_vc_dimensions_of_simple_regions(lift, n_features, dimension, either_side):
    learner, dimension = Region(lift, either_side), dimension + either_side
    search = {"n_features": n_features, "n_trials": 8, "random_state": 0}
    assert shatters(learner, find_shattered_set(learner, dimension, **search))
    assert find_shattered_set(learner, dimension + 1, **search) is None


@pytest.mark.parametrize("line", [SVC(kernel="linear", C=np.inf), Perceptron(tol=None)])
def test_lines_shatter_a_triangle_and_not_three_points_in_a_row(line):
    assert shatters(line, [[0, 0], [0, 1], [1, 0]]).failing_labels is None
    result = shatters(line, [[0, 0], [1, 1], [2, 2]])
    assert not result
    assert result.failing_labels.tolist() == [0, 1, 0]


def test_the_nearest_neighbour_shatters_any_distinct_points(terminal):
    pool = np.arange(30.0)[:, None]
    found = find_shattered_set(KNeighborsClassifier(1), 5, pool=pool, random_state=0, verbose=True)
    assert len(set(found[:, 0]) & set(pool[:, 0])) == 5
    assert "100%" in terminal.readouterr().err


def test_bad_input_is_an_error_and_not_a_verdict():
    with pytest.raises(ValueError, match="at most 20"):
        shatters(SVC(), np.eye(21))
    with pytest.raises(ValueError, match="'C'"):
        shatters(SVC(C=-1), np.eye(3))
    with pytest.raises(ValueError, match="pool has 2"):
        find_shattered_set(SVC(), 3, pool=np.eye(2))
