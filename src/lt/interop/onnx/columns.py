"""From the raw columns of a table to an automatic model's features, in ONNX operators."""

import bisect
import contextlib
import math
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise
from numbers import Integral, Real
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from ..._typing import Floats
from ...estimators.auto.columns.categories import Category, word_of
from ...estimators.auto.columns.cells import distinct, quoted
from ...estimators.auto.columns.dates import Dates
from ...estimators.auto.columns.encoding import Encoding
from ...estimators.auto.columns.moments import DAY
from ...estimators.auto.columns.numbers import LARGEST, Numbers
from ...estimators.auto.columns.table import Table
from .graph import Tensor, joined
from .maps import last_at_most

# How a missing value comes out when a column is turned into strings, and the two booleans.
_USUAL_WORDS = "", "nan", "NaN", "None", "<NA>", "NA", "N/A", "null", "NULL", "True", "False"
# Spaces are evened out among the first words of a string, by operators from this opset.
_MOST_WORDS, _STRING_OPSET = 8, 20
# A graph knows the offsets of a time zone from 1900 to 2100.
_ZONE_SECONDS = -2_208_988_800, 4_102_444_800


def column_inputs(encoding: Encoding, table: Table) -> dict[int, NDArray[Any]]:
    """By position, each column that the model reads, as the graph takes it."""
    inputs = {}
    for part in encoding.parts:
        for at in np.unique(part.sources).tolist():
            name, values = table.names[at], table.column(at)
            match part:
                case Numbers():
                    inputs[at] = _numbers(values, name)
                case Category():
                    inputs[at] = _levels(values)
                case Dates(clock=clock):
                    seconds = clock.read(values)
                    inputs[at] = _in_utc(seconds, clock.zone) if clock.zone else seconds
                case _:
                    kind = encoding.kinds[at]
                    raise ValueError(
                        f"Column {name!r} cannot be exported: it is read as {kind}, which ONNX "
                        f"cannot do as lt does. Fit with column_kinds={ {name: 'ignore'}!r} or "
                        f"{ {name: 'category'}!r}, or turn the column into numbers first."
                    )
    return {at: inputs[at][:, None] for at in sorted(inputs)}


def _numbers(values: NDArray[Any], name: Any) -> NDArray[Any]:
    if values.dtype.kind in "biuf":
        return values.astype(np.float32 if values.dtype == np.float32 else np.float64)
    items, codes = distinct(values)
    if texts := [item for item in items if isinstance(item, str)]:
        raise ValueError(
            f"Column {name!r} cannot be exported as text, such as {quoted(texts[0])}: a graph "
            "cannot parse numbers. Give it as numbers in X, with NaN for gaps, and so to the "
            "graph. The model needs no new fit."
        )
    return np.array([math.nan if item is None else float(item) for item in items])[codes]


def _levels(values: NDArray[Any]) -> NDArray[Any]:
    """Numbers if all are, and float64 holds them; and else strings, with "" for a gap."""
    items, codes = distinct(values)
    present = [item for item in items if item is not None]
    numeric = all(isinstance(item, Real | np.bool_) for item in present)
    long = any(isinstance(item, Integral) and abs(int(item)) > 2**53 for item in present)
    if numeric and not long and (present or values.dtype.kind == "f"):
        return np.array([math.nan if item is None else float(item) for item in items])[codes]
    # Text stays as it is written, with its spaces.
    cells = zip(values.tolist(), codes, strict=True)
    return np.array([x if type(x) is str else word_of(items[at]) for x, at in cells], object)


def write_features(encoding: Encoding, columns: dict[int, Tensor], table: Table) -> Tensor:
    """Rows × features. The graph knows the spellings of levels that the sample `table` has."""
    features = []
    for part in encoding.parts:
        match part:
            case Numbers():
                features.append(_write_numbers(part, columns))
            case Category(column=at):
                features.append(_write_category(part, columns[at], table.column(at)))
            case Dates(column=at):
                features.append(_write_dates(part, columns[at]))
    return joined(features)


def _write_numbers(part: Numbers, columns: dict[int, Tensor]) -> Tensor:
    numbers = joined([columns[at].cast(np.float64) for at in [*part.kept, *part.flagged]])
    numbers = numbers.failing_if(numbers.op("Abs") > LARGEST, "a row contains infinity")
    fills = np.append(part.fills, np.ones(len(part.flagged)))
    kept = np.arange(len(fills)) < len(part.kept)
    features = [numbers.op("IsNaN", gives=bool).where(numbers.like(fills), numbers * kept)]
    for codes in part.codes:
        column = columns[codes.column].cast(np.float64)
        at, means = last_at_most(column, [codes.values]), column.like(codes.means)
        equal = column.op("Equal", column.like(codes.values).op("Gather", at), gives=bool)
        features.append(equal.where(means.op("Gather", at), column.like(codes.means[-1])))
    return joined(features)


def _write_category(part: Category, column: Tensor, sample: NDArray[Any]) -> Tensor:
    other = len(part.levels)

    def position(item: Any) -> int:
        return part.position(word_of(item).strip()) % (other + 1)

    if column.dtype == object:
        found = _match_words(part, column, sample, position)
    else:
        positions = {0.0: position(0), 1.0: position(1)}
        for level in part.levels:
            with contextlib.suppress(ValueError):
                if math.isfinite(number := float(level)):
                    positions[number] = position(number)
        positions |= {float(x): position(x) for x in distinct(sample)[0] if x is not None}
        numbers, column = np.array(sorted(positions)), column.cast(np.float64)
        at, integers = last_at_most(column, [numbers]), column.graph.integers
        equal = column.op("Equal", column.like(numbers).op("Gather", at), gives=bool)
        found = integers([positions[number] for number in numbers]).op("Gather", at)
        found = equal.where(found, integers(other))
        found = column.op("IsNaN", gives=bool).where(integers(position(None)), found)
    return found.take(0).look_up(part.features)


def _match_words(
    part: Category, column: Tensor, sample: NDArray[Any], position: Callable[[str], int]
) -> Tensor:
    """Looks up each string as it is, then with single spaces, and then with none."""
    known, other = {*part.levels, *_USUAL_WORDS}, len(part.levels)
    known |= {form(word) for word in known for form in (str.lower, str.upper, str.title)}
    known |= {x for x in sample.tolist() if type(x) is str}
    forms = [column]
    if not part.exact:
        pieces = [word.split(maxsplit=_MOST_WORDS - 1) for word in known]
        known |= {" ".join(each + [""] * (_MOST_WORDS - len(each))) for each in pieces}
        known |= {"".join(each) for each in pieces}
        forms += _respaced(column)
    positions = {word: at for word in sorted(known) if (at := position(word)) != other}
    column.graph.opsets["ai.onnx.ml"] = 2
    by_form = joined(forms).op(
        "LabelEncoder",
        gives=np.int64,
        domain="ai.onnx.ml",
        keys_strings=list(positions) or [""],
        values_int64s=list(positions.values()) or [other],
        default_int64=other,
    )
    found = by_form.take([0])
    for at in range(1, len(forms)):
        found = found.op("Equal", other, gives=bool).where(by_form.take([at]), found)
    return found


def _respaced(column: Tensor) -> list[Tensor]:
    """The words of each string, padded with empty ones, and joined by one space and by none."""
    graph = column.graph
    graph.opsets[""] = _STRING_OPSET
    # A split is as wide as its longest row, so a full one goes with it.
    rows = joined([graph.constant(["x " * _MOST_WORDS], object), column.take(0)], axis=0)
    table, _ = graph.add("StringSplit", [rows], [object, np.int64], maxsplit=_MOST_WORDS - 1)
    table = table.op("Slice", graph.integers([1]), graph.integers([np.iinfo(np.int64).max]))
    spaced = squeezed = table.take([0])
    for at in range(1, _MOST_WORDS):
        word = table.take([at])
        spaced = spaced.op("StringConcat", " ").op("StringConcat", word)
        squeezed = squeezed.op("StringConcat", word)
    return [spaced, squeezed]


def _write_dates(part: Dates, column: Tensor) -> Tensor:
    column = column.failing_if(column.op("Abs") > 1e12, "a date is not in seconds")
    missing = column.op("IsNaN", gives=bool)
    if part.clock.zone:
        low, high = _ZONE_SECONDS
        outside = (column > high).op("Or", -column > -low)
        column = column.failing_if(outside, "a date with a time zone is not from 1900 to 2100")
        changes, offsets = _zone_offsets(part.clock.zone)
        column += column.like(offsets).op("Gather", last_at_most(column, [changes]))
    seconds, flag = missing.where(column.like(part.fill), column), missing.cast(np.float64)
    features, cycles = [], []
    if part.trend:
        features.append((seconds.op("Clip", part.first, part.last) - part.first) / DAY)
    if len(part.periods):
        angles = _remainder(seconds, part.periods) * (2 * math.pi) / part.periods
        # Older runtimes have no cosine in float64.
        waves = joined([angles, angles + math.pi / 2]).op("Sin")
        cycles.append((waves * 1e12).op("Round") / 1e12)
    if len(part.weekdays):
        # 1970 began on a Thursday.
        within, starts = _remainder(seconds, 7 * DAY), (part.weekdays - 3) % 7 * DAY
        cycles.append((within >= starts).op("Xor", within >= starts + DAY).cast(np.float64))
    features += [cycle * (-flag + 1) for cycle in cycles]
    return joined([*features, flag] if part.flagged else features)


def _remainder(x: Tensor, divisor: Any) -> Tensor:
    """Never negative."""
    rest = x.op("Mod", divisor, fmod=1)
    return (rest >= 0).where(rest, rest + divisor)


def _zone_offsets(name: str) -> tuple[Floats, Floats]:
    """The moments from which a zone's offset changes, and each new offset, in seconds."""
    zone, day = ZoneInfo(name), int(DAY)
    epoch = datetime(1970, 1, 1, tzinfo=UTC)

    def offset(second: int) -> float:
        local = (epoch + timedelta(seconds=second)).astimezone(zone)
        return local.replace(tzinfo=UTC).timestamp() - second

    def moved(start: int, later: int) -> bool:
        return offset(start + later) != offset(start)

    days = range(*_ZONE_SECONDS, day)
    changes = [days[0]]
    for start, (before, after) in zip(days, pairwise(map(offset, days)), strict=False):
        if before != after:
            changes.append(start + bisect.bisect(range(day), False, key=partial(moved, start)))
    return np.array(changes, np.float64), np.array(list(map(offset, changes)))


def _in_utc(local: Floats, name: str) -> Floats:
    """A moment at which the zone's clocks show each of these times."""
    zone, epoch = ZoneInfo(name), datetime(1970, 1, 1)
    shown = (None if math.isnan(s) else epoch + timedelta(seconds=s) for s in local.tolist())
    return np.array([math.nan if m is None else m.replace(tzinfo=zone).timestamp() for m in shown])
