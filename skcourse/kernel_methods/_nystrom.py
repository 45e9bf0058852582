"""Kernel ridge regression on any number of rows, through landmarks.

The function is confined to the span of m landmark rows. With their Gram matrix written as LLᵀ, the
features φ(x) = L⁻¹ k(x) turn the problem into ordinary ridge regression:

    (Φᵀ W Φ + αI) w = Φᵀ W y,    for centred Φ and y, and the weights W.

Φ has a row for each example, and is never held. Conjugate gradients need only products with it,
each of which is one pass of kernel sums. The same matrix on a sample of the rows is nearly the
right one, and as a preconditioner leaves about ten steps. This is Falkon (Rudi, Carratino and
Rosasco, 2017), with a larger sample than the landmarks themselves.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas, cho_solve, lapack, qr, solve_triangular
from sklearn.utils import check_random_state

from skcourse._utils.arrays import Floats, Indices, Matrix, take_rows, to_dense
from skcourse._utils.cholesky import cholesky
from skcourse._utils.threads import Report, blas_budget, blocks
from skcourse._utils.validation import require_finite
from skcourse.kernels import Kernel
from skcourse.kernels._base import Prepared
from skcourse.kernels._expansion import require_symmetric
from skcourse.kernels._origin import shifted_features

MAX_LANDMARKS = 10_000
MAX_STEPS = 200
_TOLERANCE = 1e-4  # of the error of f, as a share of the size of f
_SAMPLE_FOR_A_LANDMARK, _LEAST_SAMPLE = 4, 4000
_DEPENDENT = 1e-11  # a landmark this near the span of the others, in squared lengths, is dropped


@dataclass(frozen=True)
class NystromFit:
    landmarks: Indices  # those that were not dropped
    coef: Floats  # a row for each, and a column for each target
    intercept: Floats
    weights: Floats | None  # w, where the kernel has explicit features
    converged: bool


def draw_landmarks(weight: Floats, wanted: int | None, random_state: Any) -> Indices:
    """The sorted positions of so many rows, drawn in proportion to their weights."""
    wanted = min(wanted or len(weight), len(weight))
    if wanted > MAX_LANDMARKS:
        raise ValueError(
            f"There may be at most {MAX_LANDMARKS:,} landmarks, and X would give {wanted:,}. "
            "Use a smaller n_landmarks."
        )
    if wanted == len(weight):
        return np.arange(wanted)
    # The first to arrive in a race of exponential clocks are a sample in proportion to weight.
    delays = check_random_state(random_state).exponential(size=len(weight))
    return np.sort(np.argpartition(np.log(delays) - np.log(weight), wanted)[:wanted])


def solve_nystrom(
    kernel: Kernel,
    rows: Prepared,
    y: Floats,
    weight: Floats,
    landmarks: Indices,
    alpha: float,
    fit_intercept: bool,
    report: Report,
) -> NystromFit:
    """The first few of the `rows` must be an even sample of them all."""
    share = weight / weight.sum() * fit_intercept
    drawn = take_rows(rows, landmarks)
    explicit, (kernel, rows, centre) = kernel.features(drawn), shifted_features(kernel, rows, share)
    if centre is not None:
        # Explicit features far from the origin have a Gram matrix that rounding makes singular.
        drawn, triangle, landmarks = _orthonormal_basis(to_dense(explicit), landmarks)
    features = _Features(kernel, rows, drawn)

    def weighted_deviations(values: Floats) -> Floats:
        return weight[:, None] * (values - np.einsum("i,ij->j", share, values))

    def system(w: Floats) -> Floats:
        return features.transposed_times(weighted_deviations(features.times(w))) + alpha * w

    factor = features.preconditioner(weight, alpha, fit_intercept, lambda done: report(done / 4))
    with blas_budget(0):  # or its threads would spin during the passes
        rhs = features.transposed_times(weighted_deviations(y))
        w, converged = _conjugate_gradients(
            system, factor, rhs, lambda done: report((1 + 3 * done) / 4)
        )
        intercept, coef = share @ (y - features.times(w)), features.coef(w)
    if centre is None:
        return NystromFit(landmarks[features.kept], coef, intercept, None, converged)
    weights = features.landmarks.T @ coef
    coef = np.linalg.lstsq(triangle, drawn @ weights, rcond=0)[0]
    return NystromFit(landmarks, coef, intercept - centre @ weights, weights, converged)


def _orthonormal_basis(vectors: Matrix, landmarks: Indices) -> tuple[Floats, Floats, Indices]:
    """Qᵀ and R, where QR has the independent `vectors` as its columns, and which those are."""
    with blas_budget(vectors.size * min(vectors.shape)):
        Q, R, order = qr(require_finite(vectors).T, mode="economic", pivoting=True)
    rank = max(np.count_nonzero(np.abs(R.diagonal()) > 1e-14 * abs(R[0, 0])), 1)
    return np.ascontiguousarray(Q[:, :rank].T), R[:rank, :rank], landmarks[order[:rank]]


class _Features:
    """Φ, known through its products."""

    def __init__(self, kernel: Kernel, rows: Prepared, drawn: Prepared) -> None:
        self.kernel, self.rows = kernel, rows
        require_symmetric(kernel, drawn)
        gram = require_finite(kernel.gram(drawn, drawn))
        least = _DEPENDENT * np.abs(gram.diagonal()).max()
        with blas_budget(len(gram) ** 3):
            factor, order, rank, _ = lapack.dpstrf(gram.T, tol=least, lower=1, overwrite_a=1)
        self.root = np.asfortranarray(factor[:rank, :rank]) if rank else np.ones((1, 1))
        self.kept = order[: len(self.root)].astype(np.intp) - 1
        self.landmarks = take_rows(drawn, self.kept)

    def coef(self, w: Floats) -> Floats:
        """The coefficients of the kernel expansion that equals w·φ(x)."""
        return solve_triangular(self.root, w, lower=True, trans="T", check_finite=False)

    def times(self, w: Floats) -> Floats:
        return self.kernel.weighted_sum(self.rows, self.landmarks, self.coef(w))

    def transposed_times(self, values: Floats) -> Floats:
        # In parts, so that Ctrl-C is heard and few landmarks still fill the threads.
        sums = sum(
            self.kernel.weighted_sum(self.landmarks, take_rows(self.rows, part), values[part])
            for part in blocks(len(values), width=8)
        )
        return solve_triangular(self.root, sums, lower=True, check_finite=False)

    def preconditioner(
        self, weight: Floats, alpha: float, is_centred: bool, report: Report
    ) -> Floats:
        """The Cholesky factor of the system, as a sample of the rows estimates it."""
        m = len(self.root)
        sample = weight[: max(_SAMPLE_FOR_A_LANDMARK * m, _LEAST_SAMPLE, len(weight) // 50)]
        roots = np.sqrt(sample * (weight.sum() / sample.sum()))
        scatter, total = np.zeros((m, m), order="F"), np.zeros(m)
        for part in blocks(len(sample), width=m / 8, at_least=256):
            block = self.kernel.gram(take_rows(self.rows, part), self.landmarks)
            block *= roots[part, None]
            with blas_budget(block.size * m):
                block = blas.dtrsm(1.0, self.root, block.T, lower=1, overwrite_b=1)
                scatter = blas.dsyrk(1.0, block, 1.0, scatter, overwrite_c=1)
            total += np.einsum("ij,j->i", block, roots[part])
            report(part.stop / len(sample))
        rounding = 1e-14 * np.trace(require_finite(scatter))
        scatter -= is_centred * np.outer(total, total / weight.sum())
        return cholesky(require_finite(scatter.T), alpha + rounding)


def _conjugate_gradients(
    system: Callable[[Floats], Floats], factor: Floats, rhs: Floats, report: Report
) -> tuple[Floats, bool]:
    """Solve for all the columns at once, since they share each pass over the kernel."""

    def dots(a: Floats, b: Floats) -> Floats:
        return np.einsum("ij,ij->j", a, b)

    def ratio(a: Floats, b: Floats) -> Floats:
        return np.divide(a, b, out=np.zeros(len(a)), where=b > 0)

    unit = np.abs(rhs).max(axis=0, initial=np.finfo(float).tiny)
    w, residual = np.zeros_like(rhs), rhs / unit
    direction = cho_solve((factor.T, False), residual, check_finite=False)
    size = first_size = dots(residual, direction)
    for _ in range(MAX_STEPS):
        image = system(direction)
        length = ratio(size, dots(direction, image))
        w, residual = w + length * direction, residual - length * image
        eased = cho_solve((factor.T, False), residual, check_finite=False)
        size, last_size = dots(residual, eased), size
        if (left := np.sqrt(ratio(size, first_size).max())) <= _TOLERANCE:
            return w * unit, True
        report(float(np.log(left) / np.log(_TOLERANCE)))
        direction = eased + ratio(size, last_size) * direction
    return w * unit, False
