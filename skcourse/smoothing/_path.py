"""The work that smoothers share in a search: among bandwidths, and among left-out rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Mask
from skcourse._utils.base import Candidate, LeftOut, Path, cache_answer, configured, groups
from skcourse._utils.copies import find_distinct
from skcourse._utils.threads import thread_budget
from skcourse._utils.validation import check_targets

# Within these limits, the squared ratio of two bandwidths neither overflows nor underflows.
_MODERATE = constraints.number("a moderate bandwidth", lambda value: 1e-40 < value < 1e40)


def fit_path(
    smoother: Any,
    candidates: Sequence[Candidate],
    X: Any,
    y: Any,
    queries: Sequence[Any],
    fit_params: Mapping[str, Any],
) -> Path:
    """Yield the candidates that differ from another only in one bandwidth, or only in k."""
    for group in groups(candidates, {"bandwidth", "n_neighbors"}):
        models = {place: configured(smoother, candidates[place]) for place in group}
        for kind in (_MODERATE, constraints.one_of("adaptive")):
            places = [place for place in group if kind.accepts(models[place].bandwidth)]
            if len(places) > 1 and not models[places[0]].robust:
                fitted = [models[place].fit(X, y, **fit_params) for place in places]
                with thread_budget(fitted[0].n_jobs):
                    for query in queries:
                        _answer_together(fitted, query)
                yield from zip(places, fitted, strict=True)


def _answer_together(models: list[Any], query: Any) -> None:
    first = models[0]
    rows = first._queries(query)
    if first.n_neighbors_ is None:
        if any(one._cache.smoother.choose_route(len(rows), 1.0) != "tree" for one in models):
            return  # each model is faster on its own
        scales = np.array([model.bandwidth_[0] for model in models]) / first.bandwidth_[0]
    else:
        scales = first._radii(rows, [model.n_neighbors_ for model in models])
    answers = first._cache.smoother.smooth(rows, scales)
    for position, model in enumerate(models):
        cache_answer(model, query, model._shaped(answers.means[:, position]))


def leave_one_out(
    estimator: Any, candidates: Sequence[Candidate], X: Any, y: Any
) -> Iterator[LeftOut]:
    """Smooth at each row without it, where the bandwidth is given and the columns are numbers."""
    for position, candidate in enumerate(candidates):
        model = configured(estimator, candidate)
        if isinstance(model.bandwidth, str) or model.robust:
            continue
        smoother = model.fit(X, y)._cache.smoother
        # Ridging tells copies from chance ties by their number, which changes with the fold.
        if model._categories or (smoother.ridge and smoother.sample.copies.max() > 1):
            continue
        rows = model._queries(X)
        table = np.column_stack([rows, check_targets(y, len(rows), multi_output=True)])
        if len(smoother.sample.weights) > 1:
            found = smoother.smooth(find_distinct(table)[1], leaves_out=True, keeps_copies=True)
            cache_answer(model, X, model._shaped(found.means[:, 0]))
            yield LeftOut(position, model, ~_varies_alone(rows))


def _varies_alone(rows: Floats) -> Mask:
    """The rows without which some column would be constant, and so get no slope."""
    differs = rows != np.median(rows, axis=0)
    return np.asarray((differs & (differs.sum(axis=0) == 1)).any(axis=1))
