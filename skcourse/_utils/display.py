"""What estimators show: warnings, names of metrics, and text in a notebook."""

import html
import re
import sys
import warnings
from contextvars import ContextVar
from typing import Any

# The accelerator sets it: where we would warn, scikit-learn's own code must run.
WARNINGS_RAISE = ContextVar("WARNINGS_RAISE", default=False)


def plain_text(text: str) -> str:
    """Notebooks typeset what stands between $ or \\( signs, unless an element breaks the run."""
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the nearest caller outside skcourse, however deep the call went."""
    if WARNINGS_RAISE.get():
        raise category(message)
    level, frame = 1, sys._getframe()
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("skcourse."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def scoring_name(scoring: Any, default: str = "score") -> str:
    """What to call a single metric. A scorer shows its function only in its repr."""
    if isinstance(scoring, str):
        return scoring
    if found := re.match(r"make_scorer\((\w+)", repr(scoring)):
        return "neg_" * ("greater_is_better=False" in repr(scoring)) + found[1]
    return default
