"""The kernel on sets."""

from collections.abc import Set
from itertools import chain

import numpy as np

from skcourse._saving import public
from skcourse._utils.arrays import Floats, Rows
from skcourse.kernels._bags import (
    IndexedKernel,
    Ragged,
    add_products,
    count_keys,
    owners_of,
    starts_of,
)
from skcourse.kernels._base import Kernel
from skcourse.kernels._examples import BadExample, brief, each_example, is_table, symbol_keys

_LARGEST_EXPONENT = 1023


@public
class Subsets(IndexedKernel):
    """K(A, B) = 2^n, where n is the size of A ∩ B: the number of subsets that the two share.

    An example is a set, or a list or tuple of its elements. The value overflows once more than
    1023 elements are shared. ``Normalized(Subsets())`` works on the exponent, and never does.

    Examples
    --------
    >>> from skcourse.kernels import Normalized, Subsets
    >>> Subsets()([{"a", "b", "c"}, {"b", "c"}, set()])
    array([[8., 4., 1.],
           [4., 4., 1.],
           [1., 1., 1.]])
    >>> Normalized(Subsets())([set(range(5000))], [set(range(5002))])
    array([[0.5]])
    """

    def prepare(self, X: Rows) -> Ragged:
        if is_table(X) and X.shape[1] > 1:
            raise ValueError(
                f"Subsets reads one set for each example, and X has {X.shape[1]} columns. For a "
                "table of 0s and 1s, use [set(np.flatnonzero(row)) for row in X]."
            )
        sets = each_example(X)
        for row, elements in enumerate(sets):
            if not isinstance(elements, Set | list | tuple | np.ndarray):
                raise BadExample(row, f"must be a set, list or tuple. Got {brief(elements)}.")
        starts = starts_of(map(len, sets))
        keys = symbol_keys(list(chain.from_iterable(sets)), starts)
        bags = count_keys(keys, owners_of(starts), len(sets))
        bags.details[:] = 1.0
        return bags

    def _add_block(self, A: Ragged, B: Ragged, out: Floats) -> None:
        add_products(A, B, out)
        if (shared := out.max(initial=0)) > _LARGEST_EXPONENT:
            raise ValueError(
                f"Two sets in X share {shared:.0f} elements, and Subsets overflows above "
                f"{_LARGEST_EXPONENT}. Use Normalized(Subsets()), which cannot overflow."
            )
        np.exp2(out, out=out)

    def _for_cosines(self) -> Kernel:
        return _SubsetCosines()


class _SubsetCosines(Subsets):
    def _add_block(self, A: Ragged, B: Ragged, out: Floats) -> None:
        add_products(A, B, out)
        out -= np.diff(A.starts)[:, None] / 2
        out -= np.diff(B.starts) / 2
        with np.errstate(under="ignore"):
            np.exp2(out, out=out)

    def diagonal(self, A: Ragged) -> Floats:
        return np.ones(len(A))
