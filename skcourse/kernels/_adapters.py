"""The kernel interface over a plain function, and over a matrix that is already computed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skcourse._core.pairwise import as_float64, for_stripes
from skcourse._core.rows import to_dense
from skcourse._core.types import Floats, Indices, Rows
from skcourse._native.kernel_sums import gather, stored_sums
from skcourse.kernels._base import Kernel


class FunctionKernel(Kernel):
    """A user's ``function(X, Y)``, which returns the Gram block."""

    requires_vector_input = False

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.function = function

    def block(self, A: Rows, B: Rows) -> Floats:
        return to_dense(self.function(A, B))


@dataclass(frozen=True)
class StoredRows:
    """Examples that are known by their positions in a matrix of kernel values."""

    values: Floats
    positions: Indices

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: Indices | slice) -> "StoredRows":
        return StoredRows(self.values, self.positions[rows])


class StoredKernel(Kernel):
    """Looks values up: the first argument picks rows of its matrix, and the second columns."""

    is_cheap = True

    def prepare(self, X: Floats) -> StoredRows:
        return StoredRows(as_float64(X), np.arange(len(X)))

    def block(self, A: StoredRows, B: StoredRows) -> Floats:
        out = np.empty((len(A), len(B)))
        for_stripes(
            *out.shape, lambda rows: gather(A.values, A.positions[rows], B.positions, out[rows])
        )
        return out

    gram = block

    def weighted_sum(self, A: StoredRows, B: StoredRows, weights: Floats) -> Floats:
        if weights.ndim > 1 or A.values is not B.values:
            return super().weighted_sum(A, B, weights)
        # A training matrix is symmetric, and its rows are faster to read than its columns.
        return stored_sums(A.values, B.positions, A.positions, weights)

    def diagonal(self, A: StoredRows) -> Floats:
        return A.values[A.positions, A.positions]
