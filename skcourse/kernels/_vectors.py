"""Kernels on vectors: functions of an inner product, or of the Euclidean distance."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skcourse._native import kernel_sums as native
from skcourse._native.kernel_sums import Formula, Shape
from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Matrix, as_float64, to_dense
from skcourse._utils.pairwise import inner_products, sparse_distances, squared_norms, used_columns
from skcourse._utils.threads import map_blocks
from skcourse._utils.validation import require_finite
from skcourse.exceptions import InvalidParameterError
from skcourse.kernels._base import Kernel, integer_power

GAMMA = constraints.POSITIVE | constraints.NONE

_TILE = 160  # rows; fewer do not repay packing the other side


def gamma_for(gamma: float | None, X: Matrix) -> float:
    return 1.0 / X.shape[1] if gamma is None else float(gamma)


def require_same_width(A: Matrix, B: Matrix) -> None:
    """Vectors that a function made have not been compared in length before they meet."""
    if A.shape[1] != B.shape[1]:
        raise ValueError(
            f"The kernel got vectors of {A.shape[1]} and of {B.shape[1]} columns. They must match."
        )


def _map_rows(work: Callable[[slice], Any], X: Matrix, Z: Floats) -> list[Any]:
    return map_blocks(work, X.shape[0], len(Z) * (2 + Z.shape[1] / 16), at_least=_TILE)


def formula_block(formula: Formula, X: Matrix, Z: Floats) -> Floats:
    """K(x, z) for each pair, by the native tiles. Of a Gram matrix, only half is computed."""
    out, is_gram, Z = np.empty((X.shape[0], len(Z))), X is Z, as_float64(Z)

    def fill(part: slice) -> None:
        if is_gram:
            native.kernel_gram(formula, Z, part, out)
        else:
            native.kernel_block(formula, as_float64(X[part]), Z, out[part])

    _map_rows(fill, X, Z)
    return out


def grouped_sums(
    formula: Formula, X: Matrix, Z: Floats, weights: Floats, bounds: Indices
) -> Floats:
    """Σ_j weights_j K(x, z_j) over each run of `Z` between two `bounds`: by run, column and x."""
    if not X.shape[1] == Z.shape[1] > 0 or not len(weights) == len(Z) == bounds[-1]:
        raise ValueError(f"Shapes {X.shape}, {Z.shape} and {weights.shape} do not match.")
    Z = as_float64(Z)

    def add(part: slice) -> Floats:
        return native.kernel_sums(formula, as_float64(X[part]), Z, weights, bounds)

    return np.concatenate(_map_rows(add, X, Z) or [add(slice(0))], axis=2)


def scaled_squared_distances(X: Matrix, Z: Matrix, scale: float) -> Floats:
    """scale · ‖x − z‖² for each pair, to about 1e-12 absolute or relative, at any origin."""
    if sparse.issparse(Z):
        return sparse_distances(X, Z, scale)
    return formula_block(Formula(Shape.DISTANCE, scale), X, Z)


class _FormulaKernel(Kernel):
    """On dense rows the native loops know its formula, and take the place of `block`."""

    is_cheap = True

    def prepare(self, X: Matrix) -> Matrix:
        return as_float64(X) if isinstance(X, np.ndarray) else X

    def features(self, A: Matrix) -> Matrix | None:
        return A if isinstance(self, Linear) else None

    def gram(self, A: Matrix, B: Matrix) -> Floats:
        if not (formula := self._native_formula(A, B)):
            return super().gram(A, B)
        values = formula_block(formula, A, B)
        return values if formula.shape == Shape.GAUSSIAN else require_finite(values)

    def weighted_sum(self, A: Matrix, B: Matrix, weights: Floats) -> Floats:
        if not (formula := self._native_formula(A, B)):
            return super().weighted_sum(A, B, weights)
        columns = as_float64(weights[:, None] if weights.ndim == 1 else weights)
        (sums,) = grouped_sums(formula, A, B, columns, np.array([0, len(columns)]))
        return require_finite(sums[0] if weights.ndim == 1 else as_float64(sums.T))


class _InnerProductKernel(_FormulaKernel):
    @abstractmethod
    def _profile(self, products: Floats, X: Matrix) -> Floats:
        """Turn inner products into kernel values. It may overwrite them."""

    def block(self, A: Matrix, B: Matrix) -> Floats:
        require_same_width(A, B)
        return self._profile(inner_products(A, B), A)

    def diagonal(self, A: Matrix) -> Floats:
        with np.errstate(over="ignore"):
            return self._profile(squared_norms(A), A)

    def _is_plain_on(self, A: Matrix, B: Matrix) -> bool:
        """Whether the rows are dense, and no subclass has changed what `block` computes."""
        require_same_width(A, B)
        are_dense = isinstance(A, np.ndarray) and isinstance(B, np.ndarray)
        return are_dense and type(self).block is _InnerProductKernel.block


@public
class Linear(_InnerProductKernel):
    """K(x, z) = ⟨x, z⟩.

    Examples
    --------
    >>> from skcourse.kernels import Linear
    >>> Linear()([[1, 2]], [[3, 4]])
    array([[11.]])
    """

    def _profile(self, products: Floats, X: Matrix) -> Floats:
        return products

    def _native_formula(self, A: Matrix, B: Matrix) -> Formula | None:
        return Formula(Shape.POLYNOMIAL, 1.0) if self._is_plain_on(A, B) else None

    def weighted_sum(self, A: Matrix, B: Matrix, weights: Floats) -> Floats:
        require_same_width(A, B)
        A, B = used_columns(A, B) if sparse.issparse(A) and sparse.issparse(B) else (A, B)
        return A @ (B.T @ weights)


@public
class Bilinear(Linear):
    """K(x, z) = xᵀBz.

    Parameters
    ----------
    matrix : array-like of shape (n_features, n_features)
        The matrix B. It must be symmetric and positive semi-definite.

    Examples
    --------
    >>> from skcourse.kernels import Bilinear
    >>> Bilinear([[4, 0], [0, 1]])([[1, 2]], [[3, 4]])
    array([[20.]])
    """

    def __init__(self, matrix: ArrayLike) -> None:
        self.matrix = matrix

    def prepare(self, X: Matrix) -> Floats:
        root = self._root()
        if len(root) != X.shape[1]:
            raise ValueError(
                f"The matrix of Bilinear is {len(root)} × {len(root)}, "
                f"and X has {X.shape[1]} columns."
            )
        return X @ root

    def _check_parameters(self) -> None:
        self._root()

    def _root(self) -> Floats:
        """An R with RRᵀ = B, so that φ(x) = Rᵀx."""
        try:
            matrix = np.asarray(to_dense(self.matrix), dtype=np.float64)
        except (TypeError, ValueError):
            raise _bad_matrix("an array of numbers") from None
        if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or not np.isfinite(matrix).all():
            raise _bad_matrix("square and finite")
        # With a unit diagonal, columns in very different units keep their small eigenvalues.
        units = np.sqrt(np.abs(matrix.diagonal()))
        units[units == 0] = units.max(initial=0.0) or 1.0
        balanced = matrix / np.outer(units, units)
        if not np.allclose(balanced, balanced.T, rtol=0, atol=1e-8):
            raise _bad_matrix("symmetric")
        eigenvalues, eigenvectors = np.linalg.eigh(balanced)
        if eigenvalues.min(initial=0.0) < -1e-8:
            raise _bad_matrix("positive semi-definite, and it has a negative eigenvalue")
        return units[:, None] * eigenvectors * np.sqrt(eigenvalues.clip(min=0))


def _bad_matrix(requirement: str) -> InvalidParameterError:
    return InvalidParameterError(f"The 'matrix' parameter of Bilinear must be {requirement}.")


@public
class Polynomial(_InnerProductKernel):
    """K(x, z) = (gamma · ⟨x, z⟩ + coef0)^degree.

    Parameters
    ----------
    degree : int, default=3
        An integer ≥ 0.
    gamma : float, optional
        A number > 0. By default, 1 / n_features.
    coef0 : float, default=1
        A number ≥ 0. A negative one would not give a positive semi-definite kernel.

    Examples
    --------
    >>> from skcourse.kernels import Polynomial
    >>> Polynomial(degree=2, gamma=1, coef0=0)([[1, 2]], [[3, 4]])
    array([[121.]])
    """

    _constraints: ClassVar = {
        "degree": constraints.integer(0),
        "gamma": GAMMA,
        "coef0": constraints.NON_NEGATIVE,
    }

    def __init__(self, degree: int = 3, gamma: float | None = None, coef0: float = 1) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    def _profile(self, products: Floats, X: Matrix) -> Floats:
        products *= gamma_for(self.gamma, X)
        products += self.coef0
        return integer_power(products, self.degree)

    def _native_formula(self, A: Matrix, B: Matrix) -> Formula | None:
        if not self._is_plain_on(A, B):
            return None
        return Formula(Shape.POLYNOMIAL, gamma_for(self.gamma, A), self.coef0, self.degree)


@public
class Sigmoid(_InnerProductKernel):
    """K(x, z) = tanh(gamma · ⟨x, z⟩ + coef0).

    This function is not positive semi-definite, so an SVM that uses it finds a local optimum.

    Parameters
    ----------
    gamma : float, optional
        A number > 0. By default, 1 / n_features.
    coef0 : float, default=1
        Any finite number.

    Examples
    --------
    >>> from skcourse.kernels import Sigmoid
    >>> Sigmoid(gamma=1, coef0=-11)([[1, 2]], [[3, 4]])
    array([[0.]])
    """

    _constraints: ClassVar = {"gamma": GAMMA, "coef0": constraints.FINITE}

    def __init__(self, gamma: float | None = None, coef0: float = 1) -> None:
        self.gamma = gamma
        self.coef0 = coef0

    def _profile(self, products: Floats, X: Matrix) -> Floats:
        products *= gamma_for(self.gamma, X)
        products += self.coef0
        return np.tanh(products, out=products)

    def _native_formula(self, A: Matrix, B: Matrix) -> Formula | None:
        if not self._is_plain_on(A, B):
            return None
        return Formula(Shape.SIGMOID, gamma_for(self.gamma, A), self.coef0)


@public
class RBF(_FormulaKernel):
    """K(x, z) = exp(−gamma · ‖x − z‖²), the Gaussian kernel.

    Parameters
    ----------
    gamma : float, optional
        A number > 0. By default, 1 / n_features.

    Examples
    --------
    >>> from skcourse.kernels import RBF
    >>> RBF(gamma=0.5)([[0], [2]]).round(4)
    array([[1.    , 0.1353],
           [0.1353, 1.    ]])
    """

    _constraints: ClassVar = {"gamma": GAMMA}

    def __init__(self, gamma: float | None = None) -> None:
        self.gamma = gamma

    def block(self, A: Matrix, B: Matrix) -> Floats:
        require_same_width(A, B)
        exponents = scaled_squared_distances(A, B, -gamma_for(self.gamma, A))
        return np.exp(exponents, out=exponents)

    def _native_formula(self, A: Matrix, B: Matrix) -> Formula | None:
        require_same_width(A, B)
        if sparse.issparse(B) or type(self).block is not RBF.block:
            return None
        return Formula(Shape.GAUSSIAN, -gamma_for(self.gamma, A) / math.log(2))

    def diagonal(self, A: Matrix) -> Floats:
        return np.ones(A.shape[0])


@public
class InverseMultiquadric(Kernel):
    """K(x, z) = 1 / √(‖x − z‖² + c²).

    Parameters
    ----------
    c : float, default=1.0
        A length > 0, in the units of X.

    Examples
    --------
    >>> from skcourse.kernels import InverseMultiquadric
    >>> InverseMultiquadric(c=3)([[0]], [[4]])
    array([[0.2]])
    """

    _constraints: ClassVar = {"c": constraints.POSITIVE}
    is_cheap = True

    def __init__(self, c: float = 1.0) -> None:
        self.c = c

    def block(self, A: Matrix, B: Matrix) -> Floats:
        require_same_width(A, B)
        values = scaled_squared_distances(A, B, float(self.c) ** -2)
        values += 1.0
        return np.divide(1.0 / self.c, np.sqrt(values, out=values), out=values)

    def diagonal(self, A: Matrix) -> Floats:
        return np.full(A.shape[0], 1.0 / self.c)
