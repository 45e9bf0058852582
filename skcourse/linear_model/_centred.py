"""A least-squares problem with its means removed, read in row blocks and never copied whole."""

from collections.abc import Callable
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcourse._utils.arrays import Floats, Indices, Matrix, slices, to_dense
from skcourse._utils.threads import Report, blas_budget, parallel_map, silent

CACHED_ENTRIES = 2**16  # so many stay in cache
_WAVE_ENTRIES = 2**24  # of the partial results that exist at once
_BLOCKS_FOR_THREADS = 16
_NEAR_ORIGIN = 4.0  # in ranges of a column; so near, a plain sum loses no digit

# A product AᵀA of more columns is fastest on tall blocks, which BLAS shares among its own threads.
_NARROW = 256
_TALL_ENTRIES = 2**21
_SHARE_OF_SUMS = 0.9  # of a fit's progress bar; the rest is the solve

_ROUNDING = 1e-15  # a column whose spread is this share of its mean is a constant
_SMALLEST_SQUARE = 1e-280


def _add(parts: list[Floats]) -> Floats:
    return reduce(np.add, parts)


def reduce_row_blocks(
    work: Callable[[slice], Floats],
    blocks: list[slice],
    result_size: int,
    combine: Callable[[list[Floats]], Floats] = _add,
    report: Report = silent,
) -> Floats:
    """Call `work` on every block and combine the results, of which only so many exist at once.

    Many blocks with small results run side by side. Otherwise they run in turn, on BLAS's threads.
    """
    if len(blocks) == 1 and blocks[0].stop * result_size <= CACHED_ENTRIES:
        result = work(blocks[0])
        report(_SHARE_OF_SUMS)
        return result
    wave = min(_WAVE_ENTRIES // max(result_size, 1), len(blocks), 64)
    wave = wave if wave >= _BLOCKS_FOR_THREADS else 1
    so_far: list[Floats] = []
    with blas_budget(blocks[-1].stop * result_size * (wave == 1)):
        for part in slices(len(blocks), wave):
            so_far += parallel_map(work, blocks[part])
            so_far = [combine(so_far)] if len(so_far) > 1 else so_far
            report(_SHARE_OF_SUMS * part.stop / len(blocks))
    return so_far[0]


class CentredData:
    """A = √s · (X − x̄) and B = √s · (Y − ȳ), for rows with positive weights s.

    The best intercept is ȳ − x̄·w whatever w is, so centring removes it from the problem. Without
    an intercept the means are taken as zero.
    """

    def __init__(
        self, X: Matrix, Y: Floats, weight: Floats, fit_intercept: bool, report: Report = silent
    ) -> None:
        self.X, self.Y, self.weight, self.fit_intercept = X, Y, weight, fit_intercept
        self.n_rows, self.n_columns = X.shape
        self.total_weight = float(weight.sum())
        self.root_weight = np.sqrt(weight)[:, None]
        self.report = report
        self._is_weighted = bool((weight != 1).any())
        self.x_mean = column_means(X, weight) if fit_intercept else np.zeros(X.shape[1])
        self.y_mean = column_means(Y, weight) if fit_intercept else np.zeros(Y.shape[1])

    def row_block(self, rows: slice | Indices) -> tuple[Floats, Floats]:
        """Some rows of A and of B."""
        A, B = to_dense(self.X[rows]) - self.x_mean, self.Y[rows] - self.y_mean
        if self._is_weighted:
            A *= self.root_weight[rows]
            B *= self.root_weight[rows]
        return A, B

    def row_blocks(self, least_height: int = 512) -> list[slice]:
        return slices(self.n_rows, max(CACHED_ENTRIES // self.n_columns, least_height))

    @cached_property
    def _may_centre_last(self) -> bool:
        """Where a few rows already outweigh the means, subtracting those last cancels nothing."""
        if sparse.issparse(self.X):
            return True
        if self.n_rows * self.n_columns <= CACHED_ENTRIES:
            return False  # it would save nothing
        with np.errstate(over="ignore", invalid="ignore"):
            sample = self.row_block(slice(0, 512))[0]
            return bool((self.total_weight * self.x_mean**2 <= _squares(sample)).all())

    @cached_property
    def targets(self) -> Floats:
        """B."""
        return self.root_weight * (self.Y - self.y_mean)

    def times(self, coef: Floats) -> Floats:
        """A @ coef. It subtracts the means last, so that a sparse X stays sparse."""
        return self.root_weight * (self.X @ coef - self.x_mean @ coef)

    def transposed_times(self, values: Floats) -> Floats:
        """Aᵀ @ values, likewise."""
        weighted = self.root_weight * values
        return self.X.T @ weighted - np.outer(self.x_mean, weighted.sum(axis=0))

    def residual_sums(self, coef: Floats) -> tuple[Floats, float]:
        """AᵀE and ‖E‖², for E = B − A @ coef. The first is zero at a least-squares solution."""

        def work(rows: slice) -> Floats:
            A, B = self.row_block(rows)
            B -= A @ coef
            return np.vstack([A.T @ B, (B**2).sum(axis=0)])

        with np.errstate(over="ignore"):
            if self._may_centre_last:
                with blas_budget(self.X.size * coef.shape[1]):
                    errors = self.targets - self.times(coef)
                    return self.transposed_times(errors), float((errors**2).sum())
            both = reduce_row_blocks(work, self.row_blocks(), coef.size)
            return both[:-1], float(both[-1].sum())

    @cached_property
    def normal_equations(self) -> tuple[Floats, Floats]:
        """AᵀA and AᵀB. Squares may overflow, and the caller must look."""
        d, mean = self.n_columns, self.x_mean
        blocks = self.row_blocks(512 if d <= _NARROW else max(_TALL_ENTRIES // d, 512))
        fold = partial(reduce_row_blocks, blocks=blocks, result_size=d * d, report=self.report)
        with np.errstate(over="ignore", invalid="ignore"):
            if sparse.issparse(self.X):
                weighted = sparse.csr_array(self.X.multiply(self.root_weight))
                gram = (weighted.T @ weighted).toarray() - np.outer(self.total_weight * mean, mean)
                return gram, self.transposed_times(self.targets)
            if self._is_weighted or d > _NARROW or not self._may_centre_last:
                both = fold(lambda rows: _products(*self.row_block(rows)))
            else:
                targets = self.targets
                both = fold(lambda rows: _products(self.X[rows], targets[rows]))
                both -= np.outer(np.append(self.total_weight * mean, targets.sum(axis=0)), mean)
        return both[:d], both[d:].T

    @cached_property
    def triangle(self) -> tuple[Floats, Floats]:
        """R and QᵀB from A = QR, built from the triangles of the blocks."""
        lead = int(self.fit_intercept)

        def merge(blocks: list[Floats]) -> Floats:
            return np.asarray(np.linalg.qr(np.vstack(blocks), mode="r"))[: lead + self.n_columns]

        def work(rows: slice) -> Floats:
            # A constant first column takes up what rounding has left of the means.
            return merge([np.hstack([self.root_weight[rows, :lead], *self.row_block(rows)])])

        blocks = self.row_blocks(8 * self.n_columns)
        both = reduce_row_blocks(work, blocks, self.n_columns**2, merge, self.report)[lead:, lead:]
        if not np.isfinite(both).all():
            raise ValueError("X or y has values too large to add up. Scale them down.")
        return both[:, : self.n_columns], both[:, self.n_columns :]


def _squares(A: Floats) -> Floats:
    return np.einsum("ij,ij->j", A, A)


def _products(A: Floats, B: Floats) -> Floats:
    """AᵀA above BᵀA."""
    products = np.empty((A.shape[1] + B.shape[1], A.shape[1]))
    np.matmul(A.T, A, out=products[: A.shape[1]])
    np.matmul(B.T, A, out=products[A.shape[1] :])
    return products


def column_means(X: Matrix, weight: Floats) -> Floats:
    """Weighted means, as accurate far from the origin as near it."""
    share = weight / weight.sum()
    if sparse.issparse(X):
        return X.T @ share
    if len(X) == 1:
        return X[0].copy()
    sample = np.sort(X[:: len(X) // 9 + 1], axis=0)
    origin = sample[len(sample) // 2]
    is_near = (np.abs(origin) <= _NEAR_ORIGIN * (sample[-1] - sample[0])).all()

    def total(rows: slice) -> Floats:
        return share[rows] @ (X[rows] if is_near else X[rows] - origin)

    sums = reduce_row_blocks(
        total, slices(len(X), 4 * CACHED_ENTRIES // X.shape[1] + 1), len(origin)
    )
    return sums if is_near else origin + sums


def column_norms(matrix: Floats) -> Floats:
    """Euclidean norms that neither overflow nor underflow."""
    largest = np.abs(matrix).max(axis=0, initial=np.finfo(float).tiny)
    return largest * np.linalg.norm(matrix / largest, axis=0)


class Moments(NamedTuple):
    total_weight: float
    mean: Floats
    variance: Floats

    def merged(self, other: "Moments") -> "Moments":
        total = self.total_weight + other.total_weight
        share, shift = other.total_weight / total, other.mean - self.mean
        within = (1 - share) * self.variance + share * other.variance
        return Moments(total, self.mean + share * shift, within + share * (1 - share) * shift**2)


def moments(
    table: Matrix, weight: Floats, mean: Floats, name: str, squares: Floats | None = None
) -> Moments:
    """The mean squares of the columns about `mean`. Their weighted sums may be known already."""
    share = weight / weight.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        if squares is not None:
            variance, rounding = squares / weight.sum(), _ROUNDING
        elif sparse.issparse(table):
            variance, rounding = _sparse_variance(table, share, mean), _ROUNDING * len(share)
        else:
            variance, rounding = _dense_variance(table, share, mean), _ROUNDING
        too_large = ~np.isfinite(variance + mean**2)
    if too_large.any() or _underflows(table, mean, variance):
        raise ValueError(
            f"{name} has values too {'large' if too_large.any() else 'small'} to square. "
            "Bring its columns nearer to unit scale."
        )
    variance[variance <= (rounding * mean) ** 2] = 0.0
    return Moments(float(weight.sum()), mean, variance)


def _dense_variance(table: Floats, share: Floats, mean: Floats) -> Floats:
    def work(rows: slice) -> Floats:
        centred = table[rows] - mean
        return share[rows] @ np.square(centred, out=centred)

    return reduce_row_blocks(work, slices(len(table), CACHED_ENTRIES // len(mean) + 1), len(mean))


def _sparse_variance(table: Matrix, share: Floats, mean: Floats) -> Floats:
    columns, shares = table.indices, share.repeat(np.diff(table.indptr))
    stored = np.bincount(columns, shares * (table.data - mean[columns]) ** 2, len(mean))
    has_zeros = np.bincount(columns, minlength=len(mean)) < len(share)
    zeros = has_zeros * (1 - np.bincount(columns, shares, len(mean))).clip(min=0)
    return stored + zeros * mean**2


def _underflows(table: Matrix, mean: Floats, variance: Floats) -> bool:
    suspects = np.flatnonzero((variance < _SMALLEST_SQUARE) & (mean**2 < _SMALLEST_SQUARE))
    return len(suspects) > 0 and bool(abs(table[:, suspects]).max() > 0)
