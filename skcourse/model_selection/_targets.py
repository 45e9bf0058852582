"""Paths through scikit-learn's wrappers that split or transform the targets.

`MultiOutputRegressor` and `TransformedTargetRegressor` only decide which targets the regressor
inside them gets. So each is fitted once around a stand-in, which records those targets. The real
regressor then walks its path on them, and takes the stand-in's place in a copy of the wrapper.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline

from skcourse._utils.base import Candidate, groups, offers
from skcourse.model_selection._folds import is_skipped, routing_is_enabled, spare_copy

Paths = Iterator[tuple[int, list[Any]]]  # a candidate's position, and its model for each target


class _Recorder(RegressorMixin, BaseEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.y_ = y
        return self

    def predict(self, X: Any) -> Any:
        raise NotImplementedError


def shares_work(estimator: Any) -> bool:
    """Whether it has a path of its own, or wraps an estimator that has."""
    inner = _inner_name(estimator)
    return (
        offers(estimator, "_fit_path") if inner is None else shares_work(_inner(estimator, inner))
    )


def fit_paths(
    estimator: Any,
    candidates: Sequence[Candidate],
    X: Any,
    targets: Sequence[Any],
    queries: Sequence[Any],
    params: dict[str, Any],
) -> Paths:
    """What the hook `_fit_path` does, for several targets at once and through wrappers."""
    if (name := _inner_name(estimator)) is None:
        if offers(estimator, "_fit_path"):
            yield from _own_paths(clone(estimator), candidates, X, targets, queries, params)
        return
    is_pipeline = type(estimator) is Pipeline
    if params and (is_pipeline or routing_is_enabled() or set(params) != {"sample_weight"}):
        return  # only the wrapper knows who is to get them
    prefix = f"{name}__"
    inner_names = {key for one in candidates for key in one if key.startswith(prefix)}
    for group in groups(candidates, inner_names):
        outer = {k: v for k, v in candidates[group[0]].items() if k not in inner_names}
        wrapper = clone(estimator).set_params(**clone(outer, safe=False))
        settings = [
            {k.removeprefix(prefix): v for k, v in candidates[place].items() if k in inner_names}
            for place in group
        ]
        if _inner_name(wrapper) == name:
            through = _through_steps if is_pipeline else _through_wrapper
            for member, models in through(wrapper, name, settings, X, targets, queries, params):
                yield group[member], models


def _inner_name(estimator: Any) -> str | None:
    """The parameter that holds the regressor. A subclass may treat it differently, and has none."""
    if type(estimator) is Pipeline:
        return estimator.steps[-1][0] if estimator.steps else None
    names = {MultiOutputRegressor: "estimator", TransformedTargetRegressor: "regressor"}
    return names.get(type(estimator))


def _inner(estimator: Any, name: str) -> Any:
    return estimator.steps[-1][1] if type(estimator) is Pipeline else getattr(estimator, name)


def _own_paths(
    estimator: Any,
    candidates: Sequence[Candidate],
    X: Any,
    targets: Sequence[Any],
    queries: Sequence[Any],
    params: dict[str, Any],
) -> Paths:
    if len(targets) > 1 and hasattr(estimator, "_fit_paths"):
        yield from estimator._fit_paths(candidates, X, targets, queries, **params)
        return
    # A path takes its candidates in an order of its own, which may depend on the target.
    found: dict[int, list[Any]] = {}
    paths = [estimator._fit_path(candidates, X, y, queries, **params) for y in targets]
    for steps in zip(*paths, strict=False):
        for target, (place, model) in enumerate(steps):
            found.setdefault(place, [None] * len(targets))[target] = model
            if all(one is not None for one in found[place]):
                yield place, found.pop(place)


def _through_wrapper(
    wrapper: Any,
    name: str,
    candidates: Sequence[Candidate],
    X: Any,
    targets: Sequence[Any],
    queries: Sequence[Any],
    params: dict[str, Any],
) -> Paths:
    splits = type(wrapper) is MultiOutputRegressor
    stand_in = {name: _Recorder(), **({"n_jobs": None} if splits else {})}
    fitted = [clone(wrapper).set_params(**stand_in).fit(X, spare_copy(y)) for y in targets]
    recorders = [one.estimators_ if splits else [one.regressor_] for one in fitted]
    recorded = [recorder.y_ for own in recorders for recorder in own]
    inner = _inner(wrapper, name)
    for place, models in fit_paths(inner, candidates, X, recorded, queries, params):
        wrappers, remaining = [copy(one) for one in fitted], iter(models)
        for whole, own in zip(wrappers, recorders, strict=True):
            parts = [next(remaining) for _ in own]
            setattr(whole, name, parts[0])
            setattr(whole, *(("estimators_", parts) if splits else ("regressor_", parts[0])))
        yield place, wrappers


def _through_steps(
    pipeline: Any,
    name: str,
    candidates: Sequence[Candidate],
    X: Any,
    targets: Sequence[Any],
    queries: Sequence[Any],
    params: dict[str, Any],
) -> Paths:
    """A pipeline inside a wrapper. Its steps may learn from y, and so are fitted for each."""
    steps = [(key, step) for key, step in pipeline.steps[:-1] if not is_skipped(step)]
    heads = [clone(Pipeline([*steps, (name, "passthrough")])) for _ in targets]
    rows = [head.fit_transform(spare_copy(X), y) for head, y in zip(heads, targets, strict=True)]
    is_shared = all(type(own) is np.ndarray and np.array_equal(own, rows[0]) for own in rows[1:])
    if is_shared:
        for place, models in fit_paths(pipeline[-1], candidates, rows[0], targets, [], params):
            pairs = zip(heads, models, strict=True)
            yield place, [Pipeline([*head.steps[:-1], (name, model)]) for head, model in pairs]
