"""Estimators that depend less on the luck of one random start."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.model_selection import train_test_split
from sklearn.utils import Tags, check_random_state, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, count_rows
from skcourse._utils.validation import (
    check_labels,
    check_sample_weight,
    check_targets,
    check_vectors,
)
from skcourse.model_selection._engine import evaluate
from skcourse.model_selection._executor import Executor
from skcourse.model_selection._experiment import Experiment, whole_model
from skcourse.model_selection._folds import (
    ESTIMATOR,
    Fold,
    Wrapper,
    is_pairwise,
    spare_copy,
    weight_keywords,
)
from skcourse.model_selection._results import ranks, report_trouble
from skcourse.model_selection._scoring import ONE_SCORING, Scoring
from skcourse.model_selection._splits import SHARE


class MultiStart(Wrapper):
    """A subclass says what a row's error is, and how answers are averaged."""

    estimators_: list[Any]
    selected_index_: int | None
    n_features_in_: int
    _training_rows: Indices | None

    _constraints: ClassVar = {
        "n_starts": constraints.integer(1),
        "combine": constraints.one_of("best", "median", "average"),
        "validation_fraction": constraints.NONE | SHARE,
        "scoring": ONE_SCORING,
        "n_jobs": constraints.N_JOBS,
        "random_state": constraints.RANDOM_STATE,
        "verbose": constraints.VERBOSE,
    }

    def __init__(
        self,
        estimator: Any,
        *,
        n_starts: int = 10,
        combine: str = "best",
        validation_fraction: float | None = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = False,
    ) -> None:
        self.estimator = estimator
        self.n_starts = n_starts
        self.combine = combine
        self.validation_fraction = validation_fraction
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _check_targets(self, y: Any, n_rows: int) -> Any:
        raise NotImplementedError

    @staticmethod
    def _row_errors(y: Any, predicted: Any) -> Floats:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the estimator from every start, and measure each one's error.

        Parameters
        ----------
        X, y
            The data, in any form that the estimator takes.
        sample_weight : array-like of shape (n_samples,), optional
            Weights for fitting and for the errors.

        Returns
        -------
        self
        """
        self._check_parameters()
        (X,) = indexable(X)
        y = self._check_targets(y, count_rows(X))
        weight = None if sample_weight is None else check_sample_weight(sample_weight, len(y))
        rng = check_random_state(self.random_state)
        seeds = self._seeds(rng)
        fold = self._fold(X, y, weight, rng)
        executor = Executor(type(self).__name__, self.n_jobs, self.verbose)
        outcomes = evaluate(self._experiment(weight), seeds, [fold], executor)
        report_trouble(outcomes, "raise")
        models = [outcome.kept for outcome in outcomes]
        errors, scores = np.transpose([outcome.test for outcome in outcomes])
        order = np.argsort(ranks(scores), kind="stable").tolist()
        chosen = {"best": order[0], "median": order[(len(order) - 1) // 2], "average": None}
        fitted = {
            "estimators_": models,
            "errors_": errors,
            "error_mean_": float(np.mean(errors)),
            "error_std_": float(np.std(errors)),
            "scores_": scores,
            "selected_index_": chosen[self.combine],
            "_training_rows": None,
        }
        if is_pairwise(self.estimator) and self.validation_fraction is not None:
            fitted |= {"_training_rows": fold.train, "n_features_in_": len(y)}
        self._store(fitted, models[0])
        return self

    def _experiment(self, weight: Floats | None) -> Experiment:
        scoring = _ErrorAndScore(self.estimator, self.scoring, self._row_errors)
        if weight is None:
            return Experiment(self.estimator, scoring, keep=whole_model)
        fit_params = dict.fromkeys(weight_keywords(self.estimator), weight)
        return Experiment(
            self.estimator, scoring, fit_params, {"sample_weight": weight}, keep=whole_model
        )

    def _seeds(self, rng: np.random.RandomState) -> list[dict[str, int]]:
        names = [n for n in self.estimator.get_params() if n.split("__")[-1] == "random_state"]
        if not names:
            raise ValueError(
                f"The estimator {type(self.estimator).__name__} has no random_state, so every "
                "start would be the same. Fit it once instead."
            )
        seeds = rng.randint(2**31 - 1, size=(self.n_starts, len(names))).tolist()
        return [dict(zip(names, row, strict=True)) for row in seeds]

    def _fold(self, X: Any, y: Any, weight: Floats | None, rng: np.random.RandomState) -> Fold:
        rows = np.arange(len(y)) if weight is None else np.flatnonzero(weight)
        if self.validation_fraction is None:
            return Fold(X, y, np.arange(len(y)), rows)
        strata = y[rows] if is_classifier(self) else None
        train, test = train_test_split(
            rows, test_size=self.validation_fraction, stratify=strata, random_state=rng
        )
        return Fold(X, y, np.sort(train), np.sort(test))

    def _answers(self, method: str, X: Any) -> list[Any]:
        """What the chosen start says about X, or what every start says if they are averaged."""
        check_is_fitted(self)
        if self._training_rows is not None:
            X = self._training_columns(X)
        if self.selected_index_ is not None:
            return [getattr(self.estimators_[self.selected_index_], method)(X)]
        return [getattr(model, method)(spare_copy(X)) for model in self.estimators_]

    def _training_columns(self, X: Any) -> Any:
        """The starts know nothing of the held-out rows' columns in a precomputed matrix."""
        X = check_vectors(X)
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"A precomputed X needs a column for each of the {self.n_features_in_} training "
                f"rows. Got {X.shape[1]}."
            )
        return X[:, self._training_rows]


class _ErrorAndScore(Scoring):
    """A start's mean error, and the score that ranks it."""

    def __init__(self, estimator: Any, scoring: Any, row_errors: Any) -> None:
        super().__init__(estimator, scoring, "raise")
        self.row_errors = row_errors

    def __call__(
        self, model: Any, X: Any, y: Any, params: Mapping[str, Any], remarks: list[str]
    ) -> tuple[float, float]:
        errors = self.row_errors(y, model.predict(spare_copy(X)))
        error = float(np.average(errors, weights=params.get("sample_weight")))
        if self.scoring is None:
            return error, -error
        return error, super().__call__(model, X, y, params, remarks)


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
        The number of threads or processes, as in `GridSearchCV`.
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

    _constraints: ClassVar = {
        "estimator": constraints.Constraint(
            "a classifier", lambda e: ESTIMATOR.accepts(e) and is_classifier(e)
        ),
        **MultiStart._constraints,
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
    `y` may have several columns if the estimator takes them.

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

    _constraints: ClassVar = {
        "estimator": constraints.Constraint(
            "a regressor", lambda e: ESTIMATOR.accepts(e) and is_regressor(e)
        ),
        **MultiStart._constraints,
    }

    def predict(self, X: Any) -> Floats:
        """Return the chosen start's predictions, or the mean of all."""
        return np.mean(self._answers("predict", X), axis=0)

    def _check_targets(self, y: Any, n_rows: int) -> Any:
        """Some regressors take several targets without a tag to say so, and the rest refuse."""
        is_table = np.asarray(y).shape[1:] > (1,)
        takes_table = get_tags(self).target_tags.multi_output
        return check_targets(y, n_rows, multi_output=is_table or takes_table)

    @staticmethod
    def _row_errors(y: Any, predicted: Any) -> Floats:
        return ((y - np.reshape(predicted, y.shape)) ** 2).reshape(len(y), -1).mean(axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "fit") and (inner := get_tags(self.estimator).regressor_tags):
            tags.regressor_tags.poor_score = inner.poor_score
        return tags
