from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Formula(IntEnum):
    SUPPLIED = 0
    SQUARE = 1
    TUBE = 2
    HINGE = 3
    LOGISTIC = 4
    EXPONENTIAL = 5

def sweep(
    gram: NDArray[np.float64],
    y: NDArray[np.float64],
    steps: NDArray[np.float64],
    shrinks: NDArray[np.float64],
    values: NDArray[np.float64],
    coef: NDArray[np.float64],
    offset: float,
    norm_squared: float,
    learn_offset: bool,
    formula: Formula,
    parameter: float,
    gradient: Callable[[float, float], Any],
) -> tuple[float, float]: ...
