"""Running a program as a child, for ``--report`` and ``--compare``, and on Windows."""

import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from time import perf_counter
from typing import NamedTuple

from skcourse._compat.accelerator import log
from skcourse._compat.command.report import differences, table

_INTERRUPTED = (128 + signal.SIGINT, 0xC000013A)  # the second is Windows's
# Both runs get the same random numbers and order of sets, and write what we can read.
_ALIKE = {"SKCOURSE_SEED": "0", "PYTHONIOENCODING": "utf-8"}


class Run(NamedTuple):
    code: int  # as a shell gives it
    printed: str
    seconds: float


def supervise(
    command: list[str],
    environment: Mapping[str, str],
    source: bytes | None,
    *,
    report: bool,
    compare: bool,
) -> int:
    """Run `command`, with `source` as its input if there is one, and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a pipe on Windows cannot take every letter
            stream.reconfigure(errors="backslashreplace")
    if compare:
        environment = {"PYTHONHASHSEED": "0", **environment, **_ALIKE}
        theirs = _run(command, {**environment, "SKCOURSE_ACCELERATE_WHEN": "never"}, source, True)
        if theirs.code in _INTERRUPTED:
            return theirs.code
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        logging = {"SKCOURSE_LOG": folder} if report or compare else {}
        logging |= {"SKCOURSE_REPORT": "1"} if report else {}
        ours = _run(command, {**environment, **logging}, source, compare)
        calls = log.read(folder)
    if compare:
        print(ours.printed)
        print(f"scikit-learn: {theirs.seconds:.2f} s\nskcourse:     {ours.seconds:.2f} s")
        print(f"That is {theirs.seconds / ours.seconds:.2f} times as fast.")
        if ours.code != theirs.code:
            print(f"The exit code was {theirs.code} with scikit-learn, {ours.code} with skcourse.")
        print(differences(theirs.printed, ours.printed, calls))
    if report:
        print(table(calls), file=sys.stderr)
    return ours.code


def _run(
    command: list[str], environment: Mapping[str, str], source: bytes | None, capture: bool
) -> Run:
    """Ctrl-C is the program's."""
    start, output = perf_counter(), subprocess.PIPE if capture else None
    given = None if source is None else subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdin=given, stdout=output) as program:
        before = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            printed = program.communicate(source)[0] or b""
        finally:
            signal.signal(signal.SIGINT, before)
    code, text = program.returncode, printed.decode(errors="replace").replace("\r\n", "\n")
    return Run(code if code >= 0 else 128 - code, text, perf_counter() - start)
