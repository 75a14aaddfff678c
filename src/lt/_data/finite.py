"""Refuses NaN, infinity and values that overflow, and says where they are."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from .._resources import READING_FLOPS, in_shares
from .._typing import Floats

# Beyond this, a sum of squares overflows float64.
_LARGEST_VALUE = 1e150

_first_row: ContextVar[float] = ContextVar("first_row", default=0)


@contextmanager
def numbering_from(first: float) -> Iterator[None]:
    """For work on a block, so that errors count the rows before it; NaN if those are unknown."""
    token = _first_row.set(_first_row.get() + first)
    try:
        yield
    finally:
        _first_row.reset(token)


def place(row: int, column: int | None = None, columns: Sequence[Any] | None = None) -> str:
    """An entry's position in words, counted from 0, with its column's name if it has one."""
    first = _first_row.get()
    words = f"row {row} of a chunk" if math.isnan(first) else f"row {int(first) + row}"
    if column is None:
        return words
    label = None if columns is None else columns[column]
    return f"{words}, column {column}" + (f" ({label!r})" if isinstance(label, str) else "")


def _squared_norm(array: Floats) -> float:
    def of_share(share: int, count: int) -> float:
        entries = np.array_split(array.ravel("K"), count)[share]
        with np.errstate(all="ignore"):
            return float(entries @ entries)

    return sum(in_shares(of_share, READING_FLOPS * array.size))


def require_moderate(
    name: str, array: Floats, locate: Callable[..., str] | None = None, remedy: str = ""
) -> None:
    """``locate(*index)`` describes an entry's position, and `remedy` is advice about NaN."""
    # One pass settles the usual case: NaN fails the comparison, and an overflow is looked into.
    if array.size > 2**23 and array.flags.forc and _squared_norm(array) <= _LARGEST_VALUE**2:
        return
    size = max(array.max(initial=0), -array.min(initial=0))
    if size <= _LARGEST_VALUE:
        return
    where = ""
    if locate and array.ndim in (1, 2):
        faulty = np.isnan(array) if math.isnan(size) else (array == size) | (array == -size)
        where = " in " + locate(*map(int, np.unravel_index(faulty.argmax(), array.shape)))
    if math.isnan(size):
        raise ValueError(f"{name} contains NaN{where}. {remedy}".rstrip())
    if math.isinf(size):
        raise ValueError(f"{name} contains infinity{where}.")
    raise ValueError(f"{name} has values of size {size:.1e}{where}, which overflow; rescale it.")
