"""The indexed rows, and their exact distances from queries.

Every distance between dense rows is a float64 sum over the columns in their order. A pair of rows
thus has one distance, to the last bit, whichever route comes to measure it.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from skcourse._native import neighbors as native
from skcourse._spatial.metrics import Distances, Metric
from skcourse._utils.arrays import (
    EPS,
    Floats,
    Indices,
    Matrix,
    Rows,
    as_float64,
    count_rows,
    take_rows,
)

_COST_OF_A_POWER = 32  # in nanoseconds


class IndexedRows(ABC):
    X: Rows
    n_rows: int
    cost: float  # of one distance, in nanoseconds

    def prepare(self, queries: Rows) -> Any:
        """The queries in the form that `block` takes."""
        return queries

    @abstractmethod
    def block(self, queries: Any, part: slice) -> Floats:
        """The distances from each query to some of the rows."""


class FunctionRows(IndexedRows):
    """Rows of any kind, under ``pairwise(A, B)``."""

    def __init__(self, X: Rows, pairwise: Distances) -> None:
        self.X, self._pairwise, self.n_rows = X, pairwise, count_rows(X)
        is_table = isinstance(X, np.ndarray) and X.ndim == 2
        self.cost = _COST_OF_A_POWER * X.shape[1] if is_table else 1  # for the slowest metrics

    def block(self, queries: Rows, part: slice) -> Floats:
        distances = as_float64(self._pairwise(queries, take_rows(self.X, part)))
        if np.isnan(distances).any():
            raise ValueError("The metric gave NaN for two rows of X. It must give a number.")
        return distances


class DenseRows(IndexedRows):
    """Under (Σ w_j |x_j − z_j|^p)^(1/p)."""

    def __init__(self, X: Matrix, metric: Metric) -> None:
        self.n_rows, self.width = X.shape
        # Float32 is widened as it is read, which is exact, and saves a copy of twice the size.
        is_ready = X.dtype == np.float32 and X.flags.c_contiguous
        self.X, self.p = X if is_ready else self.prepare(X), metric.p
        self.weights = np.ones(self.width) if metric.weights is None else metric.weights
        self.cost = minkowski_cost(self.width, self.p)

    def prepare(self, queries: Matrix) -> Floats:
        return as_float64(queries)

    def block(self, queries: Floats, part: slice) -> Floats:
        return self.measure(queries, np.arange(part.start, part.stop)[None])

    def measure(self, queries: Floats, rows: Indices) -> Floats:
        """The distance from query i to each of rows[i]. One line of rows may serve all queries."""
        return native.minkowski(queries, self.X, rows, self.weights, self.p)

    def coordinates(self, X: Floats) -> Floats:
        """Rows whose Minkowski distances are in the order of these distances."""
        return X

    def from_coordinates(self, bound: Floats) -> Floats:
        """A lower bound on the distance, given one between `coordinates`."""
        return bound


class CosineRows(DenseRows):
    """Under 1 − cos(x, z), which is half the squared distance between the two directions."""

    def __init__(self, X: Matrix, metric: Metric) -> None:
        super().__init__(X, metric)
        self._squares = native.squared_norms(self.X)

    def prepare(self, queries: Matrix) -> Floats:
        """Scale each row by a power of two: that rounds nothing, and keeps its square in range."""
        rows = as_float64(queries)
        if queries.dtype == np.float32 or is_safe_to_square(np.abs(rows)):
            return rows
        return rows * unit_scales(np.maximum(rows.max(axis=1), -rows.min(axis=1)))[:, None]

    def measure(self, queries: Floats, rows: Indices) -> Floats:
        products = native.products(queries, self.X, rows)
        return cosine_distances(products, native.squared_norms(queries), self._squares[rows])

    def coordinates(self, X: Floats) -> Floats:
        X = as_float64(X)
        lengths = np.sqrt(np.einsum("ij,ij->i", X, X))
        return X / np.where(lengths > 0, lengths, 1.0)[:, None]

    def from_coordinates(self, bound: Floats) -> Floats:
        return bound**2 / 2 - 8 * (self.width + 2) * EPS


def minkowski_cost(width: int, p: float) -> float:
    return max(width, 1) * (0.25 if p in (1, 2, np.inf) else _COST_OF_A_POWER)


def unit_scales(sizes: Floats) -> Floats:
    """The powers of two that bring these sizes near 1, or as near as a finite factor can."""
    return np.ldexp(1.0, np.minimum(-np.frexp(sizes)[1], 1023))


def is_safe_to_square(magnitudes: Floats) -> bool:
    """Whether even a product of two squared norms stays in range."""
    is_tiny = (magnitudes < 1e-60) & (magnitudes > 0)
    return bool(magnitudes.max(initial=0.0) < 1e60) and not is_tiny.any()


def cosine_distances(products: Floats, own_squares: Floats, squares: Floats) -> Floats:
    """1 − x·z / √(‖x‖²‖z‖²), written over the products. It is 1 if either row is zero."""
    lengths = np.where(own_squares > 0, own_squares, 1.0)[:, None] * np.where(
        squares > 0, squares, 1
    )
    products /= np.sqrt(lengths, out=lengths)
    return np.subtract(1.0, products, out=products).clip(0.0, 2.0, out=products)
