"""The matrix Γ in the penalty α‖Γw‖²."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skcourse._utils.arrays import Floats, Matrix, to_dense
from skcourse._utils.constraints import NONE, Constraint
from skcourse.exceptions import InvalidParameterError

PENALTY = NONE | Constraint(
    "a vector with a factor for each column, or a matrix",
    lambda value: sparse.issparse(value) or isinstance(value, list | tuple) or np.ndim(value) > 0,
)


@dataclass(frozen=True)
class Penalty:
    """Γ, or only its diagonal where it has nothing else."""

    entries: Matrix

    @classmethod
    def identity(cls, n_columns: int) -> "Penalty":
        return cls(np.ones(n_columns))

    @property
    def is_diagonal(self) -> bool:
        return self.entries.ndim == 1

    @property
    def only_rescales(self) -> bool:
        """Whether a change of the columns' units turns it into the plain ‖w‖²."""
        return self.is_diagonal and bool(self.entries.all())

    def times(self, coef: Floats) -> Floats:
        return self.entries[:, None] * coef if self.is_diagonal else self.entries @ coef

    def transposed_times(self, values: Floats) -> Floats:
        return self.times(values) if self.is_diagonal else self.entries.T @ values

    def dense(self) -> Floats:
        return np.diag(self.entries) if self.is_diagonal else to_dense(self.entries)

    def added_to(self, gram: Floats, alpha: float) -> Floats:
        """gram + αΓᵀΓ, in a new array."""
        if not self.is_diagonal:
            return gram + alpha * to_dense(self.entries.T @ self.entries)
        total = gram.copy()
        np.fill_diagonal(total, gram.diagonal() + alpha * self.entries**2)
        return total


def check_penalty(penalty: Any, n_columns: int) -> Penalty:
    """Read the `penalty` parameter. A vector holds the diagonal of ΓᵀΓ."""
    if penalty is None:
        return Penalty.identity(n_columns)
    try:
        convert = sparse.csr_array if sparse.issparse(penalty) else np.asarray
        entries = convert(penalty, dtype=float)
    except (ValueError, TypeError) as error:
        raise InvalidParameterError(f"penalty must hold numbers: {error}") from error
    if entries.ndim > 2 or entries.shape[-1] != n_columns or not entries.shape[0]:
        raise InvalidParameterError(
            f"penalty has shape {entries.shape}, and X has {n_columns} columns. Give a vector of "
            f"{n_columns} factors or a matrix with {n_columns} columns. The intercept has no entry."
        )
    if not np.isfinite(entries.data if sparse.issparse(entries) else entries).all():
        raise InvalidParameterError("penalty must be finite. To remove a column, drop it from X.")
    if entries.ndim == 2:
        return Penalty(entries)
    factors = to_dense(entries)
    if (factors < 0).any():
        raise InvalidParameterError(f"penalty must not be negative. Got {factors.min()}.")
    return Penalty(np.sqrt(factors))
