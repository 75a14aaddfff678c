"""What skl2onnx calls to declare a machine's outputs, and to write its nodes."""

from typing import Any

import numpy as np
from onnx import helper
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types
from sklearn.base import MetaEstimatorMixin, is_classifier

from ._answers import Answers
from ._graph import OPSET, Graph, Tensor, joined
from ._outputs import choose_arithmetic, outputs

# Rows go in batches whose intermediates have about this many entries, whatever their number.
_BATCH_ENTRIES = 2**21

TENSOR_TYPES: dict[np.dtype[Any], Any] = {
    np.dtype(np.float32): data_types.FloatTensorType,
    np.dtype(np.float64): data_types.DoubleTensorType,
    np.dtype(np.int32): data_types.Int32TensorType,
    np.dtype(np.int64): data_types.Int64TensorType,
    np.dtype(np.int8): data_types.Int8TensorType,
    np.dtype(np.uint8): data_types.UInt8TensorType,
    np.dtype(bool): data_types.BooleanTensorType,
    np.dtype(object): data_types.StringTensorType,
}
_DTYPES = {kind: dtype for dtype, kind in TENSOR_TYPES.items()}


def register(kind: type) -> None:
    # A pipeline hands the option on to its classifier. Probabilities are a tensor either way.
    options = {"zipmap": [True, False]}
    alias = f"Lt{kind.__name__}"
    update_registered_converter(kind, alias, _declare, _convert, parser=_parse, options=options)


def _precision(inputs: Any) -> np.dtype[Any]:
    single = all(isinstance(given.type, data_types.FloatTensorType) for given in inputs)
    return np.dtype(np.float32 if single else np.float64)


def _parse(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator(f"Lt{type(model).__name__}", model)
    operator.inputs = inputs
    for name, kind in _output_types(Answers.of(model), inputs).items():
        operator.outputs.append(scope.declare_local_variable(name, kind))
    return operator.outputs


def _output_types(answers: Answers, inputs: Any) -> dict[str, Any]:
    dtypes = {} if answers.classes is None else {"label": answers.classes.dtype}
    return {
        name: TENSOR_TYPES[dtypes.get(name, _precision(inputs))]([None, *shape])
        for name, shape in answers.shapes().items()
    }


def _declare(operator: Any) -> None:
    """An ensemble's converter makes the outputs of its members itself."""
    types = _output_types(Answers.of(operator.raw_operator), operator.inputs)
    for variable, kind in zip(operator.outputs, types.values(), strict=False):
        variable.type = kind


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < OPSET:
        raise ValueError(f"lt needs a target_opset of at least {OPSET}.")
    answers, dtype = Answers.of(operator.raw_operator), _precision(operator.inputs)
    if answers.classes is not None:
        _refuse_ensembles(scope)
    graph = Graph(scope.get_unique_variable_name("lt"))
    given = [Tensor(graph, part.full_name, _DTYPES[type(part.type)]) for part in operator.inputs]
    results = _in_batches(joined([part.cast(dtype) for part in given]), answers)
    if (classes := answers.classes) is not None:
        results[0] = graph.constant(classes, classes.dtype).op("Gather", results[0])
    for node in graph.nodes:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        wires = list(node.input), list(node.output)
        container.add_node(node.op_type, *wires, op_version=OPSET, name=node.name, **attributes)
    for result, variable in zip(results, operator.outputs, strict=False):
        container.add_node("Identity", result.name, variable.full_name)


def _refuse_ensembles(scope: Any) -> None:
    """Their converters take a member's second output for what they need, whatever it is."""
    for outer in (operator.raw_operator for operator in scope.operators.values()):
        is_search = hasattr(outer, "best_estimator_")
        if isinstance(outer, MetaEstimatorMixin) and is_classifier(outer) and not is_search:
            raise ValueError(
                f"An lt classifier cannot be exported inside a {type(outer).__name__}, since "
                "skl2onnx would misread its outputs. Export it alone."
            )


def _in_batches(rows: Tensor, answers: Answers) -> list[Tensor]:
    """Pads the rows to batches of one size, scans over those, and drops the padding's answers."""
    graph, inner = rows.graph, Graph(f"{rows.graph.prefix}_batch")
    batch, expansion = Tensor(inner, inner.prefix, rows.dtype), answers.expansion
    values, entries = outputs(batch, expansion, choose_arithmetic(expansion, rows.dtype))
    written = answers.write(values)
    ends = {
        written[name].cast(np.int64 if name == "label" else rows.dtype): shape
        for name, shape in answers.shapes().items()
    }

    most, width = max(_BATCH_ENTRIES // entries, 1), expansion.centers.shape[1]
    n_rows = rows.op("Shape", gives=np.int64, end=1)
    n_batches = ((n_rows + (most - 1)) / most).op("Max", 1)
    size = ((n_rows + n_batches - 1) / n_batches).op("Max", 1)
    padded = rows.op("Pad", (n_batches * size - n_rows) * [0, 0, 1, 0])
    batches = padded.op("Reshape", joined([n_batches, size, graph.integers([width])], axis=0))
    body, dtypes = inner.finish(batch, ends), [end.dtype for end in ends]
    scanned = graph.add("Scan", [batches], dtypes, body=body, num_scan_inputs=1)
    return [
        result.op("Reshape", graph.integers([-1, *shape])).op("Slice", n_rows.like([0]), n_rows)
        for result, shape in zip(scanned, ends.values(), strict=True)
    ]
