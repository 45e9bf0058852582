"""What ``--report`` and ``--compare`` print."""

import difflib
import math
import re
from collections import defaultdict
from collections.abc import Sequence

from skcourse._compat.accelerator.log import ACCELERATED, TIES

Calls = Sequence[tuple[str, str, float]]  # the title, verdict and seconds of each

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_UNIT = r" ?(?:[nµμum]?s|secs?|(?:milli)?seconds?|mins?|minutes?)\b"
# A number with a unit of time, a clock's reading, or the numbers that follow a word for time.
_TIME = re.compile(
    rf" *{_NUMBER}{_UNIT}"
    r"|\b\d+:\d\d:\d\d(?:\.\d+)?"
    rf"|(?<![a-z])(?:time|elapsed|took|duration)(?![a-z])[^\d\n,;\[]{{0,20}} *"
    rf"(?:\[[-+\de., \n]*\]|{_NUMBER}(?:{_UNIT})?)",
    re.IGNORECASE,
)
_PADDING = re.compile(r"(?<=\] END )\.+")  # in a verbose search, it makes room for the time
_TOLERANCE = 5e-3  # a few times the default tol of the SVMs


def table(calls: Calls) -> str:
    seconds = defaultdict(list)
    for title, verdict, taken in calls:
        if verdict != TIES:
            seconds[title, verdict].append(taken)
    if not seconds:
        return "skcourse: the program used no estimator."
    width, lines = max(20, *(len(title) for title, _ in seconds)), []
    rows = sorted(seconds.items(), key=lambda row: -sum(row[1]))
    for heading, last, is_ours in [("Accelerated", "", True), ("Not accelerated", "why", False)]:
        lines += ["", f"{heading:<{width}}{'calls':>8}{'seconds':>10}  {last}"]
        for (title, verdict), times in rows:
            if (verdict == ACCELERATED) == is_ours:
                lines.append(f"{title:<{width}}{len(times):>8}{sum(times):>10.3f}  {verdict}")
    return "\n".join(line.rstrip() for line in lines)


def differences(theirs: str, ours: str, calls: Calls) -> str:
    """How two outputs compare, and what is known to explain a difference."""
    if theirs == ours:
        return "The output is the same."
    theirs, ours = (_TIME.sub(" <time>", _PADDING.sub("", text)) for text in (theirs, ours))
    if theirs == ours:
        return "The output is the same, but for printed times."
    verdicts = {verdict for _, verdict, _ in calls}
    if ACCELERATED not in verdicts:
        heading = "The output differs, though nothing was accelerated:"
    elif _is_close(theirs, ours):
        heading = "The output differs only within solver tolerance:"
    elif TIES in verdicts:
        heading = "The output differs. It may come from tied neighbours, which had another order:"
    else:
        heading = "The output differs:"
    changes = difflib.unified_diff(
        theirs.splitlines(), ours.splitlines(), "scikit-learn", "skcourse", n=1, lineterm=""
    )
    return "\n".join([heading, *changes])


def _is_close(theirs: str, ours: str) -> bool:
    """Whether only fractions differ, and those by little."""
    one, other = (re.split(f"({_NUMBER})", text) for text in (theirs, ours))
    words = [["".join(word.split()) for word in parts[::2]] for parts in (one, other)]
    return words[0] == words[1] and all(
        a == b
        or (
            "." in a + b
            and math.isclose(float(a), float(b), rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
        )
        for a, b in zip(one[1::2], other[1::2], strict=True)
    )
