"""Checks of single arguments, whose errors name the condition that failed."""

import math
from numbers import Real
from typing import Any, TypeVar

import numpy as np

_T = TypeVar("_T")


def number(
    name: str,
    value: Any,
    *,
    above: float = -math.inf,
    least: float = -math.inf,
    below: float = math.inf,
    most: float = math.inf,
    inf: bool = False,
) -> float:
    """A real number within the limits, which is finite unless `inf`."""
    if isinstance(value, Real):
        real = float(value)
        if above < real and least <= real <= most and (real < below or (inf and real == math.inf)):
            return real
    limits = {"above": above, "of at least": least, "below": below, "of at most": most}
    words = " and".join(f" {word} {end:g}" for word, end in limits.items() if math.isfinite(end))
    raise ValueError(f"{name} must be a {'' if inf else 'finite '}number{words}, got {value!r}.")


def within(name: str, value: Any, low: float, high: float, ends: str = "[]") -> float:
    """`number`, for the interval whose brackets are `ends`."""
    limits = {
        "least" if ends[0] == "[" else "above": low,
        "most" if ends[1] == "]" else "below": high,
    }
    return number(name, value, inf=limits.get("most") == math.inf, **limits)


def positive(name: str, value: Any) -> float:
    return number(name, value, above=0)


def nonnegative(name: str, value: Any) -> float:
    return number(name, value, least=0)


def failure_probability(delta: Any) -> float:
    return number("delta", delta, above=0, below=1)


def integer(name: str, value: Any, least: int = 1, noun: str = "an integer") -> int:
    """A whole number as an int; 1e6 is as good as 10**6."""
    whole: Any = value if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (least <= whole < math.inf and whole == int(whole)):
        raise ValueError(f"{name} must be {noun} of at least {least}, got {value!r}.")
    return int(whole)


def require_precision(dtype: Any) -> None:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, got {dtype!r}.")


def instance(name: str, value: _T, kind: type) -> _T:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be a {kind.__name__}, got {value!r}.")
    return value
