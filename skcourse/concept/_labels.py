"""Which of two labels plainly names the positive class."""

from typing import Any

_YES = {"yes", "true", "positive", "pos"}
_NO = {"no", "false", "negative", "neg"}
# These may stand for something else, such as a grade or the north, unless both labels agree.
_SHORT_YES = {"+", "+ve", "+1", "1", "y", "t", "p"}
_SHORT_NO = {"-", "-ve", "-1", "0", "n", "f"}
_NEGATIONS = ("no", "non", "not")

# The minus sign, its full-width form and the dashes, and then the full-width plus.
_SIGNS = str.maketrans("\u2212\uff0d\u2010\u2011\u2012\u2013\u2014\uff0b", "-------+")


def positive_label(first: Any, second: Any) -> Any:
    """The label that says yes, or else the one that does not say no. Failing that, `second`."""
    if not all(isinstance(label, str | bytes) for label in (first, second)):
        return second
    a, b = _plain(first), _plain(second)
    are_opposite = a in _YES | _SHORT_YES and b in _NO | _SHORT_NO
    is_negated = any(b == word + joint + a for word in _NEGATIONS for joint in ("", "-", "_"))
    return first if are_opposite or is_negated or _polarity(a) > _polarity(b) else second


def _polarity(word: str) -> int:
    return (word in _YES) - (word in _NO)


def _plain(label: str | bytes) -> str:
    text = label.decode(errors="replace") if isinstance(label, bytes) else label
    return "".join(text.split()).casefold().translate(_SIGNS)
