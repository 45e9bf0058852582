"""`KernelPCA`, in the place where scikit-learn has it."""

from skcourse._compat.aliases import with_sklearn_names
from skcourse.kernel_methods import KernelPCA

__all__ = ["KernelPCA"]
__getattr__ = with_sklearn_names(__name__)
