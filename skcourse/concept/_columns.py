"""Reading a table of categories, whatever holds it, as distinct values and a code for each row."""

import itertools
import math
import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from skcourse._core.threads import checkpoint

Codes: TypeAlias = NDArray[np.signedinteger[Any]]

DISCRETISE = 'sklearn.preprocessing.KBinsDiscretizer(encode="ordinal")'


@dataclass(frozen=True)
class Column:
    """Row i holds ``values[codes[i]]``."""

    values: list[Any]
    codes: Codes
    is_declared: bool = False  # whether its dtype says that it holds categories

    def take(self, rows: Any) -> "Column":
        """These rows alone, without the values that only the others hold."""
        used, codes = factorize_integers(self.codes[rows])
        return Column([self.values[code] for code in used.tolist()], codes, self.is_declared)

    def first_row(self, position: int) -> int:
        return int(np.argmax(self.codes == position))


def check_table(X: Any) -> Any:
    """Return a data frame as it is, and all else as a 2-D array whose cells keep their types."""
    if sparse.issparse(X):
        raise TypeError(
            "X must be a dense table with one column for each attribute, and this one is sparse. "
            f"Categories need no one-hot coding: to bin numbers, use {DISCRETISE}."
        )
    if hasattr(X, "get_columns") or (hasattr(X, "iloc") and X.ndim == 2):
        if 0 in X.shape:
            raise ValueError(f"X has shape {X.shape}, and needs at least one row and one column.")
        return X
    if isinstance(X, list | tuple):
        _check_lengths(X)
    if np.ma.is_masked(X):
        X = X.tolist()
    dtype = None if isinstance(X, np.ndarray) else object
    return check_array(X, dtype=dtype, ensure_all_finite=False)


def split_columns(table: Any) -> list[Column]:
    """The columns of a table that has passed `check_table`."""
    if isinstance(table, np.ndarray):
        return [_column(*_factorize_array(cells)) for cells in table.T]
    if hasattr(table, "iloc"):
        return [_from_pandas(series) for _, series in table.items()]
    return [_from_polars(series) for series in table.get_columns()]


def plain(value: Any) -> Any:
    """One Python value for all spellings of a category: ``np.float32(2)`` is 2."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _plain_time(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return int(value)
    try:
        hash(value)
    except TypeError:
        return repr(value)
    return value


def is_missing(value: Any) -> bool:
    """Whether this is None, an infinity, or a marker such as NaN that does not equal itself."""
    if value is None or (isinstance(value, float) and math.isinf(value)):
        return True
    try:
        return bool(value != value)
    except TypeError:  # pandas.NA
        return True


def is_fractional(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral) and value % 1 != 0


def near_match(values: Iterable[Any], known: Iterable[Any] = ()) -> tuple[str, str] | None:
    """A new text that differs from a known or an earlier one only in spaces or letter case."""
    known = set(known)
    new = [value for value in values if isinstance(value, str) and value not in known]
    if not new:
        return None
    spellings = {_folded(value): value for value in in_order(known) if isinstance(value, str)}
    for value in new:
        if (other := spellings.setdefault(_folded(value), value)) != value:
            return value, other
    return None


def warn_of_near_match(values: Iterable[Any], known: Iterable[Any], where: str) -> None:
    if pair := near_match(values, known):
        warnings.warn(
            f"{where} holds {pair[0]!r}, which differs from {pair[1]!r} only in spaces or letter "
            "case, and counts as another value. If they mean the same, tidy the text first, for "
            "example with str.strip and str.lower.",
            stacklevel=5,
        )


def in_order(values: Iterable[Any]) -> list[Any]:
    """Sort values, also where their types differ."""
    values = list(values)
    try:
        return sorted(values)
    except TypeError:
        numbers = sorted(value for value in values if isinstance(value, Real))
        return numbers + sorted((v for v in values if not isinstance(v, Real)), key=repr)


def code_type(n_values: int) -> np.dtype[Any]:
    """The smallest type that holds the codes, and the negative markers too."""
    return np.min_scalar_type(-n_values - 1)


def _folded(text: str) -> str:
    return "".join(text.split()).casefold()


def _plain_time(value: Any) -> Any:
    """Python's times end at microseconds. For a finer unit, NumPy would give a bare integer."""
    if np.datetime_data(value.dtype)[0] != "ns":
        return value.item()
    coarse = value.astype(f"{value.dtype.kind}8[us]")
    return coarse.item() if coarse == value else value


def _check_lengths(rows: Any) -> None:
    lengths = [len(row) if isinstance(row, list | tuple) else None for row in rows]
    if None not in lengths and len(set(lengths)) > 1:
        row = next(row for row, length in enumerate(lengths) if length != lengths[0])
        raise ValueError(f"Row {row} of X has {lengths[row]} values, and row 0 has {lengths[0]}.")


def _column(values: list[Any], codes: Any, is_declared: bool = False) -> Column:
    checkpoint()
    small = codes.astype(code_type(len(values)), copy=False)
    return Column([plain(value) for value in values], small, is_declared)


def _from_pandas(series: Any) -> Column:
    codes, values = _factorize_series(series)
    return _column(values, codes, is_declared=series.dtype.name == "category")


def _factorize_series(series: Any) -> tuple[Any, list[Any]]:
    try:
        codes, uniques = series.factorize()
    except TypeError:  # a cell cannot be hashed
        return _factorize_objects(series.tolist())[::-1]
    values = uniques.tolist()
    if codes.min() < 0:
        return np.where(codes < 0, len(values), codes), [*values, series.iloc[codes.argmin()]]
    return codes, values


def _from_polars(series: Any) -> Column:
    import polars

    is_declared = series.dtype in (polars.Categorical, polars.Enum)
    if series.null_count() == 0 and (is_declared or series.dtype == polars.String):
        values = series.unique().cast(polars.String).to_list()
        codes = series.cast(polars.String).cast(polars.Enum(values)).to_physical().to_numpy()
        return _column(values, codes, is_declared)
    if series.null_count() == 0 and (series.dtype.is_integer() or series.dtype.is_float()):
        return _column(*_factorize_array(series.to_numpy()))
    return _column(*_factorize_objects(series.to_list()))


def _factorize_array(cells: NDArray[Any]) -> tuple[list[Any], Codes]:
    if cells.dtype.kind in "mM":
        times, codes = np.unique(cells, return_inverse=True)
        return list(times), codes
    if cells.dtype.kind not in "iuf":
        return _factorize_objects(cells.tolist())
    cells = np.ascontiguousarray(cells)
    if cells.min().item() > -(2**53) and cells.max().item() < 2**53:
        whole = cells.astype(np.int64)
        if cells.dtype.kind != "f" or np.array_equal(whole, cells):
            values, codes = factorize_integers(whole)
            return values.tolist(), codes
    values, codes = np.unique(cells, return_inverse=True)
    return values.tolist(), codes


def factorize_integers(cells: Codes) -> tuple[Codes, Codes]:
    """The distinct values in order, and each cell's position among them.

    Counting beats sorting where the values lie close together, as categories do.
    """
    lowest, highest = int(cells.min()), int(cells.max())
    if highest - lowest > max(len(cells), 256):
        return np.unique(cells, return_inverse=True)
    offsets = np.subtract(cells, lowest, dtype=np.intp)
    occurs = np.bincount(offsets) > 0
    ranks = (np.cumsum(occurs) - 1).astype(code_type(int(occurs.sum())))
    return np.flatnonzero(occurs) + lowest, ranks.take(offsets)


def _factorize_objects(cells: list[Any]) -> tuple[list[Any], Codes]:
    code_of: dict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells))
    except TypeError:  # a cell cannot be hashed
        return _factorize_objects([plain(cell) for cell in cells])
    return list(code_of), codes
