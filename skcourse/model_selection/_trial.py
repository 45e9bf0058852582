"""Fitting and scoring a batch of candidates on one fold, with each shared step fitted once."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from skcourse._core.path import Candidate, Path
from skcourse._core.threads import checkpoint, parallel_map
from skcourse._core.types import Rows
from skcourse.model_selection._folds import Fold, fit_on, routing_is_enabled, spare_copy
from skcourse.model_selection._plan import Branch, Step, configured, offers_path, settings_key
from skcourse.model_selection._scoring import Outcome, Scoring, tolerate


@dataclass(frozen=True)
class Terms:
    """What all the trials of a search have in common."""

    estimator: Any
    fit_params: Mapping[str, Any]
    scoring: Scoring
    score_params: Mapping[str, Any]
    with_train: bool


@dataclass(frozen=True)
class _Stage:
    """A fold's rows, after the transformers that have been fitted on its training part."""

    X: Rows
    queries: list[Rows]  # the held-out rows and, if they are scored too, the training rows
    fitted: tuple[tuple[str, Any], ...] = ()
    seconds: float = 0.0  # each candidate's share of the time that those transformers took


def run_trial(terms: Terms, fold: Fold, branches: Sequence[Branch]) -> dict[int, Outcome]:
    """Return the outcome of each candidate of `branches`, under its position."""
    trial = _Trial(terms, fold, branches)
    return trial.descend(branches, trial.raw)


class _Trial:
    def __init__(self, terms: Terms, fold: Fold, branches: Sequence[Branch]) -> None:
        self.terms, self.fold, pairwise = terms, fold, branches[0].pairwise
        X, self.y = fold.inputs(fold.train, pairwise), fold.targets(fold.train)
        self.raw = _Stage(X, [fold.inputs(fold.test, pairwise), X][: 1 + terms.with_train])
        self.truths = [
            (fold.targets(rows), fold.metadata(terms.score_params, rows))
            for rows in [fold.test, fold.train][: 1 + terms.with_train]
        ]
        self.scores_last_step = terms.scoring.reads_only_answers and not any(
            _needs_router(branch, terms) for branch in branches
        )

    def descend(self, branches: Sequence[Branch], stage: _Stage) -> dict[int, Outcome]:
        """Carry on with branches that have all come through the transformers of `stage`."""
        depth = len(stage.fitted)
        forks: dict[Step | Branch, list[Branch]] = {}
        for branch in branches:
            following = branch.transformers[depth] if depth < len(branch.transformers) else branch
            forks.setdefault(following, []).append(branch)
        found = parallel_map(partial(self._follow, stage), list(forks.items()))
        return {position: outcome for part in found for position, outcome in part.items()}

    def _follow(
        self, stage: _Stage, fork: tuple[Step | Branch, list[Branch]]
    ) -> dict[int, Outcome]:
        following, branches = fork
        if isinstance(following, Branch):
            return self._finish(following, stage)
        try:
            stage = self._transform(following, stage, sum(len(b.positions) for b in branches))
        except Exception as error:
            tolerate(error, np.nan)
            # Each pipeline now fails in its own way, which may be in `fit` or only in scoring.
            whole = Step("", self.terms.estimator, self.terms.fit_params)
            return {
                position: self._fit_one(whole, candidate, self.raw)
                for branch in branches
                for position, candidate in zip(branch.positions, branch.candidates, strict=True)
            }
        return self.descend(branches, stage)

    def _transform(self, step: Step, stage: _Stage, n_sharing: int) -> _Stage:
        start = perf_counter()
        model, X, y = configured(step.estimator, step.settings), spare_copy(stage.X), self.y
        if hasattr(model, "fit_transform"):
            X = model.fit_transform(X, spare_copy(y), **self._fit_params(step))
        else:
            X = model.fit(X, spare_copy(y), **self._fit_params(step)).transform(X)
        queries = stage.queries if self.scores_last_step else []
        queries = [model.transform(spare_copy(query)) for query in queries]
        seconds = stage.seconds + (perf_counter() - start) / n_sharing
        return _Stage(X, queries, (*stage.fitted, (step.name, model)), seconds)

    def _finish(self, branch: Branch, stage: _Stage) -> dict[int, Outcome]:
        outcomes = {}
        for member, model, seconds in self._walk_path(branch, stage):
            outcomes[member] = self._score(branch.last, model, stage, seconds)
        left = [member for member in range(len(branch.positions)) if member not in outcomes]
        fit = partial(self._fit_one, branch.last, stage=stage)
        found = parallel_map(fit, [branch.last_settings[member] for member in left])
        outcomes |= zip(left, found, strict=True)
        return {branch.positions[member]: outcome for member, outcome in outcomes.items()}

    def _walk_path(self, branch: Branch, stage: _Stage) -> Iterator[tuple[int, Any, float]]:
        """Yield what the hook gives before it ends or fails, with the time that each took."""
        if len(branch.positions) < 2 or not offers_path(branch.last.estimator):
            return
        start = perf_counter()
        try:
            for member, model in self._path(branch, stage):
                yield member, model, perf_counter() - start
                checkpoint()
                start = perf_counter()
        except Exception as error:
            tolerate(error, np.nan)

    def _path(self, branch: Branch, stage: _Stage) -> Path:
        candidates, params = _detached(branch.last_settings), self._fit_params(branch.last)
        estimator = clone(branch.last.estimator)
        return estimator._fit_path(candidates, stage.X, self.y, stage.queries, **params)

    def _fit_one(self, step: Step, settings: Candidate, stage: _Stage) -> Outcome:
        checkpoint()
        model, start = configured(step.estimator, settings), perf_counter()
        try:
            fit_on(model, spare_copy(stage.X), spare_copy(self.y), self._fit_params(step))
        except Exception as error:
            failure = tolerate(error, self.terms.scoring.error_score)
            return Outcome(stage.seconds + perf_counter() - start, failure=failure)
        seconds = perf_counter() - start
        own = replace(stage, queries=[spare_copy(query) for query in stage.queries])
        return self._score(step, model, own, seconds)

    def _score(self, step: Step, model: Any, stage: _Stage, seconds: float) -> Outcome:
        outcome, queries = Outcome(stage.seconds + seconds), stage.queries
        if step.name and not self.scores_last_step:
            model = self._assemble({**dict(stage.fitted), step.name: model})
            queries = [spare_copy(query) for query in self.raw.queries]
        start = perf_counter()
        outcome.test = self.terms.scoring(model, queries[0], *self.truths[0], outcome.remarks)
        outcome.score_time = perf_counter() - start
        if self.terms.with_train:
            outcome.train = self.terms.scoring(model, queries[1], *self.truths[1], outcome.remarks)
        return outcome

    def _assemble(self, fitted: Mapping[str, Any]) -> Pipeline:
        steps = self.terms.estimator.steps
        return Pipeline([(name, fitted.get(name, "passthrough")) for name, _ in steps])

    def _fit_params(self, step: Step) -> dict[str, Any]:
        return self.fold.metadata(step.fit_params, self.fold.train)


def _needs_router(branch: Branch, terms: Terms) -> bool:
    """Whether the pipeline's own `score` would do more than hand the weights to its last step."""
    params = set(terms.score_params)
    if terms.scoring.scoring is not None or not params or not routing_is_enabled():
        return False
    steps = (*branch.transformers, branch.last)
    *leading, last = (get_routing_for_object(step.estimator) for step in steps)
    is_direct = params == last.consumes("score", params) == {"sample_weight"}
    return not is_direct or any(step.consumes("transform", params) for step in leading)


def _detached(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Copies that a hook may set parameters on. What was one object is still one object."""
    copies: dict[Hashable, Any] = {}

    def detach(candidate: Candidate, name: str) -> Any:
        value = candidate[name]
        if not hasattr(value, "get_params"):
            return value
        nested = {k: v for k, v in candidate.items() if k.startswith(f"{name}__")}
        key = (id(value), settings_key(nested))
        if key not in copies:
            copies[key] = clone(value, safe=False)
        return copies[key]

    return [{name: detach(candidate, name) for name in candidate} for candidate in candidates]
