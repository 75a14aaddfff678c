"""Writes ONNX graphs as Python arithmetic, and runs them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

OPSET = 18
# Protocol buffers hold less than 2 GiB.
_MOST_BYTES = 2e9


def require_fits(n_bytes: float) -> None:
    if n_bytes > _MOST_BYTES:
        raise ValueError(
            f"The model needs {n_bytes / 1e9:,.1f} GB or more as dense arrays, but an ONNX file "
            "holds 2 GB. Make it smaller with lt.compress."
        )


def element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    """Nodes in the order of their making. Every name starts with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self._n_bytes = 0

    def add(
        self, operator: str, inputs: Sequence["Tensor"], dtypes: Sequence[Any], **attributes: Any
    ) -> list["Tensor"]:
        """A node with an output of each of these types."""
        name = f"{self.prefix}_{operator}_{len(self.nodes)}"
        outputs = [Tensor(self, f"{name}_{i}", np.dtype(dtype)) for i, dtype in enumerate(dtypes)]
        names = [tensor.name for tensor in inputs], [tensor.name for tensor in outputs]
        self.nodes.append(helper.make_node(operator, *names, name=name, **attributes))
        return outputs

    def constant(self, value: Any, dtype: DTypeLike) -> "Tensor":
        with np.errstate(over="ignore"):  # a graph that overflows float32 fails its trial
            array = np.asarray(value, dtype)
        self._n_bytes += array.nbytes
        require_fits(self._n_bytes)
        return self.add("Constant", [], [dtype], value=numpy_helper.from_array(array))[0]

    def integers(self, value: Any) -> "Tensor":
        return self.constant(value, np.int64)

    def finish(self, given: "Tensor", outputs: dict["Tensor", tuple[int, ...]]) -> onnx.GraphProto:
        """From a matrix of rows to outputs, each with the shape that it has for one row."""

        def described(tensor: Tensor, *shape: int | None) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(tensor.name, element_type(tensor.dtype), shape)

        ends = [described(end.op("Identity"), None, *shape) for end, shape in outputs.items()]
        return helper.make_graph(self.nodes, self.prefix, [described(given, None, None)], ends)


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. Numbers and arrays that meet it become constants of its type."""

    graph: Graph
    name: str
    dtype: np.dtype[Any]

    __array_ufunc__ = None

    def op(self, operator: str, *others: Any, gives: Any = None, **attributes: Any) -> "Tensor":
        inputs = [self, *map(self.like, others)]
        return self.graph.add(operator, inputs, [gives or self.dtype], **attributes)[0]

    def like(self, value: Any) -> "Tensor":
        return value if isinstance(value, Tensor) else self.graph.constant(value, self.dtype)

    def cast(self, dtype: DTypeLike) -> "Tensor":
        return self if self.dtype == dtype else self.op("Cast", gives=dtype, to=element_type(dtype))

    def reduce(self, how: str, axis: int, *, keep: bool = False) -> "Tensor":
        return self.op(f"Reduce{how}", self.graph.integers([axis]), keepdims=int(keep))

    def take(self, indices: Any, axis: int = 1) -> "Tensor":
        return self.op("Gather", self.graph.integers(indices), axis=axis)

    def with_axis(self, axis: int) -> "Tensor":
        return self.op("Unsqueeze", self.graph.integers([axis]))

    def argmax(self) -> "Tensor":
        return self.op("ArgMax", gives=np.int64, axis=1, keepdims=0)

    def __add__(self, other: Any) -> "Tensor":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.op("Div", other)

    def __matmul__(self, other: Any) -> "Tensor":
        return self.op("MatMul", other)

    def __neg__(self) -> "Tensor":
        return self.op("Neg")

    def __gt__(self, other: Any) -> "Tensor":
        return self.op("Greater", other, gives=bool)

    def __ge__(self, other: Any) -> "Tensor":
        return self.op("GreaterOrEqual", other, gives=bool)


def joined(parts: Sequence[Tensor], axis: int = 1) -> Tensor:
    return parts[0].op("Concat", *parts[1:], axis=axis) if len(parts) > 1 else parts[0]


def as_model(graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])


def run(model: onnx.ModelProto, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4  # errors are raised anyway
    providers = ["CPUExecutionProvider"]
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers)
    names = [given.name for given in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))
