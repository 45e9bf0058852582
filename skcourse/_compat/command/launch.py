"""Runs a program under the accelerator.

The program gets a Python of its own, started just as the user would have started it. So its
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
    if program[0].endswith(".ipynb") and not program[0].startswith("-"):
        program = ["-m", f"{__package__}.notebook", *program]
    command = [sys.executable, *_interpreter_options(), *program]
    startup = os.path.join(os.path.dirname(__file__), "startup")
    paths = os.pathsep.join(filter(None, [startup, os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": paths, "SKCOURSE_ACCELERATE": sys.prefix}
    if replace_process and os.name == "posix" and not (report or compare):
        os.execve(sys.executable, command, environment)
    from skcourse._compat.command.supervise import supervise  # whose imports would delay the start

    source = sys.stdin.buffer.read() if compare and program[0] == "-" else None
    return supervise(command, environment, source, report=report, compare=compare)


def _interpreter_options() -> list[str]:
    """Those before ``-m skcourse``, such as ``-W error`` or the O of ``-Om skcourse``."""
    before = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    if before[-1:] == ["skcourse"]:
        before.pop()
    if not before or not (last := before.pop().removesuffix("skcourse")).endswith("m"):
        return []
    return before if last == "-m" else [*before, last[:-1]]
