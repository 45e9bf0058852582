"""The kernel interface, and the operators under which kernels are closed.

A new kernel defines `block`, and inherits the rest.
"""

import math
from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, NoReturn, TypeAlias

import numpy as np

from skcourse._native.kernel_sums import Formula
from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import (
    Floats,
    Indices,
    Matrix,
    Rows,
    count_rows,
    dense_if_cheaper,
    slices,
    take_rows,
)
from skcourse._utils.base import Estimator
from skcourse._utils.constraints import instance_of
from skcourse._utils.threads import checkpoint, map_blocks, thread_budget
from skcourse._utils.validation import (
    check_objects,
    check_vectors,
    require_finite,
)
from skcourse.exceptions import InvalidParameterError

# What `Kernel.prepare` returns: anything with a length that slices and index arrays can cut.
Prepared: TypeAlias = Any

_TILE_COLUMNS = 1024
_DIAGONAL_TILE = 16

_POSITIVE = constraints.Constraint(
    f"{constraints.POSITIVE.description}, for the result to be positive semi-definite",
    constraints.POSITIVE.accepts,
)


@public
class Kernel(Estimator, metaclass=ABCMeta):
    """A similarity K(x, z) = ⟨φ(x), φ(z)⟩.

    Call a kernel for its Gram matrix, and combine kernels with ``+``, ``*``, positive scalars and
    integer powers. Constructor arguments are searchable, as in ``svc__kernel__gamma``.

    A subclass defines `block`. One that reads texts, trees or graphs also sets
    `requires_vector_input` to False, and does its parsing and indexing in `prepare`, which an
    estimator calls once for each fit. Several threads may call `block` at the same time.

    Attributes
    ----------
    requires_vector_input : bool
        Whether examples are rows of numbers. If not, they reach `prepare` unchecked.
    is_cheap : bool
        Whether computing a value again costs about as little as storing it. Estimators keep the
        Gram matrix of any other kernel, where it fits.

    Examples
    --------
    >>> from skcourse.kernels import Kernel
    >>> class SharedLetters(Kernel):
    ...     requires_vector_input = False
    ...     def block(self, A, B):
    ...         return [[len(set(a) & set(b)) for b in B] for a in A]
    >>> (2 * SharedLetters())(["cat", "cart"])
    array([[6., 6.],
           [6., 8.]])
    """

    # Makes ``np.float64(2) * kernel`` come to `__rmul__`.
    __array_ufunc__ = None

    # Each is a bool, or a property that works it out from the kernel's parts.
    requires_vector_input: Any = True
    is_cheap: Any = False

    def __call__(self, X: Any, Y: Any = None) -> Floats:
        """Return the Gram block K[i, j] = K(X[i], Y[j]). Without `Y`, that of `X` with itself."""
        self._check_parameters()
        X = self._check_input(X)
        Z = X if Y is None else self._check_input(Y)
        if self.requires_vector_input and X.shape[1] != Z.shape[1]:
            raise ValueError(f"X has {X.shape[1]} columns and Y has {Z.shape[1]}. They must match.")
        with thread_budget():
            A = self.prepare(X)
            values = self.gram(A, A if Y is None else self.prepare(Z))
            if Y is None and self.is_cheap:
                np.fill_diagonal(values, self.diagonal(A))  # exact, where the tiles round
        return require_finite(values)

    def diag(self, X: Any) -> Floats:
        """Return K(x, x) for each example, without the rest of the Gram matrix."""
        self._check_parameters()
        with thread_budget():
            return require_finite(self.diagonal(self.prepare(self._check_input(X))))

    def prepare(self, X: Rows) -> Prepared:
        """Do the work that concerns one example at a time. The other hooks take the result."""
        return X

    @abstractmethod
    def block(self, A: Prepared, B: Prepared) -> Floats:
        """Return the kernel's values for all pairs of prepared examples, in a new array."""

    def gram(self, A: Prepared, B: Prepared) -> Floats:
        """Return `block` for any number of examples, by tiles and on several threads."""
        out = np.empty((count_rows(A), count_rows(B)))

        def fill(rows: slice) -> None:
            for columns in slices(out.shape[1], _TILE_COLUMNS):
                out[rows, columns] = self._tile(A, rows, B, columns)

        _map_rows(fill, *out.shape)
        return out

    def weighted_sum(self, A: Prepared, B: Prepared, weights: Floats) -> Floats:
        """Return ``gram(A, B) @ weights``, without ever holding that Gram matrix."""
        out = np.zeros((count_rows(A), *weights.shape[1:]))

        def add(rows: slice) -> None:
            for columns in slices(len(weights), _TILE_COLUMNS):
                out[rows] += self._tile(A, rows, B, columns) @ weights[columns]

        _map_rows(add, len(out), len(weights))
        return out

    def diagonal(self, A: Prepared) -> Floats:
        """Return K(a, a) for each prepared example."""
        tiles = slices(count_rows(A), _DIAGONAL_TILE)
        return np.concatenate([self._tile(A, rows, A, rows).diagonal() for rows in tiles])

    def features(self, A: Prepared) -> Matrix | None:
        """Return φ(a) for each prepared example if φ is linear in it, and None otherwise."""
        return None

    def _native_formula(self, A: Prepared, B: Prepared) -> Formula | None:
        """What `block` computes for these examples, if the native loops know it."""
        return None

    def _for_cosines(self) -> "Kernel":
        """A kernel that normalises to the same values as this one, and may overflow less."""
        return self

    def _tile(self, A: Prepared, rows: slice, B: Prepared, columns: slice) -> Floats:
        checkpoint()
        with np.errstate(over="ignore", invalid="ignore"):  # `require_finite` explains these
            block = self.block(take_rows(A, rows), take_rows(B, columns))
        tile = np.asarray(block, dtype=np.float64)
        expected = (rows.stop - rows.start, columns.stop - columns.start)
        if tile.shape != expected:
            raise ValueError(
                f"The kernel returned shape {tile.shape} for {expected[0]} and {expected[1]} "
                "examples. It must return one value for each pair."
            )
        return require_finite(tile)

    def _check_input(self, X: Any) -> Rows:
        return (
            dense_if_cheaper(check_vectors(X)) if self.requires_vector_input else check_objects(X)
        )

    # The results of these operators are kernels themselves, so their module imports this one.

    def __add__(self, other: "Kernel | float") -> "Kernel":

        if isinstance(other, Kernel):
            return Sum(self, other)
        if not isinstance(other, Real):
            return NotImplemented
        return self if other == 0 else Sum(self, _checked(Constant(other)))

    def __mul__(self, other: "Kernel | float") -> "Kernel":

        if isinstance(other, Kernel):
            return Product(self, other)
        return _checked(Scaled(self, other)) if isinstance(other, Real) else NotImplemented

    def __truediv__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            self.__rtruediv__(other)
        return self * (1 / other) if isinstance(other, Real) else NotImplemented

    def __rtruediv__(self, other: object) -> NoReturn:
        raise InvalidParameterError(
            "A quotient with a kernel below the line is not a kernel: it need not be positive "
            "semi-definite. To divide by the lengths of the feature vectors, use Normalized."
        )

    def __pow__(self, exponent: int) -> "Kernel":

        return _checked(Power(self, exponent))

    def __neg__(self) -> NoReturn:
        raise InvalidParameterError(
            "Negatives and differences of kernels are not kernels: they need not be positive "
            "semi-definite."
        )

    def __sub__(self, other: object) -> NoReturn:
        self.__neg__()

    __radd__, __rmul__, __rsub__ = __add__, __mul__, __sub__


KERNEL = instance_of(Kernel, "a skcourse.kernels.Kernel")


def _map_rows(work: Callable[[slice], None], n_rows: int, n_columns: int) -> None:
    """A pair may cost far more than is guessed here, so each tile listens for Ctrl-C."""
    map_blocks(work, n_rows, 2 * n_columns, width=min(n_columns, _TILE_COLUMNS), at_least=160)


def _checked(kernel: Kernel) -> Kernel:
    kernel._check_parameters()
    return kernel


@dataclass(frozen=True)
class Paired:
    """Two preparations of the same examples, which are cut together."""

    first: Prepared
    second: Prepared

    def __len__(self) -> int:
        return count_rows(self.first)

    def __getitem__(self, rows: Indices | slice) -> "Paired":
        return Paired(take_rows(self.first, rows), take_rows(self.second, rows))


class Composite(Kernel):
    """A kernel built from the kernels among its parameters."""

    # Whether rescaling the feature vectors of a part leaves the cosines of the whole as they are.
    _keeps_cosines: ClassVar[bool] = False
    # Whether `block` needs no more memory than one further array of the size of its result.
    _passes_whole: ClassVar[bool] = False

    def _parts(self) -> list[Kernel]:
        return [
            part for name in self._constraints if isinstance(part := getattr(self, name), Kernel)
        ]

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
        return self._with_parts_for_cosines() if self._keeps_cosines else self

    def _with_parts_for_cosines(self) -> Kernel:
        twin = copy(self)
        for name in self._constraints:
            if isinstance(part := getattr(self, name), Kernel):
                setattr(twin, name, part._for_cosines())
        return twin


class _Binary(Composite):
    _constraints: ClassVar = {"k1": KERNEL, "k2": KERNEL}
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

    _constraints: ClassVar = {"value": _POSITIVE}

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

    _constraints: ClassVar = {"kernel": KERNEL, "factor": _POSITIVE}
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

    _constraints: ClassVar = {
        "kernel": KERNEL,
        "exponent": constraints.Constraint(
            "an integer ≥ 0, for the result to be positive semi-definite",
            constraints.integer(0).accepts,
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


def integer_power(values: Floats, exponent: int) -> Floats:
    """Repeated squaring, which is many times faster than NumPy's general power."""
    if exponent <= 1:
        return values if exponent else np.ones_like(values)
    result = integer_power(values * values, exponent // 2)
    return np.multiply(result, values, out=result) if exponent % 2 else result
