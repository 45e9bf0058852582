"""A least-squares problem with its means removed, read in stripes and never copied whole."""

from collections.abc import Callable
from functools import cached_property, partial, reduce

import numpy as np
from scipy import sparse

from skcourse._core.progress import Report, silent
from skcourse._core.rows import to_dense
from skcourse._core.threads import blas_budget, parallel_map, slices
from skcourse._core.types import Floats, Indices, Matrix

STRIPE_ENTRIES = 2**16  # so many stay in cache
_WAVE_ENTRIES = 2**24  # of the partial results that exist at once
_STRIPES_FOR_THREADS = 16
_NEAR_ORIGIN = 4.0  # in ranges of a column; so near, a plain sum loses no digit

# A product AᵀA of more columns is fastest on tall stripes, which BLAS shares among its own threads.
_NARROW = 256
_TALL_ENTRIES = 2**21
_SHARE_OF_SUMS = 0.9  # of a fit's progress bar; the rest is the solve


def _add(parts: list[Floats]) -> Floats:
    return reduce(np.add, parts)


def fold_stripes(
    work: Callable[[slice], Floats],
    stripes: list[slice],
    result_size: int,
    combine: Callable[[list[Floats]], Floats] = _add,
    report: Report = silent,
) -> Floats:
    """Call `work` on every stripe and combine the results, of which only so many exist at once.

    Many stripes with small results run side by side. Otherwise they run in turn, on BLAS's threads.
    """
    if len(stripes) == 1 and stripes[0].stop * result_size <= STRIPE_ENTRIES:
        result = work(stripes[0])
        report(_SHARE_OF_SUMS)
        return result
    wave = min(_WAVE_ENTRIES // max(result_size, 1), len(stripes), 64)
    wave = wave if wave >= _STRIPES_FOR_THREADS else 1
    so_far: list[Floats] = []
    with blas_budget(stripes[-1].stop * result_size * (wave == 1)):
        for part in slices(len(stripes), wave):
            so_far += parallel_map(work, stripes[part])
            so_far = [combine(so_far)] if len(so_far) > 1 else so_far
            report(_SHARE_OF_SUMS * part.stop / len(stripes))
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

    def stripe(self, rows: slice | Indices) -> tuple[Floats, Floats]:
        """Some rows of A and of B."""
        A, B = to_dense(self.X[rows]) - self.x_mean, self.Y[rows] - self.y_mean
        if self._is_weighted:
            A *= self.root_weight[rows]
            B *= self.root_weight[rows]
        return A, B

    def stripes(self, least_height: int = 512) -> list[slice]:
        return slices(self.n_rows, max(STRIPE_ENTRIES // self.n_columns, least_height))

    @cached_property
    def _may_centre_last(self) -> bool:
        """Where a few rows already outweigh the means, subtracting those last cancels nothing."""
        if sparse.issparse(self.X):
            return True
        if self.n_rows * self.n_columns <= STRIPE_ENTRIES:
            return False  # it would save nothing
        with np.errstate(over="ignore", invalid="ignore"):
            sample = self.stripe(slice(0, 512))[0]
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
            A, B = self.stripe(rows)
            B -= A @ coef
            return np.vstack([A.T @ B, (B**2).sum(axis=0)])

        with np.errstate(over="ignore"):
            if self._may_centre_last:
                with blas_budget(self.X.size * coef.shape[1]):
                    errors = self.targets - self.times(coef)
                    return self.transposed_times(errors), float((errors**2).sum())
            both = fold_stripes(work, self.stripes(), coef.size)
            return both[:-1], float(both[-1].sum())

    @cached_property
    def normal_equations(self) -> tuple[Floats, Floats]:
        """AᵀA and AᵀB. Squares may overflow, and the caller must look."""
        d, mean = self.n_columns, self.x_mean
        stripes = self.stripes(512 if d <= _NARROW else max(_TALL_ENTRIES // d, 512))
        fold = partial(fold_stripes, stripes=stripes, result_size=d * d, report=self.report)
        with np.errstate(over="ignore", invalid="ignore"):
            if sparse.issparse(self.X):
                weighted = sparse.csr_array(self.X.multiply(self.root_weight))
                gram = (weighted.T @ weighted).toarray() - np.outer(self.total_weight * mean, mean)
                return gram, self.transposed_times(self.targets)
            if self._is_weighted or d > _NARROW or not self._may_centre_last:
                both = fold(lambda rows: _products(*self.stripe(rows)))
            else:
                targets = self.targets
                both = fold(lambda rows: _products(self.X[rows], targets[rows]))
                both -= np.outer(np.append(self.total_weight * mean, targets.sum(axis=0)), mean)
        return both[:d], both[d:].T

    @cached_property
    def triangle(self) -> tuple[Floats, Floats]:
        """R and QᵀB from A = QR, built from the triangles of the stripes."""
        lead = int(self.fit_intercept)

        def merge(blocks: list[Floats]) -> Floats:
            return np.asarray(np.linalg.qr(np.vstack(blocks), mode="r"))[: lead + self.n_columns]

        def work(rows: slice) -> Floats:
            # A constant first column takes up what rounding has left of the means.
            return merge([np.hstack([self.root_weight[rows, :lead], *self.stripe(rows)])])

        stripes = self.stripes(8 * self.n_columns)
        both = fold_stripes(work, stripes, self.n_columns**2, merge, self.report)[lead:, lead:]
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

    sums = fold_stripes(total, slices(len(X), 4 * STRIPE_ENTRIES // X.shape[1] + 1), len(origin))
    return sums if is_near else origin + sums


def column_norms(matrix: Floats) -> Floats:
    """Euclidean norms that neither overflow nor underflow."""
    largest = np.abs(matrix).max(axis=0, initial=np.finfo(float).tiny)
    return largest * np.linalg.norm(matrix / largest, axis=0)
