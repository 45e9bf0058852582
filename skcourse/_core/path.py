"""The hook through which an estimator shares work among the candidates of a search.

An estimator offers it by defining::

    def _fit_path(self, candidates, X, y, queries, **fit_params) -> Path

For each dict of parameters in `candidates`, it may yield that dict's position and a model equal to
``clone(self).set_params(**candidate).fit(X, y, **fit_params)``, up to solver tolerance. The order
is free, and `self` is left unchanged. The search fits in the ordinary way whatever was not yielded,
also after an exception, so a hook skips the candidates that it cannot speed up.

`queries` lists the very objects on which the models will be scored. A hook may work out its answers
for them ahead, and `remember` those. It never sees their targets, and learns nothing from them.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

Candidate: TypeAlias = Mapping[str, Any]
Path: TypeAlias = Iterator[tuple[int, Any]]

ANSWERS = "_answers"


def groups(candidates: Sequence[Candidate], varying: Collection[str]) -> list[list[int]]:
    """The positions of the candidates, grouped so that each group differs only in `varying`."""
    found: dict[tuple[Any, ...], list[int]] = {}
    for position, candidate in enumerate(candidates):
        fixed = sorted(name for name in candidate if name not in varying)
        key = tuple((name, identity(candidate[name])) for name in fixed)
        found.setdefault(key, []).append(position)
    return list(found.values())


def remember(model: Any, query: Any, answer: Any) -> None:
    """Let `recall` find `answer` for this very `query` object. It is never pickled."""
    vars(model).setdefault(ANSWERS, []).append((query, answer))


def recall(model: Any, query: Any) -> Any:
    """What was remembered for `query`, or None."""
    return next((answer for known, answer in vars(model).get(ANSWERS, ()) if known is query), None)


def identity(value: Any) -> Any:
    """Plain values are compared by type and value, and all others by identity."""
    return (type(value), value) if value is None or np.isscalar(value) else id(value)
