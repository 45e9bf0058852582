from collections.abc import Callable

from skcourse._native.kernel_sums import Formula
from skcourse._utils.arrays import Floats, Indices

class KernelRows: ...

class GramRows(KernelRows):
    def __init__(self, gram: Floats, positions: Indices) -> None: ...

class FormulaRows(KernelRows):
    def __init__(self, formula: Formula, X: Floats, diagonals: Floats) -> None: ...

class Budget:
    steps: int
    max_steps: int
    work: float
    max_work: float
    def __init__(self, poll: Callable[[], None], max_steps: int, max_work: float = ...) -> None: ...
    def is_spent(self) -> bool: ...

def solve_block(
    kernel: KernelRows,
    coef: Floats,
    residual: Floats,
    lower: Floats,
    upper: Floats,
    epsilon: float,
    unit: float,
    tol: float,
    shrinking: bool,
    budget: Budget,
) -> None: ...
def solve_pairs(
    kernel: KernelRows,
    bounds: Indices,
    pairs: Indices,
    cost: Floats,
    first_label: float,
    coef: Floats,
    residual: Floats,
    slack: Floats,
    tol: float,
    shrinking: bool,
    budget: Budget,
    max_work: Floats,
) -> Floats: ...
def slopes(
    coef: Floats, residual: Floats, lower: Floats, upper: Floats, epsilon: float
) -> Floats: ...
def certificate(
    coef: Floats,
    residual: Floats,
    target: Floats,
    lower: Floats,
    upper: Floats,
    epsilon: float,
    slack: Floats,
) -> list[float]: ...
