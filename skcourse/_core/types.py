"""Names for the array types in signatures, and the precision of their floats."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

EPS = float(np.finfo(np.float64).eps)

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

# A float64 array or CSR matrix. SciPy ships no types for the second.
Matrix: TypeAlias = Any

# One entry for each example, in any container that `take_rows` can cut.
Rows: TypeAlias = Any
