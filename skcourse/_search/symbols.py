"""Symbols as numbers, so that the Hamming distance can compare them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skcourse._core.types import Floats

_UNSEEN = -1


class Alphabets:
    """Numbers the symbols in each column of a table, or in each position of some strings."""

    def __init__(self, X: NDArray[Any]) -> None:
        self._codes = [
            {symbol: code for code, symbol in enumerate(dict.fromkeys(column))}
            for column in _columns(X)
        ]

    def encode(self, X: NDArray[Any]) -> Floats:
        """A symbol that the training rows lack differs from all of theirs."""
        columns = _columns(X)
        if len(columns) != len(self._codes):
            raise ValueError(
                f"The examples in X have {len(columns)} symbols, and those in training had "
                f"{len(self._codes)}. The Hamming distance needs equal lengths."
            )
        table = np.empty((len(X), len(columns)))
        for position, (codes, column) in enumerate(zip(self._codes, columns, strict=True)):
            table[:, position] = [codes.get(symbol, _UNSEEN) for symbol in column]
        return table


def _columns(X: NDArray[Any]) -> list[Any]:
    if X.ndim == 2:
        return X.T.tolist()
    for row, text in enumerate(X):
        if not isinstance(text, str | bytes) or not text:
            raise ValueError(
                "For the Hamming distance, X must be a table or a list of strings that are not "
                f"empty. Row {row} is {text!r}."
            )
        if len(text) != len(X[0]):
            raise ValueError(
                f"The Hamming distance needs strings of one length, and in X row 0 has {len(X[0])} "
                f"characters and row {row} has {len(text)}. Pad them, or use a string kernel such "
                "as skcourse.kernels.Spectrum as the metric."
            )
    return list(zip(*X, strict=True))
