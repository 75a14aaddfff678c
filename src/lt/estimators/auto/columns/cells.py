"""What all kinds of column share: distinct values, missing values, and errors that name it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta
from itertools import count
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._typing import Indices

# Punctuation alone, a spreadsheet's error, or a usual word.
_MARK = re.compile(
    r"\W*(n\W?[/.]?\W?[ad]|na[nt]|null|nil|none|missing|unk(nown)?|undefined|empty|blank|tb[ad]"
    r"|k\.? ?a|no ?data|not[ _](available|applicable|known|recorded|reported|given))\W*"
    r"|[\W_]*|#[a-z][a-z/]*0?[!?]?",
    re.IGNORECASE,
)
_LONGEST_MARK = 20
_PLAIN = (str, bytes, Real, np.bool_, date, time, timedelta, np.datetime64, np.timedelta64)


class ColumnError(TypeError, ValueError):
    """A column that cannot be read; scikit-learn raises either kind for one."""


class AmbiguityError(ValueError):
    """Its arguments are the reason, and then each entry of `column_kinds` that would settle it."""


@contextmanager
def reading(name: Any) -> Iterator[None]:
    """Names the column in any error about its values."""
    try:
        yield
    except AmbiguityError as error:
        reason, *kinds = error.args
        choices = " or ".join(f"column_kinds={ {name: kind}!r}" for kind in kinds)
        raise ColumnError(
            f"Column {name!r} of X is ambiguous: {reason}. Fit with {choices}."
        ) from None
    except (TypeError, ValueError, OverflowError) as error:
        raise ColumnError(f"Column {name!r} of X cannot be used: {error}") from error


def quoted(value: Any) -> str:
    """Short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:40] + "...")


def is_mark(text: str) -> bool:
    """Whether it is a usual way to write that a value is missing."""
    return len(text) <= _LONGEST_MARK and _MARK.fullmatch(text) is not None


def distinct(values: NDArray[Any]) -> tuple[list[Any], Indices]:
    """The distinct values, with None for a missing one and text stripped, and each row's."""
    if values.dtype.kind in "mM":
        values = values.astype(f"{values.dtype.kind}8[us]")  # which Python's types can hold
    items = values.tolist()
    for kind in set(map(type, items)):
        named = kind.__name__ in ("NoneType", "NAType", "Decimal", "Interval", "Period", "UUID")
        if not (named or issubclass(kind, _PLAIN)):
            raise TypeError(
                f"it holds {kind.__name__}, but each argument must be a string, a date, a boolean "
                "or a number. Turn it into those, or give it the kind 'ignore' in column_kinds."
            )
    kept, codes = numbered(items)
    return list(map(_cleaned, kept)), codes


def numbered(items: list[Any]) -> tuple[list[Any], Indices]:
    """The distinct items in the order of their first occurrence, and each item's among them."""
    positions = dict(zip(dict.fromkeys(items), count()))
    return list(positions), np.fromiter(map(positions.__getitem__, items), np.intp, len(items))


def _cleaned(value: Any) -> Any:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        return value.strip() or None
    if value is None or type(value).__name__ == "NAType" or value != value:
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    return value.start_time if type(value).__name__ == "Period" else value
