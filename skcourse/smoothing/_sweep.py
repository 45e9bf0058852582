"""The compiled sweep over queries. Both smoothers are weighted sums, f(x) = Σ l_j y_j.

With p_j the share of row j in the window, l_j = p_j for the local constant, and p_j z_j for the
local plane. Distances are measured once for each query, and serve windows of several sizes.
"""

from typing import NamedTuple

import numpy as np

from skcourse._core.compile import ANY_ORDER, compiled
from skcourse._core.types import Floats, Indices
from skcourse._windows.profiles import EXPONENTIAL, GAUSSIAN
from skcourse.smoothing._neighbourhood import heights, least, measure, probe, span
from skcourse.smoothing._plane import Basis, find_tilt, inner, orthogonalise, remove_fit
from skcourse.smoothing._sample import Sample


class Method(NamedTuple):
    code: int  # the window
    has_edge: bool  # whether a row on the window's edge is inside it
    is_linear: bool
    leaves_out: bool = False  # whether a query that is a training row gives up one copy of itself


class Answers(NamedTuple):
    """The first two axes are the query and the size of the window."""

    means: Floats  # f, for each output
    leverages: Floats  # the l of the query's own row
    variances: Floats  # Σ l_j² / copies_j; or empty, if it is not wanted
    gradients: Floats  # see `_differentiate`; or empty


class Workspace(NamedTuple):
    """The arrays that one thread writes over for each query."""

    widths: Floats
    distances: Floats
    shares: Floats
    tilt: Floats
    residuals: Floats
    basis: Basis


def new_workspace(sample: Sample, method: Method) -> Workspace:
    d, n = sample.columns.shape
    size = d + 1 if method.is_linear else 1
    basis = Basis(np.ones((size, n)), np.ones(size), np.ones(size))
    return Workspace(np.empty(d), np.empty(n), np.empty(n), np.empty(n), np.empty(n), basis)


@compiled(ANY_ORDER)
def _weigh(shares: Floats, weights: Floats) -> float:
    total = 0.0
    for j in range(len(shares)):
        shares[j] *= weights[j]
        total += shares[j]
    return total


@compiled(ANY_ORDER)
def _dot(u: Floats, v: Floats) -> float:
    total = 0.0
    for j in range(len(u)):
        total += u[j] * v[j]
    return total


@compiled(ANY_ORDER)
def _variance(shares: Floats, tilt: Floats, factor: float, copies: Floats) -> float:
    total = 0.0
    for j in range(len(shares)):
        total += (factor * shares[j] * tilt[j]) ** 2 / copies[j]
    return total


@compiled()
def _survey(
    columns: Floats,
    query: Floats,
    absent: int,
    bandwidths: Floats,
    code: int,
    scale: float,
    widths: Floats,
    distances: Floats,
) -> tuple[int, int, float]:
    """Measure the rows that a window of size `scale` needs. Return their slice and the nearest."""
    beside, bound = probe(columns, query, absent, bandwidths, widths)
    has_tails = (code == GAUSSIAN) | (code == EXPONENTIAL)
    guess = min(bound, scale * scale * (25.0 if has_tails else 1.0))
    while True:
        start, stop = span(columns[0], query[0], widths[0], code, scale, guess)
        start, stop = min(start, beside), max(stop, beside + 1)
        measure(columns, query, widths, code, start, distances[start:stop])
        if absent >= 0:
            distances[absent] = np.inf
        nearest = least(distances[start:stop])
        if not nearest > guess * (1 + 1e-12):
            return start, stop, nearest
        guess = nearest


@compiled(ANY_ORDER)
def _differentiate(
    sample: Sample,
    own: int,
    start: int,
    widths: Floats,
    basis: Basis,
    size: int,
    shares: Floats,
    tilt: Floats,
    means: Floats,
    work: Floats,
    out: Floats,
) -> None:
    """Write ∂/∂log h of the squared residual and of the leverage at row `own`, for a Gaussian.

    A least-squares fit moves by l_j r_j when the log of row j's weight grows by 1, where r_j is the
    local residual. That log grows by u_j² with log h, where u_j is the offset in bandwidths.
    """
    for j in range(len(shares)):
        work[j] = 0.0
    for m in range(len(means)):
        targets, factor = sample.targets[m, start:], 2 * (means[m] - sample.targets[m, own])
        for j in range(len(shares)):
            work[j] += factor * targets[j]
    remove_fit(basis, size, shares, work)
    own_share = shares[own - start] if 0 <= own - start < len(shares) else 0.0
    for c in range(len(widths)):
        values, centre, factor = sample.columns[c, start:], sample.columns[c, own], 1 / widths[c]
        residual, leverage = 0.0, 0.0
        for j in range(len(shares)):
            offset = (values[j] - centre) * factor
            pull = shares[j] * tilt[j] * offset
            residual += pull * work[j] * offset
            leverage += pull * tilt[j] * offset
        out[0, c], out[1, c] = residual, -own_share * leverage


@compiled()
def sweep(
    sample: Sample,
    method: Method,
    bandwidths: Floats,
    queries: Floats,
    own_rows: Indices,
    scales: Floats,
    space: Workspace,
    out: Answers,
) -> None:
    """Answer query i at the bandwidths times each of `scales[i]`.

    `own_rows[i]` is the training row that the query is, or −1.
    """
    columns, code = sample.columns, method.code
    widths, distances, buffer, tilt, work, basis = space
    for i in range(len(queries)):
        query, own = queries[i], own_rows[i]
        absent = own if method.leaves_out and sample.copies[own] == 1 else -1
        widest = 0.0
        for s in range(scales.shape[1]):
            widest = max(widest, scales[i, s])
        first, last, nearest = _survey(
            columns, query, absent, bandwidths, code, widest, widths, distances
        )
        for s in range(scales.shape[1]):
            start, stop = first, last
            if scales[i, s] < widest:
                start, stop = span(columns[0], query[0], widths[0], code, scales[i, s], nearest)
                start, stop = max(start, first), min(stop, last)
            shares, has_own = buffer[: stop - start], start <= own < stop
            holds_rows = heights(
                code, distances[start:stop], nearest, scales[i, s], method.has_edge, shares
            )
            if has_own and method.leaves_out:
                shares[own - start] *= 1 - 1 / sample.copies[own]
            factor = 1 / _weigh(shares, sample.weights[start:])
            size, z = 1, basis.vectors[0]
            if method.is_linear or out.gradients.size:
                for j in range(len(shares)):
                    shares[j] *= factor
                factor = 1.0
            if method.is_linear and holds_rows:
                size, z = len(basis.vectors), tilt
                orthogonalise(columns, sample.units, query, start, shares, basis)
                find_tilt(basis, size, shares, z)
            means = out.means[i, s]
            for m in range(len(means)):
                targets = sample.targets[m, start:]
                means[m] = factor * (
                    inner(shares, z, targets) if size > 1 else _dot(shares, targets)
                )
            out.leverages[i, s] = factor * shares[own - start] * z[own - start] if has_own else 0.0
            if out.variances.size:
                out.variances[i, s] = _variance(shares, z, factor, sample.copies[start:])
            if out.gradients.size:
                slopes = out.gradients[i, s]
                _differentiate(
                    sample, own, start, widths, basis, size, shares, z, means, work, slopes
                )
