"""Names for features that need no shared vocabulary: 64-bit digests of their content.

Two lists of examples that were prepared apart thus give the same name to the same word, substring
or subtree. Two different features share a name with probability 2⁻⁶⁴.
"""

from collections.abc import Hashable, Sequence
from hashlib import blake2b
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from skcourse._core.types import Indices
from skcourse.kernels._examples import BadExample, brief

Keys: TypeAlias = NDArray[np.uint64]


def scramble(keys: Keys) -> Keys:
    """The output function of SplitMix64: one to one, and every bit affects all the others."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ keys >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> np.uint64(31)


def pair_keys(first: Keys, second: Keys) -> Keys:
    """A key for each ordered pair."""
    return scramble(scramble(first) + second)


def character_keys(text: str) -> Keys:
    """A character is named by its code point, here and in `symbol_keys`."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.uint64)


def symbol_keys(symbols: Sequence[Any], starts: Indices) -> Keys:
    """Equal keys for equal symbols. Those of row i are ``symbols[starts[i]:starts[i + 1]]``."""
    try:
        digests = {symbol: _digest(symbol) for symbol in set(symbols)}
    except TypeError:
        _blame_symbol(symbols, starts)
        raise
    return np.fromiter(map(digests.__getitem__, symbols), np.uint64, len(symbols))


def _digest(symbol: Hashable) -> int:
    if isinstance(symbol, str) and len(symbol) == 1:
        return ord(symbol)
    spelling = _spelling(symbol).encode("utf-8", "surrogatepass")
    return int.from_bytes(blake2b(spelling, digest_size=8).digest(), "little")


def _spelling(symbol: Any) -> str:
    """A repr in which things that Python holds equal, such as 1 and 1.0, look the same."""
    if isinstance(symbol, str):
        return str.__repr__(symbol)
    if isinstance(symbol, tuple):
        return f"({','.join(map(_spelling, symbol))})"
    if isinstance(symbol, frozenset):
        return f"{{{','.join(sorted(map(_spelling, symbol)))}}}"
    if isinstance(symbol, Integral | np.bool_):
        return str(int(symbol))
    if isinstance(symbol, Real):
        if symbol != symbol:
            raise TypeError("it is a missing value")
        return str(int(float(symbol))) if float(symbol).is_integer() else repr(float(symbol))
    if type(symbol).__repr__ is object.__repr__:
        raise TypeError("its class has no __repr__ to know it by")
    return repr(bytes(symbol) if isinstance(symbol, bytes) else symbol)


def _blame_symbol(symbols: Sequence[Any], starts: Indices) -> None:
    for position, symbol in enumerate(symbols):
        try:
            hash(symbol), _digest(symbol)
        except TypeError as reason:
            raise BadExample(
                int(np.searchsorted(starts, position, "right")) - 1,
                f"holds {brief(symbol)}, which cannot serve as a symbol: {reason}. "
                "Use strings, numbers or tuples of them.",
            ) from None
