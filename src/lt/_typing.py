"""Type aliases shared by every layer."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
# A float64 matrix, a CSR matrix or, for callable kernels, an array of arbitrary objects.
Rows: TypeAlias = Any
