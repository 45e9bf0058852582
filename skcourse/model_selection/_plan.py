"""Finding what candidates have in common: the same pipeline steps, or one estimator's path."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing

from skcourse._utils.base import Candidate, configured, identity
from skcourse.model_selection._experiment import Experiment
from skcourse.model_selection._folds import (
    is_pairwise,
    is_skipped,
    ranker_keyword,
    routing_is_enabled,
)
from skcourse.model_selection._order import needs_order, suits_threads
from skcourse.model_selection._targets import shares_work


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
        """Pieces of about one size."""
        if n_pieces == 1:
            return [self]
        members = range(len(self.positions))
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
    needs_order: bool
    transformers_need_order: bool
    step_params: dict[str, dict[str, Any]] | None  # None if there are no steps to share


class Plan:
    """Sorts candidates into branches. An unknown parameter is an error here, before any fit."""

    def __init__(self, experiment: Experiment, candidates: Sequence[Candidate]) -> None:
        self._estimator = experiment.estimator
        self._whole = Step("", experiment.estimator, experiment.fit_params)
        # A model that is kept must have parts of its own.
        self._may_share = len(candidates) > 1 and experiment.keep is None
        self._layouts: dict[Hashable, _Layout] = {}
        self._steps: dict[Hashable, Step] = {}
        self._branches: dict[Hashable, Branch] = {}
        for position, candidate in enumerate(candidates):
            self._place(position, candidate)

    @property
    def suits_threads(self) -> bool:
        return all(layout.suits_threads for layout in self._layouts.values())

    @property
    def needs_order(self) -> bool:
        return any(layout.needs_order for layout in self._layouts.values())

    @property
    def shares_transformers(self) -> bool:
        branches = [branch for branch in self._branches.values() if branch.transformers]
        firsts = [branch.transformers[0] for branch in branches for _ in branch.positions]
        is_hidden = not any(layout.transformers_need_order for layout in self._layouts.values())
        return is_hidden and len(set(firsts)) < len(firsts)

    @property
    def has_paths(self) -> bool:
        return any(len(branch.positions) > 1 for branch in self._branches.values())

    @property
    def n_stages(self) -> int:
        """How many differently transformed copies of a fold reach the last steps."""
        return len({branch.transformers for branch in self._branches.values()})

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
        is_shared = (
            self._may_share and type(last.estimator) is not Pipeline and shares_work(last.estimator)
        )
        path = _path_of(last.estimator, settings) if is_shared else position
        branch = self._branches.setdefault(
            (*transformers, last, layout.pairwise, path),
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
        numeric = [k for k, v in candidate.items() if isinstance(v, Real) and "verbose" not in k]
        key = settings_key({**candidate, **dict.fromkeys(numeric, 0)})
        if key not in self._layouts:
            model = configured(self._estimator, candidate)
            step_params = None
            if self._may_share and _has_steps_to_share(model, candidate):
                step_params = _address_to_steps(model, self._whole.fit_params)
            traits = is_pairwise(model), suits_threads(model), needs_order(model)
            if step_params is not None:
                model.steps = model.steps[:-1]
            self._layouts[key] = _Layout(
                *traits, step_params is not None and needs_order(model), step_params
            )
        return self._layouts[key]


def settings_key(settings: Candidate) -> Hashable:
    return tuple((name, identity(settings[name])) for name in sorted(settings))


def _path_of(estimator: Any, settings: Candidate) -> Hashable:
    """What the candidates of one path agree in. Different paths can be walked side by side."""
    # A hook that does not name its parameters may share work along any of them.
    varying = getattr(estimator, "_path_parameters", ()) or settings
    return settings_key({name: settings[name] for name in settings if name not in varying})


def _within(candidate: Candidate, name: str) -> dict[str, Any]:
    prefix = f"{name}__"
    return {k.removeprefix(prefix): v for k, v in candidate.items() if k.startswith(prefix)}


def _has_steps_to_share(model: Any, candidate: Candidate) -> bool:
    """A subclass of `Pipeline` may treat its steps differently, as those that resample do."""
    if type(model) is not Pipeline or ranker_keyword(model):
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
