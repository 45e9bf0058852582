"""Indexes for distances that come from elsewhere: a function, a kernel or a matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from skcourse._core.rows import count_rows, take_rows
from skcourse._core.types import Floats, Indices, Matrix, Rows
from skcourse._search.index import STEPS_IN_A_POWER, Found, Index, scan

# Shares of K(x, x) + K(z, z): a squared distance this small is rounding, and this negative is not.
_ROUNDING = 2.0**-48
_INDEFINITE = -1e-4


class FunctionIndex(Index):
    """Scans with ``pairwise(A, B)``, which returns the distances between two sets of rows."""

    def __init__(self, X: Rows, pairwise: Callable[[Rows, Rows], Floats]) -> None:
        self._rows, self._pairwise, self.n_rows = X, pairwise, count_rows(X)
        is_table = isinstance(X, np.ndarray) and X.ndim == 2
        self._steps = STEPS_IN_A_POWER * X.shape[1] if is_table else 1  # for the slowest metrics

    def search(self, queries: Rows, k: int) -> Found:
        def block(batch: Rows, part: slice) -> Floats:
            distances = self._pairwise(batch, take_rows(self._rows, part))
            if np.isnan(distances).any():
                raise ValueError("The metric gave NaN for two rows of X. It must give a number.")
            return distances

        return scan(block, queries, self.n_rows, k, self._steps)


@runtime_checkable
class KernelValues(Protocol):
    """All that a search asks of a kernel."""

    def prepare(self, X: Rows) -> Any: ...
    def gram(self, A: Any, B: Any) -> Floats: ...
    def diagonal(self, A: Any) -> Floats: ...
    def features(self, A: Any) -> Matrix | None: ...


@dataclass(frozen=True)
class _Examples:
    """Prepared examples, with K(x, x) for each."""

    prepared: Any
    squares: Floats

    def __len__(self) -> int:
        return len(self.squares)

    def __getitem__(self, rows: Indices | slice) -> "_Examples":
        return _Examples(take_rows(self.prepared, rows), self.squares[rows])


class KernelIndex(FunctionIndex):
    """‖φ(x) − φ(z)‖ = √(K(x, x) − 2K(x, z) + K(z, z))."""

    def __init__(self, prepared: Any, kernel: KernelValues) -> None:
        self._kernel = kernel
        super().__init__(_Examples(prepared, kernel.diagonal(prepared)), self._distances)

    def prepare(self, queries: Rows) -> _Examples:
        prepared = self._kernel.prepare(queries)
        return _Examples(prepared, self._kernel.diagonal(prepared))

    def _distances(self, A: _Examples, B: _Examples) -> Floats:
        gram = self._kernel.gram(A.prepared, B.prepared)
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


class PrecomputedIndex(Index):
    """Each query is its own list of distances, of which only `columns` take part."""

    def __init__(self, columns: Indices) -> None:
        self._columns, self.n_rows = columns, len(columns)

    def search(self, queries: Matrix, k: int) -> Found:
        if sparse.issparse(queries):
            return _nearest_stored(queries[:, self._columns], k)
        return scan(lambda batch, part: batch[:, self._columns[part]], queries, self.n_rows, k)


def _nearest_stored(graph: Matrix, k: int) -> Found:
    """The k smallest stored entries of each row. What is not stored is infinitely far."""
    query = np.repeat(np.arange(graph.shape[0]), np.diff(graph.indptr))
    order = np.lexsort((graph.indices, graph.data, query))
    rank = np.arange(len(order)) - graph.indptr[query]
    places, chosen = (query[rank < k], rank[rank < k]), order[rank < k]
    distances = np.full((graph.shape[0], k), np.inf)
    rows = np.zeros(distances.shape, dtype=np.intp)
    distances[places], rows[places] = graph.data[chosen], graph.indices[chosen]
    return distances, rows
