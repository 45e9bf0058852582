"""Penalised least squares in dual form, with an unpenalised intercept and exact leave-one-out.

Let s hold the square roots of the weights, G = diag(s) · K · diag(s) and t = s · y. Everything
follows from R = α (G + αI)⁻¹, which turns targets into residuals::

    b = sᵀRt / sᵀRs        r = R (t − s·b)        c = s · r / α

and 1 minus the leverage of row i is R_ii − (Rs)_i² / sᵀRs. There are two ways to apply R.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from skcourse._core.cholesky import cholesky
from skcourse._core.threads import blas_budget, checkpoint, parallel_map, slices
from skcourse._core.types import Floats

_PANEL = 256
_PANELS_FOR_THREADS = 4


class ResidualMaker(Protocol):
    def apply(self, columns: Floats) -> Floats: ...
    def diagonal(self) -> Floats: ...


class ByCholesky:
    """For one α. It raises `LinAlgError` unless G + αI is positive definite."""

    def __init__(self, gram: Floats, alpha: float) -> None:
        self.factor, self.alpha = cholesky(gram, alpha), alpha

    def apply(self, columns: Floats) -> Floats:
        with blas_budget(self.factor.size * columns.shape[1]):
            # The transpose is in Fortran order, so LAPACK reads it without a copy.
            return self.alpha * lapack.dpotrs(self.factor.T, columns)[0]

    def diagonal(self) -> Floats:
        """(LLᵀ)⁻¹ has the squared lengths of the columns of L⁻¹ on its diagonal."""
        panels = slices(len(self.factor), _PANEL)
        corners = [_invert_lower(self.factor[panel, panel]) for panel in panels]

        def squared_lengths(first: int) -> Floats:
            top = panels[first].start
            inverse = np.empty((len(self.factor), len(corners[first])))
            inverse[panels[first]] = corners[first]
            for panel, corner in zip(panels[first + 1 :], corners[first + 1 :], strict=True):
                checkpoint()
                above = slice(top, panel.start)
                inverse[panel] = -corner @ (self.factor[panel, above] @ inverse[above])
            return np.einsum("ij,ij->j", inverse[top:], inverse[top:])

        run = parallel_map if len(panels) > _PANELS_FOR_THREADS else map
        return self.alpha * np.concatenate([*run(squared_lengths, range(len(panels)))])


def _invert_lower(corner: Floats) -> Floats:
    return lapack.dtrtri(np.tril(corner).T)[0].T


@dataclass(frozen=True)
class ByEigenvectors:
    """For any α, once G = U · diag(λ) · Uᵀ is known. U may lack the columns for which λ is 0."""

    vectors: Floats
    values: Floats
    alpha: float

    def _split(self) -> tuple[float, Floats]:
        """R as a multiple of I plus U · diag(·) · Uᵀ, in the form that cancels least."""
        if len(self.values) == len(self.vectors):
            return 0.0, self.alpha / (self.values + self.alpha)
        return 1.0, -self.values / (self.values + self.alpha)

    def apply(self, columns: Floats) -> Floats:
        identity, factors = self._split()
        return identity * columns + self.vectors @ (factors[:, None] * (self.vectors.T @ columns))

    def diagonal(self) -> Floats:
        identity, factors = self._split()
        return identity + np.einsum("ij,ij,j->i", self.vectors, self.vectors, factors)


@dataclass(frozen=True)
class RidgeSolution:
    residuals: Floats  # r, with a column for each target
    intercept: Floats
    freedom: Floats | None  # 1 minus each row's leverage


def solve(
    maker: ResidualMaker, roots: Floats, targets: Floats, fit_intercept: bool, leverages: bool
) -> RidgeSolution:
    """`roots` is s, and `targets` is t."""
    both = maker.apply(np.column_stack([roots, targets]))
    of_roots, residuals, intercept = both[:, 0], both[:, 1:], np.zeros(targets.shape[1])
    freedom = maker.diagonal() if leverages else None
    if fit_intercept:
        direction = of_roots / (roots @ of_roots)
        intercept = direction @ targets
        residuals = residuals - np.outer(of_roots, intercept)
        freedom = None if freedom is None else freedom - of_roots * direction
    return RidgeSolution(residuals, intercept, freedom)
