"""One layout in which compiled sweeps read the rows of a dense or a sparse X.

The sweeps spell out their loops over a row. A call that passes arrays counts references to them,
which takes longer than the arithmetic on a hundred columns.
"""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import void
from numba.extending import intrinsic
from scipy import sparse

from skcourse._core.pairwise import plain
from skcourse._core.types import Floats, Indices, Matrix

# Values, their columns, and where each row starts among them. A dense X lists no columns.
FlatRows: TypeAlias = tuple[Floats, Indices, Indices]

_WORK_A_CALL = 2**25  # entries read between two chances to hear Ctrl-C
_WORK_FOR_A_THREAD = 2**17

# In a shuffled order, waiting for memory is most of the cost. Sweeps ask for rows ahead.
ROWS_AHEAD = 3
CACHE_LINE = 8  # in values
MOST_FETCHED = 256


def flat_rows(X: Matrix) -> FlatRows:
    if sparse.issparse(X):
        return plain(X.data), X.indices.astype(np.intp), X.indptr.astype(np.intp)
    return plain(X).ravel(), np.empty(0, np.intp), np.arange(len(X) + 1) * X.shape[1]


def visits_a_call(entries_a_visit: float) -> int:
    return int(_WORK_A_CALL / (entries_a_visit + 1)) + 1


def repays_threads(X: Matrix) -> bool:
    """Whether one sweep takes long enough to be worth handing to another thread."""
    return X.size >= _WORK_FOR_A_THREAD


@intrinsic
def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        shape = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, soon, as data

    return void(array, index), emit


# Compiled code calls prefetch(array, index) to start loading that entry into the cache.
prefetch: Any = _prefetch
