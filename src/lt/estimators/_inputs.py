"""Checks the rows that an estimator gets, and keeps track of their features."""

import contextlib
import math
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from .._typing import Rows
from .._validation import is_sparse, refuse_masked
from ..kernels import Kernel, Linear, Precomputed
from ._kernels import is_precomputed

FEATURE_ATTRIBUTES = ("n_features_in_", "feature_names_in_")


def forget(estimator: Any, *attributes: str) -> None:
    """Drops what an earlier fit left, and this one may not set."""
    for name in attributes:
        vars(estimator).pop(name, None)


def require_y(estimator: Any, y: Any) -> None:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")


def training_rows(estimator: Any, X: Any, kernel: Any) -> Rows:
    """Checked rows to fit on, which need not be numbers for an lt kernel. Notes the features."""
    forget(estimator, *FEATURE_ATTRIBUTES)
    if isinstance(kernel, Kernel):
        rows = kernel._rows("X", X)
        if rows.ndim == 2:
            validate_data(estimator, X, skip_check_array=True)
        return rows
    if _is_plain_matrix(X):
        estimator.n_features_in_ = X.shape[1]
    else:
        refuse_masked("X", X)
        X = validate_data(estimator, X, accept_sparse="csr", ensure_all_finite=False)
    return (Precomputed() if is_precomputed(kernel) else Linear())._rows("X", X)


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
    if not hasattr(estimator, "_kernel"):
        check_is_fitted(estimator, "_kernel")
    rows = X
    if (width := getattr(estimator, "n_features_in_", None)) is not None:
        rows = _unwrapped(X)
        if not _is_plain_matrix(rows) or rows.shape[1] != width:
            refuse_masked("X", X)
            rows = validate_data(estimator, X, accept_sparse="csr", dtype=np.float64, reset=False)
        elif hasattr(X, "columns") or hasattr(estimator, "feature_names_in_"):
            validate_data(estimator, X, skip_check_array=True, reset=False)  # the names alone
    return estimator._kernel._rows("X", rows)
