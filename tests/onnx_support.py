"""Runs exported models, and compares them with their source."""

import numpy as np
import onnx
import onnxruntime

from lt.interop.onnx import to_onnx

TOLERANCES = {np.float32: 1e-4, np.float64: 1e-9}


def run(model, X):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, X if type(X) is dict else {"X": X}), strict=True))


def assert_same(found, fitted, X, tolerance):
    if hasattr(fitted, "predict_proba"):
        expected = {"probabilities": fitted.predict_proba(X), "scores": fitted.decision_function(X)}
    elif "variable" in found:
        expected = {"variable": fitted.predict(X).reshape(len(X), -1)}
    else:
        expected = {"scores": fitted.decision_function(X)}
    if "variable" not in expected:
        assert found.pop("label").tolist() == fitted.predict(X).tolist()
    assert list(found) == list(expected)
    for name, values in expected.items():
        assert found[name].shape == values.shape
        np.testing.assert_allclose(
            found[name], values, atol=tolerance, rtol=tolerance, err_msg=name
        )


def assert_faithful(fitted, X, dtypes=tuple(TOLERANCES)):
    """The export sees one row, and must be right on all."""
    for dtype in dtypes:
        rows = X.astype(dtype)
        model = to_onnx(fitted, rows[:1])
        onnx.checker.check_model(model, full_check=True)
        found = run(model, rows)
        assert found.get("scores", found.get("variable")).dtype == dtype
        assert_same(found, fitted, rows, TOLERANCES[dtype])
