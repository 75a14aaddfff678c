"""Decides what each column of a training table is, and reads it as one number a row."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._resources import require_memory
from ...._typing import Floats, Indices
from ..splits import FEW_ROWS, find_originals
from .categories import find_levels
from .cells import AmbiguityError, distinct, is_mark, reading
from .identifiers import are_distinct_integers, fill_their_range, is_named_as_id, predicts
from .moments import ORDERS, SERIAL, Clock, are_serials, holds_dates, holds_elapsed, typed_seconds
from .numbers import (
    DECIMAL_MARKS,
    Numeral,
    fit_format,
    has_digits,
    is_sign,
    parse_numerals,
    require_moderate,
)
from .table import Name, Table
from .text import holds_text

NUMBER, CATEGORY, DATE, TEXT, IGNORE = KINDS = ("number", "category", "date", "text", "ignore")

_COMMON = 5  # rows of one level
# With no more distinct numbers than this, any other value makes the column one of categories.
_FEW_NUMBERS = 12
# With more, it takes this share of other values. Fewer are missing values, or mistakes.
_OTHER_SHARE, _FEW_WORDS = 0.2, 4
# Leading zeros, or more digits than a float holds.
_CODE = re.compile(r"0\d+|\d{16,}")
_DATE_NAME = re.compile(r"(?i:(^|[\W_])date($|[\W_])|^day$|_(at|on)$)|[a-z]Date$")


@dataclass(frozen=True)
class Columns:
    """A training table, read."""

    kinds: list[str]
    values: Floats  # rows × columns: numbers, seconds, or positions among the levels
    details: list[Any]  # by column: its NumberFormat or None, its Clock, or its levels
    originals: Indices  # by row, the first of which it is a copy, or itself

    def positions(self, *kinds: str) -> Indices:
        return np.flatnonzero(np.isin(self.kinds, kinds))


def chosen_kinds(column_kinds: Any) -> Mapping[Any, str]:
    """The user's `column_kinds`, checked as far as they can be without X."""
    if column_kinds is None:
        return {}
    if not isinstance(column_kinds, Mapping):
        raise ValueError(
            f"column_kinds must be a dict from columns to kinds, got {column_kinds!r}."
        )
    known = (*KINDS, *DECIMAL_MARKS, *ORDERS)
    for name, kind in column_kinds.items():
        if not (isinstance(kind, str) and kind in known):
            raise ValueError(
                f"column_kinds gives {name!r} the kind {kind!r}, but the kinds are "
                f"{', '.join(map(repr, known))}."
            )
    return column_kinds


def read_columns(
    table: Table, chosen: Mapping[Any, str], Y: Floats, groups: Indices | None
) -> Columns:
    """Y has a column for each target or class. Only the check of row numbers reads it."""
    names, width = table.names, len(table.names)
    if unknown := [name for name in chosen if name not in names]:
        raise ValueError(f"column_kinds names {unknown[0]!r}, which is not a column of X.")
    require_memory(8 * table.size * width, "X in float64", "Pass fewer rows.")
    kinds, details, values = [IGNORE] * width, [None] * width, np.zeros((width, table.size)).T
    for at, name in enumerate(names):
        if (kind := chosen.get(name)) != IGNORE:
            kind = kind or (CATEGORY if at in table.declared else None)
            with reading(name):
                kinds[at], values[:, at], details[at] = _read(at, name, table.column(at), kind)
    require_moderate(values, np.arange(width), names)

    # Copies of a row share its ID, unless the rows were numbered afterwards.
    originals = find_originals(values, Y, groups)
    rows = np.unique(originals)
    free = [at for at, name in enumerate(names) if name not in chosen]
    sample = values if len(rows) == len(values) else values[rows]
    if found := [at for at in free if _is_identifier(at, names[at], kinds, sample, Y[rows])]:
        values[:, found] = 0
        kinds = [IGNORE if at in found else kind for at, kind in enumerate(kinds)]
        originals = find_originals(values, Y, groups)
    if _is_lookup_table(kinds, values, originals):
        originals = np.arange(len(values))
    return Columns(kinds, values, details, originals)


def _is_lookup_table(kinds: list[str], values: Floats, originals: Indices) -> bool:
    """Whether a few common levels are all there is, and merging would leave one row of each."""
    if set(kinds) - {IGNORE} != {CATEGORY}:
        return False
    rows = np.unique(originals)
    if len(rows) > min(FEW_ROWS, len(values) / _COMMON):
        return False
    return all(len(np.unique(column)) in (1, len(rows)) for column in values[rows].T)


def _is_identifier(at: int, name: Name, kinds: list[str], values: Floats, Y: Floats) -> bool:
    own = values[:, at]
    # A table's only column is there to be used.
    if len(kinds) == 1 or kinds[at] == DATE or not are_distinct_integers(own):
        return False
    if is_named_as_id(name) or kinds[at] == CATEGORY:
        return True
    if kinds[at] != NUMBER or not fill_their_range(own):
        return False
    others = [other for other, kind in enumerate(kinds) if kind == NUMBER and other != at]
    if predicts(own, Y, values[:, others[:100]]):
        with reading(name):
            raise AmbiguityError(
                "its distinct whole numbers predict y, so they are either a quantity, or the row "
                "numbers of a sorted table, which mean nothing for new rows",
                *(NUMBER, IGNORE),
            )
    return True


def _read(
    at: int, name: Name, values: NDArray[Any], chosen: str | None
) -> tuple[str, NDArray[Any], Any]:
    """The kind, values and details of one column."""
    kind, typed = chosen and chosen.split()[0], values.dtype.kind
    if (chosen == DATE or (not chosen and _DATE_NAME.search(str(name)))) and are_serials(values):
        clock = Clock(elapsed=False, order=SERIAL)
        return DATE, clock.read(values), clock
    if typed in "iuf" and chosen in (NUMBER, None) and (chosen or not _may_be_dates(values)):
        return NUMBER, values, None
    if typed in "mM" and chosen in (DATE, None):
        return DATE, typed_seconds(values), Clock(elapsed=typed == "m")
    items, codes = distinct(values)
    if kind in (DATE, None):
        elapsed = holds_elapsed(items)
        if kind or elapsed or holds_dates(items) or any(isinstance(x, date) for x in items):
            clock, seconds = Clock.fitted(items, elapsed, chosen)
            return DATE, seconds[codes], clock
    coded = is_named_as_id(name) and any(
        isinstance(item, str) and has_digits(item) and re.search("[A-Za-z]", item) for item in items
    )
    if kind == NUMBER or not (kind or coded):
        numerals = parse_numerals(items)
        if kind or _holds_numbers(items, numerals):
            form = fit_format(at, items, numerals, chosen)
            numbers = form.values_of(items, numerals)[codes]
            if np.isnan(numbers).all() and form.marks:
                raise ValueError(f"it holds no number, but words such as {form.marks[0][:40]!r}.")
            return NUMBER, numbers, form
    levels, codes = find_levels(items, codes)
    return kind or (TEXT if holds_text(levels, codes) else CATEGORY), codes, levels


def _may_be_dates(values: NDArray[Any]) -> bool:
    """Such as 20200304."""
    return bool(19e6 < np.fmin.reduce(values) < np.fmax.reduce(values) < 21e6)


def _holds_numbers(items: list[Any], numerals: dict[str, Numeral]) -> bool:
    """Of a column's distinct values. Booleans are categories, however they are written."""
    typed = [item for item in items if not (item is None or isinstance(item, str))]
    if any(type(item).__name__ in ("Interval", "UUID") for item in typed):
        return False
    if any(map(_CODE.fullmatch, numerals)):
        return False
    count = len(numerals) + sum(not isinstance(item, bool | np.bool_) for item in typed)
    others = [x for x in items if isinstance(x, str) and x not in numerals and not is_mark(x)]
    units = {numeral.unit for numeral in numerals.values()}
    if count <= _FEW_NUMBERS:
        return count > 0 and not others and all(map(is_sign, units))
    # Seats such as 12A have many suffixes, where measurements have few.
    if sum(not is_sign(unit) for unit in units) > 3:
        return False
    only_words = len(others) <= _FEW_WORDS and not any(map(has_digits, others))
    return only_words or len(others) <= _OTHER_SHARE * (count + len(others))
