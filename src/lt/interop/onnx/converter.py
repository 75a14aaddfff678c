"""What skl2onnx calls to declare a machine's outputs, and to write its nodes."""

from typing import Any

import numpy as np
from onnx import helper
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types
from sklearn import svm
from sklearn.base import MetaEstimatorMixin, is_classifier

from .answers import Answers
from .graph import OPSET, Graph, Tensor, as_matrix
from .machine import write_machine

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
    if getattr(svm, kind.__name__, None) is kind:  # the patch has registered it in its own way
        return
    # A pipeline hands the option on to its classifier. Probabilities are a tensor either way.
    options = {"zipmap": [True, False]}
    alias = f"Lt{kind.__name__}"
    update_registered_converter(kind, alias, _declare, _convert, parser=_parse, options=options)


def precision(inputs: Any) -> np.dtype[Any]:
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
        name: TENSOR_TYPES[dtypes.get(name, precision(inputs))]([None, *shape])
        for name, shape in answers.shapes().items()
    }


def _declare(operator: Any) -> None:
    """An ensemble's converter makes the outputs of its members itself."""
    types = _output_types(Answers.of(operator.raw_operator), operator.inputs)
    for variable, kind in zip(operator.outputs, types.values(), strict=False):
        variable.type = kind


def _convert(scope: Any, operator: Any, container: Any) -> None:
    outer = ensemble_in(scope)
    if outer is not None and Answers.of(operator.raw_operator).classes is not None:
        raise ValueError(
            f"skl2onnx would misread the outputs of an lt classifier inside a "
            f"{type(outer).__name__}. Use lt.to_onnx."
        )
    hand_over(list(answers_of(scope, operator).values()), operator, container)


def answers_of(scope: Any, operator: Any) -> dict[str, Tensor]:
    answers, graph = Answers.of(operator.raw_operator), Graph(scope.get_unique_variable_name("lt"))
    given = [Tensor(graph, part.full_name, _DTYPES[type(part.type)]) for part in operator.inputs]
    results = write_machine(as_matrix(given), answers)
    if (classes := answers.classes) is not None:
        results["label"] = results["label"].look_up(classes)
    return results


def hand_over(results: list[Tensor], operator: Any, container: Any) -> None:
    """Copies their graph into skl2onnx's, where they become the operator's outputs."""
    if container.target_opset < OPSET:
        raise ValueError(f"lt needs a target_opset of at least {OPSET}.")
    for node in results[0].graph.nodes:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        wires = list(node.input), list(node.output)
        container.add_node(node.op_type, *wires, op_version=OPSET, name=node.name, **attributes)
    for result, variable in zip(results, operator.outputs, strict=False):
        container.add_node("Identity", result.name, variable.full_name)


def ensemble_in(scope: Any) -> Any:
    """A classifier of classifiers among what skl2onnx converts, or None."""
    for outer in (operator.raw_operator for operator in scope.operators.values()):
        is_search = hasattr(outer, "best_estimator_")
        if isinstance(outer, MetaEstimatorMixin) and is_classifier(outer) and not is_search:
            return outer
    return None
