from skcourse._utils.arrays import Floats, Indices, Matrix

class SparseRows:
    longest: int
    def __init__(self, X: Matrix) -> None: ...

def sparse_minkowski(queries: SparseRows, X: SparseRows, rows: Indices, p: float) -> Floats: ...
def sparse_estimates(
    queries: SparseRows, by_column: SparseRows, sizes: Floats, p: float, postings: Indices
) -> Floats: ...
