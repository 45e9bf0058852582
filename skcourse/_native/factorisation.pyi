import numpy as np
from numpy.typing import NDArray

def cholesky_in_place(matrix: NDArray[np.float64]) -> bool: ...
