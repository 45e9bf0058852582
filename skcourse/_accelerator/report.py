"""The accelerator's ``--report`` and ``--compare``.

Each call of a twin adds a line to one file, so that the calls in worker processes count too.
"""

import difflib
import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial, wraps
from pathlib import Path
from time import perf_counter
from types import FunctionType, ModuleType
from typing import Any

from skcourse._compat.aliases import when_imported
from skcourse._compat.twins import TWINS

_METHODS = (
    *("fit", "partial_fit", "predict", "predict_proba", "decision_function", "score_samples"),
    *("transform", "kneighbors", "radius_neighbors", "sample"),
)
_HOMES = {"KernelDensity": "density", "KernelPCA": "kernel_methods"}


def supervise(
    command: list[str], environment: Mapping[str, str], *, report: bool, compare: bool
) -> int:
    """Run `command` with the accelerator's `environment`, and return its exit code."""
    with tempfile.TemporaryDirectory() as folder:
        (log := Path(folder, "calls")).touch()
        environment = {**environment, **({"SKCOURSE_REPORT": str(log)} if report else {})}
        if compare:
            code = _compare(command, environment)
        else:
            code = _run(command, environment, capture=False)[0]
        if report:
            print(_table(log.read_text()), file=sys.stderr)
    return code


def _run(
    command: list[str], environment: Mapping[str, str], capture: bool
) -> tuple[int, str, float]:
    """The exit code as a shell gives it, the output and the seconds. Ctrl-C is the script's."""
    start, output = perf_counter(), subprocess.PIPE if capture else None
    with subprocess.Popen(command, env=environment, stdout=output, errors="replace") as script:
        before = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            printed = script.communicate()[0]
        finally:
            signal.signal(signal.SIGINT, before)
    code = script.returncode
    return code if code >= 0 else 128 - code, printed, perf_counter() - start


def _compare(command: list[str], environment: Mapping[str, str]) -> int:
    their_code, theirs, their_time = _run(command, os.environ, capture=True)
    if their_code == 128 + signal.SIGINT:
        return their_code
    code, ours, time = _run(command, environment, capture=True)
    print(ours)
    print(f"scikit-learn: {their_time:.2f} s\nskcourse:     {time:.2f} s")
    print(f"That is {their_time / time:.2f} times as fast.")
    if code != their_code:
        print(f"The exit code was {their_code} with scikit-learn, and {code} with skcourse.")
    changes = difflib.unified_diff(
        theirs.splitlines(), ours.splitlines(), "scikit-learn", "skcourse", n=1, lineterm=""
    )
    print(
        "\n".join(["The output differs:", *changes])
        if ours != theirs
        else "The output is the same."
    )
    return code


def _table(log: str) -> str:
    calls: Counter[str] = Counter()
    seconds: dict[str, float] = {}
    for name, taken in map(str.split, log.splitlines()):
        calls[name] += 1
        seconds[name] = seconds.get(name, 0.0) + float(taken)
    if not calls:
        return "skcourse: the script used no twin."
    lines = [f"{'skcourse':<40}{'calls':>8}{'seconds':>10}"]
    for name in sorted(seconds, key=seconds.__getitem__, reverse=True):
        lines.append(f"{name:<40}{calls[name]:>8}{seconds[name]:>10.3f}")
    return "\n".join(lines)


def log_calls(path: str) -> None:
    """Time the methods of each twin, from when its module is imported."""
    log = os.open(path, os.O_WRONLY | os.O_APPEND)
    for family, names in TWINS.items():
        for name in names:
            home = _HOMES.get(name, family)
            when_imported(f"skcourse.{home}", partial(_time_methods, name, log))


def _time_methods(name: str, log: int, module: ModuleType) -> None:
    from sklearn.utils.metaestimators import available_if

    for cls in getattr(module, name).__mro__:
        for method in _METHODS if cls.__module__.startswith("skcourse.") else ():
            original = vars(cls).get(method)
            if original is None or hasattr(getattr(cls, method), "is_timed"):
                continue
            timed = _timed(getattr(cls, method), log)
            if not isinstance(original, FunctionType):  # it exists only under some parameters
                timed = available_if(original.__get__)(timed)
            setattr(cls, method, timed)


def _timed(method: Callable[..., Any], log: int) -> Any:
    @wraps(method)
    def timed(self: Any, *args: Any, **kwargs: Any) -> Any:
        start = perf_counter()
        try:
            return method(self, *args, **kwargs)
        finally:
            line = f"{type(self).__name__}.{method.__name__} {perf_counter() - start}\n"
            os.write(log, line.encode())

    vars(timed)["is_timed"] = True
    return timed
