"""Mercer kernels, and the operations that make new kernels from them."""

from skcourse.kernels._algebra import Constant, Normalized, Power, Product, Scaled, Sum
from skcourse.kernels._base import Kernel
from skcourse.kernels._inner_product import Bilinear, Linear, Polynomial, Sigmoid
from skcourse.kernels._radial import RBF, InverseMultiquadric

__all__ = [
    "RBF",
    "Bilinear",
    "Constant",
    "InverseMultiquadric",
    "Kernel",
    "Linear",
    "Normalized",
    "Polynomial",
    "Power",
    "Product",
    "Scaled",
    "Sigmoid",
    "Sum",
]
