"""Mercer kernels on vectors and on objects, and the operations that make new kernels from them."""

from skcourse.kernels._algebra import Constant, Normalized, Power, Product, Scaled, Sum
from skcourse.kernels._base import Kernel
from skcourse.kernels._columns import DirectSum, TensorProduct
from skcourse.kernels._convolution import Convolution, ZeroExtension
from skcourse.kernels._diagnose import Diagnosis, diagnose
from skcourse.kernels._fisher import Fisher
from skcourse.kernels._functional import Agreement, Mapped, Rescaled
from skcourse.kernels._graphs import WeisfeilerLehman
from skcourse.kernels._inner_product import Bilinear, Linear, Polynomial, Sigmoid
from skcourse.kernels._radial import RBF, InverseMultiquadric
from skcourse.kernels._sets import Subsets
from skcourse.kernels._strings import Spectrum, Subsequence
from skcourse.kernels._trees import SubsetTree

__all__ = [
    "RBF",
    "Agreement",
    "Bilinear",
    "Constant",
    "Convolution",
    "Diagnosis",
    "DirectSum",
    "Fisher",
    "InverseMultiquadric",
    "Kernel",
    "Linear",
    "Mapped",
    "Normalized",
    "Polynomial",
    "Power",
    "Product",
    "Rescaled",
    "Scaled",
    "Sigmoid",
    "Spectrum",
    "Subsequence",
    "SubsetTree",
    "Subsets",
    "Sum",
    "TensorProduct",
    "WeisfeilerLehman",
    "ZeroExtension",
    "diagnose",
]
