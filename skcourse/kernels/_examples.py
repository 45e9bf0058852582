"""Reading X one example at a time, and giving its symbols keys.

A key is a 64-bit digest of a feature's content, so that no shared vocabulary is needed.
Two lists of examples that were prepared apart thus give the same name to the same word, substring
or subtree. Two different features share a name with probability 2⁻⁶⁴.
"""

import reprlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skcourse._utils.arrays import Floats, Indices, Rows, count_rows, to_dense

Keys: TypeAlias = NDArray[np.uint64]


class BadExample(ValueError):
    """Its arguments are a row, and the words that complete "Row 3 of X ..."."""

    def __str__(self) -> str:
        return "Row {} of X {}".format(*self.args)


@contextmanager
def renumbered(rows: Indices) -> Iterator[None]:
    """Blame ``rows[i]`` for whatever is wrong with example i of some derived list."""
    try:
        yield
    except BadExample as error:
        raise BadExample(int(rows[error.args[0]]), error.args[1]) from None


def brief(value: Any) -> str:
    """A repr that stays short, however long or deep the value is."""
    return reprlib.repr(value)


def is_table(X: Rows) -> bool:
    return len(getattr(X, "shape", ())) == 2


def each_example(X: Rows) -> list[Any]:
    """A table gives its rows as arrays, unless it is a single column of objects."""
    if not is_table(X):
        return list(X)
    if hasattr(X, "iter_rows") and not all(kind.is_numeric() for kind in X.dtypes):  # polars
        X = np.array([np.fromiter(row, dtype=object) for row in X.iter_rows()])
    table = np.asarray(to_dense(X))
    if table.dtype.kind in "biuf":
        return list(table)
    rows = table.tolist()
    if table.shape[1] > 1:
        return [_array_if_numeric(row) for row in rows]
    return [np.array(row) if isinstance(row[0], Real) else row[0] for row in rows]


def apply(function: Callable[[Any], Any], X: Rows, vectorized: bool) -> Any:
    """The answers of a user's function, one for each example. Rows of numbers go in as arrays."""
    if not vectorized:
        return [function(_array_if_numeric(example)) for example in each_example(X)]
    answers = function(X if is_table(X) else _table_if_numeric(list(X)))
    is_sized = np.ndim(answers) > 0 if hasattr(answers, "ndim") else hasattr(answers, "__len__")
    if not is_sized or count_rows(answers) != count_rows(X):
        raise ValueError(
            f"With vectorized=True, a function must return one entry for each of the "
            f"{count_rows(X)} rows of X. Got {brief(answers)}."
        )
    return answers


def apply_for_numbers(
    function: Callable[[Any], Any], X: Rows, vectorized: bool, role: str
) -> Floats:
    """`apply`, for a function that must give one finite real number for each example."""
    answers = apply(function, X, vectorized)
    numbers = as_vectors(answers if isinstance(answers, list) else list(np.asarray(answers)), role)
    if numbers.shape[1] != 1:
        raise BadExample(0, f"gets {numbers.shape[1]} numbers from {role}, which must give one.")
    return numbers[:, 0]


def as_vectors(items: Sequence[Any], source: str) -> Floats:
    """Stack numbers, or vectors of one length, into a matrix."""
    vectors = [_as_vector(item) for item in items]
    for row, vector in enumerate(vectors):
        if vector is None:
            raise BadExample(
                row, f"gets {brief(items[row])} from {source}: real numbers are needed."
            )
        if len(vector) != len(vectors[0]):
            sizes = f"{len(vector)} numbers from {source}, and the first gets {len(vectors[0])}"
            raise BadExample(row, f"gets {sizes}. All must get equally many.")
    matrix = np.array(vectors, dtype=np.float64)
    if not (finite := np.isfinite(matrix).all(axis=1)).all():
        raise BadExample(int(finite.argmin()), f"gets NaN or infinity from {source}.")
    return matrix


def _as_vector(item: Any) -> Any:
    try:
        vector = np.asarray(item.toarray() if sparse.issparse(item) else item).ravel()
    except ValueError:  # ragged
        return None
    is_real = vector.dtype.kind in "biuf" or all(isinstance(cell, Real) for cell in vector)
    return vector if is_real and len(vector) else None


def _array_if_numeric(example: Any) -> Any:
    is_vector = isinstance(example, list) and all(isinstance(cell, Real) for cell in example)
    return np.array(example) if is_vector and example else example


def _table_if_numeric(examples: list[Any]) -> Any:
    rows = [_array_if_numeric(example) for example in examples]
    shapes = {row.shape if isinstance(row, np.ndarray) else None for row in rows}
    return np.array(rows) if len(shapes) == 1 and None not in shapes else examples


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
