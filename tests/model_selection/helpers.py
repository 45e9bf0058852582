"""Small estimators that show what a search does with them, and the comparison with GridSearchCV."""

import re
from collections import Counter

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, clone
from sklearn.model_selection import GridSearchCV

from skcourse._utils.base import cache_answer, cached_answer
from skcourse.model_selection import PathSearchCV


class Log(list):
    """A list that the clones of an estimator all write to."""

    def __deepcopy__(self, memo):
        return self

    def __sklearn_clone__(self):
        return self

    def count_kinds(self):
        return Counter(kind for kind, _ in self)


class Shrinker(RegressorMixin, BaseEstimator):
    """Least squares times `factor`, which must not be negative. It logs the first column of X."""

    def __init__(self, factor=1.0, log=None):
        self.factor = factor
        self.log = log

    def fit(self, X, y, sample_weight=None):
        self._note("fit", X)
        return self._adopt(_least_squares(X, y, sample_weight))

    def predict(self, X):
        known = cached_answer(self, X)
        self._note("predict" if known is None else "recall", X)
        return np.asarray(X) @ self.coef_ if known is None else known

    def _adopt(self, coef):
        if self.factor < 0:
            raise ValueError("factor must not be negative")
        self.coef_ = self.factor * coef
        return self

    def _note(self, kind, X):
        if self.log is not None:
            self.log.append((kind, frozenset(np.asarray(X)[:, 0])))


class PathShrinker(Shrinker):
    """Its path runs backwards, and leaves out a factor of 1."""

    def _fit_path(self, candidates, X, y, queries, sample_weight=None):
        self._note("path", X)
        coef = _least_squares(X, y, sample_weight)
        for position in reversed(range(len(candidates))):
            model = clone(self).set_params(**candidates[position])
            if model.factor != 1:
                model._adopt(coef)
                for query in queries:
                    self._note("query", query)
                    cache_answer(model, query, np.asarray(query) @ model.coef_)
                yield position, model


class Shift(TransformerMixin, BaseEstimator):
    """Adds `by` to all columns but the first, in place."""

    def __init__(self, by=0.0, log=None):
        self.by = by
        self.log = log

    def fit(self, X, y=None):
        if self.log is not None:
            self.log.append(("shift", frozenset(X[:, 0])))
        self.by_ = float(self.by)
        return self

    def transform(self, X):
        X[:, 1:] += self.by_
        return X


def _least_squares(X, y, weight):
    root = np.ones(len(y)) if weight is None else np.sqrt(weight)
    return np.linalg.lstsq(np.asarray(X) * root[:, None], np.asarray(y) * root)[0]


def numbered_rows(n_rows=40):
    """A regression problem whose first column is the row's number."""
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(n_rows), rng.normal(size=(n_rows, 3))])
    return X, X[:, 1] - X[:, 2] + rng.normal(size=n_rows)


def without_times(printed):
    return re.sub(r"time= *[\d.]+s", "time=", printed)


def assert_same_results(ours, theirs, tolerance=1e-12):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        actual = ours.cv_results_[key]
        if key == "params":
            assert actual == expected
        elif key.startswith("param_"):
            assert (actual.dtype, actual.tolist()) == (expected.dtype, expected.tolist())
        elif key.endswith("_time"):
            assert actual.shape == expected.shape
        elif not key.startswith("rank_") or tolerance <= 1e-12:
            assert actual.dtype == expected.dtype
            np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=key)
    assert getattr(ours, "best_params_", None) == getattr(theirs, "best_params_", None)


def assert_like_grid_search(estimator, grid, X, y=None, params=None, tolerance=1e-12, **options):
    ours, theirs = (
        kind(estimator, grid, **options).fit(X, y, **(params or {}))
        for kind in (PathSearchCV, GridSearchCV)
    )
    assert_same_results(ours, theirs, tolerance)
    assert np.isfinite(getattr(theirs, "best_score_", 0))
    public = {name for name in dir(theirs) if name[0] != "_" and hasattr(theirs, name)}
    assert not [name for name in public - {"set_callbacks"} if not hasattr(ours, name)]
    for method in {"predict", "decision_function", "score_samples"} & public:
        np.testing.assert_array_equal(getattr(ours, method)(X), getattr(theirs, method)(X))
    return ours
