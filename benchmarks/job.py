"""What a family hands to the runner, and the usual measures of agreement."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Race:
    """Calls that do the same work. Building the data is not part of them."""

    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    # Takes our result and a peer's, and says in a few words how well they agree. It is not timed.
    agreement: Callable[[Any, Any], str] = lambda ours, theirs: ""
    outcome: Callable[[Any], str] = lambda ours: ""  # said instead, where there is no peer


@dataclass(frozen=True)
class Job:
    name: str
    prepare: Callable[[], Race]  # called only if the job is chosen
    targets: Mapping[str, float] = field(default_factory=dict)  # the ratio wanted over each peer
    group: str = ""  # the jobs of a group also get a geometric mean
    needs: str = ""  # a data set, without which the job is skipped


def optional(module: str) -> Any:
    """A peer's module, or None where it is not installed."""
    try:
        return import_module(module)
    except ImportError:
        return None


def same_labels(ours: Any, theirs: Any) -> str:
    return f"{np.mean(np.asarray(ours) == np.asarray(theirs)):.2%} same"


def largest_difference(ours: Any, theirs: Any) -> str:
    return f"within {np.max(np.abs(np.asarray(ours) - np.asarray(theirs))):.0e}"
