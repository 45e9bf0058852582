"""What all learners on categories share: turning the user's names and values into codes."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from skcourse._core.estimator import Component
from skcourse._core.targets import weighted_classes
from skcourse._core.types import Floats, Indices
from skcourse.concept._columns import (
    DISCRETISE,
    Codes,
    Column,
    check_table,
    code_type,
    in_order,
    is_fractional,
    is_missing,
    split_columns,
    warn_of_near_match,
)

UNSEEN = -2  # the code of a value that is not among the categories

_MAX_COUNTS = 2**27

# Up to this many distinct values, a column with fractions may get a warning and not an error.
# scikit-learn's checks fit on such columns, whatever the tags say.
FEW_FRACTIONS = 15


def encode(columns: Sequence[Column], categories: Sequence[Sequence[Any]]) -> Codes:
    """Replace each cell by its position among its column's categories. Columns are contiguous."""
    dtype = code_type(max(map(len, categories)))
    codes = np.empty((len(columns[0].codes), len(columns)), dtype, order="F")
    for j, (column, known) in enumerate(zip(columns, categories, strict=True)):
        position = {value: code for code, value in enumerate(known)}
        translation = np.array([position.get(value, UNSEEN) for value in column.values], dtype)
        codes[:, j] = translation.take(column.codes)
    return codes


def row_keys(codes: Codes) -> list[bytes]:
    """A hashable key for each row."""
    rows = np.ascontiguousarray(codes)
    return rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel().tolist()


def distinct(codes: Codes) -> tuple[Indices, Indices]:
    """The first row of each kind, in order, and each row's position among those."""
    position: dict[bytes, int] = {}
    kinds = np.array([position.setdefault(key, len(position)) for key in row_keys(codes)], np.intp)
    return np.unique(kinds, return_index=True)[1], kinds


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


class SymbolicClassifier(ClassifierMixin, Component):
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
        was_text, is_text = ({isinstance(v, str) for v in each} for each in (known, column.values))
        if was_text.isdisjoint(is_text):
            warnings.warn(
                f"In X, {self._title(j)} holds values such as {column.values[0]!r}, where the "
                f"training rows held {known[0]!r}. Text equals only text, so none of them match. "
                "A NumPy array turns mixed rows into text unless it has dtype=object.",
                stacklevel=4,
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
        warnings.warn(message, stacklevel=5)
