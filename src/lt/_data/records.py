"""Rows that are not all numbers, as a vector of objects that a kernel of the user's can read."""

import sys
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .frames import belongs_to, is_frame


class Record(np.ndarray):
    """One row of a table: an array of its values, which a column's name indexes too."""

    header: Any  # the table without its rows: a frame or an array
    label: Any  # in the index of a pandas frame

    def __array_finalize__(self, source: Any) -> None:
        vars(self).update(getattr(source, "__dict__", {}))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and is_frame(self.header):
            if key not in (names := list(self.header.columns)):
                raise KeyError(key)
            key = names.index(key)
        return np.asarray(self)[key]

    def __reduce__(self) -> Any:
        return _record, (np.asarray(self), self.header, self.label)


def _record(values: NDArray[Any], header: Any, label: Any = None) -> Record:
    record = values.view(Record)
    record.header, record.label = header, label
    return record


def as_records(table: Any) -> NDArray[Any]:
    """Copies of the rows of a frame, or of an array of two or more dimensions."""
    if belongs_to("pandas", table):
        header, rows = table.iloc[:0].copy(), table.itertuples(name=None)
        records = (_record(np.fromiter(row[1:], object), header, row[0]) for row in rows)
    elif belongs_to("polars", table):
        header = table.clear()
        records = (_record(np.fromiter(row, object), header) for row in table.iter_rows())
    else:
        header = table[:0].copy()
        records = (_record(row.copy(), header) for row in table)
    return np.fromiter(records, object, len(table))


def as_table(rows: Any) -> Any:
    """Records as the kind of table that they came from; any other rows as they are."""
    if rows.ndim != 1 or set(map(type, rows)) != {Record}:
        return rows
    # Batches of a stream may differ in their types, such as the categories of a column.
    parts = [_table(list(run)) for _, run in groupby(rows, lambda row: id(row.header))]
    if len(parts) == 1:
        return parts[0]
    if belongs_to("polars", parts[0]):
        return sys.modules["polars"].concat(parts, how="vertical_relaxed")
    return sys.modules["pandas"].concat(parts) if is_frame(parts[0]) else np.concatenate(parts)


def _table(records: list[Record]) -> Any:
    header, values = records[0].header, np.array(records)
    if belongs_to("polars", header):
        return type(header)(values.tolist(), schema=header.schema, orient="row")
    if not is_frame(header):
        return values
    index = sys.modules["pandas"].Index([row.label for row in records], name=header.index.name)
    frame = type(header)(values, index, dtype=object).astype(dict(enumerate(header.dtypes)))
    frame.columns = header.columns
    return frame
