"""Runs a script under the accelerator.

The script gets a Python of its own, started just as the user would have started it. So its
arguments, `__main__`, exit code and tracebacks need no imitation. That Python finds
`startup/sitecustomize.py` on its path, and so do the worker processes that it starts.
"""

import os
import sys
from collections.abc import Sequence


def run(program: Sequence[str], *, report: bool, compare: bool, replace_process: bool) -> int:
    """`program` is what would follow "python". Return its exit code."""
    if sys.flags.ignore_environment or sys.flags.no_site:
        sys.exit(
            "The accelerator starts through PYTHONPATH, which Python's -E, -I and -S turn off."
        )
    python = [sys.executable, *_interpreter_options()]
    startup = os.path.join(os.path.dirname(__file__), "startup")
    paths = os.pathsep.join(filter(None, [startup, os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": paths, "SKCOURSE_ACCELERATE": sys.prefix}
    if replace_process and os.name == "posix" and not (report or compare):
        os.execve(sys.executable, [*python, *program], environment)
    from skcourse._accelerator.report import supervise  # whose imports would delay every script

    return supervise([*python, *program], environment, report=report, compare=compare)


def _interpreter_options() -> list[str]:
    """Those before ``-m skcourse``, such as ``-W error``."""
    before = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    return before[:-2] if before[-2:] == ["-m", "skcourse"] else []
