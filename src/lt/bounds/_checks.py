"""Checks of the arrays that bounds take."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data import integer
from .._typing import Floats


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


def whole(name: str, value: Any, least: int = 1) -> int:
    return integer(name, value, least, "a whole number")
