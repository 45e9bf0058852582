"""The training rows as the solvers see them, and the way back to the user's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skcourse._core.rows import DistinctRows, take_rows
from skcourse._core.types import Floats, Indices, Rows
from skcourse._qp.interior_point import MAX_FEATURES
from skcourse._qp.problem import DualProblem
from skcourse.kernels import Kernel, Linear
from skcourse.kernels._base import Prepared, require_finite
from skcourse.kernels._resolve import for_repeated_use


@dataclass(frozen=True)
class TrainingSet:
    X: Rows  # as the user gave it
    y: NDArray[Any]  # each of its rows' target, or position in the classes
    distinct: DistinctRows
    prepared: Prepared  # the distinct rows, for the user's kernel
    kernel: Kernel  # the user's, or a faster stand-in
    rows: Prepared  # the distinct rows, for that
    scale: float  # the largest K(x, x)
    centre: Floats | None  # what was taken off explicit features, where the kernel has them

    @classmethod
    def build(
        cls,
        X: Rows,
        y: NDArray[Any],
        distinct: DistinctRows,
        kernel: Kernel,
        prepared: Prepared,
        cache_size: float,
    ) -> "TrainingSet":
        features, centre = kernel.features(prepared), None
        if features is None or (sparse.issparse(features) and features.shape[1] > MAX_FEATURES):
            kernel, rows = for_repeated_use(kernel, prepared, cache_size)
        elif sparse.issparse(features):
            kernel, rows, centre = Linear(), features, np.zeros(features.shape[1])
        else:
            # A shift only changes the intercept, and inner products far from the origin cancel.
            centre = features.mean(axis=0)
            kernel, rows = Linear(), features - centre
        scale = float(np.abs(require_finite(kernel.diagonal(rows))).max()) or 1.0
        return cls(X, y, distinct, prepared, kernel, rows, scale, centre)

    def classification(self, members: Indices, label: Floats, cost: Floats) -> DualProblem:
        """The dual for some of the rows, with labels of ±1."""
        upper = np.where(label > 0, cost, 0.0)
        lower = np.where(label > 0, 0.0, -cost)
        return self._problem(take_rows(self.rows, members), label, lower, upper, 1.0, 0.0)

    def regression(self, target: Floats, cost: Floats, epsilon: float) -> DualProblem:
        unit = float(np.abs(target).max()) or 1.0
        return self._problem(self.rows, target, -cost, cost, unit, epsilon)

    def _problem(
        self, rows: Prepared, target: Floats, lower: Floats, upper: Floats, unit: float, eps: float
    ) -> DualProblem:
        is_linear = self.centre is not None
        return DualProblem(
            self.kernel, rows, target, lower, upper, self.scale, unit, eps, is_linear
        )

    def spread(self, coef: Floats, unit_cost: Floats) -> tuple[Indices, Floats]:
        """Share each column of `coef` among the copies of its row, filling one before the next.

        Return the original rows that get any, in order, and their columns. `unit_cost` is each
        distinct row's C for a weight of 1.
        """
        distinct = self.distinct
        copies = np.flatnonzero(np.take(coef.any(axis=0), distinct.distinct_of))
        copies = copies[np.argsort(distinct.originals[copies])]
        merged = distinct.distinct_of[copies]
        total, cost = np.abs(coef[:, merged]), unit_cost[merged]
        before, own_cost = distinct.weight_before[copies], distinct.own_weight[copies] * cost
        left = total - np.multiply(before, cost, out=np.zeros(len(copies)), where=before > 0)
        shares = np.minimum(left, own_cost) * np.sign(coef[:, merged])
        shares[left <= 1e-13 * total] = 0.0
        at_bound = total >= distinct.weight[merged] * cost
        shares = np.where(at_bound, np.copysign(own_cost, coef[:, merged]), shares)
        used = shares.any(axis=0)
        return distinct.originals[copies[used]], shares[:, used]

    def distinct_of(self, originals: Indices) -> Indices:
        """The distinct row that stands for each of some original rows."""
        lookup = np.zeros(len(self.y), dtype=np.intp)
        lookup[self.distinct.originals] = self.distinct.distinct_of
        return lookup[originals]

    def nonzero_entries(self, values: Floats) -> tuple[Indices, Indices, Floats]:
        """List the non-zero `values`, a column for each distinct row, by line and original row."""
        per_copy = values[:, self.distinct.distinct_of]
        line, copy = per_copy.nonzero()
        return line, self.distinct.originals[copy], per_copy[line, copy]
