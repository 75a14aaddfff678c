"""Checks that the parts of a loaded object fit together, before any of them is computed with."""

import dataclasses
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from .numbers import integer
from .rows import is_sparse


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def require_distinct(noun: str, names: Iterable[Hashable]) -> None:
    for name, count in Counter(names).items():
        require(count == 1, f"{noun} {name!r} occurs {count} times")


def unique_dict(pairs: Sequence[tuple[Any, Any]]) -> dict[Any, Any]:
    """A plain dict would let the last of two values win."""
    if len(items := dict(pairs)) < len(pairs):
        require_distinct("the key", (key for key, _ in pairs))
    return items


def require_shape(name: str, value: Any, *shapes: tuple[int, ...]) -> None:
    found = np.shape(value)
    require(found in shapes, f"{name} has shape {found}, not {' or '.join(map(str, shapes))}")


def require_floats(name: str, value: Any, *shapes: tuple[int, ...]) -> None:
    """A number, an array or a sparse matrix of finite float64 values, in one of these shapes."""
    require_shape(name, value, *shapes)
    entries = value.data if is_sparse(value) else value
    if isinstance(entries, Real):
        entries = np.array(entries, np.float64)
    require(type(entries) is np.ndarray and entries.dtype == np.float64, f"{name} is not float64")
    extremes = entries.min(initial=0), entries.max(initial=0)
    require(np.isfinite(extremes).all(), f"{name} holds NaN or infinity")


def require_indices(name: str, value: Any, size: int, low: int, high: float) -> None:
    """`size` integers in [low, high)."""
    require(type(value) is np.ndarray and value.dtype.kind == "i", f"{name} is not of integers")
    require_shape(name, value, (size,))
    require(np.all((value >= low) & (value < high)), f"{name} has entries out of range")


def require_rows(name: str, rows: Any, n_rows: int, n_features: Any) -> None:
    require_floats(name, rows, (n_rows, integer("the number of features", n_features, least=1)))
    require(not is_sparse(rows) or rows.has_canonical_format, f"{name} has unordered columns")


def require_labels(name: str, labels: Any) -> int:
    """Returns how many there are."""
    listed = type(labels) is np.ndarray and labels.ndim == 1
    require(listed and len(labels) == len(set(labels)) >= 2, f"{name} is not a list of classes")
    return len(labels)


def require_same(name: str, value: Any, other_name: str, other: Any) -> None:
    """For what a file holds twice."""
    if dataclasses.is_dataclass(value):
        same = repr(value) == repr(other)  # unlike ==, it takes NaN to be NaN
    elif is_sparse(value) and is_sparse(other):
        # SciPy's own comparison may take memory in proportion to the width.
        parts = ("shape", "indptr", "indices", "data")
        same = all(np.array_equal(getattr(value, part), getattr(other, part)) for part in parts)
    else:
        same = np.array_equal(value, other, equal_nan=isinstance(value, float))
    require(same, f"{name} and {other_name} disagree")
