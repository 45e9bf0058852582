from collections.abc import Callable
from typing import Any

from skcourse._native.kernel_rows import KernelRows
from skcourse._utils.arrays import Floats

def take_steps(
    kernel: KernelRows,
    problem: Any,
    machines: slice,
    coef: Floats,
    residual: Floats,
    tol: float,
    shrinking: bool,
    budget: Any,
    poll: Callable[[], None],
) -> None: ...
def slopes(
    coef: Floats, residual: Floats, lower: Floats, upper: Floats, epsilon: float
) -> Floats: ...
def certificate(problem: Any, coef: Floats, residual: Floats, slack: Floats) -> Floats: ...
