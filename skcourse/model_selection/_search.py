"""What every search does: try candidates, tabulate them, and refit the best."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Integral
from time import perf_counter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import check_is_fitted

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats
from skcourse._utils.base import Candidate, configured
from skcourse.model_selection._engine import evaluate
from skcourse.model_selection._executor import Executor
from skcourse.model_selection._experiment import Experiment
from skcourse.model_selection._folds import (
    CV,
    ESTIMATOR,
    Fold,
    Wrapper,
    draw_folds,
    fit_on,
    ranker_keyword,
    routing_is_enabled,
    splittable_targets,
    weight_keywords,
)
from skcourse.model_selection._order import has_callbacks
from skcourse.model_selection._results import (
    FitLog,
    metric_names,
    report_trouble,
    score_column,
    tabulate,
)
from skcourse.model_selection._scoring import (
    ERROR_SCORE,
    SCORING,
    Outcome,
    Scoring,
    score_in_groups,
)


@dataclass
class Rounds:
    """The candidates that a search has tried so far, and their outcomes."""

    experiment: Experiment
    executor: Executor
    splitter: Any
    draw: Callable[[], Iterable[Fold]]
    candidates: list[Candidate] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)  # every fold of each candidate in turn
    numbers: list[int] = field(default_factory=list)  # the round that brought each candidate

    @cached_property
    def folds(self) -> list[Fold]:
        """They are drawn after the first candidates, since both may use the global generator."""
        return list(self.draw())

    def add(self, candidates: Sequence[Candidate], folds: list[Fold] | None = None) -> None:
        """Cross-validate these candidates, by default on the same folds in every round."""
        experiment, verbose, folds = self.experiment, self.executor.verbose, folds or self.folds
        if verbose:
            print(
                f"Fitting {len(folds)} folds for each of {len(candidates)} candidates, "
                f"totalling {len(folds) * len(candidates)} fits"
            )
        log = FitLog(verbose, experiment, len(candidates), len(folds))
        self.outcomes += evaluate(experiment, candidates, folds, self.executor, log)
        self.numbers += [max(self.numbers, default=-1) + 1] * len(candidates)
        self.candidates += candidates

    def mean_scores(self, metric: str) -> Floats:
        tests, error_score = [o.test for o in self.outcomes], self.experiment.scoring.error_score
        with np.errstate(invalid="ignore"):
            return (
                score_column(tests, metric, error_score).reshape(len(self.candidates), -1).mean(1)
            )


class Search(Wrapper):
    """Stands before one of scikit-learn's searches, which supplies `predict` and the like.

    A subclass says which candidates to try, in `_explore`.
    """

    scoring: Any
    n_jobs: int | None
    refit: Any
    cv: Any
    verbose: int
    pre_dispatch: int | str
    error_score: float | str
    return_train_score: bool
    best_estimator_: Any
    multimetric_: bool
    scorer_: Any

    _constraints: ClassVar = {
        "estimator": ESTIMATOR,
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

    def _explore(self, rounds: Rounds) -> dict[str, Any]:
        """Add candidates to `rounds`, and return any fitted attributes of its own.

        Further columns of the results go under ``cv_results_``.
        """
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Cross-validate the candidates, and refit the best on all the rows.

        Parameters
        ----------
        X, y
            The data, in any form that the estimator takes.
        **params
            `groups` goes to the splitter and to a `RankSVM`, and the rest to the estimator's `fit`.
            `sample_weight` weighs the scores too, and in a pipeline goes to every step that takes
            weights. With metadata routing, each goes where it is requested.

        Returns
        -------
        self
        """
        if self._is_left_to_sklearn():
            return super().fit(X, y, **params)
        self._check_parameters()
        X, y = indexable(X, y)
        y = splittable_targets(self.estimator, y)
        rounds = self._prepare(X, y, params)
        fitted, experiment = self._explore(rounds), rounds.experiment
        report_trouble(rounds.outcomes, self.error_score)
        table = tabulate(
            rounds.candidates, rounds.outcomes, self.error_score, experiment.with_train
        )
        results, metrics = fitted.get("cv_results_", {}) | table, metric_names(rounds.outcomes)
        fitted |= {
            "cv_results_": results,
            "n_splits_": len(rounds.outcomes) // len(rounds.candidates),
            "multimetric_": bool(metrics),
            "scorer_": experiment.scoring.named or experiment.scoring.scorer,
            **self._select(results, metrics),
        }
        if self.refit:
            model, start = configured(self.estimator, fitted["best_params_"]), perf_counter()
            fitted["best_estimator_"] = fit_on(model, X, y, experiment.fit_params_of(model))
            fitted["refit_time_"] = perf_counter() - start
        self._store(fitted, fitted.get("best_estimator_"))
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the best estimator by `scoring`.

        It takes `sample_weight`, the `groups` of a `RankSVM`, or routed metadata.
        """
        if not self.refit:
            return super().score(X, y, **params)  # says why there is no model
        check_is_fitted(self, "best_estimator_")
        best, scorer = self.best_estimator_, self.scorer_
        if routing_is_enabled():
            params = process_routing(self, "score", **params)["scorer"]["score"]
        if "groups" in params and self.scoring is None and ranker_keyword(best):
            return score_in_groups(best, X, y, params)
        if self.multimetric_ and not isinstance(self.refit, str):
            raise ValueError("With several metrics, score needs refit to name one of them.")
        score = (scorer[self.refit] if isinstance(scorer, dict) else scorer)(best, X, y, **params)
        return score[self.refit] if isinstance(score, dict) else score

    def _is_left_to_sklearn(self) -> bool:
        """Callbacks, a subclass's private methods and the array API need scikit-learn's `fit`."""
        subclasses = type(self).__mro__[: type(self).__mro__.index(Search)]
        is_extended = any(map(_has_private_methods, subclasses))
        return is_extended or has_callbacks(self) or get_config()["array_api_dispatch"]

    def _prepare(self, X: Any, y: Any, params: dict[str, Any]) -> Rounds:
        scoring = Scoring(self.estimator, self.scoring, self.error_score)
        self._check_refit(list(scoring.named))
        fit_params, split_params, score_params = self._route(params)
        groups, with_train = split_params.get("groups"), bool(self.return_train_score)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        return Rounds(
            Experiment(
                clone(self.estimator), scoring, fit_params, score_params, groups, with_train
            ),
            Executor(type(self).__name__, self.n_jobs, self.verbose, self.pre_dispatch),
            splitter,
            partial(draw_folds, splitter, X, y, split_params),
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
        """The attributes that name the best candidate."""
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


def _has_private_methods(cls: type) -> bool:
    private = [name for name in vars(cls) if name[0] == "_" and not name.endswith("__")]
    is_foreign = not cls.__module__.startswith("skcourse.")
    return is_foreign and any(callable(getattr(cls, name)) for name in private)
