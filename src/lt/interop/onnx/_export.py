"""Hands a machine and the steps before it to skl2onnx, and checks what comes back."""

from typing import Any

import numpy as np
import onnx
import skl2onnx
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from ... import __version__
from ..._data import dense, is_dask_array, is_sparse
from ...certification import ClippedRegressor
from ...compression import CompressedMachine
from ...estimators.search.ridge import KernelRidgeCV
from ...estimators.search.svm import SVCCV, SVRCV
from ...estimators.wrappers import unwrapped
from ._answers import MACHINES, METHODS, Answers
from ._converter import TENSOR_TYPES, register
from ._graph import OPSET, run

_CHECKED_ROWS = 256
_TOLERANCE = 1e-4


def export(fitted: Any, X: Any, options: dict[Any, Any] | None) -> onnx.ModelProto:
    *head, last = _steps(fitted)
    answers = Answers.of(last)
    for kind in (*MACHINES, CompressedMachine, ClippedRegressor, SVCCV, SVRCV, KernelRidgeCV):
        register(kind)
    register(type(last))
    X = rows = _first_rows(X)
    for step in head:
        rows = step.transform(rows)
    # Bad rows get lt's own errors here, before skl2onnx sees them.
    expected = {name: getattr(last, METHODS[name])(rows) for name in answers.shapes()}

    inputs = _inputs(X)
    types = [(name, TENSOR_TYPES[a.dtype]([None, *a.shape[1:]])) for name, a in inputs.items()]
    whole = Pipeline([(f"step{i}", step) for i, step in enumerate([*head, last])]) if head else last
    try:
        model = skl2onnx.convert_sklearn(
            whole,
            name=type(last).__name__,
            initial_types=types,
            final_types=[(name, None) for name in expected],
            target_opset=OPSET,
            options=options,
            doc_string=f"Exported by lt {__version__}.",
        )
        found = run(model, list(inputs.values()))
    except Exception as error:  # neither library's errors have a common base
        if not head or isinstance(error, ValueError | MemoryError):
            raise
        raise ValueError(
            f"skl2onnx gives no working model of the steps {_names(head)}. Some convert only if X "
            f"is float32. The error was: {error}"
        ) from error
    _require_agreement(dict(zip(expected, found, strict=True)), expected, answers, rows, head)
    return model


def _steps(fitted: Any) -> list[Any]:
    """Those that do something, out of any nesting of pipelines and searches."""
    if not isinstance(fitted := unwrapped(fitted), Pipeline):
        return [fitted]
    steps = [step for _, step in fitted.steps if step not in (None, "passthrough")]
    return [inner for step in steps for inner in _steps(step)] or [fitted]


def _names(steps: list[Any]) -> list[str]:
    return [type(step).__name__ for step in steps]


def _first_rows(X: Any) -> Any:
    if is_sparse(X):
        return dense(X.tocsr()[: np.clip(2**24 // max(X.shape[-1], 1), 1, _CHECKED_ROWS)])
    if hasattr(X, "columns"):
        return _safe_indexing(X, slice(_CHECKED_ROWS))
    rows = np.asanyarray(X[:_CHECKED_ROWS] if is_dask_array(X) else X)
    if rows.ndim == 0:
        raise ValueError(f"X must be one row or more, such as X[:1], got {X!r}.")
    return rows[:_CHECKED_ROWS]


def _inputs(X: Any) -> dict[str, NDArray[Any]]:
    if hasattr(X, "columns"):
        return {str(name): _typed(np.asarray(X[name]))[:, None] for name in X.columns}
    return {"X": _typed(X)}


def _typed(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind in "OUT" and any(isinstance(entry, str) for entry in array.flat):
        return array.astype(str).astype(object)
    known = array.dtype in TENSOR_TYPES and array.dtype != object
    return np.ascontiguousarray(array, None if known else np.float64)


def _require_agreement(
    found: dict[str, Any], expected: dict[str, Any], answers: Answers, rows: Any, head: list[Any]
) -> None:
    """Labels follow from the scores, and may differ at ties. So may the votes in a score."""
    expansion = answers.expansion
    outputs = expansion.evaluate(expansion.kernel._rows("X", rows), threads=1)
    voting = answers.classes is not None and outputs.shape[1] > 1
    clear = np.abs(outputs).min(axis=1) > (_TOLERANCE if voting else -1)
    allowed = _TOLERANCE * max(np.abs(outputs).max(), 1)
    for name in expected.keys() - {"label"}:
        gaps = np.abs(found[name] - expected[name].reshape(found[name].shape))[clear]
        if not (gap := gaps.max(initial=0)) <= allowed + _TOLERANCE * np.abs(expected[name]).max():
            cause = (
                f"skl2onnx computes one of {_names(head)} in another way, or in too few digits. "
                "Try X in float64."
                if head
                else "The coefficients are so large that rounding decides the answers. Fit with "
                "more regularisation."
            )
            raise ValueError(
                f"The export is not faithful: on X, it differs from {METHODS[name]} by {gap:.2g}. "
                + cause
            )
