"""Work shared among the candidates of a search: one set of distances serves every bandwidth."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from skcourse._core import parameters as rules
from skcourse._core.inputs import check_vectors
from skcourse._core.path import Candidate, Path, groups, remember
from skcourse._core.threads import thread_budget

# Within these limits, the squared ratio of two bandwidths neither overflows nor underflows.
_MODERATE = rules.number("a moderate bandwidth", lambda value: 1e-40 < value < 1e40)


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
        models = {place: clone(smoother).set_params(**candidates[place]) for place in group}
        for kind in (_MODERATE, rules.one_of("adaptive")):
            places = [place for place in group if kind.accepts(models[place].bandwidth)]
            if len(places) > 1:
                fitted = [models[place].fit(X, y, **fit_params) for place in places]
                with thread_budget(fitted[0].n_jobs):
                    for query in queries:
                        _answer_together(fitted, query)
                yield from zip(places, fitted, strict=True)


def _answer_together(models: list[Any], query: Any) -> None:
    first = models[0]
    rows = check_vectors(query, first, reset=False, allow_sparse=False)
    if first.n_neighbors_ is None:
        if first._cache.smoother.suits_dense_sums(len(rows)):
            return  # each model is faster on its own
        scales = np.array([model.bandwidth_[0] for model in models]) / first.bandwidth_[0]
    else:
        scales = first._radii(rows, [model.n_neighbors_ for model in models])
    answers = first._cache.smoother.smooth(rows, scales)
    for position, model in enumerate(models):
        remember(model, query, model._shaped(answers.means[:, position]))
