"""Argument checks whose errors name the condition that failed."""

import math
from numbers import Real
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Floats

_T = TypeVar("_T")


def within(name: str, value: float, low: float, high: float, ends: str = "[]") -> float:
    """Return `value` as a float if it lies in the interval whose brackets are `ends`."""
    if not (
        isinstance(value, Real)
        and (value >= low if ends[0] == "[" else value > low)
        and (value <= high if ends[1] == "]" else value < high)
    ):
        raise ValueError(f"{name} must lie in {ends[0]}{low:g}, {high:g}{ends[1]}, got {value!r}.")
    return float(value)


def positive(name: str, value: float) -> float:
    return within(name, value, 0, math.inf, "()")


def nonnegative(name: str, value: float) -> float:
    return within(name, value, 0, math.inf, "[)")


def failure_probability(delta: float) -> float:
    return within("delta", delta, 0, 1, "()")


def count(name: str, value: float, least: int = 1) -> int:
    """Return a whole number as an int; 1e6 is as good as 10**6."""
    if not (isinstance(value, Real) and least <= value < math.inf and value == int(value)):
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    return int(value)


def instance(name: str, value: _T, kind: type) -> _T:
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be a {kind.__name__}, got {value!r}.")
    return value


def finite_array(name: str, values: ArrayLike, ndim: int = 1) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if array.ndim != ndim or array.size == 0:
        raise ValueError(f"{name} must be a non-empty {ndim}-D array, got shape {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return array


def point_masses(masses: ArrayLike | None, size: int) -> Floats:
    """Masses of `size` points, scaled to sum to 1; equal by default."""
    masses = np.ones(size) if masses is None else finite_array("masses", masses)
    if masses.size != size or masses.min() < 0 or masses.sum() == 0:
        raise ValueError(f"masses must be {size} non-negative numbers, not all zero.")
    return masses / masses.sum()
