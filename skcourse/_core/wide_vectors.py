"""Lets a compiled function use the widest vectors that the processor has.

On processors with AVX-512, LLVM keeps to half the width unless a function asks for more. Loops that
are bound by arithmetic, such as those over `exp2`, then run at little more than half their speed.
"""

from typing import Any

from numba import void
from numba.extending import intrinsic


@intrinsic
def _prefer_wide(typing: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # llvmlite's own `add` knows only the attributes that take no value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        return context.get_dummy_value()

    return void(), emit


# Call it first in a compiled function, and in any caller into which that function may be inlined.
use_wide_vectors: Any = _prefer_wide
