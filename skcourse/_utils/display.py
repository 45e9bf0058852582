"""What estimators show: progress bars, warnings, names of metrics, and text in a notebook."""

import html
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

# Takes the share of a job, from 0 to 1, that is done so far.
Report: TypeAlias = Callable[[float], None]

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
_TICKS = 1000


def silent(done: float) -> None:
    """The report that nobody reads."""


def in_parts(report: Report, n_parts: int) -> list[Report]:
    """A report for each of the equal parts of a job, which any thread may call."""
    if report is silent:
        return [silent] * n_parts
    shares, lock, total = [0.0] * n_parts, threading.Lock(), 0.0

    def report_part(part: int, done: float) -> None:
        nonlocal total
        with lock:
            gained = max(min(done, 1.0) - shares[part], 0.0)
            shares[part], total = shares[part] + gained, total + gained
            report(total / n_parts)

    return [partial(report_part, part) for part in range(n_parts)]


@contextmanager
def progress_bar(verbose: int, title: str, n_parts: int = 1) -> Iterator[list[Report]]:
    """Show one bar, and give each of its equal parts a report that any thread may call."""
    if not verbose:
        yield [silent] * n_parts
        return
    from tqdm import tqdm

    with tqdm(total=_TICKS, desc=title, bar_format=_FORMAT, miniters=0) as bar:
        yield in_parts(lambda done: bar.update(int(done * _TICKS) - bar.n), n_parts)
        bar.update(bar.total - bar.n)


def plain_text(text: str) -> str:
    """Notebooks typeset what stands between $ or \\( signs, unless an element breaks the run."""
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))


def users_stacklevel() -> int:
    """For `warnings.warn`: the nearest caller outside skcourse, however deep the call went."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("skcourse."):
        level, frame = level + 1, frame.f_back
    return level


def scoring_name(scoring: Any, default: str = "score") -> str:
    """What to call a single metric. A scorer shows its function only in its repr."""
    if isinstance(scoring, str):
        return scoring
    if found := re.match(r"make_scorer\((\w+)", repr(scoring)):
        return "neg_" * ("greater_is_better=False" in repr(scoring)) + found[1]
    return default
