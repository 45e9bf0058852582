"""The formulas behind the metrics that are no norms: maps of rows, and distances of pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from skcourse._native.neighbors import known_squares
from skcourse._utils.arrays import Floats, Indices, Matrix, Rows, as_float64, count_rows, take_rows
from skcourse._utils.threads import blocks, checkpoint

# The distance between rows that have no column in common. They rank after all others.
UNDEFINED = float(np.finfo(np.float64).max)

_UNSEEN = -1

# Shares of K(x, x) + K(z, z): a squared distance this small is rounding, and this negative is not.
_ROUNDING = 2.0**-48
_INDEFINITE = -1e-4


def pair_by_pair(function: Callable[[Any, Any], float], A: Rows, B: Rows) -> Floats:
    def each(X: Rows) -> list[Any]:
        if isinstance(X, np.ndarray):
            return list(X)
        return [take_rows(X, slice(row, row + 1)) for row in range(count_rows(X))]

    out, others = np.empty((count_rows(A), count_rows(B))), each(B)
    for line, one in zip(out, each(A), strict=True):
        values = []
        for other in others:
            checkpoint()  # one call may be slow
            values.append(function(one, other))
        line[:] = np.ravel(values)
    return out


def from_scipy(name: str, weights: Floats | None, A: Any, B: Any) -> Floats:
    on_bits = name not in ("canberra", "hamming")
    A, B = (as_float64(rows) != 0 if on_bits else as_float64(rows) for rows in (A, B))
    # SciPy has dropped the name "sokalmichener", whose formula was that of Rogers and Tanimoto.
    distances = cdist(A, B, name.replace("sokalmichener", "rogerstanimoto"), w=weights)
    distances[np.ix_(~A.any(axis=1), ~B.any(axis=1))] = name == "russellrao"  # elsewhere 0 / 0
    return distances


def bray_curtis(weights: Floats | None, A: Floats, B: Floats) -> Floats:
    """Σ |x − z| / Σ (|x| + |z|), as in scikit-learn. SciPy divides by Σ |x + z|."""
    A, B, origin = as_float64(A), as_float64(B), np.zeros((1, A.shape[1]))
    sizes = cdist(A, origin, "cityblock", w=weights) + cdist(origin, B, "cityblock", w=weights)
    return cdist(A, B, "cityblock", w=weights) / np.where(sizes > 0, sizes, 1.0)


def nan_euclidean(A: Floats, B: Floats) -> Floats:
    """Euclidean over the columns that both rows have, scaled up to all the columns."""
    shared = (~np.isnan(A)).astype(float) @ ~np.isnan(B).T
    squares = known_squares(as_float64(A), as_float64(B), np.arange(len(B))[None])
    with np.errstate(over="ignore"):
        distances = np.sqrt(squares * A.shape[1] / np.maximum(shared, 1))
    return np.where(shared > 0, distances, UNDEFINED)


def whitened(origin: Floats, whitening: Floats, X: Matrix) -> Floats:
    # BLAS may round a row differently depending on where it stands; einsum does not.
    rows = as_float64(X) - origin
    for part in blocks(len(rows), whitening.size):
        rows[part] = np.einsum("ij,jk->ik", rows[part], whitening)
    return rows


def gaps_as_nan(missing: Any, X: Matrix) -> Floats:
    if not isinstance(missing, Real):
        raise ValueError(f"metric_params['missing_values'] must be a number. Got {missing!r}.")
    is_gap = missing == X
    return np.where(is_gap, np.nan, X) if is_gap.any() else X


def centred(weights: Floats | None, X: Matrix) -> Floats:
    """Rows whose cosine is their correlation, with these weights on the columns."""
    X = as_float64(X)
    X = X - X[:, [0 if weights is None else weights.argmax()]]  # a constant row becomes exactly 0
    X -= np.average(X, axis=1, weights=weights, keepdims=True)
    return X if weights is None else X * np.sqrt(weights)


def unit_vectors(X: Matrix) -> Floats:
    """Latitudes and longitudes, as points on the unit sphere."""
    if X.shape[1] != 2:
        raise ValueError(
            "The haversine metric needs two columns, latitude and longitude in radians. "
            f"X has {X.shape[1]}."
        )
    latitude, longitude = as_float64(X).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def arc(chord: Floats) -> Floats:
    return 2 * np.arcsin(np.minimum(chord / 2, 1.0))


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


@dataclass(frozen=True)
class KernelExamples:
    """Prepared examples, with K(x, x) for each."""

    prepared: Any
    squares: Floats

    def __len__(self) -> int:
        return len(self.squares)

    def __getitem__(self, rows: Indices | slice) -> "KernelExamples":
        return KernelExamples(take_rows(self.prepared, rows), self.squares[rows])


def in_feature_space(kernel: Any, A: KernelExamples, B: KernelExamples) -> Floats:
    """‖φ(x) − φ(z)‖ = √(K(x, x) − 2K(x, z) + K(z, z))."""
    gram = kernel.gram(A.prepared, B.prepared)
    with np.errstate(over="ignore", invalid="ignore"):
        lengths = A.squares[:, None] + B.squares
        squares = lengths - 2 * gram
    if not np.isfinite(squares).all():
        raise ValueError("The kernel gave NaN or infinity. If it overflowed, scale X.")
    if (squares < _INDEFINITE * np.abs(lengths)).any():
        raise ValueError(
            "This kernel gives no distance on X: K(x, x) − 2K(x, z) + K(z, z) is negative. "
            "Use a positive semi-definite kernel as the metric."
        )
    squares[squares <= _ROUNDING * np.abs(lengths)] = 0.0
    return np.sqrt(squares, out=squares)
