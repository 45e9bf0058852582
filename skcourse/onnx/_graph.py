"""A short way to write ONNX graphs."""

from collections.abc import Callable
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

    def option(self, model: Any, name: str) -> Any:
        """What the user has asked of skl2onnx for this model, or None."""
        return self._container.get_options(model, {name: None})[name]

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

    def power(self, values: str, p: float) -> str:
        """Small whole powers are products, which round as the estimators' do."""
        if p == 1:
            return values
        if p in (2, 3, 4):
            return self.Mul(self.power(values, p // 2), self.power(values, p - p // 2))
        return self.Pow(values, p)

    def over_columns(self, X: str, rows: Any, step: Callable[[Any, str, str, str], str]) -> str:
        """A total for each query and row. It starts at 0, and takes in the columns in their order.

        ``step(graph, total, x, z)`` gets a column of each, and returns the next total. The
        estimators add in this order too, so both round alike and find the same ties.
        """
        body = _Body()
        total, x, z = (self._scope.get_unique_variable_name(name) for name in ("total", "x", "z"))
        result = step(Graph(self._scope, body), total, x, z)
        *inputs, output = (
            helper.make_tensor_value_info(name, TensorProto.DOUBLE, [None, None])
            for name in (total, x, z, result)
        )
        return self.Scan(
            self.MatMul(self.Gather(X, [0], axis=1), np.zeros((1, len(rows)))),
            self.Unsqueeze(self.Transpose(X), [2]),
            rows.T[:, None],
            body=helper.make_graph(body.nodes, result, inputs, [output], body.constants),
            num_scan_inputs=2,
        )

    def sums_of_powers(self, X: str, rows: Any, p: float) -> str:
        """Σ_j |x_j − z_j|^p for each query and row, or the largest |x_j − z_j| if p is infinite."""

        def step(graph: Graph, total: str, x: str, z: str) -> str:
            gaps = graph.Abs(graph.Sub(x, z))
            return graph.Max(total, gaps) if p == np.inf else graph.Add(total, graph.power(gaps, p))

        return self.over_columns(X, rows, step)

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


class _Body:
    """Collects the operators of a loop, as skl2onnx's container does those of the whole graph."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add_node(self, *arguments: Any, **attributes: Any) -> None:
        self.nodes.append(helper.make_node(*arguments, **attributes))

    def add_initializer(self, *arguments: Any) -> None:
        self.constants.append(helper.make_tensor(*arguments))


def refuse(model: Any, option: str) -> NotImplementedError:
    return NotImplementedError(f"{type(model).__name__} cannot be exported to ONNX with {option}.")
