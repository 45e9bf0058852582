"""Progress bars, shown on standard error when an estimator is `verbose`."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

# Takes the share of a job, from 0 to 1, that is done so far.
Report: TypeAlias = Callable[[float], None]

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
_TICKS = 1000


def silent(done: float) -> None:
    """The report that nobody reads."""


@contextmanager
def progress_bar(verbose: int, title: str, n_parts: int = 1) -> Iterator[list[Report]]:
    """Show one bar, and give each of its equal parts a report that any thread may call."""
    if not verbose:
        yield [silent] * n_parts
        return
    from tqdm import tqdm

    ticks, lock = [0] * n_parts, threading.Lock()
    with tqdm(total=n_parts * _TICKS, desc=title, bar_format=_FORMAT, miniters=0) as bar:

        def reporter(part: int) -> Report:
            def report(done: float) -> None:
                with lock:
                    gained = max(int(min(done, 1.0) * _TICKS) - ticks[part], 0)
                    ticks[part] += gained
                    bar.update(gained)

            return report

        yield [reporter(part) for part in range(n_parts)]
        bar.update(bar.total - bar.n)
