"""Writes ONNX graphs as Python arithmetic, and runs them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import compose, helper, numpy_helper

from ... import __version__

OPSET = 18
# Protocol buffers hold less than 2 GiB.
_MAX_BYTES = 2e9

Arrays = dict[str, NDArray[Any]]


def require_fits(n_bytes: float) -> None:
    if n_bytes > _MAX_BYTES:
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
        self.opsets = {"": OPSET}
        self._n_bytes = 0

    @classmethod
    def reading(cls, inputs: Arrays) -> tuple["Graph", list["Tensor"]]:
        """A graph whose own names stay clear of those of its inputs, and the inputs."""
        graph = cls("lt")
        while any(name.startswith(graph.prefix) for name in inputs):
            graph.prefix += "_"
        return graph, [Tensor(graph, name, array.dtype) for name, array in inputs.items()]

    def add(
        self, operator: str, inputs: Sequence["Tensor"], dtypes: Sequence[Any], **attributes: Any
    ) -> list["Tensor"]:
        """A node with an output of each of these types."""
        name = f"{self.prefix}_{operator}_{len(self.nodes)}"
        outputs = [Tensor(self, f"{name}_{i}", np.dtype(dtype)) for i, dtype in enumerate(dtypes)]
        names = [tensor.name for tensor in inputs], [tensor.name for tensor in outputs]
        self.nodes.append(helper.make_node(operator, *names, name=name, **attributes))
        self._n_bytes += self.nodes[-1].ByteSize()
        require_fits(self._n_bytes)
        return outputs

    def include(self, model: onnx.ModelProto, inputs: Sequence["Tensor"]) -> list["Tensor"]:
        """Runs another model on these inputs, and gives its outputs."""
        other = compose.add_prefix_graph(model.graph, f"{self.prefix}_{len(self.nodes)}_")
        for tensor, given in zip(inputs, other.input, strict=True):
            self.nodes.append(helper.make_node("Identity", [tensor.name], [given.name]))
        for array in other.initializer:
            self.nodes.append(helper.make_node("Constant", [], [array.name], value=array))
        self.nodes.extend(other.node)
        for opset in model.opset_import:
            self.opsets[opset.domain] = max(opset.version, self.opsets.get(opset.domain, 0))
        return [
            Tensor(self, end.name, helper.tensor_dtype_to_np_dtype(end.type.tensor_type.elem_type))
            for end in other.output
        ]

    def constant(self, value: Any, dtype: DTypeLike) -> "Tensor":
        with np.errstate(over="ignore"):  # a graph that overflows float32 fails its trial
            array = np.asarray(value, dtype)
        require_fits(self._n_bytes + array.nbytes)
        return self.add("Constant", [], [dtype], value=numpy_helper.from_array(array))[0]

    def integers(self, value: Any) -> "Tensor":
        return self.constant(value, np.int64)

    def finish(self, given: "Tensor", outputs: dict["Tensor", tuple[int, ...]]) -> onnx.GraphProto:
        """From a matrix of rows to outputs, each with the shape that it has for one row."""
        ends = [end.op("Identity").described(None, *shape) for end, shape in outputs.items()]
        return helper.make_graph(self.nodes, self.prefix, [given.described(None, None)], ends)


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

    def look_up(self, table: NDArray[Any]) -> "Tensor":
        """The entries of `table` at these positions."""
        return self.graph.constant(table, table.dtype).op("Gather", self)

    def described(self, *shape: int | None) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(self.name, element_type(self.dtype), shape)

    def failing_if(self, wrong: "Tensor", reason: str) -> "Tensor":
        """This value, but the run fails if any entry of `wrong` is true.

        ONNX has no assertion. An index out of range is an error, which names its node.
        """
        count = wrong.cast(np.int64).op("ReduceSum", keepdims=0)
        zero = self.graph.integers([0]).op("Gather", count)
        self.graph.nodes[-1].name += f": {reason}"
        return self.op("Reshape", self.op("Shape", gives=np.int64) + zero, allowzero=1)

    def finite(self, reason: str = "a row contains NaN or infinity") -> "Tensor":
        total = (self - self).op("ReduceSum", keepdims=0)
        return self.failing_if(total.op("IsNaN", gives=bool), reason)

    def cast(self, dtype: DTypeLike) -> "Tensor":
        return self if self.dtype == dtype else self.op("Cast", gives=dtype, to=element_type(dtype))

    def reduce(self, how: str, axis: int, *, keep: bool = False) -> "Tensor":
        return self.op(f"Reduce{how}", self.graph.integers([axis]), keepdims=int(keep))

    def take(self, indices: Any, axis: int = 1) -> "Tensor":
        return self.op("Gather", self.graph.integers(indices), axis=axis)

    def with_axis(self, axis: int) -> "Tensor":
        return self.op("Unsqueeze", self.graph.integers([axis]))

    def where(self, if_true: "Tensor", if_false: "Tensor") -> "Tensor":
        return self.op("Where", if_true, if_false, gives=if_true.dtype)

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


def as_matrix(parts: Sequence[Tensor]) -> Tensor:
    """Columns side by side. Numbers become float64, unless all are float32."""
    if any(part.dtype == object for part in parts):
        return joined(parts)
    single = all(part.dtype == np.float32 for part in parts)
    return joined([part.cast(np.float32 if single else np.float64) for part in parts])


def as_model(graph: onnx.GraphProto, opsets: dict[str, int]) -> onnx.ModelProto:
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    oldest = helper.find_min_ir_version_for([helper.make_opsetid("", opsets[""])])
    return helper.make_model(graph, opset_imports=imports, ir_version=oldest)


def require_distinct(names: list[str]) -> None:
    if "" in names or len(set(names)) < len(names):
        raise ValueError(f"Each column needs a name of its own to be an input, got {names}.")


def finished(
    graph: Graph,
    title: str,
    inputs: Arrays,
    results: dict[str, Tensor],
    shapes: dict[str, tuple[int, ...]],
) -> onnx.ModelProto:
    """`shapes` has the outputs in their order, each with its shape for one row."""
    given = [
        Tensor(graph, name, a.dtype).described(None, *a.shape[1:]) for name, a in inputs.items()
    ]
    ends = []
    for name, shape in shapes.items():
        result = results[name]
        while name in inputs:
            name += "_"
        graph.nodes.append(helper.make_node("Identity", [result.name], [name]))
        ends.append(replace(result, name=name).described(None, *shape))
    model = as_model(helper.make_graph(graph.nodes, title, given, ends), graph.opsets)
    model.producer_name, model.producer_version = "lt", __version__
    model.doc_string = f"Exported by lt {__version__}."
    return model


def run(model: onnx.ModelProto, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    import onnxruntime  # not earlier: a patched program may import skl2onnx without it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4  # errors are raised anyway
    providers = ["CPUExecutionProvider"]
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers)
    names = [given.name for given in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))
