"""Weighted least squares around one query, by modified Gram–Schmidt.

With shares p_j that sum to 1, let b_0 = 1, b_1, …, b_d be the columns made orthogonal under
⟨u, v⟩ = Σ p_j u_j v_j, and let t_k be the value that b_k takes at the query. The fitted plane is
Σ p_j z_j y_j there, with the tilt z = Σ t_k b_k / ⟨b_k, b_k⟩.

Unlike the normal equations, this keeps its digits where the shares span many orders of magnitude,
as they do in the tail of a Gaussian window.
"""

from typing import NamedTuple

from skcourse._core.compile import ANY_ORDER, FINITE, compiled
from skcourse._core.extrema import larger
from skcourse._core.types import Floats

# A column gets no slope if the ones before it explain all but this share of its sum of squares.
_DEPENDENT = 1e-12
_NEGLIGIBLE = 1e-200


class Basis(NamedTuple):
    vectors: Floats  # b_k, one in each row
    inverse_norms: Floats  # 1 / ⟨b_k, b_k⟩, or 0 for a column without a slope
    at_query: Floats  # t_k


@compiled(ANY_ORDER)
def inner(shares: Floats, u: Floats, v: Floats) -> float:
    total = 0.0
    for j in range(len(shares)):
        total += shares[j] * u[j] * v[j]
    return total


@compiled(ANY_ORDER)
def remove_fit(basis: Basis, size: int, shares: Floats, values: Floats) -> float:
    """Subtract from `values` their fit by the first `size` vectors. Return it at the query."""
    fitted = 0.0
    for k in range(size):
        vector = basis.vectors[k]
        slope = inner(shares, vector, values) * basis.inverse_norms[k]
        for j in range(len(shares)):
            values[j] -= slope * vector[j]
        fitted += slope * basis.at_query[k]
    return fitted


@compiled(FINITE)
def _heaviest(shares: Floats) -> int:
    """The row with the largest share. Two loops beat `np.argmax`, since the first vectorises."""
    largest = 0.0
    for j in range(len(shares)):
        largest = larger(largest, shares[j])
    row = 0
    while row < len(shares) - 1 and shares[row] < largest:
        row += 1
    return row


@compiled()
def orthogonalise(
    columns: Floats, units: Floats, query: Floats, start: int, shares: Floats, basis: Basis
) -> None:
    """Fill in the basis after its constant vector, for the rows from `start` on."""
    # Offsets from the heaviest row are exactly 0 there, so no rounding drowns the light rows.
    anchor = start + _heaviest(shares)
    for c in range(len(query)):
        values, origin, unit = columns[c, start:], columns[c, anchor], units[c]
        vector = basis.vectors[c + 1]
        for j in range(len(shares)):
            vector[j] = (values[j] - origin) * unit
        before = inner(shares, vector, vector)
        basis.at_query[c + 1] = (query[c] - origin) * unit - remove_fit(
            basis, c + 1, shares, vector
        )
        norm = inner(shares, vector, vector)
        if norm > max(_DEPENDENT * before, _NEGLIGIBLE):
            basis.inverse_norms[c + 1] = 1 / norm
        else:
            basis.inverse_norms[c + 1] = basis.at_query[c + 1] = 0.0


@compiled(ANY_ORDER)
def find_tilt(basis: Basis, size: int, shares: Floats, out: Floats) -> None:
    """Write z. Going backwards lets each step mend what rounding left of the later vectors."""
    for j in range(len(shares)):
        out[j] = 0.0
    for k in range(size - 1, -1, -1):
        vector = basis.vectors[k]
        step = (basis.at_query[k] - inner(shares, vector, out)) * basis.inverse_norms[k]
        for j in range(len(shares)):
            out[j] += step * vector[j]
