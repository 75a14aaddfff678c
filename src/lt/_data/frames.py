"""Reads the frames and series of pandas and polars, without importing either."""

import sys
from numbers import Integral, Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._resources import require_memory
from .lazy import is_dask_frame


def belongs_to(library: str, X: Any, kind: str = "DataFrame") -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(X, getattr(module, kind))


def is_frame(X: Any) -> bool:
    return type(X) is not np.ndarray and (belongs_to("pandas", X) or belongs_to("polars", X))


def column_names(X: Any) -> tuple[str, ...] | None:
    """As in scikit-learn, columns have names only if all of them are strings."""
    if not (is_frame(X) or (is_dask_frame(X) and X.ndim == 2)):
        return None
    names = list(X.columns)
    return tuple(map(str, names)) if names and all(isinstance(n, str) for n in names) else None


def require_names(X: Any, fitted: tuple[str, ...] | None) -> None:
    """Rows without names are taken to have the right columns."""
    if fitted is None or (given := column_names(X)) in (None, fitted):
        return
    faults = [
        f"{words}: {', '.join(map(repr, sorted(names)[:5]))}{', …' if len(names) > 5 else ''}."
        for words, names in [
            ("Feature names unseen at fit time", set(given or ()) - set(fitted)),
            ("Feature names seen at fit time, yet now missing", set(fitted) - set(given or ())),
        ]
        if names
    ]
    fault = " ".join(faults) or "Feature names must be in the same order as they were in fit."
    raise ValueError(f"The feature names should match those that were passed during fit. {fault}")


def columns_of(frame: Any) -> list[Any]:
    if belongs_to("polars", frame):
        return frame.get_columns()
    return [column for _, column in frame.items()]


def has_wide_integers(column: Any) -> bool:
    """Whether it is of a type of polars that NumPy lacks."""
    return belongs_to("polars", column, "Series") and str(column.dtype).endswith("Int128")


def column_values(column: Any) -> NDArray[Any]:
    return exact_array(column.to_list()) if has_wide_integers(column) else np.asarray(column)


def exact_array(values: Any) -> NDArray[Any]:
    """``np.asarray``, but integers that fit no one type are not rounded to floats."""
    array = np.asarray(values)
    if array.dtype.kind != "f" or not np.abs(array).max(initial=0) >= 2**53:
        return array
    exact = np.asarray(values, object)
    return exact if any(isinstance(value, Integral) for value in exact.flat) else array


def all_numbers(array: NDArray[Any]) -> bool:
    if array.dtype != object:
        return array.dtype.kind in "biuf"
    return all(
        issubclass(kind, Number | np.bool_) and not issubclass(kind, np.timedelta64)
        for kind in set(map(type, array.flat))
    )


def holds_numbers(frame: Any) -> bool:
    """Whether every column does, whatever values are missing."""
    if _is_simple(frame):
        return True
    columns = (column_values(_present(column)) for column in columns_of(frame))
    return all(values.ndim == 1 and all_numbers(values) for values in columns)


def _present(column: Any) -> Any:
    return column.drop_nulls() if belongs_to("polars", column, "Series") else column.dropna()


def _is_simple(frame: Any) -> bool:
    """Whether ``np.asarray`` gives its numbers. It would also give polars' dates as numbers."""
    if belongs_to("polars", frame):
        return all(t.is_float() or (t.is_integer() and "128" not in str(t)) for t in frame.dtypes)
    return all(isinstance(t, np.dtype) and t.kind in "iuf" for t in frame.dtypes)


def frame_matrix(name: str, frame: Any) -> NDArray[Any]:
    """A matrix of real numbers, with NaN for missing ones; a view where possible."""
    if 0 in frame.shape:
        return np.empty(frame.shape)
    if _is_simple(frame):
        return np.asarray(frame)
    height, width = frame.shape
    require_memory(8 * height * width, f"{name} in float64", "Pass fewer rows at a time.")
    matrix = np.empty(frame.shape)
    for index, column in enumerate(columns_of(frame)):
        try:
            matrix[:, index] = _reals(column)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{name} must hold real numbers, but its column {column.name!r} is of type "
                f"{column.dtype}: {error}. Encode that column as numbers, or drop it."
            ) from error
    return matrix


def _reals(column: Any) -> NDArray[Any]:
    values = column_values(column)
    if values.dtype.kind in "cmMV" or values.ndim != 1:
        raise TypeError("dates, durations, complex and nested values have no one real value")
    if values.dtype == object and belongs_to("pandas", column, "Series"):
        values = np.where(column.isna(), np.nan, values)
    return values.astype(np.float64, copy=False)
