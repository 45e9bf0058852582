"""The frame of a search: try candidates, tabulate them, refit the best and answer with it."""

from collections.abc import Callable, Mapping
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

from skcourse._core import parameters as rules
from skcourse.model_selection._assessment import weight_keywords
from skcourse.model_selection._folds import (
    CV,
    fit_on,
    make_folds,
    routing_is_enabled,
    splittable_targets,
)
from skcourse.model_selection._ledger import Ledger
from skcourse.model_selection._plan import configured
from skcourse.model_selection._results import metric_names, report_trouble, tabulate
from skcourse.model_selection._scoring import ERROR_SCORE, SCORING, Scoring
from skcourse.model_selection._trial import Terms
from skcourse.model_selection._wrapper import ESTIMATOR, Wrapper

_GRID = rules.Rule(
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
    scorer_: Any

    _rules: ClassVar[dict[str, rules.Rule]] = {
        "estimator": ESTIMATOR,
        "param_grid": _GRID,
        "scoring": SCORING,
        "n_jobs": rules.N_JOBS,
        "refit": rules.BOOLEAN | rules.instance_of(str, "the name of a metric") | rules.CALLABLE,
        "cv": CV,
        "verbose": rules.VERBOSE,
        "pre_dispatch": rules.integer(1) | rules.instance_of(str, "a formula such as '2*n_jobs'"),
        "error_score": ERROR_SCORE,
        "return_train_score": rules.BOOLEAN,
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

    def _explore(self, grid: ParameterGrid, ledger: Ledger) -> dict[str, Any]:
        """Put candidates into `ledger`, and return any further columns for ``cv_results_``."""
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
        terms = Terms(clone(self.estimator), fit_params, scoring, score_params, with_train)
        ledger = Ledger(self, terms, make_folds(splitter, X, y, split_params))

        results = self._explore(grid, ledger)
        report_trouble(ledger.outcomes, self.error_score)
        results |= tabulate(ledger.candidates, ledger.outcomes, self.error_score, with_train)
        metrics = metric_names(ledger.outcomes)
        fitted = {
            "cv_results_": results,
            "n_splits_": len(ledger.folds),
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
