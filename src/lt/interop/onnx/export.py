"""Builds the whole graph for a sample of rows, and checks it on them."""

import pkgutil
import warnings
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import _safe_indexing

from ..._data import dense, is_dask_array, is_frame, is_sparse
from ..._data.frames import frame_like, header_of
from ..._data.lazy import is_dask_frame
from ...estimators.wrappers import predictor_of
from ...persistence import trusted_types
from .answers import METHODS, Answers, exportable
from .converter import TENSOR_TYPES, register
from .graph import Arrays, Graph, Tensor, finished, require_distinct, run
from .outputs import require_resolved, spread
from .steps import Writer, is_foreign, steps_of
from .tables import export_automatic

_CHECKED_ROWS = 256
_TOLERANCE = 1e-4
# float32 has eighths up to here, so a whole number below it is taken to be exact.
_LARGEST_CODE = 2**20


def export(fitted: Any, X: Any, options: dict[Any, Any] | None) -> onnx.ModelProto:
    *head, last = steps = steps_of(fitted)
    is_ensemble = is_foreign(last) and isinstance(last, MetaEstimatorMixin)
    if not (head or is_ensemble) and (predictor := predictor_of(last, "exported")).maps:
        in_memory = not (is_sparse(X) or is_dask_array(X) or is_dask_frame(X))
        return export_automatic(last, predictor, X if in_memory else _first_rows(X), _CHECKED_ROWS)
    answers = None if is_ensemble else Answers.of(last)
    for kind in map(pkgutil.resolve_name, trusted_types()):
        if hasattr(kind, "predict"):
            register(kind)
    if answers:
        register(type(last))
    X = _first_rows(X)
    rows = _transformed(head, X)
    last.predict(rows)  # bad rows get lt's own errors here, before skl2onnx sees them

    inputs = _inputs(X)
    try:
        graph, results = _write(steps, answers, inputs, options)
        expected = _expected(last, rows, results)
        model = _finish(graph, type(last).__name__, inputs, results, expected)
        found = dict(zip(expected, run(model, list(inputs.values())), strict=True))
    except Exception as error:  # neither library's errors have a common base
        if (answers and not head) or isinstance(error, ValueError | MemoryError):
            raise
        raise ValueError(
            f"skl2onnx gives no working model of {_names(head if answers else steps)}. Some steps "
            f"convert only if X is float32. The error was: {error}"
        ) from error
    if any(array.dtype == np.float32 for array in inputs.values()):
        _require_resolved(steps, answers, X, inputs, list(expected))
    _require_agreement(found, expected, answers, rows, head if answers else steps)
    return model


def _write(
    steps: list[Any], answers: Answers | None, inputs: Arrays, options: dict[Any, Any] | None
) -> tuple[Graph, dict[str, Tensor]]:
    graph, columns = Graph.reading(inputs)
    results = Writer(options or {}).pipeline(steps, columns)
    if "position" in results:
        classes = answers.classes if answers else exportable(steps[-1].classes_)
        assert classes is not None
        results["label"] = results["position"].look_up(classes)
    return graph, results


def _transformed(head: list[Any], X: Any) -> Any:
    for step in head:
        X = step.transform(X)
    return X


def _expected(last: Any, rows: Any, names: Any) -> Arrays:
    expected = {
        name: dense(getattr(last, METHODS[name])(rows)) for name in METHODS if name in names
    }
    if "variable" in expected:
        expected["variable"] = expected["variable"].reshape(len(expected["variable"]), -1)
    return expected


def _finish(
    graph: Graph, title: str, inputs: Arrays, results: dict[str, Tensor], expected: Arrays
) -> onnx.ModelProto:
    single = {array.dtype for array in inputs.values()} - {np.dtype(object)} <= {np.dtype("f4")}
    dtype = np.float32 if single else np.float64
    ends = {n: results[n] if n == "label" else results[n].cast(dtype) for n in expected}
    return finished(graph, title, inputs, ends, {n: a.shape[1:] for n, a in expected.items()})


def _names(steps: list[Any]) -> list[str]:
    return [type(step).__name__ for step in steps]


def _first_rows(X: Any) -> Any:
    if is_sparse(X):
        return dense(X.tocsr()[: np.clip(2**24 // max(X.shape[-1], 1), 1, _CHECKED_ROWS)])
    if is_dask_frame(X):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of too few rows
            return X.head(_CHECKED_ROWS, npartitions=-1)
    if is_frame(X):
        return _safe_indexing(X, slice(min(len(X), _CHECKED_ROWS)))
    rows = np.asanyarray(X[:_CHECKED_ROWS] if is_dask_array(X) else X)
    if rows.ndim == 0:
        raise ValueError(f"X must be one row or more, such as X[:1], got {X!r}.")
    return rows[:_CHECKED_ROWS]


def _inputs(X: Any) -> Arrays:
    if not is_frame(X):
        return {"X": _typed(X)}
    require_distinct([str(name) for name in header_of(X)])
    return {str(name): _typed(np.asarray(X[name]))[:, None] for name in header_of(X)}


def _typed(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind in "OUT" and any(isinstance(entry, str) for entry in array.flat):
        return array.astype(str).astype(object)
    known = array.dtype in TENSOR_TYPES and array.dtype != object
    return np.ascontiguousarray(array, None if known else np.float64)


def _require_resolved(
    steps: list[Any], answers: Answers | None, X: Any, inputs: Arrays, names: list[str]
) -> None:
    """Compares the answers on X with those on rows that float32 would round to X."""
    *head, last = steps

    def answered(shift: float) -> Arrays:
        moved, rng = {}, np.random.default_rng(0)
        for name, array in inputs.items():
            if array.dtype == np.float32:
                exact = (array == np.rint(array)) & (np.abs(array) < _LARGEST_CODE)
                step = np.spacing(array) * rng.choice([-shift, shift], array.shape)
                moved[name] = array + np.where(exact, 0, step)
        return _expected(
            last, _transformed(head, _replaced(X, moved)), set(names) - {"label"} or names
        )

    before, *shifted = answered(0), answered(0.5), answered(-0.5)
    for name, values in before.items():
        if name == "label":
            changes, size = [after[name] != values for after in shifted], 1.0
        else:
            changes = [np.abs(after[name] - values) for after in shifted]
            size = max(np.abs(values).max(), 0 if name == "variable" else 1)
        if answers and name == "variable":  # a target may lie far from zero, or pass through it
            size = spread(answers.expansion) or size
        # A row on the edge of a bin jumps however fine the digits are, but only to one side.
        by_row = np.reshape(changes, (2, len(values), -1)).max(axis=2).min(axis=0)
        require_resolved(np.quantile(by_row.astype(float), 0.9), size)


def _replaced(X: Any, arrays: Arrays) -> Any:
    if not is_frame(X):
        return arrays["X"]
    return frame_like(
        X, {n: arrays[str(n)][:, 0] if str(n) in arrays else X[n] for n in header_of(X)}
    )


def _require_agreement(
    found: Arrays, expected: Arrays, answers: Answers | None, rows: Any, others: list[Any]
) -> None:
    """Labels follow from the scores, and may differ at ties. So may the votes in a score."""
    clear, allowed = slice(None), _TOLERANCE
    if answers:
        expansion = answers.expansion
        outputs = expansion.evaluate(expansion.kernel._rows("X", rows), threads=1)
        voting = answers.classes is not None and outputs.shape[1] > 1
        clear = np.abs(outputs).min(axis=1) > (_TOLERANCE if voting else -1)
        allowed *= max(np.abs(outputs).max(), 1)
    for name in expected.keys() - {"label"} or {"label"}:
        if found[name].shape != expected[name].shape:
            gap = np.inf
        elif name == "label":
            gap = np.mean(found[name] != expected[name])
        else:
            gap = np.abs(found[name] - expected[name])[clear].max(initial=0)
        size = 0 if name == "label" else np.abs(expected[name]).max()
        if not gap <= allowed + _TOLERANCE * size:
            cause = (
                f"The graph computes one of {_names(others)} in another way, or in too few digits. "
                "Try X in float64."
                if others
                else "The coefficients are so large that rounding decides the answers. Fit with "
                "more regularisation."
            )
            raise ValueError(
                f"The export is not faithful: on X, it differs from {METHODS[name]} by {gap:.2g}. "
                + cause
            )
