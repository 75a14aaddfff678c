"""Takes the columns out of an array, a frame or rows as dicts, and matches them by name."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array

from ...._data import as_rows, dense, is_frame, is_sparse, unmasked
from ...._data.frames import column_values, columns_of, header_of
from ...._resources import require_memory
from ...._typing import Indices

# A sparse matrix is made dense if that takes no more than this, to be treated as any table is.
_DENSE_COLUMNS, _DENSE_ENTRIES = 1000, 2**26

Name = str | int


@dataclass(frozen=True)
class Table:
    cells: Any  # a matrix of any type, or a dict from a column's position to its values
    names: Sequence[Name]  # a range if the columns have none
    size: int
    declared: frozenset[int] = frozenset()  # the columns that their frame calls categories

    def __getitem__(self, rows: Indices) -> "Table":
        if isinstance(self.cells, dict):
            cells = {at: values[rows] for at, values in self.cells.items()}
            return replace(self, cells=cells, size=len(rows))
        return replace(self, cells=self.cells[rows], size=len(rows))

    @property
    def shape(self) -> tuple[int, int]:
        return self.size, len(self.names)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        """The cells as they were given, with None in a column that was not read."""
        if not isinstance(self.cells, dict):
            return np.array(dense(self.cells), dtype)
        cells = np.empty(self.shape, object)
        for at, values in self.cells.items():
            cells[:, at] = list(values) if values.dtype.kind in "mM" else values
        return np.asarray(cells, dtype)

    def column(self, at: int) -> NDArray[Any]:
        return self.cells[at] if isinstance(self.cells, dict) else self.cells[:, at]


def has_names(X: Any) -> bool:
    """Whether X is a frame or rows as dicts."""
    listed = isinstance(X, list | tuple) and len(X) > 0
    return isinstance(X[0], Mapping) if listed else is_frame(X)


def names_of(X: Any) -> list[Name]:
    if is_frame(X):
        if 0 in X.shape:
            raise ValueError(f"X has no {'features' if X.shape[0] else 'rows'}.")
        return list(map(_name, header_of(X)))
    if not all(isinstance(row, Mapping) for row in X):
        raise TypeError("Some rows of X are dicts, and others are not.")
    return list(map(_name, _keys(X)))


def _keys(rows: Any) -> list[Any]:
    return list(dict.fromkeys(chain.from_iterable(rows)))


def _name(label: Any) -> Name:
    """As a file can hold it."""
    if type(label) is str:
        return label
    return int(label) if isinstance(label, Integral) else str(label)


def training_table(estimator: Any, X: Any, ignored: Sequence[Any] = ()) -> Table:
    """The `ignored` columns of a frame are not read."""
    if not has_names(X := unmasked("X", X)):
        return _matrix_table(estimator, X, training=True)
    if not (names := names_of(X)):
        raise ValueError("X has no features.")
    if len(names) == 1 and (separator := re.search(r"[;|\t]", str(names[0]))):
        raise ValueError(
            f"X has one column, named {names[0]!r}. Read its file with the separator "
            f"{separator[0]!r}, or rename the column."
        )
    _require_distinct(names, names)
    return _named_table(X, names, {at: at for at, name in enumerate(names) if name not in ignored})


def query_table(estimator: Any, X: Any, names: Sequence[Name], used: Sequence[int]) -> Table:
    """With the columns that the model has `used`, at the positions that they had in `fit`."""
    if not has_names(X := unmasked("X", X)):
        return _matrix_table(estimator, X, training=False)
    given = names_of(X)
    if isinstance(names, range) and is_frame(X) and not set(given) >= set(names):
        # The columns had no names in fit, so only their order can count.
        return _named_table(X, range(len(given)), {at: at for at in range(len(given))})
    return _named_table(X, names, _matched(given, names, used))


def _matched(given: list[Name], names: Sequence[Name], used: Sequence[int]) -> dict[int, int]:
    """Where each used column is among the `given` ones."""
    places: dict[Any, int] = {name: at for at, name in enumerate(given)}
    if len(places) < len(given):
        _require_distinct(given, [names[at] for at in used])
    if absent := [names[at] for at in used if names[at] not in places]:
        # A header that is spelled another way counts, if it can stand for only one column.
        known = set(names)
        spare = {name: _folded(name) for name in given if name not in known}
        counts = Counter([*spare.values(), *map(_folded, absent)])
        folded = {key: places[name] for name, key in spare.items() if counts[key] == 2}
        places |= {name: folded[_folded(name)] for name in absent if _folded(name) in folded}
        if absent := [name for name in absent if name not in places]:
            raise ValueError(
                f"X lacks columns that the model was fitted on: {_listed(absent)}. "
                f"It has {_listed(given)}. Write None for a value that is missing."
            )
    return {at: places[names[at]] for at in used}


def _folded(name: Name) -> str:
    return re.sub(r"[\s_\ufeff]", "", unicodedata.normalize("NFKC", str(name)).casefold())


def _listed(names: Sequence[Name]) -> str:
    return ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")


def _require_distinct(given: Sequence[Name], needed: Sequence[Name]) -> None:
    counts = Counter(given)
    if repeated := [name for name in needed if counts[name] > 1]:
        raise ValueError(f"X has several columns named {repeated[0]!r}. Rename or drop them.")


def _named_table(X: Any, names: Sequence[Name], places: dict[int, int]) -> Table:
    """`places` says, by a column's position in the table, where it is in X."""
    if not is_frame(X):
        keys, cells = _keys(X), np.empty((len(X), len(names)), object)
        for at, place in places.items():
            cells[:, at] = np.fromiter((row.get(keys[place]) for row in X), object, len(X))
        return Table(cells, names, len(X))
    columns = columns_of(X)
    types = {at: columns[place].dtype for at, place in places.items()}  # which are slow to find
    declared = frozenset(at for at in types if type(types[at]).__name__ in ("Categorical", "Enum"))
    values = {at: _values(columns[place], types[at]) for at, place in places.items()}
    return Table(values, names, X.shape[0], declared)


def _values(column: Any, dtype: Any) -> NDArray[Any]:
    # NumPy's dates have no zone, and polars gives lists of one length as a matrix.
    if getattr(dtype, "time_zone", None) or dtype.is_nested():
        return np.fromiter(column.to_list(), object, len(column))
    return column_values(column)


def _matrix_table(estimator: Any, X: Any, *, training: bool) -> Table:
    if isinstance(X, str | os.PathLike):
        raise TypeError(f"X must be a table, but is {X!r}. Read the file, as with pandas.read_csv.")
    if isinstance(X, Mapping) and not is_sparse(X):
        raise TypeError("X is a dict. Put one row in a list, or make a frame of a dict of columns.")
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf"):
        # NumPy would turn every number of a list into text if there were one word among them.
        X = np.array(X, object) if isinstance(X, list | tuple) else X
        X = check_array(X, "csr", dtype=None, ensure_all_finite=False, estimator=estimator)
    size, width = X.shape
    if is_sparse(X):
        if training and (width > _DENSE_COLUMNS or size * width > _DENSE_ENTRIES):
            return sparse_table(X)
        require_memory(8 * size * width, "X in float64", "Pass fewer rows at a time.")
        X = X.toarray()
    return Table(np.asarray(X), range(width), size)


def sparse_table(X: Any) -> Table:
    from scipy.sparse import csr_array

    rows = csr_array(as_rows("X", X))
    return Table(rows, range(rows.shape[1]), rows.shape[0])
