"""The kernel interface. A new kernel defines `block`, and inherits the rest."""

from abc import ABCMeta, abstractmethod
from numbers import Real
from typing import Any, NoReturn, TypeAlias

import numpy as np

from skcourse._core.estimator import Component, public
from skcourse._core.inputs import check_objects, check_vectors
from skcourse._core.pairwise import for_stripes, kernel_block, kernel_sums
from skcourse._core.parameters import instance_of
from skcourse._core.rows import count_rows, dense_if_cheaper, take_rows
from skcourse._core.threads import checkpoint, slices, thread_budget
from skcourse._core.types import Floats, Matrix, Rows
from skcourse._native.kernel_sums import Formula, Shape
from skcourse.exceptions import InvalidParameterError

# What `Kernel.prepare` returns: anything with a length that slices and index arrays can cut.
Prepared: TypeAlias = Any

_TILE_COLUMNS = 1024
_DIAGONAL_TILE = 16


@public
class Kernel(Component, metaclass=ABCMeta):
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

    @property
    def requires_vector_input(self) -> bool:
        return True

    @property
    def is_cheap(self) -> bool:
        return False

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
        if formula := self._native_formula(A, B):
            values = kernel_block(formula, A, B)
            return values if formula.shape == Shape.GAUSSIAN else require_finite(values)
        out = np.empty((count_rows(A), count_rows(B)))

        def fill(rows: slice) -> None:
            for columns in slices(out.shape[1], _TILE_COLUMNS):
                out[rows, columns] = self._tile(A, rows, B, columns)

        for_stripes(*out.shape, fill)
        return out

    def weighted_sum(self, A: Prepared, B: Prepared, weights: Floats) -> Floats:
        """Return ``gram(A, B) @ weights``, without ever holding that Gram matrix."""
        if formula := self._native_formula(A, B):
            return require_finite(kernel_sums(formula, A, B, weights))
        out = np.zeros((count_rows(A), *weights.shape[1:]))

        def add(rows: slice) -> None:
            for columns in slices(len(weights), _TILE_COLUMNS):
                out[rows] += self._tile(A, rows, B, columns) @ weights[columns]

        for_stripes(len(out), len(weights), add)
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
        from skcourse.kernels._algebra import Constant, Sum

        if isinstance(other, Kernel):
            return Sum(self, other)
        if not isinstance(other, Real):
            return NotImplemented
        return self if other == 0 else Sum(self, _checked(Constant(other)))

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        from skcourse.kernels._algebra import Product, Scaled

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
        from skcourse.kernels._algebra import Power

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


def require_finite(values: Floats) -> Floats:
    """Pass on kernel values, or sums of them, unless one is NaN or infinite."""
    if not np.isfinite(values).all():
        raise ValueError(
            "The kernel gave NaN or infinity. If it overflowed, scale X (for example with "
            "sklearn.preprocessing.StandardScaler), or lower gamma or degree, or the decay of a "
            "kernel on strings or trees."
        )
    return values


def require_same_width(A: Matrix, B: Matrix) -> None:
    """Vectors that a function made have not been compared in length before they meet."""
    if A.shape[1] != B.shape[1]:
        raise ValueError(
            f"The kernel got vectors of {A.shape[1]} and of {B.shape[1]} columns. They must match."
        )


def _checked(kernel: Kernel) -> Kernel:
    kernel._check_parameters()
    return kernel
