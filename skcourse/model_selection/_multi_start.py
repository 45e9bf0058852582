"""Estimators that depend less on the luck of one random start."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from skcourse._core import parameters as rules
from skcourse._core.estimator import public
from skcourse._core.targets import check_labels, check_targets
from skcourse._core.types import Floats
from skcourse.model_selection._starts import MultiStart
from skcourse.model_selection._wrapper import ESTIMATOR


def _averages(wrapper: Any) -> bool:
    """Once fitted, it answers as it was fitted, whatever `combine` has been set to since."""
    if hasattr(wrapper, "selected_index_"):
        return wrapper.selected_index_ is None
    return wrapper.combine == "average"


def _has_probabilities(wrapper: Any) -> bool:
    return _averages(wrapper) or hasattr(wrapper.estimator, "predict_proba")


def _has_decisions(wrapper: Any) -> bool:
    return not _averages(wrapper) and hasattr(wrapper.estimator, "decision_function")


@public
class MultiStartClassifier(ClassifierMixin, MultiStart):
    """Fit a classifier from several random starts, and keep one of them or average them all.

    Averaging is over predictions, never over weights: two networks may compute the same function
    with their hidden units in another order, and the mean of their weights computes neither.

    Parameters
    ----------
    estimator : classifier
        It, or a part of it, has a `random_state`. Each start gets its own seed for every one.
    n_starts : int, default=10
        The number of starts.
    combine : {"best", "median", "average"}, default="best"
        Answer with the best start, with the median one (the better of two), or with the mean of
        all the starts' probabilities. Starts without probabilities vote.
    validation_fraction : float, optional
        The share of the rows to hold out, the same for all starts, on which they are measured and
        never trained. By default they are trained and measured on all the rows.
    scoring : str or callable, optional
        What ranks the starts. By default, their errors.
    n_jobs : int, optional
        The number of joblib workers. By default, skcourse's estimators start on as many threads as
        the BLAS pool may use, and others one at a time.
    random_state : int or RandomState, optional
        The seed of the starts' seeds and of the held-out rows.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    estimators_ : list of length n_starts
        The fitted starts.
    errors_ : ndarray of shape (n_starts,)
        The share of the rows that each gets wrong.
    error_mean_, error_std_ : float
        Their mean and standard deviation. A wide spread means that the start matters.
    scores_ : ndarray of shape (n_starts,)
        Each start's score by `scoring`, or minus its error.
    selected_index_ : int or None
        The start that answers, or None if all are averaged.
    classes_, n_features_in_, feature_names_in_
        Those of the starts, where they have them.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import Perceptron
    >>> from skcourse.model_selection import MultiStartClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = MultiStartClassifier(Perceptron(), random_state=0).fit(X, y)
    >>> print(model.errors_.shape, model.score(X, y) > 1 - model.error_mean_)
    (10,) True
    """

    classes_: Any

    _rules: ClassVar[dict[str, rules.Rule]] = {
        "estimator": rules.Rule(
            "a classifier", lambda e: ESTIMATOR.accepts(e) and is_classifier(e)
        ),
        **MultiStart._rules,
    }

    def predict(self, X: Any) -> Any:
        """Return the chosen start's labels, or the likeliest on average."""
        if not _averages(self):
            return self._answers("predict", X)[0]
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Return the chosen start's probabilities, their mean, or each class's share of votes."""
        if hasattr(self.estimator, "predict_proba"):
            return np.mean(self._answers("predict_proba", X), axis=0)
        votes = [np.asarray(one)[:, None] == self.classes_ for one in self._answers("predict", X)]
        return np.mean(votes, axis=0)

    @available_if(_has_decisions)
    def decision_function(self, X: Any) -> Floats:
        """Return the chosen start's decision values."""
        return self._answers("decision_function", X)[0]

    def _check_targets(self, y: Any, n_rows: int) -> Any:
        classes, codes = check_labels(y, n_rows)
        return classes[codes]

    @staticmethod
    def _row_errors(y: Any, predicted: Any) -> Floats:
        return (y != predicted).astype(float)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        if hasattr(self.estimator, "fit") and (inner := get_tags(self.estimator).classifier_tags):
            tags.classifier_tags.multi_class = inner.multi_class
            tags.classifier_tags.poor_score = inner.poor_score
        return tags


@public
class MultiStartRegressor(RegressorMixin, MultiStart):
    """Fit a regressor from several random starts, and keep one of them or average them all.

    The squared error of the averaged prediction is at most the mean of the starts' squared errors.

    Parameters
    ----------
    estimator : regressor
        It, or a part of it, has a `random_state`. Each start gets its own seed for every one.
    combine : {"best", "median", "average"}, default="best"
        Answer with the best start, with the median one (the better of two), or with the mean of
        all the starts' predictions.
    n_starts, validation_fraction, scoring, n_jobs, random_state, verbose
        As in `MultiStartClassifier`.

    Attributes
    ----------
    errors_ : ndarray of shape (n_starts,)
        Each start's mean squared error.
    estimators_, error_mean_, error_std_, scores_, selected_index_
        As in `MultiStartClassifier`.
    n_features_in_, feature_names_in_
        Those of the starts, where they have them.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.tree import ExtraTreeRegressor
    >>> from skcourse.model_selection import MultiStartRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = MultiStartRegressor(ExtraTreeRegressor(max_depth=3), combine="average").fit(X, y)
    >>> print(((model.predict(X) - y) ** 2).mean() < model.error_mean_)
    True
    """

    _rules: ClassVar[dict[str, rules.Rule]] = {
        "estimator": rules.Rule("a regressor", lambda e: ESTIMATOR.accepts(e) and is_regressor(e)),
        **MultiStart._rules,
    }

    def predict(self, X: Any) -> Floats:
        """Return the chosen start's predictions, or the mean of all."""
        return np.mean(self._answers("predict", X), axis=0)

    def _check_targets(self, y: Any, n_rows: int) -> Any:
        return check_targets(y, n_rows, multi_output=get_tags(self).target_tags.multi_output)

    @staticmethod
    def _row_errors(y: Any, predicted: Any) -> Floats:
        return ((y - np.reshape(predicted, y.shape)) ** 2).reshape(len(y), -1).mean(axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "fit") and (inner := get_tags(self.estimator).regressor_tags):
            tags.regressor_tags.poor_score = inner.poor_score
        return tags
