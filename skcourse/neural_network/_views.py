"""Cheap views for compiled loops.

An ordinary slice or reshape updates its parent's reference count atomically. When a step takes a
microsecond, that costs as much as the arithmetic. These views of C-ordered arrays own nothing and
check nothing, so they must lie within their parent and must never be returned to Python.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.extending import intrinsic

# Constants pass through this, or numba would compile the callee once for each value.
any_int = cast(Callable[[int], int], np.intp)


def _view(array: Any, ndim: int) -> tuple[Any, Callable[..., Any]]:
    """The signature and the code of ``view(array, start, *shape)``."""
    result = types.Array(array.dtype, ndim, "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parent, start, *shape = arguments
        parent = context.make_array(array)(context, builder, parent)
        strides = [parent.itemsize]
        if ndim == 2:
            strides.insert(0, builder.mul(parent.itemsize, shape[1]))
        view = context.make_array(result)(context, builder)
        data = builder.gep(parent.data, [start])
        context.populate_array(
            view, data=data, shape=shape, strides=strides, itemsize=parent.itemsize, meminfo=None
        )
        return view._getvalue()

    return result(array, *[types.intp] * (1 + ndim)), emit


@intrinsic
def vector(typing: Any, array: Any, start: Any, length: Any) -> Any:
    """``array.ravel()[start : start + length]``"""
    return _view(array, 1)


@intrinsic
def matrix(typing: Any, array: Any, start: Any, height: Any, width: Any) -> Any:
    """``array.ravel()[start : start + height * width].reshape(height, width)``"""
    return _view(array, 2)


@intrinsic
def flat(typing: Any, array: Any) -> Any:
    """``array.ravel()``"""
    signature, emit = _view(array, 1)

    def emit_whole(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        size = context.make_array(array)(context, builder, arguments[0]).nitems
        return emit(context, builder, signature, [arguments[0], size.type(0), size])

    return signature.return_type(array), emit_whole


@intrinsic
def borrowed(typing: Any, value: Any) -> Any:
    """A view of a whole array, or of every array in a tuple."""

    def disown(context: Any, builder: Any, kind: Any, item: Any) -> Any:
        if isinstance(kind, types.Array):
            view = context.make_array(kind)(context, builder, item)
            view.meminfo = view.meminfo.type(None)
            return view._getvalue()
        for place, member in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
            part = disown(context, builder, member, builder.extract_value(item, place))
            item = builder.insert_value(item, part, place)
        return item

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return disown(context, builder, value, arguments[0])

    return value(value), emit
