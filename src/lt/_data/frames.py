"""Reads the frames and series of any library through narwhals, which arrays never import."""

from numbers import Integral, Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._resources import require_memory
from .lazy import is_dask_frame


def is_frame(X: Any) -> bool:
    """Whether X is a frame in memory. A lazy one is refused, unless it is Dask's."""
    if not hasattr(type(X), "columns"):
        return False
    from narwhals import dependencies

    if dependencies.is_polars_lazyframe(X):
        raise TypeError("lt cannot read a LazyFrame. Call its collect() first.")
    return dependencies.is_into_dataframe(X)


def wrapped(values: Any) -> Any:
    """A frame or a series as narwhals' own, and anything else as it is."""
    import narwhals as nw

    if nw.dependencies.is_pandas_dataframe(values) and not values.columns.is_unique:
        values = values.set_axis(range(values.shape[1]), axis=1)  # narwhals needs distinct names
    return nw.from_native(values, eager_only=True, allow_series=True, pass_through=True)


def header_of(frame: Any) -> list[Any]:
    """The columns' names, of any type. Arrow's `columns` are the data."""
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def frame_like(frame: Any, columns: dict[Any, Any]) -> Any:
    """A frame of the same library. Arrow's tables have no constructor."""
    return getattr(type(frame), "from_pydict", type(frame))(columns)


def column_names(X: Any) -> tuple[str, ...] | None:
    """As in scikit-learn, columns have names only if all of them are strings."""
    if not (is_frame(X) or (is_dask_frame(X) and X.ndim == 2)):
        return None
    names = header_of(X)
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
    return list(wrapped(frame).iter_columns())


def has_wide_integers(column: Any) -> bool:
    """Whether it is of a type that NumPy lacks."""
    return type(getattr(column, "dtype", None)).__name__.endswith("Int128")


def column_values(column: Any) -> NDArray[Any]:
    """Of a series or an array. A missing value is None, NaN or NaT, and strings are objects."""
    if isinstance(column, np.ndarray) or not hasattr(column := wrapped(column), "to_native"):
        return np.asarray(column)
    if type(column.dtype).__name__ == "String":  # NumPy would pad each to the longest
        values = np.fromiter(column.to_list(), object, len(column))
    else:
        values = exact_array(column.to_list()) if has_wide_integers(column) else column.to_numpy()
    boxed = values.dtype == object and values.ndim == 1
    return np.where(column.is_null().to_numpy(), np.array(None), values) if boxed else values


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
    columns = (column_values(column.drop_nulls()) for column in columns_of(frame))
    return all(values.ndim == 1 and all_numbers(values) for values in columns)


def _is_simple(frame: Any) -> bool:
    """Whether all columns are of NumPy's numbers. ``np.asarray`` would turn dates into some."""
    # narwhals takes ten microseconds a column, which one wide row would notice.
    if all(isinstance(t, np.dtype) and t.kind in "iuf" for t in getattr(frame, "dtypes", [None])):
        return True
    types = set(wrapped(frame).schema.values())
    return all(t.is_float() or (t.is_integer() and "128" not in str(t)) for t in types)


def frame_matrix(name: str, frame: Any) -> NDArray[Any]:
    """A matrix of real numbers, with NaN for missing ones; a view where possible."""
    if 0 in frame.shape:
        return np.empty(frame.shape)
    if _is_simple(frame) and (matrix := np.asarray(frame)).dtype != object:
        return matrix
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
    return values.astype(np.float64, copy=False)
