"""A maximum and a minimum that the compiler can vectorise.

A loop that keeps a running `max` of floats stays scalar whatever its fastmath flags are. LLVM
recognises the pattern only in its own instruction, marked as free of NaN.
"""

from typing import Any

from llvmlite import ir
from numba import float64
from numba.extending import intrinsic

from skcourse._core.compile import FINITE, compiled


@intrinsic
def _extremum(typing: Any, a: Any, b: Any, name: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = ir.DoubleType()
        shape = ir.FunctionType(double, [double, double])
        function = builder.module.declare_intrinsic(name.literal_value, [double], shape)
        return builder.call(function, arguments[:2], fastmath=("nnan", "nsz"))

    return (float64(float64, float64, name), emit) if hasattr(name, "literal_value") else None


@compiled(FINITE)
def larger(a: float, b: float) -> float:
    """``max(a, b)`` for numbers that are not NaN."""
    return _extremum(a, b, "llvm.maxnum")


@compiled(FINITE)
def smaller(a: float, b: float) -> float:
    """``min(a, b)`` for numbers that are not NaN."""
    return _extremum(a, b, "llvm.minnum")
