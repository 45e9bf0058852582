"""Fitting many candidates on one fold: each shared step once, and each path together."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from skcourse._utils.arrays import Rows
from skcourse._utils.base import Candidate, configured
from skcourse.model_selection._executor import checkpoint, thread_map
from skcourse.model_selection._experiment import Experiment, Fit
from skcourse.model_selection._folds import Fold, routing_is_enabled, spare_copy
from skcourse.model_selection._order import GeneratorMoved, GlobalGenerator
from skcourse.model_selection._plan import Branch, Step, settings_key
from skcourse.model_selection._scoring import Outcome, tolerate
from skcourse.model_selection._targets import fit_paths, shares_work

Found = dict[int, Outcome | Fit]  # by the candidate's position

_WORTH_A_LOOK = 1e-3  # seconds of a fit; looking at the global generator takes a tenth of that


@dataclass(frozen=True)
class _Stage:
    """A fold's rows, after the transformers that have been fitted on its training part."""

    X: Rows
    queries: list[Rows]  # the held-out rows and, if they are scored too, the training rows
    fitted: tuple[tuple[str, Any], ...] = ()
    seconds: float = 0.0  # each candidate's share of the time that those transformers took


End = Callable[[Branch, _Stage], dict[int, Any]]  # what happens after a branch's transformers


def fit_together(
    experiment: Experiment, fold: Fold, branches: Sequence[Branch], watch: GlobalGenerator | None
) -> Found:
    """Return the outcomes of the candidates of `branches`, but for those behind a failed step.

    With a `watch`, the user could tell the order. A draw from the global generator then raises
    `GeneratorMoved`, and fits come back unscored if the scorer is the user's own.
    """
    trial = _Trial(experiment, fold, branches, watch)
    return trial.descend(branches, trial.raw, trial.finish)


def fit_transformers(
    experiment: Experiment, fold: Fold, branches: Sequence[Branch], watch: GlobalGenerator
) -> dict[int, partial[Outcome]]:
    """Like `fit_together`, but leave each candidate a task that fits and scores its last step."""
    trial = _Trial(experiment, fold, branches, watch)

    def score(branch: Branch, stage: _Stage, member: int) -> Outcome:
        return experiment.score(trial.fit_alone(branch, stage, member), fold)

    def postpone(branch: Branch, stage: _Stage) -> dict[int, partial[Outcome]]:
        return {row: partial(score, branch, stage, i) for i, row in enumerate(branch.positions)}

    return trial.descend(branches, trial.raw, postpone)


def hook_failure(estimator: Any, trace: str) -> str:
    return (
        f"Fitting the candidates of {type(estimator).__name__} together failed, so they were "
        f"fitted one by one. The scores are not affected.\n{trace}"
    )


class _Trial:
    def __init__(
        self,
        experiment: Experiment,
        fold: Fold,
        branches: Sequence[Branch],
        watch: GlobalGenerator | None,
    ) -> None:
        self.experiment, self.fold, self.watch = experiment, fold, watch
        pairwise = branches[0].pairwise
        X, self.y = fold.inputs(fold.train, pairwise), fold.targets(fold.train)
        self.raw = _Stage(X, [fold.inputs(fold.test, pairwise), X][: 1 + experiment.with_train])
        self.defers_scores = watch is not None and experiment.scoring.runs_users_code
        self.scores_last_step = experiment.scoring.reads_only_answers and not any(
            _needs_router(branch, experiment) for branch in branches
        )

    def descend(self, branches: Sequence[Branch], stage: _Stage, end: End) -> dict[int, Any]:
        """Carry on with branches that have all come through the transformers of `stage`."""
        depth = len(stage.fitted)
        forks: dict[Step | Branch, list[Branch]] = {}
        for branch in branches:
            following = branch.transformers[depth] if depth < len(branch.transformers) else branch
            forks.setdefault(following, []).append(branch)
        found = thread_map(partial(self._follow, stage, end), list(forks.items()))
        return {position: outcome for part in found for position, outcome in part.items()}

    def _follow(
        self, stage: _Stage, end: End, fork: tuple[Step | Branch, list[Branch]]
    ) -> dict[int, Any]:
        following, branches = fork
        if isinstance(following, Branch):
            return end(following, stage)
        try:
            stage = self._transform(following, stage, sum(len(b.positions) for b in branches))
        except Exception:
            checkpoint()
            return {}  # each whole pipeline will fail in its own way, in `fit` or only in scoring
        finally:
            self._check_generator()
        return self.descend(branches, stage, end)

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

    def finish(self, branch: Branch, stage: _Stage) -> Found:
        errors: list[tuple[Exception, str]] = []
        path = self._walk_path(branch, stage, errors) if len(branch.positions) > 1 else ()
        found = {member: self._settle(fit) for member, fit in path}
        left = [member for member in range(len(branch.positions)) if member not in found]
        alone = thread_map(lambda one: self._settle(self.fit_alone(branch, stage, one)), left)
        found |= zip(left, alone, strict=True)
        self._check_generator()
        outcomes = [one.outcome if isinstance(one, Fit) else one for one in found.values()]
        for error, trace in errors:
            # A candidate that fails by itself in the same way is reported as a failed fit.
            if not any(f"{type(error).__name__}: {error}" in (o.failure or "") for o in outcomes):
                outcomes[0].remarks.append(hook_failure(branch.last.estimator, trace))
        return {branch.positions[member]: one for member, one in found.items()}

    def _walk_path(
        self, branch: Branch, stage: _Stage, errors: list[tuple[Exception, str]]
    ) -> Iterator[tuple[int, Fit]]:
        """Yield what the hook gives before it ends, or fails and leaves its error in `errors`."""
        estimator, params = branch.last.estimator, self._fit_params(branch.last)
        # A hook knows its queries by identity, but the steps of an inner pipeline may overwrite.
        copies = any(isinstance(part, Pipeline) for part in estimator.get_params().values())
        candidates, start = _detached(branch.last_settings), perf_counter()
        paths = fit_paths(estimator, candidates, stage.X, [self.y], stage.queries, params)
        try:
            for member, (model,) in paths:
                outcome = Outcome(perf_counter() - start)
                yield member, self._as_fit(branch, stage, model, outcome, copies)
                checkpoint()
                start = perf_counter()
        except Exception as error:
            errors.append((error, tolerate(error, 0.0)))

    def fit_alone(self, branch: Branch, stage: _Stage, member: int) -> Fit:
        if not branch.last.name:
            return self.experiment.fit(branch.candidates[member], self.fold)
        model = configured(branch.last.estimator, branch.last_settings[member])
        X, y, params = spare_copy(stage.X), spare_copy(self.y), self._fit_params(branch.last)
        outcome = self.experiment.attempt_fit(model, X, y, params)
        return self._as_fit(branch, stage, model, outcome, copies=True)

    def _as_fit(
        self, branch: Branch, stage: _Stage, model: Any, outcome: Outcome, copies: bool
    ) -> Fit:
        """Wrap a fitted last step for its scorer. With `copies` it gets queries of its own."""
        outcome.fit_time += stage.seconds
        if self.scores_last_step:
            queries = [*map(spare_copy, stage.queries)] if copies else stage.queries
            return Fit(model, outcome, queries=queries)
        # The models of one path have arrays in common.
        shared = [step for _, step in stage.fitted] + [model] * shares_work(model)
        if branch.last.name:
            model = self._assemble({**dict(stage.fitted), branch.last.name: model})
        return Fit(model, outcome, branch.pairwise, shared=shared)

    def _settle(self, fit: Fit) -> Outcome | Fit:
        found = fit if self.defers_scores else self.experiment.score(fit, self.fold)
        if fit.outcome.fit_time > _WORTH_A_LOOK:  # or else `finish` looks, once for all
            self._check_generator()
        return found

    def _check_generator(self) -> None:
        if self.watch is not None and self.watch.has_moved():
            raise GeneratorMoved

    def _assemble(self, fitted: Mapping[str, Any]) -> Pipeline:
        pipeline = copy(self.experiment.estimator)
        pipeline.steps = [(name, fitted.get(name, "passthrough")) for name, _ in pipeline.steps]
        return pipeline

    def _fit_params(self, step: Step) -> dict[str, Any]:
        return self.fold.metadata(step.fit_params, self.fold.train)


def _needs_router(branch: Branch, experiment: Experiment) -> bool:
    """Whether the pipeline's own `score` would do more than hand the weights to its last step."""
    params = set(experiment.score_params)
    if (
        not branch.last.name
        or experiment.scoring.scoring is not None
        or not params
        or not routing_is_enabled()
    ):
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
