"""Checks the rows that an estimator gets, and keeps track of their features."""

import contextlib
import math
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .._data import is_sparse
from .._data.rows import refuse_masked
from .._typing import Rows
from ..kernels import Kernel


def require_y(estimator: Any, y: Any) -> None:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")


def training_rows(estimator: Any, X: Any, reader: Kernel) -> Rows:
    """Checked rows, which need not be numbers for a kernel of the user's. Notes the features."""
    if not isinstance(estimator.kernel, str):
        rows = reader._rows("X", X)
        if rows.ndim == 2:
            validate_data(estimator, X, skip_check_array=True)
        return rows
    if _is_plain_matrix(X):
        estimator.n_features_in_ = X.shape[1]
    else:
        refuse_masked("X", X)
        X = validate_data(estimator, X, accept_sparse="csr", ensure_all_finite=False)
    return reader._rows("X", X)


def _is_plain_matrix(X: Any) -> bool:
    """Whether lt's own checks are all that X needs; scikit-learn's cost as much as a small fit."""
    plain = type(X) is np.ndarray or (is_sparse(X) and X.format == "csr")
    return plain and X.dtype.kind in "biuf" and X.ndim == 2 and 0 not in X.shape


def _unwrapped(X: Any) -> Any:
    """A list or a small data frame as an array, if it makes one; anything else as it is."""
    if type(X) is list or (hasattr(X, "columns") and math.prod(getattr(X, "shape", ())) <= 2**16):
        with contextlib.suppress(TypeError, ValueError):
            return np.asarray(X)
    return X


def query_rows(estimator: Any, X: Any) -> Rows:
    """Checked rows to predict on, for a fitted estimator."""
    rows = X
    if (width := getattr(estimator, "n_features_in_", None)) is not None:
        rows = _unwrapped(X)
        if not _is_plain_matrix(rows) or rows.shape[1] != width:
            refuse_masked("X", X)
            rows = validate_data(estimator, X, accept_sparse="csr", dtype=np.float64, reset=False)
        elif hasattr(X, "columns") or hasattr(estimator, "feature_names_in_"):
            validate_data(estimator, X, skip_check_array=True, reset=False)  # the names alone
    return estimator.kernel_._rows("X", rows)
