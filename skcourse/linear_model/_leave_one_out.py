"""The exact leave-one-out errors of a Tikhonov fit, from its factorisation.

The fitted values are Hy. Leaving row i out turns its residual e_i into e_i / (1 − H_ii). With
U = AM for the basis M of a factorisation, H = U·diag(shrinking)·Uᵀ plus the intercept's share, so
one product with the rows serves every alpha.

A row is left out with all its weight. Copies that are to leave together must have been merged.
"""

import numpy as np

from skcourse._utils.arrays import Floats, Indices, slices
from skcourse._utils.threads import checkpoint
from skcourse.linear_model._centred import (
    CACHED_ENTRIES,
    CentredData,
    reduce_row_blocks,
)
from skcourse.linear_model._factorisation import Factorisation, factorisations
from skcourse.linear_model._penalty import Penalty

_TRUSTED_GAP = 1e8  # 1 − H_ii has eight digits where it is this many times its rounding error


def score_alphas(
    data: CentredData, penalty: Penalty, alphas: Floats, by_row: bool
) -> tuple[Floats, Floats, Floats | None]:
    """For each alpha: each target's mean square, the coefficients and, `by_row`, each error."""
    n_targets = data.Y.shape[1]
    squares = np.empty((n_targets, len(alphas)))
    coefs = np.empty((len(alphas), data.n_columns, n_targets))
    errors = np.empty((data.n_rows, *squares.shape)) if by_row else None
    for served, found in factorisations(data, penalty, alphas, rotated=True):
        own = np.empty((data.n_rows, n_targets, len(served))) if by_row else None
        with np.errstate(over="ignore"):
            squares[:, served] = _LeaveOneOut(data, found, alphas[served]).mean_squares(own)
        coefs[served] = found.coefficients(alphas[served])
        if errors is not None:
            errors[:, :, served] = own
    return squares, coefs, errors


class _LeaveOneOut:
    """The errors at the alphas that one rotated factorisation serves."""

    def __init__(self, data: CentredData, found: Factorisation, alphas: Floats) -> None:
        self._data, self._found, self._alphas = data, found, alphas
        self._kept = found.shrinking(alphas)

    def mean_squares(self, each: Floats | None = None) -> Floats:
        """The weighted mean for each target and alpha. `each` receives each row's own error."""
        data, kept = self._data, self._kept
        shrunk = self._found.coordinates[:, :, None] * kept[:, None, :]
        shape = shrunk.shape[1:]
        shrunk = shrunk.reshape(len(kept), shape[0] * shape[1])
        smallest_gap = min(_TRUSTED_GAP * self._found.error, 0.01)

        def total(rows: slice | Indices, errors: Floats) -> Floats:
            if each is not None:
                each[rows] = errors / data.root_weight[rows, :, None]
            return np.square(errors, out=errors).sum(axis=0)

        is_tight = np.zeros(data.n_rows, dtype=bool)

        def sweep(rows: slice) -> Floats:
            U, B, constant = self._rotated(rows)
            errors = B[:, :, None] - (U @ shrunk).reshape(len(U), *shape)
            gaps = (1 - constant**2) - np.square(U, out=U) @ kept
            is_tight[rows] = gaps.min(axis=1) < smallest_gap
            gaps[is_tight[rows]] = np.inf
            return total(rows, errors / gaps[:, None, :])

        height = max(CACHED_ENTRIES // max(data.n_columns, shrunk.shape[1]), 64)
        result = reduce_row_blocks(sweep, slices(data.n_rows, height), shrunk.shape[1])
        if len(rows := np.flatnonzero(is_tight)):
            result += total(rows, self._tight_errors(rows))
        return result / data.total_weight

    def _rotated(self, rows: slice | Indices) -> tuple[Floats, Floats, Floats]:
        """Rows of U and of B, and of the unit vector that the intercept adds to U."""
        data = self._data
        A, B = data.row_block(rows)
        constant = data.root_weight[rows] * (data.fit_intercept / np.sqrt(data.total_weight))
        return A @ self._found.basis, B, constant

    def _tight_errors(self, rows: Indices) -> Floats:
        """The errors of rows that the model fits almost exactly, where e_i and 1 − H_ii cancel.

        Both are found at α₀ without subtracting, and a larger alpha only adds to them.
        """
        found = self._found
        U, _, constant = self._rotated(rows)
        gap, error = self._gaps_and_errors(rows, U, constant)
        alone = gap[:, 0] < (1000 * found.error) ** 2  # no other row says anything about these
        gap[alone], error[alone] = 0.0, 0.0
        errors = np.empty((len(rows), error.shape[1], len(self._alphas)))
        for column, extra in enumerate(self._alphas - found.alpha):
            checkpoint()
            # Lone rows have 0/0 at α₀. The factor `extra` cancels, which leaves the limit.
            lost = (
                U
                * found.penalty_eigenvalues
                * self._kept[:, column]
                * np.where(alone, 1, extra)[:, None]
            )
            gaps = gap + (lost * U).sum(axis=1, keepdims=True)
            undetermined = np.full(error.shape, np.inf)
            numerator = error + lost @ found.coordinates
            errors[:, :, column] = np.divide(numerator, gaps, out=undetermined, where=gaps > 0)
        return errors

    def _gaps_and_errors(self, rows: Indices, U: Floats, constant: Floats) -> tuple[Floats, Floats]:
        """1 − H_ii and e_i at α₀, from the other rows.

        With the penalty as more rows H is a projection, and so H² = H and He = 0.
        """
        found = self._found

        def from_others(block: slice) -> Floats:
            others, B, their_constant = self._rotated(block)
            hat = U @ others.T + constant * their_constant.T
            inside = np.flatnonzero((rows >= block.start) & (rows < block.stop))
            hat[inside, rows[inside] - block.start] = 0.0
            return np.column_stack([(hat**2).sum(axis=1), hat @ (others @ found.coordinates - B)])

        sums = reduce_row_blocks(from_others, self._data.row_blocks(), U.size)
        pull = U * (found.alpha * found.penalty_eigenvalues)
        sums += np.column_stack([(pull * U).sum(axis=1), pull @ found.coordinates])
        sums /= (U**2).sum(axis=1, keepdims=True) + constant**2
        return sums[:, :1], sums[:, 1:]
