"""Operations under which kernels are closed: each result is again positive semi-definite."""

import math
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from skcourse._core import parameters as rules
from skcourse._core.estimator import public
from skcourse._core.rows import count_rows, take_rows
from skcourse._core.types import Floats, Indices, Matrix, Rows
from skcourse.kernels._base import KERNEL, Kernel, Prepared, require_finite
from skcourse.kernels._inner_product import integer_power

_POSITIVE = rules.Rule(
    f"{rules.POSITIVE.description}, for the result to be positive semi-definite",
    rules.POSITIVE.accepts,
)


@dataclass(frozen=True)
class Paired:
    """Two preparations of the same examples, which are cut together."""

    first: Prepared
    second: Prepared

    def __len__(self) -> int:
        return count_rows(self.first)

    def __getitem__(self, rows: Indices | slice) -> "Paired":
        return Paired(take_rows(self.first, rows), take_rows(self.second, rows))


@dataclass(frozen=True)
class Bundle:
    """Any number of preparations of the same examples."""

    parts: tuple[Prepared, ...]

    def __len__(self) -> int:
        return count_rows(self.parts[0])

    def __getitem__(self, rows: Indices | slice) -> "Bundle":
        return Bundle(tuple(take_rows(part, rows) for part in self.parts))


class Composite(Kernel):
    """A kernel built from the kernels among its parameters."""

    # Whether rescaling the feature vectors of a part leaves the cosines of the whole as they are.
    _keeps_cosines: ClassVar[bool] = False
    # Whether `block` needs no more memory than one further array of the size of its result.
    _passes_whole: ClassVar[bool] = False

    def _parts(self) -> list[Kernel]:
        return [part for name in self._rules if isinstance(part := getattr(self, name), Kernel)]

    @property
    def requires_vector_input(self) -> bool:
        return any(part.requires_vector_input for part in self._parts())

    @property
    def is_cheap(self) -> bool:
        return all(part.is_cheap for part in self._parts())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for part in self._parts():
            part._check_parameters()

    def gram(self, A: Prepared, B: Prepared) -> Floats:
        if self.is_cheap or not self._passes_whole:
            return super().gram(A, B)
        # A costly part builds its index once, and uses symmetry, only if it sees the whole job.
        with np.errstate(over="ignore", invalid="ignore"):
            return require_finite(self.block(A, B))

    def _for_cosines(self) -> Kernel:
        return self._with_tamed_parts() if self._keeps_cosines else self

    def _with_tamed_parts(self) -> Kernel:
        twin = copy(self)
        for name in self._rules:
            if isinstance(part := getattr(self, name), Kernel):
                setattr(twin, name, part._for_cosines())
        return twin


class _Binary(Composite):
    _rules: ClassVar[dict[str, Any]] = {"k1": KERNEL, "k2": KERNEL}
    _combine: ClassVar[np.ufunc]
    _passes_whole = True

    def __init__(self, k1: Kernel, k2: Kernel) -> None:
        self.k1 = k1
        self.k2 = k2

    def prepare(self, X: Rows) -> Paired:
        return Paired(self.k1.prepare(X), self.k2.prepare(X))

    def block(self, A: Paired, B: Paired) -> Floats:
        values = self.k1.gram(A.first, B.first)
        return self._combine(values, self.k2.gram(A.second, B.second), out=values)

    def diagonal(self, A: Paired) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self._combine(self.k1.diagonal(A.first), self.k2.diagonal(A.second))


@public
class Sum(_Binary):
    """K(x, z) = k1(x, z) + k2(x, z), also written ``k1 + k2``.

    Parameters
    ----------
    k1, k2 : Kernel
        The terms.

    Examples
    --------
    >>> from skcourse.kernels import RBF, Linear
    >>> (Linear() + RBF()).set_params(k2__gamma=2)
    Sum(k1=Linear(), k2=RBF(gamma=2))
    """

    _combine = np.add

    def weighted_sum(self, A: Paired, B: Paired, weights: Floats) -> Floats:
        first = self.k1.weighted_sum(A.first, B.first, weights)
        return first + self.k2.weighted_sum(A.second, B.second, weights)


@public
class Product(_Binary):
    """K(x, z) = k1(x, z) · k2(x, z), also written ``k1 * k2``.

    Parameters
    ----------
    k1, k2 : Kernel
        The factors.

    Examples
    --------
    >>> from skcourse.kernels import Linear
    >>> (Linear() * Linear())([[2]], [[3]])
    array([[36.]])
    """

    _combine = np.multiply
    _keeps_cosines = True


@public
class Constant(Composite):
    """K(x, z) = value, for examples of any kind. ``kernel + value`` adds one.

    Parameters
    ----------
    value : float, default=1.0
        A number > 0.

    Examples
    --------
    >>> from skcourse.kernels import Linear
    >>> Linear() + 2
    Sum(k1=Linear(), k2=Constant(value=2))
    """

    _rules: ClassVar[dict[str, Any]] = {"value": _POSITIVE}

    def __init__(self, value: float = 1.0) -> None:
        self.value = value

    def block(self, A: Prepared, B: Prepared) -> Floats:
        return np.full((count_rows(A), count_rows(B)), float(self.value))


@public
class Scaled(Composite):
    """K(x, z) = factor · kernel(x, z), also written ``factor * kernel``.

    Parameters
    ----------
    kernel : Kernel
        The kernel to scale.
    factor : float, default=1.0
        A number > 0.

    Examples
    --------
    >>> from skcourse.kernels import RBF
    >>> 3 * RBF()
    Scaled(factor=3, kernel=RBF())
    """

    _rules: ClassVar[dict[str, Any]] = {"kernel": KERNEL, "factor": _POSITIVE}
    _keeps_cosines = _passes_whole = True

    def __init__(self, kernel: Kernel, factor: float = 1.0) -> None:
        self.kernel = kernel
        self.factor = factor

    def prepare(self, X: Rows) -> Prepared:
        return self.kernel.prepare(X)

    def block(self, A: Prepared, B: Prepared) -> Floats:
        return self.factor * self.kernel.gram(A, B)

    def weighted_sum(self, A: Prepared, B: Prepared, weights: Floats) -> Floats:
        return self.factor * self.kernel.weighted_sum(A, B, weights)

    def diagonal(self, A: Prepared) -> Floats:
        return self.factor * self.kernel.diagonal(A)

    def features(self, A: Prepared) -> Matrix | None:
        features = self.kernel.features(A)
        return None if features is None else math.sqrt(self.factor) * features


@public
class Power(Composite):
    """K(x, z) = kernel(x, z)^exponent, also written ``kernel ** exponent``.

    Parameters
    ----------
    kernel : Kernel
        The base.
    exponent : int, default=2
        An integer ≥ 0.

    Examples
    --------
    >>> from skcourse.kernels import Linear
    >>> ((Linear() + 1) ** 2)([[2]], [[3]])
    array([[49.]])
    """

    _rules: ClassVar[dict[str, Any]] = {
        "kernel": KERNEL,
        "exponent": rules.Rule(
            "an integer ≥ 0, for the result to be positive semi-definite", rules.integer(0).accepts
        ),
    }
    _keeps_cosines = True

    def __init__(self, kernel: Kernel, exponent: int = 2) -> None:
        self.kernel = kernel
        self.exponent = exponent

    def prepare(self, X: Rows) -> Prepared:
        return self.kernel.prepare(X)

    def block(self, A: Prepared, B: Prepared) -> Floats:
        return integer_power(self.kernel.gram(A, B), self.exponent)

    def diagonal(self, A: Prepared) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return integer_power(self.kernel.diagonal(A), self.exponent)


class Weighted(Composite):
    """f(x) · kernel(x, z) · f(z). `prepare` pairs each prepared example with its f."""

    kernel: Kernel

    @property
    def _inner(self) -> Kernel:
        return self.kernel

    def block(self, A: Paired, B: Paired) -> Floats:
        values = self._inner.gram(A.first, B.first)
        with np.errstate(over="ignore", invalid="ignore"):
            values *= A.second[:, None]
            values *= B.second
        return values

    gram = block

    def weighted_sum(self, A: Paired, B: Paired, weights: Floats) -> Floats:
        sums = self._inner.weighted_sum(A.first, B.first, (weights.T * B.second).T)
        return (sums.T * A.second).T


@public
class Normalized(Weighted):
    """K(x, z) = kernel(x, z) / √(kernel(x, x) · kernel(z, z)), the cosine in feature space.

    An example with no features, one with kernel(x, x) = 0, has similarity 0 to every example,
    itself included.

    Parameters
    ----------
    kernel : Kernel
        The kernel to normalise.

    Examples
    --------
    >>> from skcourse.kernels import Linear, Normalized
    >>> Normalized(Linear())([[3, 4], [0, 0]], [[10, 0]])
    array([[0.6],
           [0. ]])
    """

    _rules: ClassVar[dict[str, Any]] = {"kernel": KERNEL}

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    @property
    def _inner(self) -> Kernel:
        return self.kernel._for_cosines()

    def prepare(self, X: Rows) -> Paired:
        prepared = self._inner.prepare(X)
        squares = require_finite(self._inner.diagonal(prepared))
        if (squares < 0).any():
            raise ValueError(
                f"Normalized needs K(x, x) ≥ 0, and {self.kernel!r} gives {squares.min():.3g}: "
                "it is not positive semi-definite."
            )
        inverse_norms = np.zeros(len(squares))
        np.divide(1.0, np.sqrt(squares), out=inverse_norms, where=squares > 0)
        return Paired(prepared, inverse_norms)

    def diagonal(self, A: Paired) -> Floats:
        return (A.second > 0).astype(np.float64)
