"""A user's names and values inside the HTML that notebooks show."""

import html
import re


def plain_text(text: str) -> str:
    """Notebooks typeset what stands between $ or \\( signs, unless an element breaks the run."""
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))
