"""Kernels that are functions of the Euclidean distance."""

from typing import Any, ClassVar

import numpy as np

from skcourse._core import parameters as rules
from skcourse._core.estimator import public
from skcourse._core.pairwise import gaussian, gaussian_block, scaled_squared_distances
from skcourse._core.types import Floats, Matrix
from skcourse._native.kernel_sums import Formula
from skcourse.kernels._base import Kernel, require_same_width
from skcourse.kernels._inner_product import GAMMA, gamma_for


@public
class RBF(Kernel):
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

    _rules: ClassVar[dict[str, Any]] = {"gamma": GAMMA}
    is_cheap = True

    def __init__(self, gamma: float | None = None) -> None:
        self.gamma = gamma

    def block(self, A: Matrix, B: Matrix) -> Floats:
        require_same_width(A, B)
        return gaussian_block(A, B, gamma_for(self.gamma, A))

    def _native_formula(self, A: Matrix, B: Matrix) -> Formula | None:
        require_same_width(A, B)
        return gaussian(gamma_for(self.gamma, A)) if type(self).block is RBF.block else None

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

    _rules: ClassVar[dict[str, Any]] = {"c": rules.POSITIVE}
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
