"""The grid search: try candidates, tabulate them, refit the best and answer with it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral
from time import perf_counter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats
from skcourse._utils.base import Candidate
from skcourse.model_selection._folds import (
    CV,
    ESTIMATOR,
    Fold,
    Wrapper,
    count_workers,
    fit_on,
    make_folds,
    repays_threads,
    routing_is_enabled,
    run_all,
    splittable_targets,
    weight_keywords,
)
from skcourse.model_selection._paths import Plan, TrialSettings, configured, run_trial, settings_key
from skcourse.model_selection._scoring import (
    ERROR_SCORE,
    SCORING,
    Outcome,
    Scoring,
    metric_names,
    report_trouble,
    score_column,
    tabulate,
)

_GRID = constraints.Constraint(
    "a dict from parameter name to a list of values, or a list of such dicts",
    lambda grid: isinstance(grid, Mapping) or (isinstance(grid, list | tuple) and len(grid) > 0),
)


def _best_has(method: str) -> Callable[[Any], bool]:
    def check(search: Any) -> bool:
        search._require_refit(method)
        return hasattr(getattr(search, "best_estimator_", search.estimator), method)

    return check


class Search(Wrapper):
    """A subclass says which candidates to try, in `_explore`."""

    best_estimator_: Any
    multimetric_: bool
    n_splits_: int
    scorer_: Any

    _constraints: ClassVar = {
        "estimator": ESTIMATOR,
        "param_grid": _GRID,
        "scoring": SCORING,
        "n_jobs": constraints.N_JOBS,
        "refit": constraints.BOOLEAN
        | constraints.instance_of(str, "the name of a metric")
        | constraints.CALLABLE,
        "cv": CV,
        "verbose": constraints.VERBOSE,
        "pre_dispatch": constraints.integer(1)
        | constraints.instance_of(str, "a formula such as '2*n_jobs'"),
        "error_score": ERROR_SCORE,
        "return_train_score": constraints.BOOLEAN,
    }

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score

    def _explore(self, grid: ParameterGrid, tried: Results) -> dict[str, Any]:
        """Put candidates into `tried`, and return any further columns for ``cv_results_``."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Cross-validate the candidates, and refit the best on all the rows.

        Parameters
        ----------
        X, y
            The data, in any form that the estimator takes.
        **params
            `groups` goes to the splitter, and the rest to the estimator's `fit`. `sample_weight`
            weighs the scores too, and in a pipeline goes to every step that takes weights. With
            metadata routing, each goes where it is requested.

        Returns
        -------
        self
        """
        self._check_parameters()
        grid = ParameterGrid(self.param_grid)
        scoring = Scoring(self.estimator, self.scoring, self.error_score)
        self._check_refit(list(scoring.named))
        X, y = indexable(X, y)
        y = splittable_targets(self.estimator, y)
        fit_params, split_params, score_params = self._route(params)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        with_train = bool(self.return_train_score)
        shared = TrialSettings(clone(self.estimator), fit_params, scoring, score_params, with_train)
        tried = Results(self, shared, make_folds(splitter, X, y, split_params))

        results = self._explore(grid, tried)
        report_trouble(tried.outcomes, self.error_score)
        results |= tabulate(tried.candidates, tried.outcomes, self.error_score, with_train)
        metrics = metric_names(tried.outcomes)
        fitted = {
            "cv_results_": results,
            "n_splits_": len(tried.folds),
            "multimetric_": bool(metrics),
            "scorer_": scoring.named or scoring.scorer,
            **self._select(results, metrics),
        }
        if self.refit:
            model, start = configured(self.estimator, fitted["best_params_"]), perf_counter()
            fitted["best_estimator_"] = fit_on(model, X, y, fit_params)
            fitted["refit_time_"] = perf_counter() - start
        self._store(fitted, fitted.get("best_estimator_"))
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the best estimator by `scoring`. It takes `sample_weight`, or routed metadata."""
        best = self._best("score")
        if routing_is_enabled():
            params = process_routing(self, "score", **params)["scorer"]["score"]
        if self.multimetric_ and not isinstance(self.refit, str):
            raise ValueError("With several metrics, score needs refit to name one of them.")
        scorer = self.scorer_[self.refit] if isinstance(self.scorer_, dict) else self.scorer_
        score = scorer(best, X, y, **params)
        return score[self.refit] if isinstance(score, dict) else score

    @available_if(_best_has("predict"))
    def predict(self, X: Any) -> Any:
        """Call `predict` on the best estimator."""
        return self._best("predict").predict(X)

    @available_if(_best_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """Call `predict_proba` on the best estimator."""
        return self._best("predict_proba").predict_proba(X)

    @available_if(_best_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Any:
        """Call `predict_log_proba` on the best estimator."""
        return self._best("predict_log_proba").predict_log_proba(X)

    @available_if(_best_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        """Call `decision_function` on the best estimator."""
        return self._best("decision_function").decision_function(X)

    @available_if(_best_has("score_samples"))
    def score_samples(self, X: Any) -> Any:
        """Call `score_samples` on the best estimator."""
        return self._best("score_samples").score_samples(X)

    @available_if(_best_has("transform"))
    def transform(self, X: Any) -> Any:
        """Call `transform` on the best estimator."""
        return self._best("transform").transform(X)

    @available_if(_best_has("inverse_transform"))
    def inverse_transform(self, X: Any) -> Any:
        """Call `inverse_transform` on the best estimator."""
        return self._best("inverse_transform").inverse_transform(X)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the routes from `fit` and `score` to the estimator, scorer and splitter."""
        scorer = Scoring(self.estimator, self.scoring, self.error_score).scorer
        to_scorer = MethodMapping().add(caller="fit", callee="score")
        return (
            MetadataRouter(owner=type(self).__name__)
            .add(
                estimator=self.estimator,
                method_mapping=MethodMapping().add(caller="fit", callee="fit"),
            )
            .add(scorer=scorer, method_mapping=to_scorer.add(caller="score", callee="score"))
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        )

    def _route(self, params: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        """The arguments for the estimator, the splitter and the scorer."""
        if routing_is_enabled():
            routed = process_routing(self, "fit", **params)
            routes = [("estimator", "fit"), ("splitter", "split"), ("scorer", "score")]
            return tuple(dict(routed[receiver][method]) for receiver, method in routes)
        groups, weight = params.pop("groups", None), params.get("sample_weight")
        if weight is None:
            return params, {"groups": groups}, {}
        del params["sample_weight"]
        addressed = dict.fromkeys(weight_keywords(self.estimator), weight)
        return addressed | params, {"groups": groups}, {"sample_weight": weight}

    def _check_refit(self, metrics: list[str]) -> None:
        if metrics and self.refit and not callable(self.refit) and self.refit not in metrics:
            raise ValueError(
                f"With several metrics, refit must be one of {metrics}, a callable or False. "
                f"Got {self.refit!r}."
            )

    def _select(self, results: dict[str, Any], metrics: list[str]) -> dict[str, Any]:
        self._check_refit(metrics)
        if callable(self.refit):
            index = self.refit(results)
            if not isinstance(index, Integral):
                raise TypeError(f"refit must return the index of a candidate. Got {index!r}.")
            if not 0 <= int(index) < len(results["params"]):
                raise IndexError(f"refit returned {index}, which is the index of no candidate.")
            return {"best_index_": index, "best_params_": results["params"][index]}
        if metrics and not self.refit:
            return {}
        metric = self.refit if metrics else "score"
        index = results[f"rank_test_{metric}"].argmin()
        return {
            "best_index_": index,
            "best_params_": results["params"][index],
            "best_score_": results[f"mean_test_{metric}"][index],
        }

    def _require_refit(self, method: str) -> None:
        if not self.refit:
            raise AttributeError(
                f"{method} needs a refitted model, and this search has refit=False. "
                "Set refit=True, or fit an estimator with best_params_."
            )

    def _best(self, method: str) -> Any:
        self._require_refit(method)
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_


@public
class PathSearchCV(Search):
    """A grid search that shares work among its candidates.

    It takes the arguments of scikit-learn's `GridSearchCV` and gives the same results, up to
    solver tolerance. On each fold, a pipeline's unchanged steps are fitted once, and an estimator
    that knows how fits all its candidates together. Any other is simply fitted for each. Nothing
    is shared between folds, so held-out rows never reach training.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    param_grid : dict from parameter name to a list of values, or a list of such dicts
        Every combination is tried.
    scoring : str, callable, list or dict, optional
        One metric or several. By default, the estimator's `score`.
    n_jobs : int, optional
        The number of joblib workers. By default, skcourse's estimators share the folds among as
        many threads as the BLAS pool may use, and others are fitted one at a time. An active
        joblib back end, such as Dask, takes over from either.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all the rows. With several metrics, the one to choose
        by. A callable, such as `one_standard_error`, gets `cv_results_` and returns an index.
    cv : int, splitter or list of (train, test) pairs, optional
        By default 5 folds, stratified for a classifier.
    verbose : int, default=0
        Show a progress bar.
    pre_dispatch : int or str, default="2*n_jobs"
        How many tasks joblib queues ahead.
    error_score : float or "raise", default=nan
        The score of a candidate that fails on a fold, with a warning.
    return_train_score : bool, default=False
        Score the training rows too.

    Attributes
    ----------
    cv_results_ : dict of arrays
        An entry for each candidate, under the keys of `GridSearchCV`. Along a path, the time of
        shared work counts for the first candidate that needs it.
    best_params_, best_index_, best_score_
        The chosen candidate, its position and its mean score. A callable `refit` leaves no score.
    best_estimator_ : estimator
        That candidate, fitted on all the rows. It answers `predict` and the like.
    refit_time_ : float
        The seconds which that took.
    scorer_, multimetric_, n_splits_
        The scorer or the dict of scorers, whether there are several, and the number of folds.
    classes_, n_features_in_, feature_names_in_
        Those of `best_estimator_`, where it has them.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcourse.model_selection import PathSearchCV
    >>> from skcourse.svm import SVC
    >>> search = PathSearchCV(SVC(), {"C": [0.1, 1, 10], "gamma": [0.01, 0.1]})
    >>> search.fit(*load_iris(return_X_y=True)).best_params_
    {'C': 1, 'gamma': 0.1}
    """

    def _explore(self, grid: ParameterGrid, tried: Results) -> dict[str, Any]:
        tried.add(list(grid))
        return {}


@dataclass
class Results:
    search: Any
    shared: TrialSettings
    folds: list[Fold]
    candidates: list[Candidate] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)  # every fold of each candidate in turn
    rounds: list[int] = field(default_factory=list)  # the call to `add` that brought each
    _rows: dict[Hashable, int] = field(default_factory=dict)
    _sent: dict[int, Any] = field(default_factory=dict)

    def add(self, candidates: Sequence[Candidate]) -> None:
        """Cross-validate these candidates."""
        search, n_folds = self.search, len(self.folds)
        plan = Plan(self.shared.estimator, candidates, self.shared.fit_params)
        batches = plan.batches(at_least=-(-count_workers(search.n_jobs) // n_folds))
        n_rows = len(self.folds[0].train)
        found = run_all(
            [partial(run_trial, self.shared, f, batch) for batch in batches for f in self.folds],
            n_jobs=search.n_jobs,
            verbose=search.verbose,
            title=type(search).__name__,
            threads=plan.suits_threads
            and repays_threads(self.shared.estimator, n_rows, len(candidates) * n_folds),
            pre_dispatch=search.pre_dispatch,
            sent=self._sent,
        )
        by_candidate: list[list[Outcome]] = [[] for _ in candidates]
        for part in found:
            for position, outcome in part.items():
                by_candidate[position].append(outcome)
        self.rounds += [max(self.rounds, default=-1) + 1] * len(candidates)
        for candidate, outcomes in zip(candidates, by_candidate, strict=True):
            self._rows[settings_key(candidate)] = len(self.candidates)
            self.candidates.append(candidate)
            self.outcomes += outcomes

    def scores(self, candidates: Sequence[Candidate]) -> Floats:
        """Their mean scores, with -inf for NaN. Only those not yet tried cost anything."""
        keys = [settings_key(candidate) for candidate in candidates]
        new = {key: one for key, one in zip(keys, candidates, strict=True) if key not in self._rows}
        if new:
            self.add(list(new.values()))
        metrics, refit = metric_names(self.outcomes) or ["score"], self.search.refit
        metric = refit if refit in metrics else metrics[0]
        tests = [outcome.test for outcome in self.outcomes]
        table = score_column(tests, metric, self.search.error_score).reshape(-1, len(self.folds))
        with np.errstate(invalid="ignore"):
            means = table[[self._rows[key] for key in keys]].mean(axis=1)
        return np.where(np.isnan(means), -np.inf, means)
