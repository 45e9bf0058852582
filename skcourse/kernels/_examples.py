"""Reading X one example at a time, and naming the row of one that cannot be read."""

import reprlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from skcourse._core.rows import count_rows, to_dense
from skcourse._core.types import Floats, Indices, Rows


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
