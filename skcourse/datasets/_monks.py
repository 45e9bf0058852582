"""The three MONK's problems (Thrun et al., 1991), over six attributes and 432 instances."""

import codecs
import itertools
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from skcourse._utils import constraints
from skcourse._utils.arrays import Indices, Mask
from skcourse.datasets._textbook import to_pandas

_SIZES = {"a1": 3, "a2": 3, "a3": 2, "a4": 3, "a5": 4, "a6": 2}
_TRAINING_ROWS = {1: 124, 2: 169, 3: 122}
_NOISE = {1: 0.0, 2: 0.0, 3: 0.05}
_ALLOWED = {"class": range(2), **{name: range(1, size + 1) for name, size in _SIZES.items()}}
_LAYOUT = "Each line of a MONK file holds the class, a1 to a6 and an optional id, in that order."

_PROBLEM = constraints.number("1, 2 or 3", lambda value: value in _TRAINING_ROWS)
_SHARE = constraints.NONE | constraints.number(
    "a number from 0 to 1", lambda value: 0 <= value <= 1
)


def make_monks(
    problem: int = 1,
    *,
    noise: float | None = None,
    one_hot: bool = False,
    as_frame: bool = False,
    random_state: Any = None,
) -> tuple[Any, Any, Any, Any]:
    """Draw a training set for a MONK's problem, and label all 432 instances as its test set.

    An instance is positive if

    1. a1 = a2, or a5 = 1;
    2. exactly two of the six attributes are 1;
    3. a5 = 3 and a4 = 1, or a5 ≠ 4 and a2 ≠ 3.

    The training sets have the published sizes: 124, 169 and 122 distinct instances. They are a
    fresh draw, so use `read_monks` on the original files to compare with published scores.

    Parameters
    ----------
    problem : {1, 2, 3}, default=1
        The concept.
    noise : float, optional
        The share of training labels to flip. The default is the published one: 0.05, or six rows,
        for problem 3, and none for the others.
    one_hot : bool, default=False
        Give 17 columns of 0.0 and 1.0, as networks want, in place of six integers from 1 up.
    as_frame : bool, default=False
        Give pandas data frames and series in place of arrays.
    random_state : int or RandomState, optional
        Picks the training rows, and the labels to flip.

    Returns
    -------
    X_train, X_test, y_train, y_test
        In the order of ``train_test_split``. Labels are 0 and 1.

    Examples
    --------
    >>> from skcourse.datasets import make_monks
    >>> X_train, X_test, y_train, y_test = make_monks(2, one_hot=True, random_state=0)
    >>> print(X_train.shape, X_test.shape, y_test.sum())
    (169, 17) (432, 17) 142
    """
    _PROBLEM.check(problem, "problem", "make_monks")
    _SHARE.check(noise, "noise", "make_monks")
    rng = check_random_state(random_state)
    X = np.array(list(itertools.product(*(_ALLOWED[name] for name in _SIZES))))
    y = _concept(problem, X).astype(np.intp)

    rows = rng.choice(len(X), _TRAINING_ROWS[problem], replace=False)
    n_wrong = round((_NOISE[problem] if noise is None else noise) * len(rows))
    labels = y[rows]
    labels[rng.choice(len(rows), n_wrong, replace=False)] ^= 1
    X_train, y_train = _present(X[rows], labels, one_hot, as_frame)
    X_test, y_test = _present(X, y, one_hot, as_frame)
    return X_train, X_test, y_train, y_test


def read_monks(
    path: str | os.PathLike[str], *, one_hot: bool = False, as_frame: bool = False
) -> tuple[Any, Any]:
    """Read one of the original files, such as ``monks-1.train`` from the UCI repository.

    Each line holds the class, a1 to a6, and an optional id. Spaces, tabs, commas or semicolons may
    separate them. After a header that names "class" and "a1" to "a6", columns are found by name.
    Blank lines and comments after "# " are skipped. Any other line raises an error with its number.

    Parameters
    ----------
    path : str or path
        The file.
    one_hot, as_frame
        As in `make_monks`.

    Returns
    -------
    X : array or data frame of shape (n_samples, 6), or (n_samples, 17) with `one_hot`
    y : array or series of shape (n_samples,)
    """
    lines = enumerate(map(_fields, _read_text(Path(path)).splitlines()), start=1)
    records = {number: fields for number, fields in lines if fields}
    # The originals start each line with a space, which a spreadsheet turns into an empty column.
    margin = int(not any(fields[0] for fields in records.values()))
    rows, header = [], None
    for number, fields in records.items():
        names, where = [field.lower() for field in fields], f"Line {number} of {path}"
        if set(_ALLOWED) <= set(names):
            header = names
        elif header:
            cells = dict(zip(header, fields, strict=False))
            rows.append(_parse([cells.get(name, "") for name in _ALLOWED], where))
        else:
            rows.append(_parse(fields[margin:], where))
    if not rows:
        raise ValueError(f"{path} has no rows. {_LAYOUT}")
    table = np.array(rows)
    return _present(table[:, 1:].copy(), table[:, 0].copy(), one_hot, as_frame)


def _concept(problem: int, X: Indices) -> Mask:
    a1, a2, _, a4, a5, _ = X.T
    if problem == 1:
        return (a1 == a2) | (a5 == 1)
    if problem == 2:
        return (X == 1).sum(axis=1) == 2
    return ((a5 == 3) & (a4 == 1)) | ((a5 != 4) & (a2 != 3))


def _present(X: Any, y: Indices, one_hot: bool, as_frame: bool) -> tuple[Any, Any]:
    names = list(_SIZES)
    if one_hot:
        X = np.hstack([np.eye(_SIZES[name])[X[:, j] - 1] for j, name in enumerate(names)])
        names = [f"{name}_{value}" for name in names for value in _ALLOWED[name]]
    return to_pandas(X, y, names, "class") if as_frame else (X, y)


def _read_text(path: Path) -> str:
    content = path.read_bytes()
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Only ids and comments can hold anything but ASCII, and neither is kept.
    return content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")


def _fields(line: str) -> list[str]:
    """An empty cell stays a field, so that a gap cannot shift the later columns."""
    # A spreadsheet's #N/A is a bad cell, and must not pass for a comment.
    content = re.sub(r"(^|\s)#(\s.*)?$", "", line).rstrip("\x1a")
    separator = next((mark for mark in ";," if mark in content), r" *\t *| +")
    cells = re.split(separator, content.replace("\xa0", " ").strip(" "))
    fields = [cell.strip().strip("\"'") for cell in cells]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _parse(fields: list[str], where: str) -> list[int]:
    if len(fields) not in (7, 8):
        raise ValueError(f"{where} has {len(fields)} fields, and needs 7 or 8. {_LAYOUT}")
    values = []
    for field, (name, allowed) in zip(fields, _ALLOWED.items(), strict=False):
        try:
            value = float(field.replace(",", "."))
        except ValueError:
            value = np.nan
        if value not in allowed:
            raise ValueError(
                f"{where} has {field!r} for {name}, which must be one of {list(allowed)}. {_LAYOUT}"
            )
        values.append(int(value))
    return values
