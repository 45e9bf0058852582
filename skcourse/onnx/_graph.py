"""A short way to write ONNX graphs."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper


class Graph:
    """``graph.Add(a, b)`` adds that operator and returns the name of its result.

    An argument is the name of an earlier result, or a constant. Only operators that mean the same
    from opset 13 on are used.
    """

    def __init__(self, scope: Any, container: Any) -> None:
        self._scope, self._container = scope, container

    def __getattr__(self, operator: str) -> Any:
        def add(
            *inputs: Any, n_outputs: int = 1, into: str | None = None, **attributes: Any
        ) -> Any:
            names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
            outputs = [
                into or self._scope.get_unique_variable_name(operator) for _ in range(n_outputs)
            ]
            name = self._scope.get_unique_operator_name(operator)
            self._container.add_node(operator, names, outputs, name=name, **attributes)
            return outputs if n_outputs > 1 else outputs[0]

        return add

    def real(self, values: str) -> str:
        """Everything is computed in float64, as the estimators do."""
        return self.Cast(values, to=TensorProto.DOUBLE)

    def sum(self, values: str, axis: int, keepdims: int = 1) -> str:
        return self.ReduceSum(values, [axis], keepdims=keepdims)

    def max(self, values: str) -> str:
        """Along the last axis, which stays."""
        return self.TopK(values, [1], n_outputs=2)[0]

    def squared_distances(self, X: str, rows: Any) -> str:
        """The expansion is taken about one of the rows, as it would cancel far from the origin."""
        centre = rows[len(rows) // 2]
        X, rows = self.Sub(X, centre), rows - centre
        cross = self.Add(self.MatMul(X, -2 * rows.T), (rows**2).sum(axis=1))
        return self.Max(self.Add(cross, self.sum(self.Mul(X, X), 1)), 0.0)

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), self._scope.get_unique_variable_name("constant")
        entries: Any
        if array.dtype.kind in "OU":
            kind, entries = TensorProto.STRING, [str(text).encode() for text in array.flat]
        else:
            array = array.astype(np.float64 if array.dtype.kind == "f" else np.int64)
            kind, entries = helper.np_dtype_to_tensor_dtype(array.dtype), array.ravel()
        self._container.add_initializer(name, kind, list(array.shape), entries)
        return name


def refuse(model: Any, option: str) -> NotImplementedError:
    return NotImplementedError(f"{type(model).__name__} cannot be exported to ONNX with {option}.")
