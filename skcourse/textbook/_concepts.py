"""Learning a conjunction. A hypothesis is a tuple of values, "?" (any) and "∅" (none)."""

from collections.abc import Sequence
from typing import Any, TypeAlias

Conjunction: TypeAlias = tuple[Any, ...]


def find_s(X: Any, y: Any) -> Conjunction:
    """The most specific conjunction that covers the positive examples.

    Parameters
    ----------
    X : list or array of rows of categories
    y : list or array of bool
        True for a positive example.

    Examples
    --------
    >>> from skcourse.textbook import find_s
    >>> find_s([["sunny", "warm"], ["rainy", "cold"], ["sunny", "cold"]], [True, False, True])
    ('sunny', '?')
    """
    if not set(y) <= {False, True}:
        raise ValueError("The labels y must be True or False.")
    h = ["∅"] * len(X[0])
    for x, is_positive in zip(X, y, strict=True):
        if not is_positive:
            continue
        for i, value in enumerate(x):
            if h[i] == "∅":
                h[i] = value
            elif h[i] != value:
                h[i] = "?"
    return tuple(h)


def candidate_elimination(
    X: Any, y: Any, domains: Sequence[Sequence[Any]]
) -> tuple[set[Conjunction], set[Conjunction]]:
    """The boundaries S and G of the version space. Both are empty if no conjunction fits.

    Parameters
    ----------
    X : list or array of rows of categories
    y : list or array of bool
        True for a positive example.
    domains : list of lists
        The values that each attribute can take.

    Examples
    --------
    >>> from skcourse.textbook import candidate_elimination
    >>> X, domains = [["sunny", "warm"], ["rainy", "warm"]], [["sunny", "rainy"], ["warm", "cold"]]
    >>> candidate_elimination(X, [True, False], domains)
    ({('sunny', 'warm')}, {('sunny', '?')})
    """

    def at_least(g: Conjunction, h: Conjunction) -> bool:
        """Whether g is more general than h or equal to it. An example is a hypothesis too."""
        return "∅" in h or all(a in ("?", b) for a, b in zip(g, h, strict=True))

    def generalisation(s: Conjunction, x: Conjunction) -> Conjunction:
        return tuple(b if a in ("∅", b) else "?" for a, b in zip(s, x, strict=True))

    def specialisations(g: Conjunction, x: Conjunction) -> set[Conjunction]:
        free = [i for i in range(len(g)) if g[i] == "?"]
        return {nothing} | {(*g[:i], v, *g[i + 1 :]) for i in free for v in domains[i] if v != x[i]}

    if not set(y) <= {False, True}:
        raise ValueError("The labels y must be True or False.")
    nothing: Conjunction = ("∅",) * len(domains)
    S, G = {nothing}, {tuple("?" for _ in domains)}
    for x, is_positive in zip(map(tuple, X), y, strict=True):
        if is_positive:
            G = {g for g in G if at_least(g, x)}
            S = {generalisation(s, x) for s in S}
            S = {s for s in S if any(at_least(g, s) for g in G)}
        else:
            S = {s for s in S if not at_least(s, x)}
            G = {h for g in G for h in (specialisations(g, x) if at_least(g, x) else [g])}
            G = {g for g in G if any(at_least(g, s) for s in S)}
            G = {g for g in G if not any(other != g and at_least(other, g) for other in G)}
    return S, G
