"""What the kernel methods share: the kernel, and a fitted expansion Σ_i c_i K(x_i, x)."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skcourse._core import parameters as rules
from skcourse._core.estimator import Component
from skcourse._core.rows import count_rows, take_rows
from skcourse._core.threads import parallel_map, slices, thread_budget
from skcourse._core.types import Floats, Indices, Matrix, Rows
from skcourse.kernels import Kernel
from skcourse.kernels._adapters import StoredRows
from skcourse.kernels._base import Prepared, require_finite
from skcourse.kernels._resolve import (
    KERNEL_RULES,
    KernelLike,
    as_kernel,
    check_examples,
    is_precomputed,
    prepare_queries,
    prepare_rows,
    resolve_kernel,
    with_input_tags,
    working_form,
)

_STRIPE_PAIRS = 2**19
_FEW_OUTPUTS = 4  # with more, a matrix product beats a kernel's own fused sums


class KernelExpansion(Component):
    _rules: ClassVar[dict[str, rules.Rule]] = {**KERNEL_RULES, "n_jobs": rules.N_JOBS}

    kernel: KernelLike
    degree: int
    gamma: float | str
    coef0: float
    n_jobs: int | None

    # w = Σ_i c_i φ(x_i), a column for each output, where the kernel has explicit features.
    _weights: Floats | None

    def __sklearn_tags__(self) -> Tags:
        return with_input_tags(super().__sklearn_tags__(), self.kernel)

    def _settle_kernel(self, X: Rows, weight: Floats) -> Kernel:
        """Work out `kernel_` from the rows that have weight."""
        if isinstance(self.kernel, str) and not is_precomputed(self.kernel) and not weight.all():
            X, weight = take_rows(X, np.flatnonzero(weight)), weight[weight > 0]
        settings: dict[str, Any] = {"degree": self.degree, "gamma": self.gamma, "coef0": self.coef0}
        self.kernel_ = resolve_kernel(self.kernel, X, weight, **settings)
        return as_kernel(self.kernel_)

    def _check_training(self, X: Any) -> Rows:
        return working_form(check_examples(X, self.kernel, self, reset=True), self.kernel)

    def _store_support(self, X: Rows, support: Indices, prepared: Prepared) -> None:
        """Keep the rows of the expansion. `prepared` spares `_build_cache` preparing them again."""
        self.support_, self._weights = support, None
        if is_precomputed(self.kernel_):
            self.support_vectors_ = np.empty((0, 0))
        else:
            self.support_vectors_, self._just_prepared = take_rows(X, support), prepared

    def _build_cache(self) -> Prepared:
        prepared = self.__dict__.pop("_just_prepared", None)
        if self._weights is not None:
            return None
        if is_precomputed(self.kernel_):
            return StoredRows(np.empty((0, 0)), self.support_)
        if prepared is not None:
            return prepared
        everything = np.arange(len(self.support_))
        return prepare_rows(as_kernel(self.kernel_), self.support_vectors_, everything)

    def _evaluate(self, X: Any) -> Floats:
        """The expansion plus its offset, with a row for each example and a column an output."""
        check_is_fitted(self)
        coef, offset = self._terms()
        with thread_budget(self.n_jobs), np.errstate(over="ignore", invalid="ignore"):
            kernel, queries = as_kernel(self.kernel_), prepare_queries(X, self.kernel_, self)
            if self._weights is None:
                sums = expand(kernel, queries, self._cache, coef)
            else:
                features: Matrix = kernel.features(queries)
                sums = features @ self._weights
            sums += offset
        return require_finite(sums)

    def _terms(self) -> tuple[Floats, Floats]:
        """The coefficients, with a row for each support vector, and the offset of each output."""
        raise NotImplementedError


def expand(kernel: Kernel, queries: Prepared, support: Prepared, coef: Floats) -> Floats:
    """``gram(queries, support) @ coef``, in bounded memory."""
    if coef.shape[1] <= _FEW_OUTPUTS:
        return kernel.weighted_sum(queries, support, np.ascontiguousarray(coef))
    out = np.empty((count_rows(queries), coef.shape[1]))

    def fill(rows: slice) -> None:
        np.matmul(kernel.gram(take_rows(queries, rows), support), coef, out=out[rows])

    parallel_map(fill, slices(len(out), max(_STRIPE_PAIRS // len(coef), 16)))
    return out
