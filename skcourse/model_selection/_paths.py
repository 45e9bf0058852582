"""Sharing work among candidates: the same pipeline steps, or one estimator's path."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing

from skcourse._utils.arrays import Rows
from skcourse._utils.base import Candidate, Path, groups, identity
from skcourse._utils.threads import checkpoint, parallel_map
from skcourse.model_selection._folds import (
    Fold,
    fit_on,
    is_pairwise,
    is_skipped,
    routing_is_enabled,
    spare_copy,
    suits_threads,
)
from skcourse.model_selection._scoring import Outcome, Scoring, tolerate
from skcourse.model_selection._targets import fit_paths, shares_work


@dataclass(frozen=True, eq=False)
class Step:
    """An unfitted estimator, and the arguments of its `fit` for all the rows."""

    name: str
    estimator: Any
    fit_params: Mapping[str, Any]
    settings: Candidate = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Branch:
    """Candidates with the same transformers, which their last step can fit together."""

    transformers: tuple[Step, ...]  # equal steps of different branches are the same object
    last: Step
    pairwise: bool
    positions: list[int] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    last_settings: list[Candidate] = field(default_factory=list)  # what each sets in `last`

    def split(self, n_pieces: int) -> list["Branch"]:
        """Pieces of about one size, in which the candidates that share most stay together."""
        if n_pieces == 1:
            return [self]
        paths = groups(self.last_settings, getattr(self.last.estimator, "_path_parameters", ()))
        members = [member for path in paths for member in path]
        return [
            replace(
                self,
                positions=[self.positions[member] for member in piece],
                candidates=[self.candidates[member] for member in piece],
                last_settings=[self.last_settings[member] for member in piece],
            )
            for piece in np.array_split(members, min(n_pieces, len(members)))
        ]


@dataclass(frozen=True)
class _Layout:
    """What candidates have in common when they differ only in numbers."""

    pairwise: bool
    suits_threads: bool
    step_params: dict[str, dict[str, Any]] | None  # None if there are no steps to share


class Plan:
    """Sorts candidates into branches. An unknown parameter is an error here, before any fit."""

    def __init__(
        self, estimator: Any, candidates: Sequence[Candidate], fit_params: Mapping[str, Any]
    ) -> None:
        self._estimator = estimator
        self._whole = Step("", estimator, fit_params)
        self._layouts: dict[Hashable, _Layout] = {}
        self._steps: dict[Hashable, Step] = {}
        self._branches: dict[Hashable, Branch] = {}
        for position, candidate in enumerate(candidates):
            self._place(position, candidate)

    @property
    def suits_threads(self) -> bool:
        return all(layout.suits_threads for layout in self._layouts.values())

    def batches(self, at_least: int) -> list[list[Branch]]:
        """Branches that begin alike stay together, unless that would leave workers idle.

        A path is cut only if there are too few to go round.
        """
        age = {step: count for count, step in enumerate(self._steps.values())}
        trees: dict[Hashable, list[Branch]] = {}
        cuts = -(-at_least // len(self._branches))
        branches = [piece for branch in self._branches.values() for piece in branch.split(cuts)]
        for branch in sorted(branches, key=lambda b: [*map(age.get, b.transformers)]):
            trees.setdefault((branch.transformers[:1] or branch, branch.pairwise), []).append(
                branch
            )
        pieces = -(-at_least // len(trees))
        return [
            [tree[position] for position in piece]
            for tree in trees.values()
            for piece in np.array_split(range(len(tree)), min(pieces, len(tree)))
        ]

    def _place(self, position: int, candidate: Candidate) -> None:
        layout = self._layout(candidate)
        transformers: list[Step] = []
        last, settings = self._whole, candidate
        if layout.step_params is not None:
            *leading, (name, default) = self._estimator.steps
            for own_name, own_default in leading:
                estimator, own = candidate.get(own_name, own_default), _within(candidate, own_name)
                if not is_skipped(estimator):
                    transformers.append(self._step(own_name, estimator, layout, own))
            last = self._step(name, candidate.get(name, default), layout, {})
            settings = _within(candidate, name)
        # A pipeline that was not taken apart above has its reasons to be fitted whole.
        is_shared = type(last.estimator) is not Pipeline and shares_work(last.estimator)
        alone = None if is_shared else position
        branch = self._branches.setdefault(
            (*transformers, last, layout.pairwise, alone),
            Branch(tuple(transformers), last, layout.pairwise),
        )
        branch.positions.append(position)
        branch.candidates.append(candidate)
        branch.last_settings.append(settings)

    def _step(self, name: str, estimator: Any, layout: _Layout, settings: Candidate) -> Step:
        fit_params = (layout.step_params or {}).get(name, {})
        step = Step(name, estimator, fit_params, settings)
        return self._steps.setdefault((name, id(estimator), settings_key(settings)), step)

    def _layout(self, candidate: Candidate) -> _Layout:
        key = settings_key({k: 0 if isinstance(v, Real) else v for k, v in candidate.items()})
        if key not in self._layouts:
            model = configured(self._estimator, candidate)
            step_params = None
            if _has_steps_to_share(model, candidate):
                step_params = _address_to_steps(model, self._whole.fit_params)
            self._layouts[key] = _Layout(is_pairwise(model), suits_threads(model), step_params)
        return self._layouts[key]


def configured(estimator: Any, settings: Candidate) -> Any:
    """A new estimator, which shares nothing with the user's estimator or grid."""
    return clone(estimator).set_params(**clone(dict(settings), safe=False))


def settings_key(settings: Candidate) -> Hashable:
    return tuple((name, identity(settings[name])) for name in sorted(settings))


def _within(candidate: Candidate, name: str) -> dict[str, Any]:
    prefix = f"{name}__"
    return {k.removeprefix(prefix): v for k, v in candidate.items() if k.startswith(prefix)}


def _has_steps_to_share(model: Any, candidate: Candidate) -> bool:
    """A subclass of `Pipeline` may treat its steps differently, as those that resample do."""
    if type(model) is not Pipeline:
        return False
    # Only the pipeline knows whether its version takes a `transform_input` without routing.
    if not routing_is_enabled() and model.transform_input != Pipeline([]).transform_input:
        return False
    names = dict(model.steps)
    return (
        len(names) == len(model.steps)
        and hasattr(model.steps[-1][1], "fit")
        and all(key.partition("__")[0] in names for key in candidate)
    )


def _address_to_steps(pipeline: Any, params: Mapping[str, Any]) -> dict[str, Any] | None:
    """Each step's share of the arguments of `fit`, or None if only the pipeline can tell.

    Validation rows are such a case: they must first pass through the steps before theirs.
    """
    shares = _shares(pipeline, params)
    names = {name for share in (shares or {}).values() for name in share}
    return shares if names.isdisjoint(pipeline.transform_input or ()) else None


def _shares(pipeline: Any, params: Mapping[str, Any]) -> dict[str, Any] | None:
    steps = {name: step for name, step in pipeline.steps if not is_skipped(step)}
    if not params or not routing_is_enabled():
        shares = {name: _within(params, name) for name in steps}
        return shares if sum(map(len, shares.values())) == len(params) else None
    *leading, last = steps
    if not all(hasattr(steps[name], "fit_transform") for name in leading):
        return None
    routed = process_routing(pipeline, "fit", **params)
    return {name: dict(routed[name]["fit" if name == last else "fit_transform"]) for name in steps}


@dataclass(frozen=True)
class TrialSettings:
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


def run_trial(shared: TrialSettings, fold: Fold, branches: Sequence[Branch]) -> dict[int, Outcome]:
    """Return the outcome of each candidate of `branches`, under its position."""
    trial = _Trial(shared, fold, branches)
    return trial.descend(branches, trial.raw)


class _Trial:
    def __init__(self, shared: TrialSettings, fold: Fold, branches: Sequence[Branch]) -> None:
        self.shared, self.fold, pairwise = shared, fold, branches[0].pairwise
        X, self.y = fold.inputs(fold.train, pairwise), fold.targets(fold.train)
        self.raw = _Stage(X, [fold.inputs(fold.test, pairwise), X][: 1 + shared.with_train])
        self.truths = [
            (fold.targets(rows), fold.metadata(shared.score_params, rows))
            for rows in [fold.test, fold.train][: 1 + shared.with_train]
        ]
        self.scores_last_step = shared.scoring.reads_only_answers and not any(
            _needs_router(branch, shared) for branch in branches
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
            whole = Step("", self.shared.estimator, self.shared.fit_params)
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
        if len(branch.positions) < 2:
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
        estimator, targets = branch.last.estimator, [self.y]
        paths = fit_paths(estimator, candidates, stage.X, targets, stage.queries, params)
        return ((member, model) for member, (model,) in paths)

    def _fit_one(self, step: Step, settings: Candidate, stage: _Stage) -> Outcome:
        checkpoint()
        model, start = configured(step.estimator, settings), perf_counter()
        try:
            fit_on(model, spare_copy(stage.X), spare_copy(self.y), self._fit_params(step))
        except Exception as error:
            failure = tolerate(error, self.shared.scoring.error_score)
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
        outcome.test = self.shared.scoring(model, queries[0], *self.truths[0], outcome.remarks)
        outcome.score_time = perf_counter() - start
        if self.shared.with_train:
            outcome.train = self.shared.scoring(model, queries[1], *self.truths[1], outcome.remarks)
        return outcome

    def _assemble(self, fitted: Mapping[str, Any]) -> Pipeline:
        steps = self.shared.estimator.steps
        return Pipeline([(name, fitted.get(name, "passthrough")) for name, _ in steps])

    def _fit_params(self, step: Step) -> dict[str, Any]:
        return self.fold.metadata(step.fit_params, self.fold.train)


def _needs_router(branch: Branch, shared: TrialSettings) -> bool:
    """Whether the pipeline's own `score` would do more than hand the weights to its last step."""
    params = set(shared.score_params)
    if shared.scoring.scoring is not None or not params or not routing_is_enabled():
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
