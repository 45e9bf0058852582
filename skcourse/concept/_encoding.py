"""Reading a table of categories, whatever holds it, and turning its values into codes."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from skcourse._utils.arrays import Floats, Indices
from skcourse._utils.base import Estimator
from skcourse._utils.display import warn
from skcourse._utils.threads import checkpoint
from skcourse._utils.validation import weighted_classes

UNSEEN = -2  # the code of a value that is not among the categories

_MAX_COUNTS = 2**27

# Up to this many distinct values, a column with fractions may get a warning and not an error.
# scikit-learn's checks fit on such columns, whatever the tags say.
FEW_FRACTIONS = 15

Codes: TypeAlias = NDArray[np.signedinteger[Any]]

DISCRETISE = 'sklearn.preprocessing.KBinsDiscretizer(encode="ordinal")'


def encode(columns: Sequence[Column], categories: Sequence[Sequence[Any]]) -> Codes:
    """Replace each cell by its position among its column's categories. Columns are contiguous."""
    dtype = code_type(max(map(len, categories)))
    codes = np.empty((len(columns[0].codes), len(columns)), dtype, order="F")
    for j, (column, known) in enumerate(zip(columns, categories, strict=True)):
        position = {value: code for code, value in enumerate(known)}
        translation = np.array([position.get(value, UNSEEN) for value in column.values], dtype)
        codes[:, j] = translation.take(column.codes)
    return codes


def check_count_table(n_groups: int, n_classes: int) -> None:
    if n_groups * n_classes > _MAX_COUNTS:
        raise ValueError(
            f"X and y need a count for each of {n_classes:,} classes in {n_groups:,} groups of "
            f"rows, and the limit is {_MAX_COUNTS:,} counts. Use fewer classes, and drop any "
            "column that only numbers the rows."
        )


def with_abstentions(labels: Any, is_sure: Any, abstain: Any) -> Any:
    answers = labels.astype(object)
    answers[~is_sure] = abstain
    return answers


class SymbolicClassifier(ClassifierMixin, Estimator):
    """A classifier of rows of categories."""

    categories_: list[list[Any]]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return self.feature_names_in_.tolist()
        return [f"x{j}" for j in range(self.n_features_in_)]

    def _title(self, j: int) -> str:
        has_names = hasattr(self, "feature_names_in_")
        return f"column {self.feature_names_in_[j]!r}" if has_names else f"column {j}"

    def _read(self, X: Any, *, reset: bool) -> list[Column]:
        if hasattr(X, "columns"):
            if repeated := [name for name, count in Counter(X.columns).items() if count > 1]:
                raise ValueError(f"X has several columns named {repeated[0]!r}. Rename them.")
            validate_data(self, X, reset=reset, skip_check_array=True)
            table = check_table(X)
        else:
            table = validate_data(self, check_table(X), reset=reset, skip_check_array=True)
        columns = split_columns(table)
        for j, column in enumerate(columns):
            self._check_complete(column, j, may_drop=reset)
        return columns

    def _weighted_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Codes, Indices, Floats]:
        """Learn the categories and classes, and return the rows that have weight."""
        columns = self._read(X, reset=True)
        target = weighted_classes(y, len(columns[0].codes), sample_weight, None)
        labels, weight = target.codes, target.weight
        if not (kept := weight > 0).all():
            columns, labels, weight = [c.take(kept) for c in columns], labels[kept], weight[kept]
        for j, column in enumerate(columns):
            self._check_first_column(column, j, tolerated=FEW_FRACTIONS)
        warn_of_near_match(target.classes.tolist(), (), "y")
        self.classes_ = target.classes
        self.categories_ = [in_order(set(column.values)) for column in columns]
        return encode(columns, self.categories_), labels, weight

    def _queries(self, X: Any) -> Codes:
        check_is_fitted(self)
        columns = self._read(X, reset=False)
        for j, column in enumerate(columns):
            self._check_later_column(column, j)
        return encode(columns, self.categories_)

    def _check_first_column(self, column: Column, j: int, tolerated: int) -> None:
        self._check_discrete(column, j, tolerated)
        warn_of_near_match(column.values, (), f"In X, {self._title(j)}")

    def _check_later_column(self, column: Column, j: int) -> None:
        """Hold a column to the kind of values that `fit` found in it."""
        known = self.categories_[j]
        if not any(map(is_fractional, known)):
            self._check_discrete(column, j)
        warn_of_near_match(column.values, known, f"In X, {self._title(j)}")
        if advice := mismatch_advice(column.values, known):
            warn(
                f"In X, {self._title(j)} holds values such as {column.values[0]!r}, where the "
                f"training rows held {known[0]!r}, so none of them match.{advice}",
            )

    def _check_complete(self, column: Column, j: int, may_drop: bool) -> None:
        if may_drop and len(column.codes) > 1 and all(map(is_missing, column.values)):
            raise ValueError(
                f"Input X has only missing or infinite values in {self._title(j)}, so drop that "
                'column. A separator such as ";" at the end of each line of a file leaves one.'
            )
        bad = next((i for i, value in enumerate(column.values) if is_missing(value)), None)
        if bad is not None:
            value = column.values[bad]
            found = (
                "infinity" if isinstance(value, float) and np.isinf(value) else "a missing value"
            )
            raise ValueError(
                f"Input X contains {found} in {self._title(j)}, at row {column.first_row(bad)}. "
                "None, NaN and infinity are not categories. Drop such rows, or give them a value "
                'of their own with sklearn.impute.SimpleImputer(strategy="constant").'
            )

    def _check_discrete(self, column: Column, j: int, tolerated: int = 0) -> None:
        fraction = None if column.is_declared else next(filter(is_fractional, column.values), None)
        if fraction is None:
            return
        message = (
            f"In X, {self._title(j)} is continuous: it holds {fraction!r}. {type(self).__name__} "
            f"treats each value as a category. Bin the column first with {DISCRETISE}, or give it "
            "a categorical dtype if its values really are categories."
        )
        if len(column.values) > tolerated:
            raise ValueError(message)
        warn(message)


@dataclass(frozen=True)
class Column:
    """Row i holds ``values[codes[i]]``."""

    values: list[Any]
    codes: Codes
    is_declared: bool = False  # whether its dtype says that it holds categories

    def take(self, rows: Any) -> Column:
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


def as_category(value: Any) -> Any:
    """One Python value for all spellings of a category: ``np.float32(2)`` is 2."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _as_time(value)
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


def kind_of(value: Any) -> str:
    """Values of different kinds are never equal. Dates and the like count as numbers here."""
    return "text" if isinstance(value, str) else "bytes" if isinstance(value, bytes) else "numbers"


def mismatch_advice(values: Iterable[Any], known: Iterable[Any]) -> str:
    """What to add to a message if none of `values` is of a known kind, or else nothing."""
    new, old = set(map(kind_of, values)), set(map(kind_of, known))
    if not new.isdisjoint(old):
        return ""
    if "bytes" in new | old:
        return (
            " Bytes equal only bytes. Decode them first, with bytes.decode, or with "
            'Series.str.decode("utf-8") in a data frame.'
        )
    return (
        " Text equals only text. A NumPy array turns mixed rows into text unless it has "
        "dtype=object."
    )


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
        warn(
            f"{where} holds {pair[0]!r}, which differs from {pair[1]!r} only in spaces or letter "
            "case, and counts as another value. If they mean the same, tidy the text first, for "
            "example with str.strip and str.lower.",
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


def _as_time(value: Any) -> Any:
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
    return Column([as_category(value) for value in values], small, is_declared)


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
            integers, ranks = factorize_integers(whole)
            return integers.tolist(), ranks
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
        return _factorize_objects([as_category(cell) for cell in cells])
    return list(code_of), codes
