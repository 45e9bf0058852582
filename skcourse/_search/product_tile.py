"""One tile of a float32 matrix product, held in vector registers and tested before it leaves them.

A search throws nearly every product away. BLAS would first write each one to memory, and repack
both factors on every call, which together cost more than the arithmetic. numba cannot express a
tile of registers, so this one function is written in LLVM's own terms. In NumPy it would read::

    scores[:] = rows[panel].T @ queries[group]
    return sum(1 << lane for lane in range(LANES) if (scores[:, lane] < limits[group, lane]).any())
"""

from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from skcourse._core.compile import compiled


def _has_wide_registers() -> bool:
    if config.CPU_NAME or config.CPU_FEATURES:  # the code is meant for another processor
        return False
    try:
        return bool(binding.get_host_cpu_features().get("avx512f"))
    except RuntimeError:  # LLVM cannot tell on this platform
        return False


# Queries and rows in a tile. It fills three quarters of the registers of AVX-512, AVX2 or NEON.
LANES, HEIGHT = (32, 12) if _has_wide_registers() else (16, 6)

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def _vector_at(builder: Any, start: Any, position: Any) -> Any:
    return builder.gep(builder.bitcast(start, _VECTOR.as_pointer()), [position])


def _broadcast(builder: Any, value: Any) -> Any:
    single = builder.insert_element(_VECTOR(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT32, LANES)(None))


def _multiply(builder: Any, rows: Any, queries: Any, depth: Any) -> list[Any]:
    """Emit the loop over the columns, and return a vector of sums for each row of the tile."""
    sums = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in range(HEIGHT)]
    with cgutils.for_range(builder, depth) as loop:
        lanes = builder.load(_vector_at(builder, queries, loop.index), align=4)
        column = builder.gep(rows, [builder.mul(loop.index, _INT64(HEIGHT))])
        for row, total in enumerate(sums):
            entry = _broadcast(builder, builder.load(builder.gep(column, [_INT64(row)])))
            term = builder.fmul(entry, lanes, flags=("contract",))
            builder.store(builder.fadd(builder.load(total), term, flags=("contract",)), total)
    return [builder.load(total) for total in sums]


@intrinsic
def _tile(
    typing: Any, rows: Any, panel: Any, queries: Any, group: Any, limits: Any, scores: Any
) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows, queries, limits, scores = (
            context.make_array(signature.args[i])(context, builder, arguments[i])
            for i in (0, 2, 4, 5)
        )
        panel, group, depth = arguments[1], arguments[3], builder.extract_value(rows.shape, 1)
        top = builder.gep(rows.data, [builder.mul(panel, builder.mul(depth, _INT64(HEIGHT)))])
        left = _vector_at(builder, queries.data, builder.mul(group, depth))
        sums = _multiply(builder, top, left, depth)
        least = sums[0]
        for row, total in enumerate(sums):
            builder.store(total, _vector_at(builder, scores.data, _INT64(row)), align=4)
            least = builder.select(builder.fcmp_ordered("<", total, least), total, least)
        limit = builder.load(_vector_at(builder, limits.data, group), align=4)
        below = builder.fcmp_ordered("<", least, limit)
        return builder.zext(builder.bitcast(below, ir.IntType(LANES)), _INT64)

    return types.int64(rows, types.int64, queries, types.int64, limits, scores), emit


@intrinsic
def _trailing_zeros(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@compiled()
def next_promising_tile(
    rows: Any, panel: int, end: int, queries: Any, group: int, limits: Any, scores: Any
) -> tuple[int, int]:
    """The first panel from `panel` on with a score below its limit, and a bit for each such lane.

    The arrays are C-ordered float32: `rows` is (panels, depth, HEIGHT), `queries` is
    (groups, depth, LANES), `limits` is (groups, LANES), and `scores` is (HEIGHT, LANES).
    """
    lanes = 0
    while panel < end:
        lanes = _tile(rows, panel, queries, group, limits, scores)
        if lanes:
            break
        panel += 1
    return panel, lanes


@compiled()
def lowest_bit(bits: int) -> int:
    return _trailing_zeros(bits)
