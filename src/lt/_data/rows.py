"""Rows, targets and weights as checked arrays."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._resources import require_memory
from .._typing import Floats, Rows
from ..exceptions import warn_caller

# Beyond this, a sum of squares overflows float64.
_LARGEST_VALUE = 1e150


def is_sparse(X: Any) -> bool:
    # No sparse matrix exists before its module is imported, and importing it is slow.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def dense(matrix: Any) -> Any:
    return matrix.toarray() if is_sparse(matrix) else matrix


def refuse_masked(name: str, values: Any) -> None:
    # The first test spares a plain array the import of numpy.ma.
    if type(values) is not np.ndarray and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; impute or drop them first.")


def finite_floats(name: str, values: Any, *, order: Any = "C") -> Floats:
    """An aligned float64 array of real, finite values; a view where possible."""
    refuse_masked(name, values)
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype != np.float64:
            require_memory(8 * array.size, f"{name} in float64", "Pass fewer rows at a time.")
        array = np.asarray(array, dtype=np.float64, order=order)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from error
    size = max(array.max(initial=0), -array.min(initial=0))
    if not size <= _LARGEST_VALUE:
        if math.isfinite(size):
            raise ValueError(f"{name} has values of size {size:.1e}, which overflow; rescale it.")
        raise ValueError(f"{name} contains {'NaN' if math.isnan(size) else 'infinity'}.")
    return array if array.flags.aligned else array.copy()


def as_rows(name: str, X: Any, *, order: Any = "C") -> Rows:
    """A float64 matrix, or a CSR matrix with sorted, distinct columns; not empty."""
    rows = X if is_sparse(X) else finite_floats(name, X, order=order)
    if rows.ndim != 2:
        raise ValueError(
            f"{name} must be a matrix of rows × features, but its shape is {rows.shape}. "
            "Use reshape(-1, 1) for one feature, or reshape(1, -1) for one row."
        )
    if 0 in rows.shape:
        raise ValueError(f"{name} has no {'features' if rows.shape[0] else 'rows'}.")
    return _canonical_csr(name, rows) if is_sparse(rows) else rows


def _canonical_csr(name: str, X: Any) -> Rows:
    X = X.tocsr()
    # A new object on the same arrays, since SciPy's checks note their findings on the object.
    X = type(X)((finite_floats(name, X.data), X.indices, X.indptr), shape=X.shape)
    try:
        X.check_format()
    except ValueError as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}") from error
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def require_length(name: str, values: NDArray[Any], n_rows: int) -> None:
    if values.ndim == 0 or len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {name} has shape {values.shape}.")


def as_targets(y: Any, n_rows: int) -> Floats:
    """Real targets of shape (n_rows,) or (n_rows, n_targets)."""
    if y is None:
        raise ValueError("y is needed, but is None.")
    targets = finite_floats("y", y)
    require_length("y", targets, n_rows)
    if targets.ndim > 2 or targets.size == 0:
        raise ValueError(f"y must be a vector or a matrix of targets, got shape {targets.shape}.")
    return targets


def as_weights(sample_weight: Any, n_rows: int) -> Floats:
    """One weight a row, none negative and not all zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = finite_floats("sample_weight", sample_weight)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"X has {n_rows} rows, but sample_weight has shape {weights.shape}.")
    if not (weights > 0).any():
        raise ValueError(
            "Invalid input - all samples have zero or negative weights. "
            "sample_weight needs at least one non-zero, positive weight."
        )
    if negatives := np.count_nonzero(weights < 0):
        message = f"sample_weight has {negatives} negative weight(s), which count as zero."
        warn_caller(message, UserWarning)
        weights = np.maximum(weights, 0)
    return weights
