"""Matrix products for the solvers.

Those that follow calls to LAPACK use SciPy's BLAS, whose threads would compete with NumPy's.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import dgemm, sgemm

from .._resources import blas_work
from .._typing import Floats


def subtract_product(out: Floats, a: Floats, b: Floats) -> None:
    """``out -= a @ b`` in place, on C-ordered matrices."""
    gemm = sgemm if out.dtype == np.float32 else dgemm
    gemm(-1.0, b.T, a.T, 1.0, out.T, overwrite_c=True)


def product(a: Floats, b: Floats, *, ta: int = 0, tb: int = 0) -> Floats:
    """``a @ b``, with either transposed if `ta` or `tb` is 1."""
    gemm = sgemm if a.dtype == b.dtype == np.float32 else dgemm
    with blas_work(2 * a.size * b.shape[1 - tb]):
        return gemm(1.0, b.T, a.T, trans_a=tb, trans_b=ta).T


def in_single_range(linear: Callable[[Floats], Floats], vectors: Floats) -> Floats:
    """Applies a linear map to each row of `vectors`, scaled so that float32 can hold it."""
    size = np.abs(vectors).max(axis=1, keepdims=True) + np.finfo(float).tiny
    return size * linear(vectors / size)
