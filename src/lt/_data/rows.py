"""Rows, targets and weights as checked arrays."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._resources import require_memory
from .._typing import Floats, Rows
from ..exceptions import warn_caller
from .finite import place, require_moderate
from .frames import frame_matrix, header_of, is_frame
from .lazy import gathered

_IMPUTE = (
    "Drop such rows, or fill in their missing values with an imputer, such as "
    "sklearn.impute.SimpleImputer in a pipeline."
)


def is_sparse(X: Any) -> bool:
    # No sparse matrix exists before its module is imported, and importing it is slow.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def dense(matrix: Any) -> Any:
    return matrix.toarray() if is_sparse(matrix) else matrix


def unmasked(name: str, values: Any) -> Any:
    """`values` in memory, unless some are masked: NumPy's conversions would drop the mask."""
    if type(values) is np.ndarray:
        return values
    values = gathered(values)
    # No masked array exists before its module is imported.
    if (ma := sys.modules.get("numpy.ma")) is not None:
        parts = values if isinstance(values, list | tuple) else [values]
        suspect = any(issubclass(kind, ma.MaskedArray) for kind in set(map(type, parts)))
        if suspect and any(map(ma.is_masked, parts)):
            raise ValueError(f"{name} has masked values; impute or drop them first.")
    return values


def _floats(name: str, values: Any, order: Any = "C") -> Floats:
    """An aligned float64 array of real values; a view where possible."""
    values = unmasked(name, values)
    if is_frame(values):
        values = frame_matrix(name, values)
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype != np.float64:
            require_memory(8 * array.size, f"{name} in float64", "Pass fewer rows at a time.")
        array = np.asarray(array, dtype=np.float64, order=order)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from error
    return array if array.flags.aligned else array.copy()


def finite_floats(name: str, values: Any, *, by_row: bool = False) -> Floats:
    """`_floats` that are finite. If they go `by_row` of X, an error names the row."""
    array = _floats(name, values, "C")
    require_moderate(name, array, place if by_row else None)
    return array


def as_rows(name: str, X: Any, *, order: Any = "C") -> Rows:
    """A float64 matrix, or a CSR matrix with sorted, distinct columns; not empty."""
    X = gathered(X)
    rows = X if is_sparse(X) else _floats(name, X, order)
    if rows.ndim != 2:
        raise ValueError(
            f"{name} must be a matrix of rows × features, but its shape is {rows.shape}. "
            "Use reshape(-1, 1) for one feature, or reshape(1, -1) for one row."
        )
    if 0 in rows.shape:
        raise ValueError(f"{name} has no {'features' if rows.shape[0] else 'rows'}.")
    if is_sparse(rows):
        return _canonical_csr(name, rows)
    locate = partial(place, columns=header_of(X)) if is_frame(X) else place
    require_moderate(name, rows, locate, _IMPUTE)
    return rows


def _canonical_csr(name: str, X: Any) -> Rows:
    X = X.tocsr()
    # A new object on the same arrays, since SciPy's checks note their findings on the object.
    X = type(X)((_floats(name, X.data), X.indices, X.indptr), shape=X.shape)
    try:
        X.check_format()
    except ValueError as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}") from error

    def locate(entry: int) -> str:
        return place(int(X.indptr.searchsorted(entry, "right")) - 1, X.indices[entry])

    require_moderate(name, X.data, locate, _IMPUTE)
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
    targets = finite_floats("y", y, by_row=True)
    require_length("y", targets, n_rows)
    if targets.ndim > 2 or targets.size == 0:
        raise ValueError(f"y must be a vector or a matrix of targets, got shape {targets.shape}.")
    return targets


def as_weights(sample_weight: Any, n_rows: int) -> Floats:
    """One weight a row, none negative and not all zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = finite_floats("sample_weight", sample_weight, by_row=True)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"X has {n_rows} rows, but sample_weight has shape {weights.shape}.")
    if not (weights > 0).any():
        raise ValueError(
            "Invalid input - all samples have zero or negative weights. "
            "sample_weight needs at least one non-zero, positive weight."
        )
    warn_of_negative_weights(int(np.count_nonzero(weights < 0)))
    return np.maximum(weights, 0)


def warn_of_negative_weights(count: int) -> None:
    if count:
        message = f"sample_weight has {count} negative weight(s), which count as zero."
        warn_caller(message, UserWarning)


def stacked(parts: Sequence[Rows]) -> Rows:
    """One below the other, and sparse if any is."""
    if not any(map(is_sparse, parts)):
        return np.concatenate(parts)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")


def are_continuous(distinct_rows: Any) -> bool:
    """Whether two features each tell nearly all the rows apart, as measurements do."""
    if distinct_rows.ndim == 1:
        return False
    sample = distinct_rows[:256]
    if is_sparse(sample):
        filled = np.bincount(sample.indices, minlength=sample.shape[1])
        sample = sample[:, filled > sample.shape[0] / 2].toarray()
    changes = np.diff(np.sort(sample, axis=0), axis=0) != 0
    return bool(np.sum(changes.mean(axis=0) > 0.9) >= 2)
