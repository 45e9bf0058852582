"""Taking the accelerator along into the worker processes of scikit-learn's `n_jobs`."""

from copy import copy
from functools import partial
from typing import Any

from skcourse._compat.accelerator import accelerate
from skcourse._compat.accelerator.patching import WHEN, accelerating

CARRIES_WHEN = True  # so this part runs even under "never", which the workers must learn too


class _Accelerated:
    """A task's function. A worker may outlive the acceleration, so it lasts for the one call."""

    def __init__(self, function: Any, when: str) -> None:
        self.function, self.when = function, when

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with accelerate(), accelerating(self.when):
            return self.function(*args, **kwargs)


def _call(built_in: Any, parallel: Any, iterable: Any) -> Any:
    # The workers of another back end may run where skcourse is not installed.
    if parallel.n_jobs == 1 or type(getattr(parallel, "_backend", None)).__name__ != "LokyBackend":
        return built_in(parallel, iterable)

    def marked(task: Any, when: str) -> Any:
        function, args, kwargs = task
        if hasattr(function, "function"):  # scikit-learn's wrapper, which must stay outermost
            function = copy(function)
            function.function = _Accelerated(function.function, when)
        return function, args, kwargs

    return built_in(parallel, map(partial(marked, when=WHEN.get()), iterable))


REPLACEMENTS = {"utils.parallel:Parallel.__call__": _call}


def probe(X: Any, y: Any) -> Any:
    """It changes no answer, and looks before it touches a private name."""
    return ()
