from skcourse._native.kernel_sums import Formula
from skcourse._utils.arrays import Floats, Indices

class KernelRows: ...

class GramRows(KernelRows):
    def __init__(self, gram: Floats, positions: Indices) -> None: ...

class FormulaRows(KernelRows):
    def __init__(self, formula: Formula, X: Floats, diagonals: Floats) -> None: ...
