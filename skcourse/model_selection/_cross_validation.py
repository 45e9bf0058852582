"""scikit-learn's three functions of cross-validation, on skcourse's engine."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial, wraps
from inspect import signature
from typing import Any, TypeVar, cast

import numpy as np
from scipy import sparse
from sklearn import get_config, model_selection
from sklearn.base import is_classifier
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from skcourse._utils import constraints
from skcourse._utils.arrays import count_rows
from skcourse._utils.display import warn
from skcourse.model_selection._engine import evaluate
from skcourse.model_selection._executor import Executor
from skcourse.model_selection._experiment import Experiment, whole_model
from skcourse.model_selection._folds import CV, ESTIMATOR, Fold, draw_folds, routing_is_enabled
from skcourse.model_selection._results import FitLog, metric_names, report_trouble, score_column
from skcourse.model_selection._scoring import ERROR_SCORE, ONE_SCORING, SCORING, Scoring

Function = TypeVar("Function", bound=Callable[..., Any])

_COMMON = {
    "estimator": ESTIMATOR,
    "scoring": ONE_SCORING,
    "cv": CV,
    "n_jobs": constraints.N_JOBS,
    "verbose": constraints.VERBOSE,
    "params": constraints.NONE | constraints.instance_of(Mapping, "a dict"),
    "error_score": ERROR_SCORE,
}


def twin(**own: constraints.Constraint) -> Callable[[Function], Function]:
    """Check a function's arguments. Under the array API, its namesake in scikit-learn runs."""

    def decorate(function: Function) -> Function:
        @wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            if get_config()["array_api_dispatch"]:
                return getattr(model_selection, function.__name__)(*args, **kwargs)
            given = signature(function).bind(*args, **kwargs).arguments
            for name, constraint in (_COMMON | own).items():
                if name in given:
                    constraint.check(given[name], name, function.__name__)
            return function(*args, **kwargs)

        return cast(Function, checked)

    return decorate


def set_up(
    estimator: Any, scoring: Scoring, X: Any, y: Any, groups: Any, cv: Any, params: Any
) -> tuple[Experiment, Callable[..., Iterator[Fold]]]:
    """Address the metadata. Return the experiment, and what draws its folds, by default for `y`."""
    X, y = indexable(X, y)
    splitter = model_selection.check_cv(cv, y, classifier=is_classifier(estimator))
    experiment = Experiment(estimator, scoring, params or {}, groups=groups)
    split_params = {"groups": groups}
    if routing_is_enabled():
        if groups is not None:
            raise ValueError("With metadata routing, `groups` must be passed in `params`.")
        router = MetadataRouter(owner="cross-validation")
        methods = {"estimator": "fit", "splitter": "split", "scorer": "score"}
        for name, receiver in zip(methods, (estimator, splitter, scoring.scorer), strict=True):
            mapping = MethodMapping().add(caller="fit", callee=methods[name])
            router.add(method_mapping=mapping, **{name: receiver})
        routed = process_routing(router, "fit", **params or {})
        fit_params, split_params, score_params = (dict(routed[k][v]) for k, v in methods.items())
        experiment = replace(experiment, fit_params=fit_params, score_params=score_params)
    return experiment, lambda targets=y: draw_folds(splitter, X, targets, split_params)


@twin(
    scoring=SCORING,
    return_train_score=constraints.BOOLEAN,
    return_estimator=constraints.BOOLEAN,
    return_indices=constraints.BOOLEAN,
)
def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = np.nan,
) -> dict[str, Any]:
    """Fit an estimator on each fold's training rows, and score it on the others.

    Parameters
    ----------
    estimator, X, y
        Any scikit-learn estimator, and the data in any form that it takes.
    groups : array-like of shape (n_samples,), optional
        For the splitter, and for a `RankSVM`.
    params : dict, optional
        Arguments for `fit`. With metadata routing, each goes where it is requested.
    return_estimator, return_indices : bool, default=False
        Also return each fold's fitted model, or its rows.
    scoring, cv, n_jobs, verbose, pre_dispatch, return_train_score, error_score
        As in `GridSearchCV`.

    Returns
    -------
    dict
        With an entry for each fold under ``fit_time``, ``score_time`` and ``test_score`` (or
        ``test_<name>`` for each of several metrics), and on request under ``train_score``,
        ``estimator`` and ``indices``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import cross_validate
    >>> from skcourse.svm import SVC
    >>> list(cross_validate(SVC(), *load_iris(return_X_y=True), scoring=["accuracy", "f1_macro"]))
    ['fit_time', 'score_time', 'test_accuracy', 'test_f1_macro']
    """
    scorer = Scoring(estimator, scoring, error_score)
    experiment, draw = set_up(estimator, scorer, X, y, groups, cv, params)
    keep = whole_model if return_estimator else None
    experiment = replace(experiment, with_train=bool(return_train_score), keep=keep)
    folds = list(draw()) if return_indices else []
    executor = Executor("cross_validate", n_jobs, verbose, pre_dispatch)
    outcomes = evaluate(experiment, [{}], folds or draw, executor, FitLog(verbose, experiment))
    report_trouble(outcomes, error_score)

    result: dict[str, Any] = {
        name: np.array([getattr(one, name) for one in outcomes])
        for name in ("fit_time", "score_time")
    }
    if return_estimator:
        result["estimator"] = [one.kept for one in outcomes]
    if return_indices:
        result["indices"] = {p: tuple(getattr(f, p) for f in folds) for p in ("train", "test")}
    for metric in metric_names(outcomes) or ["score"]:
        for part in ("test", "train")[: 1 + experiment.with_train]:
            scores = [getattr(one, part) for one in outcomes]
            result[f"{part}_{metric}"] = score_column(scores, metric, error_score)
    return result


@twin()
def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    pre_dispatch: int | str | None = "2*n_jobs",
    error_score: float | str = np.nan,
) -> Any:
    """Return each fold's test score by one metric. The arguments are those of `cross_validate`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import cross_val_score
    >>> from skcourse.svm import SVC
    >>> cross_val_score(SVC(), *load_iris(return_X_y=True)).round(2)
    array([0.97, 0.97, 0.97, 0.93, 1.  ])
    """
    scorer = Scoring(estimator, scoring, error_score)
    experiment, draw = set_up(estimator, scorer, X, y, groups, cv, params)
    executor = Executor("cross_val_score", n_jobs, verbose, pre_dispatch)
    log = FitLog(verbose, experiment, metrics=["score"])
    outcomes = evaluate(experiment, [{}], draw, executor, log)
    report_trouble(outcomes, error_score)
    if metric_names(outcomes):
        raise ValueError("scoring must return a number. For several metrics, use cross_validate.")
    return score_column([one.test for one in outcomes], "score", error_score)


@twin(
    method=constraints.one_of("predict", "predict_proba", "predict_log_proba", "decision_function")
)
def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    pre_dispatch: int | str | None = "2*n_jobs",
    method: str = "predict",
) -> Any:
    """Return for each row the answer of the model that was fitted without the row's fold.

    Each row must be held out exactly once. `method` is "predict", "predict_proba",
    "predict_log_proba" or "decision_function", and the other arguments are those of
    `cross_validate`. A class that a fold's training rows lack gets the lowest possible value.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import cross_val_predict
    >>> from skcourse.svm import SVC
    >>> X, y = load_iris(return_X_y=True)
    >>> print((cross_val_predict(SVC(), X, y) != y).sum())
    5
    """
    codes = None if method == "predict" or y is None else _encode(np.asarray(y))
    experiment, draw = set_up(estimator, _Answers(method, codes), X, y, groups, cv, params)
    folds = [fold if codes is None else replace(fold, y=codes) for fold in draw()]
    held_out = np.concatenate([fold.test for fold in folds])
    if not np.array_equal(np.sort(held_out), np.arange(count_rows(folds[0].X))):
        raise ValueError("cross_val_predict only works for partitions: cv must test each row once.")
    executor = Executor("cross_val_predict", n_jobs, verbose, pre_dispatch)
    outcomes = evaluate(experiment, [{}], folds, executor)
    report_trouble(outcomes, "raise")
    answers, join = [one.test for one in outcomes], partial(_join, np.argsort(held_out))
    if codes is not None and isinstance(answers[0], list):
        return [join(of_target) for of_target in zip(*answers, strict=True)]
    return join(answers)


def _encode(y: Any) -> Any:
    """Each label's position among the sorted labels of its column."""
    if y.ndim == 1:
        return np.unique(y, return_inverse=True)[1]
    return np.column_stack([_encode(column) for column in y.T])


def _join(order: Any, parts: Any) -> Any:
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format=parts[0].format)[order]
    return np.concatenate(parts)[order]


class _Answers(Scoring):
    """In the place of a score, the model's answers, with a column for each class in `codes`."""

    def __init__(self, method: str, codes: Any) -> None:
        self.scoring, self.error_score, self.scorer, self.named = method, "raise", None, {}
        self.codes = codes

    @property
    def reads_only_answers(self) -> bool:
        return True

    def methods(self, model: Any) -> set[str]:
        return {self.scoring}

    def __call__(self, model: Any, X: Any, *unused: Any) -> Any:
        answers, codes = getattr(model, self.scoring)(X), self.codes
        if codes is None:
            return answers
        if isinstance(answers, list):
            return list(map(self._widen, answers, model.classes_, codes.max(axis=0) + 1))
        n_classes = codes.max() + 1 if codes.ndim == 1 else codes.shape[1]
        return self._widen(answers, model.classes_, n_classes)

    def _widen(self, answers: Any, classes: Any, n_classes: int) -> Any:
        if len(classes) == n_classes:
            return answers
        problem = f"A fold trains on only {len(classes)} of the {n_classes} classes"
        advice = "Use stratified folds."
        if self.scoring == "decision_function" and (
            len(classes) <= 2 or answers.shape[1:] != (len(classes),)
        ):
            raise ValueError(f"{problem}, so its decision values do not fit the others. {advice}")
        warn(f"{problem}. {advice}", RuntimeWarning)
        lowest = 0 if self.scoring == "predict_proba" else np.finfo(answers.dtype).min
        wide = np.full((len(answers), n_classes), lowest, answers.dtype)
        wide[:, classes] = answers
        return wide
